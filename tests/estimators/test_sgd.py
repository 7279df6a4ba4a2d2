import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.preprocessing import scale

from benchmarks import cases
from benchmarks.sgd import streamed
from maxmargin import SGDSVC, LinearSVC, load, losses, save
from tests import oracles
from tests.samples import noisy, seeds, weighted_problem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LOSSES = [
    ({"loss": "hinge"}, losses.Hinge()),
    ({"loss": "squared_hinge"}, losses.SquaredHinge()),
    ({"loss": "smooth_hinge"}, losses.SmoothHinge()),
    ({"multi_class": "crammer_singer"}, losses.CrammerSinger()),
    ({"multi_class": "weston_watkins"}, losses.WestonWatkins()),
]
every_loss = pytest.mark.parametrize(("options", "loss"), LOSSES, ids=[str(o) for o, _ in LOSSES])


def test_two_steps_worked_by_hand():
    # Step 1: every row is inside the margin, so dw = -(1*2 + 1*3 - 1*1) = -4 and db = -1.
    # Step 2: the margins are 0.9, 1.3 and -0.5, so dw = 0.4 - (2 - 1) = -0.6 and db = 0.
    X, y = [[2], [3], [1]], [1, 1, -1]
    for steps, expected in {1: [0.4, 0.1], 2: [0.46, 0.1]}.items():
        model = SGDSVC(batch_size=None, average=False, learning_rate=0.1, max_iter=steps).fit(X, y)
        assert [model.coef_[0, 0], model.intercept_[0]] == pytest.approx(expected)


@every_loss
@given(seed=seeds, rate=st.sampled_from([1e-3, 0.02]))
def test_full_batch_steps_follow_the_gradient(options, loss, seed, rate):
    is_joint = "multi_class" in options
    X, y, weights = weighted_problem(seed, 3 if is_joint else 2)
    X = np.random.default_rng(seed).normal(size=X.shape)  # Zeros would make ties.
    labels = y if is_joint else 2 * y - 1
    W, b = np.zeros((X.shape[1], 3) if is_joint else X.shape[1]), 0.0
    for _ in range(4):
        slopes = (0.5 * weights * loss.gradient(labels, X @ W + b).T).T
        W, b = W - rate * (W + X.T @ slopes), b - rate * slopes.sum(axis=0)
    model = SGDSVC(
        C=0.5, batch_size=None, average=False, learning_rate=rate, max_iter=4, tol=1e-12, **options
    )
    model.fit(scipy.sparse.csr_array(X), y, weights)
    assert model.coef_ == pytest.approx(np.atleast_2d(W.T))
    assert model.intercept_ == pytest.approx(np.atleast_1d(b))


@pytest.mark.parametrize("rate", [0.5, 1.0])
def test_the_lazy_average_is_a_weighted_mean_of_the_iterates(rate):
    X, y = noisy(10, 3)
    options = {"C": 0.1, "batch_size": None, "learning_rate": rate, "n_samples": 10}
    last, iterates = SGDSVC(average=False, **options), []
    mean = SGDSVC(**options)
    for _ in range(20):
        iterates.append(last.partial_fit(X, y, [False, True]).coef_)
        mean.partial_fit(X, y, [False, True])
    expected = np.average(iterates, axis=0, weights=np.arange(1, 21) ** 2)
    assert mean.coef_ == pytest.approx(expected)
    assert mean.fit(X, y).objective_ < 1  # Rescaling in mid-fit keeps the sums finite.


@every_loss
@given(seed=seeds, batch_size=st.sampled_from([1, 4, None]), fit_intercept=st.booleans())
def test_the_gap_is_true(options, loss, seed, batch_size, fit_intercept):
    X, y, weights = weighted_problem(seed, 3 if "multi_class" in options else 2)
    model = SGDSVC(batch_size=batch_size, fit_intercept=fit_intercept, max_iter=50, **options)
    intercept = "free" if fit_intercept else None
    if "multi_class" in options:
        optimum = oracles.joint_optimum(X, y, weights, options["multi_class"], intercept=intercept)
    else:
        optimum = oracles.binary_optimum(
            X, 2 * y - 1, weights, options["loss"], intercept=intercept
        )
    oracles.assert_gap_bounds_the_distance(model.fit(X, y, weights), optimum)


@every_loss
@pytest.mark.parametrize("batch_size", [1, 16, None])
def test_scaled_data_converges(options, loss, batch_size):
    X, y = load_iris(return_X_y=True)
    model = SGDSVC(batch_size=batch_size, **options).fit(scale(X), y)
    assert model.converged_ or batch_size is None
    assert model.objective_ == pytest.approx(
        LinearSVC(**options).fit(scale(X), y).objective_, rel=0.01
    )


@pytest.mark.parametrize("name", ["a9a", "ijcnn1"])
def test_twenty_epochs_on_real_data(name):
    case = next(case for case in cases.LINEAR if case.name == name)
    X, y = case.load()
    assert oracles.hinge_objective(SGDSVC(max_iter=20).fit(X, y), X, y) < 1.01 * case.optimum
    assert oracles.hinge_objective(streamed(X, y), X, y) < 1.02 * case.optimum


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": 2.2, "batch_size": None},
        {"learning_rate": 5.0, "loss": "squared_hinge"},
        {"learning_rate": 1e300},
    ],
    ids=str,
)
def test_divergence_names_the_learning_rate(options):
    with pytest.raises(ValueError, match="diverged with learning_rate="):
        SGDSVC(**options).fit(*noisy(100, 3))


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_a_loaded_model_goes_on_as_the_original_does(tmp_path, multi_class):
    X, y = load_iris(return_X_y=True)
    model = SGDSVC(multi_class=multi_class, max_iter=3).fit(X, y).partial_fit(X[:50], y[:50])
    assert np.isnan(model.duality_gap_)
    assert not hasattr(model, "support_")
    save(model, tmp_path / "m")
    before = model.coef_.copy()
    assert (load(tmp_path / "m").partial_fit(X, y).coef_ == model.partial_fit(X, y).coef_).all()
    assert (model.coef_ != before).any()


def test_partial_fit_explains_misuse_and_survives_it():
    X, y = noisy(20, 2)
    with pytest.raises(ValueError, match="needs classes"):
        SGDSVC().partial_fit(X, y)
    with pytest.raises(ValueError, match="balanced"):
        SGDSVC(class_weight="balanced").partial_fit(X, y, [0, 1])
    model = SGDSVC().partial_fit(X, y, [0, 1])
    before = model.coef_.copy()
    with pytest.raises(ValueError, match="7 at row 0"):
        model.partial_fit(X, np.full(20, 7))
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.partial_fit(X * np.nan, y)
    assert model.partial_fit(X, y, sample_weight=np.zeros(20)).coef_ == pytest.approx(before)


def test_rows_and_classes_without_weight_are_left_out():
    X, y = load_iris(return_X_y=True)
    weighted, dropped = SGDSVC(max_iter=9).fit(X, y, y > 0), SGDSVC(max_iter=9).fit(X[50:], y[50:])
    assert (weighted.predict(X) == dropped.predict(X)).all()
    assert weighted.coef_[2] == pytest.approx(dropped.coef_[0])
    assert weighted.support_.tolist() == (dropped.support_ + 50).tolist()


def test_a_stream_keeps_its_threshold():
    X, y = np.eye(4), [0, 0, 1, 1]
    model = SGDSVC().partial_fit(X, y, classes=[0, 1])
    model.threshold_ = 0.7
    assert model.partial_fit(X, y).threshold_ == 0.7
