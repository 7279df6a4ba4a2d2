"""`auto` finds a good model, says how to repeat it, and is not flattered by its own choosing."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from benchmarks.jobs import JOBS
from maxmargin import evaluate, load, train
from maxmargin._estimators.budget import TimeBudget
from maxmargin._jobs.auto import search, sizing
from maxmargin._solvers import costs
from tests.jobs.tables import buyers, customers, readings, rings, steps


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (rings(), "--target side"),
        (buyers(share=0.1), "--target buys"),
        (buyers(share=0.3), "--target buys --min-recall 0.9"),
        (customers(), "--target spend"),
        (steps(1100), "--target y -C 16 --loss epsilon_insensitive"),
        (readings(), "--target state --task anomaly"),
        (readings(), "--drop state --task anomaly"),
    ],
)
def test_the_flags_that_it_prints_repeat_its_choice(cli, table, flags):
    table.write_csv("t.csv")
    result = cli(f"train t.csv {flags} --seed 0 --holdout 0.2 --auto --out auto")
    (chosen,) = (line for line in result.out.splitlines() if line.startswith("Chosen"))
    again = cli(f"train t.csv {flags} --seed 0 --holdout 0.2 --out again", *shlex.split(chosen)[1:])
    assert again.status == 0, again.err
    np.testing.assert_equal(load("auto")[-1].get_params(), load("again")[-1].get_params())
    assert cli("predict auto t.csv").out == cli("predict again t.csv").out


def test_it_finds_the_kernel_that_rings_need_and_keeps_to_what_is_given():
    result = train(rings(), target="side", auto=True).result_
    assert result.chosen["kernel"] != "linear"
    assert result.scored_on == "cv"
    assert result.metrics["accuracy"] > 0.94
    fixed = train(rings(), target="side", auto=True, C=7, loss="hinge", holdout=0.2)
    assert (fixed[-1].C, fixed[-1].loss) == (7, "hinge")


def test_a_rare_class_is_found_and_its_probabilities_are_true():
    new = buyers(4000, seed=1, share=0.05, noise=200)
    model = train(buyers(1500, share=0.05, noise=200), target="buys", auto=True, test=new)
    assert model.result_.metrics["recall"] > 0.7
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.filterwarnings("ignore:.*(no better|finds only|answers)")
def test_on_noise_the_score_is_that_of_chance():
    """The best of so many candidates scores about 0.62 on the folds that chose it.

    A fair score varies by 0.06 from table to table, so the mean of four does by 0.03.
    """
    scores = []
    for seed in range(4):
        X = np.random.default_rng(seed).normal(size=(80, 5))
        table = pl.DataFrame(X).with_columns(y=np.arange(80) % 2)
        scores.append(train(table, target="y", auto=True).result_.metrics["accuracy"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(("n_rows", "scored"), [(6000, "1,000"), (12_000, "1,200")])
def test_on_many_rows_a_small_fold_is_kept_from_the_search(n_rows, scored):
    model = train(buyers(n_rows), target="buys", auto=True, kernel="linear", C=1, max_time=600)
    assert f"on {scored} rows that the search never saw" in repr(model.result_)


def test_many_classes():
    X, y = load_digits(return_X_y=True)
    model = train(pl.DataFrame(X[::3]).with_columns(y=y[::3]), target="y", auto=True, holdout=0.3)
    assert model.result_.metrics["accuracy"] > 0.93


@pytest.mark.filterwarnings("ignore")
def test_with_no_time_there_is_a_model_but_no_score_from_unfinished_fits():
    model = train(buyers(6000), target="buys", auto=True, max_time=1e-6)
    assert len(model.predict(buyers())) == 400
    assert model.result_.scored_on == "train"
    assert any("could not be scored" in warning for warning in model.result_.warnings)


@pytest.mark.filterwarnings("ignore")
def test_intervals_that_there_is_no_time_for_are_not_dropped_silently():
    result = train(steps(6000), target="y", auto=True, kernel="rbf", max_time=1e-6).result_
    assert any("no time to find the intervals" in warning for warning in result.warnings)


def test_without_labels_it_states_its_rule(cli):
    readings().drop("state").write_csv("t.csv")
    assert "the model follows a rule" in cli("train t.csv --task anomaly --auto").err


@pytest.mark.filterwarnings("ignore:Column")
def test_it_learns_which_columns_matter_and_that_the_target_is_skewed():
    options = {"target": "y", "test": steps(1000, seed=1), "loss": "epsilon_insensitive"}
    options |= {"metric": "neg_mean_absolute_error", "max_time": 600}
    result = train(steps(1100), auto=True, **options).result_
    chosen = result.chosen
    assert (chosen["kernel"], chosen["ranks"], chosen["transform"]) == ("laplacian", True, "log")
    assert min(chosen["gamma"][:2]) > 4 * max(chosen["gamma"][2:])
    assert result.metrics["r2"] > result.yardstick["r2"] - 0.01


@pytest.mark.parametrize("is_small_quick", [True, False])
def test_a_model_that_is_too_slow_gets_fewer_vectors_or_rows(is_small_quick, cli, monkeypatch):
    """The forecasts are made up, so that the machine's speed doesn't count."""
    monkeypatch.setattr(sizing.Sizing, "seconds", lambda _, __, n=9e9: 1e9 * (n > 3000))
    monkeypatch.setattr(
        costs, "reduced", lambda _, k, __: 0.5 if is_small_quick and k < 200 else 1e9
    )
    rings(5000).write_csv("t.csv")
    flags = "t.csv --target side --holdout 0.2 --kernel rbf -C 4 --gamma 0.5 --loss hinge"
    result = cli(f"train {flags} --auto --max-time 600 --out auto")
    told = "at most 100 support vectors" if is_small_quick else "learnt from a sample of 3,"
    assert told in result.err
    (chosen,) = (line for line in result.out.splitlines() if line.startswith("Chosen"))
    cli(f"train {flags} --out again", *shlex.split(chosen)[1:])
    assert cli("predict auto t.csv").out == cli("predict again t.csv").out
    assert evaluate("auto", rings(seed=1)).metrics["accuracy"] > 0.94


def test_the_yardstick_is_boosting_at_its_defaults_on_the_same_rows():
    (rows, new), columns = (rings(seed=seed) for seed in (0, 1)), rings().drop("side").columns
    result = train(rows, target="side", auto=True, test=new, kernel="linear").result_
    peer = HistGradientBoostingClassifier().fit(rows[columns].to_numpy(), rows["side"])
    area = roc_auc_score(new["side"], peer.predict_proba(new[columns].to_numpy())[:, 1])
    assert result.yardstick.keys() == result.metrics.keys()
    assert result.yardstick["roc_auc"] == pytest.approx(area, abs=0.003)
    assert "does better: its accuracy" in result.to_html()
    assert train(rows, target="side").result_.yardstick == {}


def test_it_searches_on_the_device_that_is_asked_for():
    pytest.importorskip("torch")
    options = {"C": 4, "loss": "hinge", "holdout": 0.3, "device": "torch:cpu"}
    model = train(rings(200), target="side", auto=True, **options)
    assert model[-1].device == "torch:cpu"
    assert model.result_.metrics["accuracy"] > 0.85


@pytest.mark.parametrize(
    ("name", "tuned", "slack"),
    [("titanic", 0.792, 0.02), ("abalone", 0.591, 0.01), ("thyroid", 0.990, 0.01)],
)
@pytest.mark.filterwarnings("ignore:Column")
def test_public_data_scores_as_a_tuned_svm_does(in_tmp, name, tuned, slack):
    (job,) = (job for job in JOBS if job.name == name)
    data, test = job.write(in_tmp)
    # With so much time, the speed of the machine changes nothing.
    kernel = "rbf" if name == "abalone" else None  # The others would treble the test's time.
    model = train(data, test=test, auto=True, max_time=600, kernel=kernel, **job.options)
    assert model.result_.metrics[job.metric] >= tuned - slack


@pytest.mark.filterwarnings("ignore")
def test_a_fit_that_is_timed_may_lack_a_rare_class(monkeypatch):
    monkeypatch.setattr(sizing.Sizing, "seconds", lambda _, __, n=9e9: 1e9 * (n > 3000))
    rows = rings(6000).with_row_index()
    side = pl.when(pl.col("index") == 7).then(pl.lit("odd")).otherwise("side")
    rows, fixed = rows.select("a", "b", side=side), {"C": 4, "gamma": 0.5, "loss": "hinge"}
    for seed in range(3):
        model = train(rows, target="side", auto=True, seed=seed, max_time=600, **fixed)
        assert model.result_.metrics["accuracy"] > 0.94


def test_a_limit_on_the_vectors_is_kept_whichever_kernel_wins():
    model = train(rings(), target="side", auto=True, max_support=10, C=4, loss="hinge", holdout=0.3)
    assert len(model[-1].support_) <= 10
    assert model.result_.metrics["accuracy"] > 0.85


def test_a_fold_whose_search_had_no_time_for_the_chosen_kernel_gives_no_score(monkeypatch):
    run = search.Search.run

    def hurried_in_folds(self, budget):
        return run(self, budget if self._sizing.n_rows == 300 else TimeBudget(1e-9))

    monkeypatch.setattr(search.Search, "run", hurried_in_folds)
    result = train(rings(300), target="side", auto=True, max_time=600).result_
    assert result.metrics["accuracy"] > 0.9
    assert "on 300 rows that also chose the parameters" in repr(result)


def test_the_fold_that_is_kept_out_is_not_the_one_with_a_large_group():
    rows = buyers(6000).with_columns(shop=np.maximum(np.arange(6000), 2000))
    for seed in range(6):
        options = {"kernel": "linear", "C": 1, "loss": "hinge", "seed": seed, "max_time": 600}
        result = train(rows, target="buys", group="shop", auto=True, **options).result_
        assert re.search(r"on \d{3} rows that the search never saw", repr(result))


def test_it_finds_the_few_columns_that_matter_in_a_wide_table():
    X = np.random.default_rng(0).normal(size=(400, 300))
    rows = pl.DataFrame(X).with_columns(y=X[:, 0] + X[:, 1] > 0)
    result = train(rows[:100], target="y", test=rows[100:], auto=True, max_time=600).result_
    assert result.chosen["penalty"] == "l1"
    assert result.metrics["accuracy"] > 0.85
