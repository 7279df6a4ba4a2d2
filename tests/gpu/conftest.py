"""Each test runs on CPU tensors, and again on a GPU where there is one."""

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
