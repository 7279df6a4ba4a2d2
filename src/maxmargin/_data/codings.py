"""How a column of each role becomes features.

A coding is learnt in two steps, so that a table can come in parts: `tally` sums up one part, and
`learn` merges tallies. What it learns is a dict of plain data, which a model file can hold.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from maxmargin._data.cells import category_keys
from maxmargin._data.roles import as_days, as_numbers, as_text
from maxmargin._data.words import terms
from maxmargin._types import Array, Data, Floats

Column: TypeAlias = dict[str, Any]
MISSING_LEVEL = "(missing)"
_MOST_POINTS = 500


class Coding(Protocol):
    def tally(self, column: Column, values: pl.Series) -> Any: ...

    def learn(self, column: Column, tallies: Sequence[Any]) -> Column: ...

    def encode(self, column: Column, values: pl.Series) -> Data: ...

    def features(self, column: Column) -> list[str]: ...

    def describe(self, column: Column) -> str: ...


class _Spread(NamedTuple):
    """One part's numbers. If it has many different ones, each point stands for those just below."""

    n_values: int
    n_missing: int
    mean: float
    variance: float
    points: Floats
    masses: Array


def _median(points: Floats, masses: Array) -> float:
    if not len(points):
        return 0.0
    order = np.argsort(points)
    ranks = np.cumsum(masses[order])
    middle = np.searchsorted(ranks, [(ranks[-1] + 1) // 2, ranks[-1] // 2 + 1])
    return float(points[order[middle]].mean())


class Numbers:
    """Gaps get the median. Then the mean is taken off, and the result divided by the spread."""

    def tally(self, column: Column, values: pl.Series) -> _Spread:
        numbers = np.sort(self._read(column, values).drop_nulls().to_numpy())
        n_missing = len(values) - len(numbers)
        if not len(numbers):
            return _Spread(0, n_missing, 0.0, 0.0, numbers, numbers)
        ends = np.flatnonzero(np.append(np.diff(numbers), 1.0))
        if len(ends) > _MOST_POINTS:
            middle = [(len(numbers) - 1) // 2, len(numbers) // 2]
            ends = np.union1d(np.linspace(0, len(numbers) - 1, _MOST_POINTS).astype(int), middle)
        masses = np.diff(ends, prepend=-1)
        return _Spread(
            len(numbers), n_missing, numbers.mean(), numbers.var(), numbers[ends], masses
        )

    def learn(self, column: Column, tallies: Sequence[_Spread]) -> Column:
        counts, gaps, means, variances, points, masses = zip(*tallies, strict=True)
        median, n_missing = _median(np.concatenate(points), np.concatenate(masses)), sum(gaps)
        counts, means, variances = (*counts, n_missing), (*means, median), (*variances, 0.0)
        mean = float(np.average(means, weights=counts))
        spread = float(
            np.sqrt(np.average(variances + np.subtract(means, mean) ** 2, weights=counts))
        )
        is_constant = spread <= 1e-14 * abs(mean)
        shift, divisor = (mean, 1.0 if is_constant else spread) if column["scale"] else (0.0, 1.0)
        return column | {"fill": median, "shift": shift, "divisor": divisor, "n_missing": n_missing}

    def encode(self, column: Column, values: pl.Series) -> Floats:
        numbers = self._read(column, values).fill_null(column["fill"]).to_numpy()
        return ((numbers - column["shift"]) / column["divisor"])[:, None]

    def features(self, column: Column) -> list[str]:
        return [column["name"]]

    def describe(self, column: Column) -> str:
        parts = ["date, as a number of days" if column["role"] == "date" else "number"]
        parts += ["scaled"] * column["scale"]
        parts += [f"{column['n_missing']:,} missing set to the median"] * bool(column["n_missing"])
        return ", ".join(parts)

    def _read(self, column: Column, values: pl.Series) -> pl.Series:
        return (
            as_days(values, column["day_first"]) if column["role"] == "date" else as_numbers(values)
        )


class Categories:
    """One feature for each value, and one for a gap. A value never seen has none."""

    def tally(self, column: Column, values: pl.Series) -> pl.DataFrame:
        return as_text(values).alias("spelling").value_counts(name="count")

    def learn(self, column: Column, tallies: Sequence[pl.DataFrame]) -> Column:
        counts = pl.concat(tallies).group_by("spelling").sum()
        counts = counts.with_columns(key=_keys(counts["spelling"])).sort(
            ["key", "count", "spelling"], descending=[False, True, False]
        )
        levels = counts.group_by("key", maintain_order=True).agg(
            pl.col("spelling").fill_null(MISSING_LEVEL)
        )
        merged = levels.filter(pl.col("spelling").list.len() > 1)["spelling"].to_list()
        return column | {
            "keys": np.array(levels["key"].to_list(), dtype=object),
            "levels": np.array(levels["spelling"].list.first().to_list(), dtype=object),
            "merged": merged,
        }

    def encode(self, column: Column, values: pl.Series) -> Data:
        text, keys = as_text(values), column["keys"].tolist()
        spellings = text.unique()
        positions = _keys(spellings).replace_strict(
            keys, range(len(keys)), default=-1, return_dtype=pl.Int64
        )
        codes = text.replace_strict(spellings, positions, return_dtype=pl.Int64).to_numpy()
        starts = np.append(0, np.cumsum(codes >= 0))
        return scipy.sparse.csr_array(
            (np.ones(starts[-1]), codes[codes >= 0], starts), (len(codes), len(keys))
        )

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']} = {level}" for level in column["levels"]]

    def describe(self, column: Column) -> str:
        levels = column["levels"]
        listed = (
            ", ".join(levels)
            if len(levels) <= 4 and sum(map(len, levels)) < 50
            else f"{len(levels):,} values"
        )
        merged = "".join(
            "; " + " and ".join(f'"{s}"' for s in same) + " count as one"
            for same in column["merged"][:3]
        )
        return f"category ({listed}){merged}"


def _keys(spellings: pl.Series) -> pl.Series:
    return category_keys(spellings).fill_null("")


class Text:
    """Sublinear tf-idf, with each row scaled to length 1."""

    def tally(self, column: Column, values: pl.Series) -> tuple[int, Counter[str]]:
        n_rows_with = Counter[str]()
        for text in as_text(values).drop_nulls():
            n_rows_with.update(set(terms(text)))
        return len(values), n_rows_with

    def learn(self, column: Column, tallies: Sequence[tuple[int, Counter[str]]]) -> Column:
        n_rows, n_rows_with = 0, Counter[str]()
        for count, counter in tallies:
            n_rows += count
            n_rows_with.update(counter)
        vocabulary = sorted(n_rows_with)
        idf = np.log((1 + n_rows) / (1 + np.array([n_rows_with[term] for term in vocabulary]))) + 1
        return column | {"vocabulary": np.array(vocabulary, dtype=object), "idf": idf}

    def encode(self, column: Column, values: pl.Series) -> Data:
        if not len(column["vocabulary"]):
            return scipy.sparse.csr_array((len(values), 0))
        counter = CountVectorizer(
            analyzer=terms, vocabulary=column["vocabulary"].tolist(), dtype=np.float64
        )
        counts = counter.transform(as_text(values).fill_null("").to_list())
        counts.data = (1 + np.log(counts.data)) * column["idf"][counts.indices]
        return normalize(counts, copy=False)

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']}: {term}" for term in column["vocabulary"]]

    def describe(self, column: Column) -> str:
        return f"text, as tf-idf of {len(column['vocabulary']):,} terms"


CODINGS: dict[str, Coding] = {
    "number": Numbers(),
    "date": Numbers(),
    "category": Categories(),
    "text": Text(),
}
