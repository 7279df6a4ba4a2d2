import json
import os
import sys
import warnings
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.datasets import MissingData
from maxmargin._cli import main

# Seeded, so that a failure repeats. Compiling makes first examples slow, so there is no deadline.
settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=HealthCheck
)
settings.register_profile(
    "thorough", max_examples=500, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


def pytest_collection_modifyitems(items):
    """At the end, a long test would leave the other workers idle."""
    items.sort(key=lambda item: not item.get_closest_marker("early"))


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


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def column(self):
        """The first cell of each data row."""
        assert self.status == 0, self.err
        return [line.split(",")[0] for line in self.out.splitlines()[1:]]


@pytest.fixture
def cli(in_tmp, capsys, monkeypatch):
    """Run a command in this process, in an empty folder. The first argument is split at spaces."""

    def run(command, *arguments):
        monkeypatch.setattr(sys, "argv", ["maxmargin", *command.split(), *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "300")
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            with pytest.raises(SystemExit) as exit:
                main()
        return Result(exit.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def stages(monkeypatch):
    """Return a function that leaves the route only the stages whose names meet a condition."""
    from maxmargin._solvers import route

    def keep(is_kept, whole=route.STAGES):
        monkeypatch.setattr(route, "STAGES", [stage for stage in whole if is_kept(stage.name)])

    return keep


@pytest.fixture
def without_batches(stages):
    """Send even small problems to the solvers of one problem."""
    stages(lambda name: not name.startswith("batch"))
