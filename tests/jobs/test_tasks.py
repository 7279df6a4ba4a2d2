"""Numbers and anomalies, from a file to answers."""

import io

import numpy as np
import polars as pl
import pytest
from sklearn import svm as theirs
from sklearn.datasets import dump_svmlight_file
from sklearn.preprocessing import scale

from maxmargin import SVC, LinearSVR, evaluate, load, train
from tests.jobs.tables import customers, readings
from tests.samples import measured


def predictions(cli, command):
    result = cli(f"predict {command}")
    assert result.status == 0, result.err
    return pl.read_csv(io.StringIO(result.out))


def test_a_continuous_target_means_regression_in_its_own_units(cli):
    customers().write_csv("t.csv")
    (new := customers(seed=1)).write_csv("new.csv")
    assert "so this is a regression" in cli("train t.csv --target spend --out m").err
    errors = predictions(cli, "m new.csv")["prediction"] - new["spend"]
    facts = cli("evaluate m new.csv --json").json
    assert facts["task"] == "regress"
    assert facts["metrics"]["neg_mean_absolute_error"] == pytest.approx(-errors.abs().mean())
    assert errors.std() == pytest.approx(60, rel=0.1)  # the noise


def test_the_model_is_scikit_learns_on_a_standardised_target():
    table = customers().drop("region")
    X, y = scale(table.drop("spend").to_numpy()), table["spend"].to_numpy()
    expected = theirs.SVR(gamma=0.2, tol=1e-6).fit(X, scale(y)).predict(X) * y.std() + y.mean()
    model = train(table, target="spend", kernel="rbf", gamma=0.2, tol=1e-8)
    assert model.predict(table) == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize(
    "options",
    [{}, {"kernel": "rbf"}, {"loss": "squared_epsilon_insensitive"}, {"nu": 0.3}, {"tune": True}],
)
@pytest.mark.filterwarnings("ignore:.*edge of the grid")
def test_the_targets_unit_changes_nothing_but_the_answers_unit(options):
    table, options = customers(), options | {"target": "spend", "tol": 1e-8}
    cents = train(table.with_columns(pl.col("spend") * 100), task="regress", **options)
    assert cents.predict(table) / 100 == pytest.approx(train(table, **options).predict(table), 1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_quantile_covers_its_share(kernel):
    options = {"target": "spend", "quantile": 0.9, "kernel": kernel}
    result = train(customers(2000), test=customers(2000, seed=1), **options).result_
    assert result.metrics["coverage"] == pytest.approx(0.9, abs=0.025)


def test_an_svmlight_file_of_numbers_is_used_as_it_is(cli):
    X, y = measured(200, 3)
    dump_svmlight_file(X, 50 * y, "t.svm", zero_based=False)
    facts = cli("train t.svm -C 2 --epsilon 3 --json").json
    expected = LinearSVR(C=2, epsilon=3).fit(X, 50 * y).objective_
    assert facts["objective"] == pytest.approx(expected, rel=2e-4)


def test_a_word_among_the_targets_numbers_is_named(cli):
    spend = pl.when(pl.int_range(400) == 6).then(pl.lit("lots")).otherwise("spend").alias("spend")
    customers().with_columns(spend).write_csv("t.csv")
    for flags in ("", "--task regress"):
        result = cli(f"train t.csv --target spend {flags}")
        assert result.status == 1
        assert "line 8" in result.err
        assert '"lots"' in result.err


def test_anomalies_need_no_target_and_most_of_them_are_the_faults(cli):
    (table := readings()).drop("state").write_csv("t.csv")
    facts = cli("train t.csv --task anomaly --auto --out m --json").json
    assert (facts["task"], facts["metrics"]) == ("anomaly", {})
    answers = predictions(cli, "m t.csv")
    assert answers["prediction"].to_list() == load("m").predict(table).tolist()
    assert 0.02 < (answers["prediction"] == -1).mean() <= 0.05
    assert (table.filter(answers["prediction"] == -1)["state"] == "fault").mean() > 0.5


def test_a_target_only_scores_anomalies_unless_normal_rows_are_named():
    table, options = readings(), {"task": "anomaly", "seed": 0}
    scores = {
        name: train(rows, **options, **own).decision_function(table)
        for name, rows, own in [
            ("unlabelled", table.drop("state"), {}),
            ("labelled", table, {"target": "state"}),
            ("only ok", table.filter(state="ok").drop("state"), {}),
            ("normal", table, {"target": "state", "normal": "ok"}),
        ]
    }
    assert np.array_equal(scores["unlabelled"], scores["labelled"])
    assert np.array_equal(scores["only ok"], scores["normal"])
    assert scores["normal"][table["state"] == "fault"].max() < 0


@pytest.mark.parametrize("kernel", ["chi2", "intersection", "tanimoto"])
def test_a_table_of_counts_keeps_its_zeros_for_a_kernel_that_counts_from_them(kernel):
    counts = np.random.default_rng(0).gamma(2, size=(80, 3)).round(2)
    table = dict(zip("abc", counts.T, strict=True)) | {"y": counts[:, 0] > counts[:, 1]}
    job = train(pl.DataFrame(table), target="y", kernel=kernel)
    direct = SVC(kernel=kernel).fit(counts, table["y"])
    assert job[-1].objective_ == pytest.approx(direct.objective_, rel=1e-3)
    if kernel != "tanimoto":
        table["b"][7] = -1
        with pytest.raises(ValueError, match=r'row 7 .*: "b" is negative'):
            train(pl.DataFrame(table), target="y", kernel=kernel)
        with pytest.raises(ValueError, match=r'row 7 .*: "b" is negative'):
            evaluate(job, pl.DataFrame(table))
