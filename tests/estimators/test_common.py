"""What every classifier promises, whatever its solver."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import maxmargin
from maxmargin import SGDSVC, SVC, SVR, LinearSVC, NuSVC, OneClassSVM, PathSearchCV, load, save
from tests.samples import noisy

EXACT = [
    LinearSVC(tol=1e-12),
    SVC(tol=1e-12),
    SVC(tol=1e-12, multi_class="ovr", loss="squared_hinge"),
    SVC(tol=1e-12, kernel="linear"),
    LinearSVC(tol=1e-12, multi_class="ovo"),
    LinearSVC(tol=1e-12, multi_class="crammer_singer"),
    LinearSVC(tol=1e-12, multi_class="weston_watkins"),
]
every_exact = pytest.mark.parametrize("estimator", EXACT, ids=repr)
every_kind = pytest.mark.parametrize("estimator", [LinearSVC(), SGDSVC(), SVC()], ids=repr)


@parametrize_with_checks(EXACT)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [SGDSVC(max_iter=300), SGDSVC(max_iter=300, multi_class="crammer_singer", batch_size=4)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": "one weighted step is not two steps"
        for form in ("dense", "sparse")
    },
)
def test_scikit_learn_checks_on_gradient_descent(estimator, check):
    check(estimator)


@every_kind
def test_it_works_inside_scikit_learn(estimator):
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), clone(estimator))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__C": [0.1, 1]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.85
    calibrated = CalibratedClassifierCV(pipeline, cv=3).fit(X, y)
    assert np.mean(calibrated.predict_proba(X).argmax(axis=1) == y) > 0.85
    assert (pickle.loads(pickle.dumps(search)).predict(X) == search.predict(X)).all()


@every_exact
def test_zero_weights_equal_dropped_rows_and_support_indexes_the_callers_rows(estimator):
    X, y = noisy(60, 2)
    X[:20] *= 1e6
    weighted = clone(estimator).fit(X, y, np.arange(60) >= 20)
    dropped = clone(estimator).fit(X[20:], y[20:])
    assert weighted.decision_function(X[20:]) == pytest.approx(
        dropped.decision_function(X[20:]), abs=1e-5
    )
    assert weighted.support_.tolist() == (dropped.support_ + 20).tolist()


@every_exact
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_is_never_predicted(estimator, absent):
    X, y = load_iris(return_X_y=True)
    model = clone(estimator).set_params(class_weight={absent: 0}).fit(X, y)
    other_two = clone(estimator).fit(X[y != absent], y[y != absent])
    anywhere = np.vstack([X, np.random.default_rng(0).normal(size=(200, 4)) * 50])
    assert model.classes_.tolist() == [0, 1, 2]
    assert (model.predict(anywhere) == other_two.predict(anywhere)).all()
    assert model.objective_ == pytest.approx(other_two.objective_)


@every_exact
def test_integer_weights_equal_repeated_rows_when_balanced(estimator):
    X, y = load_iris(return_X_y=True)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    estimator = clone(estimator).set_params(class_weight="balanced")
    weighted = clone(estimator).fit(X, y, counts)
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert weighted.decision_function(X) == pytest.approx(repeated.decision_function(X), abs=1e-4)


def spoiled(values, row, value):
    values = np.array(values, dtype=object if value is None else float)
    values[row] = values[row + 3] = value
    return values


X20, Y20 = noisy(20, 2)
BAD_INPUT = {
    "NaN at row 7, column 0": (spoiled(X20, 7, np.nan), Y20),
    "infinity at row 7": (scipy.sparse.csr_array(spoiled(X20, 7, -np.inf)), Y20),
    "row 7.*overflows. Scale": (spoiled(X20, 7, 1e200), Y20),
    "negative at row 4": (X20, Y20, spoiled(np.ones(20), 4, -1)),
    "NaN at row 4": (X20, Y20, spoiled(np.ones(20), 4, np.nan)),
    "y holds NaN at row 2": (X20, spoiled(Y20, 2, np.nan)),
    "None at row 2": (X20, spoiled(np.where(Y20, "a", "b"), 2, None)),
    "continuous": (X20, X20[:, 0]),
    "only one class: 1": (X20, np.ones(20, int)),
    "0 sample": (X20[:0], Y20[:0]),
    "20 rows and 19 labels": (X20, Y20[1:]),
}


@every_kind
@pytest.mark.parametrize("message", BAD_INPUT)
def test_bad_input_is_named_and_the_last_fit_survives(estimator, message):
    X, y = noisy(30, 3)
    model = clone(estimator).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match=message):
        model.fit(*BAD_INPUT[message])
    assert (model.decision_function(X) == before).all()


@every_kind
def test_prediction_names_a_bad_value_and_refuses_another_width(estimator):
    model = clone(estimator).fit(X20, Y20)
    with pytest.raises(ValueError, match="NaN at row 7"):
        model.predict(spoiled(X20, 7, np.nan))
    with pytest.raises(ValueError, match="expecting 2 features"):
        model.predict(np.ones((1, 3)))


@every_exact
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_untidy_csr_works_and_is_left_as_it_was(estimator, dtype):
    rng = np.random.default_rng(0)
    parts = rng.integers(1, 5, 120).astype(dtype), rng.integers(12, size=120), np.arange(0, 121, 3)
    X = scipy.sparse.csr_array(tuple(part.copy() for part in parts), shape=(40, 12))
    y, dense = rng.integers(2, size=40), X.toarray()
    assert X.indices.dtype == np.int64
    from_sparse, from_dense = clone(estimator).fit(X, y), clone(estimator).fit(dense, y)
    assert from_sparse.decision_function(dense) == pytest.approx(
        from_dense.decision_function(X), abs=1e-5
    )
    for now, before in zip((X.data, X.indices, X.indptr), parts, strict=True):
        assert np.array_equal(now, before)


@every_kind
def test_csr_with_an_index_out_of_range_is_refused(estimator):
    X = scipy.sparse.csr_array(np.eye(4))
    X.indices[2] = 400
    with pytest.raises(ValueError, match="not a valid CSR"):
        clone(estimator).fit(X, [0, 1, 0, 1])


@every_kind
@pytest.mark.parametrize("labels", [["no", "yes"], [-5, 10**12], [False, True], [1.0, 2.0]])
def test_data_frames_and_any_labels(estimator, labels):
    X, y = noisy(60, 2)
    frame, named = pd.DataFrame(X, columns=["a", "b"]), pd.Series(labels)[y.astype(int)]
    model = clone(estimator).fit(frame, named)
    expected = np.array(labels)[clone(estimator).fit(X, y).predict(X).astype(int)]
    assert model.predict(frame).tolist() == expected.tolist()
    assert model.feature_names_in_.tolist() == ["a", "b"]


@every_exact
def test_the_prediction_is_always_the_top_score(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.integers(5, size=200)
    model = clone(estimator).set_params(tol=1e-4).fit(X, y)
    assert (model.predict(X) == model.decision_function(X).argmax(axis=1)).all()


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model", [LinearSVC(probability=True), SVC(), NuSVC(), SGDSVC()], ids=lambda m: type(m).__name__
)
def test_a_class_that_alone_has_weight_is_always_the_answer(model, n_classes, tmp_path):
    y = np.arange(20) % n_classes
    for label in (0, 1):
        with pytest.warns(UserWarning, match=f"Only the class {label} has any weight"):
            fitted = clone(model).fit(X20, y, y == label)
        save(fitted, tmp_path / "m")
        assert (load(tmp_path / "m").predict(100 * X20) == label).all()
        if hasattr(fitted, "predict_proba"):
            assert (fitted.predict_proba(X20)[:, label] > 0.6).all()
    assert np.isnan(fitted.duality_gap_) if isinstance(model, NuSVC) else fitted.duality_gap_ == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bag_without_the_rare_class_does_not_fail_the_ensemble():
    X = np.arange(100)[:, None] / 10
    bagging = BaggingClassifier(LinearSVC(C=100), 50, random_state=0).fit(X, X[:, 0] >= 9.7)
    assert bagging.score(X, X[:, 0] >= 9.7) >= 0.99


def test_numbers_held_as_objects_can_be_scored():
    X, y = [[0], [1], [2], [3]], pd.Series([0, 0, 1, 1], dtype=object)
    assert LinearSVC().fit(X, y).score(X, y) == 1
    assert PathSearchCV(LinearSVC(), Cs=[10], cv=2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
@pytest.mark.parametrize("shape", [(20, 6), (20, 2, 3)])
def test_a_kernel_function_decides_what_it_can_compare(kind, shape):
    def flat(points):
        return np.nan_to_num(points).reshape(len(points), -1)

    X = np.random.default_rng(0).normal(size=shape)
    X[3, 1] = np.nan
    own = kind(kernel=lambda A, B: flat(A) @ flat(B).T, tol=1e-9).fit(X, Y20)
    plain = kind(kernel="linear", tol=1e-9).fit(flat(X), Y20)
    assert own.objective_ == pytest.approx(plain.objective_, abs=1e-6)
    assert own.predict(X).shape == (20,)


def test_public_classes_carry_their_public_names():
    for name in maxmargin.__all__:
        if hasattr(kind := getattr(maxmargin, name), "get_params"):
            assert kind.__module__ == "maxmargin"


@pytest.mark.filterwarnings("ignore:Only the class")
@pytest.mark.parametrize(
    "model", [SVC(decision_function_shape="ovo"), LinearSVC(multi_class="ovo")]
)
def test_a_constant_model_has_the_shapes_of_any_other(model):
    y = np.arange(20) % 4
    constant, usual = clone(model).fit(X20, y, y == 1), clone(model).fit(X20, y)
    assert constant.decision_function(X20).shape == usual.decision_function(X20).shape
    assert constant.dual_coef_.shape[0] == usual.dual_coef_.shape[0]
    warm = constant.set_params(warm_start=True).fit(X20, y)
    assert warm.objective_ == pytest.approx(usual.objective_, rel=1e-4)
