"""Where a search meets the estimators' less usual inputs, it does as `GridSearchCV` does."""

import itertools
import threading
import warnings

import numpy as np
import pytest
import scipy.sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from maxmargin import SVC, LinearSVC, LinearSVR, NuSVC, PathSearchCV
from tests.samples import measured, noisy

X, Y = noisy(60, 3)
pytestmark = pytest.mark.filterwarnings("ignore:The best", "ignore:Only the class")


@pytest.mark.parametrize(
    ("model", "name", "rows", "y"),
    [
        (LinearSVC(), "C", X, scipy.sparse.csr_array(Y[:, None] * 1)),
        (make_pipeline(SVC(kernel="precomputed")), "svc__C", X @ X.T, Y),
        (LinearSVC(class_weight={0: 0, 1: 1}), "C", X, Y * 1),
    ],
    ids=["one label", "a kernel matrix in a pipeline", "one class with weight"],
)
def test_its_scores(model, name, rows, y):
    wanted = GridSearchCV(model, {name: [0.1, 1]}, cv=3).fit(rows, Y * 1)
    search = PathSearchCV(model, Cs=[0.1, 1], cv=3).fit(rows, y)
    assert search.best_score_ == pytest.approx(wanted.best_score_)
    assert search.score(rows, y) == pytest.approx(wanted.score(rows, Y * 1))


def test_labels_for_a_model_of_classes_are_refused():
    with pytest.raises(ValueError, match="1d array"):
        PathSearchCV(NuSVC()).fit(X, (X > 0).astype(int))


def test_a_second_search_forgets_the_first_ones_edges():
    search = PathSearchCV(LinearSVR(), Cs=[1e-2, 1]).fit(*measured(60, 3))
    assert search.at_edge_ == ["C"]
    search.set_params(Cs=np.logspace(-1, 1, 3), refit=lambda results: 1).fit(*measured(60, 3))
    assert not hasattr(search, "at_edge_")


@pytest.mark.filterwarnings("ignore:Only one class")
def test_a_fold_without_a_score_does_not_decide():
    rows, one_class = np.arange(60), np.flatnonzero(Y[0] == Y)[:5]
    folds = [(rows[20:], rows[:20]), (rows[:40], rows[40:])]
    search = PathSearchCV(SVC(), Cs=[1], gammas=[1e-1, 1e3], cv=folds, scoring="roc_auc")
    expected = search.fit(X, Y).cv_results_["mean_test_score"]
    with pytest.warns(UserWarning, match="undefined on 1 of the 3 folds, so the others decide"):
        search.set_params(cv=[*folds, (rows, one_class)]).fit(X, Y)
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)
    with pytest.warns(UserWarning, match="it can't choose"):
        search.set_params(cv=[(rows, one_class)]).fit(X, Y)


def test_a_metric_that_takes_no_weights_counts_all_rows_alike():
    search = PathSearchCV(LinearSVR(), Cs=[1, 2], cv=2, scoring="neg_max_error")
    expected = search.fit(X, X[:, 0]).best_score_
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search.fit(X, X[:, 0], sample_weight=np.ones(len(X)))
    assert search.best_score_ == pytest.approx(expected)


def test_it_gives_log_probabilities_if_its_model_does():
    search = PathSearchCV(LinearSVC(probability=True), Cs=[1], cv=2).fit(X, Y)
    assert search.predict_log_proba(X) == pytest.approx(np.log(search.predict_proba(X)))
    assert not hasattr(PathSearchCV(LinearSVC()), "predict_log_proba")


def test_scorers_in_threads_leave_the_warning_filters_as_they_were():
    """The first to begin ends first, so that the last would put the first one's filter back."""
    turns, first_ended = itertools.count(), threading.Event()
    meeting = threading.Barrier(2)

    def scorer(model, X, y):
        with warnings.catch_warnings(action="ignore"):
            if (turn := next(turns)) < 2:
                meeting.wait(30)
            if turn == 1:
                first_ended.wait(30)
        first_ended.set()
        return 0.0

    before = list(warnings.filters)
    PathSearchCV(LinearSVC(), Cs=[1.0], cv=2, scoring=scorer, n_jobs=2).fit(X, Y)
    assert warnings.filters == before
