"""A kernel fit's gap, recomputed from its attributes by independent code."""

import math
import warnings

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from maxmargin import SVC, SVR, NotSeparableError, NuSVC
from maxmargin._arrays import as_dense
from maxmargin._backends.iterates.host import Iterate
from maxmargin._proof.scores import Scores
from tests import oracles
from tests.campaign.trial import judge
from tests.samples import CORNERS, XOR, noisy, seeds, weighted_problem

pytestmark = pytest.mark.usefixtures("with_and_without_batches")


def kernel_of(model, A, B, gamma):
    if model.kernel == "rbf":
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    return (gamma * A @ B.T + model.coef0) ** model.degree


def recomputed_gap(model, X, y):
    gamma = 1 / (X.shape[1] * X.var()) if model.gamma == "scale" else model.gamma
    signs, coefs = np.where(y == model.classes_[1], 1, -1), as_dense(model.dual_coef_)[0]
    alpha = coefs * signs[model.support_]
    assert ((alpha > 0) & (alpha <= model.C)).all()
    assert abs(coefs.sum()) <= 1e-12 * alpha.sum()
    scores = kernel_of(model, X, X[model.support_], gamma) @ coefs
    square = coefs @ scores[model.support_]
    primal = square / 2 + model.C * np.maximum(0, 1 - signs * (scores + model.intercept_[0])).sum()
    return (primal - (alpha.sum() - square / 2)) / primal


CANCER, DIAGNOSES = load_breast_cancer(return_X_y=True)
DATA = {
    "raw": (CANCER, DIAGNOSES),
    "standardised": (scale(CANCER), DIAGNOSES),
    "standardised, overlapping": noisy(300, 2),
    "standardised, several working sets": noisy(2500, 4),
    "shifted": (noisy(1800, 4)[0] + 1e4, noisy(1800, 4)[1]),
}


@pytest.mark.parametrize("C", [1e-3, 1, 100, 1e4, 1e6])
@pytest.mark.parametrize("name", DATA)
def test_the_gap_is_proven_for_any_c(name, C):
    is_slow = (name, C) == ("shifted", 1e6)
    X, y = (side[: 500 if is_slow else None] for side in DATA[name])
    model = SVC(C=C).fit(X, y)
    assert recomputed_gap(model, X, y) <= 1e-4
    assert model.duality_gap_ == pytest.approx(recomputed_gap(model, X, y), abs=2e-6)


@pytest.mark.parametrize("C", [0.1, 100])
@pytest.mark.parametrize("name", DATA)
def test_float32_never_shows_in_a_tight_answer(name, C):
    X, y = DATA[name]
    assert recomputed_gap(SVC(C=C, tol=1e-9).fit(X, y), X, y) <= 1e-9


@pytest.mark.parametrize("gamma", [1e-3, 1.0])
def test_far_apart_points_do_not_cancel(gamma):
    X, y = noisy(300, 2)
    X[150:] += 1e7
    assert recomputed_gap(SVC(gamma=gamma, C=10).fit(X, y), X, y) <= 1e-4


@pytest.mark.parametrize("C", [1, 1e4])
@pytest.mark.parametrize("name", [name for name in DATA if name.startswith("standardised")])
def test_polynomials_converge_on_standardised_data(name, C):
    X, y = DATA[name]
    assert recomputed_gap(SVC(kernel="poly", coef0=1, C=C).fit(X, y), X, y) <= 1e-4


def test_a_polynomial_on_raw_data_ends_with_a_true_gap_or_an_error():
    X, y = noisy(200, 2)
    X = 30 * X + 170
    with pytest.warns(ConvergenceWarning, match="duality gap of"):
        model = SVC(kernel="poly", gamma=1.0).fit(X, y)
    assert not judge(model, X, y)[0]
    with pytest.raises(ValueError, match=r"overflows.*Scale"):
        SVC(kernel="poly", gamma=1.0, degree=90).fit(X, y)


@pytest.mark.parametrize("cache_size", [0.5, 100])
def test_a_dear_kernel_is_proven_with_any_cache(cache_size):
    X, y = noisy(2000, 200)
    X[:, 0] *= 10
    model = SVC(C=10, cache_size=cache_size).fit(X, y)
    assert model.duality_gap_ == pytest.approx(recomputed_gap(model, X, y), abs=1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("loss", oracles.DEFAULT_SMOOTHING)
@given(
    seed=seeds,
    C=st.sampled_from([0.01, 1, 100]),
    kernel=st.sampled_from(["rbf", "poly"]),
    degree=st.integers(1, 4),
)
def test_reported_gap_bounds_the_distance_to_clarabel(loss, fit_intercept, seed, C, kernel, degree):
    X, y, weights = weighted_problem(seed)
    X, margin = X / (X.std() or 1), 1 + seed % 3
    model = SVC(
        C=C, loss=loss, margin=margin, kernel=kernel, gamma=0.2, degree=degree, coef0=1,
        fit_intercept=fit_intercept,
    )  # fmt: skip
    model.fit(scipy.sparse.csr_array(X) if seed % 2 else X, y, weights)
    values, vectors = np.linalg.eigh(kernel_of(model, X, X, 0.2))
    features = vectors[:, values > 1e-11] * np.sqrt(values[values > 1e-11])
    intercept = "free" if fit_intercept else None
    optimum = oracles.binary_optimum(
        features, 2 * y - 1, C * weights, loss, margin, None, intercept
    )
    oracles.assert_gap_bounds_the_distance(model, optimum)


def test_stopping_early_reports_the_true_gap():
    X, y = noisy(2500, 4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(max_iter=1).fit(X, y)
    assert model.duality_gap_ == pytest.approx(recomputed_gap(model, X, y))


def test_hard_margins():
    model = SVC(C=math.inf).fit(CORNERS, XOR)
    assert model.decision_function(CORNERS) == pytest.approx(2 * XOR - 1)
    X, y = noisy(400, 5)
    model = SVC(C=math.inf, gamma=1).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() == pytest.approx(1)
    assert model.margin_width_ == pytest.approx(2 / math.sqrt(2 * model.objective_))
    with pytest.raises(NotSeparableError) as caught:
        SVC(C=math.inf, gamma=1).fit(np.vstack([X, X[7]]), np.append(y, ~y[7]))
    assert caught.value.rows == [7, 400]
    for kernel in ("poly", "linear"):
        with pytest.raises(NotSeparableError):
            SVC(C=math.inf, kernel=kernel).fit(X[:, :2], y)


@given(seed=seeds)
def test_an_indefinite_kernel_meets_the_optimality_conditions(seed):
    X, y, _ = weighted_problem(seed)
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "The model (answers|finds)")
        model = SVC(kernel="sigmoid", gamma=1, coef0=-0.5).fit(X, y)
    assert math.isnan(model.duality_gap_)
    signs, coefs = 2 * y - 1, np.bincount(model.support_, model.dual_coef_[0], len(y))
    slopes = signs - np.tanh(X @ X.T - 0.5) @ coefs
    can_rise, can_fall = coefs < (signs > 0), coefs > -1.0 * (signs < 0)
    assert slopes[can_rise].max() - slopes[can_fall].min() <= 1e-4


@pytest.mark.usefixtures("without_batches")
@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVR(epsilon=0.5)], ids=repr)
def test_work_beside_a_working_set_changes_no_proof_and_no_digit(model, monkeypatch):
    def counted(method):
        return lambda *arguments: calls.append(method.__name__) or method(*arguments)

    calls, (X, y) = [], noisy(3000, 5)
    for name in "rounds._DEFER_FROM", "rounds._PROVE_EARLY_FROM":
        monkeypatch.setattr(f"maxmargin._solvers.smo.{name}", 2500)
    monkeypatch.setattr("maxmargin._backends.iterates.gradients._SLICE", 1000)
    monkeypatch.setattr(Iterate, "next_pool", counted(Iterate.next_pool))
    monkeypatch.setattr(Scores, "begin", counted(Scores.begin))
    one, three = (clone(model).set_params(n_jobs=n).fit(X, 2.0 * y) for n in (1, 3))
    assert set(calls) == {"next_pool", "begin"}
    assert one.converged_
    assert not judge(one, X, 2.0 * y)[0]
    assert np.array_equal(one.dual_coef_, three.dual_coef_)
