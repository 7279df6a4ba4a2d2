"""The jobs of multilabel, ranking and sparse models, and their metrics."""

from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import maxmargin
from maxmargin._jobs.list_metrics import list_score
from maxmargin._jobs.tasks.base import Answers
from tests.samples import measured, seeds

X, NUMBERS = measured(120, 4)
LABELS, NAMES = (X[:, :3] > 0.3).astype(int), np.array(["big", "old", "red"])
GRADES, QID = np.digitize(NUMBERS, [0, 1]), np.arange(120) % 12
TABLE = pl.DataFrame(X)
pytestmark = pytest.mark.filterwarnings("ignore:The best")


@given(seeds)
def test_metrics_agree_with_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    grades, scores = (
        rng.integers(3, size=(6, 8)) * (rng.random((6, 1)) < 0.8),
        rng.normal(size=(6, 8)),
    )
    grades[0, :2], order = [0, 1], rng.permutation(48)
    answers = Answers(scores.ravel(), truth=grades.ravel(), queries=np.arange(48) // 8).take(order)
    assert list_score("ndcg_at_3", answers) == pytest.approx(
        metrics.ndcg_score(grades, scores, k=3)
    )
    lists = zip(grades > 0, scores, strict=True)
    precisions = [metrics.average_precision_score(*own) if own[0].any() else 0 for own in lists]
    assert list_score("mean_average_precision", answers) == pytest.approx(np.mean(precisions))
    first = np.take_along_axis(grades > 0, np.argsort(-scores)[:, :2], axis=1).mean()
    assert list_score("precision_at_2", answers) == pytest.approx(first)
    assert list_score("precision_at_2", Answers(grades, scores, truth=grades > 0)) == pytest.approx(
        first
    )


@given(seeds)
def test_a_metric_is_its_mean_over_all_orders_of_tied_scores(seed):
    rng = np.random.default_rng(seed)
    grades, scores, queries = (
        np.append([0, 2], rng.integers(3, size=3)),
        *rng.integers(2, size=(2, 5)),
    )
    for name in ("ndcg_at_2", "mean_average_precision", "precision_at_2"):
        untied = (scores + np.array(order) / 10 for order in permutations(range(5)))
        each = [list_score(name, Answers(own, truth=grades, queries=queries)) for own in untied]
        tied = list_score(name, Answers(scores, truth=grades, queries=queries))
        assert tied == pytest.approx(np.mean(each))


def ranked(ids, shift=0):
    """x orders each query's rows perfectly, but says nothing across queries."""
    qid, grades = np.arange(100) // 5, np.tile([2, 1, 0, 0, 0], 20)
    return pl.DataFrame({"q": [ids(q) for q in qid], "x": grades + 10.0 * qid, "y": grades + shift})


@pytest.mark.parametrize("forms", [("{}", "00{}"), ("ab{}", "AB{}"), ("{}.1", "{}.10")])
def test_query_ids_that_are_written_differently_are_different_queries(forms, cli):
    ranked(lambda q: forms[q % 2].format(1 + q // 2)).write_csv("a.csv")
    facts = cli("train a.csv --target y --task rank --group q --json").json
    assert facts["metrics"]["pair_accuracy"] == 1


def test_grades_of_which_none_is_relevant_are_scored_by_their_pairs(cli):
    ranked(str, shift=-2).write_csv("a.csv")
    result = cli("train a.csv --target y --task rank --group q --tune --report r.html --json")
    assert result.json["metrics"] == {"pair_accuracy": 1}
    assert "no better" not in result.err


def test_evaluate_needs_the_queries_of_a_model_that_had_some(cli):
    (rows := ranked(str)).write_csv("a.csv")
    maxmargin.save(maxmargin.RankSVM().fit(rows[["x"]], rows["y"], rows["q"]), "m")
    assert "name that column with --group" in cli("evaluate m a.csv --target y").err
    assert cli("evaluate m a.csv --target y --group q --json").json["metrics"]["pair_accuracy"] == 1
    Path("a.svm").write_text("1 1:2\n0 1:1\n")
    assert "Give each row a qid" in cli("evaluate m a.svm").err


def test_reading_labels_and_queries_as_scikit_learn_does(in_tmp):
    dump_svmlight_file(X, LABELS, "a.svm", zero_based=False, multilabel=True, query_id=QID + 2**60)
    ours = maxmargin.read_svmlight("a.svm", multilabel=True, query_id=True)
    theirs = load_svmlight_file("a.svm", multilabel=True, query_id=True)
    assert (ours[0] != theirs[0]).nnz == 0
    assert ours[1] == theirs[1]
    assert (ours[2] == theirs[2]).all()
    assert () in ours[1]


@pytest.mark.parametrize(
    ("line", "wanted"),
    [("3,1 1:1", (1, 3)), ("1, 2 1:1", (1, 2)), ("2,2,", (2,)),
     ("1:1 2:2", ()), ("2, 1:1", (2,)), ("4#c", (4,))],
)  # fmt: skip
def test_spellings_of_a_list_of_labels(line, wanted, in_tmp):
    Path("a.svm").write_text(f"{line}\n0 1:1\n")
    assert maxmargin.read_svmlight("a.svm", multilabel=True)[1] == [wanted, (0,)]


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("1,x 1:1", {"multilabel": True}, "line 2: the labels '1,x' are not all numbers"),
        ("1,2 1:1", {}, "line 2: .*multilabel"),
        ("1 1:1", {"query_id": True}, "line 2: the row has no qid"),
        (f"1 qid:{2**64} 1:1", {"query_id": True}, "line 2: the qid is beyond"),
    ],
)
def test_faults_in_labels_and_queries_have_their_line(line, options, message, in_tmp):
    Path("a.svm").write_text(f"0 qid:1 1:1\n{line}\n")
    with pytest.raises(ValueError, match=message):
        maxmargin.read_svmlight("a.svm", **options)


@pytest.mark.parametrize(
    "spell", [",".join, " ; ".join, lambda own: "|".join(own).upper(), str, list]
)
def test_a_tables_labels_may_be_parted_in_any_usual_way(spell):
    tags = [spell(NAMES[row > 0].tolist()) for row in LABELS]
    model = maxmargin.train(
        table := TABLE.with_columns(tags=pl.Series(tags)), target="tags", task="multilabel"
    )
    wanted = maxmargin.LinearSVC().fit((X - X.mean(0)) / X.std(0), LABELS)
    assert model[-1].objective_ == pytest.approx(wanted.objective_, rel=2e-4)
    found = maxmargin.evaluate(model, table).metrics["f1_micro"]
    assert found == metrics.f1_score(LABELS, model.predict(TABLE), average="micro") > 0.9


def test_a_multilabel_job(cli):
    tags = [",".join(map(str, np.flatnonzero(row) + 9)) for row in LABELS]
    TABLE.with_columns(tags=pl.Series(tags)).write_csv("a.csv", separator=";")
    train = "train a.csv --target tags --task multilabel --out m.model --json"
    facts = cli(train, "--tune", "--metric", "precision_at_2", "--report", "r.html").json
    assert (facts["task"], facts["n_rows"]) == ("multilabel", 120)
    assert facts["metrics"]["precision_at_1"] > facts["baseline"]["precision_at_1"]
    assert "any of 3 labels" in Path("r.html").read_text()
    assert cli("predict m.model a.csv --explain 1 --out p.csv").status == 0
    answers = pl.read_csv("p.csv", schema_overrides={"prediction": pl.String})
    assert answers.columns[:4] == ["prediction", "score_9", "score_10", "score_11"]
    assert np.mean(answers["prediction"].fill_null("").to_numpy() == np.array(tags)) > 0.85
    assert "Labels" in cli("inspect m.model").out
    TABLE.with_columns(tags=pl.lit("9,77")).write_csv("b.csv", separator=";")
    assert "does not know the label '77'" in cli("evaluate m.model b.csv").err


def test_a_multilabel_svmlight_file(cli):
    dump_svmlight_file(X, LABELS, "a.txt", zero_based=False, multilabel=True)
    assert "--task multilabel" in cli("train a.txt --format svmlight").err
    facts = cli("train a.txt --task multilabel --kernel rbf --cv 3 --out m.model --json").json
    assert facts["metrics"]["f1_micro"] > 0.8
    assert cli("evaluate m.model a.txt --json").json["support"] == LABELS.sum(axis=0).tolist()
    maxmargin.save(maxmargin.LinearSVC().fit(X, LABELS), "p.model")
    assert cli("evaluate p.model a.txt --json").json["metrics"]["f1_macro"] > 0.9


@pytest.mark.parametrize("data", ["a.svm", "a.csv --target y --group q --no-scale"])
def test_a_ranking_job(data, cli):
    dump_svmlight_file(X, GRADES, "a.svm", zero_based=False, query_id=QID)
    TABLE.with_columns(y=GRADES, q=pl.Series([f"q{q}" for q in QID])).write_csv("a.csv")
    wanted, file = maxmargin.RankSVM().fit(X, GRADES, QID), data.split()[0]
    facts = cli(f"train {data} --task rank --cv 3 --out m.model --report r.html --json").json
    assert facts["objective"] == pytest.approx(wanted.objective_, rel=2e-4)
    assert facts["metrics"]["ndcg_at_10"] > facts["baseline"]["ndcg_at_10"]
    assert facts["baseline"]["pair_accuracy"] == 0.5
    report = Path("r.html").read_text()
    assert "in order, best first" in report
    assert ("<th>q</th>" in report) == (file == "a.csv")
    scored = cli(f"evaluate m.model {file} --json").json
    assert scored["n_queries"] == 12
    assert scored["metrics"]["pair_accuracy"] == pytest.approx(
        wanted.score(X, GRADES, QID), abs=0.01
    )
    scores = np.array(cli(f"predict m.model {file}").column, float)
    assert scores == pytest.approx(wanted.predict(X), abs=0.05)
    assert cli("export m.model --to liblinear --out m.txt").status == 0


@pytest.mark.parametrize("spellings", [(False, True), ("No", "Yes")])
def test_clicks_are_grades(spellings):
    clicks, options = (GRADES > 0) * 1, {"task": "rank", "target": "y", "group": "q"}
    spelt, plain = (
        maxmargin.train(TABLE.with_columns(y=pl.Series(y), q=QID), **options)
        for y in ([spellings[click] for click in clicks], clicks)
    )
    assert spelt[-1].coef_.tolist() == plain[-1].coef_.tolist()


def test_queries_that_are_not_used_get_a_note(cli):
    dump_svmlight_file(X, GRADES, "a.svm", zero_based=False, query_id=QID)
    result = cli("train a.svm --json")
    assert result.json["task"] == "classify"
    assert "--task rank" in result.err


def test_a_ranking_without_queries_says_so_and_has_no_empty_metrics(cli):
    TABLE.with_columns(y=GRADES + 1).write_csv("a.csv")
    result = cli("train a.csv --target y --task rank --report r.html --json")
    assert "ranked as one query" in result.err
    assert list(result.json["metrics"]) == ["ndcg_at_10", "pair_accuracy"]


@pytest.mark.parametrize(
    "options",
    [{"task": "rank", "target": "y", "group": "q", "drop": "tags"},
     {"task": "multilabel", "target": "tags", "drop": ["y", "q"]},
     {"penalty": "l1", "target": "y", "drop": ["tags", "q"]}],
)  # fmt: skip
def test_auto(options):
    tags = pl.Series([",".join(NAMES[row > 0]) for row in LABELS])
    result = maxmargin.train(
        TABLE.with_columns(y=GRADES, q=QID, tags=tags), auto=True, cv=2, **options
    ).result_
    name = next(iter(result.metrics))
    assert result.metrics[name] > result.baseline[name] + 0.1


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("penalty", ["l1", "elasticnet --l1-ratio 0.8"])
def test_a_targets_units_do_not_change_a_sparse_regression(penalty, loss, cli):
    found = []
    for unit in (1, 1000):
        TABLE.with_columns(y=unit * NUMBERS).write_csv("a.csv")
        flags = f"-C 0.05 --tol 1e-9 --loss {loss} --penalty {penalty}"
        text = cli(f"train a.csv --target y {flags} --out m.model").out
        found.append(maxmargin.load("m.model")[-1].coef_ / unit)
        assert ("L1 penalty" if penalty == "l1" else "elastic net at 0.8") + ", C=0.05" in text
        assert f"{np.count_nonzero(found[-1])} of 4" in text
    assert found[0] == pytest.approx(found[1], abs=1e-3)


@pytest.mark.parametrize(
    "flags",
    ["--task rank --kernel rbf", "--task rank --metric f1", "--task rank --hard-margin",
     "--task rank --penalty l1", "--task multilabel --probability", "--task multilabel --metric r2",
     "--task rank --scheduler local", "--metric ndcg_at_10", "--penalty l1 --kernel rbf",
     "--l1-ratio 0.3", "--penalty l1 --scheduler local"],
)  # fmt: skip
def test_flags_that_do_not_fit_are_refused(flags, cli):
    TABLE.with_columns(y=GRADES).write_csv("a.csv")
    assert cli(f"train a.csv --target y {flags}").status == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("max_time", "is_proven"), [(1e-9, False), (None, True)])
def test_a_report_claims_only_the_proof_that_it_has(max_time, is_proven):
    model = maxmargin.train(TABLE.with_columns(y=NUMBERS), target="y", max_time=max_time)
    assert ("training found the best" in model.result_.to_html()) == is_proven


def test_a_multilabel_model_names_its_labels(in_tmp):
    table = TABLE.with_columns(tags=pl.Series([",".join(NAMES[row > 0]) for row in LABELS]))
    model = maxmargin.train(table, target="tags", task="multilabel", out="m.model")
    assert list(model.classes_) == list(maxmargin.load("m.model").classes_) == list(NAMES)
    assert metrics.get_scorer("f1_micro")(model, table, LABELS) > 0.9


@pytest.mark.parametrize(
    ("values", "is_suggested"),
    [(["a", "b", "a; b"], True), (["Lee, J", "Ng, J", "Lee, K"], False), (["1", "2", "3"], False)],
)
def test_lists_of_labels_without_their_task_get_a_note(values, is_suggested, cli):
    TABLE.with_columns(y=pl.Series(values).gather(GRADES)).write_csv("a.csv")
    assert ("--task multilabel" in cli("train a.csv --target y").err) == is_suggested


def test_an_l1_model_lists_its_columns(cli):
    TABLE.with_columns(y=X[:, 2] + X[:, 0] / 2 > 0).write_csv("a.csv")
    result = cli("train a.csv --target y --penalty l1 -C 0.05 --out m.model")
    assert "2 of 4, from column_2, column_0" in result.out
    assert cli("inspect m.model --json").json["columns_in_use"] == ["column_2", "column_0"]
