"""Files that are parsed once. Their blocks wait on the disk of the worker that read them."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from maxmargin._backends.dask.cluster import Cluster
from maxmargin._backends.dask.collections import each, lazily
from maxmargin._backends.dask.store import Store

Read = Callable[[Any], Iterable[Any]]
Stage = Callable[[Iterable[Any]], Iterable[Any]]  # turns blocks into other blocks


class Spools:
    """They last as long as `cluster`'s `with` block."""

    def __init__(self, read: Read, items: Sequence[Any]) -> None:
        self._read, self._items = read, items
        self.cluster = Cluster([[k] for k in range(len(items))], partial(_Spool, read, items), None)

    def gather(
        self, stage: Stage, function: Callable[[Any], Any],
        merge: Callable[[list[Any]], Any] | None = None,
    ) -> list[Any]:  # fmt: skip
        """Return `function` of each block that `stage` makes. `merge` joins one item's answers."""
        ask = partial(self.cluster.sum, _Spool.each, stage, function, merge)
        by_item = sorted(self.cluster.complete(ask), key=lambda pair: pair[0])
        return [answer for _, answers in by_item for answer in answers]

    def convert(self, stage: Stage, make: Callable[[Any, Store], Any], n_jobs: int | None) -> None:
        """Have the cluster hold a part for each block that `stage` makes, and no spools."""
        afresh = lazily(partial(_through, stage, self._read), self._items)
        self.cluster.convert(stage, afresh, make, n_jobs)


class _Spool:
    def __init__(self, read: Read, items: Sequence[Any], index: int, store: Store) -> None:
        self._index, self._store = index, store
        self._places = [store.spool(pickle.dumps(block)) for block in read(items[index])]

    def __iter__(self) -> Iterator[Any]:
        return (pickle.loads(self._store.spooled(place)) for place in self._places)

    def each(
        self, stage: Stage, function: Callable[[Any], Any], merge: Any
    ) -> list[tuple[int, list[Any]]]:
        answers = each(function, stage(self))
        return [(self._index, [merge(answers)] if merge and answers else answers)]


def _through(stage: Stage, read: Read, item: Any) -> Iterable[Any]:
    return stage(read(item))
