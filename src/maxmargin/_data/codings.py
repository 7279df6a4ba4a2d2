"""How a column of each role becomes features.

A table can come in parts: `tally` sums up one, and `merge` joins tallies. From the whole table's,
`learn` completes the column's description: a dict of plain data, which a model file can hold.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._data.cells import told_apart
from maxmargin._data.cycles import on_circle
from maxmargin._data.spellings import levels, spellings_of, worked_out
from maxmargin._data.spreads import Spread, pooled
from maxmargin._data.values import (
    as_days,
    as_numbers,
    as_seconds,
    as_text,
    as_times,
    as_vectors,
    as_written,
)
from maxmargin._data.words import terms
from maxmargin._terminal import amount
from maxmargin._types import Array, Data, Floats

Column: TypeAlias = dict[str, Any]
_Moments: TypeAlias = tuple[int, int, Floats, Floats]  # rows, vectors, means and variances
MISSING_LEVEL = "(missing)"
AS_ASKED = "as asked"
_RARE = 0.02
_KINDS = {
    "number": "number", "date": "date, as a number of days", "time": "time of day",
    "duration": "duration, in seconds",
}  # fmt: skip


class Coding(Protocol):
    def tally(self, column: Column, values: pl.Series) -> Any: ...

    def merge(self, tallies: Sequence[Any]) -> Any: ...

    def learn(self, column: Column, tally: Any) -> Column: ...

    def encode(self, column: Column, values: pl.Series) -> Data: ...

    def features(self, column: Column) -> list[str]: ...

    def typical(self, column: Column) -> Floats:
        """Return the features of the row that explanations start from."""

    def describe(self, column: Column) -> str: ...


def _scaling(column: Column, mean: Any, variance: Any) -> tuple[Any, Any]:
    """Return what is taken off, and what the rest is divided by."""
    spread = np.sqrt(variance)
    is_scaled = column["scale"] & (spread > 1e-14 * np.abs(mean))
    return np.where(column["scale"], mean, 0.0), np.where(is_scaled, spread, 1.0)


class Numbers:
    """Gaps get the median. Then the mean is taken off, and the result divided by the spread.

    Far-off values are held at the ends of the others, and how far beyond they lie is a feature of
    its own. So is being a gap. A date is a number of days, and a point on each of its cycles.
    """

    def tally(self, column: Column, values: pl.Series) -> Spread:
        return Spread.of(numbers_of(column, values))

    def merge(self, tallies: Sequence[Spread]) -> Spread:
        return Spread.merged(tallies)

    def learn(self, column: Column, tally: Spread) -> Column:
        median, n_missing = tally.median, tally.n_missing
        ends = tally.points[[0, -1]].tolist() if tally.n_values else [median, median]
        low, high = bulk = (column["scale"] and tally.bulk) or ends
        own = tally if [low, high] == ends else tally.clipped(*bulk)
        median = min(max(median, low), high)
        mean, variance = pooled([own.n_values, n_missing], [own.mean, median], [own.variance, 0])
        shift, divisor = map(float, _scaling(column, mean, variance))
        learnt = {"fill": median, "shift": shift, "divisor": divisor, "mean": float(mean)}
        learnt |= {"n_missing": n_missing, "range": ends, "marks_gaps": n_missing > 0}
        limits, excesses = [low, high], []
        for end, side in enumerate((-1, 1)):
            if limits[end] != ends[end]:
                beyond = np.maximum(0, side * (tally.points - limits[end]))
                size = float(np.sqrt(tally.masses @ beyond**2 / tally.n_values))
                excesses.append([limits[end], side * (divisor if column["novelty"] else size)])
            elif not column.get("is_held") or (column["novelty"] and side < 0):
                limits[end] = side * np.inf
        if column.get("is_held") and column["novelty"]:  # To be later is nothing new.
            limits[1], learnt["shift"], learnt["mean"] = low, low, low
        return column | learnt | {"limits": limits, "excesses": excesses}

    def encode(self, column: Column, values: pl.Series) -> Floats:
        numbers = numbers_of(column, values)
        is_gap = np.isnan(numbers)
        filled = np.where(is_gap, column["fill"], numbers)
        low, high = column.get("limits", (-np.inf, np.inf))
        held = filled if (low, high) == (-np.inf, np.inf) else filled.clip(low, high)
        features = [(held - column["shift"]) / column["divisor"]]
        for cycle in column.get("cycles", ()):
            # A gap lies at a circle's centre, as near to one hour as to any other.
            features.append(np.nan_to_num(on_circle(numbers, cycle)))
        for end, size in column.get("excesses", ()):
            excess = np.maximum(0, (filled - end) / size)
            # One anomaly must not hide the lesser ones.
            features.append(np.log1p(excess) if column["novelty"] else excess)
        if column.get("marks_gaps"):
            features.append(is_gap)
        return np.column_stack(features) if len(features) > 1 else features[0][:, None]

    def features(self, column: Column) -> list[str]:
        waves = (f"{cycle} ({w})" for cycle in column.get("cycles", ()) for w in ("sin", "cos"))
        excesses = (
            "far above" if size > 0 else "far below" for _, size in column.get("excesses", ())
        )
        name = column["name"]
        return [name, *(f"{name}: {what}" for what in (*waves, *excesses)), *_gap_feature(column)]

    def typical(self, column: Column) -> Floats:
        mean = column.get("mean", column["shift"] if column["scale"] else column["fill"])
        scaled = (mean - column["shift"]) / column["divisor"]
        return np.append(scaled, np.zeros(len(self.features(column)) - 1))

    def describe(self, column: Column) -> str:
        parts = [_KINDS[column["role"]] + (f" in {column['unit']}" if "unit" in column else "")]
        parts += ["scaled"] * column["scale"]
        if column["role"] == "date" and column.get("cycles"):
            parts.append(f"with its {' and '.join(column['cycles'])}")
        parts += ["not extrapolated"] * column.get("is_held", False)
        for end, size in column.get("excesses", ()):
            parts.append(
                f"far-off values {'above' if size > 0 else 'below'} {spelt(column, end)} set apart"
            )
        if n_missing := column["n_missing"]:
            marked = "marked and " * column.get("marks_gaps", False)
            parts.append(f"{n_missing:,} missing {marked}set to the median")
        return ", ".join(parts)


def _gap_feature(column: Column) -> list[str]:
    return [f"{column['name']} = {MISSING_LEVEL}"] * column.get("marks_gaps", False)


def numbers_of(column: Column, values: pl.Series) -> Floats:
    """Return numbers as floats, dates and times of day as days, and durations as seconds."""
    if column["role"] == "date":
        return as_days(values, column)
    if column["role"] == "time":
        return as_times(values, column.get("missing", ()))
    if column["role"] == "duration":
        return as_seconds(values, column.get("missing", ()))
    return as_numbers(values, column)


def spelt(column: Column, value: float) -> str:
    """Return one of a column's numbers or dates, for a person."""
    if column["role"] == "date" and -7e5 < value < 2.9e6:  # The years that Python knows.
        return str(date(1970, 1, 1) + timedelta(days=value))
    if column["role"] == "time":
        return "{:02}:{:02}".format(*divmod(round(1440 * value), 60))
    return amount(value) + " s" * (column["role"] == "duration")


def text_of(column: Column, values: pl.Series) -> pl.Series:
    return as_text(values, column.get("missing", ()))


class Vectors:
    """Each of a vector's numbers is a feature. A missing vector gets the mean, and a mark."""

    def tally(self, column: Column, values: pl.Series) -> _Moments:
        vectors = as_vectors(values, column)
        vectors = vectors[~np.isnan(vectors[:, 0])]
        filled = vectors if len(vectors) else np.zeros((1, column["width"]))
        return len(values), len(vectors), filled.mean(axis=0), filled.var(axis=0)

    def merge(self, tallies: Sequence[_Moments]) -> _Moments:
        n_rows, counts, means, variances = zip(*tallies, strict=True)
        return sum(n_rows), sum(counts), *pooled(counts, means, variances)

    def learn(self, column: Column, tally: _Moments) -> Column:
        n_rows, count, mean, variance = tally
        shift, divisor = _scaling(column, mean, variance)
        return column | {
            "fill": mean,
            "shift": shift,
            "divisor": divisor,
            "marks_gaps": count < n_rows,
        }

    def encode(self, column: Column, values: pl.Series) -> Floats:
        is_gap = np.isnan(vectors := as_vectors(values, column))
        scaled = (np.where(is_gap, column["fill"], vectors) - column["shift"]) / column["divisor"]
        return np.hstack([scaled, is_gap[:, :1]]) if column.get("marks_gaps") else scaled

    def features(self, column: Column) -> list[str]:
        return [f"{column['name']}[{k}]" for k in range(column["width"])] + _gap_feature(column)

    def typical(self, column: Column) -> Floats:
        scaled = (column["fill"] - column["shift"]) / column["divisor"]
        return np.append(scaled, [0.0] * column.get("marks_gaps", False))

    def describe(self, column: Column) -> str:
        kind = "bits" if column.get("are_bits") else "numbers"
        return f"vector of {column['width']:,} {kind}" + ", scaled" * column["scale"]


class Categories:
    """One feature for each value, and one for a gap.

    A value never seen has none, unless novelty is sought and training seems to have had them all.
    """

    def tally(self, column: Column, values: pl.Series) -> Counter[str]:
        texts, places = spellings_of(as_written(values))
        return Counter(dict(zip(texts, np.bincount(places).tolist(), strict=True)))

    def merge(self, tallies: Sequence[Counter[str]]) -> Counter[str]:
        return sum(tallies, Counter())

    def learn(self, column: Column, tally: Counter[str]) -> Column:
        texts = sorted(tally)
        if "apart" not in column:  # A fold keeps the whole table's.
            apart = worked_out(told_apart, texts, column["ignore_case"])
            column = column | {"apart": list(apart)}
        n_rows, spellings, counts = Counter[tuple[str, str]](), defaultdict(list), Counter[str]()
        for level, text in zip(_levels(column, texts), texts, strict=True):
            n_rows[level] += tally[text]
        for key, spelling in sorted(n_rows, key=lambda level: (level[0], -n_rows[level], level[1])):
            spellings[key].append(spelling or MISSING_LEVEL)
            counts[key] += n_rows[key, spelling]
        # Good and Turing: the share of values that are alone is the chance of a new one.
        are_all_seen = sum(count == 1 for count in counts.values()) <= _RARE * counts.total()
        return column | {
            "keys": np.array(list(spellings), dtype=object),
            "levels": np.array([same[0] for same in spellings.values()], dtype=object),
            "merged": [same for same in spellings.values() if len(same) > 1],
            "shares": np.array(list(counts.values())) / counts.total(),
            "novelty": column["novelty"] * are_all_seen,
        }

    def encode(self, column: Column, values: pl.Series) -> Data:
        codes, n_levels = codes_of(column, values), len(column["keys"])
        sizes = np.where(codes < 0, column.get("novelty", 0.0), 1.0)
        starts, is_set = np.append(0, np.cumsum(sizes > 0)), sizes > 0
        shape = len(codes), n_levels + bool(column.get("novelty"))
        return scipy.sparse.csr_array((sizes[is_set], codes[is_set] % shape[1], starts), shape)

    def features(self, column: Column) -> list[str]:
        levels = [*column["levels"], *["(unseen)"] * bool(column.get("novelty"))]
        return [f"{column['name']} = {level}" for level in levels]

    def typical(self, column: Column) -> Floats:
        shares = column.get("shares", np.zeros(len(column["keys"])))  # Format version 1 has none.
        return np.append(shares, [0.0] * bool(column.get("novelty")))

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
    texts, places = spellings_of(as_written(values))
    return np.array([codes.get(key, -1) for key, _ in _levels(column, texts)])[places]


def _levels(column: Column, texts: Sequence[str]) -> list[tuple[str, str]]:
    return worked_out(levels, texts, *(tuple(column.get(key, ())) for key in ("missing", "apart")))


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
    "duration": Numbers(),
    "vector": Vectors(),
    "category": Categories(),
    "text": Text(),
}
