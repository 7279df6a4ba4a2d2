"""Starts a cluster on this machine, or joins one that is running."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import Client, LocalCluster

from maxmargin._caller import option

_SECONDS_TO_CONNECT = 5
_LEAVE_CTRL_C_TO_THE_CLIENT = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def connected(scheduler: str, n_workers: int) -> Iterator[None]:
    """Make a client current. For "local", start workers on loopback, and stop them after."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        if scheduler == "local":
            cluster = LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                preload=[_LEAVE_CTRL_C_TO_THE_CLIENT],
            )
            stack.enter_context(Client(stack.enter_context(cluster)))
        else:
            stack.enter_context(_joined(scheduler))
        yield


def _joined(address: str) -> Client:
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError):
        raise ConnectionError(
            f"no Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            f"prints, such as tcp://10.0.0.5:8786, or use {option('scheduler', 'local')}."
        ) from None
