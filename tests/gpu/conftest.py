"""Each test runs on CPU tensors, and again on a GPU where there is one."""

from collections import Counter

import pytest

from maxmargin._solvers.smo import working_set


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(params=["torch:cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, torch):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("There is no GPU.")
    return request.param


@pytest.fixture
def in_working_sets(monkeypatch, without_batches):
    """Have even a few rows take the way of many, so that the device does each round's work."""
    monkeypatch.setattr(working_set, "_WHOLE_UP_TO", 40)


@pytest.fixture
def counts(torch, monkeypatch):
    """Count the copies each way, the kernel values computed, the steps and their meetings."""
    from maxmargin._backends.cuda import gradients, kernel
    from maxmargin._backends.cuda.device import Device

    counts = Counter()

    def count(owner, name, **measures):
        def counted(*arguments, original=getattr(owner, name)):  # noqa: B008
            result = original(*arguments)
            counts.update({key: measure(result) for key, measure in measures.items()})
            return result

        monkeypatch.setattr(owner, name, counted)

    count(Device, "upload", uploads=lambda _: 1)
    count(Device, "download", downloads=lambda _: 1)
    count(kernel._Formula, "tile", values=torch.numel)
    count(gradients, "_score_changes", steps=len, meetings=lambda _: 1)
    return counts
