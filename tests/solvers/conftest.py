import pytest

from maxmargin._fitting.batches import Batches


@pytest.fixture
def without_batches(monkeypatch):
    """Send even small problems to the general solvers."""
    monkeypatch.setattr(Batches, "solve", lambda *arguments, **options: {})


@pytest.fixture(params=["with batches", "without"])
def with_and_without_batches(request):
    if request.param == "without":
        request.getfixturevalue("without_batches")
