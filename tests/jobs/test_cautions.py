"""The warnings that a careful colleague would give, and none on clean data."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given

from maxmargin import evaluate, train
from tests.jobs.tables import buyers, customers, readings, rings
from tests.samples import seeds


def warnings_of(cli, table, flags):
    table.write_csv("t.csv")
    return cli(f"train t.csv --out m --json {flags}").json["warnings"]


@given(seeds)
def test_clean_tables_get_no_warning(seed):
    with warnings.catch_warnings(action="error"):
        train(buyers(seed=seed), target="buys", test=buyers(seed=seed + 1))
        train(customers(seed=seed), target="spend", cv=3)
        train(rings(seed=seed), target="side", kernel="rbf", holdout=0.3)
        train(readings(seed=seed), target="state", task="anomaly")


def test_a_model_that_never_says_yes_is_named_with_a_mend_that_works(cli):
    table = buyers(1000, share=0.08, noise=400)
    (warning,) = warnings_of(cli, table, "--target buys --cv 3")
    assert warning.startswith('The model answers "no" for all of the held-out rows')
    assert warning.endswith("--class-weight balanced.")
    assert not warnings_of(cli, table, "--target buys --cv 3 --class-weight balanced")


def test_a_class_that_is_mostly_missed_is_named(cli):
    (warning,) = warnings_of(cli, buyers(1000, share=0.2, noise=250), "--target buys --cv 3")
    assert warning.startswith("The model finds only ")
    assert ' of 200 "yes"' in warning


def test_a_model_that_is_no_better_than_the_trivial_one_says_so(cli):
    (warning,) = warnings_of(cli, customers(), "--target shoe --task regress --cv 5")
    assert "does no better than the trivial one" in warning


@pytest.mark.parametrize(
    ("table", "target", "leak"),
    [
        (buyers(), "buys", (pl.col("buys") == "yes") * pl.col("age")),
        (buyers(), "buys", pl.col("buys").replace({"yes": "shipped", "no": "open"})),
        (buyers(), "buys", pl.when(pl.col("buys") == "yes").then(pl.col("shoe"))),
        (customers(), "spend", (pl.col("spend") * 1.19).round()),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(cli, table, target, leak):
    table = table.with_columns(later=leak)
    (warning,) = warnings_of(cli, table, f"--target {target}")
    assert warning.startswith(f'Column "later" alone gives "{target}"')
    assert "--drop later" in warning
    assert not warnings_of(cli, table, f"--target {target} --drop later")


@pytest.mark.parametrize("sentinel", [-999, 9999, -99])
def test_a_sentinel_is_named_with_its_count_and_line(cli, sentinel):
    ages = pl.when(pl.int_range(400) % 50 == 3).then(sentinel).otherwise("age").alias("age")
    (warning,) = warnings_of(cli, buyers().with_columns(ages), "--target buys")
    assert f'Column "age" holds {sentinel} in 8 rows, the first at t.csv, line 5' in warning


@pytest.mark.parametrize("command", ["predict", "evaluate"])
@pytest.mark.parametrize(
    ("column", "cell", "kind"),
    [("region", "S", "that training never saw"), ("age", 480, "far outside training's range")],
)
def test_new_rows_that_are_unlike_any_in_training_are_named(cli, command, column, cell, kind):
    warnings_of(cli, buyers(), "--target buys")
    odd = pl.when(pl.int_range(400).is_in([4, 9])).then(pl.lit(cell)).otherwise(column)
    buyers(seed=1).with_columns(odd.alias(column)).write_csv("new.csv")
    result = cli(f"{command} m new.csv")
    assert (result.status, result.err.count("warning")) == (0, 1)
    assert f'Column "{column}" has a value {kind}' in result.err
    assert f'in 2 rows, such as "{cell}" at new.csv, line 6' in result.err


def test_a_long_file_gets_one_warning_for_all_its_blocks(cli):
    warnings_of(cli, buyers(), "--target buys")
    regions = np.where(np.arange(300_000) % 1000 == 5, "east", "north")
    buyers(300_000).with_columns(region=regions).write_csv("new.csv")
    err = cli("predict m new.csv --out p.csv").err
    assert err.count("warning") == 1
    assert 'in 300 rows, such as "east" at new.csv, line 7' in err


def test_a_pipeline_warns_at_the_users_line():
    model = train(buyers(), target="buys")
    with pytest.warns(UserWarning, match='"region" has a value that training never saw') as seen:
        model.predict(buyers().with_columns(region=pl.lit("east")))
    assert [warning.filename for warning in seen] == [__file__]


def _sales(days):
    noise = np.random.default_rng(0).normal(size=(2, len(days)))
    dates = np.datetime64("2020-01-01") + days
    return pl.DataFrame({"day": dates, "x": noise[0], "sales": days / 10 + noise.sum(axis=0)})


@pytest.mark.filterwarnings("ignore:.*(Column|no better)")
def test_a_series_is_told_of_time_and_of_intervals_that_fail_later(caplog):
    rows, options = _sales(np.arange(400)), {"target": "sales", "kernel": "rbf", "interval": 0.9}
    train(rows[:300].sample(fraction=1, shuffle=True, seed=0), **options)
    assert "forecasts" not in caplog.text
    model = train(rows[:300], **options)
    assert "To score forecasts, give `time='day'`" in caplog.text
    with pytest.warns(UserWarning, match="90% intervals hold only"):
        evaluate(model, rows[300:])


def test_a_model_that_is_constant_is_named_though_its_folds_are_not():
    rows = rings(41).with_columns(side=np.arange(41) % 2 == 0)
    with pytest.warns(UserWarning, match="for all of the training rows"):
        train(rows, target="side", C=1e-6, cv=20)


def test_a_count_that_is_taken_as_classes_gets_a_note(caplog):
    counts = np.repeat(np.arange(5), [200, 60, 30, 8, 2])
    train(pl.DataFrame({"x": counts + np.arange(300) / 1000, "y": counts}), target="y", C=1000)
    assert "If they measure something" in caplog.text


def test_one_class_is_not_blamed_on_the_folds():
    with pytest.raises(ValueError, match="all rows have one class"):
        train(buyers().with_columns(buys=pl.lit("no")), target="buys", auto=True)


def test_a_column_that_was_left_out_can_be_the_target_later():
    model = train(readings(), task="anomaly", drop="state")
    assert evaluate(model, readings(), target="state").metrics["roc_auc"] > 0.8
