"""The benchmark suites' optima, at default settings. Any ConvergenceWarning fails a test."""

import pytest
from sklearn.preprocessing import MinMaxScaler

from benchmarks import cases, datasets
from maxmargin import SVC, LinearSVC
from tests import oracles


@pytest.mark.parametrize("case", cases.LINEAR, ids=lambda case: case.name)
def test_linear_suite(case):
    X, y = case.load()
    model = LinearSVC(C=case.C).fit(X, y)
    assert model.converged_
    assert oracles.hinge_objective(model, X, y, case.C) == pytest.approx(case.optimum, rel=1e-4)


@pytest.mark.parametrize("case", cases.MULTICLASS[:-1], ids=lambda case: case.name)
def test_multiclass_suite(case):
    X, y, *_ = case.load()
    optima = {
        "crammer_singer": case.optimum,
        "weston_watkins": cases.WESTON_WATKINS_OPTIMA[case.name],
    }
    for loss, optimum in optima.items():
        model = LinearSVC(multi_class=loss, fit_intercept=False).fit(X, y)
        assert model.objective_ == pytest.approx(optimum, rel=1e-4)


def test_a_hundred_classes_of_text():
    X, y, X_test, y_test = cases.MULTICLASS[-1].load()
    assert LinearSVC(multi_class="crammer_singer", fit_intercept=False).fit(X, y).objective_ < 1488
    model = LinearSVC(multi_class="weston_watkins", fit_intercept=False).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(0.94, abs=0.003)


@pytest.mark.parametrize("case", cases.KERNEL, ids=lambda case: case.name)
def test_kernel_suite(case):
    X, y, X_test, y_test = case.load()
    model = SVC(C=case.C, gamma=case.gamma).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(case.accuracy, abs=1e-3)
    assert case.optimum is None or model.objective_ == pytest.approx(case.optimum, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "optimum", "accuracy"),
    [
        ("svmguide1", False, 1, 1 / 4, 1061.5289, 0.66925),
        ("svmguide1", True, 1, 1 / 4, 507.3070, 0.9615),
        ("svmguide1", True, 2, 2, 595.5958, 0.96875),
        ("dna", False, 8, 1 / 64, None, 0.95447),
    ],
)
def test_published_libsvm_results(name, scaled, C, gamma, optimum, accuracy):
    X, y, X_test, y_test = datasets.split(name, dense=True)
    if scaled:
        X, X_test = map(MinMaxScaler((-1, 1)).fit(X).transform, (X, X_test))
    model = SVC(C=C, gamma=gamma).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(accuracy, abs=1e-3)
    assert optimum is None or model.objective_ == pytest.approx(optimum, rel=1e-4)
