"""A job's findings, as text for a terminal and as facts for a program."""

import math
from collections.abc import Callable
from typing import Any

from maxmargin._caller import option
from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.describe import column_lines, layout_lines, model_facts, model_lines
from maxmargin._jobs.figures import span, title
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.wording import Line, as_table, counted, in_two_columns, listing, under
from maxmargin._terminal import share

_WIDEST_CONFUSION = 12
_EXTRAS = {
    "mean_hinge_loss": ("Mean hinge loss", ".4g"),
    "chunk_f1": ("Chunk F1", ".2%"),
    "share_in_interval": ("In its interval", ".0%"),
}


def facts(findings: Findings) -> dict[str, Any]:
    """Return what `--json` prints."""
    best, task = findings.best, findings.task
    shared = {
        "task": task.name,
        "metrics": best.metrics,
        "baseline": best.baseline,
        "intervals": best.intervals,
        "scored_on": best.kind,
        "warnings": findings.warnings,
    }
    shared |= {"yardstick": best.yardstick} if best.rivals else {}
    if isinstance(task, Classification) and task.positive is not None:
        shared["positive"] = task.names[task.positive]
    if (training := findings.training) is None:
        has_area = "roc_auc" in task.metrics and best.is_labelled
        of_two = {"roc_auc": best.pair("roc_auc")[0]} if has_area else {}
        return findings.details | of_two | shared
    own: dict[str, Any] = {"n_rows": findings.n_rows, **model_facts(findings.model)}
    own["train_seconds"] = training.train_seconds
    if "accuracy" in task.metrics:
        own |= {f"{each.kind}_accuracy": each.pair("accuracy")[0] for each in findings.assessments}
    if findings.n_sequences is not None:
        own["n_sequences"] = findings.n_sequences
    if best.kind == "test" and "chunk_f1" in findings.details:
        own["test_chunk_f1"] = findings.details["chunk_f1"]
    return own | shared | ({"chosen": findings.chosen} if findings.chosen else {})


def text(findings: Findings, respell: Callable[[str], str], more: list[Line]) -> str:
    """Return the summary, with `more` lines after its own."""
    training, best = findings.training, findings.best
    lines = [data_line(findings)]
    if training is not None:
        lines += [
            *layout_lines(findings.model),
            *column_lines(findings.model),
            *class_lines(findings),
            *model_lines(findings.model),
        ]
        lines += chosen_lines(findings, respell)
    lines += score_lines(findings)
    if training is not None:
        seconds = f"{training.read_seconds:.2f} s to read, {training.train_seconds:.2f} s to train"
        lines.append(("Time", seconds))
    tables = [in_two_columns([*lines, *more])]
    if best.kind != "train" and len(best.names) > 1:
        tables.append(_score_table(findings))
    if training is None and "support" in findings.details:
        tables += _class_tables(findings.details)
    return "\n\n".join(tables)


def data_line(findings: Findings) -> Line:
    training, sizes = findings.training, [counted(findings.n_rows, "row")]
    if findings.data is not None and findings.data.n_left_out:
        sizes[0] += f" (and {findings.data.n_left_out:,} with no target, left out)"
    if isinstance(findings.task, Ranking) and findings.data and findings.data.groups is not None:
        n_queries = len(set(findings.data.groups.tolist()))
        sizes.append(f"{n_queries:,} {'query' if n_queries == 1 else 'queries'}")
    if training is not None:
        sizes += [counted(findings.n_sequences, "sequence")] if findings.n_sequences else []
        sizes += [counted(findings.model.n_features, "feature")]
    return "Data", f"{findings.data_name}: {', '.join(sizes)}"


def class_lines(findings: Findings) -> list[Line]:
    task, training = findings.task, findings.training
    if training is None or training.class_counts is None:
        return []
    assert isinstance(task, Classification | Multilabel)
    sizes = (f"{name} ({n:,})" for name, n in zip(task.names, training.class_counts, strict=True))
    return [("Labels" if isinstance(task, Multilabel) else "Classes", listing(sizes))]


def chosen_lines(findings: Findings, respell: Callable[[str], str]) -> list[Line]:
    if not findings.chosen:
        return []
    options = [option(name, _short(value)) for name, value in findings.chosen.items()]
    spelt = [respell(own) for own in options]
    return [
        ("Chosen", ", ".join(options).replace("`", "") if spelt == options else " ".join(spelt))
    ]


def score_lines(findings: Findings) -> list[Line]:
    """Return the job's metric on each kind of rows, and the figures that have no scorer."""
    name, labelled = findings.best.metric, [a for a in findings.assessments if a.is_labelled]
    lines = under(title(name), [_beside_trivial(each, name) for each in labelled])
    if isinstance(findings.task, Anomaly):
        lines += under("Flagged", [_flagged(each) for each in findings.assessments])
    for key, (topic, form) in _EXTRAS.items():
        is_shown = findings.training is None or key != "mean_hinge_loss"
        if is_shown and math.isfinite(value := findings.details.get(key, math.nan)):
            lines.append((topic, f"{value:{form}} {findings.best.where}"))
    return lines


def score_columns(assessment: Assessment, names: list[str]) -> dict[str, list[str]]:
    """Return each model's figure for each metric."""
    models = {"model": assessment.metrics, "trivial": assessment.baseline}
    models |= {"boosting": assessment.yardstick} if assessment.rivals else {}
    return {key: [assessment.figure(n, own[n]) for n in names] for key, own in models.items()}


def _score_table(findings: Findings) -> str:
    best, names = findings.best, findings.best.names
    others = score_columns(best, names)
    columns = {
        _table_title(findings): list(map(title, names)),
        "model": others.pop("model"),
        "95% interval": [span(name, best.interval(name)) for name in names],
        **others,
    }
    return as_table([list(columns), *map(list, zip(*columns.values(), strict=True))])


def _short(value: Any) -> Any:
    if isinstance(value, tuple):
        return ",".join(map(str, map(_short, value))) + "," * (len(value) == 1)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _beside_trivial(assessment: Assessment, name: str) -> str:
    own, trivial = (assessment.figure(name, value) for value in assessment.pair(name))
    return f"{own} {assessment.where} (the trivial model: {trivial})"


def _flagged(assessment: Assessment) -> str:
    flags = assessment.answers.predicted
    return f"{flags.mean():.1%} ({counted(flags.sum(), 'row')}) {assessment.where}"


def _table_title(findings: Findings) -> str:
    task, rows = findings.task, {"cv": "held-out rows", "test": "test rows"}[findings.best.kind]
    if isinstance(task, Classification) and task.positive is not None:
        return f'{rows}, seeking "{task.names[task.positive]}"'
    return rows


def _class_tables(details: dict[str, Any]) -> list[str]:
    classes = list(details["classes"])
    columns = zip(
        classes, *(details[key] for key in ("support", "precision", "recall")), strict=True
    )
    rows = [[label, f"{n:,}", share(p), share(r)] for label, n, p, r in columns]
    if "confusion_matrix" not in details:
        return [as_table([["label", "rows", "precision", "recall"], *rows])]
    confusion = f"The confusion matrix of {len(classes)} classes is in --json."
    if len(classes) <= _WIDEST_CONFUSION:
        pairs = zip(classes, details["confusion_matrix"], strict=True)
        counts = ([label, *(f"{n:,}" for n in row)] for label, row in pairs)
        confusion = as_table([["true \\ predicted", *classes], *counts])
    return [as_table([["class", "rows", "precision", "recall"], *rows]), confusion]
