import numpy as np
import pytest
from hypothesis import given
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss

from benchmarks import datasets
from maxmargin import SVC, LinearSVC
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
def test_two_rows_are_too_few(kind):
    with pytest.raises(ValueError, match="too few rows"):
        kind(probability=True).fit([[-1, -1], [1, 1]], [0, 1])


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
