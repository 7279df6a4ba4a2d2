"""`permutation_test_score` and `subset_scores`, against scikit-learn's loops over single fits."""

import _thread
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as sk
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from maxmargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NotSeparableError,
    NuSVC,
    NuSVR,
    permutation_test_score,
    subset_scores,
)
from maxmargin._search import trials
from maxmargin._search.splits import Splits

TIGHT = {"tol": 1e-9}


def table(n=48, d=6, n_classes=2, seed=0):
    """Numbers, if there are no classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    y = X[:, 0] + rng.normal(size=n)
    codes = ((y.argsort().argsort() / n) ** 1.3 * n_classes).astype(int)
    return X * rng.uniform(0.5, 2, d) + 1, np.array(list("dbca"))[codes] if n_classes else y


def scaled(model, **options):
    return make_pipeline(StandardScaler(**options), model)


@pytest.fixture
def in_lists(monkeypatch):
    """Return scikit-learn's own loops, which our functions must now do without."""
    loops = sk.permutation_test_score, sk.cross_val_score
    monkeypatch.delattr(sk, "permutation_test_score")
    monkeypatch.delattr(sk, "cross_val_score")
    return loops


MODELS = [
    (SVC(**TIGHT), 2, "roc_auc"),
    (SVC(kernel="linear", **TIGHT), 3, None),
    (SVC(kernel="poly", gamma="auto", coef0=1, class_weight="balanced", **TIGHT), 4, "f1_macro"),
    (SVC(gamma=0.05, multi_class="ovr", fit_intercept=False, **TIGHT), 3, "balanced_accuracy"),
    (SVC(probability=True, break_ties=True, **TIGHT), 4, "accuracy"),
    (scaled(SVC(C=3, **TIGHT)), 2, "balanced_accuracy"),
    (scaled(NuSVC(nu=0.3, **TIGHT), with_mean=False), 3, None),
    (scaled(LinearSVC(**TIGHT)), 3, None),
    (LinearSVC(intercept_scaling=1, loss="hinge", **TIGHT), 2, "roc_auc"),
    (LinearSVC(penalty="l1", tol=1e-7), 2, None),
    (LinearSVC(multi_class="crammer_singer", **TIGHT), 3, None),
    (LinearSVC(multi_class="weston_watkins", **TIGHT), 2, None),
    (SVR(**TIGHT), 0, None),
    (scaled(SVR(kernel="linear", **TIGHT), with_std=False), 0, "neg_mean_absolute_error"),
    (NuSVR(**TIGHT), 0, "neg_mean_squared_error"),
    (scaled(LinearSVR(**TIGHT)), 0, "explained_variance"),
]


@pytest.mark.parametrize(("model", "n_classes", "scoring"), MODELS, ids=lambda own: str(own)[:40])
@pytest.mark.parametrize("d", [6, 200])
def test_permutations_score_as_single_fits_do(model, n_classes, scoring, d, in_lists):
    X, y = table(40, d, n_classes)
    options = {"n_permutations": 3, "cv": 3, "scoring": scoring, "random_state": 5}
    ours, theirs = (test(model, X, y, **options) for test in (permutation_test_score, in_lists[0]))
    scores = np.hstack(theirs[:2])
    assert np.hstack(ours[:2]) == pytest.approx(scores, abs=1e-3)
    assert ours[2] == np.mean(scores >= scores[0] - 1e-12)


@pytest.mark.parametrize(("model", "n_classes", "scoring"), MODELS, ids=lambda own: str(own)[:40])
def test_subsets_score_as_single_fits_do(model, n_classes, scoring, in_lists):
    X, y = table(40, 200, n_classes)
    subsets = [[0, 3, 7], np.arange(180), [9, 0], [-1, 0, 2], [0, 3, 7], np.arange(200) < 5]
    theirs = [in_lists[1](model, X[:, own], y, cv=3, scoring=scoring) for own in subsets]
    ours = subset_scores(model, X, y, subsets, cv=3, scoring=scoring)
    assert ours == pytest.approx(np.array(theirs), abs=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_scores_are_those_of_libsvm(kernel):
    X, y = table(100, 30)
    ours = permutation_test_score(SVC(kernel=kernel, **TIGHT), X, y, n_permutations=10)
    theirs = sk.permutation_test_score(svm.SVC(kernel=kernel, tol=1e-7), X, y, n_permutations=10)
    assert np.hstack(ours) == pytest.approx(np.hstack(theirs))


BOOTSTRAP = [(np.arange(60) % 30, np.arange(28, 48)), (np.arange(48) > 10, np.arange(12) // 2)]


@pytest.mark.parametrize(
    "cv",
    [
        sk.LeaveOneGroupOut(),
        sk.StratifiedGroupKFold(3),
        sk.StratifiedKFold(3, shuffle=True, random_state=1),
        sk.StratifiedShuffleSplit(2, random_state=0),
        sk.KFold(4),
        sk.TimeSeriesSplit(2),
        BOOTSTRAP,
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_any_splitter_and_groups(cv, in_lists):
    X, y = table(n_classes=3)
    options = {"n_permutations": 6, "cv": cv, "groups": np.arange(48) % 4}
    ours, theirs = (
        f(scaled(SVC(**TIGHT)), X, y, **options) for f in (permutation_test_score, in_lists[0])
    )
    assert np.hstack(ours) == pytest.approx(np.hstack(theirs))


@given(
    sizes=st.lists(st.integers(3, 7), min_size=2, max_size=4), seed=st.integers(0, 99),
    cv=st.sampled_from([
        sk.StratifiedKFold(3), sk.StratifiedKFold(3, shuffle=True, random_state=2),
        sk.RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0),
        sk.ShuffleSplit(2, random_state=0), sk.LeaveOneOut(),
    ]),
)  # fmt: skip
def test_remembered_folds_are_the_splitter_s_own(sizes, seed, cv):
    rng, y = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    splits = Splits(cv, y, None)
    for own in (rng.permutation(y) for _ in range(12)):
        theirs = [[sorted(side) for side in split] for split in cv.split(own, own)]
        assert [
            [list(side.nonzero()[0]) for side in split] for split in splits.of(own, own)
        ] == theirs


def test_an_unseeded_splitter_is_asked_each_time():
    splits, y = Splits(sk.KFold(2, shuffle=True), np.zeros(40), None), np.zeros(40, int)
    assert not np.array_equal(splits.of(y, y), splits.of(y, y))


def test_weights_a_precomputed_kernel_and_a_class_that_a_fold_lacks(in_lists):
    X, y = table(n_classes=3)
    y[5] = "z"
    options = {
        "n_permutations": 3,
        "cv": sk.KFold(3),
        "params": {"sample_weight": 1 + X[:, 1] ** 2},
    }
    for model, rows in (SVC(kernel="precomputed"), X @ X.T), (SVC(), X), (LinearSVC(), X):
        model.set_params(**TIGHT)
        ours, theirs = (f(model, rows, y, **options) for f in (permutation_test_score, in_lists[0]))
        assert np.hstack(ours) == pytest.approx(np.hstack(theirs))


@pytest.mark.parametrize("form", [pd.DataFrame, scipy.sparse.csr_array, np.ndarray.tolist])
def test_other_forms_of_x_and_of_subsets(form, in_lists):
    X, y = table()
    marks = scipy.sparse.csr_array([[1, 0, 1, 0, 0, 0], [1, 1, 1, 0, 0, 1]])
    expected = subset_scores(SVC(), X, y, [[0, 2], [0, 1, 2, 5]])
    assert np.array_equal(subset_scores(SVC(), form(X), list(y), marks), expected)


@pytest.mark.parametrize("most", [1, 7 * 48 * 48])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("has_batches", [True, False])
def test_neither_the_lists_length_nor_the_stage_matters(
    most, kernel, has_batches, monkeypatch, stages
):
    X, y = table(n_classes=3)
    expected = permutation_test_score(SVC(kernel=kernel, **TIGHT), X, y, n_permutations=4)[1]
    monkeypatch.setattr(trials, "_VALUES_PER_LIST", most)
    stages(lambda name: has_batches or not name.startswith("batch"))
    found = permutation_test_score(SVC(kernel=kernel, **TIGHT), X, y, n_permutations=4, n_jobs=2)
    assert found[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "scoring"),
    [
        (RidgeClassifier(), None),
        (make_pipeline(MinMaxScaler(), SVC()), None),
        (SVC(probability=True), "neg_log_loss"),
        (SVC(), lambda model, X, y: len(model.support_)),
    ],
)
def test_what_needs_a_whole_model_goes_to_scikit_learn(model, scoring):
    X, y = table()
    theirs = sk.cross_val_score(model, X[:, :2], y, scoring=scoring)
    assert np.array_equal(subset_scores(model, X, y, [[0, 1]], scoring=scoring)[0], theirs)
    assert (
        permutation_test_score(model, X[:, :2], y, n_permutations=1, scoring=scoring)[0]
        == theirs.mean()
    )


def test_fits_that_fall_short_give_one_warning():
    X, y = table(100, 30)
    with pytest.warns(ConvergenceWarning, match="max_iter") as said:
        permutation_test_score(LinearSVC(max_iter=1), X, y)
    assert len(said) == 1


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([], "subsets is empty"),
        ([[0], []], "Subset 1 .* has no columns"),
        ([[0, 6]], "Subset 0 .* names a column that X lacks"),
        ([[0.5]], "list of column numbers"),
        ([0, 1], "list of column numbers"),
        (scipy.sparse.eye_array(5), "subsets has 5 columns, but X has 6"),
    ],
)
def test_bad_subsets_are_named(subsets, message):
    with pytest.raises(ValueError, match=message):
        subset_scores(SVC(), *table(), subsets)


def test_a_gap_in_x_is_named_by_its_own_place():
    X, y = table()
    X[7, 4] = np.nan
    with pytest.raises(ValueError, match="NaN at row 7, column 4"):
        subset_scores(SVC(), X, y, [[0], [4, 1]])


def test_memory_does_not_grow_with_the_list_and_progress_is_shown(monkeypatch, capsys):
    def peak(count):
        tracemalloc.start()
        permutation_test_score(SVC(), X, y, n_permutations=count, n_jobs=1, verbose=True)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    X, y = table()
    monkeypatch.setattr(trials, "_VALUES_PER_LIST", 2**17)
    peak(2)
    assert peak(1000) < 1.3 * peak(100)
    assert "1,001 of 1,001" in capsys.readouterr().err


def test_ctrl_c_ends_a_long_list(monkeypatch):
    calls, score = [], trials.scores_of

    def interrupting(*arguments):
        calls.append(1)
        if len(calls) == 3:
            _thread.interrupt_main()
        return score(*arguments)

    monkeypatch.setattr(trials, "scores_of", interrupting)
    with pytest.raises(KeyboardInterrupt):
        permutation_test_score(SVC(), *table(), n_permutations=10**9, n_jobs=2)
    assert len(calls) < 100


def test_rows_that_conflict_are_the_user_s_own():
    X, y = table(d=40)
    X[[3, 9], :35], y[[3, 9]] = X[3, :35], ["d", "b"]
    with pytest.raises(NotSeparableError) as error:
        subset_scores(LinearSVC(C=np.inf), X, y, [np.arange(5, 40), np.arange(35)], cv=sk.KFold(2))
    assert sorted(error.value.rows) == [3, 9]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_rests_on_an_audit_is_scored_as_its_own_model_would_be():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    y, model = X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=80), SVR(kernel="poly", gamma=1)
    found = subset_scores(model, X + 100, y, [[0, 1, 2]], cv=3)[0]
    np.testing.assert_allclose(found, sk.cross_val_score(model, X + 100, y, cv=3), atol=3e-3)
