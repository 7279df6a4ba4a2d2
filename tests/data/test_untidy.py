"""A guess never costs a row or a column: the reading is right, or it stops and says why."""

import datetime
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from maxmargin import TableEncoder, read_table

pytestmark = pytest.mark.usefixtures("in_tmp")
SALES = [f"{['north', 'south'][k % 2]},{'SML'[k % 3]},{['yes', 'no'][k % 2]}" for k in range(30)]
BODIES = [f"{30 + k % 7},{160 + k},{60 + 2 * k},{k % 5}" for k in range(12)]


def read(*rows, **options):
    Path("t").write_bytes("".join(f"{row}\n" for row in rows).encode())
    return read_table("t", **options)


def first_feature(cells, name="c", **options):
    return TableEncoder(scale=False, **options).fit_transform({name: cells})[:, 0]


def summary(cells, name="c", **options):
    table = {name: cells, "other": np.arange(len(cells)) / 7}
    return TableEncoder(**options).fit(table).summary_[name]


@pytest.mark.parametrize(
    "rows",
    [
        ["age,height,weight,visits", *BODIES[:6], "34,72,3", *BODIES[6:]],
        ["region,size,sold", *SALES[:6], "north,yes", *SALES[6:]],
        [
            "region,size,sold,remark",
            *(f"{row}," for row in SALES[:6]),
            "far, north,S,yes,",
            *(f"{row},x" for row in SALES),
        ],
    ],
)
def test_a_row_whose_cells_have_slipped_is_refused(rows):
    with pytest.raises(ValueError, match="line 8: this row has"):
        read(*rows)


@pytest.mark.parametrize(("row", "last"), [("34,165,72", None), ("34,165,72,3,", 3)])
def test_a_row_of_another_length_that_fits_is_read(row, last):
    assert read("age,height,weight,visits", *BODIES, row, *BODIES).row(12) == (34, 165, 72, last)


@pytest.mark.parametrize(
    "more",
    [["Where?,How big?,Did it sell?", "{1},{2},{3}"], ["discrete,discrete,discrete", ",,class"]],
)
def test_more_rows_of_header_are_no_data(more, caplog):
    assert read("region,size,sold", *more, *SALES).equals(read("region,size,sold", *SALES))
    assert "line 3 holds units or a second header" in caplog.text


def test_a_row_of_units_may_have_dashes():
    assert len(read("age,height,weight,visits", ",cm,-,", *BODIES)) == len(BODIES)


def test_a_first_row_of_rare_values_is_data():
    assert len(read("region,size,sold", "east,XL,yes", *SALES)) == 31
    assert len(read("name,town", *(f"name {k},town {k // 2}" for k in range(1, 30)))) == 29


@pytest.mark.parametrize("blank", ["", ",,"])
def test_a_second_table_is_refused_and_a_blank_line_is_not(blank):
    with pytest.raises(ValueError, match="line 33: a second table"):
        read("region,size,sold", *SALES, blank, "store,floor,open", "central,ground,daily")
    assert len(read("region,size,sold", *SALES, blank, *SALES)) == 60


def test_a_preamble_may_be_as_wide_as_the_table():
    rows = ["seconds,reading", *(f"{k * 5},{k * 1.5}" for k in range(12))]
    assert read("Device,TX-200", "Site,lab 2", "", *rows).equals(read(*rows))


def test_wavelengths_are_a_header():
    cells = np.random.default_rng(0).random((20, 9)).round(3)
    header = ",".join(f"{400.5 + 1.7 * k:.1f}" for k in range(9))
    assert read(header, *(",".join(map(str, row)) for row in cells)).columns[0] == "400.5"


@pytest.mark.parametrize(
    ("last", "n_rows"),
    [("Total care,9,12", 4), ("Average Joe,3,", 4), ("Mary Ann,,", 4), ("#12,4,", 4),
     ("Total,9,12", 3), ("Source: our own records,,", 3)],
)  # fmt: skip
def test_the_last_row_is_kept_unless_it_is_plainly_no_data(last, n_rows):
    assert (
        len(read("name,price,units", "Mint gel,3,20", "Paste,4,10", "Brush,2,15", last)) == n_rows
    )


def test_one_column_of_times_is_not_split_at_the_space():
    rows = [f"2024-01-0{k} 09:00:00" for k in range(1, 9)]
    assert read("when", *rows)["when"].to_list() == rows


@pytest.mark.parametrize("nothing", ["$-", " $ -   ", "-", "\u2014"])
def test_a_dash_among_sums_of_money_is_zero(nothing):
    assert read("fee,n", "$5.50,1", f"{nothing},-", "$7,3").rows() == [(5.5, 1), (0, None), (7, 3)]
    assert first_feature(["$5.50", nothing, "$7"]).tolist() == [5.5, 0, 7]
    assert read("fee,n", "$5.50,1", "-,2", missing="-")["fee"].to_list() == [5.5, None]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_carriage_return_within_a_cell_stays_there(end):
    Path("t").write_bytes(end.join(["n,note", '1,"up\rdown"', "2,in\rout", "3,left", ""]).encode())
    assert read_table("t")["note"].to_list() == ["up\rdown", "in\rout", "left"]


def test_parts_come_in_the_order_of_their_numbers():
    Path("d").mkdir()
    for k in range(1, 12):
        Path(f"d/part-{k}.csv").write_text(f"row,x\n{k},0.5\n")
    assert read_table("d")["row"].to_list() == list(range(1, 12))


def test_formulas_need_their_values():
    rows = [["price", "twice"], *([k, f"=2*A{k}"] for k in range(2, 6))]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("none.xlsx")
    for name, factor in (("zeros.xlsx", 0), ("values.xlsx", 2)):
        with xlsxwriter.Workbook(name) as book:
            (sheet := book.add_worksheet()).write_row(0, 0, rows[0])
            for k, (price, formula) in enumerate(rows[1:], 1):
                sheet.write_number(k, 0, price)
                sheet.write_formula(k, 1, formula, value=factor * price)
    for name in ("none.xlsx", "zeros.xlsx"):
        with pytest.raises(ValueError, match="formula in cell B2"):
            read_table(name)
    assert read_table("values.xlsx")["twice"].to_list() == [4, 6, 8, 10]


def arff(kind, *rows):
    return read("@relation r", f"@attribute x {kind}", "@attribute y {yes,no}", "@data", *rows)


@pytest.mark.parametrize(
    ("kind", "rows", "expected"),
    [
        (
            "string",
            ["'a, b',yes", '"a, b",no', r"'50\% \'off\'\n.',no"],
            ["a, b", "a, b", "50% 'off'\n."],
        ),
        ("{NA,EU}", ["NA,yes", "?,no"], ["NA", None]),
        ("real", ["{0 1.5, 1 no}", "{}", "{0 ?}"], [1.5, 0, None]),
        ("{b,'a c'}", ["{0 'a c'}", "{1 no}"], ["a c", "b"]),
        ('date "yy-MM-dd"', ["24-01-15,yes", "?,no"], [datetime.datetime(2024, 1, 15), None]),
        (
            "date \"yyyy-MM-dd'T'HH:mm\"",
            ["2024-01-15T09:30,yes"],
            [datetime.datetime(2024, 1, 15, 9, 30)],
        ),
        ("date yyyy-MM", ["2024-02,yes"], [datetime.datetime(2024, 2, 1)]),
    ],
)
def test_arff_is_read_as_it_is_declared(kind, rows, expected):
    assert arff(kind, *rows)["x"].to_list() == expected


@pytest.mark.parametrize(
    ("row", "cause"), [("1,yes,{2}", "weight"), ("1", "1 values for 2"), ("{2 1}", "below 2")]
)
def test_a_row_of_arff_that_does_not_fit_is_refused(row, cause):
    with pytest.raises(ValueError, match=f"line 5: .*{cause}"):
        arff("real", row)


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["26:10:00", "0:00:30", "45:07", "1:23.5"], [94200, 30, 2707, 83.5]),
        (["1 days 00:05:00", "2 days, 1:00:00", "-1 days +23:55:00"], [86700, 176400, -300]),
        (["PT1H30M", "P1DT2S", "PT0.5S"], [5400, 86402, 0.5]),
        (
            ["1h 30m", "45 min", "2 hours, 5 minutes", "250ms", "1w"],
            [5400, 2700, 7500, 0.25, 604800],
        ),
    ],
)
def test_durations_are_seconds(cells, seconds):
    assert_allclose(first_feature(cells), seconds)


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        ([20240131, 20240201], ["2024-01-31", "2024-02-01"]),
        ([202312, 202401], ["2023-12-01", "2024-01-01"]),
        ([1704067200, 1704153600], ["2024-01-01", "2024-01-02"]),
        ([1704067200000, 1704153600000], ["2024-01-01", "2024-01-02"]),
        ([45292, 45293], ["2024-01-01", "2024-01-02"]),
        (["2024-Q1", "2024Q2", "Q4 2024"], ["2024-01-01", "2024-04-01", "2024-10-01"]),
        (["2024-W01", "2025-W01"], ["2024-01-01", "2024-12-30"]),
    ],
)
def test_dates_may_be_numbers_or_periods(cells, dates):
    assert_allclose(first_feature(cells, "order_date"), np.array(dates, "M8[D]").astype(int))


def test_large_numbers_are_not_dates_for_looking_like_them():
    assert summary([200105, 200110, 190001] * 4, "price").startswith("number")
    assert summary([1704067200, 1704153600] * 4, "bytes").startswith("number")


@pytest.mark.parametrize(
    "form", ["[np.float32({}), np.float32({})]", "{}, {}", "({}, {})", "{{{},{}}}",
             "array([{}, {}], dtype=float32)", "tensor([{}, {}], device='cuda:0')"],
)  # fmt: skip
def test_vectors_are_read_however_they_were_printed(form):
    vectors = np.random.default_rng(0).normal(size=(9, 2)).round(4)
    cells = [form.format(*row) for row in vectors]
    assert_allclose(TableEncoder(scale=False).fit_transform({"e": cells}), vectors)


def test_vectors_that_were_cut_short_are_refused():
    with pytest.raises(ValueError, match="cut short"):
        TableEncoder().fit({"e": list(map(str, np.random.default_rng(0).normal(size=(9, 1536))))})


@pytest.mark.parametrize("n_bits", [12, 64, 400])
def test_a_string_of_bits_is_a_vector(n_bits):
    bits = np.random.default_rng(0).integers(2, size=(20, n_bits))
    bits[:, 0] = 1
    frame = read("fp", *("".join(map(str, row)) for row in bits))
    assert_allclose(TableEncoder(scale=False).fit_transform(frame), bits)


@pytest.mark.parametrize(
    ("name", "cells", "is_kept"),
    [("age", range(20, 70), True), ("AgeYears", range(150), True), ("dose_mg", range(1, 40), True),
     ("x", range(20, 70), True), ("n", range(1, 40), False), ("customer", range(1001, 1201), False),
     ("page_id", [7, 90, 14, 55, 3], False), ("ticket", [f"T{k % 70}" for k in range(100)], True)],
)  # fmt: skip
def test_only_a_plain_id_is_left_out(name, cells, is_kept):
    assert summary(list(cells), name).startswith("left out") != is_kept


@pytest.mark.parametrize(
    ("cells", "ignore_case", "n_levels"),
    [
        (["AA", "Aa", "aa", "aa "], None, 3),
        (["hid", "hId"], None, 2),
        (["a", "A", "y", "Y"], None, 4),
        (["Yes", "yes", "YES", "no", "No"], None, 2),
        (["New York", "NEW YORK", "new york"], None, 1),
        (["AA", "Aa"], True, 1),
        (["Polish", "polish"], False, 2),
    ],
)
def test_case_counts_unless_it_is_plainly_careless(cells, ignore_case, n_levels):
    X = TableEncoder(ignore_case=ignore_case).fit_transform({"c": cells * 9})
    assert X.shape[1] == len(np.unique(X, axis=0)) == n_levels


def test_numbers_among_many_error_texts_are_numbers():
    cells = ["timed out" if k % 5 < 3 else str(k / 7) for k in range(100)]
    with pytest.raises(ValueError, match='holds "timed out"'):
        TableEncoder().fit({"c": cells})
    assert summary(cells, missing="timed out").startswith("number")


def test_a_number_that_is_too_large_is_not_called_infinite():
    with pytest.raises(ValueError, match="numbers of at most"):
        TableEncoder().fit({"c": [1.0, 8e162]})


@given(
    st.lists(st.sampled_from([-9999.0, -999.0, 500.0, 1e9]), min_size=1, max_size=4),
    st.integers(50, 3000),
)
def test_far_off_values_leave_the_others_their_scale(far, n_rows):
    usual = np.random.default_rng(n_rows).normal(50, 10, n_rows)
    X = TableEncoder().fit_transform({"c": np.append(usual, far)})
    assert 0.7 < X[:n_rows, 0].std() <= 1
    assert not X[:n_rows, 1:].any()
    assert len(np.unique(X[n_rows:], axis=0)) == len(set(far))


def test_a_long_tail_is_not_far_off():
    skewed = np.random.default_rng(0).lognormal(size=200_000)
    assert TableEncoder().fit_transform({"c": skewed}).shape[1] == 1


@pytest.mark.parametrize("name", ["when", "year"])
def test_later_times_count_as_the_last_unless_a_trend_is_wanted(name):
    cells = [f"2024-01-01 0{k}:00" for k in range(6)] if name == "when" else list(range(2018, 2024))
    for extrapolate in (False, True):
        encoder = TableEncoder(extrapolate=extrapolate).fit({name: cells[:4]})
        last, later = encoder.transform({name: cells[3:5]})[:, 0]
        assert (later > last) == extrapolate


def test_a_held_value_that_is_far_off_gets_a_warning():
    with pytest.warns(UserWarning, match="counts as the nearer end"):
        TableEncoder().fit({"year": [2020, 2021]}).transform({"year": [2030]})


def test_a_counter_is_held_as_a_date_is_but_a_sorted_measure_is_not():
    assert "not extrapolated" in summary(np.arange(50) / 4)
    assert "not extrapolated" not in summary(np.sort(np.random.default_rng(0).normal(size=50)))


PARTS = [f"item {k},{10 + k},{k % 4 + 1}" for k in range(12)]  # They add up to 186 and 30.


@pytest.mark.parametrize(
    "rows",
    [
        [*PARTS, "Razem,186,30"],
        ["All,186,30", *PARTS],
        [*PARTS, "Overall,186,2.5"],
        [*PARTS, "Total,145,23"],
        [*PARTS, "Average,15.5,2.5", "Std Dev,3.6,1.2", "CV%,23,47"],
        [*PARTS, "Mean,15.5,2.5", "SD,3.6,1.2", "n,12,12"],
        [*PARTS[:4], "Carried forward,46,10", "Brought forward,46,10", *PARTS[4:]],
        ["1,2,3,4", *(f"{row},x" for row in PARTS)],
    ],
)
def test_rows_that_sum_up_or_number_the_columns_are_no_data(rows):
    assert len(read("name,a,b" + ",c" * (rows[0][0] == "1"), *rows)) == len(PARTS)


@pytest.mark.parametrize("last", ["Max,21,4", "big order,900,30"])
def test_a_large_last_row_is_data(last):
    assert len(read("name,a,b", *PARTS, last)) == len(PARTS) + 1


def test_a_header_that_comes_again_in_another_order_is_refused():
    with pytest.raises(ValueError, match="line 14: the header comes again"):
        read("name,a,b", *PARTS, "name,b,a", *PARTS)


@pytest.mark.parametrize("cells", [["$5", "$7", "¥6"], ["5%", "7%", "6"]])
def test_a_column_of_several_units_is_refused(cells):
    with pytest.raises(ValueError, match=f'line 4: column "c" holds "{cells[2]}"'):
        read("c,n", *(f"{cell},1" for cell in cells))
    with pytest.raises(ValueError, match="Row 2"):
        first_feature(cells)


def test_a_workbook_may_have_decimal_commas_beside_true_numbers():
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1.25, 1], ["90,5", 2], [2.125, 3]):
        book.active.append(row)
    book.save("t.xlsx")
    assert read_table("t.xlsx", decimal=",")["a"].to_list() == [1.25, 90.5, 2.125]


@pytest.mark.parametrize("years", [(1925, 2014), (1940, 1997), (1995, 2030), (2019, 2024)])
def test_years_of_two_digits_stay_in_one_run(years):
    dates = pd.date_range(f"{years[0]}-01-25", f"{years[1]}-12-01", periods=99).floor("D")
    assert_allclose(first_feature(dates.strftime("%d/%m/%y")), dates.to_numpy("M8[D]").astype(int))


def test_training_settles_the_century_of_later_years():
    encoder = TableEncoder(scale=False).fit({"c": ["25/01/1940", "25/01/1997"]})
    assert encoder.transform({"c": ["01/01/50"]})[0, 0] == -7305


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"24-0{k % 9 + 1}-{k + 10}" for k in range(19)], "start with their year"),
        ([f"{k}.5 {['g', 'kg'][k % 2]}" for k in range(30)], "several units"),
        ([f"{k}. Mär 2024" for k in range(1, 30)], "not in English"),
    ],
)
def test_a_column_that_cannot_be_read_is_not_taken_for_an_id(cells, cause):
    with pytest.raises(ValueError, match=cause):
        summary(cells)


@pytest.mark.parametrize(
    ("cells", "role"),
    [
        ([f"{110 + k}/{70 + k}" for k in range(30)], "vector of 2"),
        (pd.date_range("2019", periods=30, freq="MS").strftime("%b-%y"), "date"),
        (["north", "south", "east", "west", *[None] * 40], "category"),
        (
            [
                ";".join(
                    np.compress(
                        [k & 1, k & 2, k & 4, k & 8, k & 16], ["App", "Web", "Chat", "Mail", "Fax"]
                    )
                )
                for k in range(1, 32)
            ]
            * 3,
            "text",
        ),
        (["1899-12-31 04:10:00", "1900-01-01 09:20:00"], "duration"),
    ],
)
def test_what_only_looks_like_a_name_is_kept(cells, role):
    assert summary(cells).startswith(role)


@pytest.mark.parametrize(("old", "new"), [("35:00", "35:00:00"), ("35:00:00", "35:00")])
def test_hours_are_never_taken_for_minutes(old, new):
    with pytest.raises(ValueError, match="durations like"):
        TableEncoder().fit({"c": [old, old.replace("5", "6")]}).transform({"c": [new]})


@pytest.mark.parametrize("cells", [[1.5, 2.5], [1, 2], ["a", "b"], ["2024-01-31", "2024-02-28"]])
def test_a_gap_gets_a_warning_unless_training_had_some(cells):
    new = pl.DataFrame({"c": [cells[0], None]})
    with pytest.warns(UserWarning, match="no value in 1 row"):
        TableEncoder().fit({"c": cells * 3}).transform(new)
    with warnings.catch_warnings(action="error"):
        TableEncoder().fit(pl.DataFrame({"c": [*cells, None] * 3})).transform(new)


def test_an_opendocument_sheet_is_read_though_its_merged_cells_are_not():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{(2 * cell).format(*row)}</table:table-row>"
        for row in ("ab", "12", "34")
    )
    with zipfile.ZipFile("t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        book.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    assert read_table("t.ods").rows() == [(1, 2), (3, 4)]


def test_a_large_first_row_counts_towards_the_total():
    assert len(read("name,a,b", "big order,900,70", *PARTS, "Total of all,1086,100")) == 13


@pytest.mark.parametrize("label", ["", "{}", "{} Ergebnis", "{} (all)"])
def test_subtotals_are_known_by_their_sums(label):
    rng, rows = np.random.default_rng(0), ["region,vendor,units,paid"]
    for region in ("North", "South", "West"):
        parts = rng.integers(1, 500, (9, 2))
        rows += [f"{region},{['Total', 'Shell'][k % 2]},{a},{b}" for k, (a, b) in enumerate(parts)]
        rows.append("{},,{},{}".format(label.format(region), *parts.sum(axis=0)))
    assert len(read(*rows)) == 27


@pytest.mark.parametrize(
    "counts",
    [[1, 1, 2, 2, 1, 3, *[2, 5, 9] * 6], [1, 2, 3] * 9, [1, 0] * 20, [1, 2, 3, 2, 2, 4] * 5],
)
def test_counts_that_happen_to_add_up_are_no_subtotals(counts):
    assert len(read("plot,nests", *(f"p{k},{n}" for k, n in enumerate(counts)))) == len(counts)


def workbook(name, rows, formats=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for k, code in enumerate(formats):
        book.active.cell(k + 2, 1).number_format = code
    book.save(name)
    return name


@pytest.mark.parametrize(
    ("old", "new", "scale", "is_alike"),
    [
        ("General", "0%", 0.01, False),
        ('"$"#,##0.00', "#,##0.00 [$€-407]", 1, False),
        ('"$"#,##0.00', "[$$-409]0", 1, True),
        ("General", '0"%"', 1, True),
        ("General", "[$-409]0.0", 1, True),
    ],
)
def test_a_cells_format_gives_its_unit(old, new, scale, is_alike, cli):
    for name, code, factor in (("a.xlsx", old, 1), ("b.xlsx", new, scale)):
        rows = [(factor * (k * 7 % 40 - 3.5), k * 7 % 40) for k in range(40)]
        workbook(name, [("x", "y"), *rows], [code] * 40)
    assert read_table("b.xlsx")["x"][0] == pytest.approx(-3.5 * scale)
    cli("train a.xlsx --target y --task regress --out m")
    found = cli("predict m b.xlsx")
    assert found.status == 0 if is_alike else "Write it alike" in found.err


def test_groups_above_repeated_names_may_not_change_places(cli):
    rows = [(k % 7, k % 5, k * 3 % 11, k % 3, k * 3 % 11 - k % 7) for k in range(60)]
    for name, (first, second) in (("a.xlsx", ("Before", "After")), ("b.xlsx", ("After", "Before"))):
        workbook(name, [(first, None, second), ("Sys", "Dia", "Sys", "Dia", "y"), *rows])
    cli("train a.xlsx --target y --task regress --out m")
    assert len(cli("predict m a.xlsx").column) == 60
    assert "but training's was in" in cli("predict m b.xlsx").err


def test_a_model_finds_the_lower_row_of_its_header(cli):
    rows = [(k % 7, k % 5, k * 3 % 11, k % 3, k % 7 + k % 3) for k in range(60)]
    header = [("Age", "Ward", "Labs", None, "y"), ("Age", "Ward", "HbA1c", "CRP", "y")]
    workbook("a.xlsx", [*header, *rows])
    cli("train a.xlsx --target y --task regress --skip-rows 1 --out m")
    assert len(cli("predict m a.xlsx").column) == 60


def test_dates_that_a_spreadsheet_has_half_converted_are_refused():
    days = [datetime.datetime(2024, 1, 1) + datetime.timedelta(k) for k in range(60)]
    cells = [d.replace(month=d.day, day=d.month) if d.day <= 12 else f"{d:%d/%m/%Y}" for d in days]
    with pytest.raises(ValueError, match=r"line 14.*swapped"):
        read_table(workbook("a.xlsx", [("day", "y"), *zip(cells, range(60), strict=True)]))
