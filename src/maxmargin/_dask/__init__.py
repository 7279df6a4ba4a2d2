"""Keeps parts of a data set on Dask workers, and adds up their answers. It knows nothing of SVMs.

Dask is optional, so this package's modules are imported only once it is needed.
"""


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")
