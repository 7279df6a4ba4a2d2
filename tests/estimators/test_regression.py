import numpy as np
import pandas as pd
import pytest
from sklearn import svm
from sklearn.base import clone

from benchmarks.objectives import bounds
from maxmargin import SVR, LinearSVR, NuSVR, losses
from tests.samples import measured

pytestmark = pytest.mark.filterwarnings("error")

X, Y = measured(100, 2)
every_regressor = pytest.mark.parametrize(
    "estimator",
    [
        LinearSVR(),
        LinearSVR(solver="coordinate"),
        LinearSVR(loss="squared_epsilon_insensitive"),
        SVR(),
        SVR(epsilon=0, loss="squared_epsilon_insensitive"),
        NuSVR(),
        NuSVR(kernel="linear"),
    ],
    ids=repr,
)


def test_a_far_off_target_reaches_the_optimum():
    model = LinearSVR(epsilon=0.1).fit(X, Y + 1000)
    assert model.intercept_[0] == pytest.approx(999.825, abs=1e-3)
    assert model.objective_ == pytest.approx(32.9462, rel=1e-5)


@every_regressor
def test_shifting_the_target_moves_only_the_intercept(estimator):
    plain, shifted = (clone(estimator).fit(X, Y + shift) for shift in (0, 1e9))
    assert shifted.objective_ == pytest.approx(plain.objective_, rel=1e-4)
    assert shifted.predict(X) - 1e9 == pytest.approx(plain.predict(X), abs=0.02)


def test_large_features_reach_the_optimum():
    assert SVR(kernel="linear").fit(X * 1000, Y).objective_ == pytest.approx(32.5540, rel=1e-4)


@pytest.mark.parametrize(
    ("factor", "message"), [(0.01, r"epsilon=0\.1 is too large"), (1e5, "C=1 is too small")]
)
@pytest.mark.parametrize("estimator", [SVR(), LinearSVR(epsilon=0.1)], ids=repr)
def test_a_target_on_another_scale_is_solved_and_spoken_of(estimator, factor, message):
    with pytest.warns(UserWarning, match=f"{message} for the target's scale.*Scale the target"):
        model = clone(estimator).fit(X, factor * Y)
    primal, dual = bounds(model, X, factor * Y)
    assert model.objective_ == pytest.approx(primal) == pytest.approx(dual, rel=1e-4)


@pytest.mark.parametrize("factor", [1, 1e-4])
def test_nu_finds_the_tube_at_any_scale(factor):
    model = NuSVR(kernel="linear", nu=0.3, C=factor).fit(X, factor * Y)
    assert model.objective_ == pytest.approx(25.7664 * factor**2, rel=1e-5)
    assert model.score(X, factor * Y) == pytest.approx(0.737, abs=1e-3)
    # The upper edge may lie anywhere between two rows. That gives 0.503 to 0.516 for epsilon.
    assert model.epsilon_ == pytest.approx(0.5092 * factor, rel=1e-3)
    same_tube = SVR(kernel="linear", epsilon=0.5106 * factor, C=factor).fit(X, factor * Y)
    paid_for_tube = 0.3 * len(Y) * 0.5106 * factor**2
    assert same_tube.objective_ + paid_for_tube == pytest.approx(model.objective_, rel=1e-4)


@every_regressor
@pytest.mark.parametrize("n_rows", [1, 20, 300])
def test_a_constant_target_gives_that_constant(estimator, n_rows):
    model = clone(estimator).fit(measured(n_rows, 2)[0], np.full(n_rows, 3.3))
    assert model.predict(X) == pytest.approx(3.3, rel=1e-15)
    assert (model.duality_gap_, model.converged_) == (0, True)


@pytest.mark.parametrize("kind", [LinearSVR, SVR])
@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_a_quantile_leaves_that_share_below(kind, quantile):
    rows, y = measured(1000, 2)
    model = kind(quantile=quantile, epsilon=0).fit(rows, y)
    assert np.mean(y < model.predict(rows)) == pytest.approx(quantile, abs=0.02)


@pytest.mark.parametrize("loss", [losses.EpsilonInsensitive, losses.SquaredEpsilonInsensitive])
def test_the_objective_is_of_the_public_loss(loss):
    name = "squared_" * (loss is losses.SquaredEpsilonInsensitive) + "epsilon_insensitive"
    model = LinearSVR(C=2, epsilon=0.2, quantile=0.7, loss=name).fit(X, Y)
    expected = model.coef_ @ model.coef_ / 2 + 2 * loss(0.2, 0.7)(Y, model.predict(X)).sum()
    assert model.objective_ == pytest.approx(expected)


def spoiled(value, dtype=object):
    y = Y.astype(dtype)
    y[4] = value
    return y


@pytest.mark.parametrize("estimator", [LinearSVR(), SVR(), NuSVR()], ids=repr)
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (spoiled(np.nan, float), "y holds NaN at row 4"),
        (spoiled(np.inf, float), "y holds infinity at row 4"),
        (spoiled(1e200, float), "row 4.*overflows. Scale the target"),
        (spoiled(None), "needs numbers, but y holds None at row 4"),
        (spoiled("n/a"), "needs numbers, but y holds 'n/a' at row 4"),
        (pd.Series(spoiled(None), dtype="Float64"), "at row 4"),
        (np.where(Y > 0, "yes", "no"), "needs numbers.*use a classifier"),
        (np.arange(100).astype("datetime64[D]"), "needs numbers"),
        (np.column_stack([Y, Y]), "1d array"),
        (Y[1:], "100 rows and 99"),
        (None, "y is None"),
    ],
)
def test_a_bad_target_is_named(estimator, y, message):
    with pytest.raises(ValueError, match=message):
        clone(estimator).fit(X, y)


def test_assigned_weights_keep_their_shape():
    model = LinearSVR().fit(X, Y)
    model.coef_ = np.array([0.0, 2.0])
    model.coef_[0] = 1.0
    assert model.predict(X) == pytest.approx(X @ [1, 2] + model.intercept_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_an_infinite_c_gives_the_flattest_model_within_the_tube(kernel, epsilon):
    X, y = measured(20, 30)
    model = SVR(kernel=kernel, C=np.inf, epsilon=epsilon).fit(X, 100 + y)
    assert np.abs(model.predict(X) - 100 - y).max() <= epsilon + model.tol * y.std()
    theirs = svm.SVR(kernel=kernel, C=1e6, epsilon=epsilon, tol=1e-9).fit(X, y)
    a = theirs.dual_coef_[0]
    flattest = a @ (theirs.predict(X[theirs.support_]) - theirs.intercept_) / 2
    assert model.converged_
    assert model.objective_ == pytest.approx(flattest, rel=2e-4)


@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_rows_that_no_tube_holds_are_named(kernel):
    with pytest.raises(ValueError, match=r"fits rows 0, 1, 2 \(counted from 0\)\. Use a finite C"):
        SVR(kernel=kernel, degree=1, C=np.inf).fit([[0.0], [1.0], [2.0]], [5.0, 6.0, 5.0])
