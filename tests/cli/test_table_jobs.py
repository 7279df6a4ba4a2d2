import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import maxmargin
from benchmarks import datasets
from tests import oracles

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
TRAIN = "train people.csv --target sex"


@pytest.fixture
def people(in_tmp):
    """Forty rows, also saved as people.csv."""
    random, is_male = np.random.default_rng(0), np.arange(40) % 2
    frame = pd.DataFrame(
        {
            "height": (random.normal(165, 6, 40) + 12 * is_male).round(1),
            "income": random.normal(3000, 500, 40).round(2),
            "town": random.choice(["Bern", "Nice", "Oslo"], 40),
            "sex": np.where(is_male, "male", "female"),
        }
    )
    save(frame)
    return frame


def save(frame, name="people.csv", **options):
    frame.to_csv(name, index=False, **options)


def changed(frame, column, cells):
    frame = frame.astype({column: object})
    frame.loc[list(cells), column] = list(cells.values())
    return frame


def optimum(frame, weights=None):
    """Return the least objective for the height, income and town, as Clarabel finds it."""
    numbers = frame[["height", "income"]].astype(float)
    scaled = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
    X = np.hstack([scaled, numbers.isna(), pd.get_dummies(frame["town"])])
    y = np.where(frame.sex == "male", 1, -1)
    costs = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    return pytest.approx(oracles.binary_optimum(X, y, costs, loss="squared_hinge"), rel=2e-4)


def table(result):
    assert result.status == 0, result.err
    return pd.read_csv(io.StringIO(result.out))


def assert_refused(result, status, *phrases):
    assert result.status == status
    assert "Traceback" not in result.err
    for phrase in phrases:
        assert phrase in result.err


@pytest.mark.parametrize(
    ("title", "options"),
    [
        ("", {}),
        ("", {"sep": ";", "decimal": ","}),
        ("", {"sep": "\t", "header": False}),
        ("", {"float_format": "{:,.2f}".format}),
        ("Staff, by town\n\n", {"quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"}),
    ],
    ids=["clean", "decimal commas", "no header", "thousands", "title and empty rows"],
)
def test_every_spelling_of_a_table_gives_the_optimum(cli, people, title, options):
    text = people.to_csv(index=False, **options).replace('"\r\n', '"\r\n,,,\r\n')
    Path("saved.csv").write_bytes((title + text).encode())
    assert cli("train saved.csv --target last --json").json["objective"] == optimum(people)


def test_an_unclear_number_names_the_flag_that_settles_it(cli, people):
    frame = people.assign(height=people.height.round(), income=people.income.round())
    save(frame, sep=";", float_format="{:,.0f}".format)
    assert_refused(cli(TRAIN), 1, "line 2", '"income"', "--decimal")
    assert cli(TRAIN, "--decimal", ".", "--json").json["objective"] == optimum(frame)


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("utf-16", ["女", "男"]), ("gb18030", ["女", "男"]), ("cp1252", ["Zoë", "André"])],
)
def test_labels_come_back_as_written(cli, people, encoding, labels):
    frame = pd.DataFrame({"height": people.height + 50 * (people.index % 2), "sex": labels * 20})
    save(frame, encoding=encoding, header=encoding == "cp1252" or ["身高", "性别"])
    cli("train people.csv --target 2 --out m")
    assert cli("predict m people.csv").column == labels * 20


def test_gaps_are_imputed_and_rows_without_a_target_are_counted(cli, people):
    gaps = {1: "", 2: "NA", 3: "?", 4: "N/A"}
    save(changed(changed(people, "height", gaps), "sex", {8: "", 9: "NA"}))
    result = cli(TRAIN, "--json", "--out", "m")
    expected = changed(people, "height", dict.fromkeys(gaps, np.nan)).drop([8, 9])
    assert result.json["objective"] == optimum(expected)
    assert '2 rows with no "sex"' in result.err
    assert len(cli("predict m people.csv").column) == 40


def test_spellings_of_a_category_or_class_are_merged_aloud(cli, people):
    frame = changed(people, "town", {0: people.town[0].upper()})
    save(changed(frame, "sex", {1: "Male", 3: "male ", 5: "MALE", 7: "male."}))
    result = cli(TRAIN, "--json")
    assert result.json["classes"] == ["female", "male"]
    assert result.json["objective"] == optimum(people)
    assert "count as one" in result.err
    assert "count as one" in result.json["columns"]["town"]


def test_names_and_ids_are_left_out_aloud(cli, people):
    save(people.assign(id=range(40), name=[f"Ann {k}" for k in range(40)]))
    assert cli(TRAIN, "--json").json["objective"] == optimum(people)
    out = cli(TRAIN).out
    assert "id: left out" in out
    assert "name: left out" in out


def test_a_date_is_a_number_and_a_weekday(cli, people):
    save(people.assign(day=pd.date_range("2024-01-01", periods=40).strftime("%d/%m/%Y")))
    facts = cli(TRAIN, "--json").json
    assert facts["n_features"] == 8
    assert facts["columns"]["day"].startswith("date")


def test_prediction_matches_columns_by_name(cli, people):
    cli(TRAIN, "--out", "m")
    expected = table(cli("predict m people.csv"))
    other = changed(people, "town", {0: "Rome"}).assign(extra=1)
    save(other[["town", "extra", "income", "height"]], "new.csv")
    found = table(cli("predict m new.csv"))
    assert found[1:].equals(expected[1:])
    assert np.isfinite(found.score[0])
    save(people.drop(columns="income"), "new.csv")
    assert_refused(cli("predict m new.csv"), 1, '"income" is missing')


def test_a_stray_word_is_named_by_line_and_column(cli, people):
    save(changed(people, "height", {5: "tall"}))
    assert_refused(cli(TRAIN), 1, "people.csv, line 7", '"height"', '"tall"')


@pytest.mark.parametrize(("target", "kind"), [("income", "continuous"), ("name", "an id")])
def test_a_target_that_is_not_classes_is_refused(cli, people, target, kind):
    save(people.assign(name=[f"Ann {k}" for k in range(40)]))
    result = cli("train people.csv --task classify --out m --target", target)
    assert_refused(result, 1, f'"{target}"', kind)
    assert not Path("m").exists()


def test_without_a_target_the_columns_are_listed(cli, people):
    assert_refused(cli("train people.csv"), 2, "--target", *people.columns)


def test_test_labels_are_matched_aloud_or_named_as_unknown(cli, people):
    accuracy = cli(TRAIN, "--out", "m", "--json").json["train_accuracy"]
    save(people.assign(sex=people.sex.str.title() + "."), "test.csv")
    result = cli("evaluate m test.csv --json")
    assert result.json["accuracy"] == accuracy
    assert "'Male.' as 'male'" in result.err
    save(people.assign(sex=people.sex.str[0]), "test.csv")
    assert "does not know the label 'f'" in cli("evaluate m test.csv").err


def test_markup_and_formulas_stay_text(cli, people):
    frame = people.assign(sex=["<script>", "=1+1"] * 20).rename(columns={"town": "[bold]<i>"})
    save(frame)
    assert "[bold]<i>" in cli(TRAIN, "--out", "m", "--report", "r.html").out
    report = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in report
    assert "<script>" not in report
    assert set(cli("predict m people.csv").column) == {"<script>", "'=1+1"}


def test_signed_labels_stay_numbers(cli, people):
    save(people.assign(sex=["-1", "+1"] * 20))
    cli(TRAIN, "--out", "m")
    assert set(cli("predict m people.csv").column) == {"-1", "+1"}


def test_a_weight_column_weighs_rows_and_is_no_feature(cli, people):
    weights = 1 + np.arange(40) % 3
    save(people.assign(w=weights))
    assert cli(TRAIN, "--weight", "w", "--json").json["objective"] == optimum(people, weights)
    save(changed(people.assign(w=weights), "w", {3: -1}))
    assert_refused(cli(TRAIN, "--weight", "w"), 1, "line 5", "negative")


def test_flags_override_the_role_of_each_column(cli, people):
    codes = people.town.map({"Bern": 10, "Nice": 20, "Oslo": 70})
    save(people.assign(town=codes, leak=people.sex))
    for flag in ("--categorical", "--text"):  # One word in a cell has a tf-idf of 1.
        result = cli(TRAIN, flag, "town", "--drop", "leak", "--json")
        assert result.json["objective"] == optimum(people)
    assert_refused(cli(TRAIN, "--drop", "age"), 2, '"age"', "height")


def test_kept_columns_are_copied_as_written(cli, people):
    codes = [f"{k:04}" for k in range(40)]
    cli(TRAIN, "--out", "m")
    save(people.assign(code=codes), "new.csv")
    rows = list(csv.DictReader(io.StringIO(cli("predict m new.csv --keep code").out)))
    assert [row["code"] for row in rows] == codes


def test_tuning_finds_the_penalty_that_unscaled_data_needs(cli, people):
    save(people[["sex"]].assign(x=0.01 * (people.index % 2)).iloc[1:])
    plain, tuned = (cli(f"{TRAIN} --no-scale --json {flag}").json for flag in ("", "--tune"))
    assert plain["train_accuracy"] < 0.6
    assert tuned["train_accuracy"] == 1


def test_probabilities_sum_to_one_and_agree_with_the_prediction(cli):
    cli("train --target species --probability --out m", PENGUINS)
    answers = table(cli("predict m", PENGUINS)).set_index("prediction")
    assert_allclose(answers.sum(axis=1), 1)
    assert answers.idxmax(axis=1).tolist() == [f"probability_{name}" for name in answers.index]


@pytest.mark.parametrize("read", [pd.read_csv, maxmargin.read_table])
def test_a_model_from_the_command_predicts_the_same_in_python(cli, read):
    cli("train --target sex --out m", PENGUINS)
    answers, model = table(cli("predict m", PENGUINS)), maxmargin.load("m")
    assert model.predict(read(PENGUINS)).tolist() == answers.prediction.tolist()
    assert_allclose(model.decision_function(read(PENGUINS)), -answers.score)  # It seeks "female".


def test_a_model_from_python_predicts_the_same_in_the_command(cli):
    X = pd.read_csv(PENGUINS)
    y = X.pop("species")
    model = make_pipeline(maxmargin.TableEncoder(), maxmargin.LinearSVC()).fit(X, y)
    maxmargin.save(model, "m")
    answers = table(cli("predict m", PENGUINS)).set_index("prediction")
    assert answers.index.tolist() == model.predict(X).tolist()
    assert_allclose(answers, model.decision_function(X))
    assert cli("evaluate m --json", PENGUINS).json["accuracy"] == model.score(X, y)


# The listed accuracies are those of scikit-learn's imputer, scaler, encoders and LinearSVC.
@pytest.mark.parametrize(
    ("name", "target", "least"),
    [
        ("penguins.csv", "sex", 0.931 - 0.02),
        ("titanic.csv", "Survived", 0.787 - 0.02),
        ("bank.csv", "y", 0.894 - 0.005),
    ],
)
def test_public_tables_cross_validate_as_well_as_a_tailored_pipeline(cli, name, target, least):
    facts = cli(f"train --target {target} --cv 5 --json", datasets.path(name)).json
    assert facts["cv_accuracy"] >= least


@pytest.mark.parametrize(
    ("train", "test", "flags", "least"),
    [
        ("adult.data.xz", "adult.test.xz", "--target last", 0.853 - 0.005),
        ("20newsgroups.train.tsv.xz", "20newsgroups.test.tsv.xz", "--target 1", 0.852 - 0.005),
    ],
)
def test_public_test_sets_score_as_well_as_a_tailored_pipeline(cli, train, test, flags, least):
    facts = cli(f"train {flags} --json --test", datasets.path(test), datasets.path(train)).json
    assert facts["test_accuracy"] >= least


def test_a_table_of_body_measurements_predicts_sex(cli):
    path = datasets.path("howell1.csv")
    X = pd.read_csv(path, sep=";")
    y = X.pop("male")
    expected = make_pipeline(StandardScaler(), svm.SVC(kernel="linear")).fit(X, y).score(X, y)
    facts = cli("train --target male --json", path).json
    assert facts["train_accuracy"] == pytest.approx(expected, abs=0.01)


def test_a_category_stays_one_in_a_file_where_it_holds_only_numerals(cli):
    Path("t.csv").write_text("rate,y\n" + "5%,a\nnone at all,b\nsome,b\n" * 5)
    Path("new.csv").write_text("rate,y\n5%,a\n")
    cli("train t.csv --target y --out m")
    assert (
        cli("predict m new.csv").out.splitlines()[1] == cli("predict m t.csv").out.splitlines()[1]
    )


def test_predict_points_out_an_empty_row_and_keeps_its_header_and_format_clear(cli):
    Path("t.csv").write_text("prediction,y\n" + "1.5,a\n-1.5,b\n" * 3)
    Path("new.csv").write_text("prediction,y\n1,a\n,\n-1,b\n")
    cli("train t.csv --target y --out m")
    result = cli("predict m new.csv --keep prediction --out o.tsv")
    assert "line 3 has only empty cells" in result.err
    assert Path("o.tsv").read_text().startswith("prediction\tscore\tprediction_in\n")
    assert cli("predict m new.csv --out o.parquet").status == 2
