"""`maxmargin evaluate`."""

from pathlib import Path
from typing import Any

from maxmargin._formats import load
from maxmargin._jobs.describe import accuracy_line, extra_lines
from maxmargin._jobs.inputs import files as inputs
from maxmargin._jobs.inputs import sequences as sequence_input
from maxmargin._jobs.options import Reading
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.scoring import Scored
from maxmargin._jobs.tasks import tagging
from maxmargin._jobs.wording import (
    check_destination,
    counted,
    print_json,
    print_lines,
    print_table,
    refuse_flags,
)
from maxmargin._terminal import share

_WIDEST_CONFUSION = 12


def run(
    model_path: Path,
    data_path: Path,
    reading: Reading,
    target: str | None,
    report: Path | None,
    as_json: bool,
) -> None:
    check_destination(report, "--report", [model_path, data_path])
    model = Predictor.of_estimator(load(model_path))
    if model.classes is None:
        raise ValueError(
            f"{model_path}: evaluate scores classes, but a {model.svm.kind} has "
            "none. Write its answers with `maxmargin predict`, or score it in Python."
        )
    if model.structure is not None:
        refuse_flags({"--report": report}, "does not apply to sequences")
        metrics = tagging.measure(
            model, sequence_input.for_model(model, data_path, reading, target, labelled=True)
        )
        return print_json(metrics) if as_json else print_metrics(str(data_path), metrics)
    scored = Scored.of(model, inputs.for_model(model, data_path, reading, target, labelled=True))
    metrics = scored.metrics()
    if report:
        from maxmargin._jobs.report.gather import write_report

        write_report(report, scored)
    return print_json(metrics) if as_json else print_metrics(str(data_path), metrics)


def print_metrics(name: str, metrics: dict[str, Any]) -> None:
    print_lines(
        [
            ("Data", f"{name}: {counted(metrics['n_rows'], 'row')}"),
            accuracy_line(metrics),
            *extra_lines(metrics),
        ]
    )
    classes = list(metrics["classes"])
    columns = (metrics[key] for key in ("support", "precision", "recall"))
    rows = [
        [label, f"{n:,}", share(p), share(r)]
        for label, n, p, r in zip(classes, *columns, strict=True)
    ]
    print_table([["class", "rows", "precision", "recall"], *rows])
    if len(classes) > _WIDEST_CONFUSION:
        print(f"\nThe confusion matrix of {len(classes)} classes is in --json.")
        return
    counts = (
        [label, *(f"{n:,}" for n in row)]
        for label, row in zip(classes, metrics["confusion_matrix"], strict=True)
    )
    print_table([["true \\ predicted", *classes], *counts])
