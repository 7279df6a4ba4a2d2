"""Exported headers, compiled and asked for the model's own answers."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler

import maxmargin
from maxmargin import SVC, SVR, LinearSVC, export
from maxmargin._arrays import as_dense
from tests.formats.models import CODES, MODELS, NAMES, X, fitted
from tests.kernel_oracles import OWN_FIELDS

pytestmark = [
    pytest.mark.usefixtures("in_tmp"),
    pytest.mark.skipif(not shutil.which("gcc"), reason="gcc is not installed"),
]
GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Wdouble-promotion", "-pedantic", "-Werror"]
WITHOUT = "precomputed", "table", "search", "texts", "spelt_table", "regression", "multiclass_costs"
WITHOUT += "number_steps", "column_steps"
KINDS = [name for name in MODELS if name not in WITHOUT and not name.startswith("chain")]


class Compiled:
    def __init__(self, model, dtype="float64"):
        export(model, "m.h", to="c", dtype=dtype)
        # The functions are static, so it takes their addresses to call them.
        names = "predict", "scores", "probabilities", "class_name", "input_name"
        own = [name for name in names if f"m_{name}(" in Path("m.h").read_text()]
        lines = [f"void (*{name})(void) = (void (*)(void))m_{name};" for name in own]
        lines += ['#include "m.h"', "int n_scores = m_N_SCORES;"]
        Path("m.c").write_text("\n".join(['#include "m.h"', *lines, ""]))
        library = Path(f"m{len(list(Path().glob('*.so')))}.so").resolve()
        subprocess.run([*GCC, "-O1", "-shared", "-fPIC", "m.c", "-o", library, "-lm"], check=True)
        self._library, self._dtype = ctypes.CDLL(str(library)), np.dtype(dtype)
        self.real = np.ctypeslib.as_ctypes_type(self._dtype)
        self.n_scores = ctypes.c_int.in_dll(self._library, "n_scores").value

    def function(self, name, result=None):
        return ctypes.CFUNCTYPE(result)(ctypes.c_void_p.in_dll(self._library, name).value)

    def returned(self, name, result, rows):
        return np.array([self.function(name, result)(x.ctypes) for x in self._rows(rows)])

    def written(self, name, width, rows, dtype=None):
        out = np.zeros((len(rows := self._rows(rows)), width), dtype or self._dtype)
        for x, own in zip(rows, out, strict=True):
            self.function(name)(x.ctypes, own.ctypes)
        return out

    def text(self, name, position):
        return self.function(name, ctypes.c_char_p)(position).decode()

    def _rows(self, rows):
        return np.ascontiguousarray(as_dense(rows), self._dtype)


def assert_same_answers(model, rows, dtype="float64"):
    compiled, error = Compiled(model, dtype), 1e-9 if dtype == "float64" else 2e-3
    answers = as_dense(model.predict(rows))
    if not hasattr(model, "decision_function") or (
        answers.dtype.kind == "f" and not is_classifier(model)
    ):
        assert compiled.returned("predict", compiled.real, rows) == pytest.approx(
            answers, rel=error, abs=error
        )
        return
    if getattr(model, "decision_function_shape", "ovr") == "ovr":
        expected = model.decision_function(rows).reshape(len(answers), -1)
        assert compiled.written("scores", compiled.n_scores, rows) == pytest.approx(
            expected, abs=error
        )
    if answers.ndim == 2:
        assert (compiled.written("predict", answers.shape[1], rows, np.intc) == answers).all()
    elif is_classifier(model):
        codes = compiled.returned("predict", ctypes.c_int, rows)
        assert [compiled.text("class_name", int(code)) for code in codes] == list(map(str, answers))
    else:
        assert (compiled.returned("predict", ctypes.c_int, rows) == answers).all()
    if hasattr(model, "predict_proba"):
        expected = model.predict_proba(rows)
        found = compiled.written("probabilities", expected.shape[1], rows)
        assert found == pytest.approx(expected, abs=error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", KINDS)
def test_each_kind_of_model_gives_its_own_answers(name):
    rows = MODELS[name][1]
    assert_same_answers(fitted(name), rows * 1.01)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    "shape",
    [*({"kernel": name} for name in OWN_FIELDS),
     {"kernel": "poly", "degree": 2, "coef0": -0.5},
     {"kernel": "laplacian", "gamma": [1, 0, 2, 0.1]}, {"gamma": [1, 0, 2, 3], "max_support": 7}],
    ids=str,
)  # fmt: skip
def test_each_kernel_does_in_each_precision(shape, dtype):
    model = make_pipeline(RobustScaler(with_centering=False), SVC(probability=True, **shape))
    assert_same_answers(model.fit(X, NAMES), np.vstack([X * 1.01, np.zeros(4)]), dtype)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [{"target": "y", "min_recall": 0.99, "probability": True},
     {"target": "d", "ranks": True, "transform": "log", "drop": ["y"]},
     {"target": "d", "floor": True, "transform": "sqrt", "drop": ["y"]},
     {"task": "anomaly", "drop": ["y"]}],
    ids=str,
)  # fmt: skip
def test_a_jobs_table_of_numbers_is_prepared_as_in_training(options):
    columns = dict(zip("abcd", X.T, strict=True)) | {"y": CODES == 1}
    columns |= {"a": np.where(X[:, 0] == 5, np.nan, X[:, 0]), "b": np.append(X[1:, 1], 900)}
    model = maxmargin.train(table := pl.DataFrame(columns), **options)
    names = [Compiled(model).text("input_name", k) for k in range(4)]
    assert_same_answers(model, table.select(filter(None, names)) * 1.01)


@pytest.mark.parametrize("to", ["libsvm", "liblinear"])
@pytest.mark.parametrize("y", [CODES, CODES == 1])
def test_an_imported_model_keeps_its_answers(to, y):
    export((SVC(break_ties=False) if to == "libsvm" else LinearSVC()).fit(X, y), "m", to=to)
    assert_same_answers(maxmargin.load("m"), X)


@pytest.mark.parametrize("stem", ["2 fast*", "int", "模型", "_"])
def test_names_stay_text(stem):
    labels = np.array(['"; int x; /*', "a\\\n??/", "*/ é7"])
    model = LinearSVC().fit(pl.DataFrame(X, ["*/", "\0", "#x", "%s"]), labels[CODES])
    export(model, f"{stem}.h", to="c")
    subprocess.run([*GCC, "-fsyntax-only", "-xc", f"{stem}.h"], check=True)
    assert Path(f"{stem}.h").read_text().isascii()
    assert [Compiled(model).text("class_name", k) for k in range(3)] == sorted(labels)


def test_a_row_that_the_model_would_refuse_gets_no_class():
    compiled, rows = Compiled(SVC(kernel="chi2").fit(X, CODES)), [[1, 1, 1, -1], [1, np.nan, 1, 1]]
    assert compiled.returned("predict", ctypes.c_int, np.array(rows)).tolist() == [-1, -1]
    assert np.isnan(compiled.written("scores", 3, np.array(rows))).all()


def test_a_model_with_no_vectors_is_a_constant():
    with pytest.warns(UserWarning, match="epsilon"):
        assert_same_answers(SVR(epsilon=9).fit(X, X[:, 0]), X)


def test_what_float32_would_spoil_is_told():
    with pytest.warns(UserWarning, match="In float32, scores may be off"):
        export(SVR(C=1e7, gamma=1e-3).fit(X[:, 1:], X[:, 0]), "m.h", to="c", dtype="float32")
    with pytest.raises(ValueError, match="overflow float32"):
        export(SVR(kernel="laplacian").fit(X * 1e50, CODES), "m.h", to="c", dtype=np.float32)
    with pytest.raises(ValueError, match="For libsvm, dtype must be float64"):
        export(SVC().fit(X, CODES), "m", to="libsvm", dtype="float32")


def test_other_steps_are_refused():
    with pytest.raises(ValueError, match=r"can't express a PCA\. Export to onnx"):
        export(make_pipeline(PCA(), SVC()).fit(X, CODES), "m.h", to="c")
    with pytest.raises(ValueError, match='the category column "width"'):
        export(fitted("regression"), "m.h", to="c")


def test_the_command_writes_a_header(cli):
    maxmargin.save(fitted("rbf_ovo"), "m")
    assert cli("export m --to c --dtype float32 --out iris.h").status == 0
    assert "int iris_predict(const float *x)" in Path("iris.h").read_text()
