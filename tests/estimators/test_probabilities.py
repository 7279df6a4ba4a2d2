import numpy as np
import pytest
from hypothesis import given
from scipy.special import softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import log_loss

from benchmarks import datasets
from maxmargin import SVC, LinearSVC, NuSVC
from maxmargin._estimators.calibration import folds_for
from maxmargin._model.votes import class_pairs, coupled
from tests.samples import noisy, seeds

ESTIMATORS = [LinearSVC(), LinearSVC(multi_class="ovo"), SVC(), SVC(break_ties=False)]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@given(seed=seeds)
def test_probabilities_agree_with_predict_and_change_nothing_else(estimator, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(24, 2)), np.arange(24) % (2 + seed % 3)
    plain, model = (clone(estimator).set_params(probability=on).fit(X, y) for on in (False, True))
    probabilities = model.predict_proba(X)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (probabilities.argmax(axis=1) == plain.predict(X)).all()
    assert (model.decision_function(X) == plain.decision_function(X)).all()
    assert not hasattr(plain, "predict_proba")


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
@pytest.mark.parametrize(("n_classes", "n_each"), [(2, 1), (3, 1), (2, 2), (5, 2), (5, 3), (20, 2)])
def test_a_few_rows_of_each_class_give_probabilities_that_inform(kind, n_classes, n_each):
    rng = np.random.default_rng(0)
    centres, noise = rng.normal(size=(n_classes, 64)), 1 if n_each == 1 else 2
    y, y_new = (np.arange(n) % n_classes for n in (n_classes * n_each, 200))
    X, X_new = (centres[own] + noise * rng.normal(size=(len(own), 64)) for own in (y, y_new))
    probabilities = (model := kind(probability=True).fit(X, y)).predict_proba(X_new)
    assert (probabilities.argmax(axis=1) == model.predict(X_new)).all()
    assert log_loss(y_new, probabilities) < 0.8 * np.log(n_classes)


def test_probabilities_come_near_the_true_ones():
    X, y = noisy(4000, 2)
    # The label is the sign of the first feature plus noise of spread 0.5.
    model = LinearSVC(probability=True).fit(X, y)
    assert model.predict_proba([[0.5, 0], [-0.5, 0]])[:, 1] == pytest.approx(
        [0.841, 0.159], abs=0.03
    )


@pytest.mark.parametrize(
    ("name", "estimator"),
    [("a9a", LinearSVC()), ("dna", LinearSVC()), ("dna", SVC(C=8, gamma=1 / 64))],
    ids=repr,
)
def test_log_loss_is_as_good_as_scikit_learns_calibration(name, estimator):
    X, y, X_test, y_test = datasets.split(name)
    sides = (
        clone(estimator).set_params(probability=True),
        CalibratedClassifierCV(estimator, ensemble=False),
    )
    ours, theirs = (log_loss(y_test, side.fit(X, y).predict_proba(X_test)) for side in sides)
    assert ours <= 1.03 * theirs


def test_probabilities_of_many_classes_follow_the_margins():
    X, y = load_digits(return_X_y=True)
    model = SVC(probability=True).fit(X[::2], y[::2])
    tops, is_right = model.predict_proba(X[1::2]).max(axis=1), model.predict(X[1::2]) == y[1::2]
    noise = np.random.default_rng(0).uniform(0, 16, (200, 64))
    assert np.median(tops[is_right]) > 0.95
    assert np.median(tops[~is_right]) < 0.8
    assert np.median(model.predict_proba(noise).max(axis=1)) < 0.35
    assert log_loss(y[1::2], model.predict_proba(X[1::2])) < 0.136  # as LIBSVM's coupling gives


@given(seed=seeds)
def test_coupling_is_exact_where_the_pairs_agree(seed):
    logits = 5 * np.random.default_rng(seed).normal(size=(4, 3 + seed % 5))
    first, second = class_pairs(logits.shape[1])
    found = coupled(logits[:, first] - logits[:, second], logits.shape[1])
    assert np.exp(found) == pytest.approx(softmax(logits, axis=1))


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_the_observed_prior_gives_a_rare_class_its_frequency(kind):
    X, y = make_classification(8000, weights=[0.97], random_state=0)
    model = kind(class_weight="balanced", probability=True)
    weighted = model.fit(X[:3000], y[:3000]).predict_proba(X[3000:])
    model.set_params(class_prior="observed").fit(X[:3000], y[:3000])
    observed = model.predict_proba(X[3000:])
    assert weighted[:, 1].mean() > 0.2
    assert observed[:, 1].mean() == pytest.approx(0.034, abs=0.007)
    assert log_loss(y[3000:], observed) < 0.107


def test_sample_weights_count_in_the_observed_prior():
    X, y = noisy(2000, 2)
    model = LinearSVC(class_weight={False: 7}, probability=True, class_prior="observed")
    weights = np.where(y, 3.0, 1.0)
    found = model.fit(X, y, weights).predict_proba(X)[:, 1]
    assert np.average(found, weights=weights) == pytest.approx(np.average(y, weights=weights), 0.02)


@pytest.mark.parametrize("estimator", [*ESTIMATORS, NuSVC(nu=0.2)], ids=repr)
@given(seed=seeds)
def test_under_the_observed_prior_the_prediction_has_the_top_weighted_probability(estimator, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(24, 2)), np.arange(24) % (n_classes := 2 + seed % 3)
    factors = rng.uniform(0.5, 2, n_classes)
    plain = clone(estimator).set_params(class_weight=dict(enumerate(factors)))
    model = clone(plain).set_params(probability=True, class_prior="observed").fit(X, y)
    assert (model.predict(X) == plain.fit(X, y).predict(X)).all()
    assert ((factors * model.predict_proba(X)).argmax(axis=1) == model.predict(X)).all()


def test_a_class_without_weight_has_no_probability():
    X, y = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 4
    for model in (LinearSVC(), SVC()):
        model.set_params(probability=True, class_prior="observed", class_weight={1: 0})
        assert model.fit(X, y).predict_proba(X)[:, 1].max() < 1e-100


def test_a_prior_without_probabilities_is_not_ignored_silently():
    with pytest.warns(UserWarning, match="class_prior has no effect"):
        LinearSVC(class_prior="observed").fit(*noisy(40, 2))


def test_calibration_has_the_models_own_gamma_and_seed():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 6 == 0
    X = rng.normal(size=(120, 3)) * (1 + 3 * y[:, None])
    model = SVC(probability=True, class_weight="balanced", random_state=np.int64(1)).fit(X, y)
    same = SVC(**model.get_params() | {"gamma": model.gamma_, "random_state": 1}).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(same.predict_proba(X))


def test_a_rare_class_is_fitted_as_well_as_by_scikit_learns_calibration():
    X, y = make_classification(8000, weights=[0.96], class_sep=0.8, random_state=0)
    ours, theirs = (
        log_loss(y[2000:], model.fit(X[:2000], y[:2000]).predict_proba(X[2000:]))
        for model in (SVC(probability=True), CalibratedClassifierCV(SVC(), ensemble=False))
    )
    assert ours < 1.01 * theirs


def test_many_rows_need_fewer_folds_and_are_still_calibrated():
    X, y = noisy(30_000, 3)
    model = LinearSVC(probability=True).fit(X, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(np.mean(y == y.max()), abs=0.01)
    assert [folds_for(np.array(own)) for own in ([15_000] * 2, [29_900, 100])] == [1, 5]
