"""Cuts rows into folds and holdouts that keep groups whole, and that only look forward."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from maxmargin._caller import option
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._types import Array, Floats

Split = tuple[Array, Array]  # the rows to train on, and those to score

# More groups are dealt out by their first rows' classes, which is far quicker.
_MOST_STRATIFIED_GROUPS = 2000


class TooFewRows(ValueError):
    """The rows can't be cut into folds."""


def make_folds(task: Task, data: Dataset, k: int, seed: int) -> list[Split]:
    strata, groups = task.strata(data), data.groups
    if strata is not None and not isinstance(task, Anomaly) and not np.ptp(strata):
        raise TooFewRows(f"{data.name}: all rows have one class, and a classifier needs two.")
    n_units = len(data) if groups is None else len(np.unique(groups))
    if data.times is not None:
        ends = _cuts(data.times, np.arange(1, k + 2) / (k + 1))
        splits = [_before(data, data.times, ends[j], ends[j + 1]) for j in range(k)]
    elif n_units < k or (strata is not None and not _can_stratify(strata, k)):
        splits = []
    elif groups is not None and n_units > _MOST_STRATIFIED_GROUPS:
        own = np.floor(k * _group_order(strata, groups, np.random.default_rng(seed)))
        splits = [(np.flatnonzero(own != j), np.flatnonzero(own == j)) for j in range(k)]
    else:
        kinds = (KFold, StratifiedKFold) if groups is None else (GroupKFold, StratifiedGroupKFold)
        kind = kinds[strata is not None]
        with warnings.catch_warnings(action="ignore"):  # A rare class is absent from some folds.
            splitter = kind(k, shuffle=True, random_state=seed)
            splits = list(splitter.split(data.lines, strata, groups))
    if usable := [split for split in splits if _is_usable(task, data, split)]:
        return usable
    raise TooFewRows(
        f"{data.name}: too few {_unit(task, data)} for {k} folds."
        + f" That takes a class of {k} rows and another of 2." * (strata is not None)
        + f" Add rows, or leave out what asks for folds, such as {option('auto')}."
        + f" {option('cv')} may ask for fewer." * (k > 2)
    )


def hold_out(task: Task, data: Dataset, share: float, seed: int) -> Split:
    """The latest rows are held out, or else whole groups, or else a share of each class."""
    rng = np.random.default_rng(seed)
    if data.times is not None:
        keys = data.times
    elif data.groups is not None:
        keys = _group_order(task.strata(data), data.groups, rng)
    else:
        keys = even_order(task.strata(data), len(data), rng)
    split = _before(data, keys, _cuts(keys, np.array([1 - share]))[0], np.inf)
    if not _is_usable(task, data, split):
        raise ValueError(
            f"{data.name}: {option('holdout', share)} leaves too few rows to train on or to "
            "score. Choose another share, or add rows."
        )
    return split


def even_order(strata: Array | None, n_rows: int, rng: np.random.Generator) -> Floats:
    """Return a random key for each row. Any range of keys has its share of each class."""
    keys, strata = np.empty(n_rows), np.zeros(n_rows, np.intp) if strata is None else strata
    order, counts = np.lexsort((rng.random(n_rows), strata)), np.bincount(strata)
    ranks = np.arange(n_rows) - np.repeat(np.cumsum(counts) - counts, counts)
    keys[order] = (ranks + rng.random(n_rows) / 2) / np.repeat(counts, counts)
    return keys


def _group_order(strata: Array | None, groups: Array, rng: np.random.Generator) -> Floats:
    """As `even_order`, with one key for each group."""
    _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
    return even_order(None if strata is None else strata[firsts], len(firsts), rng)[codes]


def _cuts(keys: Floats, shares: Floats) -> Floats:
    """Return the key at which each share of the rows ends. Equal keys stay on one side."""
    ordered = np.append(np.sort(keys), np.inf)
    return ordered[np.round(shares * len(keys)).astype(int)]


def _before(data: Dataset, keys: Floats, start: float, end: float) -> Split:
    """Score the rows from one key to another, and train on earlier ones of other groups."""
    is_scored, is_earlier = (keys >= start) & (keys < end), keys < start
    if data.groups is not None:
        is_scored &= ~np.isin(data.groups, data.groups[is_earlier])
    return np.flatnonzero(is_earlier), np.flatnonzero(is_scored)


def _unit(task: Task, data: Dataset) -> str:
    if data.times is not None:
        return "different times" if data.groups is None else "groups that are new at a later time"
    return "rows" if data.groups is None else "sequences" if isinstance(task, Tagging) else "groups"


def _can_stratify(strata: Array, k: int) -> bool:
    counts = np.sort(np.bincount(strata))
    return len(counts) >= 2 and counts[-2] >= 2 and counts[-1] >= k


def _is_usable(task: Task, data: Dataset, split: Split) -> bool:
    training, strata = task.learnable(data, split[0]), task.strata(data)
    if not len(training) or not len(split[1]):
        return False
    return strata is None or isinstance(task, Anomaly) or bool(np.ptp(strata[training]))
