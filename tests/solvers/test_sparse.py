"""L1 and elastic-net models: their optima, their proofs and their zeros."""

import math

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.base import clone

import maxmargin
from maxmargin import LinearSVC, LinearSVR, NotSeparableError, PathSearchCV, l1_min_c
from maxmargin._solvers.l1 import smooth, step, working_sets
from maxmargin._solvers.route import STAGES
from tests import oracles
from tests.campaign.trial import judge
from tests.samples import measured, noisy, seeds, weighted_problem

RATIOS, INTERCEPTS = st.sampled_from([1.0, 0.5, 0.02]), st.sampled_from(["free", None, 3.0])


def penalised(kind, l1, intercept="free", **parameters):
    penalty = {"penalty": "l1"} if l1 == 1 else {"penalty": "elasticnet", "l1_ratio": l1}
    scaling = None if intercept == "free" else intercept
    return kind(**penalty, fit_intercept=bool(intercept), intercept_scaling=scaling, **parameters)


def classifier_optimum(X, y, costs, l1, loss="hinge", intercept="free"):
    live, limit = costs > 0, math.inf if loss == "squared_hinge" else 1
    terms = X[live], 2.0 * y[live] - 1, np.ones(live.sum()), costs[live]
    return oracles.sparse_optimum(*terms, l1, oracles.DEFAULT_SMOOTHING[loss], limit, intercept)


@given(
    seeds, RATIOS, INTERCEPTS, st.sampled_from(list(oracles.DEFAULT_SMOOTHING)), st.floats(-2, 3)
)
def test_a_classifiers_gap_bounds_its_distance(seed, l1, intercept, loss, exponent):
    X, y, weights = weighted_problem(seed)
    model = penalised(LinearSVC, l1, intercept, loss=loss, C=10**exponent, tol=1e-6).fit(
        X, y, weights
    )
    optimum = classifier_optimum(X, y, model.C * weights, l1, loss, intercept)
    oracles.assert_gap_bounds_the_distance(model, optimum)
    assert not judge(model, X, y, weights)[0]


@given(seeds, RATIOS, INTERCEPTS, st.booleans(), st.sampled_from([0.5, 0.9]))
def test_a_regressions_gap_bounds_its_distance(seed, l1, intercept, is_squared, quantile):
    X, y = measured(30, 8)
    y = y + np.random.default_rng(seed).normal(size=30)
    loss = "squared_" * is_squared + "epsilon_insensitive"
    model = penalised(LinearSVR, l1, intercept, loss=loss, epsilon=0.2, quantile=quantile).fit(X, y)
    signs, costs = np.repeat([1.0, -1.0], 30), np.repeat([2 * quantile, 2 - 2 * quantile], 30)
    box = (0.5, math.inf) if is_squared else (0, 1)
    terms = np.vstack([X, X]), signs, np.append(y, -y) - 0.2, costs
    oracles.assert_gap_bounds_the_distance(
        model, oracles.sparse_optimum(*terms, l1, *box, intercept)
    )
    assert not judge(model, X, y)[0]


@pytest.mark.parametrize("way", ["factors", "sweeps", "l1_interior_point"])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("l1", "loss"), [(1, "hinge"), (1, "squared_hinge"), (0.5, "smooth_hinge")]
)
def test_each_solver_on_wide_rows(way, layout, l1, loss, monkeypatch, stages):
    monkeypatch.setattr(working_sets, "_FEWEST_FEATURES", 10)
    stages(lambda name: name == ("l1_newton" if way in ("factors", "sweeps") else way))
    monkeypatch.setattr(step, "MAX_BLOCK", 0 if way == "sweeps" else 2048)
    X, y = noisy(50, 300)
    X *= X > 0.4
    model = penalised(LinearSVC, l1, loss=loss, C=0.3).fit(layout(X), y)
    optimum = classifier_optimum(X, y, np.full(50, 0.3), l1, loss)
    oracles.assert_gap_bounds_the_distance(model, optimum)
    assert 0 < np.count_nonzero(model.coef_) < (50 if l1 == 1 else 100)
    assert not judge(model, X, y)[0]


@given(seeds, RATIOS, INTERCEPTS, st.sampled_from(["squared_hinge", "smooth_hinge"]), st.booleans())
def test_a_smooth_loss_on_wide_rows(seed, l1, intercept, loss, is_sparse):
    rng = np.random.default_rng(seed)
    X, weights = rng.exponential(size=(30, 400)), rng.integers(0, 3, 30) + (np.arange(30) < 2)
    X, y = X * (X > 1), np.arange(30) % 2
    model = penalised(LinearSVC, l1, intercept, loss=loss, C=10 ** rng.uniform(-2, 1))
    model.fit(scipy.sparse.csr_array(X) if is_sparse else X, y, weights)
    optimum = classifier_optimum(X, y, model.C * weights, l1, loss, intercept)
    oracles.assert_gap_bounds_the_distance(model, optimum)
    assert not judge(model, X, y, weights)[0]


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_a_smooth_loss_needs_one_check_or_else_hands_over(layout, monkeypatch):
    legs = [(stage, math.inf) for stage in STAGES if stage.name in ("l1_smooth", "l1_newton")]
    monkeypatch.setattr("maxmargin._solvers.driver.route", lambda shape: legs)
    X, y = noisy(50, 300)
    X, model = layout(X * (X > 0.4)), penalised(LinearSVC, 1, loss="squared_hinge", C=0.3)
    alone = clone(model).fit(X, y)
    monkeypatch.setattr(smooth, "_MOST_SWEEPS", 0)
    assert len(alone.history_) == 1 < len(model.fit(X, y).history_)
    assert model.objective_ == pytest.approx(alone.objective_, rel=1e-4)


@pytest.mark.parametrize("offset", [0, 100, 1e8])
@pytest.mark.parametrize(
    ("loss", "features", "optimum"), [("squared_hinge", [0, 4], 5.08312), ("hinge", [0], 5.29284)]
)
def test_an_offset_changes_neither_the_features_nor_the_optimum(offset, loss, features, optimum):
    X, y = noisy(100, 5)
    model = LinearSVC(penalty="l1", loss=loss, C=0.1).fit(X + offset, y)
    assert np.flatnonzero(model.coef_).tolist() == features
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)


def test_a_repeated_column_gives_repeatable_weights():
    X, y = noisy(100, 5)
    fits = [
        LinearSVC(loss="hinge", penalty="l1").fit(np.hstack([X, X[:, :1]]), y) for _ in range(3)
    ]
    assert len({fit.coef_.tobytes() for fit in fits}) == 1
    assert fits[0].objective_ == pytest.approx(
        LinearSVC(loss="hinge", penalty="l1").fit(X, y).objective_, 2e-4
    )


def test_a_column_of_timestamps_leaves_the_proof_whole():
    X, y = measured(1000, 3)
    X[:, 1] = 1.7e9 + 3e7 * X[:, 1]
    assert LinearSVR(penalty="l1").fit(X, y).converged_


def test_the_hard_margin():
    X, y = noisy(30, 60)
    model = LinearSVC(penalty="l1", C=math.inf).fit(X, y)
    assert model.objective_ == pytest.approx(classifier_optimum(X, y, np.full(30, 1e4), 1), 2e-4)
    with pytest.raises(NotSeparableError):
        model.fit(*noisy(100, 2))


@pytest.mark.filterwarnings("ignore:The best")
def test_a_path_scores_as_cold_fits_do_and_a_warm_start_saves_steps():
    X, y = noisy(120, 400)
    model, Cs = LinearSVC(penalty="l1", loss="squared_hinge", tol=1e-7), [0.02, 0.05, 0.1]
    search = PathSearchCV(model, Cs=Cs, cv=[(np.arange(80), np.arange(80, 120))]).fit(X, y)
    cold = [clone(model).set_params(C=C).fit(X[:80], y[:80]) for C in Cs]
    assert search.cv_results_["mean_test_score"].tolist() == [m.score(X[80:], y[80:]) for m in cold]
    steps = cold[-1].n_iter_
    assert cold[-1].set_params(warm_start=True).fit(X[:80], y[:80]).n_iter_ < steps / 2


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}])
def test_l1_min_c_is_where_the_first_feature_comes_in(loss, intercept):
    X, y = measured(60, 20)
    y = y > (np.median(y) if loss == "hinge" else 0.7)
    least = l1_min_c(X + 1, y, loss=loss, **intercept)
    model = LinearSVC(penalty="l1", loss=loss, tol=1e-8, **intercept)
    assert not model.set_params(C=0.99 * least).fit(X + 1, y).coef_.any()
    assert np.count_nonzero(model.set_params(C=1.01 * least).fit(X + 1, y).coef_) == 1


@pytest.mark.parametrize("loss", ["log", "squared_hinge"])
def test_l1_min_c_is_scikit_learns_under_its_intercept(loss):
    X, y, _ = weighted_problem(3, n_classes=3)
    ours = maxmargin.svm.l1_min_c(scipy.sparse.csr_array(X), y, loss=loss, intercept_scaling=5.0)
    assert ours == pytest.approx(svm.l1_min_c(X, y, loss=loss, intercept_scaling=5.0))


@pytest.mark.parametrize("kind", [LinearSVC, LinearSVR])
def test_sparsify_and_densify_keep_the_model(kind, tmp_path):
    X, y = noisy(60, 30)
    model = kind(penalty="l1", C=0.2, warm_start=True).fit(X, y)
    coef, answers = model.coef_, model.predict(X)
    maxmargin.save(model.sparsify(), tmp_path / "m.model")
    for sparse in (model, maxmargin.load(tmp_path / "m.model")):
        assert sparse.coef_.nnz == np.count_nonzero(coef) < 30
        assert sparse.predict(X) == pytest.approx(answers)
    maxmargin.export(model, tmp_path / "m.txt", "liblinear")
    maxmargin.export(model, tmp_path / "m.onnx", "onnx")
    assert (model.densify().coef_ == coef).all()
    assert model.sparsify().fit(X, y).converged_


@pytest.mark.parametrize(
    "setting", [{"solver": "coordinate"}, {"multi_class": "crammer_singer"}, {"device": "cuda"}]
)
def test_what_has_no_l1_solver_is_refused(setting):
    with pytest.raises(ValueError, match="penalty"):
        LinearSVC(penalty="l1", **setting).fit(*noisy(20, 2))


def test_an_idle_l1_ratio_is_not_silent():
    with pytest.warns(UserWarning, match="l1_ratio.* has no effect"):
        LinearSVC(loss="hinge", penalty="l1", l1_ratio=0.2).fit(*noisy(20, 2))


def test_l1_min_c_of_labels_and_of_bad_input():
    X, y = noisy(200, 3)
    Y = np.column_stack([y, X[:, 2] > 1, np.zeros(200)])
    assert l1_min_c(X, Y) == min(l1_min_c(X, Y[:, 0]), l1_min_c(X, Y[:, 1]))
    with pytest.raises(ValueError, match="empty at any C"):
        l1_min_c(np.full((200, 2), 0.3), y)
    with pytest.raises(ValueError, match="intercept_scaling"):
        l1_min_c(X, y, intercept_scaling=0)
