import os

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.datasets import MissingData

# Seeded, so that a failure repeats. Compiling makes first examples slow, so there is no deadline.
settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
settings.register_profile(
    "thorough", max_examples=500, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip, with the reason, any test whose public data set is not on this machine."""
    try:
        return (yield)
    except MissingData as missing:
        pytest.skip(str(missing))


@pytest.fixture
def in_tmp(tmp_path, monkeypatch):
    if "MAXMARGIN_DATA" in os.environ:
        monkeypatch.setenv("MAXMARGIN_DATA", os.path.realpath(os.environ["MAXMARGIN_DATA"]))
    monkeypatch.chdir(tmp_path)
    return tmp_path
