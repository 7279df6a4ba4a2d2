"""What `train` and `inspect` say about a fitted model."""

import math
from typing import Any

import numpy as np

from maxmargin._cli.dataset import spelled_classes
from maxmargin._cli.output import Line, counted, listing, under
from maxmargin._cli.table_input import encoder_of
from maxmargin._estimators.machine import SupportVectorMachine, model_of
from maxmargin._estimators.pipelines import final_step, preparation_of
from maxmargin._kernels.formula import KERNEL_PARAMETERS
from maxmargin._model.heads import Classes, Outlier, Regression

_NOT_IN_FOREIGN_FILES = ("C", "nu", "epsilon", "quantile", "tol", "class_weight")
_STRATEGIES = {
    "ovr": "one-vs-rest",
    "ovo": "one-vs-one",
    "crammer_singer": "Crammer-Singer",
    "weston_watkins": "Weston-Watkins",
}


def model_facts(model: Any) -> dict[str, Any]:
    svm, encoder = final_step(model), encoder_of(model)
    is_imported = isinstance(svm, SupportVectorMachine) and model_of(svm).origin is not None
    return {
        **({} if encoder is None else {"columns": encoder.summary_}),
        "model": type(svm).__name__,
        "parameters": {
            name: None if is_imported and name in _NOT_IN_FOREIGN_FILES else value
            for name, value in svm.get_params(deep=False).items()
        },
        "n_features": svm.n_features_in_,
        "classes": getattr(svm, "classes_", None),
        "objective": svm.objective_,
        "duality_gap": svm.duality_gap_,
        "converged": svm.converged_,
        "n_iter": None if is_imported else int(np.max(svm.n_iter_)),
        "n_support": int(svm.n_support_.sum()) if hasattr(svm, "n_support_") else None,
        "margin_width": getattr(svm, "margin_width_", None),
    }


def model_lines(model: Any) -> list[Line]:
    svm = final_step(model)
    if hasattr(svm, "structure_"):
        summary = f"structured SVM, {type(svm.structure_).__name__.lower()}, C={svm.C:g}"
        return [("Model", summary), ("Objective", _objective(svm))]
    n_support = f"{svm.n_support_.sum():,}" if hasattr(svm, "n_support_") else "unknown"
    is_scaled = preparation_of(model) is not None and encoder_of(model) is None
    lines = [
        ("Model", _summary(svm) + ", on scaled features" * is_scaled),
        ("Objective", _objective(svm)),
        ("Support vectors", n_support),
    ]
    if hasattr(svm, "margin_width_"):
        lines.append(("Margin width", _widths(svm.margin_width_)))
    return lines


def data_lines(model: Any, name: str, counts: Any) -> list[Line]:
    classes = (f"{label} ({n:,})" for label, n in zip(spelled_classes(model), counts, strict=True))
    size = f"{counted(sum(counts), 'row')}, {counted(final_step(model).n_features_in_, 'feature')}"
    return [("Data", f"{name}: {size}"), *column_lines(model), ("Classes", listing(classes))]


def column_lines(model: Any, most: int = 45) -> list[Line]:
    """Say what is done with each column of a table. In a wide one, plain numbers are summed up."""
    encoder = encoder_of(model)
    roles = {} if encoder is None else encoder.summary_
    plain = {name for name, role in roles.items() if role in ("number", "number, scaled")}
    if len(roles) <= most:
        plain = set()
    texts = [f"{name}: {role}" for name, role in roles.items() if name not in plain]
    if len(texts) > most:
        texts[most:] = [f"and {len(texts) - most} more, which inspect --json lists"]
    if plain:
        texts.insert(0, f"{len(plain):,} columns: {roles[min(plain)]}")
    return under("Columns", texts)


def accuracy_line(metrics: dict[str, Any]) -> Line:
    baseline = f"always answering the commonest class gives {metrics['baseline_accuracy']:.2%}"
    return "Accuracy", f"{metrics['accuracy']:.2%} ({baseline})"


def extra_lines(metrics: dict[str, Any]) -> list[Line]:
    figures = {
        "mean_hinge_loss": ("Mean hinge loss", ".4g"),
        "roc_auc": ("ROC AUC", ".4f"),
        "chunk_f1": ("Chunk F1", ".2%"),
    }
    return [
        (topic, format(metrics[key], form))
        for key, (topic, form) in figures.items()
        if math.isfinite(metrics.get(key, math.nan))
    ]


def _summary(svm: Any) -> str:
    model, kernel = model_of(svm), getattr(svm, "kernel", "linear")
    name = {Regression: "SVM for regression", Outlier: "one-class SVM"}.get(type(model.head), "SVM")
    parts = [f"linear {name}" + " by gradient descent" * hasattr(svm, "learning_rate")]
    if kernel != "linear":
        values = {"gamma": svm.gamma_, "degree": svm.degree, "coef0": svm.coef0}
        used = KERNEL_PARAMETERS.get(kernel, ())
        parts = [
            f"{name} with {kernel} kernel",
            *(f"{k}={v:g}" for k, v in values.items() if k in used),
        ]
    parts += [f"from {model.origin}"] if model.origin else _problem(svm)
    if isinstance(head := model.head, Classes):
        if len(head.classes) > 2 or svm.multi_class not in ("ovr", "ovo"):
            parts.append(_STRATEGIES[svm.multi_class])
        parts += ["with probabilities"] * (head.sharpness is not None)
    return ", ".join(parts)


def _problem(svm: Any) -> list[str]:
    if getattr(svm, "C", None) == math.inf:
        return ["hard margin"]
    loss = [f"{svm.loss.replace('_', ' ')} loss"] if hasattr(svm, "loss") else []
    names = (name for name in ("nu", "C", "epsilon", "quantile") if hasattr(svm, name))
    return [*loss, *(f"{name}={getattr(svm, name):g}" for name in names)]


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
