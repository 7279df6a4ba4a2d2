"""What the regressors, the nu models and the one-class model share with the classifiers."""

import numpy as np
import pytest
import scipy.sparse
import sklearn.svm
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import SVR, LinearSVR, NuSVC, NuSVR, OneClassSVM, svm
from tests.samples import measured

X, Y = measured(120, 3)
KERNEL_MODELS = [SVR(), NuSVR(), NuSVC(), OneClassSVM()]
LINEAR_MODELS = [LinearSVR(), *(clone(m).set_params(kernel="linear") for m in KERNEL_MODELS)]
every_model = pytest.mark.parametrize("estimator", KERNEL_MODELS + LINEAR_MODELS, ids=repr)


def fitted(estimator, X, y, weights=None, **parameters):
    model = clone(estimator).set_params(**parameters)
    return model.fit(X, y > 0 if is_classifier(model) else y, weights)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.filterwarnings("ignore:.*target's scale")
@parametrize_with_checks(
    [
        LinearSVR(tol=1e-12),
        LinearSVR(tol=1e-12, loss="squared_epsilon_insensitive", epsilon=0.1),
        SVR(tol=1e-12),
        SVR(tol=1e-12, kernel="linear"),
        NuSVR(tol=1e-12),
        OneClassSVM(tol=1e-12),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


# Some checks' classes make a nu of 0.5 infeasible. Others' random labels leave an optimum so near 0
# that float64 can't prove twelve digits of it.
@pytest.mark.filterwarnings("ignore:.*(stalled|limit of float64|w = 0|is lowered)")
@parametrize_with_checks([NuSVC(tol=1e-12, nu=0.35)])
def test_scikit_learn_checks_on_nu_classification(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", [name for name in svm.__all__ if name[0].isupper()])
def test_scikit_learns_parameters_fit_and_give_its_attributes(name):
    theirs, y = getattr(sklearn.svm, name)(), Y > 0 if name.endswith("C") else Y
    ours = getattr(svm, name)(**theirs.get_params()).fit(X, y)
    theirs.set_params(max_iter=10**6).fit(X, y)
    assert ours.converged_
    assert not hasattr(ours, "predict_proba")
    for attribute in ("coef_", "intercept_", "n_support_", "n_iter_", "offset_", "shape_fit_"):
        if hasattr(theirs, attribute):
            assert np.shape(getattr(ours, attribute)) == np.shape(getattr(theirs, attribute))


def test_all_of_scikit_learns_module_is_there():
    assert set(svm.__all__) == set(sklearn.svm.__all__)


@every_model
def test_whole_weights_equal_repeated_rows_dense_or_sparse(estimator):
    rows, counts = X + 1, np.random.default_rng(0).integers(0, 4, len(Y))
    weighted = fitted(estimator, scipy.sparse.csr_array(rows * (rows > 1)), Y, counts, tol=1e-11)
    rows *= rows > 1
    repeated = fitted(estimator, rows.repeat(counts, axis=0), Y.repeat(counts), tol=1e-11)
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-9)
    assert scores(weighted, rows) == pytest.approx(scores(repeated, rows), abs=1e-3)
    assert counts[weighted.support_].all()


@pytest.mark.parametrize("estimator", KERNEL_MODELS, ids=repr)
def test_precomputed_and_callable_kernels_equal_the_built_in_one(estimator):
    K, built_in = rbf_kernel(X, gamma=0.5), fitted(estimator, X, Y, gamma=0.5, tol=1e-10)
    precomputed = fitted(estimator, K, Y, kernel="precomputed", tol=1e-10)
    called = fitted(estimator, X, Y, kernel=lambda A, B: rbf_kernel(A, B, gamma=0.5), tol=1e-10)
    assert scores(precomputed, K) == pytest.approx(scores(built_in, X), abs=1e-5)
    assert scores(called, X) == pytest.approx(scores(built_in, X), abs=1e-5)
    assert (built_in.gamma_, fitted(estimator, X, Y).gamma_) == pytest.approx(
        (0.5, 1 / 3 / X.var())
    )


@pytest.mark.parametrize("estimator", KERNEL_MODELS, ids=repr)
def test_an_indefinite_kernel_has_no_gap_but_libsvms_answer(estimator):
    options = {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5, "tol": 1e-8}
    ours = fitted(estimator, X + 1, Y, **options)
    theirs = fitted(getattr(sklearn.svm, type(estimator).__name__)(), X + 1, Y, **options)
    assert ours.converged_
    assert np.isnan(ours.duality_gap_)
    assert scores(ours, X + 1) == pytest.approx(scores(theirs, X + 1), abs=1e-3)


@every_model
def test_warm_start_saves_iterations_and_keeps_the_optimum(estimator):
    rows, y = measured(3000, 5)
    model = fitted(estimator, rows + 1, y, warm_start=True)
    y, cold_iterations = y > 0 if is_classifier(model) else y, np.sum(model.n_iter_)
    assert np.sum(model.fit(rows + 1, y).n_iter_) <= cold_iterations / 2
    model.set_params(**{"nu": 0.4} if hasattr(model, "nu") else {"C": 0.1})
    cold = clone(model).fit(rows[500:] + 1, y[500:])
    assert model.fit(rows[500:] + 1, y[500:]).objective_ == pytest.approx(cold.objective_, rel=1e-4)


@every_model
def test_a_limit_keeps_the_best_model_and_progress_shows(estimator, capsys):
    rows, y = measured(3000, 5)
    with pytest.warns(ConvergenceWarning, match="max_iter.*duality gap of") as caught:
        model = fitted(estimator, rows + 1, y, max_iter=1, verbose=True, tol=1e-9)
    assert caught[0].filename == __file__
    assert not model.converged_
    assert np.isfinite(scores(model, rows)).all()
    assert f"gap {model.duality_gap_:.2e}" in capsys.readouterr().err
    optimum = fitted(estimator, rows + 1, y).objective_
    assert model.history_["dual"][-1] <= optimum <= model.objective_ + 1e-4 * abs(optimum)


@every_model
def test_bad_rows_and_weights_are_named_and_the_last_fit_survives(estimator):
    model, spoilt = fitted(estimator, X + 1, Y), X.copy()
    before, spoilt[7, 1] = scores(model, X), np.nan
    y = Y > 0 if is_classifier(model) else Y
    with pytest.raises(ValueError, match="NaN at row 7, column 1"):
        model.fit(spoilt, y)
    with pytest.raises(ValueError, match="Every row's weight is zero"):
        model.fit(X, y, np.zeros(len(y)))
    assert (scores(model, X) == before).all()


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVR(epsilon=-1), SVR(quantile=1), SVR(loss="hinge"), NuSVR(C=np.inf), NuSVR(nu=0),
        NuSVC(nu=1.1), NuSVC(multi_class="crammer_singer"), OneClassSVM(nu="auto"),
    ],
    ids=repr,
)  # fmt: skip
def test_a_bad_parameter_is_named(estimator):
    name = repr(estimator).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=f"^{name} of {type(estimator).__name__} must be"):
        fitted(estimator, X, Y)
