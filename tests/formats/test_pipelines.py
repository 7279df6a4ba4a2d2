"""scikit-learn's own steps, in a model file."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, StandardScaler

import maxmargin
from maxmargin import SVC, LinearSVC, PathSearchCV, export, load, save
from maxmargin._formats import native
from maxmargin._formats.estimators import to_stored
from tests.formats.models import CODES, X

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore:Skipping")]
GAPS = np.column_stack([np.where(X == 5, np.nan, X), np.full(len(X), np.nan)])
TEXTS = [f"The Café had {['good', 'bad', 'dull'][c]} tea {k % 4}x" for k, c in enumerate(CODES)]


@pytest.mark.parametrize(
    ("steps", "rows"),
    [
        ([MinMaxScaler((2, 5), clip=True)], X),
        ([StandardScaler(), SimpleImputer(strategy="median")], GAPS[:, :4]),
        ([SimpleImputer(add_indicator=True), StandardScaler()], pd.DataFrame(GAPS).add_prefix("c")),
        ([SimpleImputer(strategy="constant", fill_value=-1, keep_empty_features=True)], GAPS),
        ([SimpleImputer(missing_values=5, strategy="most_frequent")], scipy.sparse.csr_array(X)),
        ([SimpleImputer(missing_values=pd.NA)], pd.DataFrame(GAPS[:, :4]).convert_dtypes()),
        ([TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, stop_words="english")], TEXTS),
        ([TfidfVectorizer(analyzer="char_wb", strip_accents="ascii", dtype=np.float32)], TEXTS),
        ([TfidfVectorizer(use_idf=False, min_df=3, stop_words=["tea"]), MaxAbsScaler()], TEXTS),
        ([TfidfVectorizer(vocabulary=["good", "bad", "other"])], TEXTS),
    ],
    ids=lambda value: repr(value)[:60] if isinstance(value, list) and value is not TEXTS else "",
)
def test_a_pipeline_comes_back_with_the_same_scores(steps, rows):
    model = make_pipeline(*steps, SVC()).fit(rows, CODES)
    save(model, "m")
    save(load("m"), "m")
    assert_array_equal(load("m").decision_function(rows), model.decision_function(rows))
    assert_array_equal(load("m").fit(rows, CODES).predict(rows), model.predict(rows))


@pytest.mark.parametrize(
    "search",
    [
        lambda model: PathSearchCV(model, Cs=[0.1, 10.0], cv=2),
        lambda model: GridSearchCV(model, {"linearsvc__C": [0.1, 10]}, cv=2),
    ],
    ids=["ours", "scikit-learn's"],
)
def test_a_pipeline_inside_a_search_is_saved_and_exported(search):
    model = search(make_pipeline(SimpleImputer(), MinMaxScaler(), LinearSVC())).fit(GAPS, CODES)
    save(model, "m")
    assert_array_equal(load("m").decision_function(GAPS), model.decision_function(GAPS))
    export(model, "m.onnx", "onnx")


def test_the_commands_take_a_pipeline_with_an_imputer(cli):
    frame = pd.DataFrame(GAPS).add_prefix("c")
    model = make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler(), SVC())
    save(model.fit(frame, CODES), "m")
    frame.assign(y=CODES).to_csv("rows.csv", index=False)
    assert cli("predict m rows.csv --explain 1").column == list(map(str, model.predict(frame)))
    facts = cli("evaluate m rows.csv --json --report r.html").json
    assert facts["accuracy"] == model.score(frame, CODES)


def test_a_pipeline_of_texts_is_for_python(cli):
    save(model := make_pipeline(TfidfVectorizer(), LinearSVC()).fit(TEXTS, CODES), "m")
    Path("rows.csv").write_text("text\ngood tea\n")
    assert "takes a list of texts" in cli("predict m rows.csv").err
    assert cli("inspect m").status == 0
    with pytest.raises(ValueError, match="can't express the TfidfVectorizer exactly"):
        export(model, "m.onnx", "onnx")


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (TfidfVectorizer(tokenizer=str.split, token_pattern=None), TEXTS),
        (FunctionTransformer(np.cos), X),
    ],
)
def test_code_and_unknown_steps_are_refused(step, rows):
    with pytest.raises(TypeError, match="holds data only"):
        save(make_pipeline(step, LinearSVC()).fit(rows, CODES), "m")
    assert not Path("m").exists()


def test_a_file_holds_no_parameter_that_only_some_releases_have():
    save(make_pipeline(MaxAbsScaler(), LinearSVC()).fit(X, CODES), "m")
    with safetensors.safe_open("m", "numpy") as opened:
        document = opened.metadata()["maxmargin"]
    assert "clip" not in document
    assert "transform_input" not in document


def test_a_parameter_that_this_release_lacks_matters_only_if_it_was_used():
    stored = to_stored(model := make_pipeline(MaxAbsScaler(), LinearSVC()).fit(X, CODES))
    stored.steps()[0].parameters["later"] = False
    Path("m").write_bytes(native.to_bytes(stored, id))
    assert_array_equal(maxmargin.load("m").predict(X), model.predict(X))
    stored.steps()[0].parameters["later"] = True
    Path("m").write_bytes(native.to_bytes(stored, id))
    with pytest.raises(ImportError, match=r"later=True.*Upgrade scikit-learn"):
        maxmargin.load("m")


@pytest.mark.filterwarnings("ignore:The best")
@pytest.mark.parametrize(
    "model",
    [
        PathSearchCV(LinearSVC(), Cs=range(1, 4), cv=2),
        PathSearchCV(
            LinearSVC(), Cs=pd.Index([1, 2]), cv=KFold(2, shuffle=True, random_state=0).split(X)
        ),
        make_pipeline("passthrough", StandardScaler(), None, LinearSVC()),
    ],
)
def test_whatever_is_only_data_can_be_saved(model):
    save(model.fit(X, CODES), "m.model")
    assert_array_equal(load("m.model").decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("form", [list, lambda words: {w: k for k, w in enumerate(words)}])
def test_a_long_parameter_is_kept_out_of_the_header_whose_size_is_limited(form):
    words = [f"word{k}" for k in range(20_000)]
    model = make_pipeline(TfidfVectorizer(vocabulary=form(words)), LinearSVC())
    save(model.fit(words[:2], [0, 1]), "m")
    assert int.from_bytes(Path("m").read_bytes()[:8], "little") < 10_000
    assert load("m")[0].vocabulary == form(words)
    assert load("m").predict(words[:2]).tolist() == [0, 1]
