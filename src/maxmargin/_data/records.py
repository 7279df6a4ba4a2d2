"""Reads the formats whose columns come with names and types: Parquet and JSON."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from maxmargin._data.unpacking import require_modest_unpacking
from maxmargin._types import Array, PathLike
from maxmargin.errors import _DataError

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


def parquet_blocks(
    path: PathLike, source: PathLike | bytes, n_cells: int | None
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield the rows with their numbers, `n_cells` at a time or else all at once."""

    def opened() -> Any:
        return io.BytesIO(source) if isinstance(source, bytes) else source

    try:
        frame = pl.scan_parquet(opened(), glob=False, hive_partitioning=False)
        names = frame.collect_schema().names()
        n_rows = frame.select(pl.len()).collect().item()
        if isinstance(source, bytes):  # Each cell takes a byte at least.
            require_modest_unpacking(path, len(source), n_rows * len(names))
        # pandas stores its index last, where it would pass for the target.
        stored = json.loads(pl.read_parquet_metadata(opened()).get("pandas", "{}"))
        index = [name for name in stored.get("index_columns", ()) if name in names]
        order = [name for name in dict.fromkeys(index + names) if not _UNNAMED_INDEX.match(name)]
        step = max(1, n_rows if n_cells is None else n_cells // max(1, len(names)))
        for start in range(0, n_rows, step):
            block = frame.slice(start, step).collect()
            yield pl.DataFrame([block[name] for name in order]), start + 1 + np.arange(len(block))
    except (
        pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, json.JSONDecodeError
    ) as error:  # fmt: skip
        problem = f"the Parquet file is damaged ({error}). Fetch it again."
        raise _DataError(path, None, problem) from None


def json_blocks(
    path: PathLike, blocks: Iterator[tuple[int, str]]
) -> Iterator[tuple[pl.DataFrame, Array]]:
    """Yield the objects of JSON Lines, or of one array, with their lines or positions."""
    names: dict[str, None] = {}
    for line, text in blocks:
        if not names and text.lstrip().startswith("["):
            records = _parsed(path, line, text + "".join(rest for _, rest in blocks))
            lines = list(range(1, len(records) + 1))
        else:
            numbered = [(k, row) for k, row in enumerate(text.split("\n"), line) if row.strip()]
            records, lines = [_parsed(path, *row) for row in numbered], [k for k, _ in numbered]
        for record, number in zip(records, lines, strict=True):
            if not isinstance(record, dict):
                raise _DataError(path, number, 'this is no row. Write each as {"name": value}.')
        if not records:
            continue
        try:
            frame = pl.json_normalize(records, infer_schema_length=None, strict=False)
        except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
            problem = f"a field's values are of kinds that don't go together ({error}). Correct it."
            raise _DataError(path, None, problem) from None
        names |= dict.fromkeys(frame.columns)  # JSON leaves out what is missing.
        columns = [
            frame.get_column(name, default=pl.Series(name, [None] * len(frame))) for name in names
        ]
        yield pl.DataFrame(columns), np.array(lines)


def _parsed(path: PathLike, line: int, text: str) -> Any:
    try:
        parsed = json.loads(text)
        if _SURROGATE.search(text):  # A text that was cut short may end in half an emoji.
            units = json.dumps(parsed, ensure_ascii=False).encode("utf-16", "surrogatepass")
            return json.loads(units.decode("utf-16", "replace"))
        return parsed
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg}). Write one object on each line."
        raise _DataError(path, line + error.lineno - 1, problem) from None
    except RecursionError:
        raise _DataError(path, line, "this JSON is nested too deeply. Flatten it.") from None
