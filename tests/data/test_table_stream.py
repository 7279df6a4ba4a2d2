import gzip

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maxmargin._data.dialect import Dialect
from maxmargin._data.schema import Schema
from maxmargin._data.table import read_blocks

ROWS = [f'{k};{k % 7},5;"a ""b""\n{k % 3}";é{k % 2}' for k in range(300)]
TEXT = "\n".join(["A title", "", "n;size;note;kind", *ROWS]) + "\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("maxmargin._data.table._BLOCK_CHARACTERS", 1501)
    monkeypatch.setattr("maxmargin._data.table._BLOCK_CELLS", 100)


def blocks_of(path, whole=False):
    return list(read_blocks(path, Dialect(), Schema(), whole))


def parquet(path):
    pl.DataFrame({"a": range(300), "b": ["x", None, "y"] * 100}).write_parquet(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    "content",
    [
        lambda _: TEXT.encode("utf-8-sig"),
        lambda _: TEXT.replace("\n", "\r\n").encode("utf-16"),
        lambda _: gzip.compress(TEXT.replace("\n", "\r").rstrip().encode("cp1252")),
        lambda _: "\n".join(ROWS).encode(),
        lambda _: (TEXT + f"Total;{sum(k % 7 + 0.5 for k in range(300)):.0f};;\n").encode(),
        parquet,
    ],
    ids=["utf-8", "utf-16", "old and compressed", "no header", "totals", "parquet"],
)
def test_blocks_add_up_to_the_whole_table(tmp_path, content):
    (path := tmp_path / "table").write_bytes(content(path))
    blocks, whole = blocks_of(path), *blocks_of(path, whole=True)
    assert len(blocks) > 2
    assert len(whole.frame) == 300
    assert_frame_equal(pl.concat([block.frame for block in blocks]), whole.frame)
    assert np.array_equal(np.concatenate([block.lines for block in blocks]), whole.lines)
    assert {note for block in blocks for note in block.notes} == set(whole.notes)


def test_totals_are_found_wherever_the_last_block_starts(tmp_path):
    for n_rows in range(330, 340):
        rows = "".join(f"shop,{100 + k}\n" for k in range(n_rows))
        total = sum(range(100, 100 + n_rows))
        (path := tmp_path / "table").write_text(f"a,b\n{rows}Total,{total}\n")
        assert sum(len(block.frame) for block in blocks_of(path)) == n_rows


def test_a_fault_in_a_later_block_has_the_files_own_line(tmp_path):
    (path := tmp_path / "table").write_text(TEXT.replace("\n250;", "\n250;1;"), encoding="utf-8")
    with pytest.raises(ValueError, match="line 504: this row has 5 cells"):
        blocks_of(path)


def test_a_stray_quote_does_not_move_the_cuts_into_cells(tmp_path):
    (path := tmp_path / "table").write_text(TEXT.replace("é1", '5" nail', 1), encoding="utf-8")
    assert sum(len(block.frame) for block in blocks_of(path)) == 300


def test_a_decimal_mark_that_was_assumed_cannot_change_in_a_later_block(tmp_path):
    (path := tmp_path / "table").write_text("a\tb\n" + "1.234\tx\n" * 500 + "12,5\ty\n")
    with pytest.raises(ValueError, match=r"line 502.*`decimal"):
        blocks_of(path)
