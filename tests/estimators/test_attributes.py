"""Fitted attributes are views of one model: assigning takes effect, and a refit leaves no trace."""

import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from maxmargin import SGDSVC, SVC, LinearSVC, StructuredSVM, load, save
from tests.formats import commands
from tests.formats.models import attributes
from tests.samples import noisy

X, Y = noisy(60, 2)
IRIS = load_iris(return_X_y=True)


@pytest.mark.parametrize(
    "estimator", [LinearSVC(), SGDSVC(), SVC(), SVC(kernel="linear")], ids=repr
)
def test_an_assigned_intercept_and_classes_take_effect_and_are_saved(estimator, tmp_path):
    model = clone(estimator).fit(X, Y)
    scores = model.decision_function(X)
    model.intercept_ = model.intercept_ + 0.25
    model.intercept_[0] += 0.25
    model.classes_ = np.array(["no", "yes"])
    save(model, tmp_path / "m")
    for found in (model, load(tmp_path / "m")):
        assert found.decision_function(X) == pytest.approx(scores + 0.5)
        assert (found.predict(X) == np.where(scores > -0.5, "yes", "no")).all()


def test_assigned_weights_and_vectors_take_effect():
    linear, kernel = LinearSVC().fit(X, Y), SVC().fit(X, Y)
    linear.coef_ = np.array([[0.0, 2.0]])
    assert linear.decision_function(X) == pytest.approx(2 * X[:, 1] + linear.intercept_)
    products = kernel.decision_function(X) - kernel.intercept_
    kernel.dual_coef_, kernel.support_vectors_ = 3 * kernel.dual_coef_, kernel.support_vectors_ + 1
    assert kernel.decision_function(X + 1) == pytest.approx(3 * products + kernel.intercept_)
    chain = StructuredSVM().fit([X], [Y])
    answers, chain.coef_ = chain.predict([X]), -chain.coef_
    assert np.mean(np.equal(chain.predict([X]), answers)) < 0.5


def test_weights_assigned_before_a_fit_are_a_warm_start():
    solved, model = LinearSVC(solver="newton").fit(X, Y), LinearSVC(warm_start=True, max_iter=1)
    model.coef_, model.intercept_ = solved.coef_, solved.intercept_
    with warnings.catch_warnings(action="ignore"):  # One step may or may not find the proof.
        model.fit(X, Y)
    assert model.objective_ <= solved.objective_ * (1 + 1e-12)
    assert model.coef_ is not solved.coef_


def test_the_tie_rule_may_change_after_a_fit():
    rng = np.random.default_rng(0)
    rows, y = rng.normal(size=(200, 2)), rng.integers(5, size=200)
    model, first = SVC().fit(rows, y), SVC(break_ties=False).fit(rows, y).predict(rows)
    assert (model.predict(rows) != first).any()
    assert (model.set_params(break_ties=False).predict(rows) == first).all()


def _timeless(model):
    return {name: value for name, value in attributes(model).items() if name != "history_"}


@pytest.mark.parametrize("name", [n for n in commands.IMPORTED if "_ranges" not in n])
def test_refitting_an_imported_model_equals_a_fresh_fit(name):
    model = load(commands.INPUTS / f"{name}.txt")
    fresh = clone(model).fit(*IRIS)
    assert _timeless(model.fit(*IRIS)) == _timeless(fresh)
    assert vars(model).keys() == vars(fresh).keys()
    assert not hasattr(model, "score") or model.score(*IRIS) > 0.9


def test_a_refit_with_other_parameters_equals_a_fresh_fit():
    model = SVC(kernel="linear", probability=True).fit(X, Y)
    model.set_params(kernel="rbf", probability=False).fit(*IRIS)
    assert _timeless(model) == _timeless(SVC().fit(*IRIS))
    with pytest.raises(AttributeError, match="only after a fit with kernel='linear'"):
        model.coef_  # noqa: B018
    with pytest.raises(ValueError, match="without probability=True"):
        model.set_params(probability=True).predict_proba(IRIS[0])
