import os
import signal
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from maxmargin import SGDSVC, SVC, LinearSVC, LinearSVR, TableEncoder, load, save
from maxmargin._backends.dask import worker
from maxmargin._backends.dask.store import Store
from maxmargin._terminal import Progress
from tests.samples import measured, noisy

pytestmark = pytest.mark.xdist_group("cluster")

RNG = np.random.default_rng(0)
# Sorted by class, so that the first parts hold one class only. One part is empty.
CUTS = (7, 0, 300, 93)
Y = np.repeat(["a", "b", "c"], [100, 250, 50])
X = RNG.normal(size=(400, 6)) + (Y[:, None] == np.array(list("abcabc")))
X *= RNG.random(X.shape) < 0.4
X[:, 0] += 1000
WEIGHTS = RNG.uniform(0, 2, 400) * (np.arange(400) >= 7)


def assert_same_optimum(model, expected):
    assert model.converged_
    assert model.objective_ == pytest.approx(expected.objective_, rel=model.tol)
    lower_bound = model.objective_ * (1 - model.duality_gap_)
    assert lower_bound <= expected.objective_ * (1 + 1e-9)


@pytest.mark.parametrize(
    ("options", "is_sparse"),
    [
        ({}, False),
        ({"loss": "squared_hinge", "class_weight": "balanced"}, True),
        ({"loss": "smooth_hinge", "multi_class": "ovo", "intercept_scaling": 2.0}, False),
        ({"multi_class": "crammer_singer", "class_weight": {"a": 3}}, True),
        ({"multi_class": "weston_watkins", "fit_intercept": False, "C": 0.1}, False),
    ],
)
def test_uneven_empty_and_single_class_parts_give_the_in_memory_optimum(client, options, is_sparse):
    rows = da.from_array(X, chunks=(CUTS, 4))
    if is_sparse:
        rows = da.from_array(X, chunks=(CUTS, -1)).map_blocks(scipy.sparse.csr_matrix)
    model = LinearSVC(**options).fit(rows, da.from_array(Y, chunks=150), WEIGHTS)
    expected = clone(model).set_params(tol=1e-8).fit(X, Y, WEIGHTS)
    assert_same_optimum(model, expected)
    assert model.n_support_.sum() == pytest.approx(len(expected.support_), rel=0.05)
    assert not hasattr(model, "support_")
    assert model.decision_function(rows).compute() == pytest.approx(model.decision_function(X))
    assert (model.predict(rows).compute() == model.predict(X)).all()
    assert model.score(rows, Y, WEIGHTS) == pytest.approx(model.score(X, Y, WEIGHTS))
    assert client.run(lambda: len(worker._holdings)) == dict.fromkeys(client.nthreads(), 0)


@pytest.mark.parametrize(
    ("options", "is_sparse"),
    [
        ({}, False),
        ({"epsilon": 0.3, "quantile": 0.9}, True),
        ({"loss": "squared_epsilon_insensitive", "intercept_scaling": 2.0}, False),
    ],
)
def test_regression_reaches_the_in_memory_optimum(client, options, is_sparse):
    rows, y = da.from_array(X, chunks=(CUTS, -1)), X[:, 1] + (Y == "b") + 500
    rows = rows.map_blocks(scipy.sparse.csr_matrix) if is_sparse else rows
    model = LinearSVR(**options).fit(rows, da.from_array(y, chunks=150), WEIGHTS)
    assert_same_optimum(model, clone(model).set_params(tol=1e-8).fit(X, y, WEIGHTS))
    assert model.predict(rows).compute() == pytest.approx(model.predict(X))
    assert model.score(rows, y, WEIGHTS) == pytest.approx(model.score(X, y, WEIGHTS))


def test_tall_regression_starts_from_a_sample_and_names_a_bad_target(client):
    tall, y = measured(30_000, 5)
    rows, expected = da.from_array(tall, chunks=(7000, -1)), LinearSVR(tol=1e-8).fit(tall, y)
    assert_same_optimum(LinearSVR().fit(rows, y), expected)
    y[7003] = np.nan
    with pytest.raises(ValueError, match="partition 1: y holds NaN at row 3"):
        LinearSVR().fit(rows, y)


def test_wide_data_needs_no_gram_matrix(client):
    wide = scipy.sparse.random_array((300, 100_000), density=2e-4, rng=0, format="csr")
    y = np.arange(300) % 2
    rows = da.from_array(scipy.sparse.csr_matrix(wide), chunks=(120, -1), asarray=False)
    assert_same_optimum(LinearSVC().fit(rows, y), LinearSVC(tol=1e-8).fit(wide, y))


def test_a_frame_with_a_category_in_one_part_gives_an_ordinary_model(client, tmp_path):
    frame = pd.DataFrame({"size": X[:, 1], "kind": np.where(np.arange(400) < 9, "rare", "usual")})
    parts = dd.from_pandas(frame.assign(y=Y), npartitions=3)
    model = make_pipeline(TableEncoder(), LinearSVC()).fit(parts[["size", "kind"]], parts["y"])
    assert_same_optimum(model[-1], clone(model).fit(frame, Y)[-1])
    save(model, tmp_path / "m")
    assert (load(tmp_path / "m").predict(frame) == model.predict(parts).compute()).all()
    assert LinearSVC().fit(parts[["size"]], parts["y"]).feature_names_in_ == ["size"]


def test_a_worker_killed_in_mid_fit_costs_only_time(client, monkeypatch):
    tall, y = noisy(30_000, 5)
    expected, killed = LinearSVC(tol=1e-8).fit(tall, y), []

    def kill_once(*_):
        if not killed:
            holders = client.run(lambda: len(worker._holdings) and os.getpid())
            killed.append(max(holders.values()))
            os.kill(killed[0], signal.SIGKILL)

    monkeypatch.setattr(Progress, "watcher", lambda *_: kill_once)
    model = LinearSVC(tol=1e-6).fit(da.from_array(tall, chunks=(4000, -1)), y)
    assert killed[0] not in client.run(os.getpid).values()
    assert_same_optimum(model, expected)
    hinges = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(tall))
    assert model.objective_ == pytest.approx((model.coef_**2).sum() / 2 + hinges @ hinges)


def test_a_bad_row_names_its_partition(client):
    spoilt = X.copy()
    spoilt[310, 2] = np.nan
    with pytest.raises(ValueError, match="partition 3: X holds NaN at row 3, column 2"):
        LinearSVC().fit(da.from_array(spoilt, chunks=(CUTS, -1)), Y)


def test_without_a_client_the_parts_stay_in_this_process():
    rows, model = da.from_array(X, chunks=(CUTS, -1)), LinearSVC(warm_start=True).fit(X, Y)
    assert_same_optimum(model.set_params(C=2).fit(rows, Y), LinearSVC(C=2, tol=1e-8).fit(X, Y))
    assert not hasattr(model, "dual_coef_")
    kernel = SVC(probability=True, gamma=0.1).fit(X, Y)
    assert kernel.predict_proba(rows).compute() == pytest.approx(kernel.predict_proba(X))


@pytest.mark.parametrize(
    "estimator",
    [
        LinearSVC(C=np.inf),
        LinearSVC(solver="coordinate"),
        LinearSVC(probability=True),
        SVC(kernel="linear"),
        SVC(kernel="precomputed"),
        SGDSVC(),
    ],
    ids=repr,
)
def test_what_cannot_run_on_a_cluster_is_refused_before_any_work(estimator):
    never = da.from_array(X).map_blocks(lambda _: 1 / 0, meta=X[:0])
    with pytest.raises(ValueError, match="on a Dask cluster"):
        estimator.fit(never, Y)


def test_arrays_beyond_the_budget_keep_their_values_in_files(tmp_path, monkeypatch):
    monkeypatch.setattr("maxmargin._backends.dask.store._FILE_BYTES", 5000)
    store, arrays = Store(1000, str(tmp_path)), [RNG.random(n) for n in (100, 101, 0, 400, 900, 7)]
    kept = [store.keep(array) for array in arrays]
    kept[1] += 1
    store.rest()
    store.close()
    assert [k is a for k, a in zip(kept, arrays, strict=True)] == [1, 0, 1, 0, 0, 1]
    assert (np.concatenate(kept) == np.concatenate([arrays[0], arrays[1] + 1, *arrays[2:]])).all()


def test_only_numbers_that_run_on_across_parts_are_ids():
    frame = pd.DataFrame({"row": np.arange(90_000), "step": np.arange(90_000) % 30_000})
    summary = TableEncoder().fit(dd.from_pandas(frame, npartitions=3)).summary_
    assert summary == TableEncoder().fit(frame).summary_
    assert [role.startswith("left out") for role in summary.values()] == [True, False]


def test_a_cluster_with_no_workers_ends_the_fit(monkeypatch):
    monkeypatch.setattr("maxmargin._backends.dask.cluster._SECONDS_FOR_A_WORKER", 0.2)
    options = {"dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=0, **options), pytest.raises(ConnectionError, match="has no workers"):
        LinearSVC().fit(da.from_array(X), Y)


def test_an_adaptive_cluster_keeps_the_workers_that_hold_rows(monkeypatch):
    def ask_to_shrink(*_):
        retirable.append(cluster.sync(target))

    async def target():
        return cluster.scheduler.workers_to_close()

    X, y = noisy(300, 3)
    optimum = LinearSVC().fit(X, y).objective_
    retirable, options = [], {"dashboard_address": "127.0.0.1:0", "processes": False}
    monkeypatch.setattr(Progress, "watcher", lambda *_: ask_to_shrink)
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster, Client(cluster):
        cluster.adapt(minimum=0, maximum=1, interval="10ms")
        model = LinearSVC().fit(da.from_array(X, (100, -1)), y)
        assert retirable
        assert not any(retirable)
        deadline = time.monotonic() + 60
        while cluster.workers and time.monotonic() < deadline:
            time.sleep(0.05)
        assert not cluster.workers
    assert model.objective_ == pytest.approx(optimum, rel=2e-4)
