"""Searches within a time budget: every candidate on a sample, and the best on ever more rows.

The rungs are those of successive halving. Jamieson and Talwalkar, Non-stochastic best arm
identification and hyperparameter optimization, 2016.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from maxmargin._estimators.budget import TimeBudget
from maxmargin._jobs.auto.candidates import MOST_FEATURES, Grid, first_grid, transforms, variants
from maxmargin._jobs.auto.relevance import relevances
from maxmargin._jobs.auto.sizing import Sizing
from maxmargin._jobs.auto.trials import Bench, Trial, best_of
from maxmargin._jobs.options import Kernel, Recipe
from maxmargin._jobs.tasks.anomaly import Anomaly

# Rows to train on. Each rung has the largest multiple of the last one's that there is time for.
_FIRST_RUNG, _GROWTHS = 2000, (3, 2, 1.5)
_MOST_MOVES = 4  # on a rung
# With fewer rows, in all or for each column, learnt gammas would mostly be noise.
_FEWEST_TO_WEIGH, _ROWS_PER_COLUMN = 800, 10
# As shares of the score: a gain that is worth a move, and a lead that more rows seldom undo.
_LEAST_GAIN, _SAFE_LEAD = 4e-4, 0.03
_HIGH_C = 10  # Every first grid goes this far.
_MOST_RESERVED = 0.6  # of the time, for the model that is chosen


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    trials: Sequence[Trial] = ()
    best: Trial | None = None
    is_hurried: bool = False  # It would have tried more, given time.

    def had_time_for(self, other: "Choice") -> bool:
        """Say whether this search got to the kind of model that another chose, and up its path."""
        if not self.is_hurried or (best := other.best) is None:
            return True
        values = [own.value for own in self.trials if own.grid.kind == best.grid.kind]
        return max(values, default=0) >= min(best.value, _HIGH_C)


class Search:
    def __init__(
        self, bench: Bench, fixed: Recipe, metric: str, sizing: Sizing,
        report: Callable[[float, str], None],
    ) -> None:  # fmt: skip
        self._bench, self._sizing, self._report = bench, sizing, report
        task, data = bench.encodings.task, bench.encodings.data
        self._width = bench.encodings.first.features.shape[1]
        self._kernels = variants(task, fixed, metric, data, self._width)
        self._transforms = transforms(task, fixed, data)
        self._most_rows = min(bench.most_rows, fixed.sample or bench.most_rows)
        self._trials: dict[tuple[Recipe, int], Trial] = {}
        self._discounts: dict[int, float] = {}  # on the forecasts from a rung
        self._is_hurried = False

    def run(self, budget: TimeBudget) -> Choice:
        """Leave time to fit the choice."""
        self._budget, self._seconds = budget, budget.seconds_left
        first = self._or_all(_FIRST_RUNG)
        leaders = [own for recipes in self._kernels if (own := self._open(recipes, first))]
        if not leaders:
            return Choice(self._grid(self._kernels[0][0]).middle, is_hurried=True)
        for _ in range(2):
            leaders = [self._reweighed(own) for own in _best_first(leaders)]
        leaders = _best_first(leaders)
        leaders = _best_first([self._varied(own) for own in (leaders[0], *_rivals(leaders))])
        best, *rivals = self._ascended(leaders)
        # Timing a larger fit may show that too much has been reserved.
        timed = self._sizing.timed(best, budget)
        if (discount := self._sizing.seconds(timed) / self._sizing.seconds(best)) < 1:
            self._discounts[best.n_rows] = discount
            best = self._ascended([self._climb(best, best.n_rows), *rivals])[0]
        best = self._varied(best) if first < self._most_rows else best
        recipe = self._sizing.in_time(best, budget)
        return Choice(recipe, list(self._trials.values()), best, self._is_hurried)

    def _ascended(self, leaders: list[Trial]) -> list[Trial]:
        """Take the best and its rival up as many rungs as there is time for."""
        while n_rows := self._next_rung(leaders[0]):
            if (moved := self._climb(leaders[0], n_rows)).n_rows < n_rows:
                break
            # Scores on two rungs don't compare, so a rival that can't follow drops out.
            rivals = [own for own in _rivals(leaders) if self._can_afford(own, n_rows, share=1 / 3)]
            leaders = [moved, *(self._climb(own, n_rows) for own in rivals)]
            leaders = _best_first([own for own in leaders if own.n_rows == n_rows])
            leaders[0] = self._reweighed(leaders[0])
        return leaders

    def _next_rung(self, leader: Trial) -> int:
        """Return its rows, or 0 if there is none."""
        sizes = [int(growth * leader.n_rows) for growth in _GROWTHS]
        sizes = [own for own in (self._or_all(sizes[0]), *sizes) if own <= self._most_rows]
        return next((n for n in sizes if n > leader.n_rows and self._can_afford(leader, n)), 0)

    def _or_all(self, n_rows: int) -> int:
        """A rung that leaves out few rows is not worth its time."""
        return n_rows if _GROWTHS[-1] * n_rows < self._most_rows else self._most_rows

    def _grid(self, recipe: Recipe) -> Grid:
        encodings = self._bench.encodings
        return first_grid(encodings.task, recipe, encodings.prepared(recipe).features)

    def _open(self, recipes: Sequence[Recipe], n_rows: int) -> Trial | None:
        """Return a kernel's best, with its first loss and weights."""
        if self._trials and not self._has_time():
            return None
        trials = self._try(self._grid(recipes[0]), n_rows)
        return self._climb(best_of(trials), n_rows) if trials else None

    def _varied(self, leader: Trial) -> Trial:
        """Try the kernel's other losses and class weights, and then the target's transforms."""
        family = attrgetter("kernel", "penalty")
        (recipes,) = (own for own in self._kernels if family(own[0]) == family(leader.grid.recipe))
        changes = [{"loss": own.loss, "class_weight": own.class_weight} for own in recipes]
        for change in [*changes, *({"transform": own} for own in self._transforms)]:
            grid = replace(leader.grid, recipe=replace(leader.grid.recipe, **change))  # type: ignore[arg-type]
            if grid != leader.grid and self._can_afford(leader, leader.n_rows):
                leader = self._challenged(leader, grid)
        return leader

    def _reweighed(self, leader: Trial) -> Trial:
        """Learn a gamma for each column from the leader, and keep that if it scores better."""
        bench, recipe, n_rows = self._bench, leader.recipe, leader.n_rows
        owners = bench.encodings.prepared(recipe).owners
        count, is_free = int(owners[-1]) + 1, len(leader.grid.gammas) > 1
        is_able = recipe.kernel in (Kernel.rbf, Kernel.laplacian) and is_free and count > 1
        is_able &= self._width <= MOST_FEATURES and not isinstance(bench.encodings.task, Anomaly)
        has_rows = n_rows >= max(_FEWEST_TO_WEIGH, _ROWS_PER_COLUMN * count)
        if not (is_able and has_rows and self._can_afford(leader, n_rows)):
            return leader
        svm, own = bench.fit(recipe, n_rows, self._seconds_free / 4)
        weights = np.array(leader.grid.weights or [1.0] * count)
        weights = relevances(svm, own.features, owners, weights, bench.rng)
        return self._challenged(leader, replace(leader.grid, weights=tuple(weights.tolist())))

    def _challenged(self, leader: Trial, grid: Grid) -> Trial:
        trials = self._try(grid.around(leader.value, leader.gamma), leader.n_rows)
        rival = _unless_beaten(leader, trials)
        return leader if rival is leader else self._climb(rival, leader.n_rows)

    def _climb(self, leader: Trial, n_rows: int) -> Trial:
        """Move to the best neighbour, until there is none or no time."""
        for _ in range(_MOST_MOVES):
            if leader.n_rows == n_rows and not self._can_afford(leader, n_rows):
                break
            trials = self._try(leader.grid.around(leader.value, leader.gamma), n_rows)
            same = next((own for own in trials if own.recipe == leader.recipe), leader)
            best = _unless_beaten(same, trials)
            has_moved, leader = best.recipe != leader.recipe, best
            if not has_moved:
                break
        return leader

    def _try(self, grid: Grid, n_rows: int) -> list[Trial]:
        """Return those of the grid's points that there is, or was, time to score."""
        points = {(v, g): (grid.at(v, g), n_rows) for g in grid.gammas for v in grid.values}
        new = [point for point, key in points.items() if key not in self._trials]
        if new and (not self._trials or self._has_time()):
            self._report(self._share_spent, f"{grid.recipe.kernel} kernel on {n_rows:,} rows")
            values, gammas = (tuple(dict.fromkeys(axis)) for axis in zip(*new, strict=True))
            own = replace(grid, values=tuple(sorted(values)), gammas=gammas)
            for trial in self._bench.measure(own, n_rows, max(self._seconds_free, 1e-9)):
                self._trials.setdefault((trial.recipe, n_rows), replace(trial, grid=grid))
        return [self._trials[key] for key in points.values() if key in self._trials]

    @property
    def _seconds_free(self) -> float:
        """What is left, less what the best so far would need."""
        top, needed = max((n for _, n in self._trials), default=0), 0.0
        if trials := [own for own in self._trials.values() if own.n_rows == top]:
            needed = self._sizing.seconds(best_of(trials)) * self._discounts.get(top, 1.0)
        reserved = min(needed, _MOST_RESERVED * self._seconds) + 0.03 * self._seconds
        return self._budget.seconds_left - reserved

    @property
    def _share_spent(self) -> float:
        return 1 - (self._budget.share() or 0.0) / self._seconds

    def _can_afford(self, leader: Trial, n_rows: int, share: float = 1.0) -> bool:
        """A move has three paths for each fold, which each take about thrice the leader's time."""
        bench = self._bench
        n_turns = math.ceil(3 * bench.n_folds / bench.n_threads)
        return self._has_time(3 * n_turns * leader.seconds_on(n_rows) / share)

    def _has_time(self, seconds: float = 0.0) -> bool:
        self._is_hurried |= (is_short := seconds >= self._seconds_free)
        return not is_short


def _best_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: -trial.score)


def _rivals(leaders: Sequence[Trial]) -> list[Trial]:
    """Return the runner-up, if it is close. So that no line wins for want of rows, a kernel is."""
    best, is_line = leaders[0].score, leaders[0].grid.recipe.kernel == Kernel.linear
    return [own for own in leaders[1:2] if is_line or best - own.score <= _SAFE_LEAD * abs(best)]


def _unless_beaten(leader: Trial, trials: Sequence[Trial]) -> Trial:
    """A score on more rows always takes the place of one on fewer."""
    best = best_of(trials or [leader])
    is_better = best.score - leader.score > _LEAST_GAIN * abs(leader.score)
    return best if is_better or best.n_rows > leader.n_rows else leader
