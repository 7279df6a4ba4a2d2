"""Fits one problem, and holds what the model claims against a recheck."""

import math
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxmargin import NotSeparableError
from tests.campaign.recheck import rechecks

# Any of these means that a proof has lied, or that a fit has broken down.
FAULTS = {"false proof", "gap understated", "wrong objective", "infeasible dual", "silent", "crash"}


def trial(problem, max_time):
    """Return some words for what was amiss, and the figures behind them."""
    model = problem.model.set_params(max_time=max_time)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.simplefilter("error", RuntimeWarning)
            model.fit(problem.X, problem.y, sample_weight=problem.weights, **problem.by_row)
    except NotSeparableError:
        return {"not separable"}, ""
    except Exception as error:
        is_refused = "kernel overflows" in str(error) or "no pair to rank" in str(error)
        return {"refused" if is_refused else "crash"}, repr(error)
    warned = [str(w.message) for w in caught if w.category is ConvergenceWarning]
    findings, figures = judge(model, problem.X, problem.y, problem.weights, **problem.by_row)
    if not model.converged_:
        is_limited = "max_time" in str(warned) or model.max_iter in (1, 4)
        findings.add("silent" if not warned else "limited" if is_limited else "short")
    return findings, figures


def judge(model, X, y, weights=None, qid=None, in_decimals=False):
    with np.errstate(all="ignore"):
        verdicts = [
            _verdict(model, parts) for parts in rechecks(model, X, y, weights, qid, in_decimals)
        ]
    findings, figures = max(verdicts, key=lambda verdict: len(verdict[0]))
    if findings and getattr(model, "kernel", None) == "poly" and not in_decimals:
        return judge(model, X, y, weights, qid, True)  # Long double itself may be what is wrong.
    return findings, figures


def _verdict(model, parts):
    objective, gap = float(sum(part.primal for part in parts)), max(part.gap for part in parts)
    # The objective may be off by no more than the allowance that the gap has made for that.
    share = max(1e-5, min(model.duality_gap_ - gap, 1)) if gap < math.inf else 1e-5
    sizes = np.array([[part.primal, part.dual] for part in parts])
    doubt = share * np.abs(sizes).max(axis=1, where=np.isfinite(sizes), initial=0).sum()
    doubt += sum(part.zero for part in parts)
    findings = set()
    if not gap <= 1.001 * model.duality_gap_ + 1e-9:
        findings.add("false proof" if model.converged_ and gap > model.tol else "gap understated")
    if not (objective == model.objective_ or abs(objective - model.objective_) <= doubt):
        findings.add("wrong objective")
    if not max(part.infeasibility for part in parts) <= 1e-9:
        findings.add("infeasible dual")
    claimed = f"{model.objective_:.8g} with a gap of {model.duality_gap_:.3g}"
    return findings, f"claims {claimed}; is {objective:.8g} with {gap:.3g}"
