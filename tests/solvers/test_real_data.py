"""The benchmark suites' optima, at default settings. Any ConvergenceWarning fails a test."""

import pytest

from benchmarks import cases
from maxmargin import LinearSVC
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
