"""Models with `max_support` vectors, beside the exact model."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from sklearn.base import clone

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.timing import alternating, extra_memory, timed

# Any other gets a tenth of the exact model's.
_COUNTS = {"a9a": 100, "ijcnn1": 300}
_N_SEEDS = 5


def _compare(case: cases.Case) -> None:
    X, y, *test = case.load()
    shape = {"C": case.C, "gamma": case.gamma}
    model = (
        maxmargin.SVR(**shape, epsilon=0.02) if case.name == "kin8nm" else maxmargin.SVC(**shape)
    )

    def run(model):
        return timed(partial(model.fit, X, y), lambda own: (len(own.support_), own.score(*test)))

    first = run(model)
    small = clone(model).set_params(max_support=_COUNTS.get(case.name, first.result[0] // 10))
    exact, reduced = alternating(partial(run, model), partial(run, small), first=first)
    others = [
        small.set_params(random_state=seed).fit(X, y).score(*test) for seed in range(1, _N_SEEDS)
    ]
    scores = np.array([reduced.result[1], *others])
    tables.row(
        case.name, f"{exact.result[0]:,}", f"{exact.result[1]:.4f}", exact, reduced.result[0],
        f"{scores[0]:.4f} ({scores.min():.4f} to {scores.max():.4f})", reduced,
    )  # fmt: skip


def run(chosen: Callable[[list[cases.Case]], Iterable[cases.Case]], _: float) -> None:
    tables.header("data", "exact: vectors", "score", "s", "small: vectors", "score", "s")
    for case in chosen(cases.SMALL):
        _compare(case)
    tables.header("data", "vectors", "s", "MB beyond the input", "gap", "accuracy")
    for case in chosen([cases.noisy(2_000_000)]):
        (X, y), model = case.load(), maxmargin.SVC(gamma=case.gamma, max_support=500)
        test = (side[-20_000:] for side in datasets.noisy(len(X) + 20_000))
        memory, seconds, model = extra_memory(
            partial(model.fit, X, y), partial(clone(model).fit, X[:9000], y[:9000])
        )
        tables.row(
            case.name, len(model.support_), f"{seconds:.0f}", f"{memory / 2**20:,.0f}",
            f"{model.duality_gap_:.0e}", f"{model.score(*test):.4f}",
        )  # fmt: skip
