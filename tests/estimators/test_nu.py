"""NuSVC and OneClassSVM."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from maxmargin import SVC, NuSVC, OneClassSVM
from tests.samples import noisy

pytestmark = pytest.mark.filterwarnings("error")

X, Y = noisy(100, 2)
RARE = np.arange(100) < 10


def test_an_infeasible_nu_names_its_limit_before_any_work():
    def kernel(A, B):
        raise AssertionError

    with pytest.raises(ValueError, match=r"nu=0.5 is infeasible.* at most 0.2,.*class True"):
        NuSVC(kernel=kernel, probability=True).fit(X, RARE)
    assert NuSVC(class_weight="balanced").fit(X, RARE).converged_
    assert NuSVC().fit(X, RARE, np.where(RARE, 9, 1)).converged_


@pytest.mark.parametrize(("multi_class", "limit"), [("ovo", 0.25), ("ovr", 0.2)])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_limit_is_the_tightest_subproblems_and_can_be_reached(multi_class, limit, kernel):
    y = np.repeat([0, 1, 2], [20, 10, 70])
    rows, model = X + 6 * np.eye(3)[y, :2], NuSVC(multi_class=multi_class, kernel=kernel)
    with pytest.raises(ValueError, match=f"at most {limit},.*class 1"):
        model.set_params(nu=limit * 1.001).fit(rows, y)
    assert model.set_params(nu=limit).fit(rows, y).score(rows, y) > 0.8
    assert model.set_params(probability=True).fit(rows, y).predict_proba(rows).shape == (100, 3)


def test_class_weights_that_scikit_learn_would_ignore_lower_nu_with_a_warning():
    shares = []
    for weight in (3, 100):
        with pytest.warns(UserWarning, match="class_weight|The model") as seen:
            model = NuSVC(nu=0.75, class_weight={False: 1 / weight}).fit(X, Y)
        assert str(seen[0].message).startswith("Under this class_weight, nu can be at most")
        shares.append(model.predict(X).mean())
    assert Y.mean() < shares[0] < shares[1] == 1


def test_nu_gives_the_model_of_some_c():
    model = NuSVC(nu=0.4, tol=1e-10).fit(X, Y)
    same = SVC(C=np.abs(model.dual_coef_).max(), tol=1e-10).fit(X, Y)
    assert model.decision_function(X) == pytest.approx(same.decision_function(X), abs=1e-4)
    assert model.margin_width_ == pytest.approx(same.margin_width_, rel=1e-4)
    n_inside = np.sum((2 * Y - 1) * model.decision_function(X) < 1 - 1e-4)
    assert n_inside <= 0.4 * len(Y) <= len(model.support_)


def test_a_class_without_weight_is_never_predicted():
    rows, y = load_iris(return_X_y=True)
    model = NuSVC(class_weight={1: 0}).fit(rows, y)
    assert (model.predict(rows) == NuSVC().fit(rows[y != 1], y[y != 1]).predict(rows)).all()


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_an_optimum_at_zero_is_proven_and_spoken_of(kernel):
    centred = X - X.mean(axis=0)
    for model in (NuSVC(nu=0.05, kernel=kernel), OneClassSVM(kernel=kernel)):
        with pytest.warns(UserWarning, match="The optimum is w = 0"):
            model.fit(centred, Y)
        assert (model.duality_gap_, model.converged_) == (0, True)
        assert np.abs(model.decision_function(centred)).max() <= (1e-9 if kernel == "poly" else 0)


def test_a_small_optimum_beside_a_large_column_is_not_taken_for_zero():
    rows = np.column_stack([X, 1.7e9 + 3e7 * np.random.default_rng(1).random(100)])
    assert NuSVC(kernel="linear").fit(rows, Y).score(rows, Y) > 0.85


@pytest.mark.parametrize(("nu", "n_flagged"), [(1e-6, 0), (0.001, 0), (0.01, 0), (0.1, 13)])
def test_rows_on_the_boundary_are_inliers(nu, n_flagged):
    rows, _ = noisy(200, 2)
    assert np.sum(OneClassSVM(nu=nu, gamma=0.5).fit_predict(rows) == -1) == n_flagged


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
def test_nu_of_one_is_finite_and_equal_rows_are_inliers(kernel):
    assert np.isfinite(OneClassSVM(nu=1, kernel=kernel).fit(X + 2).decision_function(X)).all()
    for nu in (0.5, 1):
        assert (OneClassSVM(nu=nu, kernel=kernel).fit_predict(np.full((10, 2), 3.3)) == 1).all()


def test_an_assigned_offset_moves_the_boundary():
    model = OneClassSVM().fit(X)
    scores = model.score_samples(X)
    model.offset_ = np.quantile(scores, 0.1)
    assert model.score_samples(X) == pytest.approx(scores)
    assert np.sum(model.predict(X) == -1) == 10
