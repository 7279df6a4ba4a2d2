"""The HTML report: one file, with no script and no link to anything outside it."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import maxmargin
from maxmargin import plot
from maxmargin._estimators.hinge import binary_loss
from maxmargin._terminal import share
from maxmargin.plot import _style
from maxmargin.plot._boundary import draw_boundary
from maxmargin.plot._charts import draw_margins, draw_weights
from maxmargin.plot._view import View

_MOST_CLASSES, _WIDEST_CONFUSION = 200, 30


@dataclass(frozen=True)
class Page:
    title: str
    summary: Sequence[tuple[str, str]]
    columns: Sequence[tuple[str, str]]
    scored_on: str
    scores: Sequence[tuple[str, str]]
    metrics: dict[str, Any]
    view: View | None
    search: Any
    suspects: list[dict[str, str]]


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("maxmargin._jobs.report", "."), autoescape=True,
        undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    environment.filters["share"] = share
    return environment.get_template("page.html.jinja").render(
        page=page,
        pictures=[(caption, _as_svg(draw)) for caption, draw in _pictures(page)],
        n_listed=min(len(page.metrics["classes"]), _MOST_CLASSES),
        has_confusion=len(page.metrics["classes"]) <= _WIDEST_CONFUSION,
        version=maxmargin.__version__,
    )


def _pictures(page: Page) -> Iterator[tuple[str, Callable[[Axes], Any]]]:
    if (view := page.view) is None:
        return
    svm = view.svm
    yield (
        "The model keeps the band between the dashed lines as wide and as empty as it can.",
        partial(draw_boundary, view),
    )
    yield (
        "Rows left of the solid line are misclassified. Those left of the dashed one are near it.",
        partial(draw_margins, view),
    )
    if hasattr(svm, "coef_"):
        yield (
            "The features that move the score most, for each unit of their value.",
            partial(draw_weights, view.model, view.class_names, 20),
        )
    if page.search is not None:
        yield (
            "Cross-validated accuracy at each setting tried. The best is framed.",
            partial(_draw_search, page.search),
        )
    if len(svm.history_):
        yield (
            "No model's objective is lower than this one's by more than the gap.",
            lambda ax: plot.convergence(svm, ax=ax),
        )
    if getattr(svm, "C", np.inf) < np.inf:
        yield (
            "What a row costs in training, given its score.",
            lambda ax: plot.losses(binary_loss(svm), ax=ax),
        )


def _draw_search(search: Any, ax: Axes) -> None:
    results = search.cv_results_
    Cs, *others = (np.unique(results[f"param_{name}"]) for name in search.best_params_)
    scores = results["mean_test_score"].reshape(len(Cs), -1).T
    lowest = max(scores.min(), scores.max() - 0.1)
    ax.imshow(
        scores,
        cmap="Blues",
        origin="lower",
        aspect="auto" if others else "equal",
        vmin=lowest,
        vmax=scores.max() + 1e-9,
    )
    for (row, column), score in np.ndenumerate(scores):
        is_dark = score - lowest > 0.6 * (scores.max() - lowest) > 0
        ax.text(
            column,
            row,
            f"{score:.1%}",
            ha="center",
            va="center",
            color="white" if is_dark else _style.INK,
        )
    column, row = divmod(search.best_index_, len(scores))
    ax.add_patch(
        matplotlib.patches.Rectangle(
            (column - 0.47, row - 0.47), 0.94, 0.94, fill=False, ec=_style.colours(2)[1], lw=3
        )
    )
    ax.set_xticks(range(len(Cs)), [f"{C:.3g}" for C in Cs])
    ax.set_yticks(
        range(len(scores) * len(others)), [f"{gamma:.3g}" for grid in others for gamma in grid]
    )
    ax.set(xlabel="C", ylabel="gamma" * len(others))
    _style.title(ax, "Tuning")


def _as_svg(draw: Callable[[Axes], Any]) -> str:
    """Return a picture in base64. Its text stays text, so the reader's browser finds the fonts."""
    figure, file = Figure(figsize=(7.6, 4.6), layout="constrained"), io.BytesIO()
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(_style.axes(figure.subplots()))
        figure.savefig(
            file,
            format="svg",
            dpi=150,
            metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
        )
    return base64.b64encode(file.getvalue()).decode()
