import math
import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from maxmargin import LinearSVC, NotSeparableError
from tests import oracles
from tests.samples import CORNERS, XOR, noisy

both_solvers = pytest.mark.parametrize("solver", ["newton", "coordinate"])


def test_the_textbook_table():
    X = np.array([[168, 65], [170, 65], [175, 74], [160, 56], [163, 54]])
    model = LinearSVC(C=math.inf).fit(X, [1, 1, 1, 0, 0])
    assert model.coef_[0] == pytest.approx([4 / 43, 6 / 43], abs=1e-5)
    assert model.intercept_[0] == pytest.approx(-23.698, abs=5e-4)
    assert model.margin_width_ == pytest.approx(11.926, abs=5e-4)
    assert model.support_.tolist() == [0, 3, 4]


def test_large_features_reach_the_optimum():
    X, y = noisy(200, 2)
    assert LinearSVC(loss="hinge").fit(X * 1000, y).objective_ == pytest.approx(71.858, rel=1e-4)


@pytest.mark.parametrize("shift", [1e4, 1e9])
@both_solvers
def test_shifting_every_feature_moves_only_the_intercept(shift, solver, without_batches):
    X, y = noisy(200, 2)
    plain, shifted = (
        LinearSVC(loss="hinge", solver=solver).fit(rows, y) for rows in (X, X + shift)
    )
    assert oracles.hinge_objective(shifted, X + shift, y) == pytest.approx(74.082, rel=1e-4)
    assert shifted.coef_ == pytest.approx(plain.coef_, rel=1e-4)


def test_a_timestamp_among_sparse_columns_is_harmless():
    X, y = noisy(200, 2)
    padding = scipy.sparse.eye_array(200, 20)
    plain, shifted = (scipy.sparse.hstack([X + shift, padding]) for shift in (0, 1.7e9))
    assert LinearSVC(loss="hinge").fit(shifted, y).objective_ == pytest.approx(
        LinearSVC(loss="hinge").fit(plain, y).objective_, rel=1e-4
    )


@both_solvers
def test_xor_has_no_hard_margin(solver):
    with pytest.raises(NotSeparableError, match="finite C") as caught:
        LinearSVC(C=math.inf, solver=solver).fit(CORNERS, XOR)
    assert pickle.loads(pickle.dumps(caught.value)).rows == [0, 1, 2, 3]


def test_overlapping_classes_are_disproved_by_a_few_rows():
    with pytest.raises(NotSeparableError) as caught:
        LinearSVC(C=math.inf).fit(*noisy(20_000, 10))
    assert len(caught.value.rows) <= 12


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("layout", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_one_sparse_row_scores_as_it_does_among_others(layout, n_classes):
    X = np.random.default_rng(0).poisson(0.2, (30, 12)) * np.arange(30.0)[:, None]
    model = LinearSVC(loss="hinge").fit(X, np.arange(30) % n_classes)
    singly = [model.decision_function(layout(row[None]))[0] for row in X]
    assert np.array(singly) == pytest.approx(model.decision_function(X))


def test_a_very_narrow_hard_margin_is_found():
    X, y = load_breast_cancer(return_X_y=True)
    model = LinearSVC(C=math.inf).fit(X, y)
    assert ((2 * y - 1) * model.decision_function(X)).min() >= 1 - 1e-9
    assert model.margin_width_ < 1e-4


@both_solvers
def test_hard_margin_on_the_unit_square(solver):
    model = LinearSVC(C=math.inf, solver=solver, tol=1e-9).fit(CORNERS, CORNERS[:, 0])
    assert [*model.coef_[0], model.intercept_[0]] == pytest.approx([2, 0, -1], abs=1e-4)
    assert (model.margin_width_, model.objective_) == pytest.approx((1, 2))


@both_solvers
@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge"])
def test_an_interval_of_optimal_intercepts_gives_its_midpoint(solver, loss):
    # All four rows stay deep inside the margin, so b is bounded by the two outermost.
    X, smoothing = np.array([[0.0], [1.0], [2.0], [9.0]]), None if loss == "hinge" else 0.1
    model = LinearSVC(C=0.001, solver=solver, loss=loss, smoothing=smoothing).fit(X, [0, 0, 1, 1])
    assert model.intercept_[0] == pytest.approx(-4.5 * model.coef_[0, 0])
    assert model.coef_[0, 0] == pytest.approx(0.01, rel=0.05)


AWKWARD = {
    "zero rows and columns": (
        np.vstack([np.zeros((3, 3)), [[1, 0, 2], [-1, 0, 1]]]),
        [0, 1, 1, 0, 1],
    ),
    "all zeros": (np.zeros((5, 2)), [0, 1, 1, 0, 1]),
    "equal rows, opposite labels": (np.array([[1.0, 2], [1, 2], [3, 1], [3, 1]]), [0, 1, 0, 1]),
    "more features than rows": noisy(8, 40),
    "one row in a class": (noisy(30, 3)[0], np.arange(30) == 7),
}


@both_solvers
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("name", AWKWARD)
def test_degenerate_data_reaches_the_optimum(solver, fit_intercept, name):
    X, y = AWKWARD[name]
    model = LinearSVC(loss="hinge", solver=solver, fit_intercept=fit_intercept).fit(X, y)
    intercept = "free" if fit_intercept else None
    optimum = oracles.binary_optimum(X, 2 * np.array(y) - 1, np.ones(len(y)), intercept=intercept)
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)


def test_one_vs_rest_is_one_binary_model_for_each_class():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", tol=1e-10).fit(X, y)
    parts = [LinearSVC(loss="hinge", tol=1e-10).fit(X, y == label) for label in range(3)]
    assert model.coef_ == pytest.approx(np.vstack([part.coef_ for part in parts]), abs=1e-6)
    assert model.objective_ == pytest.approx(sum(part.objective_ for part in parts))
    assert model.margin_width_ == pytest.approx([part.margin_width_ for part in parts])
    assert model.dual_coef_ @ X[model.support_] == pytest.approx(model.coef_, abs=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_read_only_memory_map_is_read_in_place(tmp_path, dtype):
    X, y = noisy(20_000, 200)
    np.save(tmp_path / "X.npy", X.astype(dtype))
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = LinearSVC(loss="hinge").fit(mapped, y).objective_  # Compiling allocates too.
    tracemalloc.start()
    model = LinearSVC(loss="hinge", n_jobs=1).fit(mapped, y)
    model.predict(mapped)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 2
    assert oracles.hinge_objective(model, mapped, y) == pytest.approx(expected, rel=1e-4)


def test_hashed_features_cost_only_the_columns_in_use():
    X, y = noisy(50, 3)
    columns = np.tile([5, 1_000_000, 9_999_999], 50)
    wide = scipy.sparse.csr_array((X.ravel(), columns, np.arange(0, 151, 3)))
    model = LinearSVC(loss="hinge").fit(wide, y)
    assert model.coef_[0, columns[:3]] == pytest.approx(LinearSVC(loss="hinge").fit(X, y).coef_[0])


@both_solvers
def test_warm_start_saves_iterations_and_keeps_the_optimum(solver):
    X, y = noisy(2000, 10)
    model = LinearSVC(loss="hinge", solver=solver, warm_start=True).fit(X, y)
    cold_iterations = model.n_iter_
    assert model.fit(X, y).n_iter_ < cold_iterations / 2
    model.set_params(C=0.1).fit(X[:500], ~y[:500])
    cold = LinearSVC(loss="hinge", C=0.1).fit(X[:500], ~y[:500])
    assert model.objective_ == pytest.approx(cold.objective_, rel=1e-4)
    with pytest.raises(ValueError, match="warm_start"):
        model.fit(X[:, :3], y)


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}])
def test_a_limit_keeps_the_best_model_and_warns_with_the_gap(limit):
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match=f"{next(iter(limit))}.*duality gap of") as caught:
        model = LinearSVC(loss="hinge", **limit).fit(X, y)
    assert f"{model.duality_gap_:.3g}" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert not model.converged_
    assert model.objective_ == pytest.approx(oracles.hinge_objective(model, X, y))


def test_history_and_progress(capsys):
    model = LinearSVC(loss="hinge", verbose=True).fit(*noisy(200, 2))
    history, printed = model.history_, capsys.readouterr()
    assert (np.diff(history["primal"]) <= 0).all()
    assert (np.diff(history["dual"]) >= 0).all()
    assert history["primal"][-1] == pytest.approx(model.objective_)
    assert printed.out == ""
    assert f"gap {model.duality_gap_:.2e}" in printed.err


def test_calls_written_for_scikit_learn_run():
    model = LinearSVC(
        penalty="l2", loss="squared_hinge", dual=False, tol=1e-4, C=1.0, multi_class="ovr",
        fit_intercept=True, intercept_scaling=1, class_weight=None, verbose=0,
        random_state=np.random.RandomState(0), max_iter=-1,
    )  # fmt: skip
    assert model.fit(*noisy(50, 2)).converged_


@pytest.mark.parametrize(
    "parameters",
    [
        {"C": 0}, {"C": math.nan}, {"C": "1"}, {"penalty": "l0"}, {"smoothing": 0}, {"tol": 0},
        {"loss": "log"}, {"margin": -1}, {"n_jobs": 0}, {"max_iter": 0}, {"solver": "smo"},
        {"class_weight": {"x": 1}}, {"class_weight": {True: -1}}, {"fit_intercept": "no"},
    ],
    ids=str,
)  # fmt: skip
def test_a_bad_parameter_is_named(parameters):
    (name,) = parameters
    message = f"^{name} (of LinearSVC must be|names|gives)|has no {name}"
    with pytest.raises(ValueError, match=message):
        LinearSVC(**parameters).fit(*noisy(20, 2))


def test_a_short_sparse_row_scores_as_it_does_when_dense():
    X = scipy.sparse.random_array((60, 500), density=0.05, format="csr", rng=0)
    model = LinearSVC(loss="hinge").fit(X, np.arange(60) % 3)
    assert model.decision_function(X[:2]) == pytest.approx(model.decision_function(X[:2].toarray()))
