"""The report's opening, for a reader who knows nothing of SVMs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from maxmargin._caller import option
from maxmargin._data.columns import used
from maxmargin._jobs.figures import metric_of
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.report.influence import MOST_COLUMNS, Influence
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.wording import counted, quoted
from maxmargin._model.scorers import KernelScorer
from maxmargin._terminal import amount

_FEW_ROWS = 100
_CLEARLY_LESS = 0.9


def headline(findings: Findings) -> str:
    name, target = Path(findings.data_name).name, findings.model.source.get("target")
    if isinstance(findings.task, Anomaly):
        return f"Unusual rows in {name}"
    if isinstance(findings.task, Ranking):
        return f"Ranking by {target}" if target else f"A ranking for {name}"
    return f"Predicting {target}" if target else f"A model for {name}"


def opening(findings: Findings, columns: Sequence[Influence]) -> list[str]:
    task = findings.task
    if isinstance(task, Regression):
        scores = _of_numbers(findings, task)
    elif isinstance(task, Anomaly):
        scores = _of_anomalies(findings, task)
    elif isinstance(task, Multilabel | Ranking):
        scores = (_of_labels if isinstance(task, Multilabel) else _of_order)(findings)
    else:
        assert isinstance(task, Classification)
        scores = _of_classes(findings, task)
    paragraphs = [_purpose(findings), f"{_rows(findings)}, {scores}"]
    paragraphs += [text for text in (_of_interval(findings), _of_yardstick(findings)) if text]
    if len(columns) > 1:
        *first, last = (f'"{column.name}"' for column in columns[: min(3, len(columns) - 1)])
        names = f"{', '.join(first)} and {last}" if first else last
        paragraphs.append(f"It relies most on {names}.")
    return paragraphs


def cautions(findings: Findings) -> list[str]:
    found, best = list(findings.warnings), findings.best
    if not best.is_labelled:
        return [*found, "No labels say which rows really are anomalies. Unusual need not mean bad."]
    if best.kind == "train":
        found.append(
            "These scores are on the rows that the model learnt from, so expect worse on new ones. "
            f"To measure that, train with {option('cv', 5)} or {option('holdout', 0.2)}."
        )
    elif best.is_flattered:
        found.append(
            "The rows that gave these scores also chose the settings, which flatters a little."
        )
    if best.kind != "train" and len(best.answers) < _FEW_ROWS:
        found.append(
            f"The scores rest on only {counted(len(best.answers), 'row')}, so they are rough."
        )
    return found


def sought(findings: Findings) -> str:
    task = findings.task
    if not isinstance(task, Classification) or task.positive is None:
        return ""
    return "known anomalies" if isinstance(task, Anomaly) else f'"{task.names[task.positive]}"'


def influence_method(findings: Findings) -> str:
    is_curved = isinstance(getattr(findings.model.model, "scorer", None), KernelScorer)
    return (
        f"Up to {MOST_COLUMNS} are shown. "
        "A column's part is how far it moves a row's score from that of a typical row. "
        + "In this model, the same value may have another part in another row. " * is_curved
        + "It shows what the model goes by, not what causes what."
    )


def _purpose(findings: Findings) -> str:
    model, task, target = findings.model, findings.task, findings.model.source.get("target")
    inputs = counted(model.n_features, "feature")
    if model.columns:
        inputs = counted(len(used(model.columns)), "column")
    what = f'"{target}"' if target else "a number" if isinstance(task, Regression) else "a class"
    if isinstance(task, Anomaly):
        text = f"This model flags rows that are unlike the others, going by {inputs}."
    elif isinstance(task, Multilabel):
        text = f"This model gives each row any of {len(task.names):,} labels, from {inputs}."
    elif isinstance(task, Ranking):
        query = f'"{task.query_column}"' if task.query_column else "query"
        text = f"This model puts the rows of each {query} in order, best first, from {inputs}."
    elif isinstance(task, Classification):
        is_two = len(task.names) == 2
        classes = " or ".join(f'"{n}"' for n in task.names) if is_two else quoted(task.names, 5)
        text = f"This model predicts {what} ({classes}) from {inputs}."
    else:
        assert isinstance(task, Regression)
        what = what if task.quantile == 0.5 else f"the {task.quantile:.0%} quantile of {what}"
        text = f"This model predicts {what} from {inputs}."
    if findings.training is None:
        return text
    rows = f"{counted(findings.n_rows, 'row')} of {Path(findings.data_name).name}"
    if (size := findings.training.sample) and size < findings.n_rows:
        rows = f"{size:,} of the {rows}"
    is_selective = isinstance(task, Anomaly) and task.learns_from_normal and task.normal is not None
    return f"{text} It learnt from {'the normal ones among ' * is_selective}{rows}."


def _of_interval(findings: Findings) -> str:
    if not (interval := getattr(getattr(findings.model.model, "head", None), "interval", None)):
        return ""
    lower, upper = findings.model.model.head.ends(findings.best.answers.predicted).T
    return (
        "Each answer comes with a range that should hold the true value "
        f"{100 * interval.level:.4g}% of the time, over all rows like these. "
        f"It is typically {amount(float(f'{np.median(upper - lower):.2g}'))} wide."
    )


def _of_yardstick(findings: Findings) -> str:
    best, name = findings.best, findings.best.metric
    if name not in best.yardstick:
        return ""
    own, rival, (low, high) = best.metrics[name], best.yardstick[name], best.interval(name)
    verdict = "better" if rival > high else "worse" if rival < low else "about as well"
    return (
        f"Gradient boosting, the usual rival on tables, does {verdict}: its "
        f"{metric_of(name).title} is {best.figure(name, rival)}, "
        f"and this model's is {best.figure(name, own)}."
    )


def _rows(findings: Findings) -> str:
    best = findings.best
    rows = counted(len(best.answers), "row")
    if findings.training is None:
        return f"On the {rows} of {Path(findings.data_name).name}"
    text = f"Tried on {rows} that it had not learnt from"
    text = "On those same rows" if best.kind == "train" else text
    return text + ", each counting by its weight" * (best.answers.weights is not None)


def _of_numbers(findings: Findings, task: Regression) -> str:
    best, name = findings.best, "neg_mean_absolute_error"
    error, trivial = (best.figure(name, value) for value in best.pair(name))
    text = f"it is off by {error} on average."
    if task.quantile != 0.5:
        coverage = best.pair("coverage")[0]
        return f"{coverage:.0%} of the true values are at or below its answer, and {text}"
    assert best.answers.truth is not None
    constant = amount(task.trivial(best.answers.truth, best.answers.weights, name).predicted[0])
    explained = best.pair("r2")[0]
    text += f" Always answering {constant} would be off by {trivial}."
    text += f" It explains {explained:.0%} of the variation." * (explained > 0)
    return text + _of_total(best.answers)


def _of_total(answers: Answers) -> str:
    """Under a long tail, typical answers are lower than the mean."""
    assert answers.truth is not None
    own, true = (np.average(y, weights=answers.weights) for y in (answers.predicted, answers.truth))
    if answers.truth.min() < 0 or not 0 <= own < _CLEARLY_LESS * true:
        return ""
    return f" Its answers add up to {1 - own / true:.0%} less than the true values: don't sum them."


def _of_classes(findings: Findings, task: Classification) -> str:
    best, facts = findings.best, findings.details
    accuracy, trivial = (best.figure("accuracy", value) for value in best.pair("accuracy"))
    assert best.answers.truth is not None
    commonest = task.names[task.trivial(best.answers.truth, best.answers.weights).predicted[0]]
    text = f"it is right {accuracy} of the time. "
    text += f'Always answering "{commonest}" would be right {trivial} of the time'
    if task.positive is None or not facts["support"][task.positive]:
        return f"{text}."
    name = f'"{task.names[task.positive]}"'
    text += f", but would find no {name}." if task.names[task.positive] != commonest else "."
    start = "The" if best.answers.weights is None else "With all rows counting alike, the"
    return f"{text} {start} model {_finds(findings, task, f'{name} rows', f'answers {name}')}"


def _of_labels(findings: Findings) -> str:
    (first, trivial), answers = findings.best.pair("precision_at_1"), findings.best.answers
    assert answers.truth is not None
    n_right, n_given = (answers.truth & answers.predicted).sum(), answers.predicted.sum()
    bare = np.mean(~answers.truth.any(axis=1))
    text = (
        f"its surest label is right {first:.1%} of the time, where the commonest label would be "
        f"right {trivial:.1%} of the time. "
    )
    text += f"No label is right for the {bare:.0%} of the rows that have none. " * bool(bare)
    text += f"It finds {n_right:,} of the {answers.truth.sum():,} labels"
    return (
        f"{text}, and {n_right / n_given:.0%} of those that it gives are right."
        if n_given
        else f"{text}."
    )


def _of_order(findings: Findings) -> str:
    (pairs, _), (first, trivial) = map(findings.best.pair, ("pair_accuracy", "precision_at_1"))
    text = "no query has rows of different grades."
    if not np.isnan(pairs):
        text = (
            f"it puts the better of two rows first {pairs:.1%} of the time. Chance would give 50%."
        )
    if np.isnan(first):
        return text
    return (
        f"{text} A query's first row has a grade above 0 in {first:.0%} of the cases, where a "
        f"random order would give {trivial:.0%}."
    )


def _of_anomalies(findings: Findings, task: Anomaly) -> str:
    facts = findings.details
    text = f"it flags {facts['n_flagged']:,}, or {facts['n_flagged'] / facts['n_rows']:.1%}."
    if not findings.best.is_labelled or not facts["support"][1]:
        return text
    return f"{text} It {_finds(findings, task, 'known anomalies', 'flags a row')}"


def _finds(findings: Findings, task: Classification, sought: str, answers: str) -> str:
    facts, k = findings.details, task.positive
    n_found, n_sought = facts["confusion_matrix"][k, k], facts["support"][k]
    text = f"finds {n_found:,} of the {n_sought:,} {sought} ({facts['recall'][k]:.0%})."
    if np.isnan(precision := facts["precision"][k]):
        return text
    chance = n_sought / facts["n_rows"]
    return (
        f"{text} When it {answers}, it is right {precision:.0%} of the time, where a random pick "
        f"would be right {chance:.0%} of the time."
    )
