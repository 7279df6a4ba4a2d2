"""The client's side: it places parts on workers, asks them for sums, and replaces lost ones."""

import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, ParamSpec, Self, TypeVar

import distributed
from dask.base import compute
from dask.delayed import delayed

from maxmargin._backends.dask import worker
from maxmargin._backends.dask.store import Store
from maxmargin._sums import Method, add_up

P = ParamSpec("P")
Result = TypeVar("Result")

_MOST_LOSSES_IN_A_ROW = 5
_SECONDS_FOR_A_WORKER = 30


class WorkersLost(ConnectionError):
    """Some parts have gone with their workers."""


def current_client() -> Any:
    """Return the Dask client in use, or None, which means the threads of this process."""
    try:
        return distributed.get_client()
    except ValueError:
        return None


def run_tasks(
    function: Callable[..., Result], calls: Iterable[Sequence[Any]],
    watch: Callable[[Result], None] = lambda result: None,
) -> list[Result]:  # fmt: skip
    """Run a task for each list of arguments, which may be delayed. Stop at the first error.

    On a cluster, `watch` sees each result as it comes.
    """
    if (client := current_client()) is None:
        tasks = (delayed(function, pure=False)(*arguments) for arguments in calls)
        return list(compute(*tasks, scheduler="threads"))
    futures = client.compute(
        [delayed(worker.attempt, pure=False)(function, *call) for call in calls]
    )
    try:
        pending = futures
        while pending:
            done, pending = _wait_for_some(client, pending)
            for future in done:
                watch(_unwrapped(future.result()))
        return client.gather(futures)
    except distributed.KilledWorker:
        raise MemoryError("workers keep dying on one part of the data; cut it smaller") from None
    finally:
        for future in futures:
            future.release()


def _wait_for_some(client: Any, futures: Any) -> Any:
    """Return the futures that are done and those that are not, unless no worker is left."""
    while True:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_FOR_A_WORKER)
        except TimeoutError:
            address = client.scheduler.address
            raise ConnectionError(
                f"The scheduler at {address} has no workers. Start some: dask worker {address}"
            ) from None
        with suppress(TimeoutError):
            return distributed.wait(futures, timeout=5, return_when="FIRST_COMPLETED")


def _unwrapped(result: Any) -> Any:
    if isinstance(result, worker.Failure):
        raise result.error
    return result


class Cluster:
    """Parts that stay on the workers until the `with` block ends.

    Each source is an iterable of blocks, which may be delayed, and can be read again.
    `make` turns a block into a part, on the worker that reads it.
    """

    def __init__(
        self, sources: Sequence[Any], make: Callable[[Any, Store], Any], n_jobs: int | None
    ) -> None:
        self._sources, self._make, self._n_jobs = sources, make, n_jobs
        self._client, self._job = current_client(), uuid.uuid4().hex
        self.n_placings = 0  # It rises whenever parts are made anew.
        self._owned: dict[str, list[int]] = {}
        self._attendants: dict[str, Any] = {}  # a future for each worker that holds parts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._client is None:
            worker.release(worker.HERE, self._job)
            return
        with suppress(OSError, RuntimeError):  # A cluster that has gone holds nothing.
            self._client.run(worker.serve, worker.release, self._job, on_error="ignore")
        self._attendants.clear()

    def convert(
        self, stage: Callable[[Any], Iterable[Any]], sources: Sequence[Any],
        make: Callable[[Any, Store], Any], n_jobs: int | None,
    ) -> None:  # fmt: skip
        """Become a cluster of other sources, whose blocks `stage` makes from the parts at hand."""
        self._sources, self._make, self._n_jobs = sources, make, n_jobs
        with suppress(WorkersLost):  # Their sources will be read.
            self._call(worker.convert, stage, make)
        self.complete(lambda: None)

    def complete(self, work: Callable[[], Result]) -> Result:
        """Do some work that calls `sum`. If a worker dies, replace its parts and start again."""
        for _ in range(_MOST_LOSSES_IN_A_ROW):
            with suppress(WorkersLost):
                self._place()
                return work()
        raise WorkersLost(
            f"Workers were lost {_MOST_LOSSES_IN_A_ROW} times in a row. "
            "Read their logs, and give them more memory or smaller partitions."
        )

    def sum(self, method: Method[P, Result], *arguments: P.args, **_: P.kwargs) -> Result:
        """Call a method of every part, and add up the answers. Each worker sends one."""
        return add_up(self._call(worker.ask, self._n_jobs, method, arguments))

    def each(self, method: Callable[..., Result], *arguments: Any) -> dict[worker.Key, Result]:
        """Call a method of every part. Return the answers, in the order of the parts."""
        found = self._call(worker.ask_each, self._n_jobs, method, arguments)
        return dict(sorted((pair for own in found for pair in own), key=lambda pair: pair[0]))

    def tell(self, method: Callable[..., None], arguments: dict[worker.Key, Any]) -> None:
        """Call a method of every part, with arguments that go only to its own worker."""
        for address in sorted(self._owned) if self._client else [None]:
            sources = address and set(self._owned[address])
            own = {key: arguments[key] for key in arguments if not sources or key[0] in sources}
            self._call(worker.tell, method, own, address=address)

    @property
    def n_workers(self) -> int:
        return len(self._owned)

    def _place(self) -> None:
        placed = {index for indices in self._owned.values() for index in indices}
        due = [index for index in range(len(self._sources)) if index not in placed]
        if not due:
            return
        self.n_placings += 1
        calls = ((self._job, index, self._make, self._sources[index]) for index in due)
        for address, index in run_tasks(worker.hold, calls, self._attend):
            self._owned.setdefault(address, []).append(index)
        self._call(worker.confirm, self._owned)

    def _attend(self, placed: tuple[str, int]) -> None:
        if self._client is not None and (address := placed[0]) not in self._attendants:
            self._attendants[address] = self._client.submit(
                worker.attend, self._job, workers=[address], priority=1, pure=False
            )

    def _call(
        self, function: Callable[..., Any], *arguments: Any, address: str | None = None
    ) -> list[Any]:
        if self._client is None:
            return [function(worker.HERE, self._job, *arguments)]
        addresses = [address] if address else sorted(self._owned)
        answers = self._client.run(
            worker.serve, function, self._job, *arguments, workers=addresses, on_error="return"
        )
        # The workers' own errors come as failures, so an exception is a broken connection.
        lost = [a for a in addresses if a not in answers or isinstance(answers[a], Exception)]
        for gone in lost:
            del self._owned[gone]
            self._attendants.pop(gone, None)
        if lost:
            raise WorkersLost
        return [_unwrapped(answers[a]) for a in addresses]
