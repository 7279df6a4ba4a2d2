"""What people pass to GridSearchCV works in PathSearchCV, and gives the same results."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from maxmargin import SVC, LinearSVC, PathSearchCV, load, plot, save
from maxmargin._estimators.pipelines import final_prefix
from tests.samples import noisy

pytestmark = pytest.mark.filterwarnings("ignore:.*(edge of the grid|the model (finds|answers))")

CS = [0.01, 1.0]
X = pd.DataFrame(noisy(200, 3)[0], columns=["a", "b", "c"])
Y = (X.a + X.b * X.c > 0.8).to_numpy().astype(int)
WEIGHTS, GROUPS = 1.0 + 9 * (np.arange(200) % 3 == 0), np.arange(200) % 7


def svm(**options):
    return LinearSVC(loss="squared_hinge", tol=1e-10, **options)


def assert_alike(model, fit=None, **options):
    grid, options = {final_prefix(model) + "C": CS}, {"cv": 3} | options
    ours = PathSearchCV(model, Cs=CS, n_jobs=2, **options).fit(X, Y, **fit or {})
    theirs = GridSearchCV(model, grid, **options).fit(X, Y, **fit or {})
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key in (key for key in theirs.cv_results_ if "_test_" in key):
        assert ours.cv_results_[key] == pytest.approx(theirs.cv_results_[key], abs=1e-3), key
    for name in ("best_params_", "best_index_", "multimetric_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    assert hasattr(ours, "best_score_") == hasattr(theirs, "best_score_")
    assert isinstance(ours.scorer_, dict) == isinstance(theirs.scorer_, dict)
    if theirs.refit:
        assert ours.score(X, Y) == pytest.approx(theirs.score(X, Y), abs=1e-3)
    return ours


def test_a_metric_of_probabilities():
    assert_alike(make_pipeline(StandardScaler(), svm(probability=True)), scoring="neg_log_loss")


def test_a_sampler_acts_only_on_the_training_rows():
    model = make_sampling_pipeline(StandardScaler(), SMOTE(random_state=0), svm())
    assert plot.margins(assert_alike(model, scoring="f1"), X, Y).patches
    assert PathSearchCV(model.set_params(linearsvc=SVC()), Cs=CS).fit(X, Y).best_score_ > 0.7


def test_nested_pipelines():
    inner = make_pipeline(MinMaxScaler(), svm())
    search = assert_alike(make_pipeline(make_pipeline(StandardScaler()), inner))
    assert list(search.best_params_) == ["pipeline-2__linearsvc__C"]


def test_a_scorer_gets_the_whole_pipeline_and_the_rows_as_given():
    def scorer(model, rows, y):
        assert list(rows.columns) == ["a", "b", "c"]
        return f1_score(y, model.predict(rows)) - np.abs(model[-1].coef_).sum() / 100

    assert_alike(make_pipeline(MinMaxScaler(), svm()), scoring=scorer)
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        PathSearchCV(make_pipeline(svm()), Cs=CS, scoring=scorer).fit(X, Y, WEIGHTS)


@pytest.mark.parametrize(
    ("scoring", "refit"),
    [
        (["f1", "roc_auc"], "f1"),
        ({"own": make_scorer(f1_score), "auc": "roc_auc"}, "auc"),
        (("f1", "accuracy"), False),
        (lambda model, X, y: {"a": model.score(X, y), "b": 1 - model.score(X, y)}, "b"),
        (None, lambda results: 0),
    ],
)
def test_several_metrics_and_each_way_to_refit(scoring, refit):
    assert_alike(svm(), scoring=scoring, refit=refit)


def test_several_metrics_need_one_to_choose_by_and_can_be_saved(tmp_path):
    search = PathSearchCV(svm(), Cs=CS, scoring=["f1", "roc_auc"])
    with pytest.raises(ValueError, match=r"refit must be .*f1, roc_auc"):
        search.fit(X, Y)
    save(search.set_params(refit="f1").fit(X, Y), tmp_path / "m")
    assert load(tmp_path / "m").score(X, Y) == search.score(X, Y)


def test_a_number_of_cs():
    found = PathSearchCV(svm(), Cs=5).fit(X, Y).cv_results_["param_C"]
    assert found == pytest.approx([1e-4, 1e-2, 1, 1e2, 1e4])


def test_parameters_of_a_steps_fit():
    assert_alike(make_pipeline(StandardScaler(), svm()), {"linearsvc__sample_weight": WEIGHTS})


def test_frames_between_steps_in_every_thread():
    class NeedsFrames(StandardScaler):
        def fit(self, X, y=None):
            assert list(X.columns) == ["a", "b", "c"]
            return super().fit(X)

    with sklearn.config_context(transform_output="pandas"):
        assert_alike(make_pipeline(MinMaxScaler(), NeedsFrames(), svm()), cv=8)


@sklearn.config_context(enable_metadata_routing=True)
@pytest.mark.parametrize("scores_by_weight", [False, True])
def test_metadata_goes_where_it_is_routed(scores_by_weight):
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    model = make_pipeline(scaler, svm().set_fit_request(sample_weight=True))
    scoring = get_scorer("f1").set_score_request(sample_weight=scores_by_weight)
    metadata = {"sample_weight": WEIGHTS, "groups": GROUPS}
    ours = assert_alike(model, metadata, cv=GroupKFold(3), scoring=scoring)
    theirs = GridSearchCV(model, {"linearsvc__C": CS}, cv=GroupKFold(3), scoring=scoring)
    nested = (
        cross_validate(search, X, Y, cv=GroupKFold(2), params=metadata, scoring=scoring)
        for search in (ours, theirs)
    )
    assert next(nested)["test_score"] == pytest.approx(next(nested)["test_score"])


@sklearn.config_context(enable_metadata_routing=True)
def test_weights_that_nobody_asked_for_reach_a_bare_svm_only():
    assert PathSearchCV(svm(), Cs=CS).fit(X, Y, WEIGHTS).best_score_ > 0.7
    with pytest.raises(UnsetMetadataPassedError):
        PathSearchCV(make_pipeline(StandardScaler(), svm()), Cs=CS).fit(X, Y, WEIGHTS)
