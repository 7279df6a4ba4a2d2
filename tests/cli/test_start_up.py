"""`predict` and `inspect` work without estimators or compiled code, and give the same answers."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from maxmargin import SVC, SVR, LinearSVC
from maxmargin._formats.estimators import CLASSES
from maxmargin._formats.kinds import KINDS
from maxmargin._jobs.predictor import Predictor

X, Y = load_iris(return_X_y=True)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("command", ["inspect m", "predict m rows.csv"])
def test_a_command_imports_nothing_heavy(cli, kernel, command):
    notes = np.array(["a short thin petal", "a petal of middling size", "a long wide petal"])[Y]
    table = pl.DataFrame(X).with_columns(notes=notes + np.arange(150).astype(str), y=Y)
    table.write_csv("rows.csv")
    assert cli(f"train rows.csv --target y --kernel {kernel} --out m").status == 0
    process = [sys.executable, "-X", "importtime", "-m", "maxmargin", *command.split()]
    log = subprocess.run(process, capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "numpy" in imported
    assert not imported & {"sklearn", "numba", "matplotlib", "pandas"}


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("model", "offset"),
    [(SVC(), 0), (SVC(), 1e6), (SVC(kernel="poly"), 0), (SVC(multi_class="ovr"), 0), (SVR(), 0)],
)
def test_cold_scores_are_those_of_the_compiled_loops(model, offset, layout):
    scorer = model.fit(layout(X + offset), Y).__model__.scorer
    rows = layout(np.tile(X, (30, 1)) + offset)
    assert scorer.outputs(rows, is_cold=True) == pytest.approx(scorer.outputs(rows), abs=1e-9)


@pytest.mark.parametrize("layout", [np.array, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "scaler", [MaxAbsScaler(), MaxAbsScaler(clip=True), StandardScaler(with_mean=False)]
)
def test_a_command_scales_as_scikit_learn_does(scaler, layout):
    pipeline = make_pipeline(scaler, LinearSVC()).fit(X, Y)
    rows = layout(3 * X - 9)
    ours, theirs = Predictor.of_estimator(pipeline).prepare(rows)[0], pipeline[0].transform(rows)
    assert abs(ours - theirs).max() == 0


def test_every_stored_kind_has_a_class():
    assert KINDS.keys() == CLASSES.keys()
