"""Regression, nu and one-class models, against the real programs and onnxruntime."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from maxmargin import (
    SVR,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    TableEncoder,
    export,
    load,
    read_svmlight,
    save,
)
from tests.formats.commands import INPUTS
from tests.formats.test_foreign import program, run_onnx, their_labels
from tests.samples import measured

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore:.*(target's scale|w = 0)"),
]

X, Y = measured(120, 4)
X = X + 1
NEW = np.vstack([X, np.zeros(4), np.random.default_rng(1).normal(size=(100, 4))])


def write_problem(n_unseen=0):
    dump_svmlight_file(X, Y, "train", zero_based=False)
    wider = np.pad(NEW, ((0, 0), (0, n_unseen)), constant_values=0.5)
    dump_svmlight_file(wider, np.zeros(len(NEW)), "test", zero_based=False)


def assert_answers_as(prefix, path, model):
    answers = model.predict(read_svmlight("test")[0])
    assert answers == pytest.approx(their_labels(prefix, path), rel=1e-11, abs=1e-11)


@pytest.mark.parametrize("kernel", ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.05"])
@pytest.mark.parametrize(
    ("options", "kind"),
    [("-s 2 -n 0.2", OneClassSVM), ("-s 3 -b 1", SVR), ("-s 3 -p 99", SVR), ("-s 4", NuSVR)],
)
def test_libsvm_models_give_their_own_answers(options, kind, kernel):
    write_problem(n_unseen=2)
    program("svm-train", *options.split(), *kernel.split(), "train", "theirs")
    save(load("theirs"), "ours")
    export(load("ours"), "again", to="libsvm")
    for path in ("theirs", "ours", "again"):
        assert type(load(path)) is kind
        assert_answers_as("svm", "theirs", load(path))
    assert np.isnan(load("ours").duality_gap_)


@pytest.mark.parametrize("solver", [11, 12, 13])
@pytest.mark.parametrize("bias", [-1, 1, 10])
def test_liblinear_regression_gives_its_own_answers(solver, bias):
    write_problem(n_unseen=2)
    program("liblinear-train", "-s", solver, "-B", bias, "train", "theirs")
    assert type(load("theirs")) is LinearSVR
    assert_answers_as("liblinear", "theirs", load("theirs"))


@pytest.mark.parametrize("name", ["imported_libsvm_one_class", "imported_liblinear_one_class"])
def test_one_class_files_of_recent_releases_give_their_own_answers(name):
    """LIBSVM 3.37 with `-b 1`, and LIBLINEAR 2.50, wrote these models and their answers."""
    answers = load(INPUTS / f"{name}.txt").predict(read_svmlight(INPUTS / "three.svm")[0])
    assert answers.tolist() == np.loadtxt(INPUTS / f"{name}.answers").tolist()


def test_an_imported_score_of_exactly_zero_is_an_outlier():
    Path("m").write_text(
        "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 2\nw\n1\n"
    )
    rows = np.array([[1.0], [2.0], [3.0]])
    assert load("m").predict(rows).tolist() == [-1, -1, 1]
    assert run_onnx(load("m"), {"X": rows})[0].tolist() == [-1, -1, 1]


LINEAR = [
    LinearSVR(quantile=0.8),
    LinearSVR(loss="squared_epsilon_insensitive", fit_intercept=False),
    make_pipeline(MaxAbsScaler(), NuSVR(kernel="linear")),
    NuSVC(kernel="linear"),
]
OTHERS = [
    SVR(),
    SVR(epsilon=99),
    SVR(kernel="poly", coef0=1, quantile=0.2),
    NuSVR(kernel="sigmoid", gamma=0.05),
    NuSVC(),
    OneClassSVM(nu=0.2),
    OneClassSVM(kernel="linear"),
    make_pipeline(TableEncoder(), OneClassSVM(kernel="linear")),  # Centred, so w is 0.
]


def fitted(estimator):
    return clone(estimator).fit(X, (Y > 0).astype(int) if isinstance(estimator, NuSVC) else Y)


@pytest.mark.parametrize("estimator", LINEAR + OTHERS, ids=repr)
def test_exports_give_our_answers_in_their_predictors(estimator):
    write_problem()
    model = fitted(estimator)
    for to, prefix in [("libsvm", "svm"), ("liblinear", "liblinear")][: 1 + (estimator in LINEAR)]:
        export(model, "m", to=to)
        expected = pytest.approx(model.predict(NEW), rel=1e-11, abs=1e-11)
        assert their_labels(prefix, "m") == expected
        assert load("m").predict(NEW) == expected


def test_a_linear_one_class_model_goes_to_liblinear():
    model = fitted(OneClassSVM(kernel="linear"))
    export(model, "m", to="liblinear")
    assert load("m").decision_function(NEW) == pytest.approx(model.decision_function(NEW))
    theirs = pytest.importorskip("liblinear.liblinearutil", reason="needs LIBLINEAR 2.40 or later")
    answers, *_ = theirs.predict([], NEW, theirs.load_model("m"), "-q")
    assert answers == model.predict(NEW).tolist()


@pytest.mark.parametrize("estimator", LINEAR + OTHERS[:-1], ids=repr)
def test_onnx_gives_our_answers_and_scores(estimator):
    model = fitted(estimator)
    answers, *scores = run_onnx(model, {"X": NEW})
    assert answers == pytest.approx(model.predict(NEW), abs=1e-9)
    assert len(scores) == hasattr(model, "decision_function")
    for found in scores:
        assert found == pytest.approx(model.decision_function(NEW), abs=1e-9)


def test_the_commands_read_a_regression_and_a_one_class_model(cli):
    write_problem()
    for model, words, task in [
        (fitted(SVR(quantile=0.9)), "SVM for regression with rbf kernel", "regress"),
        (fitted(OneClassSVM()), "one-class SVM with rbf kernel", "anomaly"),
    ]:
        save(model, "m")
        assert words in cli("inspect m").out
        assert cli("inspect m --json").json["objective"] == model.objective_
        assert list(map(float, cli("predict m test").column)) == pytest.approx(model.predict(NEW))
        assert cli("evaluate m train --json").json["task"] == task
