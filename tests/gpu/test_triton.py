"""Triton's kernels: on a GPU if there is one, and else in the interpreter."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import pairwise_kernels

from maxmargin import SVC, SVR, NuSVC
from maxmargin._backends.cpu.smo import Multipliers, Whole
from maxmargin._backends.cuda import require_device
from maxmargin._backends.iterates.gradients import Subset
from maxmargin._kernels import Kernel
from maxmargin._solvers.smo.block import pairwise_steps
from maxmargin._threads import Threads
from tests.campaign.trial import judge
from tests.kernel_oracles import OWN_FIELDS, kernel_matrix
from tests.samples import measured

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The interpreter's NumPy's.

X, NUMBERS = measured(150, 6)
WIDE = measured(150, 140)[0]
WORDS = scipy.sparse.random_array((150, 600), density=0.02, format="csr", rng=0)
SHARED_BYTES = {"80": 163 * 1024, "89": 99 * 1024, "90": 227 * 1024}  # for one program


def matrix_of(kernel, rows, name):
    from maxmargin._backends.cuda.kernel import DeviceKernel
    from maxmargin._backends.cuda.resident import Resident

    rows = Resident(rows, require_device(name))
    points = rows.points(is_centred=kernel.formula.is_stationary)
    return DeviceKernel(kernel, rows, points, points)


@pytest.mark.parametrize(
    ("kernel", "dtype"),
    [(Kernel("rbf", 0.02), np.float32), (Kernel("rbf", 0.02), np.float64),
     (Kernel("poly", 0.1, 5, 0.3), np.float64), (Kernel("sigmoid", 0.1, 3, -0.3), np.float64)],
    ids=["float32", "float64", "poly", "sigmoid"],
)  # fmt: skip
@pytest.mark.parametrize(
    "rows", [X + 3, WIDE.astype(np.float16), WORDS], ids=["narrow", "wide", "sparse"]
)
def test_blocks_and_products_match_scikit_learns(kernel, dtype, rows, triton_device):
    settings = {"gamma": kernel.gamma, "degree": kernel.degree, "coef0": kernel.coef0}
    whole = pairwise_kernels(
        rows.astype(float), None, kernel.function, filter_params=True, **settings
    )
    matrix, own, columns = matrix_of(kernel, rows, triton_device), np.arange(70, 140), np.arange(99)
    coefs, wanted = NUMBERS[:99] * (columns % 3 > 0), whole[own][:, columns]
    error = 30 * np.finfo(dtype).eps * np.abs(wanted).max()
    assert matrix.is_fused
    assert matrix.block(own, columns, dtype) == pytest.approx(wanted, rel=0, abs=error)
    found = matrix.product(own, columns, coefs, dtype, Threads())
    assert found == pytest.approx(wanted @ coefs, rel=0, abs=10 * error)


@pytest.mark.parametrize("name", OWN_FIELDS)
@pytest.mark.parametrize("rows", [X * (X > 0.3), WORDS.toarray()], ids=["dense", "sparse"])
def test_each_measure_and_link_is_the_textbooks(name, rows, triton_device):
    rows = np.vstack(
        [0 * rows[:2], rows[2:] * (np.sign(NUMBERS[2:, None]) if name == "laplacian" else 1)]
    )
    stored = rows if rows.shape[1] < 10 else scipy.sparse.csr_array(rows)
    matrix, own = matrix_of(Kernel(name, 0.2), stored, triton_device), np.arange(60)
    wanted = kernel_matrix(name, rows[own], rows[own], 0.2)
    assert matrix.block(own, own, np.float64) == pytest.approx(wanted, rel=0, abs=1e-13)


def test_rows_that_are_far_apart_lose_no_digits(triton_device):
    rows, everyone = np.where(X > 1.5, 1e5, X), np.arange(len(X))
    wanted = np.exp(-0.2 * np.square(rows[:, None] - rows).sum(axis=2))
    matrix = matrix_of(Kernel("rbf", 0.2), rows, triton_device)
    assert matrix.block(everyone, everyone, np.float64) == pytest.approx(wanted, rel=0, abs=1e-15)


def test_a_sharp_kernel_skips_only_what_is_negligible(triton_device, monkeypatch):
    from maxmargin._backends.cuda import products

    def near(tiling, original=products._near):
        shares.append(float((marks := original(tiling)).double().mean()))
        return marks

    shares, rng = [], np.random.default_rng(0)
    rows, coefs, everyone = rng.random((520, 2)), rng.normal(size=520), np.arange(520)
    monkeypatch.setattr(products, "_near", near)
    matrix = matrix_of(Kernel("rbf", 2000), rows, triton_device)
    matrix.products = replace(matrix.products, is_sharp=True)
    wanted = np.exp(-2000 * np.square(rows[:, None] - rows).sum(axis=2)) @ coefs
    found = matrix.product(everyone, everyone, coefs, np.float64, Threads())
    assert found == pytest.approx(wanted, rel=0, abs=1e-11)
    assert max(shares) < 0.7


@pytest.mark.parametrize("n_groups", [1, 2])
@pytest.mark.parametrize("module", ["fused", "unfused"])
def test_pairwise_steps_reach_the_cpus_optimum(n_groups, module, triton_device):
    from maxmargin._backends import cuda
    from maxmargin._backends.cuda.tiling import Sets

    block, signs = pairwise_kernels(X[:64], metric="rbf"), np.sign(NUMBERS[:64])
    bounds, edges = (np.minimum(signs, 0), np.maximum(signs, 0)), np.arange(0, 65, 64 // n_groups)
    state = Multipliers(np.zeros(64), signs + X[:64, 5] / 10, *bounds, np.zeros(64))
    found = require_device(triton_device)
    terms = block, state.gradient, *bounds, np.arange(64) // edges[1]
    floors = found.upload(np.zeros(1))
    sets = Sets(*(found.upload(own[None]) for own in terms), n_groups, 1e-6, floors, 500)
    change, n_steps = getattr(cuda, module).pairwise_steps(sets, found.download)
    on_the_cpu = pairwise_steps(Whole(block), Subset(state, edges, True), 1e-6, 0.0, 500)
    assert int(n_steps) == pytest.approx(on_the_cpu, rel=0.3)
    assert found.download(change[0]) == pytest.approx(state.coefs, abs=1e-4)


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.parametrize(
    "model", [SVC(C=0.1), NuSVC(nu=0.8), SVR(C=0.03, fit_intercept=False)], ids=repr
)
def test_a_fit_is_proven_with_under_one_wait_a_round(model, triton_device, counts):
    rows, y = X[:80], np.sign(NUMBERS[:80])
    model = clone(model).set_params(tol=0.01, device=triton_device, max_iter=1).fit(rows, y)
    assert model.solver_ == ("device_smo",)
    assert model.converged_
    assert counts["waits"] < counts["rounds"]
    assert not judge(model.set_params(device="cpu"), rows, y)[0]


@pytest.mark.skipif(not find_spec("triton"), reason="There is no Triton.")
def test_each_kernel_compiles_within_the_shared_memory_of_each_gpu(torch):
    settings = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, "-m", "tests.gpu.compile_kernels"]
    found = json.loads(subprocess.check_output(command, env=settings))
    for capability, limit in SHARED_BYTES.items():
        assert len(found[capability]) == 12
        assert 0 < max(found[capability]) <= limit


@pytest.mark.usefixtures("in_working_sets")
def test_one_launch_serves_problems_of_several_sizes(triton_device, counts):
    classes = np.digitize(NUMBERS[:110], [-1, 0.3])
    model = SVC(C=0.1, tol=0.01, device=triton_device).fit(X[:110], classes)
    assert counts["problems"] == 3 * counts["batches"]
    assert model.converged_
    assert not judge(model.set_params(device="cpu"), X[:110], classes)[0]
