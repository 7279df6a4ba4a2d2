"""What a fit tells of how near the optimum it came: its proof, and a warning if it falls short."""

import math
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxmargin._caller import warn
from maxmargin._model import HISTORY, Proof
from maxmargin._solvers.budget import Stop
from maxmargin._solvers.solutions import Solutions

_EASIER = "{cause}Scale the features, {easier}, or loosen tol."
_EVENTS = {
    Stop.MAX_ITER: ("reached max_iter", "Raise max_iter, or loosen tol."),
    Stop.MAX_TIME: ("reached max_time", "Raise max_time, or loosen tol."),
    Stop.STALLED: ("stalled", _EASIER),
    Stop.ROUNDING: ("reached the limit of float64", _EASIER),
}


def proof_of(solutions: Solutions, *, counts_each: bool = False) -> Proof:
    """`counts_each` keeps each problem's iterations, and not only the most."""
    checks = np.concatenate(solutions.checks or [np.empty((0, 4))])
    checks = checks.take(checks[:, 3].argsort(kind="stable"), axis=0)
    history, figures = checks.view(HISTORY)[:, 0], solutions.figures
    history["subproblem"] = checks[:, 3].astype(np.int64)
    errors, n_iters = figures["error"], figures["n_iter"]
    return Proof(
        objective=sum(figures["primal"].tolist()),
        gap=math.nan if math.isnan(sum(figures["dual"].tolist())) else errors.item(errors.argmax()),
        converged=solutions.are_proven,
        n_iter=n_iters.copy() if counts_each else max(n_iters.tolist()),
        history=history,
        solver=tuple(solutions.stages),
    )


def warn_unless_converged(
    solutions: Solutions, tol: float, easier: str = "lower C", cause: Callable[[], str] = str
) -> None:
    """Give one warning for a whole fit, about its worst problem.

    `easier` eases the problem. `cause` gives a sentence on what makes it hard for float64, if any.
    """
    if solutions.are_proven:
        return
    short = solutions.figures[solutions.figures["stop"] != Stop.CONVERGED]
    worst = short[short["error"].argmax()]
    measure = "an optimality violation" if np.isnan(worst["dual"]) else "a duality gap"
    event, advice = _EVENTS[Stop(worst["stop"])]
    where = f" on {len(short)} of {len(solutions)} subproblems" if len(solutions) > 1 else ""
    if (n_unstarted := np.count_nonzero(short["n_iter"] == 0)) and where:
        where += f", before it had started {n_unstarted} of them,"
    else:
        where += f" after {worst['n_iter']} iterations,"
    advice = advice.format(easier=easier, cause=cause() if "{cause}" in advice else "")
    warn(
        f"The solver {event}{where} with {measure} of {worst['error']:.3g} (tol is {tol:g}). "
        f"The best model found is kept. {advice}",
        ConvergenceWarning,
    )
