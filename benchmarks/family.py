"""Regression, nu and one-class models, on dense float64 input."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.objectives import bounds, relative_gap, tube_loss
from benchmarks.race import as_accurate
from benchmarks.timing import Timed, alternating, timed

PEER_CAP = 300


def _linear_case(case: cases.FamilyCase) -> tuple[Timed, Timed]:
    X, y = case.load()

    def excess(model) -> float:
        objective = model.coef_ @ model.coef_ / 2 + tube_loss(model, y - model.predict(X)).sum()
        return max(objective / case.optimum[0] - 1, 0.0)

    ours = partial(maxmargin.LinearSVR(**case.parameters).fit, X, y)
    theirs = partial(svm.LinearSVR(**case.parameters, random_state=0).fit, X, y)
    runs = alternating(partial(timed, ours, excess, warm_up=ours), partial(timed, theirs, excess))
    return runs[0], runs[1]


def _kernel_case(case: cases.FamilyCase) -> dict[str, Timed]:
    """Against each peer, we run to its gap if that is smaller than our default."""
    X, y = case.load()

    def side(module: str, **options) -> Callable[[], Timed]:
        def fit(step: int = 1):
            kind = getattr(import_module(module), case.estimator)
            return kind(**case.parameters, **options).fit(X[::step], y[::step])

        def gap(model) -> float:
            return relative_gap(*bounds(model, X, y))

        return partial(timed, fit, gap, PEER_CAP, warm_up=partial(fit, 8))

    peers = {"sklearn": side("sklearn.svm", cache_size=2000)}
    if tables.is_installed("sklearnex") and case.estimator != "OneClassSVM":
        peers["intelex"] = side("sklearnex.svm", cache_size=2000)
    runs = {"default": side("maxmargin")()}
    for name, peer in peers.items():
        first = peer()
        runs[f"ours against {name}"], runs[name] = as_accurate(
            peer, first, first.result, lambda tol: side("maxmargin", tol=tol)()
        )
    return runs


def _cell(run: Timed | None, form: Callable[[float], str] = "{:.0e}".format) -> str:
    return "" if run is None else str(run) if run.was_capped else f"{run}, {form(run.result)}"


def run(chosen: Callable, cap: float) -> None:
    tables.header("LinearSVR", "maxmargin", "scikit-learn", "ratio")
    for case in chosen(cases.LINEAR_REGRESSION):
        pair = _linear_case(case)
        tables.row(
            case.name, *(_cell(side, tables.percent) for side in pair), tables.speedup(*pair)
        )

    peers = ("sklearn", "intelex")
    columns = ("maxmargin, as accurate", "ratio")
    tables.header("RBF", "maxmargin", "scikit-learn", *columns, "intelex", *columns)
    results = []
    for case in chosen(cases.KERNEL_FAMILY):
        results.append(runs := _kernel_case(case))
        cells = [_cell(runs["default"])]
        for peer in peers:
            theirs, ours = runs.get(peer), runs.get(f"ours against {peer}")
            cells += [_cell(theirs), _cell(ours), tables.speedup(ours, theirs) if theirs else ""]
        tables.row(case.name, *cells)
    for words, ours in (
        ("as accurate as the peer", "ours against {}"),
        ("at our default", "default"),
    ):
        means = (
            tables.mean_speedup([(r[ours.format(peer)], r[peer]) for r in results if peer in r])
            for peer in peers
        )
        print("\nGeometric means, {}: {} scikit-learn, {} intelex.".format(words, *means))
