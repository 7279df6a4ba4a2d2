"""Binary linear SVMs: the hinge, with an intercept."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse
from sklearn import svm

import maxmargin
from benchmarks import cases, tables
from benchmarks.timing import Timed, timed

# A peer has arrived if it ends this near the optimum.
NEAR = 1e-3
# scikit-learn at its defaults, the headline comparison, may run this many times the cap.
HEADLINE_PATIENCE = 6

# A fit, and the way to read w and b from what it returns.
Attempt = tuple[Callable[[], object], Callable[[object], tuple]]


def _weights(model) -> tuple:
    return model.coef_.ravel(), float(np.ravel(model.intercept_)[0])


def scikit_learn(X, signs, C) -> Iterator[Attempt]:
    """Each peer yields its defaults, and then ever tighter settings."""
    for max_iter in (1000, 10_000, 10**8):
        model = svm.LinearSVC(loss="hinge", C=C, max_iter=max_iter, random_state=0)
        yield partial(model.fit, X, signs), _weights


def liblinear(X, signs, C) -> Iterator[Attempt]:
    from liblinear import liblinearutil

    def weights(model) -> tuple:
        w, b = model.get_decfun(model.get_labels().index(1))
        return np.array(w), b

    # Converting the data is not timed.
    problem = liblinearutil.problem(signs, scipy.sparse.csr_matrix(X), bias=1)
    for tolerance in (0.1, 0.01, 0.001):
        options = liblinearutil.parameter(f"-s 3 -B 1 -m 2 -c {C} -e {tolerance} -q")
        yield partial(liblinearutil.train, problem, options), weights


def rehline(X, signs, C) -> Iterator[Attempt]:
    from rehline import plqERM_Ridge

    if X.shape[0] * X.shape[1] > 10**8:  # It takes dense input only.
        return
    dense = np.column_stack([X.toarray() if scipy.sparse.issparse(X) else X, np.ones(len(signs))])
    for max_iter in (1000, 10_000, 10**8):
        model = plqERM_Ridge(loss={"name": "svm"}, C=C, max_iter=max_iter)
        yield partial(model.fit, dense, signs), lambda m: (m.coef_[:-1], m.coef_[-1])


PEERS = {"sklearn": scikit_learn, "liblinear": liblinear, "rehline": rehline}


def _run_case(case: cases.Case, cap: float) -> tuple[Timed, dict[str, list[Timed]]]:
    X, y = case.load()
    signs = np.where(y == np.unique(y)[1], 1.0, -1.0)

    def excess(read: Callable, model) -> float:
        w, b = read(model)
        objective = w @ w / 2 + case.C * np.maximum(0, 1 - signs * (X @ w + b)).sum()
        return max(objective / case.optimum - 1, 0.0)

    fit = partial(maxmargin.LinearSVC(C=case.C).fit, X, signs)
    ours = timed(fit, partial(excess, _weights), warm_up=fit)
    peers: dict[str, list[Timed]] = {name: [] for name in PEERS}
    for name in filter(tables.is_installed, PEERS):
        for fit, read in PEERS[name](X, signs, case.C):
            is_headline = name == "sklearn" and not peers[name]
            own_cap = HEADLINE_PATIENCE * cap if is_headline else cap
            attempt = timed(fit, partial(excess, read), own_cap)
            peers[name].append(attempt)
            if attempt.seconds >= cap or attempt.result <= NEAR:
                break
    return ours, peers


def _cell(attempt: Timed) -> str:
    return str(attempt) if attempt.was_capped else f"{attempt}, {tables.percent(attempt.result)}"


def run(chosen: Callable, cap: float) -> None:
    tables.header(
        "case", "maxmargin", "scikit-learn", "LIBLINEAR", "ReHLine", "against scikit-learn",
        "first peer within 0.1%", "against that peer",
    )  # fmt: skip
    pairs = []
    for case in chosen(cases.LINEAR):
        ours, peers = _run_case(case, cap)
        arrived = [
            a for runs in peers.values() for a in runs if not a.was_capped and a.result <= NEAR
        ]
        was_capped = any(a.was_capped for runs in peers.values() for a in runs)
        best = min(
            arrived, key=lambda a: a.seconds, default=Timed(cap, None) if was_capped else None
        )
        pairs.append((ours, peers["sklearn"][0]))
        tables.row(
            case.name, _cell(ours),
            *(_cell(runs[0]) if runs else "not run" for runs in peers.values()),
            tables.speedup(*pairs[-1]), best or "none", tables.speedup(ours, best) if best else "",
        )  # fmt: skip
    print(f"\nGeometric mean against scikit-learn: {tables.mean_speedup(pairs)}.")
