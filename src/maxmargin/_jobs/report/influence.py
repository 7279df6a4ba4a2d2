"""The columns that matter, in their own names and units."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from scipy.stats import rankdata

from maxmargin._arrays import as_dense
from maxmargin._data.codings.numbers import numbers_of, spelt
from maxmargin._data.codings.texts import codes_of
from maxmargin._data.columns import used, values_of
from maxmargin._data.schema import Column
from maxmargin._jobs.explain import Explainer, can_explain
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._terminal import amount
from maxmargin._types import Array, Data, Floats

_MOST_ROWS, MOST_COLUMNS = 500, 12
_FEWEST_OF_A_LEVEL = 5
_ENDS = {"date": ("Later dates", "Earlier dates"), "time": ("Later times", "Earlier times")}
_N_BANDS = 8
# A trend's ends differ by this share of all its ups and downs. A bend has shares of its range.
_CLEAR_TREND, _CLEAR_BEND, _MOST_TRAVEL = 0.6, 0.3, 2.3


@dataclass(frozen=True)
class Influence:
    name: str
    share: float  # of all the columns' parts, by size
    column: Column
    features: Array  # marks the column's own
    rows: Array  # that were explained
    values: Array | None  # in those: numbers, or positions among the levels
    effect: str


def influences(findings: Findings) -> list[Influence]:
    """Explain a sample of the rows, and rank the columns by the mean size of their parts."""
    model, task, data = findings.model, findings.task, findings.data
    if data is None or not can_explain(model):
        return []
    rows = np.sort(np.random.default_rng(0).permutation(len(data))[:_MOST_ROWS])
    explainer, X = Explainer.of(model), data.X[rows]
    parts = scipy.sparse.csc_array(explainer.all_parts(findings.features[rows])[0])
    sizes, columns = _sizes(parts, isinstance(task, Anomaly)), used(model.columns or [])
    sign = -1 if isinstance(task, Anomaly) else getattr(task, "sign", 1)
    sign = -sign if model.source.get("is_flipped") else sign
    has_direction = not isinstance(task, Classification) or len(task.classes) == 2
    found = []
    for k in np.argsort(-sizes, kind="stable")[: min(MOST_COLUMNS, np.count_nonzero(sizes))]:
        column = columns[k] if columns else {"role": "number"}
        own = sign * parts[:, [k]].toarray()[:, 0]
        values = None if isinstance(task, Multilabel) else _values(column, X, k)
        effect = (
            _effect(findings, column, values, own) if has_direction and values is not None else ""
        )
        found.append(
            Influence(
                explainer.name(k),
                sizes[k] / sizes.sum(),
                column,
                explainer.owners == k,
                rows,
                values,
                effect,
            )
        )
    return found


def _sizes(parts: Data, are_centred: bool) -> Floats:
    """All rows lie as far from a category's typical mix, which would pass for a large part."""
    means, counts = np.ravel(parts.mean(axis=0)) * are_centred, np.diff(parts.indptr)
    owners = np.arange(len(counts)).repeat(counts)
    stored = np.bincount(owners, np.abs(parts.data - means[owners]), len(counts))
    return stored + (parts.shape[0] - counts) * np.abs(means)


def _level_means(values: Array, parts: Floats) -> tuple[Array, Floats]:
    """Return the levels that are common enough, from the lowest mean part up, and those means."""
    levels, counts = np.unique(values[values >= 0], return_counts=True)
    levels = levels[counts >= min(_FEWEST_OF_A_LEVEL, np.median(counts) if len(counts) else 0)]
    means = np.array([parts[values == level].mean() for level in levels])
    return levels[np.argsort(means)], np.sort(means)


def _values(column: Column, X: Data, position: int) -> Array | None:
    if "name" not in column:
        own = X[:, [position]]
        return as_dense(own)[:, 0]
    cells = values_of(X, column)
    if column["role"] == "category":
        return codes_of(column, cells)
    return None if column["role"] in ("text", "vector") else numbers_of(column, cells)


def _effect(findings: Findings, column: Column, values: Array, parts: Floats) -> str:
    task = findings.task
    sought = f'"{task.names[task.positive]}"' if isinstance(task, Classification) else ""
    sought = "an anomaly" if isinstance(task, Anomaly) else sought
    sought = "an early place" if isinstance(task, Ranking) else sought
    if getattr(findings.model.model.head, "transform", None):  # The parts are not in its units.
        sought = "a high answer"
    if column["role"] == "category":
        levels, means = _level_means(values, parts)
        if len(levels) < 2:
            return ""
        low, high = (f'"{column["levels"][level][:40]}"' for level in levels[[0, -1]])
        if sought:
            return f"{high} points most to {sought}, and {low} least."
        return f"{high} gives about {_roughly(means[-1] - means[0])} more than {low}."
    values, parts = values[~np.isnan(values)], parts[~np.isnan(values)]
    if len(values) < 3 or not np.ptp(values) or not np.ptp(parts):
        return ""
    points, curve = _curve(values, parts)
    rise, reach, travel = curve[-1] - curve[0], np.ptp(curve), np.abs(np.diff(curve)).sum()
    if abs(rise) <= _CLEAR_TREND * travel:
        ends = curve[[0, -1]]
        dip, hump = ends.min() - curve.min(), curve.max() - ends.max()
        if travel > _MOST_TRAVEL * reach or max(dip, hump) <= _CLEAR_BEND * reach:
            return "Its effect has no one direction, or depends on other columns."
        which = "Low and high values" if dip > hump else "Middling values"
        return f"{which} point to {sought}." if sought else f"{which} raise the answer."
    if sought:
        more, less = _ENDS.get(column["role"], ("High values", "Low values"))
        return f"{more if rise > 0 else less} point to {sought}."
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    low, high = (low, high) if low < high else (values.min(), values.max())
    change = np.diff(np.interp([low, high], points, curve))[0]
    verb = f"{'rises' if change > 0 else 'falls'} by about {_roughly(abs(change))}"
    return f"From {spelt(column, low)} to {spelt(column, high)}, the answer {verb}."


def _curve(values: Array, parts: Floats) -> tuple[Floats, Floats]:
    """Return the mean value and the mean part in each band of the values."""
    bands = np.unique(_N_BANDS * rankdata(values) // (len(values) + 1), return_inverse=True)[1]
    sizes = np.bincount(bands)
    return np.bincount(bands, values) / sizes, np.bincount(bands, parts) / sizes


def _roughly(value: float) -> str:
    return amount(float(f"{value:.2g}"))
