import pytest

from maxmargin._solvers import route


class HandedOn(Exception):
    pass


@pytest.fixture
def only(monkeypatch):
    """Return a function that gives one stage each problem, and raises if it hands any on."""

    def refuse(turn):
        raise HandedOn

    def force(name):
        stage = next(own for own in route.STAGES if own.name == name)
        legs = [(stage, 0.05), (stage._replace(advance=refuse), 0)]
        monkeypatch.setattr("maxmargin._solvers.driver.route", lambda s: legs[not stage.takes(s) :])

    return force


@pytest.fixture(params=["with batches", "without"])
def with_and_without_batches(request):
    if request.param == "without":
        request.getfixturevalue("without_batches")
