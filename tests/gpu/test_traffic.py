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
from maxmargin._solvers.smo.rounds import Smo
from tests.samples import measured, noisy

X, NUMBERS = measured(600, 6)
CLASSES = np.digitize(NUMBERS, [-0.7, 0, 0.7])
SIGNS, TWO_CS = np.where(NUMBERS < 1, 1, -1), {"Cs": [1, 2], "gammas": [0.1]}
WORDS = scipy.sparse.random_array((600, 200), density=0.02, format="csr", rng=0)


@pytest.mark.parametrize("n_rows", [2000, 4000])
@pytest.mark.parametrize("cache_size", [1000, 6, 1], ids=["all kept", "some kept", "tiles"])
def test_a_working_set_takes_a_few_round_trips(n_rows, cache_size, device, counts, monkeypatch):
    def advance(solver, original=Smo.advance):
        before = counts.copy()
        is_due = original(solver)
        rounds.append(counts - before)
        return is_due

    rounds = []
    monkeypatch.setattr(Smo, "advance", advance)
    SVC(device=device, cache_size=cache_size).fit(*noisy(n_rows, 10))
    assert len(rounds) > 5
    assert {each["downloads"] for each in rounds} == {2}  # the block, and the ranked gradient
    assert max(each["uploads"] for each in rounds) <= 11
    assert np.median([each["uploads"] for each in rounds]) <= 7


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.parametrize("model", [SVC(gamma=2), NuSVR(cache_size=2), LinearSVC()], ids=repr)
@pytest.mark.parametrize("rows", [X, 1e3 * X, WORDS], ids=["dense", "far apart", "sparse"])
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

    monkeypatch.setattr(working_set, "_LOCAL_FROM", 20)
    monkeypatch.setattr(working_set, "_SIZE", 100)
    model = clone(model).set_params(device="torch:cpu", n_jobs=1, tol=0.01)
    with torch.device("meta"), Crossings(), Waits():
        model.fit(rows, CLASSES > 1).predict(rows)
    assert counts["in"] == counts["uploads"] > 0
    assert counts["out"] == counts["downloads"] > 0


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

    storages, sizes, (rows, y) = weakref.WeakSet(), [], noisy(4000, 10)
    gc.disable()
    try:
        with Memory():
            model = SVC(device=device, cache_size=8, n_jobs=1).fit(rows, y)
    finally:
        gc.enable()
    blocks, vectors = 3 * 800**2 * 4, 40 * len(y) * 8
    assert 4 * 2**20 < max(sizes) < 8 * 2**20 + rows.nbytes + blocks + vectors
    assert len(model.support_) * len(y) * 4 > max(sizes)
    assert not storages


@pytest.mark.usefixtures("in_working_sets")
@pytest.mark.filterwarnings("ignore:The best")
class TestProblemsAdvanceTogether:
    def test_class_pairs(self, device, counts):
        model = SVC(device=device, n_jobs=6).fit(X, CLASSES)
        assert counts["steps"] == model.n_iter_.sum()
        assert counts["meetings"] == model.n_iter_.max()
        assert (clone(model).fit(X, CLASSES).dual_coef_ == model.dual_coef_).all()

    def test_more_pairs_than_threads(self, device, counts):
        model = SVC(device=device, n_jobs=2).fit(X, CLASSES)
        assert counts["meetings"] < 0.7 * counts["steps"]
        assert (clone(model).fit(X, CLASSES).dual_coef_ == model.dual_coef_).all()

    def test_folds_and_values_of_C_compute_each_kernel_row_once(self, device, counts, monkeypatch):
        from maxmargin._backends.cuda.cache import KernelCache

        def keep(cache, *arguments, original=KernelCache._keep):
            before = counts["values"]
            kept = original(cache, *arguments)
            counts["kept"] += counts["values"] - before
            return kept

        monkeypatch.setattr(KernelCache, "_keep", keep)
        grid = {"Cs": [0.5, 1, 2], "gammas": [0.1], "cv": 3, "refit": False, "n_jobs": 9}
        PathSearchCV(SVC(device=device), scoring="roc_auc", **grid).fit(X, CLASSES > 1)
        assert counts["steps"] > 5 * counts["meetings"]
        assert 0 < counts["kept"] <= len(X) ** 2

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
