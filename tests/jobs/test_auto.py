"""`auto` finds a good model, says how to repeat it, and is not flattered by its own choosing."""

import shlex

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits

from benchmarks.jobs import JOBS
from maxmargin import load, train
from tests.jobs.tables import buyers, customers, readings, rings


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (rings(), "--target side"),
        (buyers(share=0.1), "--target buys"),
        (buyers(share=0.3), "--target buys --min-recall 0.9"),
        (customers(), "--target spend"),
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
    assert load("auto")[-1].get_params() == load("again")[-1].get_params()
    assert cli("predict auto t.csv").out == cli("predict again t.csv").out


def test_it_finds_the_kernel_that_rings_need_and_keeps_to_what_is_given():
    result = train(rings(), target="side", auto=True).result_
    assert (result.chosen["kernel"], result.scored_on) == ("rbf", "cv")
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
    """The best of so many candidates scores about 0.62 on the folds that chose it."""
    scores = []
    for seed in range(6):
        X = np.random.default_rng(seed).normal(size=(80, 5))
        table = pl.DataFrame(X).with_columns(y=np.arange(80) % 2)
        scores.append(train(table, target="y", auto=True).result_.metrics["accuracy"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.05)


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


def test_without_labels_it_states_its_rule(cli):
    readings().drop("state").write_csv("t.csv")
    assert "the model follows a rule" in cli("train t.csv --task anomaly --auto").err


@pytest.mark.parametrize(
    ("name", "tuned", "slack"),
    [("titanic", 0.792, 0.02), ("abalone", 0.591, 0.01), ("thyroid", 0.990, 0.01)],
)
@pytest.mark.filterwarnings("ignore:Column")
def test_public_data_scores_as_a_tuned_svm_does(in_tmp, name, tuned, slack):
    (job,) = (job for job in JOBS if job.name == name)
    data, test = job.write(in_tmp)
    # With so much time, the speed of the machine changes nothing.
    model = train(data, test=test, auto=True, max_time=600, **job.options)
    assert model.result_.metrics[job.metric] >= tuned - slack
