"""Keeps parts of a data set on Dask workers, and adds up their answers. It knows nothing of SVMs.

Dask is optional, so this package's modules are imported only once it is needed.
"""

from typing import Any

from maxmargin._arrays import on_host


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")


def in_memory(values: Any, name: str) -> Any:
    """Return y or the weights in this process's memory, from a cluster or a device."""
    if not is_dask(values):
        return on_host(values)
    from maxmargin._backends.dask.collections import computed

    return computed(values, name)
