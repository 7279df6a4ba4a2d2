"""Scores that hold on new rows: groups, time, a holdout, any metric, and thresholds."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import precision_score, r2_score, recall_score
from sklearn.model_selection import (
    KFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from maxmargin import LinearSVC, LinearSVR, TableEncoder, load, train
from maxmargin._jobs.metrics import mean_score, score
from maxmargin._jobs.options import Goal
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.threshold import find_threshold
from tests.jobs.tables import buyers, customers

pytestmark = pytest.mark.filterwarnings("ignore:.*(no better|edge of the grid)")


def patients():
    """Each patient's visits are alike, and nothing about them tells the label."""
    rng = np.random.default_rng(0)
    visits = np.repeat(rng.normal(size=(80, 6)), 5, axis=0) + 0.01 * rng.normal(size=(400, 6))
    ids = np.repeat(np.arange(80), 5)
    return pl.DataFrame(visits).with_columns(patient=ids, ill=ids % 2)


def drifting():
    """The sign of the rule turns for the last fifth of the days, which come in no order."""
    rng = np.random.default_rng(0)
    days, x = rng.permutation(500), rng.normal(size=500)
    dates = np.datetime64("2020-01-01") + days
    return pl.DataFrame({"day": dates, "x": x, "up": (x > 0) == (days < 400)})


@pytest.mark.parametrize("how", [{"cv": 5}, {"holdout": 0.6}, {"tune": True}, {"auto": True}])
def test_whole_groups_take_the_flattery_out_of_a_score(how):
    options = {"target": "ill", "kernel": "rbf", "gamma": 2} | how
    flattered = train(patients(), drop="patient", **options).result_
    honest = train(patients(), group="patient", **options)
    assert flattered.metrics["accuracy"] > 0.97
    assert honest.result_.metrics["accuracy"] < 0.68
    assert "patient" not in honest[0].get_feature_names_out()


def test_a_holdout_in_time_is_the_latest_rows():
    options = {"target": "up", "holdout": 0.2}
    assert train(drifting(), time="day", **options).result_.metrics["accuracy"] < 0.05
    assert train(drifting(), drop="day", **options).result_.metrics["accuracy"] > 0.6


def test_the_summary_says_that_the_time_is_no_feature():
    result = train(customers().with_row_index("day"), target="spend", time="day").result_
    assert "day: the rows' times, not a feature" in repr(result)


def test_folds_in_time_only_look_forward():
    table = drifting().filter(pl.col("day") < pl.col("day").sort().get(480))
    ordered, model = table.sort("day"), make_pipeline(TableEncoder(), LinearSVC())
    expected = cross_val_score(model, ordered[["x"]], ordered["up"], cv=TimeSeriesSplit(5)).mean()
    found = train(table, target="up", time="day").result_.metrics["accuracy"]
    assert found == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("metric", ["f1_macro", "matthews_corrcoef", "balanced_accuracy"])
def test_any_metric_is_scikit_learns_mean_over_the_folds(cli, metric):
    (table := buyers(share=0.3)).write_csv("t.csv")
    facts = cli(f"train t.csv --target buys --cv 4 --tol 1e-8 --metric {metric} --json").json
    expected = cross_val_score(
        make_pipeline(TableEncoder(), LinearSVC(tol=1e-8)), table.drop("buys"), table["buys"],
        scoring=metric, cv=StratifiedKFold(4, shuffle=True, random_state=0),
    )  # fmt: skip
    assert facts["metrics"][metric] == pytest.approx(expected.mean())
    assert facts["baseline"].keys() == facts["metrics"].keys()


def test_folds_of_one_row_are_scored_together():
    assert 0.8 < train(customers(30), target="spend", cv=30).result_.metrics["r2"] < 1


def test_held_out_rows_are_not_trained_on(cli):
    customers().write_csv("t.csv")
    facts = cli("train t.csv --target spend --holdout 0.25 --json").json
    assert (facts["n_rows"], facts["scored_on"]) == (300, "test")
    assert facts["baseline"]["r2"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize(
    ("name", "score"), [("recall", recall_score), ("precision", precision_score)]
)
def test_a_threshold_holds_on_new_rows_and_is_stored(cli, name, score, positive):
    buyers(4000, noise=200).write_csv("t.csv")
    (new := buyers(4000, seed=1, noise=200)).write_csv("new.csv")
    flags = f"--target buys --positive {positive} --min-{name} 0.92"
    assert 0.92 <= cli(f"train t.csv {flags} --out m --json").json["metrics"][name] + 0.002 < 0.93
    predicted = cli("predict m new.csv").column
    assert predicted == load("m").predict(new).tolist()
    assert score(new["buys"], predicted, pos_label=positive) == pytest.approx(0.92, abs=0.025)


def test_a_precision_that_is_out_of_reach_says_what_is_not():
    with pytest.raises(
        ValueError, match=r"at a recall of 99\.0%\. The most is \d\d\.\d%, so lower"
    ):
        train(buyers(noise=300), target="buys", min_precision=0.99, min_recall=0.99)


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match="too few groups for 5 folds"):
        train(buyers(), target="buys", group="region")


def test_the_largest_error_leaves_out_rows_of_no_weight():
    x = np.arange(60.0)
    answers = Answers(predicted=x + 0.5, truth=x + 1e3 * (x == 7), weights=1.0 * (x != 7))
    assert score(Regression(0.5), "neg_max_error", answers) == -0.5


def test_a_threshold_gives_up_no_recall_that_costs_no_precision():
    truth, scores, classes = np.array([0, 0, 1, 1, 1, 0, 1]), np.arange(7.0), np.arange(2)
    answers, task = (
        Answers(truth, scores, truth=truth),
        Classification(classes, classes, positive=1),
    )
    assert find_threshold(task, answers, Goal(min_recall=0.5), insists=True) == 1.5


def test_gradient_descent_refuses_a_metric_of_probabilities():
    with pytest.raises(ValueError, match=r"metric.*needs probabilities"):
        train(patients(), target="ill", solver="sgd", metric="neg_log_loss", cv=3)


def test_numbers_are_scored_on_all_held_out_rows_together():
    a, noise = np.random.default_rng(0).normal(size=(2, 100))
    rows, folds = (
        pl.DataFrame({"a": a, "y": np.exp(a + 1.5 * noise)}),
        KFold(20, shuffle=True, random_state=0),
    )
    options = {"loss": "squared_epsilon_insensitive", "epsilon": 0, "tol": 1e-9}
    model = make_pipeline(TableEncoder(), LinearSVR(**options))
    expected = r2_score(rows["y"], cross_val_predict(model, rows[["a"]], rows["y"], cv=folds))
    result = train(rows, target="y", cv=20, floor=False, **options).result_
    assert result.metrics["r2"] == pytest.approx(expected, abs=1e-4)
    assert result.baseline["r2"] == pytest.approx(0)


@pytest.mark.parametrize("name", ["recall", "f1", "average_precision", "balanced_accuracy"])
def test_a_fold_with_no_sought_row_has_no_say_in_finding_them(name):
    task = Classification.of(np.arange(2), {}, "1")
    folds = [Answers(own, own - 0.5, truth=own) for own in np.array([[0, 0], [0, 1]])]
    assert mean_score(task, name, folds) == 1
