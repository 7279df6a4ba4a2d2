"""svmlight files as input to the commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from maxmargin._cli.dataset import Dataset
from maxmargin._cli.options import Reading
from maxmargin._data import svmlight
from maxmargin.errors import _DataError


def for_training(paths: Sequence[Path], reading: Reading) -> Dataset:
    parts = [svmlight.read_rows(path, _limit(reading)) for path in paths]
    rows = parts[0] if len(parts) == 1 else svmlight.join(paths[0], parts)
    for part in parts:
        _require_classes(part)
    if not len(rows.indices):
        raise _DataError(paths[0], None, "no row has any feature. Write rows like `1 3:0.5 7:2`.")
    zero_based = bool((rows.indices == 0).any())
    spellings = {int(label): text for label, text in rows.spellings.items()}
    return Dataset(
        paths,
        rows.matrix(zero_based),
        rows.labels.astype(np.int64),
        np.repeat(np.arange(len(parts)), [len(part.labels) for part in parts]),
        rows.lines,
        source={"format": "svmlight", "zero_based": zero_based, "spellings": spellings},
    )


def for_model(path: Path, reading: Reading, source: dict[str, Any], n_features: int) -> Dataset:
    """Read rows that are at least `n_features` wide, with the training file's index base."""
    rows = svmlight.read_rows(path, max(_limit(reading), n_features))
    # A model from Python knows no base. Then only an index 0 says that it isn't the usual 1.
    zero_based = source.get("zero_based", bool((rows.indices == 0).any()))
    if not zero_based:
        reason = "the training file counted from 1. Renumber this file's features from 1."
        rows.refuse(rows.indices == 0, reason)
    files = np.zeros(len(rows.labels), dtype=np.intp)
    return Dataset([path], rows.matrix(zero_based, n_features), rows.labels, files, rows.lines)


def _limit(reading: Reading) -> int:
    return reading.max_features or svmlight.MAX_FEATURES


def _require_classes(rows: svmlight.SvmlightRows) -> None:
    is_class = (rows.labels == np.round(rows.labels)) & (np.abs(rows.labels) <= 2**53)
    if not is_class.all():
        row = np.argmin(is_class)
        problem = (
            f"the label {rows.labels[row]:g} is not a whole number of up to 15 digits, so this "
            "looks like regression data. A classifier needs a few classes, such as -1 and +1."
        )
        raise _DataError(rows.path, rows.lines[row], problem)
