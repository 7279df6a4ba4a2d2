import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.preprocessing import scale

import maxmargin
from benchmarks import datasets
from maxmargin import LinearSVC, save
from tests.formats.commands import INPUTS
from tests.samples import noisy


@pytest.fixture
def data(in_tmp):
    X, y = noisy(200, 2)
    dump_svmlight_file(X, 2 * y - 1, "data.svm", zero_based=False)
    return X, 2 * y - 1


def test_the_main_job_on_a9a(cli):
    train, test = datasets.path("a9a.train.svm.xz"), datasets.path("a9a.test.svm.xz")
    facts = cli("train --json --out a9a.model", train, "--test", test).json
    assert facts["test_accuracy"] == pytest.approx(0.850, abs=0.002)
    assert len(cli("predict a9a.model", test).column) == 16281
    assert cli("evaluate --json a9a.model", test).json["accuracy"] == facts["test_accuracy"]


def test_train_tells_what_it_got_and_python_agrees(cli, data):
    X, y = data
    result = cli("train data.svm --loss hinge --cv 4 --test data.svm --out m.model")
    for text in (
        "200 rows, 2 features",
        "Objective        74.08",
        "duality gap",
        "4-fold",
        "Margin",
    ):
        assert text in result.out
    assert result.err == ""
    expected = maxmargin.load("m.model").predict(X)
    assert cli("predict m.model data.svm").column == [str(label) for label in expected]
    assert cli("evaluate m.model data.svm --json").json["accuracy"] == np.mean(expected == y)
    assert "hinge loss, C=1" in cli("inspect m.model").out


def test_flags_reach_the_model(cli, data):
    cli(
        "train data.svm data.svm --out m.model -C 3 --loss smooth_hinge --margin 2 --smoothing 0.3"
        " --class-weight balanced --solver coordinate --tol 1e-3 --max-time 99 --seed 4 --jobs 1"
    )
    wanted = maxmargin.LinearSVC(
        C=3, loss="smooth_hinge", margin=2, smoothing=0.3, class_weight="balanced",
        solver="coordinate", tol=1e-3, max_time=99, random_state=4, n_jobs=1,
    )  # fmt: skip
    facts = cli("inspect m.model --json").json
    assert facts["parameters"] == wanted.get_params()
    wanted.set_params(C=6).fit(*data)
    assert facts["objective"] == pytest.approx(wanted.objective_, rel=1e-3)


@pytest.mark.parametrize(
    "flags",
    [
        "--multi-class ovo",
        "--kernel rbf --gamma 0.5",
        "--kernel poly --degree 2 --coef0 1 --multi-class ovr",
        "--multi-class crammer_singer",
        "--multi-class weston_watkins --solver sgd --epochs 500 --batch-size 8",
        "--solver sgd --batch-size all --learning-rate 0.01",
    ],
)
def test_multiclass_strategies_and_gradient_descent(cli, flags):
    X, y = load_iris(return_X_y=True)
    dump_svmlight_file(scale(X), y, "iris.svm")
    assert cli(f"train iris.svm --json --out m.model {flags}").json["train_accuracy"] > 0.9
    result = cli("predict m.model iris.svm")
    assert result.out.startswith("prediction,score_0,score_1,score_2\n")
    assert result.column == [str(label) for label in maxmargin.load("m.model").predict(scale(X))]


def test_scaling_travels_in_the_model(cli):
    Path("tiny.svm").write_text("1 1:0.002\n1 1:0.003\n1 1:0.004\n2 1:-0.002\n2 1:-0.003\n")
    assert cli("train tiny.svm --json").json["train_accuracy"] == 0.6
    cli("train tiny.svm --scale --out m.model")
    assert cli("predict m.model tiny.svm").column == list("11122")


def test_index_base_and_label_spellings_are_stored(cli):
    Path("train.svm").write_text("+1 0:5 2:7\n-1 0:5 1:7\n")
    Path("new.svm").write_text("1 2:7\n1 1:7\n")
    cli("train train.svm --out m.model")
    assert cli("predict m.model new.svm").column == ["+1", "-1"]


def test_narrower_and_wider_files_work_but_another_base_does_not(cli, data):
    cli("train data.svm --out m.model")
    for name, text in {"narrow": "1 1:2\n", "wide": "1 1:2 9:50\n", "zero": "1 0:2\n"}.items():
        Path(name).write_text(text)
    assert cli("predict m.model narrow").out == cli("predict m.model wide").out != ""
    assert "zero, line 1: found index 0" in cli("predict m.model zero").err


def test_unseen_features_count_in_rbf_distances(cli, data):
    X, y = data
    cli("train data.svm --out m.model --kernel rbf --gamma 0.5")
    Path("wide").write_text("1 1:2 4:1.5\n")
    padded = maxmargin.SVC(gamma=0.5).fit(np.pad(X, ((0, 0), (0, 2))), y)
    score = float(cli("predict m.model wide").out.split(",")[-1])
    assert score == pytest.approx(padded.decision_function([[2, 0, 0, 1.5]])[0], abs=1e-3)


def test_an_indefinite_kernel_reports_no_gap(cli, data):
    facts = cli("train data.svm --kernel sigmoid --json --out m.model").json
    assert (facts["duality_gap"], facts["converged"]) == (None, True)
    assert "has no gap" in cli("inspect m.model").out


def test_unknown_test_labels_are_named(cli, data):
    cli("train data.svm --out m.model")
    Path("other.svm").write_text("1 1:2\n0 1:-2\n")
    result = cli("evaluate m.model other.svm --json")
    assert result.json["accuracy"] == 0.5
    assert "warning: other.svm, line 2: the model does not know the label '0'" in result.err


def test_a_fit_that_stops_short_says_so(cli, data):
    result = cli("train data.svm --solver newton --max-time 1e-9")
    assert "NOT converged" in result.out
    assert "warning: The solver reached --max-time" in result.err


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("1 1:1\n-1 1:x\n", "", "bad.svm, line 2"),
        ("1 1:1\n1 1:2\n", "", "only one class"),
        ("1 1:1\n0.37 1:2\n", "--task classify", "line 2: the label 0.37"),
        ("1 1:1\n2 3000000000:2\n", "", "--max-features"),
        ("1 1:1\n2 1:2\n", "--cv 5", "too few rows"),
        ("1 1:1\n\n2 1:3\n2 1:1\n", "--hard-margin", "bad.svm, line 1\n  bad.svm, line 4\n"),
        ("1 1:1\n2 1:2\n", "--test absent.svm", "absent.svm: No such file"),
    ],
)
def test_a_failed_run_explains_and_leaves_the_earlier_model(cli, content, flags, message):
    Path("bad.svm").write_text(content)
    Path("m.model").write_text("earlier")
    result = cli(f"train bad.svm --out m.model {flags}")
    assert (result.status, result.out) == (1, "")
    assert result.err.startswith("error: ")
    assert message in result.err
    assert Path("m.model").read_text() == "earlier"


@pytest.mark.parametrize(
    "flags",
    [
        "-C 0",
        "-C 1 --hard-margin",
        "--loss hinge --smoothing 1",
        "--loss log",
        "--out data.svm",
        "--cv 1",
        "--epochs 3",
        "--gamma 1",
        "--kernel rbf --solver sgd",
        "--kernel rbf --gamma wide",
        "--solver sgd --batch-size few",
        "--solver sgd --hard-margin",
    ],
)
def test_bad_usage_exits_with_2(cli, data, flags):
    assert cli(f"train data.svm {flags}").status == 2


def test_an_interruption_exits_with_130(cli, data, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(maxmargin.LinearSVC, "fit", interrupt)
    assert cli("train data.svm").status == 130


def test_help_imports_neither_numba_nor_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "maxmargin", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "typer" in result.stderr
    assert not any(heavy in result.stderr for heavy in ("numba", "sklearn", "numpy"))


@pytest.mark.parametrize(
    ("flags", "idle"),
    [
        ("rbf --degree 7", "--degree"),
        ("rbf --coef0 1", "--coef0"),
        ("sigmoid --degree 2", "--degree"),
    ],
)
def test_a_flag_that_the_kernel_lacks_still_runs_with_a_warning(cli, flags, idle):
    result = cli(f"train --kernel {flags}", INPUTS / "two.svm")
    assert result.status == 0
    assert f"warning: {idle} has no effect on --kernel {flags.split()[0]}" in result.err
    assert not cli("train --kernel poly --degree 2 --coef0 1", INPUTS / "two.svm").err


def test_values_may_be_padded_after_the_colon(cli):
    Path("padded").write_text("1 1: .50 2:  -1\n-1 1: -.5\n")
    Path("plain").write_text("1 1:0.5 2:-1\n-1 1:-0.5\n")
    padded, plain = (cli("train --json", name).json["objective"] for name in ("padded", "plain"))
    assert padded == plain


def test_files_that_seem_to_count_from_different_bases_are_refused(cli):
    Path("a").write_text("1 0:1 1:2\n-1 0:-1 1:1\n")
    Path("b").write_text("1 1:1 2:2\n-1 1:-1 2:1\n")
    assert "b: it has the indices 1 to 2, but a has 0 to 1" in cli("train a b").err
    assert cli("train a b --zero-based").status == cli("train a a --out m").status == 0
    assert "If it counts from 1, give --no-zero-based" in cli("predict m b --out p.csv").err
    assert not Path("p.csv").exists()
    assert cli("predict m b --no-zero-based").out == cli("predict m a").out


def test_a_training_file_may_count_from_0_without_using_it(cli):
    Path("a").write_text("1 1:1\n-1 2:1\n")
    Path("b").write_text("1 0:3 1:1\n")
    assert cli("train a --zero-based --out m").status == 0
    assert cli("predict m b").column == ["1"]
    assert "has the index 0" in cli("train a b --no-zero-based").err


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_the_base_is_not_guessed_for_a_model_that_python_trained(cli, command):
    save(LinearSVC().fit(np.eye(3), [1, -1, 1]), "m")
    for name, row in {"unclear": "2:1", "from_0": "0:0 1:1", "from_1": "2:1 3:0"}.items():
        Path(name).write_text(f"-1 {row}\n")
    assert "Give --no-zero-based or --zero-based" in cli(f"{command} m unclear").err
    given = [cli(f"{command} m {rest}") for rest in ("from_0", "from_1", "unclear --no-zero-based")]
    assert [result.status for result in given] == [0, 0, 0]
    assert cli("predict m from_0").column == cli("predict m from_1").column == ["-1"]
    assert cli("predict m unclear --zero-based").column == ["1"]
