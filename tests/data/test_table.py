import bz2
import csv
import datetime
import gzip
import io
import lzma

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from maxmargin import read_table
from maxmargin._data.conll import read_sentences

CLEAN = "town,area,people,port\nOslo,454.5,709037,yes\nBern,51.6,134506,no\nNice,1071.25,3486,yes\n"
EXPECTED = {
    "town": ["Oslo", "Bern", "Nice"],
    "area": [454.5, 51.6, 1071.25],
    "people": [709037, 134506, 3486],
    "port": ["yes", "no", "yes"],
}
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options).to_dict(as_series=False)

    return run


def workbook(corner=(0, 0), **sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for k, row in enumerate(rows):
                sheet.write_row(corner[0] + k, corner[1], row)
    return file.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "comma and space": CLEAN.replace(",", ", "),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "separator named on top": "sep=:\n" + CLEAN.replace(",", ":"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": '"' + CLEAN.rstrip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "empty columns at the sides": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "title": "Towns of Europe\n\n" + CLEAN,
    "padded title and date": "Towns,,,\nExported,2024-01-31,,\n" + CLEAN,
    "comments": "# made by hand, in 2024\n" + CLEAN,
    "footnote": CLEAN + "Source: the census,,,\n",
    "totals": CLEAN + "Total,1577.35,847029,\n",
    "header repeated": CLEAN.replace("Nice", HEADER + "\nNice"),
    "unseen marks from the web": CLEAN.replace("51.6", "\u200e51.6\u200b"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_is_laid_out(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


def test_a_row_that_is_only_called_total_is_data(read):
    assert read(CLEAN + "Total,3.5,20,no\n")["town"] == ["Oslo", "Bern", "Nice", "Total"]


def test_columns_without_a_header_are_numbered(read):
    numbered = {f"column_{k}": cells for k, cells in enumerate(EXPECTED.values(), 1)}
    assert read(BODY) == numbered
    assert read(CLEAN, header=False)["column_1"] == ["town", *EXPECTED["town"]]


def test_years_can_name_columns(read):
    assert list(read("kind,2022,2023\na,1.5,7\nb,2.5,3\n")) == ["kind", "2022", "2023"]
    assert read("Ann,1950,2020\nBob,1931,1999\n")["column_1"] == ["Ann", "Bob"]


def test_row_names_written_by_r_get_a_column(read):
    table = read('"x" "y"\n"7" 1.5 "a"\n"2" 2.5 "b"\n')
    assert table == {"column_1": [7, 2], "x": [1.5, 2.5], "y": ["a", "b"]}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.5", "12,345,678"], [1234.5, 12345678]),
        (["1.234,5", "12.345.678"], [1234.5, 12345678]),
        (["1 234,5", "2\xa0000"], [1234.5, 2000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.50", "(3.25)"], [1200.5, -3.25]),
        (["12,5 €", "\u22123 €"], [12.5, -3]),
        (["12.5%", "50%"], [0.125, 0.5]),
        (["1.5E+03", "+.5"], [1500, 0.5]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["NA", "?", "N/A", "", "-", "2"], [None] * 5 + [2]),
    ],
)
def test_formatted_numbers_keep_their_value(read, cells, numbers):
    assert read("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells), header=True)["x"] == numbers


@pytest.mark.parametrize(
    ("content", "by_point", "by_comma"),
    [
        ("x;y\n1,234;a\n5,678;b\n", [1234, 5678], [1.234, 5.678]),
        ("x;y\n1.234;a\n5.678;b\n", [1.234, 5.678], [1234, 5678]),
        ("x\ty\n2.500\ta\n800\tb\n", [2.5, 800], [2500, 800]),
    ],
)
def test_an_unclear_decimal_mark_is_asked_for(read, content, by_point, by_comma):
    with pytest.raises(ValueError, match=r'line 2: .* column "x" .*`decimal'):
        read(content)
    assert read(content, decimal=".")["x"] == by_point
    assert read(content, decimal=",")["x"] == by_comma


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("x;y\n1.234;0,5\n5.678;1,25\n") == {"x": [1234, 5678], "y": [0.5, 1.25]}


def test_quotes_hold_separators_quotes_and_line_ends(read):
    table = read('text,n\n"a, b",1\n"say ""hi""",2\n"two\nlines" ,3\n5" pipe,4\n')
    assert table["text"] == ["a, b", 'say "hi"', "two\nlines", '5" pipe']


def test_quotes_in_tab_separated_prose_are_text(read):
    assert read('n\ttext\n1\t"Well, he said\n2\tno" twice\n')["text"][0] == '"Well, he said'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        (HEADER, "line 1: .*header but no rows"),
        (CLEAN.replace("Bern", "Bern, BE"), "line 3: this row has 5 cells, but most have 4"),
        (CLEAN.replace("51.6,", ""), "line 3: this row has 3 cells"),
        ("x,y\n7,5,a\n2,25,b\n7,75,a\n", "line 1: this row has 2 cells, but most have 3"),
        (CLEAN.replace("Bern", '"Bern, BE'), "line 3: a quote opens"),
        ("x;y\n1,5;a\n2.5;b\n3,5;a\n", 'line 3: column "x" holds "2.5".*`decimal'),
        ("x,7,3\n1,2,3\n4,5,6\n", "line 1: .*`header=True` or `header=False`"),
        (CLEAN.replace("Bern", "Be\0rn"), "line 3: .*not a text file"),
        (gzip.compress(CLEAN.encode())[:-12], "cut off or damaged"),
        (b"PAR1\0\0\0", "Parquet file is damaged"),
        (b"PK\x03\x04\0\0", "no workbook, or a damaged one"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_faulty_table_is_refused_with_its_place_and_cause(read, content, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(content)


CHINESE = "姓名,性别,身高,体重\n张伟,男,175,70\n王芳,女,162,51\n"
WESTERN = "ville,état,coût\nZürich,fermé,3\nBesançon,ouvert,4\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[(CHINESE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "gb18030")],
        (WESTERN, "cp1252"),
        ("имя,пол,рост\nИван,муж,170\nАнна,жен,160\n", "cp1251"),  # noqa: RUF001
    ],
    ids=lambda value: value[:9].split(",")[0],
)
def test_words_come_back_as_written_in_any_encoding(read, text, encoding):
    header, *rows = csv.reader(io.StringIO(text))
    table = read(text.encode(encoding))
    assert list(table) == header
    assert table[header[1]] == [row[1] for row in rows]


def test_a_named_encoding_is_obeyed(read):
    assert read("x,y\n1,Łódź\n".encode("cp1250"), encoding="cp1250")["y"] == ["Łódź"]
    with pytest.raises(ValueError, match=r"line 1: .*not valid utf-8.*`encoding"):
        read(WESTERN.encode("cp1252"), encoding="utf-8")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_tables_are_read(read, suffix, module):
    assert read(module.compress(CLEAN.encode()), f"table.csv.{suffix}") == EXPECTED


def test_parquet_keeps_its_types_and_takes_no_text_options(read):
    columns, file = EXPECTED | {"code": ["01", "02", "03"]}, io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    assert read(file.getvalue(), "table.parquet") == columns
    with pytest.raises(ValueError, match="`sep` does not apply"):
        read(file.getvalue(), "table.parquet", sep=";")


def test_a_workbook_is_read_wherever_its_table_stands(read):
    content = workbook((2, 1), notes=[["See the next sheet"]], towns=[["Towns"], [], *ROWS])
    assert read(content, "table.xlsx") == EXPECTED


def test_a_workbook_keeps_every_digit_and_its_dates(read):
    numbers, days = [1.5e-12, 0.123456789012345], [datetime.date(2024, 2, k) for k in (1, 2)]
    table = read(workbook(data=[["x", "day"], *zip(numbers, days, strict=True)]), "table.xlsx")
    assert table["x"] == numbers
    assert [datetime.datetime.fromisoformat(day).date() for day in table["day"]] == days


def test_decimal_commas_typed_in_a_workbook_leave_its_real_numbers_alone(read):
    content = workbook(data=[["real", "typed"], [1.234, "1,5"], [5.678, "2,5"]])
    assert read(content, "table.xlsx") == {"real": [1.234, 5.678], "typed": [1.5, 2.5]}


def test_a_choice_of_sheets_is_asked_for(read):
    content = workbook(old=ROWS[:2], new=ROWS)
    with pytest.raises(ValueError, match=r"old, new.*`sheet"):
        read(content)
    with pytest.raises(ValueError, match="no sheet 'newer', only old, new"):
        read(content, sheet="newer")
    assert read(content, sheet="new") == read(content, sheet=2) == EXPECTED


PHRASES = st.text("ab é男,;|\t\"'\n", max_size=6).map("x{}y".format)
REALS = st.floats(allow_nan=False, allow_infinity=False)


@given(
    rows=st.lists(st.tuples(PHRASES, st.integers(-(2**62), 2**62), REALS), min_size=1, max_size=8),
    sep=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, sep, quoting, encoding):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=sep, quoting=quoting).writerows([("text", "n", "x"), *rows])
    assert read_table(path, decimal=".").rows() == rows


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("-DOCSTART- O\r\n\r\n# O\r\nup  B\r\n\r\n\r\nso O", [["#", "up"], ["so"]]),
        ("# newdoc\n# text = #1\n#\tO\n1\tB\n\n# the end\nso\tO\n", [["#", "1"], ["so"]]),
        ("New York\tB\nis\tO\nSan Jose\tB\n", [["New York", "is", "San Jose"]]),
    ],
)
def test_conll_tokens_are_told_from_comments_and_gaps(tmp_path, text, tokens):
    (tmp_path / "tagged.conll").write_bytes(text.encode())
    sentences = read_sentences(tmp_path / "tagged.conll").tokens
    assert [[word for word, _ in sentence] for sentence in sentences] == tokens


@pytest.mark.parametrize("end", ["", "\n", "\n\n"])
def test_two_stray_quotes_in_a_tsv_merge_no_rows(read, end):
    texts = ["fine", '"I love it', "dull", 'she said"', "good"]
    table = "text\tstars" + "".join(f"\n{text}\t{k}" for k, text in enumerate(texts))
    assert read(table + end)["text"] == texts
    assert read('text\tstars\n"two\nlines"\t1\none\t2' + end)["text"] == ["two\nlines", "one"]


def test_quoted_cells_keep_their_spaces_and_backslashes(read):
    spaced = 'text,y\n"He said ""hi"" , ok" ,p\n"b" ,q\n'
    assert read(spaced)["text"] == ['He said "hi" , ok', "b"]
    escaped = "text,y\n" + '"said \\"hi\\", x",p\n' * 5 + '"C:\\\\",q\n'
    assert read(escaped)["text"] == ['said "hi", x'] * 5 + ["C:\\"]


@pytest.mark.parametrize(("text", "others"), [("great tea", 1), ("win a free cash prize", 3)])
def test_unlabelled_texts_at_the_end_are_rows(read, text, others):
    header = "text" + "".join(f",label {k}" for k in range(others))
    rows = [f"{text}{k}" + (",yes" if k < 12 else ",") * others for k in range(20)]
    assert read("\n".join([header, *rows]))["text"] == [f"{text}{k}" for k in range(20)]


def test_rows_may_end_in_a_separator_where_the_header_does_not(read):
    assert read(HEADER + "\n" + BODY.replace("\n", ",\n")) == EXPECTED


@pytest.mark.parametrize("row", ["{grade},{size}", "{size},{grade}"])
def test_a_grade_called_average_is_no_mean(read, row):
    grades, sizes = ["good", "poor", "average"] * 4, [1, 2, 3] * 3 + [2, 1, 2]
    rows = zip(["grade", *grades], ["size", *sizes], strict=True)
    table = "\n".join(row.format(grade=grade, size=size) for grade, size in rows)
    assert read(table) == {"grade": grades, "size": sizes}


def test_a_missing_number_is_read_under_the_decimal_mark(read):
    assert read("a\n9.999\n2.51\n9999\n", missing=["9999"]) == {"a": [9.999, 2.51, None]}
    commas = "a;b\n-9,999;1\n2,51;2\n-9.999;3\n"
    assert read(commas, missing=["-9999"])["a"] == [-9.999, 2.51, None]


def test_naming_a_missing_value_keeps_the_other_words_of_a_parquet_file(read):
    pl.DataFrame({"region": ["NA", "-999", "EU"]}).write_parquet(file := io.BytesIO())
    assert read(file.getvalue(), missing=["-999"]) == {"region": ["NA", None, "EU"]}


def test_long_ids_keep_their_digits(read):
    ids = [89014103211118510720 + k for k in range(5)]
    assert read("id,y\n" + "".join(f"{own},p\n" for own in ids))["id"] == ids


@pytest.mark.parametrize("separator", [",", ", ", "\t", " "])
def test_arff_with_comments_and_awkward_names(read, separator):
    top = "@relation r\n@attribute 'a  b' {1,2}\n@attribute 'it\\'s' string\n@data\n"
    rows = f"% it's a note\n1{separator}'5 % off, now' % and another\n2{separator}q\n"
    assert read(top + rows) == {"a b": ["1", "2"], "it's": ["5 % off, now", "q"]}


def test_half_an_emoji_in_json(read):
    rows = '{"text": "cut \\ud83d"}\n{"text": "whole \\ud83d\\ude00"}\n'
    assert read(rows) == {"text": ["cut \ufffd", "whole \U0001f600"]}
