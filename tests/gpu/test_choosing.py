"""Asking for a device, going without one, and stopping a fit on one."""

import signal
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import maxmargin
from maxmargin import SVC, LinearSVC, LinearSVR, OneClassSVM, PathSearchCV
from maxmargin._backends import cuda
from tests.campaign.trial import judge
from tests.samples import measured

X, NUMBERS = measured(600, 6)
CLASSES = np.digitize(NUMBERS, [-0.7, 0, 0.7])
PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def without_torch(monkeypatch):
    monkeypatch.setattr(cuda, "find_spec", lambda name: None)


def with_gpus(count, torch, monkeypatch, is_built=True):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: is_built)


def test_the_cpu_does_not_import_pytorch():
    code = (
        "import sys, numpy as np; from maxmargin import *; X = np.eye(2000, 3); y = X[:, 0]\n"
        "PathSearchCV(SVC(), Cs=[1], gammas=[1], cv=2).fit(X, np.arange(2000) % 2).predict(X)\n"
        "LinearSVR().fit(X, y); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


@pytest.mark.usefixtures("without_torch")
@pytest.mark.parametrize(
    "model",
    [SVC(device="cuda"), OneClassSVM(device="cuda:1", kernel="linear"), LinearSVR(device="cuda"),
     PathSearchCV(SVC(device="cuda"))],
    ids=repr,
)  # fmt: skip
def test_without_pytorch_the_error_names_the_extra(model):
    with pytest.raises(ImportError, match=r'needs PyTorch.*pip install "maxmargin\[gpu\]"'):
        model.fit(X, CLASSES)


@pytest.mark.parametrize(
    ("count", "is_built", "mend"),
    [(0, False, "install a CUDA build"), (0, True, "Install NVIDIA's driver"), (2, True, "cuda:1")],
)
def test_without_that_gpu_the_error_names_the_mend(count, is_built, mend, torch, monkeypatch):
    with_gpus(count, torch, monkeypatch, is_built)
    with pytest.raises(ValueError, match=f"cuda:2.* is not on this machine.*{mend}"):
        SVC(device="cuda:2").fit(X, CLASSES)


def test_auto_takes_a_gpu_only_if_there_is_one(torch, monkeypatch):
    with_gpus(2, torch, monkeypatch)
    assert [str(cuda.require_device(n).place) for n in ("auto", "cuda:1")] == ["cuda:0", "cuda:1"]
    assert LinearSVC(device="auto", multi_class="crammer_singer").fit(X, CLASSES).converged_
    with_gpus(0, torch, monkeypatch)
    assert SVC(device="auto").fit(X, CLASSES).objective_ == SVC().fit(X, CLASSES).objective_


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:01", "CUDA", "mps", 0, None])
def test_other_names_are_refused(name):
    with pytest.raises(ValueError, match="device of SVC must be 'cpu', 'auto', 'cuda'"):
        SVC(device=name).fit(X, CLASSES)


@pytest.mark.parametrize("setting", [{"solver": "coordinate"}, {"multi_class": "weston_watkins"}])
def test_what_no_device_can_do_is_refused(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))}.* runs only on the CPU"):
        LinearSVC(device="cuda", **setting).fit(X, CLASSES)


@pytest.mark.parametrize("kind", [SVC, LinearSVC])
def test_a_model_loads_and_predicts_where_there_is_no_device(kind, device, tmp_path, request):
    model = kind(device=device).fit(X, CLASSES)
    wanted = model.decision_function(X)
    assert type(model.dual_coef_) is type(wanted) is np.ndarray
    maxmargin.save(model.set_params(device="cuda:7"), tmp_path / "m.model")
    request.getfixturevalue("without_torch")
    loaded = maxmargin.load(tmp_path / "m.model")
    assert loaded.device == "cuda:7"
    assert loaded.decision_function(X) == pytest.approx(wanted, abs=1e-9)


def test_prediction_runs_on_the_device(device, counts):
    model = SVC().fit(X, CLASSES).set_params(device=device)
    model.predict(X)
    assert counts["downloaded"] >= len(X) * len(model.intercept_)


def test_the_commands_take_a_device(cli, device, counts):
    train = f"train {PENGUINS} --target species --kernel rbf --out m.model --device"
    assert cli(train, device).status == 0
    assert counts["downloads"]
    answers = cli(f"predict m.model {PENGUINS} --device", device).column
    assert answers == cli(f"predict m.model {PENGUINS} --device cpu").column
    assert "--device must be" in cli(f"predict m.model {PENGUINS} --device gpu").err
    assert "--device cuda:99 is not on this machine" in cli(train, "cuda:99").err
    assert (
        "can't run with --scheduler"
        in cli(f"train {PENGUINS} --target sex --scheduler local --device", device).err
    )


@pytest.mark.usefixtures("in_working_sets")
class TestStopping:
    @pytest.mark.parametrize("n_jobs", [1, 3])
    def test_a_full_device_is_a_clear_error(self, n_jobs, device, torch, monkeypatch):
        def fail(*_):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

        monkeypatch.setattr("maxmargin._backends.cuda.rounds._with_top", fail)
        before, model = threading.enumerate(), SVC(n_jobs=n_jobs).fit(X[:, :2], CLASSES > 1)
        answers = model.predict(X[:, :2])
        with pytest.raises(MemoryError, match=r"has run out of memory.*lower cache_size"):
            model.set_params(device=device).fit(X, CLASSES)
        assert (model.predict(X[:, :2]) == answers).all()
        assert threading.enumerate() == before

    @pytest.mark.parametrize("n_jobs", [1, 3])
    def test_ctrl_c_ends_every_thread(self, n_jobs, device, monkeypatch):
        from maxmargin._backends.cuda import rounds

        def with_top(*arguments, original=rounds._with_top):
            if next(calls) == 3:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            return original(*arguments)

        calls, before = count(), threading.enumerate()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
        monkeypatch.setattr(rounds, "_with_top", with_top)
        model = SVC(device=device, n_jobs=n_jobs)
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, CLASSES)
        assert threading.enumerate() == before
        assert not hasattr(model, "intercept_")
        assert model.fit(X, CLASSES).converged_

    @pytest.mark.parametrize(
        "model", [SVC(n_jobs=1), SVC(n_jobs=3), LinearSVC(loss="hinge", C=9)], ids=repr
    )
    @pytest.mark.parametrize("max_time", [0.05, 0.1])
    def test_max_time_leaves_a_true_gap(self, model, max_time, device, monkeypatch):
        ticks = count()
        monkeypatch.setattr("maxmargin._clock._state", (0.0, np.inf))
        monkeypatch.setattr(time, "perf_counter", lambda: next(ticks) / 100)
        with pytest.warns(ConvergenceWarning, match="reached max_time"):
            model.set_params(device=device, max_time=max_time).fit(X, CLASSES)
        assert not judge(model, X, CLASSES)[0]

    def test_progress_is_shown(self, device, capsys):
        SVC(device=device, verbose=True, n_jobs=3).fit(X, CLASSES)
        assert "device_smo" in capsys.readouterr().err
