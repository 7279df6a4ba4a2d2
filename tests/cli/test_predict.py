"""What `predict` writes beside each answer, and in which files."""

import csv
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
