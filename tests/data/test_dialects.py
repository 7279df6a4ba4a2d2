"""Writes tables in random dialects, and reads them back."""

import csv
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maxmargin import read_table

WORDS = {
    "utf-8": ["Łódź", "北京", "Crème brûlée"],
    "utf-8-sig": ["Łódź", "北京", "Crème brûlée"],
    "utf-16": ["Łódź", "北京", "Crème brûlée"],
    "cp1252": ["España", "Müller", "Crème brûlée"],
    "cp1251": ["Москва", "Новосибирск", "Нижний Новгород"],
    "gb18030": ["北京市朝阳区", "上海市浦东新区", "广东省深圳市"],
}
AWKWARD = ["a, b", "x;y", 'say "hi"', "it's", "two\nlines", "a|b", "plain", "St. John's"]

dialects = st.fixed_dictionaries(
    {
        "sep": st.sampled_from(",;\t|"),
        "decimal": st.sampled_from(".,"),
        "encoding": st.sampled_from(list(WORDS)),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "gap": st.sampled_from(["", "NA", "n/a", "NULL"]),
        "title": st.sampled_from([[], [["Survey of 2024"]], [["Survey, final"], []]]),
        "is_padded": st.booleans(),
        "has_empty_rows": st.booleans(),
        "has_totals": st.booleans(),
        "packing": st.sampled_from([None, "gzip", "zip"]),
    }
)


def random_table(seed, encoding):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(8, 40))
    columns = {
        "place": rng.choice(WORDS[encoding], n_rows).tolist(),
        "size": [None if rng.random() < 0.1 else v for v in rng.normal(9, 20, n_rows).round(2)],
        "count": rng.integers(1, 900, n_rows).tolist(),
        "remark": rng.choice(rng.permutation(AWKWARD)[: rng.integers(1, 4)], n_rows).tolist(),
    }
    return {name: columns[name] for name in ["place", *rng.permutation(list(columns)[1:]).tolist()]}


def written(table, dialect):
    def spelt(value):
        if isinstance(value, float):
            return f"{value:.2f}".replace(".", dialect["decimal"])
        return dialect["gap"] if value is None else value

    rows = [list(map(spelt, row)) for row in zip(*table.values(), strict=True)]
    if dialect["has_empty_rows"]:
        rows[3:3] = [[]]
    if dialect["has_totals"]:
        sums = {name: sum(filter(None, table[name])) for name in ("size", "count")}
        rows.append([spelt((sums | {"place": "Total"}).get(name, "")) for name in table])
    rows = [*dialect["title"], list(table), *rows, *[[]] * dialect["has_empty_rows"]]
    width, text = len(table) * dialect["is_padded"], io.StringIO()
    csv.writer(text, delimiter=dialect["sep"], quoting=dialect["quoting"]).writerows(
        row + [""] * (width - len(row)) for row in rows
    )
    content = text.getvalue().replace("\r\n", dialect["line_end"]).encode(dialect["encoding"])
    if dialect["packing"] == "zip":
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("table.csv", content)
        return packed.getvalue()
    return gzip.compress(content) if dialect["packing"] else content


@pytest.mark.usefixtures("in_tmp")
@settings(max_examples=6 * settings().max_examples)
@given(seed=st.integers(0, 10**6), dialect=dialects)
def test_a_table_reads_the_same_in_any_dialect(seed, dialect):
    table = random_table(seed, dialect["encoding"])
    Path("table").write_bytes(written(table, dialect))
    assert read_table("table").to_dict(as_series=False) == table
