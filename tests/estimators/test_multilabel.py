"""A multilabel model is one two-class model for each label, however they are solved."""

import dask.array as da
import numpy as np
import onnxruntime
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.datasets import make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV

import maxmargin
from maxmargin import SVC, LinearSVC, NuSVC, PathSearchCV
from maxmargin._backends.cpu import strips as compiled_strips
from maxmargin._backends.shards.passes import Passes
from tests.campaign.trial import judge
from tests.samples import measured

X = measured(150, 6)[0]
Y = (X[:, :4] + measured(150, 4)[0][::-1] > [0, 0.5, 1, 1.5]).astype(int)
WORDS = scipy.sparse.random_array((1200, 3000), density=0.004, format="csr", rng=0)
TOPICS = (WORDS @ measured(3000, 10)[0] > 2.5).astype(int)


@pytest.mark.parametrize(
    ("model", "X", "Y"),
    [
        (LinearSVC(), X, Y),
        (LinearSVC(penalty="l1", class_weight="balanced"), X, Y),
        (LinearSVC(solver="newton", class_weight={1: 3}), X, Y),
        (LinearSVC(), WORDS, TOPICS),
        (LinearSVC(loss="squared_hinge", intercept_scaling=1.0), WORDS, TOPICS),
        (LinearSVC(loss="smooth_hinge", fit_intercept=False), WORDS, TOPICS),
        (LinearSVC(class_weight="balanced"), WORDS, TOPICS),
        (SVC(), X, Y),
        (SVC(kernel="linear", decision_function_shape="ovo"), X, Y[:, :2]),
        (SVC(kernel="precomputed", max_iter=1000), np.exp(X @ X.T / 9), Y),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)  # fmt: skip
def test_each_label_has_its_own_optimum(model, X, Y):
    weights = np.arange(len(Y)) % 3
    model = clone(model).fit(X, Y, weights)
    alone = [clone(model).set_params(tol=1e-7).fit(X, label, weights) for label in Y.T]
    optimum = sum(own.objective_ for own in alone)
    assert model.objective_ * (1 - model.duality_gap_) <= optimum <= model.objective_ * (1 + 1e-7)
    scores = np.column_stack([own.decision_function(X) for own in alone])
    assert model.decision_function(X) == pytest.approx(scores, abs=0.1)
    assert (model.predict(X) == (model.decision_function(X) > 0)).all()
    assert model.class_weight or not judge(model, X, Y, weights)[0]


def test_labels_share_their_passes_over_X(monkeypatch, stages):
    def counted(*arguments, original=compiled_strips.score_strip):
        passes.append(len(arguments[-1]))
        original(*arguments)

    passes = []
    stages(lambda name: name == "batch_coordinate")
    monkeypatch.setattr("maxmargin._solvers.costs.shares_a_pass", lambda shape, count: True)
    monkeypatch.setattr(compiled_strips, "score_strip", counted)
    monkeypatch.setattr(Passes, "measure", None)
    assert LinearSVC(n_jobs=1).fit(WORDS, TOPICS).converged_
    assert passes[0] == 10
    assert len(passes) < 10


def test_labels_share_their_kernel_values():
    def kernel(A, B):
        counts.append(len(A) * len(B))
        return np.exp(A @ B.T / 9)

    counts = []
    SVC(kernel=kernel).fit(X, np.tile(Y, 5))
    assert sum(counts) < 4 * len(X) ** 2


def test_answers_are_sparse_if_the_labels_were():
    dense, sparse = (LinearSVC().fit(X, own) for own in (Y.tolist(), scipy.sparse.coo_matrix(Y)))
    assert (sparse.predict(X).toarray() == dense.predict(X)).all()
    assert sparse.score(X, scipy.sparse.csr_array(Y)) == dense.score(X, Y) > 0.3
    assert dense.classes_.tolist() == [0, 1, 2, 3]
    assert not hasattr(LinearSVC().fit(X, Y[:, :2]), "threshold_")


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_label_on_no_row_or_on_all_is_constant(kind):
    with pytest.warns(UserWarning, match="2 of the labels, such as column 1"):
        model = kind().fit(X, np.column_stack([Y[:, 0], 0 * Y[:, 0], 0 * Y[:, 0] + 1]))
    assert (model.predict(X)[:, 1:] == [0, 1]).all()
    assert model.objective_ == pytest.approx(kind().fit(X, Y[:, 0]).objective_, rel=2e-4)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_labels_that_there_is_no_time_for_have_a_true_gap(kind):
    with pytest.warns(ConvergenceWarning, match="before it had started 3"):
        model = kind(max_time=1e-9, n_jobs=1).fit(X, Y)
    assert not judge(model, X, Y)[0]


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize("scoring", [None, "f1_micro"])
@pytest.mark.parametrize(("X", "Y"), [(X, Y), (WORDS, scipy.sparse.csr_array(TOPICS))])
def test_a_search(X, Y, scoring):
    ours = PathSearchCV(LinearSVC(), Cs=[0.1, 1], cv=2, scoring=scoring).fit(X, Y)
    theirs = GridSearchCV(LinearSVC(), {"C": [0.1, 1]}, cv=2, scoring=scoring).fit(X, Y)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.005)
    assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y), abs=0.005)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_only_onnx_can_serve_it(kind, tmp_path):
    maxmargin.export(model := kind().fit(X, Y), path := tmp_path / "m", "onnx")
    session = onnxruntime.InferenceSession(path)
    answers, scores = session.run(None, {session.get_inputs()[0].name: X})
    assert (answers == model.predict(X)).all()
    assert scores == pytest.approx(model.decision_function(X))
    with pytest.raises(ValueError, match="several labels for a row"):
        maxmargin.export(model, path, "libsvm")


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (LinearSVC(), 2 * Y, r"holds 2 at row \d+, column 0"),
        (LinearSVC(), [[1, 2], [3]] * 75, "MultiLabelBinarizer"),
        (LinearSVC(), Y[:9], "inconsistent numbers"),
        (LinearSVC(), 0 * Y, "a label that some rows have"),
        (LinearSVC(class_weight={2: 1}), Y, "keys are 0 and 1"),
        (LinearSVC(multi_class="crammer_singer"), Y, "needs one class for each row"),
        (SVC(probability=True), Y, "needs one class for each row"),
        (NuSVC(), Y, "1d array"),
    ],
)
def test_bad_targets_and_settings_are_named(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


def test_labels_that_run_out_of_time_keep_what_their_shared_passes_found(monkeypatch):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((3000, 3000), density=0.003, rng=rng, format="csr")
    Y = (X @ rng.normal(size=(3000, 4)) > 1).astype(int)
    monkeypatch.setattr("maxmargin._solvers.coordinate.strips._MOST_ROUNDS", 1)
    # So the time is up once those passes end.
    monkeypatch.setattr("maxmargin._solvers.stage._SECONDS_TO_SKIP", 1e9)
    with pytest.warns(ConvergenceWarning, match="max_time on 4 of 4 subproblems after 1"):
        model = LinearSVC(max_time=1000).fit(X, Y)
    assert model.coef_.any(axis=1).all()
    assert model.duality_gap_ < 1


def test_dask_rows_score_as_those_in_memory():
    X, Y = make_multilabel_classification(60, n_classes=3, random_state=0)
    model = LinearSVC(C=0.01).fit(X, Y)
    assert 0 < model.score(da.from_array(X, 25), da.from_array(Y, 25)) == model.score(X, Y) < 1


def test_probabilities_that_are_turned_on_after_the_fit_say_so():
    with pytest.raises(NotFittedError, match="without probability=True"):
        LinearSVC().fit(X, Y).set_params(probability=True).predict_proba(X)
