import numpy as np
import pytest
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC as TheirSVC

from maxmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, PathSearchCV
from tests.oracles import assert_gap_bounds_the_distance
from tests.samples import measured, noisy

pytestmark = pytest.mark.filterwarnings("ignore:.*(edge of the grid|target's scale)")

CS, GAMMAS = [10.0, 0.03, 1.0], [0.01, 0.3]


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_scores_equal_a_grid_search_over_scikit_learns_svc(kernel):
    X, y = noisy(300, 3)
    X = X @ X.T if kernel == "precomputed" else X
    gammas, grid = (GAMMAS, {"C": CS, "gamma": GAMMAS}) if kernel == "rbf" else (None, {"C": CS})
    options = {"cv": 3, "scoring": "roc_auc"}
    ours = PathSearchCV(SVC(kernel=kernel, tol=1e-8), Cs=CS, gammas=gammas, **options).fit(X, y)
    theirs = GridSearchCV(TheirSVC(kernel=kernel, tol=1e-7), grid, **options).fit(X, y)
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key in ("split0_test_score", "mean_test_score"):
        assert ours.cv_results_[key] == pytest.approx(theirs.cv_results_[key], abs=5e-4)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=2e-3)


def test_a_pipeline_is_fitted_inside_each_fold():
    X, y = load_wine(return_X_y=True)
    pipeline, groups = make_pipeline(StandardScaler(), LinearSVC(tol=1e-8)), np.arange(len(y)) % 7
    ours = PathSearchCV(pipeline, Cs=CS, cv=GroupKFold(3)).fit(X, y, groups=groups)
    theirs = GridSearchCV(pipeline, {"linearsvc__C": CS}, cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    assert ours.best_params_ == theirs.best_params_
    assert (ours.predict(X) == theirs.predict(X)).all()


def test_a_best_value_at_the_edge_is_pointed_out():
    with pytest.warns(UserWarning, match="A larger one may be better"):
        search = PathSearchCV(SVC(), Cs=[1e-4, 1], gammas=[0.5]).fit(*noisy(100, 2))
    assert search.at_edge_ == ["C"]


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (PathSearchCV(TheirSVC()), "Use GridSearchCV"),
        (PathSearchCV(LinearSVC(), gammas=[1]), "has no gamma"),
        (PathSearchCV(LinearSVC(), Cs=[0, 1]), "positive numbers"),
        (PathSearchCV(LinearSVC(), nus=[0.5]), "LinearSVC has no nu"),
        (PathSearchCV(NuSVC(), Cs=[1]), "NuSVC has no C"),
        (PathSearchCV(NuSVR(), nus=[0.5, 2]), "nus must be at most 1"),
        (PathSearchCV(NuSVC(), nus=[0.1, 1]), "nu=1 is infeasible"),
        (PathSearchCV(OneClassSVM()), "Give scoring.*and labels"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(search, message):
    with pytest.raises(ValueError, match=message):
        search.fit(*noisy(40, 2))


@pytest.mark.parametrize("loss", ["hinge", "smooth_hinge"])
def test_each_fit_along_a_path_is_proven_for_its_own_c(loss):
    (X, y), Cs = noisy(400, 2), [0.001, 0.003, 0.07, 1.1, 30]
    model, weights = SVC(loss=loss), np.arange(400) % 3
    for C, _ in zip(Cs, model.__fit_path__(X, y, "C", Cs, weights), strict=True):
        cold = SVC(loss=loss, C=C, tol=1e-9).fit(X, y, weights)
        assert_gap_bounds_the_distance(model, cold.objective_)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (LinearSVR(), {"C": CS}),
        (SVR(quantile=0.7), {"C": CS, "gamma": GAMMAS}),
        (NuSVR(), {"C": CS, "gamma": GAMMAS, "nu": [0.6, 0.2]}),
        (NuSVR(kernel="linear"), {"C": CS, "nu": [0.6, 0.2]}),
        (NuSVC(), {"gamma": [0.1, 0.3], "nu": [0.7, 0.4, 0.5]}),
        (NuSVC(kernel="linear"), {"nu": [0.7, 0.5]}),
        (OneClassSVM(), {"gamma": GAMMAS, "nu": [0.5, 0.05, 0.2]}),
    ],
    ids=lambda value: "" if isinstance(value, dict) else repr(value),
)
def test_the_rest_of_the_family_scores_as_in_a_grid_search(estimator, grid):
    (X, y), options = measured(240, 3), {"cv": 3}
    if not is_regressor(estimator):
        y = np.where((y if is_classifier(estimator) else 2 - np.abs(y)) > 0, 1, -1)
        options["scoring"] = "roc_auc"
    estimator.set_params(tol=1e-9)
    ours = PathSearchCV(estimator, **{f"{k}s": v for k, v in grid.items()}, **options).fit(X, y)
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y)
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"], abs=5e-4
    )
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=2e-3)
    assert (is_classifier(ours), is_regressor(ours)) == (
        is_classifier(theirs),
        is_regressor(theirs),
    )
    for method in ("decision_function", "score_samples", "classes_"):
        assert hasattr(ours, method) == hasattr(theirs, method)


def test_default_grids_follow_the_targets_scale_and_the_largest_nu():
    X, y = measured(200, 2)
    plain, scaled = (PathSearchCV(SVR(epsilon=0), gammas=[0.1]).fit(X, f * y) for f in (1, 1e5))
    assert scaled.best_score_ == pytest.approx(plain.best_score_, abs=1e-3)
    nus = PathSearchCV(NuSVC(), gammas=[1.0]).fit(X, y > 1).cv_results_["param_nu"]
    assert nus.max() == pytest.approx(0.9 * 2 * np.mean(y > 1), rel=0.05)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_path_of_calibrated_models_can_be_scored_by_their_probabilities(kind):
    search = PathSearchCV(kind(probability=True), Cs=CS, cv=2, scoring="neg_log_loss")
    assert (
        -0.5
        < search.set_params(gammas=[0.3] if kind is SVC else None).fit(*noisy(100, 2)).best_score_
        < 0
    )
