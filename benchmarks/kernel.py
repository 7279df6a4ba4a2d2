"""RBF SVMs on dense float64 input."""

import time
from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.timing import Timed, extra_memory, timed

PEER_CAP = 300
TEST_ROWS = 10_000


def recomputed_gap(model, X, y, C: float, gamma: float) -> float:
    """Return the largest relative gap over class pairs, in float64, from the public attributes."""
    classes, support = np.unique(y), np.asarray(model.support_)
    dual_coef, gaps = np.asarray(model.dual_coef_, dtype=np.float64), []
    for (i, j), intercept in zip(
        combinations(range(len(classes)), 2), model.intercept_, strict=True
    ):
        coefs = dual_coef[j - 1] * (y[support] == classes[i]) + dual_coef[i] * (
            y[support] == classes[j]
        )
        vectors, coefs = support[coefs != 0], coefs[coefs != 0]
        rows = np.flatnonzero(np.isin(y, classes[[i, j]]))
        scores = np.zeros(len(y))
        for part in np.array_split(rows, len(rows) // 1000 + 1):
            scores[part] = rbf_kernel(X[part], X[vectors], gamma=gamma) @ coefs
        signs = np.where(y[rows] == classes[j if len(classes) == 2 else i], 1, -1)
        square = coefs @ scores[vectors]
        primal = square / 2 + C * np.maximum(0, 1 - signs * (scores[rows] + intercept)).sum()
        gaps.append(1 - (np.abs(coefs).sum() - square / 2) / primal)
    return max(gaps)


def _intelex(**options):
    from sklearnex.svm import SVC

    return SVC(**options)


def _run_case(case: cases.Case) -> dict[str, Timed]:
    X, y, X_test, _ = case.load()
    gamma = 1 / (X.shape[1] * X.var()) if case.gamma == "scale" else case.gamma

    def side(make: Callable, dtype: type = np.float64) -> Timed:
        rows, new = X.astype(dtype), X_test[:TEST_ROWS].astype(dtype)

        def fit(step: int = 1):
            return make(C=case.C, gamma=case.gamma).fit(rows[::step], y[::step])

        def summarise(model) -> tuple[float, Timed]:
            times = []
            while len(times) < 5 and sum(times) < 2:
                started = time.perf_counter()
                model.predict(new)
                times.append(time.perf_counter() - started)
            return recomputed_gap(model, X, y, case.C, gamma), Timed(min(times), True)

        return timed(fit, summarise, PEER_CAP, warm_up=partial(fit, 8))

    results = {"ours": side(maxmargin.SVC), "sklearn": side(partial(svm.SVC, cache_size=2000))}
    if tables.is_installed("sklearnex"):
        intelex = partial(_intelex, cache_size=2000)
        results |= {"intelex": side(intelex), "intelex32": side(intelex, np.float32)}
    return results


def _compare(results: dict[str, dict[str, Timed]], name: str) -> list[str]:
    sides = results[name]
    peers = ("sklearn", "intelex")
    return [tables.speedup(sides["ours"], sides[peer]) if peer in sides else "" for peer in peers]


def _means(results: dict[str, dict[str, Timed]]) -> str:
    sklearn, intelex = (
        tables.mean_speedup([(s["ours"], s[peer]) for s in results.values() if peer in s])
        for peer in ("sklearn", "intelex")
    )
    return f"\nGeometric means: {sklearn} scikit-learn, {intelex} intelex."


def _large_fits() -> None:
    tables.header("large fit", "seconds", "accuracy", "extra memory", "cache + 2 x input + 300 MB")
    X, y = datasets.svmlight("skin_nonskin", dense=True)
    order = np.random.default_rng(0).permutation(len(y))
    train, test = order[:200_000], order[200_000:]
    jobs = {
        "skin_nonskin, 200,000 rows": (X[train], y[train], X[test], y[test]),
        "Fashion-MNIST, 60,000 rows": (*datasets.fashion_mnist(), *datasets.fashion_mnist("t10k")),
    }
    for name, (X, y, X_test, y_test) in jobs.items():
        model = maxmargin.SVC(C=10, cache_size=500)
        warm_up = partial(model.fit, X[::30], y[::30])
        extra, seconds, fitted = extra_memory(partial(model.fit, X, y), warm_up)
        allowed = 500 * 2**20 + 2 * X.nbytes + 300e6
        accuracy = timed(partial(fitted.score, X_test, y_test), float).result
        tables.row(
            name,
            f"{seconds:.3g}",
            f"{accuracy:.2%}",
            f"{extra / 1e6:,.0f} MB",
            f"{allowed / 1e6:,.0f} MB",
        )


def run(chosen: Callable, cap: float) -> None:
    sides = ("ours", "sklearn", "intelex", "intelex32")
    ratios = ("against scikit-learn", "against intelex")
    tables.header(
        "training", "maxmargin", "scikit-learn", "intelex", "intelex given float32", *ratios
    )
    fits: dict[str, dict[str, Timed]] = {}
    for case in chosen(cases.KERNEL):
        runs = fits[case.name] = _run_case(case)
        cells = {k: r if r.was_capped else f"{r}, {r.result[0]:.0e}" for k, r in runs.items()}
        tables.row(
            case.name, *(cells.get(side, "not run") for side in sides), *_compare(fits, case.name)
        )
    print(_means(fits))
    tables.header("prediction", "maxmargin", "scikit-learn", "intelex", *ratios)
    predictions = {
        name: {side: run.result[1] for side, run in runs.items() if not run.was_capped}
        for name, runs in fits.items()
    }
    for name, runs in predictions.items():
        tables.row(
            name, *(runs.get(side, "not run") for side in sides[:3]), *_compare(predictions, name)
        )
    print(_means(predictions))
    _large_fits()
