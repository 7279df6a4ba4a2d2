"""Columns are found by name, or their order is refused, in every kind of table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import maxmargin
from maxmargin import SVC, LinearSVC, PathSearchCV, StructuredSVM, TableEncoder
from maxmargin.structures import Multiclass
from tests.samples import noisy

pytestmark = pytest.mark.filterwarnings("ignore:.*edge of the grid")
X, Y = noisy(80, 2)
ROWS = pd.DataFrame(X, columns=["a", "b"])
SWAPPED = ROWS[["b", "a"]]
every_table = pytest.mark.parametrize(
    "table", [pd.DataFrame, pl.from_pandas, pa.table, pa.record_batch], ids=lambda f: f.__name__
)


@every_table
def test_an_encoder_finds_columns_by_name(table):
    pipeline = make_pipeline(TableEncoder(), LinearSVC())
    for model in (pipeline, PathSearchCV(pipeline, Cs=[1.0], cv=2)):
        expected = clone(model).fit(ROWS, Y).decision_function(ROWS)
        assert model.fit(table(ROWS), Y).decision_function(table(SWAPPED)) == pytest.approx(
            expected
        )


@every_table
def test_a_job_finds_columns_by_name(table):
    model = maxmargin.train(table(ROWS.assign(y=Y)), target="y")
    metrics = maxmargin.evaluate(model, table(SWAPPED.assign(y=Y))).metrics
    assert metrics["accuracy"] == np.mean(model.predict(ROWS) == Y) > 0.8
    assert maxmargin.explain(model, table(SWAPPED)).equals(maxmargin.explain(model, ROWS))


@every_table
@pytest.mark.parametrize("model", [LinearSVC(), SVC(), StructuredSVM(Multiclass())], ids=repr)
def test_an_estimator_refuses_another_order(table, model):
    with pytest.raises(ValueError, match="order"):
        clone(model).fit(table(ROWS), Y).predict(table(SWAPPED))


def test_so_it_does_on_dask():
    frame = dd.from_pandas(ROWS.assign(y=Y), npartitions=2)
    model = LinearSVC().fit(frame[["a", "b"]], frame["y"])
    with pytest.raises(ValueError, match="order"):
        model.predict(frame[["b", "a"]]).compute()


@every_table
def test_a_column_of_text_is_named(table):
    with pytest.raises(ValueError, match="column 'c' holds text, such as 'red'"):
        LinearSVC().fit(table(ROWS.assign(c="red")), Y)
