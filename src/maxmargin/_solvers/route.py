"""The stages, and the order in which a list of problems meets them. Nothing else chooses."""

import math
from operator import itemgetter

from maxmargin._solvers import costs, explicit, row_space
from maxmargin._solvers.coordinate import descent, strips
from maxmargin._solvers.interior_point import by_interior_point
from maxmargin._solvers.l1.interior_point import by_l1_interior_point
from maxmargin._solvers.l1.smooth import by_smooth_newton
from maxmargin._solvers.l1.working_sets import by_working_sets
from maxmargin._solvers.newton import batch as batch_newton
from maxmargin._solvers.newton import listed_pairs, ranking
from maxmargin._solvers.newton import on_device as newton_on_device
from maxmargin._solvers.newton.head_start import by_newton
from maxmargin._solvers.shape import Shape
from maxmargin._solvers.smo import batch as batch_smo
from maxmargin._solvers.smo import on_device as smo_on_device
from maxmargin._solvers.smo.rounds import by_smo
from maxmargin._solvers.stage import Stage, one_by_one

# A stage hands a problem on once it has spent this many times the next one's forecast.
_PATIENCE = 2.0


def _is_linear(s: Shape) -> bool:
    """The features are explicit, the rows are in this process, and there is a multiplier a row."""
    return s.n_features > 0 and s.place != "cluster" and not s.n_pairs


def _is_l2(s: Shape) -> bool:
    return _is_linear(s) and not s.has_l1


def _is_l1(s: Shape) -> bool:
    return _is_linear(s) and s.has_l1


def _descends(s: Shape) -> bool:
    """No single coordinate can keep a total."""
    return _is_l2(s) and not s.has_totals and s.place == "cpu" and s.method != "newton"


def _stacks(s: Shape) -> bool:
    """Only a `Checker` can prove a hard margin, or that there is none."""
    return s.is_dual and not s.is_hard and s.place != "cluster"


STAGES = (
    Stage(
        "batch_smo",
        lambda s: _stacks(s) and not s.has_l1 and s.method == "auto"
        and (s.place == "cpu" or not s.n_features),
        costs.batch_smo, batch_smo.advance, may_crawl=True,
    ),
    Stage(
        "device_smo", lambda s: not s.n_features and s.place == "device",
        costs.device_smo, smo_on_device.advance, may_crawl=True,
    ),
    Stage("smo", lambda s: not s.n_features, costs.smo, one_by_one(by_smo)),
    Stage(
        "monomials", lambda s: s.n_monomials > 0,
        costs.monomials, one_by_one(explicit.on_monomials), needs_rows=True,
    ),
    Stage(
        "kernel_factor", lambda s: not s.n_features and s.is_definite,
        costs.kernel_factor, one_by_one(explicit.on_a_factor),
    ),
    Stage(
        "batch_coordinate", lambda s: _descends(s) and _stacks(s),
        costs.batch_coordinate, strips.advance, may_crawl=True,
    ),
    Stage(
        "coordinate", _descends,
        costs.coordinate, one_by_one(descent.by_descent), may_crawl=True,
    ),
    Stage(
        "batch_newton",
        lambda s: _is_linear(s) and _stacks(s) and not s.has_totals and s.place == "cpu"
        and s.method != "coordinate" and (s.box.smoothing > 0 or not s.has_l1),
        costs.batch_newton, batch_newton.advance, may_crawl=True,
    ),
    Stage(
        "device_newton",
        lambda s: _is_l2(s) and _stacks(s) and not s.has_totals and s.place == "device",
        costs.device_newton, newton_on_device.advance, may_crawl=True,
    ),
    Stage(
        "newton",
        lambda s: (_is_l2(s) or (s.place == "cluster" and s.n_features > 0))
        and s.method != "coordinate",
        costs.newton, one_by_one(by_newton),
    ),
    Stage(
        "row_space",
        lambda s: (_is_l2(s) or s.n_pairs > 0) and s.n_rows < s.n_features
        and s.method != "coordinate",
        costs.row_space, one_by_one(row_space.in_row_space), needs_rows=True,
    ),
    Stage(
        "interior_point", lambda s: _is_l2(s) and s.is_dual and s.method != "coordinate",
        costs.interior_point, one_by_one(by_interior_point), needs_rows=True,
    ),
    Stage(
        "l1_smooth", lambda s: _is_l1(s) and s.box.smoothing > 0,
        costs.l1_smooth, one_by_one(by_smooth_newton), may_crawl=True,
    ),
    Stage("l1_newton", _is_l1, costs.l1_newton, one_by_one(by_working_sets)),
    Stage(
        "l1_interior_point", lambda s: _is_l1(s) and not s.is_hard,
        costs.l1_interior_point, one_by_one(by_l1_interior_point),
    ),
    Stage(
        "listed_pairs", lambda s: s.n_pairs > 0,
        costs.listed_pairs, one_by_one(listed_pairs.on_differences),
    ),
    Stage(
        "pairs_newton", lambda s: s.n_pairs > 0,
        costs.pairs_newton, one_by_one(ranking.by_smoothing),
    ),
)  # fmt: skip


def route(shape: Shape) -> list[tuple[Stage, float]]:
    """Return stages in the order of their forecasts, each with the seconds that it may spend.

    A stage that may crawl is tried only ahead of those that don't. If several of those all fall
    short, the first goes on from where they end, with no limit. Rows that are not on the host
    are fetched only as a last resort.
    """
    forecasts = [(stage, stage.cost(shape)) for stage in STAGES if stage.takes(shape)]
    if shape.place != "cpu":
        there = max(cost for stage, cost in forecasts if cost < math.inf and not stage.needs_rows)
        forecasts = [(stage, cost + there * stage.needs_rows) for stage, cost in forecasts]
    ranked = sorted([own for own in forecasts if own[1] < math.inf], key=itemgetter(1))
    steady = [own for own in ranked if not own[0].may_crawl]
    ranked = ranked[: ranked.index(steady[0])] + steady if steady else ranked
    allowances = [_PATIENCE * cost for _, cost in ranked[1:]] + [math.inf]
    legs = [(stage, allowance) for (stage, _), allowance in zip(ranked, allowances, strict=True)]
    return [*legs, (steady[0][0], math.inf)] if len(steady) > 1 else legs
