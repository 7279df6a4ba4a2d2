"""`maxmargin.train` and `evaluate` do what the commands do."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import get_scorer

import maxmargin
from maxmargin import StructuredSVM, evaluate, load, read_conll, train
from maxmargin._caller import flag
from maxmargin._cli.output import respell
from tests.jobs.tables import buyers, customers, readings

JOBS = {
    "default": (buyers(), {"target": "buys"}),
    "rare": (buyers(share=0.08, noise=600), {"target": "buys", "cv": 3}),
    "kernel": (buyers(), {"target": "buys", "kernel": "rbf", "C": 3, "probability": True}),
    "threshold": (buyers(), {"target": "buys", "min_recall": 0.95, "drop": "shoe"}),
    "regression": (customers(), {"target": "spend", "holdout": 0.25, "epsilon": 10}),
    "anomaly": (readings(), {"task": "anomaly", "drop": "state", "nu": 0.1}),
    "leak": (buyers().with_columns(paid=pl.col("buys") == "yes"), {"target": "buys"}),
}


@pytest.mark.parametrize("form", ["path", "polars", "pandas"])
@pytest.mark.parametrize("name", JOBS)
def test_python_and_the_command_give_one_model_and_the_same_warnings(cli, name, form):
    table, options = JOBS[name]
    table.write_csv("t.csv")
    flags = " ".join(flag(name, value) for name, value in options.items())
    facts = cli(f"train t.csv {flags} --seed 1 --out m --json").json
    data = {"path": "t.csv", "polars": table, "pandas": table.to_pandas()}[form]
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        model = train(data, **options, seed=1)

    assert np.array_equal(model[-1].dual_coef_, load("m")[-1].dual_coef_)
    assert np.array_equal(model.predict(table), load("m").predict(table))
    assert model.result_.metrics == facts["metrics"]
    assert [str(warning.message) for warning in seen] == model.result_.warnings
    assert {warning.filename for warning in seen} <= {__file__}
    assert list(map(respell, model.result_.warnings)) == facts["warnings"]
    assert bool(facts["warnings"]) == (name in ("rare", "leak"))


@pytest.mark.parametrize(
    ("options", "in_python", "in_shell"),
    [
        ({}, "`target`", "--target"),
        ({"target": "buys", "cv": 1}, "`cv` must be at least 2", "--cv must be at least 2"),
        ({"target": "buys", "C": -1}, "`C` must be", "-C must be"),
        ({"target": "buys", "gamma": 2}, "`gamma` needs another `kernel`", "--gamma needs"),
        ({"target": "buys", "drop": "shoes"}, "`drop`", "--drop"),
        ({"target": "buys", "metric": "r2"}, "`metric='r2'` can't", "--metric r2 can't"),
        ({"target": "buys", "metric": "auc"}, "no scorer is named", "--metric: no scorer"),
        ({"target": "buys", "auto": True, "tune": True}, "`tune` is a part", "--tune is a part"),
        ({"target": "region", "min_recall": 0.9}, "`min_recall` applies", "--min-recall applies"),
        ({"target": "buys", "positive": "ja"}, "`positive` names", "--positive names"),
        ({"target": "income", "class_weight": "balanced"}, "`class_weight`", "--class-weight"),
    ],
)
def test_errors_name_arguments_in_python_and_flags_in_the_shell(cli, options, in_python, in_shell):
    buyers().write_csv("t.csv")
    with pytest.raises(ValueError, match=in_python) as error:
        train("t.csv", **options)
    assert "--" not in str(error.value)
    result = cli("train t.csv " + " ".join(flag(name, value) for name, value in options.items()))
    assert result.status
    assert in_shell in result.err
    assert "`" not in result.err


def test_an_unknown_option_or_a_wrong_type_is_named():
    with pytest.raises(TypeError, match=r"no option 'kernal'\. Did you mean kernel"):
        train(buyers(), target="buys", kernal="rbf")
    with pytest.raises(ValueError, match="`cv` must be a whole number, not '5'"):
        train(buyers(), target="buys", cv="5")


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (buyers, {"target": "buys", "probability": True}),
        (buyers, {"target": "region", "kernel": "rbf", "probability": True}),
        (customers, {"target": "spend"}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*the model does no better")
def test_metrics_are_those_of_scikit_learns_scorers(make, options):
    model, new = train(make(), **options), make(seed=1)
    metrics, y = evaluate(model, new).metrics, new[options["target"]].to_numpy()
    assert len(metrics) >= 3
    for name, value in metrics.items():
        scorer = get_scorer(name)
        if name in ("average_precision", "precision", "recall", "f1"):
            scorer._kwargs["pos_label"] = "yes"
        assert value == pytest.approx(scorer(model, new, y))


def test_a_result_shows_itself_and_is_pickled_without_its_rows(in_tmp):
    model = train(buyers(5000), target="buys", test=buyers(seed=1))
    result = model.result_
    assert (result.task, result.scored_on) == ("classify", "test")
    assert result.baseline["accuracy"] == 0.5 < result.metrics["accuracy"]
    assert "the trivial model: 50%" in repr(result)
    assert result.to_html("r.html") == Path("r.html").read_text(encoding="utf-8")
    assert result._repr_html_().startswith("<iframe sandbox")

    again = pickle.loads(pickle.dumps(result))
    assert len(pickle.dumps(result)) < 5000
    assert again.metrics == result.metrics
    with pytest.raises(ValueError, match="A report needs the rows"):
        again.to_html()


def test_evaluate_takes_a_model_that_no_job_made():
    table = buyers().select("age", "income", "buys")
    model = maxmargin.LinearSVC().fit(table.drop("buys"), table["buys"])
    accuracy = evaluate(model, table, target="buys").metrics["accuracy"]
    assert accuracy == pytest.approx(model.score(table.drop("buys"), table["buys"]))


def test_read_conll_gives_the_commands_features(cli):
    Path("t.conll").write_text("The DT B-NP\ncat NN I-NP\nsleeps VBZ B-VP\n\nRun VB B-VP\n\n" * 3)
    X, y = read_conll("t.conll")
    assert [list(tags) for tags in y[:2]] == [["B-NP", "I-NP", "B-VP"], ["B-VP"]]
    facts = cli("train t.conll --seed 0 --out m --json").json
    assert StructuredSVM(random_state=0).fit(X, y).objective_ == pytest.approx(facts["objective"])
    assert [list(tags) for tags in load("m").predict(X)] == [list(tags) for tags in y]
