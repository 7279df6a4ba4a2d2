"""Intervals for answers and for scores, and the options that `auto` chooses among."""

import io
import pickle
import re

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy import stats

import maxmargin
from maxmargin import SVR, PathSearchCV, TableEncoder, evaluate, train
from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.figures import figure, span
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.regression import Regression
from tests.jobs.tables import buyers, rings, steps

MODEL = {"target": "y", "kernel": "laplacian", "ranks": True, "gamma": "0.5,0.5,0,0,0,0"}


@pytest.mark.filterwarnings("ignore:Column")
def test_intervals_hold_their_share_in_each_third_and_widen_with_the_errors(cli):
    train(steps(2000), **MODEL, interval=0.9, out="m")
    (new := steps(6000, seed=1)).write_csv("new.csv")
    answers = pl.read_csv(io.StringIO(cli("predict m new.csv").out))
    assert answers.columns == ["prediction", "lower", "upper"]
    is_held = ((answers["lower"] <= new["y"]) & (new["y"] <= answers["upper"])).to_numpy()
    thirds = np.array_split(answers["prediction"].arg_sort().to_numpy(), 3)
    assert is_held.mean() == pytest.approx(0.9, abs=0.03)
    assert min(is_held[own].mean() for own in thirds) > 0.86
    widths = (answers["upper"] - answers["lower"]).to_numpy()
    assert widths[thirds[2]].mean() > 3 * widths[thirds[0]].mean()
    assert cli("evaluate m new.csv --json").json["share_in_interval"] == is_held.mean()
    model = maxmargin.load("m")
    ends = model[-1].predict_interval(model[0].transform(new))
    assert ends == pytest.approx(answers.drop("prediction").to_numpy())


def _held(model, rows):
    lower, upper = model[-1].predict_interval(model[0].transform(rows)).T
    return (lower <= rows["y"].to_numpy()) & (rows["y"].to_numpy() <= upper)


def _noisy(target, n_rows, seed):
    a, b, noise = np.random.default_rng(seed).normal(size=(3, n_rows))
    return pl.DataFrame({"a": a, "b": b, "y": target(a, noise)})


@pytest.mark.filterwarnings("ignore:On the held-out")
@pytest.mark.parametrize("transform", ["none", "log"])
def test_intervals_hold_a_target_that_is_mostly_zero(transform):
    """The answers are then nearly constant, and the lower end falls on the zeros."""
    for seed in range(6):
        rows = _noisy(lambda a, noise: np.maximum(0, a + 2 * noise - 1), 4000, seed)
        model = train(rows[:2000], target="y", interval=0.9, transform=transform)
        assert _held(model, rows[2000:]).mean() > 0.86


@pytest.mark.filterwarnings("ignore:Column")
def test_intervals_on_a_log_scale_hold_the_largest_targets_too():
    rows = _noisy(lambda a, noise: np.exp(2 * a + 0.3 * noise), 20_000, seed=0)
    model = train(rows[:300], target="y", interval=0.9, transform="log")
    assert _held(model, rows.filter(pl.col("a") > 1.5)).mean() > 0.8


@pytest.mark.filterwarnings("ignore:On the held-out")
def test_too_few_rows_give_no_interval_and_say_so():
    with pytest.warns(UserWarning, match="take 199 held-out rows"):
        assert not hasattr(train(steps(60), target="y", interval=0.99)[-1], "predict_interval")


@pytest.mark.parametrize(("transform", "function"), [("log", np.log), ("sqrt", np.sqrt)])
def test_a_transformed_target_is_learnt_as_such_and_answered_in_its_units(
    transform, function, in_tmp
):
    rows, new = steps(300), steps(50, seed=1).with_columns(a=pl.col("a") * 3)
    model = train(rows, **MODEL, transform=transform)
    plain = train(rows.with_columns(y=function(rows["y"])), **MODEL, floor=False)
    assert function(model.predict(new)) == pytest.approx(plain.predict(new))
    maxmargin.export(model, "m", to="onnx")
    inputs = {name: new[[name]].to_numpy() for name in "abcdef"}
    assert onnxruntime.InferenceSession("m").run(None, inputs)[0] == pytest.approx(
        model.predict(new)
    )


def test_a_logarithm_takes_zeros_and_names_a_negative_target():
    rows = steps(200).with_columns(y=pl.col("y").floor())
    model = train(rows, **MODEL, transform="log", task="regress", C=100)
    assert model.predict(rows) == pytest.approx(rows["y"].to_numpy(), abs=0.1, rel=0.2)
    with pytest.raises(ValueError, match=r"row \d+ .* the target is negative"):
        train(rows.with_columns(y=pl.col("y") - 1), target="y", task="regress", transform="log")


@pytest.mark.filterwarnings("ignore:Column")
def test_ranks_ignore_units_and_skew_but_far_off_values_are_still_told():
    rows = steps(100).drop("y")
    encoder = TableEncoder(ranks=True).fit(rows)
    logs = TableEncoder(ranks=True).fit_transform(rows.select(pl.all().log()))
    ranks = stats.rankdata(rows.to_numpy(), axis=0)
    assert encoder.transform(rows) == pytest.approx(logs, abs=1e-3)
    assert np.ptp(logs - ranks * np.sqrt(12) / 100, axis=0) == pytest.approx(0, abs=1e-12)
    with pytest.warns(UserWarning, match='Column "a"'):
        far = encoder.transform(rows.with_columns(a=1e9))
    assert far[:, 0] == pytest.approx(logs[:, 0].max(), abs=1e-3)


def test_a_gamma_for_each_column_goes_to_all_its_features():
    rows = steps(80).select("a", "y", kind=pl.Series(list("pq") * 40))
    model = train(rows, target="y", kernel="rbf", gamma=[2, 0.1], cv=2)
    assert isinstance(model[-1], SVR)
    assert model[-1].gamma_[[0, -2, -1]].tolist() == [2, 0.1, 0.1]
    with pytest.raises(
        ValueError, match=r"has 3 values, but the model reads 2 columns \(a, kind\)"
    ):
        train(rows, target="y", kernel="rbf", gamma="1,2,3")


@pytest.mark.parametrize(
    "options", [{"interval": 0.9}, {"transform": "log"}, {"ranks": True, "scale": False}]
)
def test_options_that_do_not_apply_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        train(buyers(), target="buys", task="classify", **options)


def assessed(task, answers, groups=None):
    lines = np.arange(len(answers))
    data = Dataset([], None, lines, lines, groups=groups)
    return Assessment("test", "", task, task.metrics[0], [answers], data)


@pytest.mark.parametrize("group_size", [1, 10])
def test_a_scores_interval_holds_the_true_score_about_as_often_as_it_says(group_size):
    """Rows of a group are copies, which an interval over rows would take for more evidence."""
    rng, hits = np.random.default_rng(0), []
    task = Classification.of(np.arange(2), {}, "1")
    for _ in range(200):
        truth = rng.integers(2, size=150)
        answers = Answers(truth ^ (rng.random(150) < 0.2), truth=truth)
        groups = np.arange(150).repeat(group_size)
        low, high = assessed(task, answers.take(groups), groups).interval("accuracy")
        hits.append(low <= 0.8 <= high)
    assert np.mean(hits) == pytest.approx(0.95, abs=0.035)


@pytest.mark.parametrize("n_rows", [400, 100_000])
def test_a_mean_errors_interval_is_the_textbooks(n_rows):
    errors = np.random.default_rng(0).exponential(size=n_rows)
    own = assessed(Regression(), Answers(errors, truth=0 * errors))
    low, high = own.interval("neg_mean_absolute_error")
    assert (low + high) / 2 == pytest.approx(-errors.mean())
    assert (high - low) / 2 == pytest.approx(2 * stats.sem(errors), rel=0.35)


def test_a_perfect_score_on_few_rows_is_not_certain():
    truth = np.arange(30) % 2
    own = assessed(Classification.of(np.arange(2), {}, "1"), Answers(truth, truth=truth))
    assert own.interval("accuracy") == pytest.approx((0.88, 1), abs=0.01)


def test_digits_follow_the_interval():
    assert figure("accuracy", 0.83412, interval=(0.79, 0.87)) == "83%"
    assert figure("accuracy", 0.83412, interval=(0.829, 0.839)) == "83.4%"
    assert span("neg_mean_absolute_error", (-31734.0, -26310.0)) == "26,000 to 32,000"


def test_a_result_keeps_its_intervals_through_pickle():
    result = evaluate(train(buyers(), target="buys"), buyers(seed=1))
    assert result.intervals.keys() == result.metrics.keys()
    assert all(low <= result.metrics[k] <= high for k, (low, high) in result.intervals.items())
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_the_report_has_lift_by_tenths_and_each_columns_gaps_and_oddities():
    x = np.arange(200.0)
    table = {"x": x + 0.5 * np.sin(x), "y": x >= 160, "z": np.append([np.nan] * 20, np.cos(x[20:]))}
    table["z"][50], table["kind"] = 4000, ["a"] * 197 + ["b"] * 3
    with pytest.warns(UserWarning, match="alone gives"):
        page = train(table := pl.DataFrame(table), target="y", C=1e4, test=table).result_.to_html()
    lift = re.findall(r"<td>([\d.]+)x</td>", page)
    assert lift == ["5.0"] * 2 + ["0.0"] * 8
    for text in (
        "20 (10%)",
        "with 1 value far outside",
        "98% are &#34;a&#34;",
        "each: &#34;b&#34;",
    ):
        assert text in page


def test_rows_that_are_only_scored_keep_their_groups_whole(caplog):
    """Twenty copies of a row are no more evidence than one."""
    rows, new = (buyers(100, seed=seed).with_row_index("shop") for seed in (0, 1))
    copies, options = pl.concat([new] * 20), {"target": "buys", "class_weight": "balanced"}
    model = train(rows, **options, group="shop", test=copies)
    expected = pytest.approx(evaluate(model, new).intervals["accuracy"])
    assert model.result_.intervals["accuracy"] == expected
    assert evaluate(model, copies).intervals["accuracy"] == expected
    assert (
        evaluate(model, copies.rename({"shop": "s"}), group="s").intervals["accuracy"] == expected
    )
    assert "independent" not in caplog.text
    assert evaluate(model, copies.drop("shop")).intervals["accuracy"] != expected
    assert "take its rows as independent" in caplog.text


def test_a_sample_is_of_the_rows_that_have_weight():
    rows = rings(600).with_columns(w=(np.arange(600) % 10 == 0).astype(float))
    whole, part = (
        train(rows, target="side", weight="w", kernel="rbf", sample=n) for n in (600, 60)
    )
    assert part[-1].objective_ == pytest.approx(whole[-1].objective_, rel=2e-4)


@pytest.mark.filterwarnings("ignore:The best")
def test_tuning_is_for_the_sample(monkeypatch):
    sizes, fit = [], PathSearchCV.fit

    def counting(search, *args):
        sizes.extend(len(rows) for rows, _ in search.cv)
        return fit(search, *args)

    monkeypatch.setattr(PathSearchCV, "fit", counting)
    train(rings(600), target="side", kernel="rbf", sample=100, tune=True)
    assert sizes == [100] * 5


def test_rows_of_no_weight_make_a_score_no_surer():
    truth, task = np.arange(2000) % 2, Classification.of(np.arange(2), {}, "1")
    answers = Answers(truth, truth=truth, weights=1.0 * (np.arange(2000) < 30))
    assert assessed(task, answers).interval("accuracy") == pytest.approx((0.88, 1), abs=0.01)


@pytest.mark.parametrize("option", [{"interval": 0.9}, {"transform": "log"}, {"task": "regress"}])
def test_an_option_for_numbers_is_blamed_on_a_target_of_words(option):
    with pytest.raises(ValueError, match=f"`{next(iter(option))}.* is for numbers, and the target"):
        train(buyers(), target="buys", **option)
