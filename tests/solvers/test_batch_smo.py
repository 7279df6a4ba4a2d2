"""Small problems, solved and proven in batches."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine

from maxmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, PathSearchCV
from maxmargin._kernels.builtin import Builtin
from tests.campaign.problems import problem
from tests.campaign.trial import judge
from tests.oracles import assert_gap_bounds_the_distance, binary_optimum, regression_optimum
from tests.samples import measured, noisy, seeds, weighted_problem
from tests.solvers.conftest import HandedOn


@pytest.fixture
def only_batches(only):
    only("batch_smo")


def classes(n_rows, n_classes, n_features=6):
    """Uneven classes, in no order."""
    rng = np.random.default_rng(0)
    y = rng.choice(n_classes, n_rows, p=rng.dirichlet(np.full(n_classes, 9)))
    return (rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_classes, n_features))[y]), y


@given(
    seed=seeds,
    loss=st.sampled_from(["hinge", "squared_hinge", "smooth_hinge"]),
    intercept=st.sampled_from(["free", None, 2.0]),
)
def test_a_classifier_meets_clarabels_optimum(only_batches, seed, loss, intercept):
    X, y, weights = weighted_problem(seed)
    X /= 1 + np.abs(X).max(axis=0)
    scaling = None if intercept == "free" else intercept
    model = LinearSVC(loss=loss, fit_intercept=bool(intercept), intercept_scaling=scaling)
    model.fit(np.tile(X, 10), y, weights)  # Wide enough not to be taken for a hand-made case.
    optimum = binary_optimum(np.tile(X, 10), 2 * y - 1, weights, loss, intercept=intercept)
    assert_gap_bounds_the_distance(model, optimum)


@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_regression_far_from_0_meets_clarabels_optimum(only_batches, loss):
    X, y = measured(60, 3)
    model = LinearSVR(epsilon=0.2, quantile=0.7, loss=loss).fit(X + 50, y + 1000)
    assert_gap_bounds_the_distance(model, regression_optimum(X, y, np.ones(60), 0.2, 0.7, loss))
    assert not judge(model, X + 50, y + 1000)[0]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", ["rbf", "linear"])
@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_matrix])
def test_pairs_across_groups_of_classes_agree_with_libsvm(only_batches, layout, name, n_jobs):
    X, y = classes(900, 25)
    options = {"kernel": name, "C": 0.1, "class_weight": {3: 4}, "decision_function_shape": "ovo"}
    ours = SVC(**options, n_jobs=n_jobs, tol=1e-8).fit(layout(X), y)
    theirs = svm.SVC(**options, tol=1e-5).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-3)


def test_classes_without_weight_are_left_out(only_batches):
    X, y = classes(900, 12)
    weights = np.isin(y, [0, 5, 11], invert=True) * (np.arange(900) % 7 > 0)
    kept, options = weights > 0, {"gamma": 0.2, "tol": 1e-8}
    alone = SVC(**options).fit(X[kept], y[kept])
    model = SVC(**options).fit(X, y, weights)
    assert model.objective_ == pytest.approx(alone.objective_, rel=1e-7)
    assert (model.predict(X) == alone.predict(X)).all()


def test_each_kernel_value_is_computed_once_unless_the_cache_is_too_small(
    only_batches, monkeypatch
):
    def counting(self, rows, columns, dtype, threads):
        computed[np.ix_(rows, columns)] += 1
        return block(self, rows, columns, dtype, threads)

    block, computed, (X, y) = Builtin.block_in_threads, np.zeros((900, 900)), classes(900, 25)
    monkeypatch.setattr(Builtin, "block_in_threads", counting)
    monkeypatch.setattr(SVC, "_check_answers", lambda *_: None)  # It predicts a few rows.
    roomy = SVC(n_jobs=1).fit(X, y)
    assert computed.max() == 1
    assert computed.mean() < 0.7
    computed[:] = 0
    cramped = SVC(n_jobs=1, cache_size=0.1).fit(X, y)
    assert computed.max() > 1
    assert np.array_equal(cramped.dual_coef_, roomy.dual_coef_)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("stage", "kind"),
    [
        *product(["batch_smo"], ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]),
        *product(["batch_smo", "batch_newton", "batch_coordinate"], ["LinearSVC", "LinearSVR"]),
    ],
)
def test_no_proof_of_an_awkward_problem_is_false(only, stage, kind):
    only(stage)
    n_proven = 0
    for index in range(120):
        drawn = problem(0, index, [kind], most_rows=150)
        try:
            model = drawn.model.fit(drawn.X, drawn.y, drawn.weights)
        except (HandedOn, ValueError):
            continue
        n_proven += model.converged_
        assert not judge(model, drawn.X, drawn.y, drawn.weights)[0], f"{index}: {drawn}"
    assert 10 <= n_proven < 120


def test_rows_so_far_out_that_the_intercept_rounds_get_no_proof(only_batches):
    X, y = noisy(100, 2)
    LinearSVC(loss="hinge").fit(X + 100, y)
    with pytest.raises(HandedOn):
        LinearSVC(loss="hinge").fit(X + 1e13, y)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_a_start_that_has_drifted_is_made_feasible(kind, only_batches):
    X, y = noisy(100, 2)
    model = kind(warm_start=True).fit(X, y)
    model.dual_coef_ = model.dual_coef_ * np.where(model.dual_coef_ > 0, 1 - 1e-7, 1)
    assert abs(model.fit(X, y).dual_coef_.sum()) < 1e-12 * np.abs(model.dual_coef_).sum()
    assert not judge(model, X, y)[0]


@pytest.mark.parametrize("name", ["rbf", "linear", "sigmoid"])
def test_pairs_under_nu_agree_with_libsvm(only_batches, name):
    X, y = classes(600, 12, n_features=30)
    options = {"kernel": name, "nu": 0.3, "gamma": 0.002, "decision_function_shape": "ovo"}
    ours, theirs = NuSVC(**options, tol=1e-9).fit(X, y), svm.NuSVC(**options, tol=1e-7).fit(X, y)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=2e-3)


@pytest.mark.parametrize(
    "model", [LinearSVC(loss="hinge"), SVC(kernel="linear"), SVC(kernel="poly", C=1e7), SVR(C=1e5)]
)
def test_what_a_batch_gives_up_is_proven_by_another_solver(model, request):
    X, y = load_wine(return_X_y=True)
    assert model.fit(X, y).converged_
    assert not judge(model, X, y)[0]
    request.getfixturevalue("only_batches")
    with pytest.raises(HandedOn):
        model.fit(X, y)


@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_a_path_that_gives_up_some_pairs_on_the_way_still_proves_each_c(name):
    X, y = load_iris(return_X_y=True)
    model, Cs = SVC(kernel=name, gamma=0.01), [0.01, 1, 0.1, 1e4, 1e7]
    for C, _ in zip(Cs, model.__fit_path__(X, y, "C", Cs, None), strict=True):
        assert not judge(model, X, y)[0]
        assert model.objective_ == pytest.approx(clone(model).fit(X, y).objective_, rel=2e-4)
        assert (model.C, model.converged_) == (C, True)


def test_a_search_of_easy_problems_needs_no_other_solver(only_batches):
    search = PathSearchCV(SVC(), Cs=[0.1, 1, 10], gammas=[0.1], cv=3).fit(*classes(600, 9))
    assert search.best_estimator_.converged_
