"""What CPU tensors would forgive and a GPU would not: waits, stray copies and memory."""

import gc
import weakref

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from maxmargin import SVC, LinearSVC, NuSVR, OneClassSVM, PathSearchCV
from maxmargin._estimators.pipelines import final_step
from maxmargin._solvers.smo import working_set
from tests.samples import measured, noisy

X, NUMBERS = measured(600, 6)
CLASSES = np.digitize(NUMBERS, [-0.7, 0, 0.7])
SIGNS, TWO_CS = np.where(NUMBERS < 1, 1, -1), {"Cs": [1, 2], "gammas": [0.1]}
WORDS = scipy.sparse.random_array((600, 200), density=0.02, format="csr", rng=0)


def test_linear_classes_share_their_waits(device, counts):
    def waits(n_classes):
        counts.clear()
        model = LinearSVC(device=device).fit(rows, np.arange(len(rows)) % n_classes)
        assert model.solver_ == ("device_newton",)
        return counts["waits"]

    rows = noisy(2000, 30)[0]
    assert waits(60) < 2 * waits(3)


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.parametrize("model", [SVC(gamma=2), NuSVR(cache_size=2), LinearSVC()], ids=repr)
@pytest.mark.parametrize("rows", [X, 1e3 * X, WORDS], ids=["dense", "far apart", "sparse"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_nothing_else_crosses_or_waits(model, rows, torch, counts, monkeypatch):
    """A tensor that is made without a device lands on `meta`, where no value can be read."""
    from torch.overrides import TorchFunctionMode
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    class Crossings(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            counts["in"] += any(isinstance(leaf, np.ndarray) for leaf in tree_leaves(args))
            counts["out"] += function.__name__ in ("numpy", "tolist", "__array__", "cpu")
            return function(*args, **kwargs or {})

    class Waits(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            is_sized = "output_size" in (kwargs or {})
            if function.overloadpacket.__name__.startswith("index"):
                assert all(getattr(a, "dtype", None) != torch.bool for a in tree_leaves(args))
            elif not is_sized and function.overloadpacket.__name__ != "pad_sequence":
                assert torch.Tag.dynamic_output_shape not in function.tags, function
            assert torch.Tag.data_dependent_output not in function.tags, function
            return function(*args, **kwargs or {})

    monkeypatch.setattr(working_set, "LOCAL_FROM", 20)
    monkeypatch.setattr("maxmargin._backends.cuda.rounds.steps_per_set", lambda size: 4)
    monkeypatch.setattr("maxmargin._solvers.smo.on_device.DeviceSmo.overruns", lambda *_: False)
    model = clone(model).set_params(device="torch:cpu", n_jobs=1, max_iter=2)
    with torch.device("meta"), Crossings(), Waits():
        model.fit(rows, CLASSES > 1).predict(rows)
    assert counts["in"] == counts["uploads"] > 0
    assert counts["out"] == counts["downloads"] > 0


@pytest.mark.usefixtures("in_working_sets")
def test_the_budget_holds_and_is_given_back(device, torch):
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    class Memory(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            for tensor in filter(torch.is_tensor, tree_leaves(result)):
                storages.add(tensor.untyped_storage())
            sizes.append(sum(storage.nbytes() for storage in storages))
            return result

    storages, sizes, (rows, y) = weakref.WeakSet(), [], noisy(1500, 10)
    gc.disable()
    try:
        with Memory():
            model = SVC(device=device, cache_size=1, tol=0.5).fit(rows, y)
    finally:
        gc.enable()
    assert max(sizes) < 2**20 + 2 * rows.nbytes + 30 * len(y) * 8
    assert len(model.support_) * len(y) * 4 > max(sizes)
    assert not storages


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.filterwarnings("ignore:The best")
class TestProblemsAdvanceTogether:
    @pytest.mark.parametrize("n_jobs", [1, 3])
    def test_class_pairs(self, n_jobs, device, counts):
        model = SVC(device=device, n_jobs=n_jobs).fit(X, CLASSES)
        assert counts["problems"] == model.n_iter_.sum()
        assert counts["batches"] < counts["problems"] / 3
        assert (clone(model).fit(X, CLASSES).dual_coef_ == model.dual_coef_).all()

    def test_more_pairs_than_lanes(self, device, counts, monkeypatch):
        monkeypatch.setattr("maxmargin._backends.cuda.lockstep._MOST_LANES", 2)
        model = SVC(device=device, C=0.1).fit(X, CLASSES)
        assert 0.5 <= counts["batches"] / counts["problems"] < 0.8
        assert (clone(model).fit(X, CLASSES).dual_coef_ == model.dual_coef_).all()

    def test_folds_and_grid_points(self, device, counts):
        grid = {"Cs": [0.5, 1, 2], "gammas": [0.1, 0.2], "cv": 3, "refit": False}
        PathSearchCV(SVC(device=device), scoring="roc_auc", **grid).fit(X, CLASSES > 1)
        assert counts["problems"] > 8 * counts["batches"]

    @pytest.mark.parametrize(
        ("model", "y", "grid"),
        [
            (SVC(class_weight="balanced"), CLASSES, {"Cs": [4, 0.5, 1], "gammas": [0.1, 0.3]}),
            (SVC(probability=True), CLASSES > 1, {**TWO_CS, "scoring": "neg_log_loss"}),
            (make_pipeline(StandardScaler(), SVC()), CLASSES, TWO_CS),
            (SVC(kernel="precomputed"), CLASSES, {"Cs": [1, 2]}),
            (NuSVR(), NUMBERS, {**TWO_CS, "nus": [0.3, 0.6]}),
            (OneClassSVM(), SIGNS, {"nus": [0.1, 0.3], "gammas": [0.1], "scoring": "roc_auc"}),
            (LinearSVC(), CLASSES, {"Cs": [0.1, 1]}),
        ],
        ids=lambda value: type(value).__name__,
    )  # fmt: skip
    def test_a_search_scores_as_on_the_cpu(self, model, y, grid, device):
        rows = np.exp(X @ X.T / 9) if getattr(model, "kernel", None) == "precomputed" else X
        theirs = PathSearchCV(model, cv=KFold(2), n_jobs=4, refit=False, **grid)
        ours = clone(theirs)
        final_step(ours.estimator).device = device
        weights = 1 + np.arange(600) % 2 if final_step(model) is model else None
        theirs.fit(rows, y, weights)
        ours.fit(rows, y, weights)
        for split in ("split0_test_score", "split1_test_score"):
            assert ours.cv_results_[split] == pytest.approx(theirs.cv_results_[split], abs=0.008)
