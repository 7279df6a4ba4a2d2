"""How a column of each role becomes features.

A table can come in parts: `tally` sums up one, and `merge` joins tallies. From the whole table's,
`learn` makes a dict of plain data, which a model file can hold.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._data.cycles import on_circle
from maxmargin._data.spellings import levels, spellings_of, worked_out
from maxmargin._data.values import as_days, as_numbers, as_text, as_times, as_vectors, as_written
from maxmargin._data.words import terms
from maxmargin._types import Array, Data, Floats

Column: TypeAlias = dict[str, Any]
_Moments: TypeAlias = tuple[int, Floats, Floats]  # a count, means and variances
MISSING_LEVEL = "(missing)"
AS_ASKED = "as asked"
_MOST_POINTS = 500


class Coding(Protocol):
    def tally(self, column: Column, values: pl.Series) -> Any: ...

    def merge(self, tallies: Sequence[Any]) -> Any: ...

    def learn(self, column: Column, tally: Any) -> Column: ...

    def encode(self, column: Column, values: pl.Series) -> Data: ...

    def features(self, column: Column) -> list[str]: ...

    def typical(self, column: Column) -> Floats:
        """Return the features of the row that explanations start from."""

    def describe(self, column: Column) -> str: ...


class _Spread(NamedTuple):
    """Sums up numbers. If many are different, each point stands for those just below it."""

    n_missing: int
    mean: float
    variance: float
    points: Floats  # in order
    ranks: Array  # how many numbers are at most each point

    @classmethod
    def of(
        cls, n_missing: int, mean: float, variance: float, points: Floats, ranks: Array
    ) -> "_Spread":
        if len(points) > _MOST_POINTS:
            wanted = np.append(np.linspace(1, ranks[-1], _MOST_POINTS), _middle(ranks[-1]))
            kept = np.unique(np.searchsorted(ranks, wanted))
            points, ranks = points[kept], ranks[kept]
        return cls(n_missing, float(mean), float(variance), points, ranks)

    @property
    def n_values(self) -> int:
        return int(self.ranks[-1]) if len(self.ranks) else 0

    @property
    def median(self) -> float:
        middle = np.searchsorted(self.ranks, _middle(self.n_values))
        return float(self.points[middle].mean()) if self.n_values else 0.0


def _middle(count: int) -> list[int]:
    return [(count + 1) // 2, count // 2 + 1]


def _pooled(
    counts: Sequence[int], means: Sequence[Any], variances: Sequence[Any]
) -> tuple[Any, Any]:
    shares = np.divide(counts, max(1, sum(counts)))
    mean = shares @ means
    return mean, shares @ (np.subtract(means, mean) ** 2 + variances)


def _scaling(column: Column, mean: Any, variance: Any) -> tuple[Any, Any]:
    """Return what is taken off, and what the rest is divided by."""
    spread = np.sqrt(variance)
    is_scaled = column["scale"] & (spread > 1e-14 * np.abs(mean))
    return np.where(column["scale"], mean, 0.0), np.where(is_scaled, spread, 1.0)


class Numbers:
    """Gaps get the median. Then the mean is taken off, and the result divided by the spread.

    A date is a number of days, and also a point on a circle for each of its cycles.
    """

    def tally(self, column: Column, values: pl.Series) -> _Spread:
        numbers = numbers_of(column, values)
        numbers = np.sort(numbers[~np.isnan(numbers)])
        ends = np.flatnonzero(np.diff(numbers, append=np.inf))
        mean, variance = (numbers.mean(), numbers.var()) if len(numbers) else (0.0, 0.0)
        return _Spread.of(len(values) - len(numbers), mean, variance, numbers[ends], ends + 1)

    def merge(self, tallies: Sequence[_Spread]) -> _Spread:
        gaps, means, variances, points, ranks = zip(*tallies, strict=True)
        moments = _pooled([tally.n_values for tally in tallies], means, variances)
        joined = np.concatenate(points)
        masses = np.concatenate([np.diff(r, prepend=0) for r in ranks])
        order = np.argsort(joined)
        return _Spread.of(sum(gaps), *moments, joined[order], np.cumsum(masses[order]))

    def learn(self, column: Column, tally: _Spread) -> Column:
        median, n_missing = tally.median, tally.n_missing
        mean, variance = _pooled(
            [tally.n_values, n_missing], [tally.mean, median], [tally.variance, 0]
        )
        shift, divisor = map(float, _scaling(column, mean, variance))
        column = column | {"fill": median, "shift": shift, "divisor": divisor, "mean": float(mean)}
        ends = tally.points[[0, -1]].tolist() if tally.n_values else [median, median]
        return column | {"n_missing": n_missing, "range": ends}

    def encode(self, column: Column, values: pl.Series) -> Floats:
        numbers = numbers_of(column, values)
        is_gap = np.isnan(numbers)
        scaled = (np.where(is_gap, column["fill"], numbers) - column["shift"]) / column["divisor"]
        # A gap lies at a circle's centre, as near to one hour as to any other.
        circles = (np.nan_to_num(on_circle(numbers, cycle)) for cycle in column.get("cycles", ()))
        return np.column_stack([scaled, *circles])

    def features(self, column: Column) -> list[str]:
        name, cycles = column["name"], column.get("cycles", ())
        return [name, *(f"{name}: {cycle} ({wave})" for cycle in cycles for wave in ("sin", "cos"))]

    def typical(self, column: Column) -> Floats:
        mean = column.get("mean", column["shift"] if column["scale"] else column["fill"])
        scaled = (mean - column["shift"]) / column["divisor"]
        return np.append(scaled, np.zeros(2 * len(column.get("cycles", ()))))

    def describe(self, column: Column) -> str:
        kinds = {"date": "date, as a number of days", "time": "time of day", "number": "number"}
        parts = [kinds[column["role"]] + (f" in {column['unit']}" if "unit" in column else "")]
        parts += ["scaled"] * column["scale"]
        if column["role"] == "date" and column.get("cycles"):
            parts.append(f"with its {' and '.join(column['cycles'])}")
        parts += [f"{column['n_missing']:,} missing set to the median"] * bool(column["n_missing"])
        return ", ".join(parts)


def numbers_of(column: Column, values: pl.Series) -> Floats:
    """Return a column of numbers as floats, and one of dates or times as days."""
    if column["role"] == "date":
        return as_days(values, column["day_first"], column.get("missing", ()))
    if column["role"] == "time":
        return as_times(values, column.get("missing", ()))
    return as_numbers(values, column)


def text_of(column: Column, values: pl.Series) -> pl.Series:
    return as_text(values, column.get("missing", ()))


class Vectors:
    """Each of a vector's numbers is a feature. A missing vector gets the mean."""

    def tally(self, column: Column, values: pl.Series) -> _Moments:
        vectors = as_vectors(values, column["width"], column.get("missing", ()))
        vectors = vectors[~np.isnan(vectors[:, 0])]
        filled = vectors if len(vectors) else np.zeros((1, column["width"]))
        return len(vectors), filled.mean(axis=0), filled.var(axis=0)

    def merge(self, tallies: Sequence[_Moments]) -> _Moments:
        counts, means, variances = zip(*tallies, strict=True)
        return sum(counts), *_pooled(counts, means, variances)

    def learn(self, column: Column, tally: _Moments) -> Column:
        _, mean, variance = tally
        shift, divisor = _scaling(column, mean, variance)
        return column | {"fill": mean, "shift": shift, "divisor": divisor}

    def encode(self, column: Column, values: pl.Series) -> Floats:
        vectors = as_vectors(values, column["width"], column.get("missing", ()))
        filled = np.where(np.isnan(vectors), column["fill"], vectors)
        return (filled - column["shift"]) / column["divisor"]

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']}[{k}]" for k in range(column["width"])]

    def typical(self, column: Column) -> Floats:
        return (column["fill"] - column["shift"]) / column["divisor"]

    def describe(self, column: Column) -> str:
        return f"vector of {column['width']:,} numbers" + ", scaled" * column["scale"]


class Categories:
    """One feature for each value, and one for a gap. A value never seen has none."""

    def tally(self, column: Column, values: pl.Series) -> Counter[tuple[str, str]]:
        found, places = _levels_of(column, values)
        counts = Counter[tuple[str, str]]()
        for level, count in zip(found, np.bincount(places).tolist(), strict=True):
            counts[level] += count
        return counts

    def merge(self, tallies: Sequence[Counter[tuple[str, str]]]) -> Counter[tuple[str, str]]:
        return sum(tallies, Counter())

    def learn(self, column: Column, tally: Counter[tuple[str, str]]) -> Column:
        spellings, counts = defaultdict(list), Counter[str]()
        for key, spelling in sorted(tally, key=lambda level: (level[0], -tally[level], level[1])):
            spellings[key].append(spelling or MISSING_LEVEL)
            counts[key] += tally[key, spelling]
        return column | {
            "keys": np.array(list(spellings), dtype=object),
            "levels": np.array([same[0] for same in spellings.values()], dtype=object),
            "merged": [same for same in spellings.values() if len(same) > 1],
            "shares": np.array(list(counts.values())) / counts.total(),
        }

    def encode(self, column: Column, values: pl.Series) -> Data:
        codes = codes_of(column, values)
        starts = np.append(0, np.cumsum(codes >= 0))
        return scipy.sparse.csr_array(
            (np.ones(starts[-1]), codes[codes >= 0], starts), (len(codes), len(column["keys"]))
        )

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']} = {level}" for level in column["levels"]]

    def typical(self, column: Column) -> Floats:
        return column.get("shares", np.zeros(len(column["keys"])))  # Format version 1 has none.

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
        why = f", since {column['why']}" if may_be_numbers(column) else ""
        return f"category ({listed}){why}{merged}"


def may_be_numbers(column: Column) -> bool:
    """Say whether a column of numerals was guessed to be a category. Its "why" has the reason."""
    return column["role"] == "category" and column["why"] not in ("", AS_ASKED)


def codes_of(column: Column, values: pl.Series) -> Array:
    """Return each cell's position among a category's levels, or -1."""
    codes = {key: code for code, key in enumerate(column["keys"].tolist())}
    found, places = _levels_of(column, values)
    return np.array([codes.get(key, -1) for key, _ in found])[places]


def _levels_of(column: Column, values: pl.Series) -> tuple[list[tuple[str, str]], Array]:
    texts, places = spellings_of(as_written(values))
    return worked_out(levels, texts, column.get("missing", ())), places


class Text:
    """Sublinear tf-idf, with each row scaled to length 1."""

    def tally(self, column: Column, values: pl.Series) -> tuple[int, Counter[str]]:
        n_rows_with = Counter[str]()
        for text in text_of(column, values).drop_nulls():
            n_rows_with.update(set(terms(text)))
        return len(values), n_rows_with

    def merge(self, tallies: Sequence[tuple[int, Counter[str]]]) -> tuple[int, Counter[str]]:
        n_rows, n_rows_with = 0, Counter[str]()
        for count, counter in tallies:
            n_rows += count
            n_rows_with.update(counter)
        return n_rows, n_rows_with

    def learn(self, column: Column, tally: tuple[int, Counter[str]]) -> Column:
        n_rows, n_rows_with = tally
        vocabulary = sorted(n_rows_with)
        idf = np.log((1 + n_rows) / (1 + np.array([n_rows_with[term] for term in vocabulary]))) + 1
        return column | {"vocabulary": np.array(vocabulary, dtype=object), "idf": idf}

    def encode(self, column: Column, values: pl.Series) -> Data:
        places = {term: k for k, term in enumerate(column["vocabulary"].tolist())}
        found, starts = array("i"), [0]
        for text in text_of(column, values).fill_null(""):
            found.extend([places[term] for term in terms(text) if term in places])
            starts.append(len(found))
        X = scipy.sparse.csr_array((np.ones(len(found)), found, starts), (len(values), len(places)))
        X.sum_duplicates()
        X.data = (1 + np.log(X.data)) * column["idf"][X.indices]
        X.data /= np.sqrt(X.power(2).sum(axis=1)).repeat(np.diff(X.indptr))
        return X

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']}: {term}" for term in column["vocabulary"]]

    def typical(self, column: Column) -> Floats:
        return np.zeros(len(column["vocabulary"]))

    def describe(self, column: Column) -> str:
        return f"text, as tf-idf of {len(column['vocabulary']):,} terms"


CODINGS: dict[str, Coding] = {
    "number": Numbers(),
    "date": Numbers(),
    "time": Numbers(),
    "vector": Vectors(),
    "category": Categories(),
    "text": Text(),
}
