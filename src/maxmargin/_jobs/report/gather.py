"""Gathers what `--report` shows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._files import replacing
from maxmargin._jobs import report as _report
from maxmargin._jobs.describe import accuracy_line, column_lines, extra_lines, model_lines
from maxmargin._jobs.scoring import Scored
from maxmargin._jobs.wording import counted, under
from maxmargin.plot._view import View

_N_SUSPECTS, _CELLS_SHOWN, _CELL_LENGTH = 20, 8, 80


def write_report(
    path: Path,
    scored: Scored,
    trained: Scored | None = None,
    accuracies: Sequence[str] = (),
    search: Any = None,
) -> None:
    """Report the scores on `scored`. Pictures and suspects are of `trained`, if it is given."""
    model, metrics, shown = scored.model, scored.metrics(), trained or scored
    target, is_known = model.source.get("target"), shown.truth >= 0
    size = f"{shown.data.name}: {counted(len(shown.truth), 'row')}"
    view = View(
        model.estimator,
        shown.features,
        shown.outputs,
        shown.truth,
        model.spelled_classes,
        is_training=trained is not None,
    )
    page = _report.Page(
        title=f"Predicting {target}" if target else f"A model for {Path(shown.data.name).name}",
        summary=[("Data", size), *model_lines(model), *under("Accuracy", accuracies)],
        columns=column_lines(model, most=200),
        scored_on="the training rows" if scored is trained else scored.data.name,
        scores=[accuracy_line(metrics), *extra_lines(metrics)],
        metrics=metrics,
        view=view if is_known.any() else None,
        search=search,
        suspects=_suspects(shown),
    )
    html = _report.render(page)
    with replacing(path) as file:
        file.write(html.encode())


def _suspects(scored: Scored) -> list[dict[str, str]]:
    """List the rows that violate the margin most."""
    data, classes, suspects = scored.data, scored.model.spelled_classes, []
    names = [] if data.written is None else getattr(data.X, "columns", data.written.columns)
    for row in np.argsort(scored.margins)[:_N_SUSPECTS].tolist():
        if not scored.margins[row] < scored.head.margin * (1 - 1e-3):
            break
        suspect = {
            "line": data.place(row) if len(data.paths) > 1 else str(data.lines[row]),
            "label": classes[scored.truth[row]],
            "predicted": classes[scored.predicted[row]],
            "margin": f"{scored.margins[row]:.2f}",
        }
        for name in names[:_CELLS_SHOWN]:
            cell = "" if data.written[row, name] is None else str(data.written[row, name])
            suspect[f" {name}"] = cell[:_CELL_LENGTH] + "…" * (len(cell) > _CELL_LENGTH)
        suspects.append(suspect)
    return suspects
