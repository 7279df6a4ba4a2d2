"""The decision boundary, its margins, and the rows that hold it in place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D
from sklearn.decomposition import PCA

from maxmargin._arrays import as_dense
from maxmargin._data.encoder import used_columns
from maxmargin._estimators.machine import outputs_of
from maxmargin._estimators.pipelines import preparation_of
from maxmargin._model.heads import Votes
from maxmargin._types import Array, Data, Floats
from maxmargin.plot import _style
from maxmargin.plot._view import View, feature_name, feature_names

_MOST_POINTS = 1500
_GRID = 250
# A solver's tolerance leaves rows on the margin this near it.
_ON_MARGIN = 5e-3


@dataclass(frozen=True)
class _Plane:
    points: Floats
    outputs_at: Callable[[Floats], Floats]
    labels: tuple[str, str]
    title: str


def boundary(model: Any, X: Data, y: Data, *, ax: Axes | None = None) -> Axes:
    """Draw the boundary and its margins, with support vectors ringed and violations crossed.

    Beyond two features, the picture is a projection, and its title says which.
    Of more than 1500 rows, a sample is drawn.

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
    return draw_boundary(View.of(model, X, y), _style.axes(ax))


def draw_boundary(view: View, ax: Axes) -> Axes:
    svm, rows = view.svm, np.flatnonzero(view.codes >= 0)
    n_rows = len(rows)
    if n_rows > _MOST_POINTS:
        rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_POINTS, replace=False))
    plane, palette = _plane(view, rows), to_rgba_array(_style.colours(len(svm.classes_)))
    _draw_regions(ax, view, plane, palette)

    codes, size = view.codes[rows], 26 if len(rows) < 500 else 10
    reach = view.trained_leads(view.outputs[rows], codes) / view.head.margin
    x, y = plane.points.T
    handles: list[Any] = [Line2D([], [], marker="o", ls="", color=colour) for colour in palette]
    labels = list(map(str, view.class_names))
    if len(labels) > _style.MOST_IN_LEGEND:
        handles, labels = [], []
    ax.scatter(x, y, s=size, c=palette[codes], linewidths=0, alpha=0.9, rasterized=True)
    ring: dict[str, Any] = {"s": 3.5 * size, "facecolors": "none", "edgecolors": _style.INK}
    cross: dict[str, Any] = {"s": 0.7 * size, "marker": "x", "c": _style.INK}
    for is_marked, look in ((reach <= 1 + _ON_MARGIN, ring), (reach < 1 - _ON_MARGIN, cross)):
        marked = plane.points[is_marked].T
        handles.append(ax.scatter(*marked, linewidths=size / 40, rasterized=True, **look))
    labels += ["support vector" if view.is_training else "on or inside the margin"]
    labels += ["violates the margin"]
    handles += [Line2D([], [], color=_style.INK), Line2D([], [], color=_style.INK, ls="--", lw=0.8)]
    _style.legend(ax, handles, [*labels, "boundary", "margin"])
    sampled = f"\n(a sample of {len(rows):,} of {n_rows:,} rows)" * (n_rows > len(rows))
    ax.set(xlabel=_style.short(plane.labels[0], 70), ylabel=_style.short(plane.labels[1], 70))
    _style.title(ax, plane.title + sampled)
    return _style.finished(ax)


def _draw_regions(ax: Axes, view: View, plane: _Plane, palette: Floats) -> None:
    low, high = plane.points.min(axis=0), plane.points.max(axis=0)
    padding = 0.08 * np.where(high > low, high - low, 1.0)
    n_steps = _GRID if view.outputs.shape[1] <= 100 else _GRID // 3
    xs, ys = np.linspace(low - padding, high + padding, n_steps).T
    outputs = plane.outputs_at(np.stack(np.meshgrid(xs, ys), axis=-1).reshape(-1, 2))
    winners = view.head.codes(outputs)
    image = palette[winners].reshape(n_steps, n_steps, 4)
    ax.imshow(
        image, extent=(xs[0], xs[-1], ys[0], ys[-1]), origin="lower", aspect="auto", alpha=0.1
    )
    for code in np.unique(winners):
        codes = np.full(len(outputs), code)
        lines = (
            (view.head.leads(outputs, codes), 0.0, "solid", 1.3),
            (view.trained_leads(outputs, codes), view.head.margin, "dashed", 0.8),
        )
        for values, level, style, width in lines:
            if values.min() < level < values.max():
                ax.contour(
                    xs,
                    ys,
                    values.reshape(n_steps, -1),
                    [level],
                    colors=_style.INK,
                    linestyles=style,
                    linewidths=width,
                )


def _plane(view: View, rows: Array) -> _Plane:
    svm, features, outputs = view.svm, view.features[rows], view.outputs[rows]
    kernel = getattr(svm, "kernel", "linear")
    if features.ndim == 2 and features.shape[1] == 2 and kernel != "precomputed":
        return _feature_plane(view, as_dense(features))
    if outputs.shape[1] == 1:
        label = f"score (positive for {view.class_names[1]})"
        points = np.column_stack([outputs, _spread_beside(features, outputs[:, 0])])
        title = "Projection: each row's score against the widest remaining spread"
        return _Plane(
            points,
            lambda grid: grid[:, :1],
            (label, "first principal component, less the score"),
            title,
        )

    # Only differences between classes' scores decide, so their common part is not worth an axis.
    is_live = np.isfinite(outputs[0])
    live = outputs[:, is_live]
    deciding = live if isinstance(view.head, Votes) else live - live.mean(axis=1, keepdims=True)
    points = np.pad(deciding - deciding.mean(axis=0), ((0, 1), (0, 0)))
    points = (points @ np.linalg.svd(points, full_matrices=False)[2][:2].T)[:-1]
    lift = np.linalg.lstsq(points, live - live.mean(axis=0))[0]

    def outputs_at(grid: Floats) -> Floats:
        lifted = np.full((len(grid), len(is_live)), -np.inf)
        lifted[:, is_live] = live.mean(axis=0) + grid @ lift
        return lifted

    title = (
        "Projection of the scores on their two principal components.\n"
        "Lines hold on that plane; marks are exact."
    )
    return _Plane(points, outputs_at, ("first component", "second component"), title)


def _feature_plane(view: View, features: Floats) -> _Plane:
    """Show two features as they are, and in the table's own units if an encoder scaled them."""
    steps, names = preparation_of(view.model), feature_names(view.model)
    columns = used_columns(steps[-1]) if steps is not None else []
    shift, divisor = np.zeros(2), np.ones(2)
    if [column["role"] for column in columns] == ["number", "number"]:
        shift, divisor = np.array([(column["shift"], column["divisor"]) for column in columns]).T
    return _Plane(
        features * divisor + shift,
        lambda grid: outputs_of(view.svm, (grid - shift) / divisor),
        (feature_name(names, 0), feature_name(names, 1)),
        "Decision boundary",
    )


def _spread_beside(features: Data, scores: Floats) -> Floats:
    """Return the first principal component of the features, less its trend along the scores."""
    if (
        features.ndim != 2
        or min(features.shape) < 3
        or not abs(features.max(axis=0) - features.min(axis=0)).sum()
    ):
        return np.random.default_rng(0).normal(size=len(scores)) * (features.ndim != 2)
    components = PCA(2, svd_solver="arpack", random_state=0).fit_transform(features)
    trend = np.column_stack([scores, np.ones(len(scores))])
    rest = components - trend @ np.linalg.lstsq(trend, components)[0]
    return rest @ np.linalg.svd(rest, full_matrices=False)[2][0]
