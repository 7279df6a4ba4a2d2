"""Kernel models on a few vectors, against the same problem on explicit features."""

import math

import numpy as np
import onnxruntime
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem

import maxmargin
from maxmargin import SVC, SVR, LinearSVC, LinearSVR, PathSearchCV
from maxmargin._fitting import reduced
from maxmargin._solvers.reduced import greedy
from tests.kernel_oracles import kernel_matrix, rows_for

X, NUMBERS = rows_for("rbf", 700, 4, density=0.8)
SIDES, CLASSES = NUMBERS > 0.3, np.digitize(NUMBERS, [-0.5, 0.2, 0.9])
LABELS, WEIGHTS = np.column_stack([SIDES, X[:, 0] > 0, np.arange(700) == 5]), np.arange(700) % 3
FITS = [
    (SVC(C=3), SIDES),
    (SVC(loss="squared_hinge", kernel="laplacian", class_weight="balanced"), SIDES),
    (SVC(loss="smooth_hinge", fit_intercept=False, kernel="tanimoto"), SIDES),
    (SVC(), CLASSES),
    (SVC(multi_class="ovr"), CLASSES),
    (SVC(), LABELS),
    (SVR(quantile=0.8, gamma=[0.1, 0.5, 0, 1]), NUMBERS),
    (SVR(loss="squared_epsilon_insensitive"), NUMBERS),
]


def optimum_on_its_vectors(model, y, weights):
    def kernel(rows):
        return kernel_matrix(model.kernel, rows, X[model.support_], model.gamma_)

    values, vectors = np.linalg.eigh(kernel(X[model.support_]))
    features = kernel(X) @ vectors / np.sqrt(values)
    linear = LinearSVC() if isinstance(model, SVC) else LinearSVR()
    shared = {name: v for name, v in model.get_params().items() if name in linear.get_params()}
    shared |= {"multi_class": "ovr"} if np.ndim(y) == 2 else {}
    return linear.set_params(**shared | {"tol": 1e-9}).fit(features, y, weights), features


@pytest.mark.filterwarnings("ignore::maxmargin.errors.NeglectWarning")
@pytest.mark.parametrize(("model", "y"), FITS, ids=lambda own: repr(own)[:30])
@pytest.mark.parametrize("is_large", [False, True])
def test_it_is_the_optimum_on_its_vectors_within_its_gap(model, y, is_large, monkeypatch):
    model = clone(model).set_params(max_support=25, tol=1e-6)
    if is_large:  # It chooses on a sample, and stores no features.
        monkeypatch.setattr(reduced, "_SAMPLE_VALUES", 0)
        model.cache_size = 0.01
    model.fit(X, y, WEIGHTS)
    assert model.converged_
    assert len(set(model.support_)) == 25
    assert WEIGHTS[model.support_].all()
    assert (model.support_vectors_ == X[model.support_]).all()
    expected, features = optimum_on_its_vectors(model, y, WEIGHTS)
    assert model.objective_ == pytest.approx(expected.objective_, rel=model.duality_gap_ + 1e-8)
    answers = [np.asarray(own, float) for own in (model.predict(X), expected.predict(features))]
    assert np.mean(np.abs(answers[0] - answers[1]) < 0.01) > 0.99


def test_the_objective_is_that_of_the_coefficients_that_the_user_gets():
    model = SVC(C=100, gamma=0.02, max_support=60).fit(X, SIDES)
    rows, (coefs,) = X.astype(np.longdouble), model.dual_coef_
    kernel = np.exp(-0.02 * np.square(rows[:, None] - rows[model.support_]).sum(axis=2))
    losses = np.maximum(0, 1 - (2 * SIDES - 1) * (kernel @ coefs + model.intercept_))
    assert model.converged_
    assert coefs @ kernel[model.support_] @ coefs / 2 + 100 * losses.sum() == pytest.approx(
        model.objective_, rel=1e-8
    )


@pytest.mark.parametrize("y", [SIDES, CLASSES])
def test_an_exact_model_that_is_small_enough_is_kept(y):
    is_clear = np.abs(NUMBERS[:, None] - [-0.5, 0.2, 0.3, 0.9]).min(axis=1) > 0.1
    rows = np.column_stack([X, 5 * y])[is_clear].repeat(3, axis=0)
    exact = SVC(C=10, gamma=0.01).fit(rows, y := y[is_clear].repeat(3))
    small = clone(exact).set_params(max_support=len(exact.support_)).fit(rows, y)
    assert len(rows) > 8 * len(exact.support_)
    assert np.array_equal(small.dual_coef_, exact.dual_coef_)


def test_chosen_vectors_beat_random_ones():
    model = SVR(C=10, gamma=0.5, max_support=20).fit(X, NUMBERS)
    bases = (Nystroem(gamma=0.5, n_components=20, random_state=seed) for seed in range(5))
    others = [LinearSVR(C=10, epsilon=0.1).fit(own.fit_transform(X), NUMBERS) for own in bases]
    assert model.objective_ < 0.9 * min(own.objective_ for own in others)


@pytest.mark.filterwarnings("ignore")
def test_a_kernel_of_low_rank_needs_no_more_vectors_than_that():
    rows = X[:, :2]
    exact = SVC(kernel="poly", degree=2).fit(rows, SIDES)
    small = clone(exact).set_params(max_support=30).fit(rows, SIDES)
    assert len(small.support_) == 3
    assert small.objective_ == pytest.approx(exact.objective_, rel=2e-4)
    assert (small.predict(rows) == exact.predict(rows)).mean() > 0.98
    with pytest.raises(ValueError, match="The kernel is 0 on all rows"):
        small.fit(0 * rows, SIDES)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_it_is_saved_and_exported_with_its_probabilities(layout, tmp_path):
    model = SVC(max_support=30, probability=True).fit(layout(X), CLASSES)
    expected = model.predict_proba(X)
    assert model.dual_coef_.shape == (6, 30)
    assert -np.log(expected[np.arange(700), CLASSES]).mean() < 0.8
    maxmargin.save(model, tmp_path / "m")
    assert maxmargin.load(tmp_path / "m").predict_proba(X) == pytest.approx(expected)
    maxmargin.export(model, tmp_path / "m", to="onnx")
    found = onnxruntime.InferenceSession(tmp_path / "m").run(None, {"X": X})[2]
    assert found == pytest.approx(expected)
    model.set_params(probability=False, break_ties=False)
    maxmargin.export(model, tmp_path / "m", to="libsvm")
    assert (maxmargin.load(tmp_path / "m").predict(X) == model.predict(X)).all()


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize("probability", [False, True])
def test_a_search_scores_what_separate_fits_would(probability):
    model, halves = SVC(max_support=8, probability=probability), [np.arange(700).reshape(2, -1)]
    search = PathSearchCV(model, Cs=[0.1, 10], gammas=[0.3], cv=halves).fit(X, SIDES)
    fits = [clone(model).set_params(C=C, gamma=0.3).fit(X[:350], SIDES[:350]) for C in (0.1, 10)]
    expected = [own.score(X[350:], SIDES[350:]) for own in fits]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 1}])
def test_a_fit_that_is_cut_short_is_still_small_and_says_so(limit):
    with pytest.warns(ConvergenceWarning, match="reached max_"):
        model = SVC(max_support=20, tol=1e-9, **limit).fit(X, CLASSES)
    assert len(model.support_) <= 20
    assert not model.converged_
    assert len(model.predict(X)) == len(X)


@pytest.mark.parametrize(
    "options",
    [{"kernel": "linear"}, {"kernel": "sigmoid"}, {"C": math.inf}, {"warm_start": True},
     {"max_support": 0}],
)  # fmt: skip
def test_what_it_can_not_do_is_refused(options):
    with pytest.raises(ValueError, match="max_support"):
        SVC(**{"max_support": 5} | options).fit(X, SIDES)


def test_the_command_line_takes_it(cli):
    np.savetxt("a.csv", np.column_stack([X, SIDES]), "%.4f", ",", header="a,b,c,d,y", comments="")
    assert cli("train a.csv --target y --kernel rbf --max-support 12 --out m").status == 0
    assert len(maxmargin.load("m")[-1].support_) == 12
    assert "needs another --kernel" in cli("train a.csv --target y --max-support 12").err


def test_vectors_that_are_chosen_in_a_hurry_get_a_warning_though_the_fit_is_proven(monkeypatch):
    monkeypatch.setattr(greedy, "_SHARE_OF_TIME", 1e-12)
    with pytest.warns(ConvergenceWarning, match="choosing the vectors"):
        assert SVC(max_support=20, max_time=600).fit(X, SIDES).converged_
