"""What is said of a fitted model itself."""

import math
from typing import Any

import numpy as np

from maxmargin._data.columns import summary
from maxmargin._jobs.options import Recipe
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks import task_of
from maxmargin._jobs.units import cost_unit, unscaled_l1_ratio
from maxmargin._jobs.wording import Line, listing, under
from maxmargin._model import Model, Proof
from maxmargin._model.heads import Classes, Multilabel, Outlier, Ranking, Regression
from maxmargin._model.scorers import KernelScorer

_NOT_IN_FOREIGN_FILES = ("C", "nu", "epsilon", "quantile", "tol", "class_weight")
_NAMES: dict[type, str] = {
    Regression: "SVM for regression",
    Outlier: "one-class SVM",
    Multilabel: "multilabel SVM",
    Ranking: "SVM for ranking",
}
_STRATEGIES = {
    "ovr": "one-vs-rest",
    "ovo": "one-vs-one",
    "crammer_singer": "Crammer-Singer",
    "weston_watkins": "Weston-Watkins",
}

_USES = {key: f"the rows' {key}s, not a feature" for key in ("weight", "group", "time")}


def model_facts(model: Predictor) -> dict[str, Any]:
    proof, is_imported = model.model.proof, getattr(model.model, "origin", None) is not None
    return {
        **({} if model.columns is None else {"columns": summary(model.columns)}),
        **({"layout": layout} if (layout := model.schema.layout) else {}),
        "task": task_of(model).name,
        "model": model.svm.kind,
        "parameters": {
            name: None if is_imported and name in _NOT_IN_FOREIGN_FILES else value
            for name, value in model.svm.parameters.items()
        },
        "n_features": model.n_features,
        "classes": model.classes,
        "objective": proof.objective,
        "duality_gap": proof.gap,
        "converged": proof.converged,
        "n_iter": None if is_imported else int(np.max(proof.n_iter)),
        "solver": list(proof.solver),
        "n_support": _n_support(model),
        "margin_width": _margin_width(model),
        **({} if (used := _columns_in_use(model)) is None else {"columns_in_use": used}),
    }


def model_lines(model: Predictor) -> list[Line]:
    parameters, objective = model.svm.parameters, ("Objective", _objective(model.model.proof))
    if model.structure is not None:
        kind = f"structured SVM, {model.structure.kind.lower()}"
        return [("Model", ", ".join([kind, *_problem(parameters)])), objective]
    n_support, widths = _n_support(model), _margin_width(model)
    kind = _summary(model.model, parameters | _as_asked(model))
    kind += ", on scaled features" * (bool(model.preparation) and model.columns is None)
    kind += ", for a scaled target" * ("target_scale" in model.source)
    if transform := getattr(model.model.head, "transform", None):
        kind += f", on the target's {'logarithm' if transform == 'log' else 'square root'}"
    kind += ", never below 0" * getattr(model.model.head, "has_floor", False)
    if interval := getattr(model.model.head, "interval", None):
        kind += f", with {100 * interval.level:.4g}% intervals"
    if (share := model.source.get("share", 1)) < parameters.get("nu", 0):
        kind += f", with its boundary moved to flag {100 * share:.3g}%"
    return [
        ("Model", kind),
        objective,
        ("Support vectors", "unknown" if n_support is None else f"{n_support:,}"),
        *_weights_in_use(model),
        *([] if widths is None else [("Margin width", _widths(widths))]),
    ]


def inspection(model: Predictor) -> list[Line]:
    base = ", indexed from 0" if model.source.get("zero_based") else ""
    has_names = model.classes is not None or model.is_multilabel
    names = getattr(task_of(model), "names", []) if has_names else []
    return [
        ("Features", f"{model.n_features:,}{base}"),
        *layout_lines(model),
        *column_lines(model),
        *[("Labels" if model.is_multilabel else "Classes", listing(names))] * bool(len(names)),
        *model_lines(model),
    ]


def column_lines(model: Predictor, most: int = 45) -> list[Line]:
    """Say what is done with each column of a table. In a wide one, plain numbers are summed up."""
    roles = summary(model.columns or [])
    plain = {
        name
        for name, role in roles.items()
        if role in ("number", "number, scaled", "number, as ranks")
    }
    if len(roles) <= most:
        plain = set()
    texts = [f"{name}: {role}" for name, role in roles.items() if name not in plain]
    if len(texts) > most:
        texts[most:] = [f"and {len(texts) - most} more, which inspect --json lists"]
    if plain:
        texts.insert(0, f"{len(plain):,} columns: {roles[min(plain)]}")
    texts += [f"{model.source[key]}: {use}" for key, use in _USES.items() if key in model.source]  # type: ignore[literal-required]
    return under("Columns", texts)


def layout_lines(model: Predictor) -> list[Line]:
    return [("Layout", layout)] if (layout := model.schema.layout) else []


def _as_asked(model: Predictor) -> dict[str, float]:
    """Return C and `l1_ratio` as the options have them, for the scaled target."""
    parameters, scale = model.svm.parameters, model.source.get("target_scale")
    if not scale:
        return {}
    loss, penalty, l1_ratio = map(parameters.get, ("loss", "penalty", "l1_ratio"))
    recipe = Recipe(loss=loss, penalty=penalty, l1_ratio=l1_ratio)
    asked = {"C": parameters["C"] * cost_unit(recipe, 1 / scale)}
    return (
        asked | {"l1_ratio": unscaled_l1_ratio(recipe, 1 / scale)}
        if "l1_ratio" in parameters
        else asked
    )


def _columns_in_use(model: Predictor) -> list[str] | None:
    """Name those that an L1 penalty has left any weight, from the largest down."""
    if model.svm.parameters.get("penalty", "l2") == "l2":
        return None
    from maxmargin._jobs.explain import Explainer

    explainer = Explainer.of(model)
    sizes = np.bincount(explainer.owners, np.ravel(abs(model.model.scorer.coef).sum(axis=0)))
    return list(map(explainer.name, np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]))


def _weights_in_use(model: Predictor) -> list[Line]:
    if (names := _columns_in_use(model)) is None:
        return []
    n_used = np.count_nonzero(abs(model.model.scorer.coef).sum(axis=0))
    return [
        (
            "Features in use",
            f"{n_used:,} of {model.n_features:,}, from {listing(names) or 'no column'}",
        )
    ]


def _n_support(model: Predictor) -> int | None:
    support = None if model.structure else model.model.scorer.support
    return None if support is None else int(support.counts.sum())


def _margin_width(model: Predictor) -> Any:
    return None if model.structure else getattr(model.model.head, "margin_width", None)


def _summary(model: Model, parameters: dict[str, Any]) -> str:
    name = _NAMES.get(type(model.head), "SVM")
    parts = [f"linear {name}" + " by gradient descent" * (model.descent is not None)]
    if isinstance(model.scorer, KernelScorer):
        kernel = model.scorer.kernel
        used = () if np.ndim(kernel.gamma) else kernel.parameters
        parts = [
            f"{name} with {kernel.function} kernel",
            *(f"{k}={getattr(kernel, k):g}" for k in ("gamma", "degree", "coef0") if k in used),
            *["a gamma for each feature"] * np.ndim(kernel.gamma),
        ]
    parts += [f"from {model.origin}"] if model.origin else _problem(parameters)
    if isinstance(head := model.head, Classes):
        strategy = parameters.get("multi_class", "ovr")
        if len(head.classes) > 2 or strategy not in ("ovr", "ovo"):
            parts.append(_STRATEGIES.get(strategy, strategy))
    parts += ["balanced class weights"] * (parameters.get("class_weight") == "balanced")
    if isinstance(head, Classes):
        parts += ["with probabilities"] * (head.sharpness is not None)
        parts += [f"threshold {head.threshold:.4g}"] if head.threshold else []
    return ", ".join(parts)


def _problem(parameters: dict[str, Any]) -> list[str]:
    mixed = f"elastic net at {parameters.get('l1_ratio', 0.5):.4g}"
    penalty = {"l1": ["L1 penalty"], "elasticnet": [mixed]}.get(parameters.get("penalty", ""), [])
    is_joint = parameters.get("multi_class", "ovr") not in ("ovr", "ovo")
    name = "hinge" if is_joint else parameters.get("loss")
    loss = [f"{name.replace('_', ' ')} loss"] if name else []
    names = ["nu", "C", "epsilon", "quantile"]
    if parameters.get("C") == math.inf:
        loss, names = ["hard margin"], ["epsilon"]
    most = [f"at most {count:,} vectors"] if (count := parameters.get("max_support")) else []
    return [*loss, *penalty, *(f"{k}={parameters[k]:g}" for k in names if k in parameters), *most]


def _objective(proof: Proof) -> str:
    objective, gap = f"{proof.objective:.7g}", proof.gap
    if math.isnan(proof.objective):
        return "unknown, and so is the duality gap"
    if math.isnan(gap):
        verdict = "meets" if proof.converged else "does NOT meet"
        return f"{objective}, {verdict} the optimality conditions (this kernel has no gap)"
    if proof.converged:
        return f"{objective}, proven optimal to a duality gap of {gap:.1e}"
    return f"{objective}, NOT converged: the duality gap is {gap:.2g}"


def _widths(widths: Any) -> str:
    low, high = np.min(widths), np.max(widths)
    if math.isnan(low):
        return "unknown"
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
