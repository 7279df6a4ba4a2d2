"""The job `evaluate`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from maxmargin._caller import recorded
from maxmargin._jobs import cautions
from maxmargin._jobs.answering import preparing
from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.destinations import check_destination
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.inputs import files
from maxmargin._jobs.inputs.columns import with_groups
from maxmargin._jobs.options import Reading, refuse
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks import task_of
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.tagging import Tagging


def evaluate(
    model: Any, rows: Any, reading: Reading, target: str | None, report: Path | None,
    group: str | None = None, scale_file: Path | None = None, respell: Callable[[str], str] = str,
) -> Findings:  # fmt: skip
    """`model` and `rows` are each a path, or the thing itself."""
    model, rows = files.as_input(model), files.as_input(rows)
    check_destination(report, "report", [model, rows, scale_file])
    with recorded() as warnings:
        task = task_of(fitted := Predictor.of_any(model, scale_file))
        if isinstance(task, Tagging):
            refuse({"group": group}, "does not apply to sequences")
        if isinstance(task, Ranking) and group is not None:
            task = replace(task, query_column=group)
        labelled = True if task.needs_target else None
        task, data = task.posed(files.for_model(fitted, rows, reading, target, labelled))
        data = with_groups(data, fitted.source, group)
        with preparing(fitted) as prepare:
            features = prepare(data)
        answers = [task.answer(fitted, features, data)]
        assessment = Assessment("test", f"on {data.name}", task, task.metrics[0], answers, data)
        cautions.check_answers(assessment, fitted)
    findings = Findings(
        fitted, task, data.name, len(data), [assessment], data, features, None, warnings
    )
    if report:
        from maxmargin._jobs.report import write_report

        write_report(findings, report, respell)
    return findings
