"""What each of a table's columns was read as, with its gaps and its oddities."""

import numpy as np

from maxmargin._data.codings import CODINGS
from maxmargin._data.codings.numbers import numbers_of, spelt
from maxmargin._data.codings.texts import codes_of, text_of
from maxmargin._data.columns import summary, values_of
from maxmargin._data.schema import Column
from maxmargin._data.spreads import Spread
from maxmargin._data.values import as_vectors
from maxmargin._jobs.findings import Findings
from maxmargin._jobs.wording import counted, quoted
from maxmargin._types import Data

MOST_COLUMNS = 200
_DOMINANT, _FEW = 0.9, 5


def readings(findings: Findings) -> list[tuple[str, str, str, str]]:
    """Return each column's name, what it was read as, its gaps and its oddities."""
    data, columns = findings.data, (findings.model.columns or [])[:MOST_COLUMNS]
    assert data is not None
    rows = []
    for column in columns:
        n_gaps, oddities = 0, list[str]()
        if column["role"] in CODINGS:
            n_gaps, oddities = _survey(column, values_of(data.X, column))
        share = f"{n_gaps / len(data):.0%}" if 100 * n_gaps >= len(data) else "under 1%"
        (kind,) = summary([column | {"n_missing": 0, "excesses": [], "merged": []}]).values()
        rows.append(
            (column["name"], kind, f"{n_gaps:,} ({share})" * bool(n_gaps), " ".join(oddities))
        )
    return rows


def _survey(column: Column, values: Data) -> tuple[int, list[str]]:
    if column["role"] == "vector":
        return int(np.isnan(as_vectors(values, column)[:, 0]).sum()), []
    if column["role"] in ("category", "text"):
        n_gaps = text_of(column, values).null_count()
        return n_gaps, _of_levels(column, values) if column["role"] == "category" else []
    numbers = numbers_of(column, values)
    spread, oddities = Spread.of(numbers), []
    if bulk := spread.bulk:
        n_far = int(((numbers < bulk[0]) | (numbers > bulk[1])).sum())
        usual = " to ".join(spelt(column, end) for end in bulk)
        oddities.append(f"The usual range is {usual}, with {counted(n_far, 'value')} far outside.")
    if (n_usual := int((numbers == spread.median).sum())) >= _DOMINANT * len(numbers):
        oddities.append(f"{_most(n_usual, len(numbers))} {spelt(column, spread.median)}.")
    return spread.n_missing, oddities


def _of_levels(column: Column, values: Data) -> list[str]:
    codes, levels = codes_of(column, values), column["levels"]
    counts = np.bincount(codes[codes >= 0], minlength=len(levels)) * (column["keys"] != "")
    oddities = [f"{quoted(same, 3)} count as one." for same in column["merged"][:3]]
    if counts.max() >= _DOMINANT * len(codes):
        oddities.append(f'{_most(counts.max(), len(codes))} "{levels[counts.argmax()][:40]}".')
    if len(rare := levels[(counts > 0) & (counts < _FEW)]):
        oddities.append(f"In under {_FEW} rows each: {quoted((own[:40] for own in rare), 3)}.")
    return oddities


def _most(count: int, total: int) -> str:
    return "All are" if count == total else f"{100 * count // total}% are"
