"""Each row meets its own label and weight, however Dask came by the frame."""

from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin import SVC, LinearSVC, LinearSVR, TableEncoder
from tests.samples import noisy

pytestmark = pytest.mark.xdist_group("cluster")

X, Y = noisy(600, 2)
FEATURES = ["a", "b"]
ROWS = pd.DataFrame(X, columns=FEATURES).assign(y=1 * Y, w=1 + Y, key=np.arange(600) % 23)


def from_parquet(frame):
    frame.to_parquet(folder := Path("parts").resolve())
    return dd.read_parquet(folder)


STEPS = {
    "shuffle": lambda frame: frame.shuffle("key", ignore_index=True),
    "set_index": lambda frame: frame.set_index("key"),
    "merge": lambda frame: frame.merge(dd.from_pandas(ROWS[["key"]][:23], 4), broadcast=False),
    "parquet": from_parquet,
}


@pytest.fixture(params=["threads", "client"])
def frame(request, in_tmp):
    if request.param == "client":
        request.getfixturevalue("client")
    return dd.from_pandas(ROWS, npartitions=4)


@pytest.mark.parametrize("step", STEPS)
def test_a_fit_and_a_score_are_those_of_the_rows_in_memory(frame, step):
    frame = STEPS[step](frame)
    model, expected = (
        LinearSVC(tol=1e-9).fit(rows[FEATURES], rows.y, rows.w) for rows in (frame, ROWS)
    )
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-3)
    assert model.score(frame[FEATURES], frame.y) == model.score(ROWS[FEATURES], ROWS.y)


def test_so_they_are_behind_an_encoder(frame):
    pipeline, frame = make_pipeline(TableEncoder(), LinearSVR(tol=1e-9)), frame.shuffle("key")
    model, expected = (clone(pipeline).fit(rows[FEATURES], rows.y) for rows in (frame, ROWS))
    assert model[-1].objective_ == pytest.approx(expected[-1].objective_)


@pytest.mark.parametrize("step", ["shuffle", "set_index", "merge"])
def test_arrays_that_would_be_shuffled_apart_are_refused_and_the_mend_works(frame, step):
    def fit(rows):
        return LinearSVC().fit(*(rows[own].to_dask_array(lengths=True) for own in (FEATURES, "y")))

    with pytest.raises(ValueError, match=r"same shuffle.*persist"):
        fit(STEPS[step](frame))
    assert fit(STEPS[step](frame).persist()).score(X, Y) > 0.8


@pytest.mark.parametrize("svm", [LinearSVC, LinearSVR, SVC])
def test_so_is_a_shuffled_column_beside_rows_that_a_step_has_computed(svm):
    pipeline, frame = make_pipeline(StandardScaler(), svm()), dd.from_pandas(ROWS, npartitions=4)
    shuffled = frame.shuffle("key")
    for method in (pipeline.fit(frame[FEATURES], frame.y).score, pipeline.fit):
        with pytest.raises(ValueError, match=r"same shuffle.*persist"):
            method(shuffled[FEATURES], shuffled.y)
