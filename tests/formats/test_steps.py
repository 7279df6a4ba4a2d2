"""scikit-learn's common steps: in a model file, in our ONNX graphs, and with ours in skl2onnx's."""

import importlib

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from numpy.testing import assert_array_equal
from sklearn import decomposition, feature_selection, kernel_approximation, preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from maxmargin import SVC, SVR, LinearSVC, OneClassSVM, TableEncoder, explain, export, load, save
from tests.formats.models import CODES, NAMES, X

pytestmark = pytest.mark.usefixtures("in_tmp")
ROWS = np.vstack([X, 1.3 * X[::2], np.zeros(4)])
FRAME = pd.DataFrame(
    {
        "length": np.where(X[:, 0] == 5, np.nan, X[:, 0]),
        "width": X[:, 1],
        "kind": pd.Series(np.resize(["b", "é", np.nan, "b", "c"], 50), dtype=object).replace(
            "nan", np.nan
        ),
        "grade": (X[:, 2] // 2).astype(int),
    }
)
NUMBERS = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
LEVELS = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first"))
EXPORTED = [
    decomposition.PCA(2, whiten=True),
    decomposition.TruncatedSVD(2),
    *map(preprocessing.Normalizer, ("l1", "l2", "max")),
    preprocessing.RobustScaler(),
    preprocessing.Binarizer(threshold=3.05),
    preprocessing.PolynomialFeatures(3),
    feature_selection.SelectKBest(feature_selection.chi2, k=2),
    feature_selection.SelectPercentile(percentile=60),
    feature_selection.VarianceThreshold(0.5),
    kernel_approximation.Nystroem(n_components=9, random_state=0),
    kernel_approximation.Nystroem("chi2", n_components=9, random_state=0),
    kernel_approximation.RBFSampler(gamma="scale", random_state=0),
    TfidfTransformer(norm=None),
    make_union(decomposition.PCA(1), "passthrough").set_params(transformer_weights={"pca": 2}),
    make_column_transformer(
        (StandardScaler(), slice(1, 3)), ("drop", [-1]), remainder="passthrough"
    ),
]
ON_FRAMES = [
    make_column_transformer((NUMBERS, ["length", "width"]), (LEVELS, ["kind", "grade"])),
    make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include=object)),
        ("passthrough", ["width"]),
        remainder=NUMBERS,
    ),
    make_column_transformer((OrdinalEncoder(encoded_missing_value=-1), slice("kind", "grade"))),
]
ONLY_SAVED = [
    (preprocessing.FunctionTransformer(np.log1p, np.expm1, feature_names_out="one-to-one"), X),
    (preprocessing.PowerTransformer(), X),
    (TfidfTransformer(sublinear_tf=True), X),
    (make_column_transformer((OneHotEncoder(min_frequency=11, drop="first"), [2, 3])), FRAME),
    (make_column_transformer((OrdinalEncoder(max_categories=2), ["grade"])), FRAME),
    (make_column_transformer((CountVectorizer(analyzer="char"), "n")), FRAME.assign(n=NAMES)),
]


def fitted(step, rows):
    return make_pipeline(clone(step), SVC(multi_class="ovr")).fit(rows, CODES)


def run(graph, rows, dtype=float):
    session = onnxruntime.InferenceSession(graph)
    if not hasattr(rows, "columns"):
        return session.run(None, {"X": rows.astype(dtype)})
    columns = {own.name: rows[[own.name]] for own in session.get_inputs()}
    is_text = {own.name: "string" in own.type for own in session.get_inputs()}
    return session.run(
        None,
        {
            n: c.fillna("").to_numpy() if is_text[n] else c.to_numpy(dtype)
            for n, c in columns.items()
        },
    )


@pytest.mark.parametrize(
    ("step", "rows"),
    [*((s, X) for s in EXPORTED), *((s, FRAME) for s in ON_FRAMES), *ONLY_SAVED,
     (preprocessing.QuantileTransformer(n_quantiles=9), X),
     (clone(NUMBERS).set_output(transform="pandas"), FRAME.iloc[:, :2])],
    ids=lambda own: type(own).__name__,
)  # fmt: skip
@pytest.mark.filterwarnings("error")
def test_a_step_comes_back_whole_from_a_file(step, rows):
    save(model := fitted(step, rows), "m")
    save(load("m"), "m")
    assert_array_equal(load("m").decision_function(rows), model.decision_function(rows))
    assert_array_equal(load("m")[0].get_feature_names_out(), model[0].get_feature_names_out())
    assert_array_equal(load("m").fit(rows, CODES).predict(rows), model.predict(rows))


@pytest.mark.parametrize("step", EXPORTED + ON_FRAMES, ids=lambda own: type(own).__name__)
@pytest.mark.parametrize(("dtype", "error"), [("float64", 1e-10), ("float32", 1e-3)])
def test_a_graph_has_the_pipelines_scores(step, dtype, error):
    rows, new = (FRAME, FRAME) if step in ON_FRAMES else (X, ROWS)
    export(model := fitted(step, rows), "m", "onnx", dtype=dtype)
    assert (scores := run("m", new, dtype)[1]).dtype == dtype
    assert scores == pytest.approx(model.decision_function(new), abs=error)


@pytest.mark.parametrize(("step", "rows"), ONLY_SAVED, ids=lambda own: type(own).__name__)
def test_a_step_that_no_graph_gets_right_is_refused(step, rows):
    with pytest.raises(ValueError, match="The onnx format can't express"):
        export(fitted(step, rows), "m", "onnx")


def test_an_unknown_category_is_an_error_only_if_it_is_to_the_encoder():
    strange = FRAME.assign(kind="new")
    export(model := fitted(ON_FRAMES[1], FRAME), "m", "onnx")
    assert run("m", strange)[1] == pytest.approx(model.decision_function(strange))
    export(fitted(ON_FRAMES[0], FRAME), "m", "onnx")
    with pytest.raises(Exception, match="the category is unknown"):
        run("m", strange)


def test_the_commands_predict_through_a_step_that_mixes_columns_but_do_not_explain(cli):
    frame = pd.DataFrame(X).add_prefix("c")
    save(model := fitted(decomposition.PCA(), frame), "m")
    frame.assign(y=CODES).to_csv("rows.csv", index=False)
    assert cli("predict m rows.csv").column == list(map(str, model.predict(frame)))
    assert cli("evaluate m rows.csv --report r.html").status == 0
    with pytest.raises(ValueError, match="mixes the columns"):
        explain(model, frame)
    save(fitted(ON_FRAMES[0], FRAME), "m")
    assert cli("inspect m").status == 0
    assert "Use its own methods" in cli("predict m rows.csv").err


@pytest.mark.parametrize(
    ("svm", "y", "methods"),
    [(SVC(kernel="laplacian", probability=True), NAMES, "predict decision_function predict_proba"),
     (LinearSVC(), CODES == 1, "predict decision_function"),
     (SVR(), X[:, 3], "predict"),
     (OneClassSVM(nu=0.3), None, "predict decision_function")],
    ids=lambda own: type(own).__name__,
)  # fmt: skip
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("is_table", [False, True])
def test_skl2onnx_converts_our_steps(svm, y, methods, dtype, is_table):
    importlib.import_module("maxmargin.onnx")
    rows = FRAME.fillna({"kind": ""}).astype(dict.fromkeys(["length", "width"], dtype))
    rows, first = (
        (rows.drop(columns="grade"), TableEncoder())
        if is_table
        else (X.astype(dtype), StandardScaler())
    )
    model = make_pipeline(first, clone(svm)).fit(rows[::2], y if y is None else y[::2])
    graph = skl2onnx.to_onnx(model, rows[:1]).SerializeToString()
    for found, method in zip(run(graph, rows[1::2], dtype), methods.split(), strict=True):
        expected = getattr(model, method)(rows[1::2])
        if found.dtype.kind == "f":
            assert found == pytest.approx(expected, abs=1e-4)
        else:
            assert found.tolist() == expected.tolist()
