"""Tells what kind of rows a job was given, and hands them to the right reader."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import canonical_csr
from maxmargin._caller import note, option
from maxmargin._data.decoding import open_text
from maxmargin._data.unpacking import COMPRESSED_SUFFIXES, in_order, parts_of, read_chunks
from maxmargin._jobs.inputs import sequences, tables
from maxmargin._jobs.inputs.dataset import IN_MEMORY, Dataset
from maxmargin._jobs.options import Columns, Format, Reading, given, refuse
from maxmargin._jobs.predictor import Predictor

_MOST_NOTES = 10
_SUFFIXES = {
    Format.svmlight: (".svm", ".svmlight", ".libsvm"),
    Format.conll: (".conll", ".conllu"),
    Format.table: (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".arff"),
}
_CONLLU_LINE = re.compile(r"1(-\d)?(\t[^\t]+){2}\t(_|[A-Z]+)(\t[^\t]+){4}\t(_|\d+:\S+)\t[^\t]+")
_SVMLIGHT_LINE = re.compile(r"[-+]?[\d.]+(,\d+)*[ \t]+(qid|\d+): *[^\s,;]+([ \t]+(\w+:|#).*)?\s*")


class Notes:
    """Gives each note on how files were read once, and only the first few."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._given: set[str] = set()
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self._given and len(self._given) <= _MOST_NOTES:
                note(text if len(self._given) < _MOST_NOTES else "more notes are left out.")
                self._given.add(text)


def as_input(rows: Any) -> Any:
    """Return a file's name as a Path, and rows in memory as they are."""
    return Path(rows) if isinstance(rows, str | os.PathLike) else rows


def expand(inputs: Sequence[Any]) -> list[Any]:
    """Expand folders of parts, and wildcards that the shell has left alone."""
    found = []
    for rows in map(as_input, inputs):
        is_pattern = isinstance(rows, Path) and not rows.exists()
        matches = glob.glob(str(rows)) if is_pattern else []  # noqa: PTH207
        for each in in_order(map(Path, matches)) or [rows]:
            found += parts_of(each) if isinstance(each, Path) else [each]
    return found


def format_of(path: Any, reading: Reading, likely: str | None = None) -> Format:
    if not isinstance(path, Path):
        return Format.table
    if reading.format is not None:
        is_table = reading.format not in (Format.svmlight, Format.conll)
        return Format.table if is_table else reading.format
    path = parts_of(path)[0]
    suffix = (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix.lower()
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return kind
    if likely is not None:
        return Format(likely)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe, so its format can't be told. Give {option('format')}.")
    with closing(read_chunks(path, 2**16)) as chunks:
        head = open_text(islice(chunks, 1)).read()
    lines = [
        line.strip()
        for line in head.splitlines()
        if " " in line.strip().expandtabs() and line[0] != "#"
    ]
    if lines and _CONLLU_LINE.fullmatch(lines[0]):
        return Format.conll
    n_matches = sum(bool(_SVMLIGHT_LINE.fullmatch(line)) for line in lines)
    return Format.svmlight if 0 < n_matches >= len(lines) / 2 else Format.table


def for_model(
    model: Predictor, rows: Any, reading: Reading, target: str | None, labelled: bool | None
) -> Dataset:
    """Read rows for a model, or for its preparing steps while the rest is still to be trained.

    If `labelled` is None, the rows may or may not have a target.
    """
    (data,) = stream_for_model(model, rows, reading, target, labelled, whole=True)
    return data


def stream_for_model(
    model: Predictor, rows: Any, reading: Reading, target: str | None, labelled: bool | None,
    whole: bool = False,
) -> Iterator[Dataset]:  # fmt: skip
    """As `for_model`, but a block at a time."""
    source, notes = model.source, Notes()
    if model.structure is not None and not source:
        raise ValueError(
            "This structured model was trained on features that only your own code can make. "
            "Use its own methods, in Python."
        )
    if model.takes_texts or model.picks_columns:
        what = "a list of texts, not rows" if model.takes_texts else "its columns from Python"
        raise ValueError(
            f"This pipeline takes {what}. Use its own methods, in Python, or put TableEncoder in "
            "place of its first steps."
        )
    if source.get("format") == "conll" and isinstance(rows, Path):
        refuse_table_options(reading, Columns(), "encoding")
        data = sequences.for_model(rows, reading.encoding, source, target, bool(labelled))
        notes.add(data.notes)
        yield data
    elif model.columns is None and not labelled and not target and _is_matrix(rows):
        refuse(given(reading), "applies only to files")
        yield _from_matrix(rows, model.n_inputs)
    elif format_of(rows, reading, source.get("format")) is Format.table:
        whole = whole or "sequence" in source
        for data in tables.for_model(model, rows, reading, target, labelled, whole):
            notes.add(data.notes)
            yield sequences.grouped(data, source["sequence"]) if "sequence" in source else data
    elif model.columns is not None:
        raise ValueError(
            f"{rows} is svmlight data, but the model was trained on a table. Give it a table."
        )
    else:
        refuse_table_options(reading, Columns(target=[target] if target else None))
        from maxmargin._jobs.inputs import svmlight  # Its parser needs Numba.

        yield from svmlight.for_model(
            rows, reading, source, model.n_inputs, whole, model.is_multilabel
        )


def refuse_table_options(reading: Reading, columns: Columns, *allowed: str) -> None:
    options = given(reading) | given(columns)
    for name in ("format", "max_features", "zero_based", *allowed):
        options.pop(name, None)
    refuse(options, "applies only to tables, and this file is not read as one")


def _is_matrix(rows: Any) -> bool:
    return scipy.sparse.issparse(rows) or isinstance(rows, np.ndarray | list)


def _from_matrix(rows: Any, n_inputs: int) -> Dataset:
    X = canonical_csr(rows) if scipy.sparse.issparse(rows) else np.asarray(rows, np.float64)
    if X.ndim != 2 or X.shape[1] != n_inputs or not X.shape[0]:
        raise ValueError(f"The model takes rows of {n_inputs} features, not of shape {X.shape}.")
    return Dataset([IN_MEMORY], X, np.zeros(X.shape[0], np.intp), np.arange(X.shape[0]))
