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
