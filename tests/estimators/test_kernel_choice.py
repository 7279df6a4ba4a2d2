"""The kernels beyond LIBSVM's, and a gamma for each feature."""

import numpy as np
import onnxruntime
import pytest
import scipy.sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score

import maxmargin
from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, PathSearchCV
from maxmargin._model.attribution import feature_parts
from tests.campaign.trial import judge
from tests.kernel_oracles import OWN_FIELDS, kernel_matrix, rows_for

GAMMAS = np.array([0.5, 0, 0.1, 1, 0.02, 0.3])
SHAPES = [{"kernel": name} for name in OWN_FIELDS]
SHAPES += [{"kernel": name, "gamma": GAMMAS} for name in ("rbf", "laplacian")]
each_shape = pytest.mark.parametrize("shape", SHAPES, ids=[*OWN_FIELDS, "rbfs", "laplacians"])
each_layout = pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])


@each_shape
@each_layout
@pytest.mark.parametrize("kind", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_scores_are_scikit_learns_on_the_precomputed_matrix(shape, layout, kind):
    X, y = rows_for(shape["kernel"], 500, 6)
    y = np.digitize(y, [-0.4, 0.4]) if kind in (SVC, NuSVC) else y
    options = {"decision_function_shape": "ovo"} if kind in (SVC, NuSVC) else {}
    model = kind(**shape, **options, tol=1e-10).fit(layout(X[:400]), y[:400])
    matrix = kernel_matrix(shape["kernel"], X, X[:400], model.gamma_)
    peer = getattr(svm, kind.__name__)(kernel="precomputed", tol=1e-8, **options)
    method = "predict" if kind in (SVR, NuSVR) else "decision_function"
    expected = getattr(peer.fit(matrix[:400], y[:400]), method)(matrix)
    assert model.converged_
    assert getattr(model, method)(layout(X)) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", ["laplacian", "chi2"])
@each_layout
def test_the_scale_is_one_over_the_mean_distance_from_the_mean(name, layout):
    (X, y), counts = rows_for(name, 30, 300, density=0.02), np.arange(30) % 3
    repeated = X.repeat(counts, axis=0)
    distances = -np.log(kernel_matrix(name, repeated, repeated.mean(axis=0)[None]))
    assert SVR(kernel=name).fit(layout(X), y, counts).gamma_ == pytest.approx(1 / distances.mean())
    assert SVR(kernel=name).fit(layout(np.full((30, 2), 0.1)), y).gamma_ == 1


@pytest.mark.parametrize("name", OWN_FIELDS)
def test_features_that_no_vector_has_still_count(name):
    X, y = rows_for(name, 400, 3000, density=0.003)
    model = SVR(kernel=name).fit(scipy.sparse.csr_array(X[:60]), y[:60])
    matrix = kernel_matrix(name, X, X[model.support_], model.gamma_)
    expected = matrix @ model.dual_coef_.toarray()[0] + model.intercept_
    assert model.predict(scipy.sparse.csr_array(X)) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["chi2", "intersection"])
@each_layout
def test_a_negative_value_is_refused_with_its_place(name, layout):
    X, y = rows_for(name, 40, 6)
    model = SVR(kernel=name).fit(layout(X), y)
    X[17, 3] = -2
    for use in (model.predict, lambda X: model.fit(X, y), lambda X: PathSearchCV(model).fit(X, y)):
        with pytest.raises(ValueError, match=f"-2 at row 17, column 3 .* the {name} kernel"):
            use(layout(X))


@pytest.mark.parametrize(
    ("shape", "message"),
    [({"gamma": [1, 2]}, "gamma has 2 values, but X has 6 features"),
     ({"gamma": -GAMMAS}, "one for each feature"),
     ({"gamma": [GAMMAS]}, "one for each feature"),
     ({"gamma": GAMMAS, "kernel": "poly"}, "Only the kernels rbf and laplacian")],
)  # fmt: skip
def test_gammas_that_do_not_fit_are_refused(shape, message):
    with pytest.raises(ValueError, match=message):
        SVR(**shape).fit(*rows_for("rbf", 20, 6))


@each_shape
@pytest.mark.filterwarnings("ignore:The best")
def test_a_search_scores_as_a_grid_search_does_and_is_saved(shape, tmp_path):
    X, y = rows_for(shape["kernel"], 90, 6)
    model = SVR(**shape, tol=1e-9)
    search = PathSearchCV(model, Cs=[0.3, 3], cv=3).fit(X, y)
    grid = [{name: [v] for name, v in own.items()} for own in search.cv_results_["params"]]
    expected = GridSearchCV(model, grid, cv=3).fit(X, y).cv_results_["mean_test_score"]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected, abs=1e-3)
    assert {np.ndim(own) for key, own in search.cv_results_.items() if key != "params"} == {1}
    maxmargin.save(search, tmp_path / "m")
    assert (maxmargin.load(tmp_path / "m").predict(X) == search.predict(X)).all()


@each_shape
def test_resampling_scores_as_separate_fits_do(shape):
    X, y = rows_for(shape["kernel"], 60, 6)
    model = SVR(**shape, tol=1e-9)
    score = maxmargin.permutation_test_score(model, X, y, cv=3, n_permutations=2)[0]
    assert score == pytest.approx(cross_val_score(clone(model), X, y, cv=3).mean(), abs=1e-3)


@each_shape
@each_layout
def test_onnx_gives_the_same_answers(shape, layout, tmp_path):
    X, y = rows_for(shape["kernel"], 90, 6)
    model = SVR(**shape).fit(layout(X[:60]), y[:60])
    maxmargin.export(model, tmp_path / "m.onnx", to="onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.run(None, {"X": X})[0] == pytest.approx(model.predict(X), abs=1e-11)
    if shape["kernel"] == "chi2":
        with pytest.raises(Exception, match="takes no negative values"):
            session.run(None, {"X": -X})
    with pytest.raises(ValueError, match="libsvm format can't express"):
        maxmargin.export(model, tmp_path / "m", to="libsvm")


@each_shape
@each_layout
@pytest.mark.parametrize("start", [0, 7])
def test_parts_add_up_and_a_small_step_has_the_gradients(shape, layout, start):
    X, y = rows_for(shape["kernel"], 60, 6, density=0.9)
    model = SVR(**shape).fit(layout(X), y)

    def parts(reference, steps):
        mixes = scipy.sparse.csr_array(np.ones((len(steps), 1)))
        return feature_parts(model.__model__.scorer, reference, np.arange(6), steps, mixes)

    changes = model.predict(X) - model.predict(X[[start]])
    assert parts(X[start], X - X[start]).sum(axis=1) == pytest.approx(changes, abs=1e-9)
    point = X[start] + 0.123
    slopes = (model.predict(point + 1e-6 * np.eye(6)) - model.predict(point[None])) / 1e-6
    assert parts(point, np.full((1, 6), 1e-6))[0] / 1e-6 == pytest.approx(slopes, abs=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_the_gap_allows_for_the_rounding_of_far_off_features_that_are_scaled(name):
    X, y = rows_for(name, 60, 6)
    X[:, 0] += 1e11
    model = SVC(kernel=name, gamma=GAMMAS / 30, C=1e5, tol=1e-9).fit(X, y > 0)
    assert not judge(model, X, y > 0)[0]
