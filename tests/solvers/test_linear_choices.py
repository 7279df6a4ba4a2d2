"""What `solver="auto"` does on sparse rows that are badly scaled. Work is counted, not timed."""

import numpy as np
import pytest
import scipy.sparse

from benchmarks.datasets import with_category
from maxmargin import LinearSVC, LinearSVR
from maxmargin._solvers import costs
from maxmargin._solvers.coordinate import damping, descent
from maxmargin._solvers.newton import step as newton_step
from maxmargin._solvers.newton import systems
from maxmargin._threads import Threads
from tests.campaign.trial import judge

pytestmark = pytest.mark.usefixtures("without_batches")


def word_counts():
    """Texts of very different lengths, whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, 4001)
    lengths = rng.lognormal(4.5, 0.7, 3000).astype(int) + 1
    rows = np.arange(3000).repeat(lengths)
    words = rng.choice(4000, len(rows), p=frequencies / frequencies.sum())
    X = scipy.sparse.csr_array((np.ones(len(rows)), (rows, words)))
    return X, X @ rng.normal(size=X.shape[1]) / np.sqrt(lengths)


def count_calls(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge"),
        LinearSVC(loss="squared_hinge", intercept_scaling=1),
        LinearSVR(C=0.01),
    ],
)
def test_damping_reaches_the_same_optimum_in_fewer_passes(model, monkeypatch):
    X, y = word_counts()
    y = y > np.median(y) if isinstance(model, LinearSVC) else y
    with monkeypatch.context() as patch:
        newton_steps = count_calls(patch, newton_step, "conjugate_gradients")
        n_checks, objective = len(model.fit(X, y).history_), model.objective_
    assert not judge(model, X, y)[0]
    assert not newton_steps
    monkeypatch.setattr(descent, "damping_for", lambda *arguments: None)
    assert model.fit(X, y).objective_ == pytest.approx(objective, rel=2e-4)
    assert len(model.history_) > n_checks


def test_newton_takes_over_from_damping_that_swings(monkeypatch):
    X, y = word_counts()
    optimum = LinearSVC(loss="hinge").fit(X, y > 0).objective_
    ruinous = damping.Damping(np.full(X.shape[1], 1e-5))
    monkeypatch.setattr(descent, "damping_for", lambda *arguments: ruinous)
    assert LinearSVC(loss="hinge").fit(X, y > 0).objective_ == pytest.approx(optimum, rel=2e-4)


def test_a_large_category_needs_no_factorisation(monkeypatch):
    factorisations = count_calls(monkeypatch, newton_step, "cholesky")
    X, y = with_category(2000)
    model = LinearSVC(loss="hinge").fit(X, y)
    assert not judge(model, X, y)[0]
    assert not factorisations
    assert model.n_iter_ < 500


def test_conjugate_gradients_that_struggle_give_way_to_a_factorisation(monkeypatch):
    factorisations = count_calls(monkeypatch, newton_step, "cholesky")
    tries = count_calls(monkeypatch, newton_step, "conjugate_gradients")
    X, y = with_category(600)
    X = X @ scipy.sparse.diags_array(10 ** np.random.default_rng(0).uniform(0, 5, 604))
    assert not judge(LinearSVC(loss="hinge", solver="newton").fit(X, y), X, y)[0]
    assert tries
    assert factorisations


@pytest.mark.parametrize(
    "options",
    [{}, {"loss": "hinge", "fit_intercept": False}, {"multi_class": "crammer_singer"}],
    ids=str,
)
def test_an_old_factor_serves_several_steps(options, monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 60)).cumsum(axis=1)
    y = (X @ rng.normal(size=(60, 3)) + 30 * rng.normal(size=(400, 3))).argmax(axis=1)
    y = y if "multi_class" in options else y == 0
    model = LinearSVC(solver="newton", **options)
    fresh = count_calls(monkeypatch, newton_step.NewtonStep, "_factorised")
    optimum, n_without = model.fit(X, y).objective_, len(fresh)
    monkeypatch.setattr(costs, "lagged_products", lambda n_weights: 200)
    assert model.fit(X, y).objective_ == pytest.approx(optimum, rel=2e-4)
    assert not judge(model, X, y)[0]
    assert len(fresh) - n_without < 0.7 * n_without


@pytest.mark.parametrize("size", [1, 7, 8, 20])
def test_a_factorisation_by_panels_solves_the_equations(size, monkeypatch):
    monkeypatch.setattr(systems, "_PANEL", 8)
    A, rhs = np.random.default_rng(0).normal(size=(30, size)), np.arange(1.0, size + 1)
    inverse = systems.cholesky(np.tril(A.T @ A), 3.0, np.ones(size), Threads())
    assert inverse(rhs) == pytest.approx(np.linalg.solve(np.eye(size) + 3 * A.T @ A, rhs))
