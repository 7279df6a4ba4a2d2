"""The warnings that a careful colleague would give, of the columns and of the model."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from maxmargin._caller import note, option, warn
from maxmargin._data.codings.numbers import numbers_of
from maxmargin._data.codings.texts import codes_of, may_be_numbers, text_of
from maxmargin._data.columns import used, values_of
from maxmargin._data.schema import Column
from maxmargin._estimators.neglect import are_rare, warn_of_constant, warn_of_misses
from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.figures import figure
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression, share_in_interval
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.wording import counted
from maxmargin._terminal import amount
from maxmargin._types import Array, Floats

_MOST_ROWS = 20_000  # to seek leaks in
_MOST_OF_A_KIND = 5
# A column leaks if, sorted by it, neighbours' targets differ by under this share of chance.
_LEAK_IN_CLASSES, _LEAK_IN_NUMBERS = 0.05, 0.005
# Chance must predict this many differences. Luck then explains none about once in a thousand.
_LEAST_EVIDENCE = 7
_FEW_LEVELS = 10
_LEAST_SHORTFALL = 0.05  # of the share that intervals hold, beyond chance
_SENTINEL = re.compile(r"-1|-?9{2,}(\.9+)?")
_SENTINEL_GAP = 3  # times the other values' range


def check_columns(task: Task, columns: Sequence[Column], data: Dataset) -> None:
    """Look for doubtful roles, sentinels and leaks in the training rows."""
    for column in columns:
        if may_be_numbers(column):
            note(
                f'column "{column["name"]}" is read as a category, since {column["why"]}. '
                f"If that is wrong, pass {option('numeric', column['name'])}."
            )
    numbers = (column for column in used(columns) if column["role"] == "number")
    _warn_of_first(_sentinel(column, data) for column in numbers)
    if data.y is None or isinstance(task, Anomaly | Multilabel | Ranking) or len(used(columns)) < 2:
        return
    sample = data.take(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS])
    _warn_of_first(
        _leak(task, column, sample)
        or (None if isinstance(task, Regression) else _telling_gaps(column, sample))
        for column in used(columns)
    )


def check_order(columns: Sequence[Column], data: Dataset) -> None:
    """Random folds score a series between days that the model knows, and never beyond them."""
    for column in (own for own in used(columns) if own["role"] == "date"):
        days = numbers_of(column, values_of(data.X, column))
        steps = np.diff(days[~np.isnan(days)])
        if np.count_nonzero(steps) >= _FEW_LEVELS and (steps.min() >= 0 or steps.max() <= 0):
            note(
                f'the rows are in order of "{column["name"]}", and those that are scored lie among '
                f"the others. To score forecasts, give {option('time', column['name'])}."
            )
            return


def check_answers(
    assessment: Assessment, model: Predictor, trained: Array | None = None, is_auto: bool = False
) -> None:
    """Warn of a model that is constant, misses a class, or does no better than the trivial one.

    `trained` counts each class's training rows, if that is known.
    """
    task, answers = assessment.task, assessment.answers
    rows = {"train": "training rows", "cv": "held-out rows", "test": "test rows"}[assessment.kind]
    if not assessment.is_labelled or answers.truth is None or not np.ptp(answers.truth):
        return
    if isinstance(task, Classification) and not isinstance(task, Anomaly):
        facts = task.class_facts(answers)
        sizes, found = facts["support"], facts["confusion_matrix"].diagonal()
        if not np.ptp(answers.predicted):
            is_uneven = bool(are_rare(sizes if trained is None else trained).any())
            warn_of_constant(
                task.names[answers.predicted[0]], rows, is_uneven and _is_unweighted(model)
            )
            return
        check_misses(task, sizes, found, rows, model)
    _check_intervals(answers, rows, model)
    name = _fair_metric(task)
    own, trivial = assessment.pair(name)
    if own <= trivial and (assessment.kind != "train" or not np.ptp(answers.predicted)):
        start = "It" if is_auto else f"If {option('auto', True)} does no better, it"
        time = model.source.get("time")
        example = f', such as a copy of "{time}", which is no feature' if time else ""
        warn(
            f"On the {rows}, the model does no better than the trivial one, which ignores the "
            f"columns: {figure(name, own, named=True)} against {figure(name, trivial)}. "
            f"{start} needs columns that tell more{example}."
        )


def check_misses(
    task: Classification, sizes: Array, found: Array, rows: str, model: Predictor
) -> None:
    if isinstance(task, Tagging) or model.model.head.threshold:  # No mend, or as was asked.
        return
    needs_weights = _is_unweighted(model) and are_rare(sizes)[2 * found < sizes].any()
    warn_of_misses(task.names.tolist(), sizes, found, rows, bool(needs_weights))


def _check_intervals(answers: Answers, rows: str, model: Predictor) -> None:
    if answers.ends is None:
        return
    level, share = model.model.head.interval.level, share_in_interval(answers)
    if share < level - _LEAST_SHORTFALL - 3 * np.sqrt(level * (1 - level) / len(answers)):
        warn(
            f"The {100 * level:.4g}% intervals hold only {share:.0%} of the {rows}. These are "
            "unlike the rows that it learnt from, so train on some like them."
        )


def _is_unweighted(model: Predictor) -> bool:
    return model.structure is None and not model.svm.parameters.get("class_weight")


def _fair_metric(task: Task) -> str:
    """Accuracy would fault a model for the false alarms that class weights ask of it."""
    return "balanced_accuracy" if "balanced_accuracy" in task.metrics else task.metrics[0]


def _warn_of_first(messages: Iterable[str | None]) -> None:
    found = [message for message in messages if message]
    for message in found[:_MOST_OF_A_KIND]:
        warn(message)
    if len(found) > _MOST_OF_A_KIND:
        warn(f"The last warning holds for {counted(len(found) - _MOST_OF_A_KIND, 'more column')}.")


def _sentinel(column: Column, data: Dataset) -> str | None:
    if not any(_SENTINEL.fullmatch(f"{end:.12g}") for end in column["range"]):
        return None
    return sentinel_in(column["name"], numbers_of(column, values_of(data.X, column)), data)


def sentinel_in(name: str, numbers: Floats, data: Dataset) -> str | None:
    """A value such as -999 that stands far apart from the others is likely to mean a gap."""
    ends = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    for value in (end for end in ends if _SENTINEL.fullmatch(f"{end:.12g}")):
        is_sentinel = numbers == value
        others = numbers[~is_sentinel & ~np.isnan(numbers)]
        if not len(others) or (low := others.min()) == (high := others.max()):
            continue
        is_far = max(low - value, value - high) > _SENTINEL_GAP * (high - low)
        if is_far or (value <= -99 and low >= 0):
            return (
                f'Column "{name}" holds {value:.12g} in '
                f"{counted(int(is_sentinel.sum()), 'row')}, the first at "
                f"{data.place(int(is_sentinel.argmax()))}, but otherwise {amount(low)} to "
                f"{amount(high)}. If it means none, pass {option('missing', f'{value:.12g}')}."
            )
    return None


def _telling_gaps(column: Column, data: Dataset) -> str | None:
    """A column that is filled for one class alone was most likely filled in afterwards."""
    assert data.y is not None
    values, name = values_of(data.X, column), column["name"]
    if values.dtype == pl.String:
        values = text_of(column, values)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
    is_filled = values.is_not_null().to_numpy()
    if is_filled.all() or not is_filled.any():
        return None
    sizes, counts = np.bincount(data.y), np.bincount(data.y[is_filled])
    n_filled, own = counts.sum(), counts.argmax()
    n_by_chance = n_filled * (1 - sizes[own] / len(data))
    is_leak = (
        n_by_chance >= _LEAST_EVIDENCE and n_filled - counts[own] <= _LEAK_IN_CLASSES * n_by_chance
    )
    if not is_leak or counts[own] < sizes[own] / 4:
        return None
    return (
        f'Column "{name}" is filled for one class of "{data.source["target"]}" alone. '
        + _if_afterwards(name)
    )


def _if_afterwards(name: str) -> str:
    drop = option("drop", name)
    return f"If it is known only afterwards, the scores are false: leave it out with {drop}."


def _leak(task: Task, column: Column, data: Dataset) -> str | None:
    """Sort the rows by a column, and see how much neighbours' targets differ (Geary's ratio)."""
    assert data.y is not None
    if column["role"] in ("text", "vector"):
        return None
    keys = _sort_keys(column, values_of(data.X, column))
    order = np.argsort(keys, kind="stable")
    y, is_category = data.y[order], column["role"] == "category"
    are_paired = np.diff(keys[order]) == 0 if is_category else np.ones(len(y) - 1, dtype=bool)
    n_pairs, is_regression = are_paired.sum(), isinstance(task, Regression)
    if is_regression:
        found, chance = (np.diff(y) ** 2)[are_paired].sum(), 2 * y.var() * n_pairs
        is_leak = n_pairs >= 2 * _LEAST_EVIDENCE and found < _LEAK_IN_NUMBERS * chance
    else:
        shares = np.unique(y, return_counts=True)[1] / len(y)
        n_free = 0 if is_category else len(shares) - 1  # where one class's range meets the next
        found, chance = (np.diff(y) != 0)[are_paired].sum(), (1 - shares @ shares) * n_pairs
        is_leak = chance - n_free >= _LEAST_EVIDENCE and found - n_free <= _LEAK_IN_CLASSES * chance
    if not is_leak:
        return None
    name = column["name"]
    message = f'Column "{name}" alone gives "{data.source["target"]}" almost exactly. '
    message += _if_afterwards(name)
    if is_category and len(column["keys"]) > _FEW_LEVELS:
        message += f" If it names people or things that recur, give {option('group', name)}."
    return message


def _sort_keys(column: Column, values: pl.Series) -> Floats:
    """Gaps sort together, since they too may give the target away."""
    if column["role"] == "category":
        return codes_of(column, values).astype(float)
    return numbers_of(column, values)
