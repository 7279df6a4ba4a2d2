"""A quick slice of the campaign, and a proof that its recheck can tell a lie."""

from dataclasses import replace

import pytest

from tests.campaign.problems import CLASSIFIERS, OTHERS, problem
from tests.campaign.trial import FAULTS, judge, trial


@pytest.mark.parametrize("kind", CLASSIFIERS + OTHERS)
def test_no_proof_is_false(kind):
    for index in range(25):
        drawn = problem(0, index, [kind], most_rows=150)
        drawn.model.max_iter = drawn.model.max_iter or 60
        findings, figures = trial(drawn, max_time=None)
        assert not findings & FAULTS, f"{index}: {drawn}: {figures}"


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [kind for kind in CLASSIFIERS + OTHERS if kind != "RankSVM"])
def test_the_recheck_finds_a_model_that_is_not_as_claimed(kind):
    problems = (problem(0, index, [kind], most_rows=150) for index in range(1000))
    plain = next(p for p in problems if p.is_default and not p.faults and 0.3 < p.y.std() < 2)
    model = plain.model.set_params(**{"kernel": "rbf"} if hasattr(plain.model, "kernel") else {})
    data = plain.X, plain.y
    honest = model.fit(*data).__model__
    assert not judge(model, *data)[0]

    model.intercept_ = model.intercept_ + 0.5 + plain.y.std()
    assert "wrong objective" in judge(model, *data)[0]
    assert judge(model, *data)[0] & {"false proof", "gap understated"}
    support = replace(honest.scorer.support, dual_coef=honest.scorer.support.dual_coef + 2)
    model.__model__ = replace(honest, scorer=replace(honest.scorer, support=support))
    assert "infeasible dual" in judge(model, *data)[0]


def test_an_objective_is_called_zero_only_within_its_rounding():
    findings, figures = trial(problem(2026, 7676), max_time=20)  # NuSVC, on heavy tails
    assert not findings & FAULTS, figures
