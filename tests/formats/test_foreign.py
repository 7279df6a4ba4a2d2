"""Against the real LIBSVM and LIBLINEAR programs, and onnxruntime."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from maxmargin import (
    SGDSVC,
    SVC,
    LinearSVC,
    StructuredSVM,
    TableEncoder,
    export,
    load,
    read_svmlight,
    save,
)
from tests.formats.models import FIXTURES, NAMES, TABLE

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.filterwarnings("ignore:Where votes tie"),
]
LABELS = {
    "-1 first": [-1, 1],
    "1 first": [1, -1],
    "7, 3": [7, 3],
    "0, 2": [0, 2],
    "five": [4, -2, 9, 0, 5],
}


def program(name, *arguments):
    if shutil.which(name) is None:
        pytest.skip(f"{name} is not installed (Debian: libsvm-tools, liblinear-tools)")
    return subprocess.run([name, *map(str, arguments)], check=True, capture_output=True).stdout


def their_labels(prefix, model):
    program(f"{prefix}-predict", "test", model, "out")
    return np.loadtxt("out").tolist()


def write_problem(labels, n_unseen=2):
    """Classes overlap so that votes tie. Some test rows are empty, and all have unseen features."""
    rng = np.random.default_rng(0)
    codes = np.append(np.arange(len(labels)), rng.integers(len(labels), size=120))
    X = rng.normal(size=(len(codes), 4)) + 0.4 * codes[:, None] * [1, 0, -1, 0] + 0.5
    new = rng.normal(size=(400, 4 + n_unseen))
    new[:3] = 0
    dump_svmlight_file(X, np.array(labels)[codes], "train", zero_based=False)
    dump_svmlight_file(new, np.zeros(400), "test", zero_based=False)
    return X, np.array(labels)[codes], new


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize(
    "options", ["-t 0", "-t 1 -d 2 -r 1", "-t 2 -b 1", "-t 3 -r -0.5", "-s 1 -n 0.3"]
)
def test_libsvm_models_give_their_own_labels(labels, options):
    write_problem(labels)
    program("svm-train", *options.split(), "train", "theirs")
    save(load("theirs"), "ours")
    for path in ("theirs", "ours"):
        assert load(path).predict(read_svmlight("test")[0]).tolist() == their_labels(
            "svm", "theirs"
        )
    assert np.isnan(load("theirs").duality_gap_)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
@pytest.mark.parametrize("solver", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("bias", [-1, 1, 10])
def test_liblinear_models_give_their_own_labels(labels, solver, bias):
    write_problem(labels)
    program("liblinear-train", "-s", solver, "-B", bias, "-c", 0.1, "train", "theirs")
    assert load("theirs").predict(read_svmlight("test")[0]).tolist() == their_labels(
        "liblinear", "theirs"
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("svm_type ranking\n", "type 'ranking'"),
        ("solver_type L2R_LR\n", "type 'L2R_LR'"),
    ],
)
def test_other_model_types_are_named(content, name):
    Path("m").write_text(content)
    with pytest.raises(ValueError, match=name):
        load("m")


LINEAR = [
    LinearSVC(),
    LinearSVC(multi_class="weston_watkins"),
    LinearSVC(multi_class="crammer_singer", class_weight={4: 0, 7: 1, 3: 1}),
    SGDSVC(loss="smooth_hinge", tol=0.5),
    make_pipeline(MaxAbsScaler(), LinearSVC()),
    make_pipeline(StandardScaler(), LinearSVC()),
    make_pipeline(StandardScaler(with_std=False), LinearSVC()),
]
KERNELS = [
    SVC(break_ties=False),
    SVC(kernel="poly", coef0=1, multi_class="ovr"),
    SVC(kernel="sigmoid", gamma=0.05, break_ties=False),
    SVC(kernel="linear", break_ties=False),
]


def fitted(estimator, X, y):
    model = clone(estimator)
    if isinstance(getattr(model, "class_weight", None), dict):
        model.class_weight = {label: w for label, w in model.class_weight.items() if label in y}
    return model.fit(X, y)


@pytest.mark.parametrize("labels", ["7, 3", "five"])
@pytest.mark.parametrize("estimator", LINEAR + KERNELS, ids=repr)
def test_exports_give_our_labels_in_their_predictors(estimator, labels):
    X, y, new = write_problem(LABELS[labels], n_unseen=0)
    model = fitted(estimator, X, y)
    for to, prefix in [("libsvm", "svm"), ("liblinear", "liblinear")][: 1 + (estimator in LINEAR)]:
        export(model, "m", to=to)
        assert their_labels(prefix, "m") == model.predict(new).tolist()
        if labels != "five":
            assert load("m").decision_function(new) == pytest.approx(
                model.decision_function(new), abs=1e-12
            )


def test_numeric_tables_fold_into_the_weights_and_probabilities_into_libsvm():
    X, y, new = write_problem([7, 3], n_unseen=0)
    model = make_pipeline(TableEncoder(), LinearSVC(probability=True)).fit(X * 3 + 1, y)
    export(model, "m", to="libsvm")
    program("svm-predict", "-b", 1, "test", "m", "out")
    assert np.loadtxt("out", skiprows=1)[:, 1] == pytest.approx(
        model.predict_proba(new)[:, 1], abs=1e-5
    )


def run_onnx(model, feeds):
    export(model, "m.onnx", to="onnx")
    onnx.checker.check_model("m.onnx", full_check=True)
    return onnxruntime.InferenceSession("m.onnx").run(None, feeds)


@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_a_threshold_travels(kind):
    X, y, new = write_problem([7, 3], n_unseen=0)
    model = kind().fit(X, y)
    before, model.threshold_ = model.predict(new), 0.6
    assert (model.predict(new) != before).any()
    export(model, "m", to="liblinear" if kind is LinearSVC else "libsvm")
    assert load("m").predict(new).tolist() == model.predict(new).tolist()
    model.set_params(probability=True, class_prior="observed").fit(X, y).threshold_ = 0.6
    label, scores, probabilities = run_onnx(model, {"X": new})
    assert label.tolist() == model.predict(new).tolist()
    assert scores == pytest.approx(model.decision_function(new), abs=1e-9)
    assert probabilities == pytest.approx(model.predict_proba(new), abs=1e-9)
    with pytest.raises(ValueError, match="beside a threshold"):
        export(model, "m", to="libsvm")


@pytest.mark.parametrize("labels", ["7, 3", "five"])
@pytest.mark.parametrize(
    "estimator", [*LINEAR, *KERNELS, SVC(), LinearSVC(multi_class="ovo")], ids=repr
)
def test_onnx_gives_our_labels_and_scores(estimator, labels):
    X, y, new = write_problem(LABELS[labels], n_unseen=0)
    model = fitted(estimator, X, y)
    label, scores = run_onnx(model, {"X": new})
    assert label.tolist() == model.predict(new).tolist()
    assert scores == pytest.approx(model.decision_function(new), abs=1e-9)


@pytest.mark.parametrize("prior", ["weighted", "observed"])
@pytest.mark.parametrize("kind", [LinearSVC, SVC])
def test_onnx_carries_a_table_string_labels_and_probabilities(kind, prior):
    svm = kind(probability=True, class_prior=prior, class_weight={"setosa": 3})
    model = make_pipeline(TableEncoder(drop=["day", "note"]), svm).fit(TABLE, NAMES)
    new = TABLE.with_columns(width=pl.Series(["WIDE", "narrow", "unseen", "", "Wide"] * 10))
    label, _, probabilities = run_onnx(
        model, {name: new[name].to_numpy()[:, None] for name in ("petal", "width")}
    )
    assert label.tolist() == model.predict(new).tolist()
    assert probabilities == pytest.approx(model.predict_proba(new), abs=1e-9)


@pytest.mark.parametrize(
    ("estimator", "to", "reason"),
    [
        (SVC(), "liblinear", "rbf kernel"),
        (LinearSVC(multi_class="ovo"), "liblinear", "one-vs-one"),
        (LinearSVC(probability=True), "liblinear", "probabilities"),
        (make_pipeline(MaxAbsScaler(), SVC()), "libsvm", "scaling"),
        (make_pipeline(TableEncoder(text=["column_1"]), LinearSVC()), "libsvm", "column_1"),
        (make_pipeline(TableEncoder(text=["column_1"]), LinearSVC()), "onnx", "text column"),
        (SVC(kernel=lambda A, B: A @ B.T), "onnx", "callable"),
    ],
)
def test_what_a_format_cannot_express_is_refused(estimator, to, reason):
    X, y, _ = write_problem(LABELS["five"])
    with pytest.raises(ValueError, match=reason):
        export(estimator.fit(X, y), "m", to=to)
    assert not Path("m").exists()


def test_text_labels_structures_and_ties_are_spoken_of():
    X, y, _ = write_problem(LABELS["five"])
    with pytest.raises(ValueError, match="integers"):
        export(LinearSVC().fit(X, y.astype(str)), "m", to="libsvm")
    with pytest.raises(ValueError, match="StructuredSVM"):
        export(StructuredSVM(), "m", to="onnx")
    with pytest.warns(UserWarning, match="votes tie"):
        export(SVC().fit(X, y), "m", to="libsvm")


def scaled(*options):
    """Scale the files as a LIBSVM user does. One feature never varies, and is dropped."""
    X, y, new = write_problem([1, 2, 3])
    dump_svmlight_file(100 * X * [1, 0, 1, 1] + [0, 5, 0, 0], y, "raw", zero_based=False)
    dump_svmlight_file(100 * new, np.ones(len(new)), "new", zero_based=False)
    Path("train").write_bytes(program("svm-scale", *options, "-s", "ranges", "raw"))
    Path("test").write_bytes(program("svm-scale", "-r", "ranges", "new"))
    return 100 * new


@pytest.mark.parametrize("limits", [[], ["-l", 0]])
@pytest.mark.parametrize("trainer", ["svm -t 2", "svm -t 0", "svm -s 2", "liblinear -B 1"])
def test_a_model_with_its_range_file_takes_raw_rows(trainer, limits, cli):
    new, (prefix, *options) = scaled(*limits), trainer.split()
    program(f"{prefix}-train", *options, "train", "m")
    expected, model = their_labels(prefix, "m"), load("m", scale="ranges")
    assert model.predict(new).tolist() == expected
    save(model, "saved")
    for command in ("predict m new --scale-file ranges", "predict saved new"):
        assert list(map(float, cli(command).column)) == expected
    assert cli("export m --scale-file ranges --to onnx --out m.onnx").status == 0
    (labels,) = onnxruntime.InferenceSession("m.onnx").run(["label"], {"X": new[:, :4].copy()})
    assert labels.tolist() == expected


def test_a_scaled_target_is_answered_in_its_own_units():
    new = scaled("-y", 0, 10)
    program("svm-train", "-s", 3, "train", "m")
    expected = 1 + np.array(their_labels("svm", "m")) / 5
    assert load("m", scale="ranges").predict(new) == pytest.approx(expected, abs=1e-4)
    program("svm-train", "train", "m")
    with pytest.raises(ValueError, match="the model is no regression"):
        load("m", scale="ranges")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("1 1:2\n", "no range file"), ("x\n-1 1\n1 3\n", "line 3"), ("x\n", "cut off")],
)
def test_a_range_file_that_is_none_is_refused(content, cause):
    Path("ranges").write_text(content)
    with pytest.raises(ValueError, match=cause):
        load(FIXTURES / "inputs" / "imported_libsvm_rbf.txt", scale="ranges")


@pytest.mark.parametrize(
    ("start", "name"),
    [
        ("SVM-light Version V6.02\n0 # kernel type\n", "SVM-light"),
        ("%YAML:1.0\n---\nopencv_ml_svm:\n   format: 3\n", "OpenCV"),
        ('<?xml version="1.0"?>\n<opencv_storage>\n', "OpenCV"),
        ('{\n  "param_dict": {"C": 4.0}', "VMAF"),
        (None, "ONNX"),
    ],
)
def test_a_model_of_another_program_is_named(start, name):
    export(LinearSVC().fit([[0], [1]], [0, 1]), "m", "onnx")
    if start:
        Path("m").write_text(start)
    with pytest.raises(ValueError, match=f"a model of {name}, which maxmargin can't read"):
        load("m")
