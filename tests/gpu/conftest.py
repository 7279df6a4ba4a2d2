"""Each test runs on CPU tensors, and again on a GPU where there is one."""

import os
import shutil
from collections import Counter

import pytest

from maxmargin._solvers import costs

if not shutil.which("nvidia-smi"):
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it as it is imported, as by PyTorch.


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["torch:cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("There is no GPU.")
    return request.param


@pytest.fixture
def triton_device(torch, monkeypatch):
    """A GPU, or else CPU tensors under Triton's interpreter."""
    if torch.cuda.is_available():
        return "cuda"
    pytest.importorskip("triton")
    from maxmargin._backends.cuda import fused

    monkeypatch.setattr("maxmargin._backends.cuda.device._fused", lambda place: fused)
    return "torch:cpu"


@pytest.fixture
def in_working_sets(torch, monkeypatch, without_batches):
    """Have even a few rows take the way of many, so that the device takes each round."""
    monkeypatch.setattr("maxmargin._backends.cuda.rounds._SIZE", 64)
    monkeypatch.setattr("maxmargin._backends.cuda.rounds.steps_per_set", lambda size: 2 * size)
    monkeypatch.setattr(costs, "_UNFUSED_STEP", costs._FUSED_STEP)


@pytest.fixture
def counts(torch, monkeypatch):
    """Count the copies each way, the host's waits, and the batches with their rounds."""
    from maxmargin._backends.cuda.device import Device
    from maxmargin._backends.cuda.rounds import _Batch

    counts = Counter()

    def count(owner, name, **measures):
        def counted(*arguments, original=getattr(owner, name)):  # noqa: B008
            result = original(*arguments)
            counts.update({key: measure(result) for key, measure in measures.items()})
            return result

        monkeypatch.setattr(owner, name, counted)

    def once(_):
        return 1

    count(Device, "upload", uploads=once)
    count(Device, "download", downloads=once, waits=once, downloaded=lambda found: found.size)
    count(Device, "wait", waits=once)
    count(_Batch, "run", batches=once, problems=len, rounds=lambda found: found[0].n_rounds)
    return counts
