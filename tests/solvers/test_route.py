"""The route that a fit takes, and what happens when a stage or a budget runs out."""

import math
from itertools import count

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from benchmarks import sweep
from maxmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, RankSVM, _clock
from maxmargin._problems.dual import HINGE
from maxmargin._solvers import driver, route, row_space
from maxmargin._solvers.shape import Shape
from tests.campaign.trial import judge


def table(n, d, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    scores = X @ rng.normal(size=(d, n_classes)) / d**0.5
    return X, (scores + 0.3 * rng.normal(size=scores.shape)).argmax(axis=1)


def texts(n=3000, d=20_000):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((n, d), density=30 / d, format="csr", rng=rng) / 3
    return X, X @ rng.normal(size=d) > 0


@pytest.mark.parametrize(
    ("model", "rows", "stages"),
    [
        (SVC(), table(300, 10, 6), ("batch_smo",)),
        (SVC(probability=True), table(300, 10), ("batch_smo",)),
        (NuSVC(nu=0.3), table(300, 10, 3), ("batch_smo",)),
        (OneClassSVM(), table(300, 10), ("batch_smo",)),
        (SVC(), table(3000, 10), ("smo",)),
        (LinearSVC(), table(5000, 10, 3), ("batch_newton",)),
        (LinearSVC(), texts(), ("batch_coordinate",)),
        (LinearSVC(solver="newton"), texts(), ("newton",)),
    ],
)
def test_solver_names_the_stages_that_ran_and_no_budget_changes_them(model, rows, stages):
    free = clone(model).fit(*rows)
    limited = clone(model).set_params(max_iter=10_000, max_time=1000).fit(*rows)
    assert free.solver_ == limited.solver_ == stages
    assert np.array_equal(free.dual_coef_, limited.dual_coef_)


@given(
    n_rows=st.integers(2, 10**8), n_features=st.integers(0, 10**7), count=st.integers(1, 10**4),
    stiffness=st.floats(1e-6, 1e12), has_totals=st.booleans(), has_l1=st.booleans(),
)  # fmt: skip
def test_every_route_ends_in_a_steady_stage_with_no_limit(
    n_rows, n_features, count, stiffness, has_totals, has_l1
):
    shape = Shape(
        count, n_rows, n_rows**2, True, HINGE, n_rows, has_totals=has_totals, stiffness=stiffness,
        entry_cost=1.0, n_features=n_features, row_size=n_features,
        has_l1=has_l1 and n_features > 0 and not has_totals,
    )  # fmt: skip
    legs = route.route(shape)
    assert all(stage.takes(shape) and allowance > 0 for stage, allowance in legs)
    assert not legs[-1][0].may_crawl
    assert legs[-1][1] == math.inf


@pytest.mark.parametrize("first", ["batch_smo", "batch_coordinate", "coordinate", "batch_newton"])
def test_a_stage_that_overruns_hands_its_problems_on(first, monkeypatch):
    X, y = table(600, 20, 3)
    model = LinearSVC(loss="hinge", C=10)
    optimum = clone(model).set_params(tol=1e-8).fit(X, y).objective_
    stages = {stage.name: stage for stage in route.STAGES}
    legs = [(stages[first], 1e-4), (stages["newton"], math.inf)]
    monkeypatch.setattr(driver, "route", lambda shape: legs)
    assert model.fit(X, y).solver_ == (first, "newton")
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)
    assert not judge(model, X, y)[0]


def test_a_fit_that_is_cut_short_is_as_good_as_one_on_a_sample():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(22_000, 10))
    y = X[:, 0] + X[:, 1] * X[:, 2] + 1.5 * rng.normal(size=len(X)) > 0
    (X, X_test), (y, y_test) = np.split(X, [20_000]), np.split(y, [20_000])
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(max_iter=2).fit(X, y)
    assert model.solver_ == ("smo", "sample")
    assert model.score(X_test, y_test) > SVC().fit(X[:2000], y[:2000]).score(X_test, y_test) - 0.03
    assert model.objective_ * (1 - model.duality_gap_) <= SVC().fit(X, y).objective_


@pytest.mark.parametrize("seed", range(7))
def test_l1_with_a_smooth_loss_is_proven_where_the_features_nearly_fit_every_row(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, 120))
    y = X[:, :5].sum(axis=1) + rng.normal(size=60) > 0
    assert LinearSVC(penalty="l1", C=1000).fit(X, y).duality_gap_ <= 1e-4


@pytest.mark.filterwarnings("ignore")
def test_a_nu_fit_whose_optimum_is_near_zero_ends_by_itself():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2500, 3))
    model = NuSVC(nu=0.2).fit(X, X[:, 0] + rng.normal(size=len(X)) > 0)
    assert model.n_iter_.max() < 1000


def test_labels_share_one_clock(monkeypatch):
    X, _ = texts()
    labels = np.random.default_rng(0).random((3000, 64)) < 0.3
    start, ticks = _clock.now(), count()
    monkeypatch.setattr(_clock, "now", lambda: start + next(ticks) / 100)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        LinearSVC(loss="hinge", max_time=0.2, n_jobs=1).fit(X, labels)
    assert next(ticks) < 400


@pytest.mark.parametrize("stage", ["listed_pairs", "pairs_newton", "row_space"])
def test_each_way_of_ranking_finds_the_optimum_of_the_listed_differences(stage, monkeypatch):
    rng, qid = np.random.default_rng(0), np.arange(60) // 10
    X, y = rng.normal(size=(60, 90)), rng.integers(3, size=60)
    better, worse = np.nonzero((qid[:, None] == qid) & (y[:, None] > y))
    signs = np.arange(len(better)) % 2 * 2 - 1
    listed = LinearSVC(C=0.01, loss="hinge", fit_intercept=False, tol=1e-8)
    listed.fit((X[better] - X[worse]) * signs[:, None], signs)
    legs = [[(next(own for own in route.STAGES if own.name == stage), math.inf)]]
    monkeypatch.setattr(driver, "route", lambda shape: legs.pop() if legs else route.route(shape))
    model = RankSVM(C=0.01).fit(X, y, qid)
    assert (model.solver_[0], model.converged_) == (stage, True)
    assert model.objective_ == pytest.approx(listed.objective_, rel=1e-4)


@pytest.mark.parametrize("n_rows", [7, 8, 21])
def test_a_rotation_by_panels_keeps_the_optimum(n_rows, monkeypatch):
    X, y = table(n_rows, 40)
    optimum = LinearSVC(tol=1e-9).fit(X, y).coef_
    legs = [[(next(own for own in route.STAGES if own.name == "row_space"), math.inf)]]
    monkeypatch.setattr(driver, "route", lambda shape: legs.pop() if legs else route.route(shape))
    monkeypatch.setattr(row_space, "_PANEL", 8)
    assert LinearSVC(tol=1e-9).fit(X, y).coef_ == pytest.approx(optimum, abs=1e-5)


@pytest.mark.parametrize("stage", ["batch_coordinate", "coordinate"])
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_descent_moves_a_regression_s_twins_as_one(stage, loss, only):
    X, _ = texts(500, 5000)
    y = X @ np.random.default_rng(1).normal(size=5000)
    model = LinearSVR(C=10, loss=loss)
    optimum = clone(model).set_params(solver="newton", tol=1e-8).fit(X, y).objective_
    only(stage)
    assert model.fit(X, y).objective_ == pytest.approx(optimum, rel=1e-4)
    assert not judge(model, X, y)[0]
    assert model.n_iter_ < 60


def test_a_regression_s_multipliers_add_up_to_zero(without_batches):
    X, y = table(200, 5)
    model = SVR(kernel="linear", C=100, epsilon=0, tol=0.1).fit(X, y + X[:, 0])
    assert abs(model.dual_coef_.sum()) < 1e-9


def test_the_sweep_times_a_fit_beside_its_peer_and_each_stage(capsys):
    fit = sweep.Fit("LinearSVC", {"loss": "hinge"}, table(100, 5), "a table")
    result = sweep.measured(fit)
    assert {"batch_smo", "coordinate", "newton"} <= set(result.stages)
    sweep.report([result])
    assert "Of 1 fits beside scikit-learn" in capsys.readouterr().out


def low_rank(n, d, n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 5)) @ rng.normal(size=(5, d)) + 0.01 * rng.normal(size=(n, d))
    return X, rng.geometric(0.5, size=n).clip(max=n_classes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("max_iter", [2, 3, 4, 6, 10])
@pytest.mark.parametrize("seed", range(3))
def test_the_model_that_is_kept_is_the_best_that_any_stage_found(max_iter, seed):
    X, y = low_rank(300, 300, 2, seed)
    model = LinearSVC(loss="hinge", max_iter=max_iter).fit(X, y)
    assert model.objective_ <= model.history_["primal"].min() * (1 + 1e-4)
    assert not judge(model, X, y)[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_max_iter_that_is_just_enough_changes_nothing(seed):
    X, y = low_rank(150, 100, 4, seed)
    free = LinearSVC(loss="hinge").fit(X, y)
    limited = LinearSVC(loss="hinge", max_iter=free.n_iter_).fit(X, y)
    assert len(free.solver_) > 1
    assert limited.solver_ == free.solver_
    assert limited.objective_ == pytest.approx(free.objective_, rel=1e-4)


@pytest.mark.parametrize("n_rows", range(20, 400, 60))
def test_a_dual_that_runs_off_in_a_batch_is_not_handed_on(n_rows):
    X, y = table(n_rows, 5)
    model = SVR(kernel="precomputed", loss="squared_epsilon_insensitive", C=1e4, max_iter=1)
    with pytest.warns(ConvergenceWarning):
        model.fit(np.tanh(X @ X.T), y + X[:, 0])
    assert np.abs(model.dual_coef_).sum() < 1e145
