"""Reads svmlight (LIBSVM) data files: `label index:value index:value ... # comment`."""

import math
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from hashlib import blake2b
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._backends.cpu import svmlight as compiled
from maxmargin._backends.cpu.svmlight import Fault
from maxmargin._caller import option
from maxmargin._data.decoding import open_text
from maxmargin._data.unpacking import read_chunks
from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, PathLike
from maxmargin.errors import _DataError, _NoRowsError

MAX_FEATURES = 2**27
_LARGEST_MAX_FEATURES = 2**31 - 2
_BLOCK_BYTES = 2**20
_BLOCKS_PER_BATCH = 16
_TOKEN = re.compile(rb"[^\s#]*")
_NUMBER = re.compile(rb"[-+.\deE]+")
_LABELS = re.compile(rb"(?:[^\s#:,]*, *)*(?:[^\s#:,]+(?![^\s#]))?")
_NAMED_QUERY = re.compile(rb"qid:\d*[^\s#\d][^\s#]*")
_SIZES = re.compile(rb"\d+ \d+ \d+ *(?=\n)")  # rows, features and labels, in extreme classification
_MAX_SPELLINGS = 10_000


def read_svmlight(
    path: PathLike,
    *,
    n_features: int | None = None,
    zero_based: bool = False,
    multilabel: bool = False,
    query_id: bool = False,
    max_features: int = MAX_FEATURES,
) -> tuple[Any, ...]:
    """Read an svmlight file, plain or compressed with gzip, bzip2 or xz.

    Parameters
    ----------
    path : str or path
        The file. Each line is `label index:value ...`.
    n_features : int, optional
        The width of X. By default it is just wide enough.
    zero_based : bool, default=False
        Whether indices count from 0, and not from 1.
    multilabel : bool, default=False
        Whether a row has any number of labels, with commas between them.
    query_id : bool, default=False
        Whether to return each row's `qid`.
    max_features : int
        An index beyond this is refused, since a model holds a weight for every column.

    Returns
    -------
    X : CSR matrix of shape (n_rows, n_features)
        The features.
    y : array of shape (n_rows,), or list of tuples
        The labels, as floats. Under `multilabel`, each row has a sorted tuple of them.
    qid : array of shape (n_rows,)
        Only with `query_id`. A name, as in `qid:q7`, gets a large number of its own.
    """
    if zero_based not in (True, False):
        raise ValueError(
            f"zero_based must be True or False, not {zero_based!r}: it is not guessed."
        )
    if n_features is not None and not (isinstance(n_features, Integral) and n_features >= 0):
        raise ValueError(f"n_features must be None or a whole number, not {n_features!r}.")
    rows = read_rows(path, max(max_features, n_features or 0), zero_based, multilabel)
    if not zero_based:
        rows.refuse(rows.indices == 0, "indices count from 1. If not, pass zero_based=True.")
    if n_features is not None:
        rows.refuse(
            rows.indices >= n_features + (not zero_based),
            f"n_features is {n_features}. Raise n_features, or leave it out.",
        )
    y = rows.labels if rows.label_sets is None else rows.label_sets
    return rows.matrix(zero_based, n_features), y, *([rows.whole_queries()] if query_id else [])


@dataclass(frozen=True)
class SvmlightRows:
    """Rows as a file has them, before their indices are given a base."""

    path: PathLike
    labels: Floats
    spellings: dict[float, str]  # how each label was first written
    lines: Array
    starts: Array
    indices: Array
    values: Floats
    queries: Array
    label_sets: list[tuple[float, ...]] | None  # in place of the labels, if it is multilabel

    def whole_queries(self) -> Array:
        """Return the queries, or raise an error if any row lacks one."""
        if (is_wrong := self.queries < 0).any():
            raise _DataError(
                self.path, self.lines[row := is_wrong.argmax()], query_fault(self.queries[row])
            )
        return self.queries

    def refuse(self, is_wrong: Array, reason: str) -> None:
        """Raise an error at the first index that `is_wrong`, if any is."""
        if is_wrong.any():
            position = np.argmax(is_wrong)
            line = self.lines[np.searchsorted(self.starts, position, side="right") - 1]
            raise _DataError(self.path, line, f"found index {self.indices[position]}, but {reason}")

    def matrix(self, zero_based: bool, n_features: int | None = None) -> scipy.sparse.csr_matrix:
        """Return the rows as CSR. The result takes over this object's arrays."""
        columns = self.indices
        if not zero_based:
            columns -= 1
        width = max(n_features or 0, int(columns.max(initial=-1)) + 1)
        return scipy.sparse.csr_matrix(
            (self.values, columns, self.starts), (len(self.labels), width)
        )


def query_fault(query: int) -> str:
    if query == compiled.LONG_QUERY:
        return "the qid is beyond 2**63. Number the queries again."
    return "the row has no qid. Give every row one, as in `2 qid:7 3:0.5`."


def read_rows(
    path: PathLike, max_features: int, zero_based: bool = False, multilabel: bool = False
) -> SvmlightRows:
    return join(path, list(stream_rows(path, max_features, zero_based, multilabel)))


def batches(path: PathLike, max_features: int, multilabel: bool = False) -> Iterator[SvmlightRows]:
    """Yield a file's rows in runs that are worth a call to a model, yet bounded in size."""
    blocks = (
        block for block in stream_rows(path, max_features, False, multilabel) if len(block.labels)
    )
    yield join(path, list(islice(blocks, _BLOCKS_PER_BATCH)))
    while batch := list(islice(blocks, _BLOCKS_PER_BATCH)):
        yield join(path, batch)


def stream_rows(
    path: PathLike, max_features: int, zero_based: bool = False, multilabel: bool = False
) -> Iterator[SvmlightRows]:
    """Yield a file's rows block by block, holding only a few blocks of text at a time."""
    if not isinstance(max_features, Integral) or not 0 < max_features <= _LARGEST_MAX_FEATURES:
        raise ValueError(f"max_features must be from 1 to {_LARGEST_MAX_FEATURES:,}.")

    def parse(block: tuple[int, bytes]) -> SvmlightRows | _DataError:
        try:
            return parse_block(path, *block, max_features, zero_based, multilabel)
        except _DataError as error:  # Raised in file order below, whichever thread came first.
            return error

    with (
        closing(read_chunks(path, _BLOCK_BYTES)) as chunks,
        Threads(None, uses_blas=False) as threads,
    ):
        blocks = _blocks(path, chunks)
        while batch := list(islice(blocks, 4 * threads.count)):
            for parsed in threads.map(parse, batch):
                if isinstance(parsed, _DataError):
                    raise parsed
                yield parsed


def join(path: PathLike, parts: list[SvmlightRows]) -> SvmlightRows:
    """Put the rows of several blocks or files end to end."""
    if not any(len(part.labels) for part in parts):
        raise _NoRowsError(
            path, None, "the file has no rows. Each needs a line like `1 3:0.5 7:2`."
        )
    offsets = np.cumsum([0] + [len(part.values) for part in parts])
    ends = [part.starts[1:] + offset for part, offset in zip(parts, offsets, strict=False)]
    return SvmlightRows(
        path,
        np.concatenate([part.labels for part in parts]),
        {label: text for part in reversed(parts) for label, text in part.spellings.items()},
        np.concatenate([part.lines for part in parts]),
        np.concatenate([[0], *ends]),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.queries for part in parts]),
        None if parts[0].label_sets is None else [own for p in parts for own in p.label_sets or ()],
    )


def _blocks(path: PathLike, chunks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield blocks of whole lines, each with the number of its first line."""
    line = 1
    try:
        file = open_text(chunks)
        while text := file.read(_BLOCK_BYTES):
            text += "" if "\0" in text else file.readline()  # Binary data has no lines to wait for.
            # Non-breaking spaces, and the marks of files that were joined.
            block = text.replace("\xa0", " ").replace("\ufeff", "").encode()
            yield line, block if block.endswith(b"\n") else block + b"\n"
            line += compiled.count_marks(np.frombuffer(block, np.uint8))[0]
    except _DataError as error:
        raise _DataError(path, line, error.args[2]) from None


def parse_block(
    path: PathLike,
    first_line: int,
    block: bytes,
    max_features: int,
    zero_based: bool = False,
    multilabel: bool = False,
) -> SvmlightRows:
    """Parse whole lines, the last of which ends in a line feed."""

    def fail(position: int, fault: Fault) -> _DataError:
        line = first_line + block.count(b"\n", 0, position)
        return _DataError(path, line, _explain(fault, _token(block, position), max_features))

    def finish(numbers: Floats, positions: Array, fault: Fault) -> None:
        for k, position in zip(np.flatnonzero(np.isnan(numbers)), positions, strict=False):
            numbers[k] = float(_token(block, position, _NUMBER))
            if not np.isfinite(numbers[k]):
                raise fail(position, fault)

    def label_set(position: int) -> tuple[float, ...]:
        with suppress(ValueError):
            labels = set(map(float, _token(block, position, _LABELS).replace(",", " ").split()))
            if all(map(math.isfinite, labels)):
                return tuple(sorted(labels))
        raise fail(position, Fault.LABELS)

    if multilabel and first_line == 1 and (sizes := _SIZES.match(block)):
        block = block[sizes.end() :]
    text = np.frombuffer(block, np.uint8)
    n_lines, n_colons = compiled.count_marks(text)
    out = compiled.Parsed(
        labels=np.empty(n_lines),
        label_positions=np.empty(n_lines, np.int64),
        queries=np.full(n_lines, compiled.NO_QUERY),
        lines=np.empty(n_lines, np.int64),
        ends=np.empty(n_lines, np.int64),
        indices=np.empty(n_colons, np.int32),
        values=np.empty(n_colons),
        hard_positions=np.empty(n_colons, np.int64),
    )
    fault, position, n_rows, n_values = compiled.parse(
        text, int(max_features - zero_based), bool(multilabel), out
    )
    if fault == Fault.PAIR.value and _NAMED_QUERY.match(block, position):
        numbered = _NAMED_QUERY.sub(_numbered_query, block)
        return parse_block(path, first_line, numbered, max_features, zero_based, multilabel)
    if fault:
        raise fail(position, Fault(fault))
    labels, values = out.labels[:n_rows], out.values[:n_values]
    finish(labels, out.label_positions[:n_rows][np.isnan(labels)], Fault.LABEL)
    finish(values, out.hard_positions, Fault.VALUE)
    sets = list(map(label_set, out.label_positions[:n_rows].tolist())) if multilabel else None
    distinct, firsts = np.unique(labels, return_index=True)
    firsts = firsts[: 0 if multilabel else _MAX_SPELLINGS]
    texts = [_token(block, at, _NUMBER) for at in out.label_positions[firsts]]
    spellings = dict(zip(distinct.tolist(), texts, strict=False))
    lines, starts = out.lines[:n_rows] + first_line, np.append(0, out.ends[:n_rows])
    rows = SvmlightRows(
        path,
        labels,
        spellings,
        lines,
        starts,
        out.indices[:n_values],
        values,
        out.queries[:n_rows],
        sets,
    )
    _sort_indices(rows)
    return rows


def _numbered_query(match: re.Match[bytes]) -> bytes:
    """Blocks are parsed apart, so a name's number must follow from the name alone."""
    return b"qid:%d" % (int.from_bytes(blake2b(match[0], digest_size=8).digest()) >> 1)


def _sort_indices(rows: SvmlightRows) -> None:
    falls = np.flatnonzero(rows.indices[1:] <= rows.indices[:-1]) + 1
    if np.isin(falls, rows.starts).all():
        return
    owners = np.repeat(np.arange(len(rows.labels)), np.diff(rows.starts))
    order = np.argsort(owners << 32 | rows.indices)
    rows.indices[:], rows.values[:] = rows.indices[order], rows.values[order]
    is_repeat = (np.diff(rows.indices, prepend=-1) == 0) & (np.diff(owners, prepend=-1) == 0)
    rows.refuse(is_repeat, "it is repeated on this line. Keep one value for each index.")


def _token(block: bytes, position: int, pattern: re.Pattern[bytes] = _TOKEN) -> str:
    match: Any = pattern.match(block, position)
    return match[0].decode(errors="replace")


def _explain(fault: Fault, token: str, max_features: int) -> str:
    shown = repr(token if len(token) <= 40 else token[:40] + "...")
    if fault is Fault.INDEX_TOO_LARGE:
        return (
            f"the index in {shown} is beyond the limit of {max_features:,} features. Renumber the "
            f"features, or raise the limit with {option('max_features')}."
        )
    if fault is Fault.VALUE:
        return f"{shown} does not hold a finite number. Write values like 0.5, -3 or 1e-4."
    if fault is Fault.PAIR:
        return f"{shown} is not a pair like 3:0.5, of a whole index and a value with no space."
    if fault is Fault.LABELS:
        return f"the labels {shown} are not all numbers. Write them like `0,4,17 3:0.5 7:2`."
    if "," in token:
        return (
            f"the label {shown} is not one number. For a list of labels, give "
            f"{option('task', 'multilabel')}, or to read_svmlight multilabel=True. "
            "For a decimal mark, write a point."
        )
    if ":" in token:
        return f"the row starts with {shown}, not with a label. If it has none, write 0 first."
    return f"the label {shown} is not a finite number. Each row needs one, as in `1 3:0.5 7:2`."
