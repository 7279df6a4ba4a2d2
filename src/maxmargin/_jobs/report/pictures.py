"""Which pictures each section of the report has, and their captions."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from maxmargin import plot
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.report import charts
from maxmargin._jobs.report.choosing import draw_search
from maxmargin._jobs.report.dependence import dependence
from maxmargin._jobs.report.influence import Influence
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._model.scorers import LinearScorer
from maxmargin.plot import _style
from maxmargin.plot._boundary import draw_boundary
from maxmargin.plot._charts import draw_margins, draw_weights
from maxmargin.plot._view import View

# Inches. At a phone's width, the text of a narrow picture is still legible.
_NARROW, _WIDE = (4.6, 3.4), (7.6, 4.6)
_N_EFFECTS = 6


class Picture(NamedTuple):
    caption: str
    svg: str  # in base64
    is_wide: bool


def of_errors(findings: Findings) -> list[Picture]:
    task, answers, found = findings.task, findings.best.answers, []
    if isinstance(task, Multilabel | Ranking):
        items = "labels" if isinstance(task, Multilabel) else "rows"
        caption = f"The higher the model puts the {items}, the more often they should be right."
        has_misses = "precision_at_1" in findings.best.names
        return [_draw(caption, partial(charts.by_place, answers, items))] if has_misses else []
    if not isinstance(task, Classification):
        name = findings.model.source.get("target", "value")
        return [
            _draw(
                "A perfect model would have every row on the line.",
                partial(charts.fit, answers, name),
            ),
            _draw(
                "Above 0, the true value was higher than the answer.",
                partial(charts.residuals, answers, name),
            ),
        ]
    if isinstance(task, Anomaly):
        found.append(
            _draw("Rows left of the line are flagged.", partial(charts.unusualness, task, answers))
        )
    if (
        task.positive is not None
        and answers.scores is not None
        and "roc_auc" in findings.best.names
    ):
        caption = "A lower threshold finds more, but with more false alarms. The dot is this model."
        found.append(_draw(caption, partial(charts.precision_and_recall, task, answers)))
    return found


def of_calibration(findings: Findings) -> list[Picture]:
    task, answers = findings.task, findings.best.answers
    if answers.probabilities is None or not isinstance(task, Classification):
        return []
    caption = "Rows are grouped by their probability. On the line, it means what it says."
    if (
        findings.model.svm.parameters.get("class_weight")
        and findings.model.model.head.prior is None
    ):
        caption += " These count the class weights, so they overstate a rare class."
    return [_draw(caption, partial(charts.calibration, task, answers))]


def of_columns(findings: Findings, columns: Sequence[Influence]) -> list[Picture]:
    task, model = findings.task, findings.model
    shown = [column for column in columns if column.values is not None][:_N_EFFECTS]
    curves = ((column, dependence(findings, column)) for column in shown)
    found = [
        _draw(c.effect or f'The answer by "{c.name}".', partial(charts.effect, c, own))
        for c, own in curves
        if own
    ]
    has_words = any(column.column["role"] == "text" for column in columns)
    if has_words and _is_classifier(findings) and isinstance(model.model.scorer, LinearScorer):
        draw = partial(draw_weights, model.estimator, task.names, 20)  # type: ignore[attr-defined]
        found.append(_draw("The words and values that move the score most.", draw, _WIDE))
    return found


def of_model(findings: Findings) -> list[Picture]:
    found, training, data, model = [], findings.training, findings.data, findings.model
    if findings.selected is not None and findings.selected.search is not None:
        draw = partial(draw_search, findings.selected.search, findings.best.metric)
        found.append(_draw("The best setting is framed.", draw, _WIDE))
    if not _is_classifier(findings) or data is None or data.y is None or not (data.y >= 0).any():
        return found
    features, names = findings.features[:, : model.n_features], findings.task.names  # type: ignore[attr-defined]
    view = View(
        model.estimator,
        features,
        model.outputs(findings.features),
        data.y,
        names,
        training is not None,
    )
    band = "The model keeps the band between the dashed lines as wide and as empty as it can."
    wrong = (
        "Rows left of the solid line are misclassified. Those left of the dashed one are near it."
    )
    return [
        *found,
        _draw(band, partial(draw_boundary, view), _WIDE),
        _draw(wrong, partial(draw_margins, view), _WIDE),
    ]


def of_proof(findings: Findings) -> list[Picture]:
    history = findings.model.model.proof.history
    if len(history) <= len(np.unique(history["subproblem"])):  # One check each draws no curve.
        return []
    caption = "No model's objective is lower than this one's by more than the gap."
    return [_draw(caption, lambda ax: plot.convergence(findings.model.estimator, ax=ax))]


def _is_classifier(findings: Findings) -> bool:
    """A holdout may have taken a class, which the pictures of a model can't show."""
    task, classes = findings.task, findings.model.classes
    return (
        type(task) is Classification and classes is not None and len(classes) == len(task.classes)
    )


def _draw(
    caption: str, draw: Callable[[Axes], Any], size: tuple[float, float] = _NARROW
) -> Picture:
    """Its text stays text, so the reader's browser finds the fonts."""
    figure, file = Figure(figsize=size, layout="constrained"), io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "0"}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(ax := _style.axes(figure.subplots()))
        _style.finished(ax)
        unsigned = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(file, format="svg", dpi=150, metadata=unsigned)
    return Picture(caption, base64.b64encode(file.getvalue()).decode(), size == _WIDE)
