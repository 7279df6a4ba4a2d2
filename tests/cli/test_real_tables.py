"""Tables as people keep them. Each must give the clean table's model, or a message that helps."""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import maxmargin

ROWS = [(50 + 3 * k, ["Leeds", "York"][k % 2], ["no", "yes"][k >= 6]) for k in range(12)]
NAMES = ("weight", "city", "sick")
TRAIN = "train t --target sick --json"


def lines(form="{},{},{}", rows=ROWS):
    return "".join(form.format(*row) + "\n" for row in rows)


HEADER = lines(rows=[NAMES])
CLEAN = HEADER + lines()
ARFF = (
    "% sickness\n@RELATION r\n@attribute weight numeric\n@attribute 'city' {Leeds, York}\n"
    "@attribute sick {no,yes}\n\n@data\n"
)


def write(text, name="t", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))


@pytest.fixture
def clean(cli):
    """The clean table's objective and predictions. Its model is in the file m."""
    write(CLEAN)
    return cli(TRAIN, "--out", "m").json["objective"], cli("predict m t").out


def assert_as_clean(cli, clean, path="t"):
    trained = cli("train --target sick --json", path)
    assert trained.json["objective"] == pytest.approx(clean[0], rel=1e-9)
    assert cli("predict m", path).out.replace("\n,\n", "\n") == clean[1]  # A skipped row is blank.
    assert cli("evaluate m --json", path).json["n_rows"] == len(ROWS)
    return trained.err


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Patients,,\n,,\n" + CLEAN, "line 1 is not part of the table"),
        (CLEAN + "Source: the ward's own records\n", "line 14 is not part of the table"),
        (HEADER + "(kg),,\n" + lines(), "line 2 holds units"),
        (HEADER + lines(rows=ROWS[:6]) + HEADER + lines(rows=ROWS[6:]), "line 8 repeats"),
        ("ward," + HEADER + lines("w{0},{0},{1},{2}") + "Total,798,,\n", "line 14 holds totals"),
        (CLEAN + "798,,\n", "line 14 holds totals"),
        (CLEAN + "798,Total,no\n", "line 14 holds totals"),
        (HEADER + "-,,\n" + lines(), "line 2 holds units"),
        (HEADER + lines("{},'{}','{}'"), ""),
        (lines('{{"weight": {}, "city": "{}", "sick": "{}"}}'), ""),
        (json.dumps([dict(zip(NAMES, row, strict=True)) for row in ROWS], indent=1), ""),
        (ARFF + lines("{},'{}',{}"), ""),
    ],
    ids=[
        "title", "footnote", "units", "header again", "totals", "bare sum", "late label", "dashes",
        "single quotes", "JSON Lines", "JSON", "ARFF",
    ],
)  # fmt: skip
def test_a_table_with_more_than_its_rows_gives_the_clean_result(cli, clean, text, note):
    write(text)
    assert note in assert_as_clean(cli, clean)


def test_an_archive_and_a_folder_of_parts_are_read(cli, clean):
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.writestr("data/t.csv", CLEAN)
        archive.writestr("__MACOSX/._t.csv", "\0")
    assert_as_clean(cli, clean, "t.zip")
    Path("spark").mkdir()
    for k, rows in enumerate([ROWS[:5], [], ROWS[5:]]):
        write(HEADER + lines(rows=rows), f"spark/part-0000{k}.csv")
    write("", "spark/_SUCCESS")
    assert_as_clean(cli, clean, "spark")


def test_standard_input_is_read(cli, clean, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_as_clean(cli, clean, "-")


def test_a_workbook_is_read_as_it_looks(cli, clean):
    book = openpyxl.Workbook()
    book.active.append(["old", "notes"])
    book.active.sheet_state = "hidden"
    sheet, rows = book.create_sheet(), sorted(ROWS, key=lambda row: row[2])
    for row in [["Patients"], NAMES, *rows]:
        sheet.append(row)
    sheet.merge_cells("C3:C8")
    book.save("t.xlsx")
    assert "merged cells" in assert_as_clean(cli, clean, "t.xlsx")


def test_the_index_that_pandas_stores_is_no_column(cli, clean):
    pd.DataFrame(ROWS, columns=NAMES, index=[7, 3] * 6).to_parquet("t.parquet")
    assert cli("train t.parquet --target last --json").json["objective"] == clean[0]


def test_a_model_from_a_file_without_a_header_takes_any_format(cli, clean):
    write(lines())
    cli("train t --target last --out m")
    pd.DataFrame(ROWS, columns=NAMES).to_parquet("t.parquet")
    assert cli("predict m t.parquet").out == cli("predict m t").out == clean[1]


def test_skip_rows_settles_where_the_table_starts(cli, clean):
    write("ward,beds,open\n3,12,1\n" + CLEAN)
    assert cli(TRAIN, "--skip-rows", 2).json["objective"] == clean[0]
    assert cli("predict m t --skip-rows 2").out == clean[1]


def test_a_model_remembers_its_decimal_mark(cli):
    write("income;y\n" + "".join(f"{40 + 5 * k}.{k:03},50;{k >= 6}\n" for k in range(12)))
    cli("train t --target y --out m")
    write("income;x\n75.125;1\n")
    assert (result := cli("predict m t")).column == ["True"]
    assert "read as 75125" in result.err
    assert cli("predict m t --decimal .").column == ["False"]


def test_a_model_remembers_its_unit(cli, clean):
    write(HEADER + lines("{} kg,{},{}"))
    assert cli(TRAIN, "--out", "m").json["objective"] == pytest.approx(clean[0])
    write('weight,city\n55kg,York\n80,York\n"1,050 KG",York\n')
    assert cli("predict m t --decimal .").column == ["no", "yes", "yes"]
    assert cli("predict m t --decimal ,").column == ["no", "yes", "no"]
    write("weight,city\n120 lb,York\n")
    assert 'line 2: column "weight" holds "120 lb", but it is a column of numbers in kg' in (
        cli("predict m t").err
    )


def test_a_model_remembers_what_means_no_value(cli):
    write(CLEAN.replace("53,", ",").replace("56,Leeds", "56,"))
    expected = cli(TRAIN, "--out", "m").json["objective"], cli("predict m t").out
    write(CLEAN.replace("53,", "-999.0,").replace("56,Leeds", "56,unknown"))
    assert "--missing -999" in cli(TRAIN).err
    found = cli(TRAIN, "--out", "m", "--missing", -999, "--missing", "unknown").json["objective"]
    assert (found, cli("predict m t").out) == expected


def test_a_word_among_numbers_names_the_flag_that_settles_it(cli, clean):
    write(CLEAN.replace("53,", "<0.5,"))
    for command in (TRAIN, "predict m t"):
        assert "--missing '<0.5'" in cli(command).err
        assert cli(command, "--missing", "<0.5").status == 0


def test_na_can_be_a_value(cli):
    write(CLEAN.replace("yes", "NA").replace("York", "NA"))
    assert "--missing ''" in cli(TRAIN).err
    facts = cli(TRAIN, "--out", "m", "--missing", "").json
    assert facts["classes"] == ["NA", "no"]
    assert facts["columns"]["city"] == "category (Leeds, NA)"
    assert cli("evaluate m t --json").json["accuracy"] == 1


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (CLEAN.replace("city", "weight"), 'is read as "weight_2"'),
        (CLEAN.replace("53,", "#DIV/0!,"), 'spreadsheet errors, such as "#DIV/0!" on line 3'),
        (CLEAN.replace("sick", "sick,note").replace("50,Leeds,no", "50,Leeds,no,ok"), "ends early"),
    ],
)
def test_a_flawed_table_is_read_with_a_note(cli, text, note):
    write(text)
    assert (result := cli(TRAIN)).json["n_rows"] == len(ROWS)
    assert note in result.err


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["1", "3", '"1,3"', '"2,4"', "4", '"3,4"'], '"1,3" may be two answers'),
        (["1", "3", '"1,3"', '"2,4"', "4", '"1,2,3"'], '"1,2,3" is several answers'),
        (["0%", "0%", "0%", "0%", "0%", "1 - 10%"], '"1 - 10%" is a band'),
        (["01067", "02134", "10115", "80331", "10115", "80331"], "its numbers are codes"),
    ],
)
def test_numerals_that_are_no_numbers_are_a_category_with_a_note(cli, cells, reason):
    write("c,sick\n" + "".join(f"{cell},{k % 2}\n" for k, cell in enumerate(cells)) * 5)
    assert f'column "c" is read as a category, since {reason}' in cli(TRAIN).err


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["España", "Crème"]),
        ("cp1252", ["£5 note", "coin"]),
        ("cp1251", ["Москва", "Новосибирск"]),
        ("cp1254", ["İstanbul'da", "Şanlıurfa"]),  # noqa: RUF001
        ("euc-kr", ["서울특별시", "부산광역시"]),
    ],
)
def test_an_old_encoding_is_detected_and_shown(cli, encoding, words):
    write(CLEAN.replace("Leeds", words[0]).replace("York", words[1]), encoding=encoding)
    result = cli(TRAIN, "--out", "m")
    assert all(word in result.json["columns"]["city"] for word in words)
    assert "--encoding" in result.err
    write(f"weight,city\n50,{words[0]}\n", encoding=encoding)
    assert cli("predict m t").err == ""


@pytest.mark.parametrize("first", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("later", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_later_file_may_be_saved_in_another_way(cli, clean, first, later):
    text = CLEAN.replace("Leeds", "Zürich")
    write(text, encoding=first)
    cli(TRAIN, "--out", "m")
    write(text.upper().replace(",", ";").replace("\n", "\r\n"), encoding=later)
    scores = [pd.read_csv(io.StringIO(out))["score"] for out in (cli("predict m t").out, clean[1])]
    assert np.allclose(*scores)


def test_a_model_remembers_an_encoding_that_was_named(cli):
    write(CLEAN.replace("Leeds", "Łódź"), encoding="cp1250")
    assert "Łódź" in cli(TRAIN, "--out", "m", "--encoding", "cp1250").json["columns"]["city"]
    assert "Łódź" in cli("predict m t --keep city").out


def test_one_late_accent_in_utf8_stays_right(in_tmp):
    write(CLEAN + lines() * 20_000 + "90,Zürich,yes\n")
    assert maxmargin.read_table("t")["city"][-1] == "Zürich"


def test_redirected_output_is_utf8_whatever_the_locale(cli):
    write(CLEAN.replace("yes", "是").replace("no", "否"))
    cli(TRAIN, "--out", "m")
    command = [sys.executable, "-m", "maxmargin", "predict", "m", "t"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "是" in subprocess.check_output(command, env=environment).decode()


def test_vectors_in_parquet_are_features_and_can_come_as_text(cli):
    vectors = np.random.default_rng(0).normal(size=(40, 3))
    frame = pl.DataFrame({"e": vectors.tolist(), "sick": vectors[:, 1] > 0})
    frame.write_parquet("t")
    facts = cli(TRAIN, "--out", "m", "-C", 100, "--report", "r.html").json
    assert (facts["n_features"], facts["metrics"]["accuracy"]) == (3, 1)
    cli("predict m t --keep e --explain 1 --out kept.csv")
    assert cli("predict m kept.csv").out == cli("predict m t").out
