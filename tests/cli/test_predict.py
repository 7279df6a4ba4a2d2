"""What `predict` writes beside each answer, and in which files."""

import csv
import os
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

from maxmargin import explain
from tests.jobs.tables import buyers, customers, readings


@pytest.mark.parametrize(
    ("table", "flags", "column", "sign"),
    [
        (buyers(), "--target buys", "score", 1),
        (buyers(), "--target buys --positive no --probability", "probability_no", 1),
        (customers(), "--target spend", "prediction", 1),
        (readings(), "--task anomaly --drop state", "score", -1),
    ],
)
def test_the_top_rows_come_in_order_with_their_lines(cli, table, flags, column, sign):
    table.write_csv("t.csv")
    cli(f"train t.csv {flags} --out m")
    cli("predict m t.csv --out all.csv")
    cli("predict m t.csv --top 7 --out top.csv")
    everyone = pl.read_csv("all.csv").with_row_index("line", offset=2)
    expected = everyone.sort(sign * pl.col(column), descending=True, maintain_order=True).head(7)
    assert pl.read_csv("top.csv").rows() == expected.select(pl.exclude("line"), "line").rows()


def test_the_top_rows_of_a_long_file_may_be_in_any_block(cli):
    customers().write_csv("t.csv")
    cli("train t.csv --target spend --out m")
    incomes = pl.Series(np.full(300_000, 5e4)).scatter([5, 299_999, 150_000], [9e4, 8e4, 7e4])
    customers(1).drop("income").join(incomes.to_frame("income"), how="cross").write_csv("new.csv")
    cli("predict m new.csv --top 3 --keep income --out top.csv")
    assert pl.read_csv("top.csv")["line", "income"].rows() == [
        (7, 9e4),
        (300_001, 8e4),
        (150_002, 7e4),
    ]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_reasons_are_the_largest_parts(cli, kernel):
    (table := buyers()).write_csv("t.csv")
    cli(f"train t.csv --target buys --kernel {kernel} --out m")
    cli("predict m t.csv --explain 2 --out p.csv")
    every_part = explain("m", table).drop("(baseline)").rows(named=True)
    for row, parts in zip(pl.read_csv("p.csv").rows(named=True), every_part, strict=True):
        largest = sorted(parts, key=lambda name, parts=parts: -abs(parts[name]))[:2]
        assert [row["reason_1"], row["reason_2"]] == largest
        assert [row["part_1"], row["part_2"]] == pytest.approx([parts[name] for name in largest])


def test_text_stays_text_in_csv_and_in_a_workbook(cli):
    notes = ["=1+1", "<r>x</r>", "007", "@sum", "http://a.b", "<script>", "12.5", "-3"] * 50
    labels = pl.col("buys").replace({"yes": "=1+1", "no": "<script>"})
    buyers().with_columns(labels, note=pl.Series(notes)).rename({"income": "=2+2"}).write_csv(
        "t.csv"
    )
    cli("train t.csv --target buys --drop note --out m")
    for name in ("p.csv", "p.xlsx"):
        assert cli(f"predict m t.csv --keep all --explain 1 --out {name}").status == 0

    sheet = openpyxl.load_workbook("p.xlsx").active
    assert not any(cell.data_type == "f" or cell.hyperlink for row in sheet for cell in row)
    columns = {name: cells for name, *cells in zip(*sheet.values, strict=True)}
    assert list(columns)[4:] == ["age", "=2+2", "region", "shoe", "buys", "note"]
    assert set(columns["prediction"]) == {"=1+1", "<script>"}
    assert "=2+2" in columns["reason_1"]
    assert columns["note"][:8] == [*notes[:6], 12.5, -3]

    with Path("p.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"'=1+1", "'=2+2", "'@sum", "<script>", "-3"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_a_cell_that_a_workbook_cant_hold_is_an_error_and_leaves_no_file(cli, in_tmp):
    buyers().write_csv("t.csv")
    cli("train t.csv --target buys --out m")
    buyers(3).with_columns(note=pl.lit("x" * 40_000)).write_csv("new.csv")
    result = cli("predict m new.csv --keep note --out p.xlsx")
    assert (result.status, (in_tmp / "p.xlsx").exists()) == (1, False)
    assert "row 2 is beyond what a workbook holds" in result.err


@pytest.fixture
def model(cli):
    buyers().write_csv("t.csv")
    cli("train t.csv --target buys --out m")


@pytest.mark.parametrize("name", ["/dev/fd/{}", "/proc/self/fd/{}", "link"])
def test_answers_go_after_what_an_open_stream_already_holds(cli, model, name):
    Path("log.csv").write_text("earlier\n")
    with Path("log.csv").open("a") as log:
        Path("link").symlink_to(f"/dev/fd/{log.fileno()}")  # as /dev/stdout is
        assert cli("predict m t.csv --out", name.format(log.fileno())).status == 0
    assert Path("log.csv").read_text() == "earlier\n" + cli("predict m t.csv").out


@pytest.mark.parametrize(
    "command",
    [
        "predict m t.csv --out twin.csv",
        "predict m parts --out t.csv",
        "predict m parts --out parts/part-1.csv",
        "train t.csv --target buys --out twin.csv",
        "evaluate m parts --report twin.csv",
    ],
)
def test_an_input_is_not_overwritten_under_another_name(cli, model, command):
    Path("parts").mkdir()
    for name in ("twin.csv", "parts/part-1.csv"):
        Path(name).hardlink_to("t.csv")
    result = cli(command)
    assert result.status == 2
    assert "already in use" in result.err


def test_a_read_only_file_is_not_replaced(cli, model, monkeypatch):
    Path("p.csv").write_text("kept")
    monkeypatch.setattr("os.access", lambda _, mode: mode != os.W_OK)  # Root may write anywhere.
    assert "p.csv: The file is read-only" in cli("predict m t.csv --out p.csv").err
    assert Path("p.csv").read_text() == "kept"


def test_a_workbook_may_be_larger_than_a_plain_zip_file_holds(cli, model, monkeypatch):
    monkeypatch.setattr("zipfile.ZIP64_LIMIT", 1000)
    assert cli("predict m t.csv --out p.xlsx").status == 0
    assert openpyxl.load_workbook("p.xlsx").active.max_row == 1 + len(buyers())
