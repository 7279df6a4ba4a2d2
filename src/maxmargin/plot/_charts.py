"""Losses, margins, convergence and weights."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from maxmargin._arrays import as_dense
from maxmargin._estimators.base import CertifiedEstimator, require_fitted
from maxmargin._estimators.classifier import classes_of
from maxmargin._estimators.pipelines import final_step
from maxmargin._model.heads import Votes
from maxmargin._model.votes import class_pairs
from maxmargin._types import Array, Data
from maxmargin.losses import CrammerSinger, Hinge, SmoothHinge, SquaredHinge, WestonWatkins
from maxmargin.plot import _style
from maxmargin.plot._view import View, feature_name, feature_names, fitted_svm


def losses(*losses: Any, ax: Axes | None = None) -> Axes:
    """Draw losses against `y * score`: the three binary ones, unless others are given.

    Parameters
    ----------
    *losses : objects of `maxmargin.losses`
        The curves to draw.
    ax : Axes, default=None
        Where to draw. It is returned.
    """
    for loss in losses:
        if not isinstance(loss, Hinge | SquaredHinge | SmoothHinge | CrammerSinger | WestonWatkins):
            raise TypeError(f"Give losses such as maxmargin.losses.Hinge(), not {loss!r}.")
    ax, shown = _style.axes(ax), losses or (Hinge(), SquaredHinge(), SmoothHinge())
    widest = max(loss.margin for loss in shown)
    leads = np.linspace(-1.5 * widest, 3 * widest, 451)
    lines = ax.step(leads, leads < 0, color=_style.GREY, ls=":", where="mid")
    for loss, colour in zip(shown, _style.colours(len(shown)), strict=True):
        if isinstance(loss, CrammerSinger | WestonWatkins):  # With one rival, whose score is 0.
            values = loss(np.zeros(len(leads), int), np.column_stack([leads, 0 * leads]))
        else:
            values = loss(np.ones(len(leads)), leads)
        lines += ax.plot(leads, values, color=colour, lw=2)
    ax.legend(
        lines, ["an error", *map(repr, shown)], frameon=False, fontsize="small", loc="upper right"
    )
    ax.set(xlabel="label times score", ylabel="loss", ylim=(-0.1 * widest, 3 * max(widest, 0.5)))
    _style.title(ax, "Loss")
    return ax


def margins(model: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Draw how far the rows lead their nearest rival class. Below 0, a row is misclassified.

    Parameters
    ----------
    model : estimator
        A fitted classifier, which may be inside a Pipeline or a search.
    X : array, sparse matrix or data frame
        The rows.
    y : array
        Their classes.
    ax : Axes, default=None
        Where to draw. It is returned.
    """
    return draw_margins(View.of(model, X, y), _style.axes(ax))


def draw_margins(view: View, ax: Axes) -> Axes:
    head, names = view.head, list(map(str, view.class_names))
    leads = head.leads(view.outputs, np.maximum(view.codes, 0))
    is_shown = (view.codes >= 0) & np.isfinite(leads)
    leads, codes = leads[is_shown], view.codes[is_shown]
    low, high = np.quantile(leads, [0.002, 0.995]) if len(leads) else (0, 0)
    edges = np.linspace(min(low, -0.2 * head.margin), max(high, 1.2 * head.margin), 41)
    if len(names) > _style.MOST_IN_LEGEND:
        names, codes = ["all classes"], 0 * codes
    palette, clipped = _style.colours(len(names)), np.clip(leads, edges[0], edges[-1])
    ax.hist(
        [clipped[codes == code] for code in range(len(names))],
        edges.tolist(),
        stacked=True,
        color=palette,
    )
    lines = [
        ax.axvline(0, color=_style.INK, lw=1.3),
        ax.axvline(head.margin, color=_style.INK, ls="--", lw=0.8),
    ]
    _style.legend(ax, [*(Patch(color=c) for c in palette), *lines], [*names, "boundary", "margin"])
    ax.set(xlabel="lead over the nearest rival class (end bars hold the extremes)", ylabel="rows")
    _style.title(ax, f"Margins: {np.sum(leads < 0):,} of {len(leads):,} rows are on the wrong side")
    return _style.finished(ax)


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the duality gap at each check, with a line for each subproblem.

    Parameters
    ----------
    model : estimator
        Any fitted model, which may be inside a Pipeline or a search.
    ax : Axes, default=None
        Where to draw. It is returned.
    """
    svm = final_step(model)
    if not isinstance(svm, CertifiedEstimator):
        raise TypeError(f"This picture needs a fitted maxmargin model, not {svm!r}.")
    require_fitted(svm)
    history, ax = svm.history_, _style.axes(ax)
    if not len(history):
        raise ValueError("This model has no history: it was imported, or trained by partial_fit.")
    has_gap = not np.isnan(history["dual"]).all()
    parts = np.unique(history["subproblem"])
    for part in parts[:100]:
        own = history[history["subproblem"] == part]
        size = np.maximum(np.abs(own["primal"]), np.abs(own["dual"]))
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = np.maximum((own["primal"] - own["dual"]) / size, 1e-16)
        ax.plot(
            own["seconds"],
            gaps if has_gap else own["primal"],
            "o-",
            ms=4,
            color=_style.colours(1)[0],
            alpha=1 if len(parts) < 5 else 0.5,
        )
    if has_gap:
        ax.legend(
            [ax.axhline(svm.tol, color=_style.INK, ls="--", lw=0.8)],
            [f"tol = {svm.tol:g}"],
            frameon=False,
        )
        ax.set_yscale("log")
    ax.set(xlabel="seconds", ylabel="relative duality gap" if has_gap else "objective")
    each = f", for each of {len(parts)} subproblems" * (len(parts) > 1)
    _style.title(ax, f"Proven distance to the optimum{each}" if has_gap else "Convergence")
    return ax


def weights(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw a linear model's `top` largest weights by name, coloured by the class they favour.

    Parameters
    ----------
    model : estimator
        A fitted classifier, which may be inside a Pipeline or a search.
    top : int, default=20
        How many weights to draw.
    ax : Axes, default=None
        Where to draw. It is returned.
    """
    return draw_weights(model, fitted_svm(model).classes_, top, _style.axes(ax))


def draw_weights(model: Any, class_names: Array, top: int, ax: Axes) -> Axes:
    svm = fitted_svm(model)
    if not hasattr(svm, "coef_"):
        raise ValueError(
            "Only a linear model has a weight for each feature, and this has a kernel."
        )
    coef, n_classes = as_dense(svm.coef_), len(class_names)
    if isinstance(classes_of(svm), Votes):  # A class's mean weight over its pairs.
        units, (first, second) = np.eye(n_classes), class_pairs(n_classes)
        coef = (units[first] - units[second]).T @ coef / (n_classes - 1)
    sizes = np.abs(coef[0]) if n_classes == 2 else coef.max(axis=0)
    columns = np.argsort(-sizes, kind="stable")[:top]
    values = coef[0, columns] if n_classes == 2 else sizes[columns]
    favoured = (values > 0).astype(int) if n_classes == 2 else coef[:, columns].argmax(axis=0)
    palette, names = _style.colours(n_classes), feature_names(model)
    ax.barh(-np.arange(len(columns)), values, color=[palette[code] for code in favoured])
    ax.set_yticks(
        -np.arange(len(columns)),
        [_style.short(feature_name(names, c)) for c in columns],
        fontsize="small",
    )
    ax.axvline(0, color=_style.INK, lw=0.8)
    present = np.unique(favoured)
    _style.legend(
        ax,
        [Patch(color=palette[c]) for c in present],
        [str(class_names[c]) for c in present],
        title="favours",
    )
    ax.set_xlabel("weight")
    _style.title(ax, "Largest weights")
    return _style.finished(ax)
