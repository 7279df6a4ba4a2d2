"""RankSVM, against the same problem with its pairs listed."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import maxmargin
from maxmargin import PathSearchCV, RankSVM
from maxmargin._backends.cpu import ranks
from maxmargin._fitting.ranking import Grades
from tests import oracles
from tests.campaign.recheck import listed_pairs
from tests.samples import measured, seeds

X, NUMBERS = measured(120, 5)
GRADES, QID = np.digitize(NUMBERS, [0, 1]), np.arange(120) % 10
pytestmark = pytest.mark.filterwarnings("ignore:The best")


def drawn(seed):
    """Return rows that repeat, grades that tie, queries that interleave, and some weights of 0."""
    rng = np.random.default_rng(seed)
    n = rng.integers(4, 25)
    X = (rng.normal(size=(n, rng.integers(1, 6))) * 10 ** rng.uniform(-1, 1)).round(1)
    y = (X[:, 0] + rng.normal(size=n)).round(rng.choice([0, 5]))
    qid, weights = (
        rng.integers(rng.integers(1, 4), size=n),
        rng.uniform(0.2, 2, n) * (rng.random(n) < 0.9),
    )
    y[:2], qid[:2], weights[:2] = [0, 1], 0, 1
    return X, y, qid, weights


@given(seeds, st.sampled_from(list(oracles.DEFAULT_SMOOTHING)), st.floats(-2, 3), st.booleans())
def test_the_gap_bounds_the_distance_to_the_optimum(seed, loss, exponent, is_sparse):
    X, y, qid, weights = drawn(seed)
    model = RankSVM(C=10**exponent, loss=loss, margin=1.5, tol=1e-6)
    model.fit(scipy.sparse.csr_array(X) if is_sparse else X, y, qid, weights)
    upper, lower, costs = listed_pairs(y, qid, weights)
    differences, costs = X[upper] - X[lower], model.C * costs
    optimum = oracles.binary_optimum(
        differences, np.ones(len(costs)), costs, loss, 1.5, intercept=None
    )
    oracles.assert_gap_bounds_the_distance(model, optimum)
    w = model.coef_
    losses = oracles.binary_loss(1.5 - differences @ w, loss)
    assert model.objective_ == pytest.approx(w @ w / 2 + costs @ losses, rel=1e-9)
    assert model.dual_coef_[0] @ X[model.support_] == pytest.approx(w, abs=2e-3 * optimum**0.5)
    is_right = (1 + np.sign(model.predict(X)[upper] - model.predict(X)[lower])) / 2
    assert model.score(X, y, qid, weights) == pytest.approx(np.average(is_right, weights=costs))


@given(seeds, st.sampled_from([0, 1e-9, 0.5, np.inf]))
def test_a_sweep_finds_the_sums_of_the_listed_pairs(seed, width):
    X, y, qid, weights = drawn(seed)
    pairs = Grades.of(y, weights, len(y), qid).pairs()
    X, y, qid, weights = (own[pairs.rows] for own in (X, y, qid, weights))
    scores, (upper, lower, costs) = (4 * X[:, 0]).round() / 4, listed_pairs(y, qid, weights)
    window, shortfalls = ranks.Window(scores, 1.0, width), 1 - scores[upper] + scores[lower]
    beyond, band = (
        costs * (shortfalls > 0) * (shortfalls >= width),
        costs * (shortfalls > 0) * (shortfalls < width),
    )
    terms = [beyond, beyond * shortfalls, band, band * shortfalls, band * shortfalls**2]
    for side, found in zip((upper, lower), pairs.sums(window, scores.argsort(), True), strict=True):
        assert pytest.approx(np.array([np.bincount(side, own, len(y)) for own in terms])) == found.T
    links = np.eye(len(y))[upper] - np.eye(len(y))[lower]
    wanted = links.T @ (band[:, None] * (links @ X))
    assert pairs.differences(window, scores.argsort(), X) == pytest.approx(wanted, abs=1e-9)


def test_queries_may_interleave_and_ties_make_no_pairs():
    model, order = RankSVM(tol=1e-9).fit(X, GRADES, QID), np.argsort(QID, kind="stable")
    names = np.array([f"q{q}" for q in QID], object)
    grouped = RankSVM(tol=1e-9).fit(X[order], GRADES[order], names[order])
    assert grouped.objective_ == pytest.approx(model.objective_, rel=1e-8)
    more = np.vstack([X, 1e3 * X[:7]]), np.append(GRADES, [1] * 7), np.append(QID, [99] * 7)
    assert RankSVM(tol=1e-9).fit(*more).objective_ == pytest.approx(model.objective_, rel=1e-8)


def test_what_a_query_shares_changes_nothing():
    shifted = np.column_stack([X + 1e6 * QID[:, None], 1.7e9 + QID])
    model = RankSVM().fit(shifted, GRADES, QID)
    assert model.objective_ == pytest.approx(RankSVM().fit(X, GRADES, QID).objective_, rel=2e-4)
    assert model.coef_[-1] == 0


def test_conjugate_gradients_and_threads_reach_the_same_optimum(monkeypatch):
    X, y = measured(6000, 5)
    rows = X, y.round(), np.arange(6000) % 50
    wanted = RankSVM(n_jobs=1).fit(*rows).objective_
    monkeypatch.setattr("maxmargin._solvers.costs.factorisation", lambda *_: np.inf)
    assert RankSVM(n_jobs=2).fit(*rows).objective_ == pytest.approx(wanted, rel=2e-4)


def test_limits_and_warm_starts():
    model = RankSVM(warm_start=True, max_iter=1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        short = model.fit(X, GRADES, QID).objective_ * (1 - model.duality_gap_)
    assert model.set_params(max_iter=None).fit(X, GRADES, QID).objective_ >= short
    assert model.fit(X, GRADES, QID).n_iter_ < RankSVM().fit(X, GRADES, QID).n_iter_


@pytest.mark.parametrize(
    ("y", "qid", "message"),
    [
        (QID, QID, "no pair to rank"),
        (GRADES, QID[:5], "qid has shape"),
        (GRADES, np.where(QID == 3, np.nan, QID), "qid is missing at row 3"),
        (GRADES.astype(str), QID, "Ranking needs numbers"),
    ],
)
def test_bad_targets_are_named(y, qid, message):
    with pytest.raises(ValueError, match=message):
        RankSVM().fit(X, y, qid)


@pytest.mark.parametrize("is_routed", [False, True])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_search_keeps_queries_whole_and_scores_within_them(is_routed, is_scaled):
    def model(**own):
        return make_pipeline(StandardScaler(), RankSVM(**own)) if is_scaled else RankSVM(**own)

    with config_context(enable_metadata_routing=is_routed):
        search = PathSearchCV(model(tol=1e-8), Cs=[1e-3, 1], cv=3).fit(X, GRADES, qid=QID)
        assert 0.7 < search.score(X, GRADES, qid=QID) != search.score(X, GRADES, qid=0 * QID)
    with config_context(enable_metadata_routing=True):
        grid = {name: [1e-3, 1] for name in search.best_params_}
        theirs = GridSearchCV(model(tol=1e-8), grid, cv=GroupKFold(3)).fit(
            X, GRADES, qid=QID, groups=QID
        )
    wanted = theirs.cv_results_["mean_test_score"]
    assert search.cv_results_["mean_test_score"] == pytest.approx(wanted)


@parametrize_with_checks([RankSVM(tol=1e-10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_a_tied_pair_scores_a_half_in_memory_or_from_dask():
    X, grades = np.array([[0.0], [1], [1], [2]]), [0, 1, 2, 3]
    model = RankSVM().fit(X, grades)
    assert (
        model.score(X, grades) == model.score(da.from_array(X, 2), grades) == pytest.approx(5.5 / 6)
    )


@pytest.mark.parametrize("dtype", ["string", object, "Int64", float])
def test_a_missing_query_has_its_row(dtype):
    with pytest.raises(ValueError, match="qid is missing at row 1"):
        RankSVM().fit(np.eye(3), [0, 1, 2], pd.Series([1, None, 1], dtype=dtype))


def test_a_model_that_was_fitted_on_queries_is_not_scored_across_them(in_tmp):
    maxmargin.save(RankSVM().fit(X, GRADES, QID), "m")
    pipeline = make_pipeline(StandardScaler(), RankSVM()).fit(X, GRADES, ranksvm__qid=QID)
    for model in (maxmargin.load("m"), pipeline):
        with pytest.raises(ValueError, match="needs their qid"):
            model.score(X, GRADES)
    assert RankSVM().fit(X, GRADES).score(X, GRADES) > 0.5
