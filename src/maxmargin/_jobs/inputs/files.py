"""Tells what kind of file a command was given, and hands it to the right reader."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from maxmargin._data.unpacking import COMPRESSED_SUFFIXES, read_chunks
from maxmargin._jobs.inputs import tables as table_input
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Columns, Format, Reading
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.wording import Notes, refuse_flags

_SUFFIXES = {
    Format.svmlight: (".svm", ".svmlight", ".libsvm"),
    Format.conll: (".conll",),
    Format.table: (".csv", ".tsv", ".xlsx", ".xls", ".parquet"),
}
_SVMLIGHT_LINE = re.compile(r"[-+]?[\d.]+[ \t]+(qid|\d+):[^\s,;]+([ \t]+(\w+:|#).*)?\s*")


def expand(patterns: Sequence[Path]) -> list[Path]:
    """Expand wildcards that the shell has left alone."""
    paths = []
    for pattern in patterns:
        matches = [] if pattern.exists() else sorted(glob.glob(str(pattern)))  # noqa: PTH207
        paths += [Path(match) for match in matches] or [pattern]
    return paths


def format_of(path: Path, reading: Reading, likely: str | None = None) -> Format:
    if reading.format is not None:
        is_table = reading.format not in (Format.svmlight, Format.conll)
        return Format.table if is_table else reading.format
    suffix = (path.with_suffix("") if path.suffix in COMPRESSED_SUFFIXES else path).suffix.lower()
    if suffix in (".json", ".jsonl"):
        raise ValueError(f"{path}: JSON is not read. Save the table as CSV, xlsx or Parquet.")
    for kind, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return kind
    if likely is not None:
        return Format(likely)
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Name its files, as in '{path}/*.csv'.")
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a pipe, so its format can't be told. Give --format.")
    with closing(read_chunks(path, 2**16)) as chunks:
        head = next(chunks, b"").decode("ascii", errors="ignore").replace("\0", "")
    lines = [
        line.strip()
        for line in head.splitlines()
        if " " in line.strip().expandtabs() and line[0] != "#"
    ]
    n_matches = sum(bool(_SVMLIGHT_LINE.fullmatch(line)) for line in lines)
    return Format.svmlight if 0 < n_matches >= len(lines) / 2 else Format.table


def for_training(paths: Sequence[Path], reading: Reading, columns: Columns) -> Dataset:
    if format_of(paths[0], reading) is Format.table:
        data = table_input.for_training(paths, reading, columns)
        Notes(data.notes)
        return data
    refuse_table_flags(reading, columns)
    from maxmargin._jobs.inputs import svmlight as svmlight_input

    return svmlight_input.for_training(paths, reading)


def for_model(
    model: Predictor, path: Path, reading: Reading, target: str | None, labelled: bool
) -> Dataset:
    """Read rows for a model, or for its preparing steps while the rest is still to be trained."""
    (data,) = stream_for_model(model, path, reading, target, labelled, whole=True)
    return data


def stream_for_model(
    model: Predictor,
    path: Path,
    reading: Reading,
    target: str | None,
    labelled: bool,
    whole: bool = False,
) -> Iterator[Dataset]:
    """As `for_model`, but a block at a time."""
    source, notes = model.source, Notes()
    if format_of(path, reading, source.get("format")) is Format.table:
        for data in table_input.for_model(model, path, reading, target, labelled, whole):
            notes.add(data.notes)
            yield data
        return
    if model.columns is not None:
        raise ValueError(
            f"{path} is svmlight data, but the model was trained on a table. Give it a table."
        )
    refuse_table_flags(reading, Columns(target=target))
    from maxmargin._jobs.inputs import (
        svmlight as svmlight_input,  # Its parser needs Numba, which a table is spared.
    )

    yield from svmlight_input.for_model(path, reading, source, model.n_inputs, whole)


def refuse_table_flags(reading: Reading, columns: Columns) -> None:
    flags = {f"--{name}": value for name, value in (asdict(reading) | asdict(columns)).items()}
    del flags["--format"], flags["--max_features"]
    refuse_flags(flags, "applies only to tables, and this file is not read as one")
