"""The benchmark suites' optima, at default settings. Any ConvergenceWarning fails a test."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import MinMaxScaler

import maxmargin
from benchmarks import cases, datasets
from benchmarks.objectives import bounds, relative_gap
from maxmargin import SVC, LinearSVC
from maxmargin._fitting.ranking import Grades
from tests import oracles


@pytest.mark.parametrize("case", cases.LINEAR, ids=lambda case: case.name)
def test_linear_suite(case):
    X, y = case.load()
    model = LinearSVC(loss="hinge", C=case.C).fit(X, y)
    assert model.converged_
    assert oracles.hinge_objective(model, X, y, case.C) == pytest.approx(case.optimum, rel=1e-4)


@pytest.mark.parametrize("case", cases.MULTICLASS[:-1], ids=lambda case: case.name)
def test_multiclass_suite(case):
    X, y, *_ = case.load()
    optima = {
        "crammer_singer": case.optimum,
        "weston_watkins": cases.WESTON_WATKINS_OPTIMA[case.name],
    }
    for loss, optimum in optima.items():
        model = LinearSVC(loss="hinge", multi_class=loss, fit_intercept=False).fit(X, y)
        assert model.objective_ == pytest.approx(optimum, rel=1e-4)


def test_a_hundred_classes_of_text():
    X, y, X_test, y_test = cases.MULTICLASS[-1].load()
    assert LinearSVC(multi_class="crammer_singer", fit_intercept=False).fit(X, y).objective_ < 1488
    model = LinearSVC(multi_class="weston_watkins", fit_intercept=False).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(0.94, abs=0.003)


@pytest.mark.parametrize("case", cases.KERNEL, ids=lambda case: case.name)
def test_kernel_suite(case):
    X, y, X_test, y_test = case.load()
    model = SVC(C=case.C, gamma=case.gamma).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(case.accuracy, abs=1e-3)
    assert case.optimum is None or model.objective_ == pytest.approx(case.optimum, rel=1e-4)


# From LIBSVM's models: R^2 or ROC AUC on the training rows, and NuSVC's accuracy on test rows.
FAMILY_SCORES = {
    "SVR, kin8nm": 0.9475,
    "SVR, cpusmall": 0.9830,
    "SVR, california": 0.8369,
    "SVR, kin40k": 0.9932,
    "NuSVR, cpusmall": 0.9830,
    "NuSVC, ijcnn1": 0.9856,
    "OneClassSVM, thyroid": 0.8885,
    "OneClassSVM, mammography": 0.6905,
}


def family_score(model, X, y):
    if isinstance(model, maxmargin.OneClassSVM):
        return roc_auc_score(y, -model.decision_function(X))
    if isinstance(model, maxmargin.NuSVC):
        X, y = (part[:10_000] for part in datasets.split("ijcnn1", dense=True)[2:])
    return model.score(X, y)


@pytest.mark.parametrize(
    "case", cases.LINEAR_REGRESSION + cases.KERNEL_FAMILY, ids=lambda case: case.name
)
def test_family_suite(case):
    X, y = case.load()
    model = getattr(maxmargin, case.estimator)(**case.parameters).fit(X, y)
    (primal, dual), (lowest, highest) = bounds(model, X, y), case.optimum
    assert model.objective_ == pytest.approx(primal, rel=1e-9)
    assert relative_gap(primal, dual) <= model.duality_gap_ + 1e-9 <= 1e-4
    last_digit = 1e-6 * abs(lowest)
    assert dual <= highest + last_digit
    assert primal >= lowest - last_digit
    if case.name in FAMILY_SCORES:
        assert family_score(model, X, y) == pytest.approx(FAMILY_SCORES[case.name], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "scaled", "C", "gamma", "optimum", "accuracy"),
    [
        ("svmguide1", False, 1, 1 / 4, 1061.5289, 0.66925),
        ("svmguide1", True, 1, 1 / 4, 507.3070, 0.9615),
        ("svmguide1", True, 2, 2, 595.5958, 0.96875),
        ("dna", False, 8, 1 / 64, None, 0.95447),
    ],
)
def test_published_libsvm_results(name, scaled, C, gamma, optimum, accuracy):
    X, y, X_test, y_test = datasets.split(name, dense=True)
    if scaled:
        X, X_test = map(MinMaxScaler((-1, 1)).fit(X).transform, (X, X_test))
    model = SVC(C=C, gamma=gamma).fit(X, y)
    assert model.score(X_test, y_test) == pytest.approx(accuracy, abs=1e-3)
    assert optimum is None or model.objective_ == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("case", cases.SPARSE[:-1], ids=lambda case: case.name)
def test_sparse_suite(case):
    X, y = case.load()
    kinds = [("l1", "hinge"), ("l1", "squared_hinge"), ("elasticnet", "hinge")]
    for (penalty, loss), optimum in zip(kinds, cases.SPARSE_OPTIMA[case.name], strict=True):
        model = LinearSVC(C=case.C, penalty=penalty, loss=loss).fit(X, y)
        assert model.objective_ == pytest.approx(optimum, rel=1e-4)


def test_bibtex():
    paths = [datasets.path(f"bibtex.{part}.svm.xz") for part in ("train", "test")]
    model = maxmargin.train(paths[0], task="multilabel", loss="hinge", C=0.1, test=paths[1])
    metrics = model.result_.metrics
    assert metrics["precision_at_1"] == pytest.approx(0.616, abs=0.001)
    assert metrics["f1_micro"] == pytest.approx(0.428, abs=0.001)


@pytest.mark.parametrize(
    ("C", "optimum", "mean_precision"), [(10 / 471, 536.99064, 0.448), (1, 24916.654, 0.453)]
)
def test_mq2008(C, optimum, mean_precision):
    paths = [datasets.path(f"mq2008.{part}.svm.xz") for part in ("train", "test")]
    X, y, qid = maxmargin.read_svmlight(paths[0], query_id=True)
    assert Grades.of(y, None, len(y), qid).pairs().weight() == 52_325
    assert maxmargin.RankSVM(C=C).fit(X, y, qid).objective_ == pytest.approx(optimum, rel=1e-4)
    model = maxmargin.train(paths[0], task="rank", C=C, tol=1e-9, test=paths[1])
    X, y, qid = maxmargin.read_svmlight(paths[1], query_id=True)
    queries = [(y[qid == query] > 0, model.predict(X[qid == query])) for query in np.unique(qid)]
    found = np.mean([average_precision_score(*query) if query[0].any() else 0 for query in queries])
    assert found == pytest.approx(mean_precision, abs=5e-4)
    # The job puts tied scores in some order, where scikit-learn takes them all at once.
    assert model.result_.metrics["mean_average_precision"] == pytest.approx(found, abs=5e-4)
