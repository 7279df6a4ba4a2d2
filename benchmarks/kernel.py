"""RBF SVMs. We get dense float64 rows, and each peer the format in which it is quickest."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module

import numpy as np
import scipy.sparse

import maxmargin
from benchmarks import cases, datasets, tables
from benchmarks.class_objectives import pair_bounds
from benchmarks.race import as_accurate
from benchmarks.timing import Timed, extra_memory, timed

PEER_CAP = 300
TEST_ROWS = 10_000
# A peer's formats are tried on one row in this many.
_THINNING, _TRIAL_CAP = 6, 15
_FORMATS = {
    "dense": np.asarray,
    "CSR": scipy.sparse.csr_matrix,
    "float32": np.float32,
    "float32 CSR": partial(scipy.sparse.csr_matrix, dtype=np.float32),
}
# scikit-learn turns float32 into float64.
_PEERS = {"scikit-learn": ("sklearn", ["dense", "CSR"]), "intelex": ("sklearnex", list(_FORMATS))}


class _Side:
    def __init__(self, case: cases.Case, module: str, layout: str, **options) -> None:
        self._X, self._y, X_test, _ = case.load()
        self._rows, self._new = map(_FORMATS[layout], (self._X, X_test[:TEST_ROWS]))
        self._module, self._options = module, {"C": case.C, "gamma": case.gamma, **options}

    def __call__(self) -> Timed:
        """The result is the largest gap over class pairs, and the time to predict."""
        return timed(self._fit, self._summarise, PEER_CAP, warm_up=partial(self._fit, _THINNING))

    def trial(self) -> float:
        return timed(partial(self._fit, _THINNING), bool, _TRIAL_CAP).seconds

    def _fit(self, step: int = 1):
        model = import_module(self._module).SVC(**self._options)
        return model.fit(self._rows[::step] if step > 1 else self._rows, self._y[::step])

    def _summarise(self, model) -> tuple[float, Timed]:
        times = []
        while len(times) < 5 and sum(times) < 2:
            started = time.perf_counter()
            model.predict(self._new)
            times.append(time.perf_counter() - started)
        primals, duals = pair_bounds(model, self._X, self._y)
        return float((1 - duals / primals).max()), Timed(min(times), True)


def _against(case: cases.Case, package: str, layouts: list[str]) -> tuple[str, Timed, Timed]:
    """Return the peer's best format, our run and its."""
    side = partial(_Side, case, f"{package}.svm", cache_size=2000)
    layout = min(layouts, key=lambda layout: side(layout).trial())
    first = (peer := side(layout))()
    gap = None if first.was_capped else first.result[0]
    return layout, *as_accurate(
        peer, first, gap, lambda tol: _Side(case, "maxmargin", "dense", tol=tol)()
    )


def _fit_cell(run: Timed) -> str:
    return str(run) if run.was_capped else f"{run}, {run.result[0]:.0e}"


def race(peer: str, chosen: Iterable[cases.Case]) -> None:
    tables.header(
        f"against {peer}", "its format", "its fit", "maxmargin, as accurate", "ratio, fit",
        "its prediction", "ours", "ratio, prediction",
    )  # fmt: skip
    fits, predictions = [], []
    for case in chosen:
        layout, ours, theirs = _against(case, *_PEERS[peer])
        fits.append((ours, theirs))
        cells = ["", "", ""]
        if not theirs.was_capped:
            predictions.append((ours.result[1], theirs.result[1]))
            cells = [*reversed(predictions[-1]), tables.speedup(*predictions[-1])]
        fit_cells = _fit_cell(theirs), _fit_cell(ours), tables.speedup(ours, theirs)
        tables.row(case.name, layout, *fit_cells, *cells)
    means = map(tables.mean_speedup, (fits, predictions))
    print("\nGeometric means: {} to fit, {} to predict.".format(*means))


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
    for peer, (package, _) in _PEERS.items():
        if tables.is_installed(package):
            race(peer, chosen(cases.KERNEL))
    _large_fits()
