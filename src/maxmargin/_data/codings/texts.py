"""The codings of categories and of free text."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
import scipy.sparse

from maxmargin._data.cells import told_apart
from maxmargin._data.schema import AS_ASKED, MISSING_LEVEL, Column
from maxmargin._data.spellings import levels, spellings_of, worked_out
from maxmargin._data.values import (
    as_text,
    as_written,
)
from maxmargin._data.words import terms
from maxmargin._types import Array, Data, Floats

_RARE = 0.02


def text_of(column: Column, values: pl.Series) -> pl.Series:
    return as_text(values, column.get("missing", ()))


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
