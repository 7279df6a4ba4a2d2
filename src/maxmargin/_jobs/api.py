"""The jobs as Python offers them."""

import html
import sys
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import polars as pl
from sklearn import config_context

from maxmargin._jobs import evaluate as evaluating
from maxmargin._jobs import summary
from maxmargin._jobs import train as training
from maxmargin._jobs.answering import preparing
from maxmargin._jobs.destinations import check_destination
from maxmargin._jobs.explain import BASELINE, Explainer
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.inputs import files
from maxmargin._jobs.options import Reading, TrainingJob, gather, names_of, require_known
from maxmargin._jobs.predictor import Predictor
from maxmargin._types import PathLike

Job = TypeVar("Job", bound=Callable[..., Any])

# A job builds its own pipelines, which the caller's settings for scikit-learn must not reach.
_in_own_settings: Callable[[Job], Job] = config_context(
    transform_output="default", enable_metadata_routing=False
)


class Result:
    """How good a model is. It prints as the command's summary, and in a notebook as the report.

    Attributes
    ----------
    task : str
        As `--task` names it.
    metrics : dict
        Scores, under scikit-learn's names for their scorers.
    baseline : dict
        The same scores of the trivial model, which ignores the columns.
    intervals : dict
        For each of `metrics`, a 95% interval over the scored rows, or over their groups.
    yardstick : dict
        After `auto=True`, the same scores of scikit-learn's gradient boosting. Else it is empty.
    scored_on : {"test", "cv", "train"}
        The most trustworthy rows that there were.
    warnings : list of str
        What to beware of.
    chosen : dict
        The options that repeat what `auto=True` chose.
    """

    def __init__(self, findings: Findings) -> None:
        self.task, self.scored_on = findings.task.name, findings.best.kind
        self.metrics, self.baseline = findings.best.metrics, findings.best.baseline
        self.yardstick = findings.best.yardstick
        self.warnings = list(findings.warnings)
        self.chosen = dict(findings.chosen)
        self._findings: Findings | None = findings

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        assert self._findings
        return self._findings.best.intervals

    @cached_property
    def _text(self) -> str:
        assert self._findings
        return summary.text(self._findings, str, [])

    @_in_own_settings
    def to_html(self, path: PathLike | None = None) -> str:
        """Return the report, and write it to `path` if that is given."""
        from maxmargin._jobs.report import write_report

        if self._findings is None or self._findings.data is None:
            raise ValueError("A report needs the rows, which are not here. Use maxmargin.evaluate.")
        destination = None if path is None else Path(path)
        check_destination(destination, "report", self._findings.data.paths)
        return write_report(self._findings, destination, str)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str | None:
        if self._findings is None or self._findings.data is None:
            return None
        # In a frame, the report's styles leave the notebook's alone.
        style = "width: 100%; height: 48rem; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.to_html())}"></iframe>'

    def __getstate__(self) -> dict[str, Any]:
        """A pickled model must not carry its training rows along."""
        return vars(self) | {"_findings": None, "intervals": self.intervals, "_text": self._text}


@_in_own_settings
def train(data: Any, *, verbose: bool | None = None, **options: Any) -> Any:
    """Go from a table to a model, as the command `maxmargin train` does.

    Parameters
    ----------
    data : path, list of paths, or Polars or pandas frame
        The training rows.
    verbose : bool, default=None
        Show progress on stderr. None does so in a terminal.
    **options : dict
        The command's flags, such as `target="price"`, `auto=True`, `cv=5`, `C=10`,
        `drop=["id"]`, `out="m.model"` and `report="r.html"`. `test` may be a frame too.

    Returns
    -------
    estimator
        For a table, a Pipeline that takes frames. Its `result_` is as `evaluate` returns.
    """
    inputs = list(data) if isinstance(data, list | tuple) else [data]
    if not inputs:
        raise ValueError("data is empty. Give a path, a list of paths, or a frame.")
    job = TrainingJob.of(inputs, options, sys.stderr.isatty() if verbose is None else verbose)
    model, findings = training.train(job)
    model.result_ = Result(findings)
    return model


@_in_own_settings
def evaluate(
    model: Any, data: Any, *, target: str | None = None, group: str | None = None,
    report: PathLike | None = None, **reading: Any,
) -> Result:  # fmt: skip
    """Score a model on a file or a frame, as the command `maxmargin evaluate` does.

    Parameters
    ----------
    model : estimator, str or path
        Whatever `save` takes, or a model file.
    data : path, or Polars or pandas frame
        The rows, with their true answers.
    target : str, default=None
        The column of those, if it has another name than in training.
    group : str, default=None
        The column of groups, or of a ranking's queries, if the model doesn't know it by this name.
    report : str or path, default=None
        Where to write the report.
    **reading : dict
        How to read the file: `format`, `sep`, `decimal`, `encoding`, `header`, `sheet`,
        `missing`, `skip_rows`, `max_features` and `zero_based`.

    Returns
    -------
    result
        It has `task`, `metrics`, `intervals`, `baseline`, `scored_on`, `warnings` and `to_html`.
        It prints as the command's summary, and shows in a notebook as the report.
    """
    require_known(reading, names_of(Reading))
    name, path = None if target is None else str(target), None if report is None else Path(report)
    return Result(evaluating.evaluate(model, data, gather(Reading, reading), name, path, group))


@_in_own_settings
def explain(model: Any, rows: Any, **reading: Any) -> pl.DataFrame:
    """Return each column's part in each row's score, and the `(baseline)` that they are added to.

    The baseline is the score of a typical row. For a linear model, a part is the column's own term.
    For a kernel, it is the column's gradient, integrated along the line from the typical row.
    Of two classes, the score of a model that `train` made rises with the one that is sought.
    Of many classes, the predicted one's score is explained, and under one-vs-one its lead over its
    nearest rival.

    Parameters
    ----------
    model : estimator, str or path
        Whatever `save` takes, or a model file.
    rows : path, frame or matrix
        The rows to explain.
    **reading : dict
        How to read the file, as in `evaluate`.

    Returns
    -------
    Polars frame
        The parts. Each row of them adds up to that row's score.
    """
    require_known(reading, names_of(Reading))
    explainer = Explainer.of(fitted := Predictor.of_any(files.as_input(model)))
    data = files.for_model(fitted, files.as_input(rows), gather(Reading, reading), None, False)
    with preparing(fitted) as prepare:
        parts, baselines = explainer.all_parts(prepare(data))
    names = [explainer.name(column) for column in range(explainer.n_columns)]
    frame = pl.DataFrame(parts.toarray(), schema=names, orient="row")
    return frame.with_columns(pl.Series(BASELINE + "_" * (BASELINE in names), baselines))
