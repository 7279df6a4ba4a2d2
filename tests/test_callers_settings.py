"""The caller's settings don't change our answers, and we don't change the caller's settings."""

import csv
import logging
import os
import random
import signal
import warnings

import matplotlib
import numpy as np
import polars as pl
import pytest
import sklearn
import threadpoolctl

import maxmargin
from tests.jobs.tables import buyers

pytestmark = pytest.mark.filterwarnings("ignore:.*edge of the grid")


def rows():
    words = [f"words, such as w{k % 90}" for k in range(len(buyers()))]  # They are sparse features.
    return buyers().with_columns(note=pl.Series(words), w=pl.int_range(pl.len()) % 3 + 1)


def whole_job(**options):
    rows().write_csv("t.csv")
    model = maxmargin.train("t.csv", target="buys", weight="w", text="note", out="m", **options)
    loaded = maxmargin.load("m")
    assert "buys" in model.result_.to_html()
    return [
        model.decision_function(rows()).tolist(),
        loaded.decision_function(rows()).tolist(),
        maxmargin.evaluate(model, rows()).metrics,
        maxmargin.explain(loaded, rows()).rows(),
    ]


@pytest.mark.parametrize("options", [{"tune": True}, {"kernel": "rbf", "probability": True}])
def test_scikit_learns_settings_change_no_job(in_tmp, options):
    usual = whole_job(**options)
    with sklearn.config_context(transform_output="pandas", enable_metadata_routing=True):
        assert whole_job(**options) == usual


def settings():
    return [
        csv.field_size_limit(),
        np.geterr(),
        np.random.get_state()[1].tolist(),  # noqa: NPY002
        random.getstate(),
        sklearn.get_config(),
        dict(matplotlib.rcParams),
        dict(os.environ),
        pl.Config.state(),
        list(warnings.filters),
        list(logging.getLogger().handlers),
        signal.getsignal(signal.SIGTERM),
        threadpoolctl.threadpool_info(),
    ]


def test_a_job_leaves_the_process_as_it_was(in_tmp):
    whole_job(cv=2)  # Other libraries may change things as they are imported.
    limit = csv.field_size_limit(5)
    before = settings()
    whole_job(cv=2)
    assert settings() == before
    csv.field_size_limit(limit)
