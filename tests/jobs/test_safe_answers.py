"""A job's answers mean what a person would take them to mean."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from maxmargin import evaluate, explain, load, read_svmlight, save, train
from tests.jobs.tables import buyers

pytestmark = pytest.mark.usefixtures("in_tmp")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def answers(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))
    return name


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(
        st.integers(1, 99) | st.sampled_from(["empty", "header"]), min_size=1, max_size=12
    ),
    note=st.sampled_from([None, "", "Total care", "a, b", "two\nlines", "up\rdown"]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_predict_answers_each_row_in_its_place(cli, rows, note, end):
    if not Path("m").exists():
        train(
            pl.DataFrame({"x": np.arange(50) * 2.01, "y": np.arange(50) * 4.02}),
            target="y",
            C=99,
            out="m",
        )
    rows, header = [*rows, 50], ["x"] if note is None else ["note", "x"]
    odd = {"empty": [""] * len(header) if note is not None else [], "header": header}
    with Path("new.csv").open("w", newline="") as file:
        cells = (
            odd.get(row, [note, row + 0.5][-len(header) :] if row not in odd else None)
            for row in rows
        )
        csv.writer(file, lineterminator=end).writerows([header, *cells])
    found = answers(cli("predict m new.csv"))["prediction"]
    assert_allclose(found, [np.nan if row in odd else 2 * row + 1 for row in rows], atol=0.5)


@pytest.mark.parametrize("sought", ["churn", "unhappy"])
def test_scores_and_parts_rise_with_the_sought_class(cli, rng, sought):
    x = rng.normal(size=100)
    pl.DataFrame({"x": x, "y": np.where(x > 0.8, sought, "stay")}).write_csv("t.csv")
    cli("train t.csv --target y --out m")
    rows = answers(cli("predict m t.csv --explain 1"))
    assert ((rows.score > 0) == (rows.prediction == sought)).all()
    assert np.corrcoef(rows.part_1, x)[0, 1] > 0.99
    assert_allclose(explain("m", "t.csv").sum_horizontal(), rows.score)


def test_predict_says_why_a_label_is_not_the_likeliest(cli):
    buyers(share=0.1, noise=300).write_csv("t.csv")
    cli("train t.csv --target buys --probability --out plain")
    cli("train t.csv --target buys --class-weight balanced --class-prior observed --out weighted")
    assert "likeliest" not in cli("predict plain t.csv").err
    assert "follow class weights" in cli("predict weighted t.csv").err


def houses(rng):
    area = rng.uniform(20, 200, 200)
    return pl.DataFrame({"area": area, "price": np.exp(9 + area / 40 + rng.normal(0, 0.2, 200))})


def test_an_amount_is_never_negative(cli, rng):
    table = houses(rng)
    train(table, target="price", out="m")
    free = train(table, target="price", floor=False).predict(table)
    assert free.min() < 0
    assert_allclose(load("m").predict(table), np.maximum(free, 0))
    assert train(table.with_columns(pl.col("price") - 1e5), target="price").predict(table).min() < 0
    assert "--no-floor" in cli("export m --to liblinear --out x").err


def test_each_error_has_its_own_best_baseline(rng):
    baseline = train(table := houses(rng), target="price").result_.baseline
    price = table["price"]
    assert -baseline["neg_mean_absolute_error"] == pytest.approx(
        (price - price.median()).abs().mean()
    )
    assert -baseline["neg_root_mean_squared_error"] == pytest.approx(price.std(ddof=0))


@pytest.mark.parametrize("how", [{"cv": 5}, {"holdout": 0.5}, {"tune": True}])
@pytest.mark.parametrize("form", ["table", "svmlight"])
def test_copies_of_a_row_stay_in_one_fold(rng, how, form, caplog):
    X, y = (
        np.tile(rng.normal(size=(150, 10)).round(2), (3, 1)),
        np.tile(rng.integers(2, size=150), 3),
    )
    data, target = pl.DataFrame(X).with_columns(y=y).with_row_index("id"), {"target": "y"}
    if form == "svmlight":
        lines = (
            f"{b} " + " ".join(f"{k}:{v}" for k, v in enumerate(a, 1))
            for a, b in zip(X, y, strict=True)
        )
        data, target = write("t.svm", lines), {}
    assert train(data, kernel="rbf", gamma=1, **target, **how).result_.metrics["accuracy"] < 0.65
    assert "300 such rows" in caplog.text


def test_rows_that_are_equal_by_chance_are_no_copies(rng, caplog):
    a, b = rng.choice(list("pqrs"), (2, 60))
    table = pl.DataFrame({"a": a, "b": b, "y": (a < "r") == (b < "r")})
    assert train(table, target="y", kernel="rbf", C=9, cv=5).result_.metrics["accuracy"] > 0.9
    assert "copies" not in caplog.text


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_rows", [40, 100, 1000])
def test_anomalies_hide_neither_themselves_nor_each_other(seed, n_rows):
    X = np.random.default_rng(seed).normal(50, 10, (n_rows, 3))
    X[7, 0], X[20, 0], X[30] = 50_000, 500, 50
    (flagged,) = np.nonzero(train(table := pl.DataFrame(X), task="anomaly").predict(table) < 0)
    assert {7, 20} <= set(flagged)
    assert 30 not in flagged
    assert len(flagged) == n_rows // 20


def hourly(rng, n_rows):
    a, b = rng.normal(size=(2, n_rows))
    times = pd.date_range("2024-01-01", periods=n_rows, freq="h").astype(str)
    return pd.DataFrame({"when": times, "a": a, "b": b, "site": rng.choice(["x", "y"], n_rows)})


@pytest.mark.filterwarnings("ignore:Column")
def test_to_be_later_is_no_anomaly_but_to_be_unseen_is(rng):
    model = train((rows := hourly(rng, 800))[:400], task="anomaly")
    assert (model.predict(rows[400:]) < 0).mean() < 0.15
    assert (model.predict(rows[400:].assign(site="z")) < 0).all()
    assert (model.predict(rows[400:].assign(when="1999-01-01")) < 0).all()


@pytest.mark.filterwarnings("ignore:Column")
def test_a_kernel_works_on_later_rows_and_a_line_follows_its_trend(rng):
    rows = hourly(rng, 1200)
    ring, trend = rows.assign(y=rows.a**2 + rows.b**2 > 1.4), rows.assign(y=np.arange(1200) / 7)
    assert (
        train(ring[:400], target="y", kernel="rbf", test=ring[800:]).result_.metrics["accuracy"]
        > 0.85
    )
    assert train(trend[:400], target="y", test=trend[800:]).result_.metrics["r2"] > 0.95


def test_a_column_that_is_filled_for_one_class_is_a_leak(rng):
    table = buyers(share=0.3)
    is_filled = (table["buys"] == "yes").to_numpy() & (rng.random(400) < 0.6)
    for gaps, n_warnings in ((is_filled, 1), (rng.permutation(is_filled), 0)):
        own = table.with_columns(paid=np.where(gaps, rng.random(400), np.nan))
        assert (
            sum('"paid"' in text for text in train(own, target="buys").result_.warnings)
            == n_warnings
        )


@pytest.mark.parametrize(
    ("labels", "doubt", "mend", "n_classes"),
    [
        (["NA", "EU", "APAC"], "may be a class", {"missing": ""}, 3),
        (["NA", "EU", "APAC"], "may be a class", {"missing": "NA"}, 2),
        (["hid", "hId", "had"], "differ only in case", {"ignore_case": False}, 3),
        (["hid", "hId", "had"], "differ only in case", {"ignore_case": True}, 2),
        (list(range(180, 210)), "amounts or classes", {"task": "classify"}, 30),
    ],
)
def test_a_target_that_can_be_read_two_ways_stops_the_job(rng, labels, doubt, mend, n_classes):
    y, x = labels * 10, np.tile(np.arange(len(labels)), 10) + rng.normal(0, 0.01, 10 * len(labels))
    pl.DataFrame({"x": x, "y": y}).write_csv("t.csv")
    with pytest.raises(ValueError, match=doubt):
        train("t.csv", target="y")
    model = train("t.csv", target="y", kernel="rbf", gamma=200, C=99, **mend)
    assert len(model.classes_) == n_classes
    assert evaluate(model, "t.csv").metrics["accuracy"] > 0.95


def test_whole_prices_in_svmlight_are_not_taken_for_classes():
    with pytest.raises(ValueError, match="amounts or classes"):
        train(write("t.svm", (f"{k}000 1:{k}" for k in range(100, 140))))


def test_a_sentinel_in_the_target_stops_the_job(rng):
    x = rng.normal(size=100)
    table = pl.DataFrame({"x": x, "y": np.where(np.arange(100) % 12, 170 + 10 * x, -999)})
    with pytest.raises(ValueError, match="holds -999 in 9 rows"):
        train(table, target="y")
    assert train(table, target="y", missing=-999).result_.metrics["r2"] > 0.99
    assert train(table, target="y", numeric="y").result_.metrics["r2"] < 0.5


def test_the_report_counts_what_was_left_out():
    rows = (f"{k / 7},{'ab'[k > 20] if k < 40 else ''}" for k in range(47))
    result = train(
        write("t.csv", ["x;y", "(m);(kind)", *(row.replace(",", ";") for row in rows)]), target="y"
    ).result_
    for text in ("40 rows (and 7 with no target", "line 2 holds units", "parted by semicolons"):
        assert text in result.to_html()


@pytest.mark.parametrize("form", ["columns", "words", "spaces"])
def test_labels_may_be_columns_or_parted_by_spaces(rng, form):
    has, names = (X := rng.normal(size=(200, 3))) > 0, np.array(["c", "a", "b"])
    table, target = pd.DataFrame(X, columns=list("uvw")), list(names)
    if form == "spaces":
        table[target := "tags"] = [" ".join(names[row]) for row in has]
    else:
        table[target] = np.where(has, "yes", "no") if form == "words" else has.astype(int)
    save(train(table, target=target, task="multilabel"), "m")
    assert list(load("m").classes_) == (sorted(names) if form == "spaces" else list(names))
    assert evaluate("m", table).metrics["f1_micro"] > 0.95


def test_several_targets_must_be_labels():
    with pytest.raises(ValueError, match=r'"age" holds .* 0 or 1'):
        train(buyers(), target=["buys", "age"])


def test_queries_may_be_named_or_counted_in_a_file_beside():
    queries, grades = np.repeat(np.arange(20), 3), np.tile([2, 1, 0], 20)
    rows = list(zip(grades, queries, grades + 10 * queries, strict=True))
    write("named.svm", (f"{g} qid:q{q} 1:{x}" for g, q, x in rows))
    write("bare.svm", (f"{g} 1:{x}" for g, _, x in rows))
    write("bare.svm.query", [3] * 20)
    assert len(set(read_svmlight("named.svm", query_id=True)[2])) == 20
    for name in ("named.svm", "bare.svm"):
        assert train(name, task="rank").result_.metrics["pair_accuracy"] == 1
    write("bare.svm.query", [3] * 19)
    with pytest.raises(ValueError, match="add up to the 60 rows"):
        train("bare.svm", task="rank")


def test_the_sizes_above_multilabel_rows_are_no_row():
    X, y = read_svmlight(write("t", ["2 3 4", "0,3 1:1", "2 3:1"]), multilabel=True)
    assert (X.shape, y) == ((2, 3), [(0, 3), (2,)])


@pytest.mark.parametrize(
    ("old", "new", "is_alike"),
    [
        ("{}", "{}%", False),
        ("{}%", "{}", False),
        ("{}%", "0.{}", True),
        ("0.{}", "{}%", True),
        ("${}", "¥{}", False),
        ("${}", "{} USD", True),
        ("${}", "{}", True),
        ("(kg)", "(lb)", False),
        ("(kg)", "kg", True),
    ],
)
def test_a_change_of_unit_is_refused(old, new, is_alike):
    for name, form in (("old.csv", old), ("new.csv", new)):
        units, form = ([], form) if "{" in form else ([f"{form},"], "{}")
        write(
            name, ["x,y", *units, *(f"{form.format(k)},{k / 7}" for k in (31, 52, 13, 74, 95, 26))]
        )
    model = train("old.csv", target="y", C=99)
    if is_alike:
        assert evaluate(model, "new.csv").metrics["r2"] > 0.99
        return
    for job in (
        lambda: evaluate(model, "new.csv"),
        lambda: train(["old.csv", "new.csv"], target="y"),
    ):
        with pytest.raises(ValueError, match='column "x" is in'):
            job()
