"""What `train` and `inspect` say about a fitted model."""

import math
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from maxmargin._cli.dataset import final_step
from maxmargin._cli.output import Line

_STRATEGIES = {
    "ovr": "one-vs-rest",
    "ovo": "one-vs-one",
    "crammer_singer": "Crammer-Singer",
    "weston_watkins": "Weston-Watkins",
}


def model_facts(model: Any) -> dict[str, Any]:
    svm = final_step(model)
    return {
        "model": type(svm).__name__,
        "parameters": svm.get_params(deep=False),
        "n_features": svm.n_features_in_,
        "classes": svm.classes_,
        "objective": svm.objective_,
        "duality_gap": svm.duality_gap_,
        "converged": svm.converged_,
        "n_iter": int(np.max(svm.n_iter_)),
        "n_support": int(svm.n_support_.sum()) if hasattr(svm, "n_support_") else None,
        "margin_width": svm.margin_width_,
    }


def model_lines(model: Any) -> list[Line]:
    svm = final_step(model)
    return [
        ("Model", _summary(svm) + (", on scaled features" if isinstance(model, Pipeline) else "")),
        ("Objective", _objective(svm)),
        (
            "Support vectors",
            f"{svm.n_support_.sum():,}" if hasattr(svm, "n_support_") else "unknown",
        ),
        ("Margin width", _widths(svm.margin_width_)),
    ]


def _summary(svm: Any) -> str:
    parts = ["linear SVM by gradient descent" if hasattr(svm, "learning_rate") else "linear SVM"]
    kernel = getattr(svm, "kernel", "linear")
    if kernel != "linear":
        parts = [f"SVM with {kernel} kernel"]
        parts += [f"gamma={svm._gamma:g}"] * (kernel != "precomputed")
        parts += [f"degree={svm.degree}"] * (kernel == "poly")
        parts += [f"coef0={svm.coef0:g}"] * (kernel in ("poly", "sigmoid"))
    if math.isinf(svm.C):
        parts.append("hard margin")
    else:
        parts += [f"{svm.loss.replace('_', ' ')} loss", f"C={svm.C:g}"]
    if len(svm.classes_) > 2:
        parts.append(_STRATEGIES[svm.multi_class])
    return ", ".join(parts)


def _objective(svm: Any) -> str:
    gap = svm.duality_gap_
    if math.isnan(svm.objective_):
        return "unknown, and so is the duality gap"
    if math.isnan(gap):
        verdict = "meets" if svm.converged_ else "does NOT meet"
        return f"{svm.objective_:.7g}, {verdict} the optimality conditions (this kernel has no gap)"
    if svm.converged_:
        return f"{svm.objective_:.7g}, proven optimal to a duality gap of {gap:.1e}"
    return f"{svm.objective_:.7g}, NOT converged: the duality gap is {gap:.2g}"


def _widths(widths: Any) -> str:
    low, high = np.min(widths), np.max(widths)
    if math.isnan(low):
        return "unknown"
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
