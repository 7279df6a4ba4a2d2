"""Every kind of model, through every format that accepts it, against the real programs."""

import io
import unicodedata
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.datasets import dump_svmlight_file
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

from maxmargin import (
    SGDSVC,
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    TableEncoder,
    export,
    load,
    save,
    train,
)
from tests.formats.test_foreign import program, their_labels

pytestmark = [pytest.mark.usefixtures("in_tmp"), pytest.mark.filterwarnings("ignore::UserWarning")]

KERNELS = ("linear", "rbf", "poly", "sigmoid")
SVMS = [
    *(LinearSVC(multi_class=kind) for kind in ("ovr", "crammer_singer", "weston_watkins")),
    LinearSVC(fit_intercept=False),  # It ties on a row of zeros.
    SGDSVC(tol=0.5),
    *(SVC(kernel=kernel, break_ties=False) for kernel in KERNELS),
    SVC(multi_class="ovr"),
    NuSVC(nu=0.3, break_ties=False),
    LinearSVR(),
    *(kind(kernel=kernel) for kind in (SVR, NuSVR, OneClassSVM) for kernel in KERNELS[:2]),
]
# Each list of steps, and whether weights can stand in for it.
STEPS = [
    ([], True),
    ([StandardScaler()], True),
    ([MinMaxScaler((-1, 2)), MaxAbsScaler()], True),
    ([MinMaxScaler(clip=True)], False),
    ([SimpleImputer(missing_values=0, add_indicator=True), StandardScaler()], False),
]
PROGRAMS = {"libsvm": "svm", "liblinear": "liblinear"}


def problem(seed, n_classes):
    """Classes overlap, so votes tie. New rows reach past the old, and the first is all zeros."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(20)[:n_classes] - 5
    codes = np.arange(20 * n_classes) % n_classes
    X = (rng.normal(size=(len(codes), 3)) + 0.3 * codes[:, None] * [1, -1, 0]).round(1)
    new = 1.5 * rng.normal(size=(200, 3)).round(2)
    new[0] = 0
    dump_svmlight_file(X, labels[codes], "train", zero_based=False)
    dump_svmlight_file(new, np.zeros(len(new)), "test", zero_based=False)
    return X, labels[codes], new


def run_onnx(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, inputs)


def formats_of(svm, steps, can_fold):
    is_linear = getattr(svm, "kernel", "linear") == "linear"
    has_votes = getattr(svm, "multi_class", "") == "ovo" and len(svm.classes_) > 2
    takes = {
        "libsvm": can_fold if is_linear else not steps,
        "liblinear": is_linear and can_fold and not has_votes,
    }
    return [name for name in PROGRAMS if takes[name]]


@pytest.mark.parametrize("svm", SVMS, ids=repr)
@settings(max_examples=settings().max_examples // 4)
@given(seed=st.integers(0, 999), n_classes=st.integers(2, 5), steps=st.sampled_from(STEPS))
def test_a_model_answers_alike_wherever_it_goes(svm, seed, n_classes, steps):
    X, y, new = problem(seed, n_classes)
    model = clone(make_pipeline(*steps[0], svm)).fit(X, y)
    expected = model.predict(new)
    save(model, "m")
    assert load("m").predict(new).tolist() == expected.tolist()
    export(model, "m.onnx", "onnx")
    assert_allclose(run_onnx("m.onnx", X=new)[0], expected, atol=1e-9)
    for to, prefix in PROGRAMS.items():
        if to not in formats_of(model[-1], *steps):
            with pytest.raises(ValueError, match=f"The {to} format can't express"):
                export(model, "m", to)
            continue
        export(model, "m", to)
        assert_allclose(load("m").predict(new), expected, atol=1e-9)
        if to == "libsvm" or not isinstance(svm, OneClassSVM):  # That needs LIBLINEAR 2.40.
            tolerance = 0 if is_classifier(svm) else 1e-5
            assert_allclose(their_labels(prefix, "m"), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("trainer", ["svm -t 2", "svm -t 0", "liblinear -s 1", "liblinear -s 4"])
@settings(max_examples=settings().max_examples // 4)
@given(seed=st.integers(0, 999), n_classes=st.sampled_from([6, 2, 3]))
def test_an_imported_model_keeps_its_ties_when_it_is_exported_again(trainer, seed, n_classes):
    new, (prefix, *options) = problem(seed, n_classes)[2], trainer.split()
    program(f"{prefix}-train", *options, "train", "theirs")
    expected, model = their_labels(prefix, "theirs"), load("theirs")
    export(model, "m.onnx", "onnx")
    assert run_onnx("m.onnx", X=new)[0].tolist() == expected
    for to in ["libsvm"] if prefix == "svm" else PROGRAMS:
        export(model, "m", to)
        assert their_labels(PROGRAMS[to], "m") == expected


@pytest.mark.skipif("clip" not in MaxAbsScaler().get_params(), reason="needs scikit-learn 1.8")
def test_a_scaler_that_clips_is_exported_exactly_or_not_at_all():
    X, y, new = problem(0, 3)
    model = make_pipeline(MaxAbsScaler(clip=True), LinearSVC()).fit(X, y)
    export(model, "m.onnx", "onnx")
    assert_allclose(run_onnx("m.onnx", X=3 * new)[1], model.decision_function(3 * new))
    with pytest.raises(ValueError, match="clip=True"):
        export(model, "m", "liblinear")


def test_a_graph_of_many_classes_is_in_proportion_to_its_model():
    X, y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 60
    export(model := SVC(probability=True).fit(X, y), "m.onnx", "onnx")
    save(model, "m")
    assert Path("m.onnx").stat().st_size < 3 * Path("m").stat().st_size
    labels, _, probabilities = run_onnx("m.onnx", X=X)
    assert labels.tolist() == model.predict(X).tolist()
    assert_allclose(probabilities, model.predict_proba(X))


@pytest.mark.parametrize(
    ("cells", "new"),
    [
        (["50 kg", "61.5 kg", "70kg", "82 kg"], ["-3.25 kg", "120kg", "64", ""]),
        (["1,5 days", "2 days", "1 day", "9 days"], ["2,25 days", "1 day", "NA"]),
        (["2023-01", "2023-07", "2024-02", "2024-11"], ["2026-03", "Mar 1999", "3/2024", ""]),
        (["09:30", "13:00", "23:59", "00:10"], ["9:31", "11:15 PM", "12:00:00", ""]),
        (["01067", "02134", "10115", "80331"], [1067.0, 80331.0, 99999.0, np.nan]),
        ([[1, 2.5], [0, 3], [2, 2], [5, 1]], [[0.5, 7], [1, 1]]),
        (["AA", "Aa", "aa", "Bb"], ["Aa", " aa", "aA", "BB"]),
        ([1.5, 2.0, np.nan, 7.0], [3.0, np.nan]),
    ],
    ids=["unit", "unit and comma", "month", "time", "postcode", "vector", "case", "gap"],
)
def test_a_graph_reads_a_column_as_the_encoder_does(cells, new):
    model = make_pipeline(TableEncoder(), LinearSVC()).fit({"c": cells * 4}, [0, 0, 1, 1] * 4)
    export(model, "m.onnx", "onnx")
    given = np.array(new, object if isinstance(new[0], str) else float).reshape(len(new), -1)
    assert_allclose(run_onnx("m.onnx", c=given)[1], model.decision_function({"c": new}))


@pytest.mark.parametrize("task", ["regress", "anomaly"])
def test_a_graph_answers_as_a_job_does_on_odd_rows(task):
    x = np.append(np.arange(57) / 7, [-999, 5e4, np.nan])
    rows = {"x": x, "year": 2000.0 + np.arange(60) % 9, "c": ["a", "b"] * 30}
    y = np.exp(np.arange(60) / 9.5)
    model = train(
        rows | {"y": y}, task=task, kernel="rbf", **{"target" if task == "regress" else "drop": "y"}
    )
    new = {
        "x": [-5e3, 0, 9, 70, np.nan],
        "year": [1990.0, 2003, 2030, 2004, 2000],
        "c": list("abzab"),
    }
    export(model, "m.onnx", "onnx")
    given = {
        name: np.array(cells, object if name == "c" else float)[:, None]
        for name, cells in new.items()
    }
    expected = (model.predict if task == "regress" else model.decision_function)(new)
    assert_allclose(run_onnx("m.onnx", **given)[-1], expected, atol=1e-9)


def test_a_graph_that_reads_fewer_spellings_says_so():
    model = make_pipeline(TableEncoder(), SVC()).fit(pl.DataFrame({"c": ["1 m", "2 m"]}), [0, 1])
    with pytest.warns(UserWarning, match='reads the column "c" only as in "1234.5 m"'):
        export(model, "m.onnx", "onnx")


@pytest.mark.parametrize("prefix", PROGRAMS.values())
def test_a_model_that_saw_one_class_always_answers_it(prefix, cli):
    Path("train").write_text("3 1:1\n3 1:2 2:1\n")
    program(f"{prefix}-train", "train", "theirs")
    save(load("theirs"), "m")
    assert load("m").predict([[-5, 2], [0, 0]]).tolist() == [3, 3]
    assert cli("predict theirs train").column == ["3", "3"]
    assert cli("evaluate m train --json").json["accuracy"] == 1
    assert cli("inspect m").status == 0


@pytest.mark.parametrize("to", ["native", *PROGRAMS])
def test_a_model_loads_from_an_open_file(to):
    X, y, new = problem(0, 3)
    model = LinearSVC().fit(X, y)
    save(model, "m") if to == "native" else export(model, "m", to)
    opened = load(io.BytesIO(Path("m").read_bytes()))
    assert opened.predict(new[1:]).tolist() == model.predict(new[1:]).tolist()
    with Path("m").open() as text, pytest.raises(TypeError, match="'rb'"):
        load(text)


@pytest.mark.parametrize("svm", [SVC(gamma=1), SVR(gamma=1), OneClassSVM(gamma=1)], ids=repr)
@pytest.mark.parametrize("n_plain", [0, 2])
def test_an_rbf_graph_keeps_its_digits_beside_a_column_of_timestamps(svm, n_plain):
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[:, 0] += np.arange(100) % 2 * 1.7e9
    X, y = X[:, : 1 + n_plain].copy(), 1 * (X[:, 1] > 0)
    export(model := clone(svm).fit(X, y), "m.onnx", "onnx")
    scores = getattr(model, "decision_function", model.predict)(X)
    assert_allclose(run_onnx("m.onnx", X=X)[-1], scores, atol=1e-9)


@pytest.mark.parametrize("cells", [["1 m", "2 m"], ["2024-01", "2024-05"], ["09:30", "13:00"]])
def test_text_that_a_graph_cannot_read_is_an_error_and_no_gap(cells):
    export(make_pipeline(TableEncoder(), SVC()).fit({"c": cells * 4}, [0, 1] * 4), "m.onnx", "onnx")
    with pytest.raises(Exception, match='reads the column "c" only'):
        run_onnx("m.onnx", c=np.array([[f" {cells[0]}"]], object))


LEVELS = ["red", "New  York", "Zürich", "it's", "a+b (c)", "St.", "1", "-20", "2.5", "男", "", "0"]
RESPELLINGS = [
    str.upper,
    " {}\t".format,
    "{}.".format,
    "0{}".format,
    "{}0".format,
    "{}.00".format,
    lambda text: text if "-" in text else f"+{text}",
    lambda text: text.replace(" ", "\xa0").replace("'", "\u2019"),
    lambda text: unicodedata.normalize("NFD", text),
    lambda text: text or "N/A",
    lambda text: text or "-999.0",
]


@pytest.mark.parametrize("n_more", [0, 2000])
def test_a_graph_matches_categories_as_the_encoder_does(n_more):
    levels = [*LEVELS, *(f"level {k}" for k in range(n_more))]
    model = make_pipeline(TableEncoder(categorical=["c"], missing=-999), LinearSVR(C=100))
    export(model.fit({"c": levels}, np.arange(len(levels)) % 97), "m.onnx", "onnx")
    new = [
        g(f(level))
        for level in levels[:20] + levels[-3:]
        for f, g in product(RESPELLINGS, repeat=2)
    ]
    (found,) = run_onnx("m.onnx", c=np.array(new, object)[:, None])
    differs = ~np.isclose(found, model.predict({"c": new}))
    assert not np.array(new)[differs].tolist()
