"""A device changes the time taken, never the problem or the proof."""

import math

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

from maxmargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
from maxmargin._solvers.smo import working_set
from tests import oracles
from tests.campaign.problems import problem
from tests.campaign.trial import FAULTS, judge, trial
from tests.samples import measured, seeds

pytestmark = [
    pytest.mark.usefixtures("in_working_sets"),
    pytest.mark.filterwarnings("ignore:The optimum is w = 0"),
]

X, NUMBERS = measured(400, 6)
CLASSES = np.digitize(NUMBERS, [-0.5, 0.5])
WEIGHTS = np.arange(400) % 4 / 2
WORDS = scipy.sparse.random_array((400, 600), density=0.02, format="csr", rng=0)
KERNEL_MODELS = [SVC(), NuSVC(nu=0.3), SVR(), NuSVR(), OneClassSVM(nu=0.2)]
LINEAR_MODELS = [LinearSVC(), LinearSVR(), NuSVC(kernel="linear"), SVR(kernel="linear")]


def scores(model, X):
    if hasattr(model, "decision_function_shape") and model.multi_class == "ovo":
        model.decision_function_shape = "ovo"
    return getattr(model, "decision_function", model.predict)(X)


def assert_as_on_the_cpu(template, device, X=X, y=None, can_recheck=True):
    y = y if y is not None else CLASSES if is_classifier(template) else NUMBERS
    theirs = clone(template).set_params(tol=1e-8).fit(X, y, WEIGHTS)
    ours = clone(template).set_params(device=device).fit(X, y, WEIGHTS)
    assert ours.converged_
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=ours.duality_gap_ + 2e-8)
    assert not can_recheck or not judge(ours, X, y, WEIGHTS)[0]
    on_device = scores(ours, X)
    assert on_device == pytest.approx(scores(ours.set_params(device="cpu"), X), abs=1e-9)


@pytest.mark.parametrize("model", KERNEL_MODELS + LINEAR_MODELS, ids=repr)
@pytest.mark.parametrize(
    "rows", [X, scipy.sparse.csr_array(X * (X > 0.5)), WORDS], ids=["dense", "sparse", "wide"]
)
def test_every_estimator_reaches_the_cpus_optimum(model, rows, device, counts):
    assert_as_on_the_cpu(model, device, rows)
    assert counts["downloads"] > 2
    assert bool(counts["rounds"]) == (model in KERNEL_MODELS)


@pytest.mark.parametrize("model", KERNEL_MODELS + LINEAR_MODELS[:2], ids=repr)
def test_so_it_does_in_tiles(model, device, monkeypatch):
    for name in ("_CPU_TILE", "_GPU_TILE"):
        monkeypatch.setattr(
            f"maxmargin._backends.cuda.device.{name}", 4096 if model in KERNEL_MODELS else 99
        )
    budget = {"cache_size": 0.01} if model in KERNEL_MODELS else {}
    assert_as_on_the_cpu(clone(model).set_params(**budget), device)


@pytest.fixture
def medium_precision(torch):
    torch.set_float32_matmul_precision("medium")
    yield
    assert torch.get_float32_matmul_precision() == "medium"
    torch.set_float32_matmul_precision("highest")


@pytest.mark.usefixtures("medium_precision")
@pytest.mark.parametrize("model", KERNEL_MODELS + LINEAR_MODELS[:2], ids=repr)
def test_so_it_does_after_a_program_has_traded_precision_for_speed(model, device, torch):
    with torch.autocast(device.removeprefix("torch:")):
        assert_as_on_the_cpu(model, device)


@pytest.mark.usefixtures("medium_precision")
def test_float32_products_keep_all_their_bits(device, torch):
    from maxmargin._backends.cuda import require_device

    square, found = measured(512, 512)[0].astype(np.float32), require_device(device)
    with torch.autocast(found.place.type), found.working():
        assert torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert torch.backends.mkldnn.matmul.fp32_precision == "ieee"
        product = found.download(found.upload(square) @ found.upload(square))
    assert product == pytest.approx(square.astype(float) @ square, abs=2e-4)


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (SVC(kernel="poly", coef0=1), X),
        (SVC(loss="squared_hinge", multi_class="ovr"), X),
        (SVC(loss="smooth_hinge", fit_intercept=False), X.astype(np.float32)),
        (SVC(C=math.inf, gamma=1), X),
        (SVC(gamma=0.2), X + 1e6),
        (SVC(gamma=0.2), np.vstack([100 * X[:8], X[8:]])),
        (SVC(gamma=0.2), np.where(X > 1.5, 1e4, X)),
        (SVC(gamma=1), 300 * WORDS),
        (SVR(loss="squared_epsilon_insensitive", quantile=0.8), X),
        (SVR(kernel="precomputed"), rbf_kernel(X)),
        (LinearSVC(loss="squared_hinge", intercept_scaling=2, multi_class="ovo"), X),
        (LinearSVR(fit_intercept=False, quantile=0.2), X.astype(np.float32)),
        (OneClassSVM(kernel="linear"), X + 3),
    ],
    ids=lambda value: repr(value) if hasattr(value, "fit") else "",
)
def test_each_kernel_and_loss(model, rows, device):
    assert_as_on_the_cpu(model, device, rows)


def test_a_kernel_function_stays_on_the_host(device, counts):
    assert_as_on_the_cpu(SVC(kernel=laplacian_kernel), device, can_recheck=False)
    assert not counts


def test_the_sigmoid_kernel(device):
    theirs = SVC(kernel="sigmoid", gamma=0.01, tol=1e-7).fit(X, CLASSES)
    ours = clone(theirs).set_params(device=device).fit(X, CLASSES)
    assert scores(ours, X) == pytest.approx(scores(theirs, X), abs=1e-4)


@pytest.mark.parametrize("model", [SVC(gamma=2), NuSVR(gamma=2)], ids=repr)
def test_neighbourhoods(model, device, monkeypatch):
    monkeypatch.setattr(working_set, "LOCAL_FROM", 20)
    assert_as_on_the_cpu(model, device)


def test_a_warm_start_and_probabilities(device):
    model = SVC(device=device, warm_start=True, probability=True).fit(X, CLASSES)
    theirs = SVC(C=3, probability=True).fit(X, CLASSES)
    assert model.set_params(C=3).fit(X, CLASSES).objective_ == pytest.approx(
        theirs.objective_, 2e-4
    )
    assert model.predict_proba(X) == pytest.approx(theirs.predict_proba(X), abs=0.01)


@settings(max_examples=8)
@given(seed=seeds)
def test_gaps_bound_the_distance_to_clarabels_optimum(seed, device):
    rng = np.random.default_rng(seed)
    rows, costs = rng.normal(size=(90, 3)), rng.uniform(0.1, 3, 90)
    y = rows[:, 0] + rng.normal(size=90)
    values, vectors = np.linalg.eigh(rbf_kernel(rows, gamma=0.5))
    features, signs = vectors * np.sqrt(values.clip(0)), np.where(y > 0, 1, -1)
    for model, X in ((SVC(gamma=0.5), features), (LinearSVC(loss="hinge"), rows)):
        model.set_params(device=device).fit(rows, signs, costs)
        oracles.assert_gap_bounds_the_distance(model, oracles.binary_optimum(X, signs, costs))
    for model, X in ((SVR(gamma=0.5), features), (LinearSVR(epsilon=0.1), rows)):
        model.set_params(device=device).fit(rows, y, costs)
        optimum = oracles.regression_optimum(X, y, costs, 0.1, 0.5, "epsilon_insensitive")
        oracles.assert_gap_bounds_the_distance(model, optimum)


@pytest.mark.parametrize("kind", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVR"])
def test_no_proof_is_false_on_awkward_problems(kind, device):
    for index in range(12):
        drawn = problem(1, index, [kind], most_rows=300)
        if getattr(drawn.model, "solver", None) != "coordinate":
            drawn.model.set_params(device=device, max_iter=drawn.model.max_iter or 60)
            findings, figures = trial(drawn, max_time=None)
            assert not findings & FAULTS, f"{index}: {drawn}: {figures}"


@pytest.mark.parametrize("is_for_all", [True, False])
def test_a_fit_leaves_an_inherited_precision_inherited(is_for_all, device, torch):
    parent = torch.backends if is_for_all else torch.backends.cudnn
    torch.backends.cuda.matmul.fp32_precision, parent.fp32_precision = "none", "tf32"
    SVC(device=device).fit(X, X[:, 0] > 0)
    after_the_fit, parent.fp32_precision = torch.backends.cuda.matmul.fp32_precision, "none"
    assert (after_the_fit, torch.backends.cuda.matmul.fp32_precision) == ("tf32", "none")
