"""Kernel fits whose rows and gradients stay on the workers."""

import os
import pickle
import signal
from itertools import count

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.base import clone, is_classifier

from maxmargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from maxmargin._backends.dask import worker
from maxmargin._backends.dask.cluster import Cluster
from maxmargin._fitting.cluster import kernel
from maxmargin._solvers.smo import working_set
from tests.campaign.trial import judge
from tests.samples import measured, noisy

pytestmark = pytest.mark.xdist_group("cluster")

X, NUMBERS = measured(600, 6)
X, NUMBERS = X[order := NUMBERS.argsort()], NUMBERS[order]  # So some parts hold one class.
X, CUTS = X * (X > 0.4), (7, 0, 400, 193)
CLASSES, WEIGHTS = np.array(list("abc"))[np.digitize(NUMBERS, [-0.5, 0.5])], np.arange(600) % 4 / 2


@pytest.fixture
def in_small_sets(monkeypatch):
    monkeypatch.setattr(working_set, "_WHOLE_UP_TO", 40)
    monkeypatch.setattr(kernel, "_CANDIDATES", 60)


def assert_as_in_memory(model, rows, y, weights=None):
    assert model.converged_
    expected = clone(model).set_params(tol=1e-8).fit(rows, y, weights)
    assert model.objective_ == pytest.approx(expected.objective_, rel=model.duality_gap_ + 2e-8)
    assert not judge(model, rows, y, weights)[0]


@pytest.mark.usefixtures("in_small_sets")
@pytest.mark.parametrize(
    "model",
    [SVC(), SVC(kernel="poly", loss="squared_hinge", multi_class="ovr"), NuSVC(nu=0.3),
     SVR(fit_intercept=False), NuSVR(gamma=3), OneClassSVM(nu=0.2), SVC(probability=True),
     SVC(kernel="chi2"), SVR(kernel="laplacian", gamma=[1, 0, 0.2, 2, 0.1, 0.5])],
    ids=repr,
)  # fmt: skip
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_each_formulation_reaches_the_in_memory_optimum(model, layout, monkeypatch):
    monkeypatch.setattr(working_set, "LOCAL_FROM", 100)
    y, parts = CLASSES if is_classifier(model) else NUMBERS, da.from_array(X, chunks=(CUTS, -1))
    model = clone(model).fit(parts.map_blocks(layout), y, WEIGHTS)
    assert_as_in_memory(model, layout(X), y, WEIGHTS)
    assert (scipy.sparse.csr_array(model.support_vectors_).toarray() == X[model.support_]).all()


def test_a_class_of_no_weight_does_not_count_in_gamma():
    model = SVC(class_weight={"a": 0, "b": 1, "c": 2})
    ours = clone(model).fit(da.from_array(X, chunks=(CUTS, -1)), CLASSES)
    assert ours.gamma_ == pytest.approx(1 / (6 * X[CLASSES != "a"].var()))
    assert ours.objective_ == pytest.approx(model.fit(X, CLASSES).objective_, rel=2e-4)


def test_a_frame_on_workers_gives_an_ordinary_model(client):
    frame = pd.DataFrame(X + 1e6, columns=list("uvwxyz"))
    parts = dd.from_pandas(frame.assign(label=CLASSES), npartitions=5)
    model = SVC().fit(parts[list(frame)], parts["label"])
    assert list(model.feature_names_in_) == list(frame)
    assert model.objective_ == pytest.approx(SVC().fit(frame, CLASSES).objective_, rel=2e-4)
    assert (model.predict(parts[list(frame)]).compute() == model.predict(frame)).all()


def test_the_bytes_in_a_round_do_not_grow_with_the_rows(monkeypatch):
    def weighed(cluster, method, *arguments, original=Cluster.sum):
        answer = original(cluster, method, *arguments)
        if method.__name__ == "answer":
            sizes[-1].append(len(pickle.dumps((arguments, answer))))
        return answer

    sizes = []
    monkeypatch.setattr(Cluster, "sum", weighed)
    for n_rows in 8000, 32_000:
        sizes.append([])
        rows, y = noisy(n_rows, 5)
        SVC(tol=0.1).fit(da.from_array(rows, chunks=(2000, -1)), y)
    assert len(sizes[1]) > len(sizes[0]) > 3
    assert max(sizes[1]) < 1.1 * max(sizes[0])


@pytest.mark.usefixtures("in_small_sets")
@pytest.mark.parametrize("keeps_its_order", [True, False])
def test_a_lost_worker_costs_only_time(keeps_its_order, client, monkeypatch):
    def adopt(iterate, *arguments, original=kernel.ClusterIterate.adopt):
        if next(rounds) == 4:
            killed.append(max(client.run(lambda: len(worker._holdings) and os.getpid()).values()))
            os.kill(killed[0], signal.SIGKILL)
        return original(iterate, *arguments)

    def read(part):
        return part if keeps_its_order else np.random.default_rng(os.getpid()).permutation(part)

    rounds, killed, table = count(), [], np.column_stack([X, NUMBERS])
    monkeypatch.setattr(kernel.ClusterIterate, "adopt", adopt)
    blocks = [dask.delayed(read)(part) for part in np.split(table, 6)]
    parts = da.concatenate([da.from_delayed(block, (100, 7), float) for block in blocks])
    model = SVR().fit(parts[:, :-1], parts[:, -1])
    assert killed[0] not in client.run(os.getpid).values()
    assert model.converged_
    assert model.predict(X) == pytest.approx(SVR(tol=1e-8).fit(X, NUMBERS).predict(X), abs=0.01)


def test_a_negative_value_is_placed_among_all_the_parts():
    rows = X.copy()
    rows[500, 2] = -1
    with pytest.raises(ValueError, match=r"-1 at row 500, column 2 .* intersection kernel"):
        SVC(kernel="intersection").fit(da.from_array(rows, chunks=(CUTS, -1)), CLASSES)
