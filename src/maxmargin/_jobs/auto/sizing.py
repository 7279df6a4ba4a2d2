"""Makes the chosen model fit the time that is left: with fewer vectors, or on fewer rows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from maxmargin._estimators.budget import TimeBudget
from maxmargin._estimators.calibration import folds_for
from maxmargin._jobs.auto.candidates import rounded
from maxmargin._jobs.auto.trials import Bench, Trial
from maxmargin._jobs.options import Kernel, Recipe
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._solvers import costs

# Beside a fit on all the rows: one on a fold, and the answers for as many rows.
_FOLD_WORK, _ANSWER_WORK = 0.75, 0.2
_FEWEST_ROWS = 2500  # A smaller sample would save next to no time.
_NEARLY_ALL = 0.9  # A forecast is no surer than this.
_GROWTH, _SHARE_TO_TIME = 2.5, 1 / 8
_COUNTS = 800, 400, 200, 100  # of vectors
# On as many rows, a small model may trail by this share of the score. It will get more rows.
_SLACK = 0.003


@dataclass(frozen=True)
class Sizing:
    bench: Bench
    n_rows: int  # that the model may learn from
    n_folds: int  # on which it is then fitted again
    _timed: dict[tuple[Recipe, int], Trial] = field(default_factory=dict)

    def seconds(self, trial: Trial, n_rows: float = math.inf) -> float:
        """Forecast all that comes after the search, if the model learns from so many rows."""
        n_rows = min(n_rows, self.n_rows, trial.grid.recipe.sample or math.inf)
        work = self._n_fits(trial.grid.recipe, n_rows) + _ANSWER_WORK * self.n_rows / n_rows
        return work * trial.seconds_on(n_rows) / self.bench.speedup

    def timed(self, trial: Trial, budget: TimeBudget) -> Trial:
        """A forecast from few rows squares their overhead. If that matters, time ever more rows."""
        timed, most = trial, self.bench.most_rows
        for n_rows in sorted({min(most, int(trial.n_rows * _GROWTH**k)) for k in range(9)}):
            if (key := (trial.recipe, n_rows)) not in self._timed:
                left, forecast = budget.seconds_left, timed.seconds_on(n_rows) / self.bench.speedup
                if self.seconds(timed) <= left / 2 or forecast > _SHARE_TO_TIME * left:
                    break
                self._timed[key] = self.bench.alone(trial, n_rows, 3 * forecast)
            timed = self._timed[key]
        return timed

    def in_time(self, trial: Trial, budget: TimeBudget) -> Recipe:
        timed = self.timed(trial, budget)
        if self.seconds(timed) <= budget.seconds_left or isinstance(
            self.bench.encodings.task, Ranking
        ):
            return trial.recipe
        # Only a fit that ran alone has a score on the same rows as the small model's.
        if timed is not trial and (small := self._with_few_vectors(timed, budget.seconds_left)):
            return small
        sizes = np.geomspace(min(max(trial.n_rows, _FEWEST_ROWS), self.n_rows), self.n_rows, 100)
        fitting = (own for own in sizes if self.seconds(timed, own) <= budget.seconds_left)
        size = int(rounded(max(fitting, default=sizes[0]), 2))
        if (size := min(size, trial.recipe.sample or size)) >= _NEARLY_ALL * self.n_rows:
            return trial.recipe
        return replace(trial.recipe, sample=size)

    def _with_few_vectors(self, exact: Trial, seconds: float) -> Recipe | None:
        """Return the largest such model that there is time for, unless its vectors are too few."""
        recipe, bench, task = exact.recipe, self.bench, self.bench.encodings.task
        is_able = recipe.kernel not in (Kernel.linear, Kernel.sigmoid) and (recipe.coef0 or 0) >= 0
        if not is_able or recipe.max_support or recipe.sample or isinstance(task, Anomaly):
            return None
        n_classes = len(getattr(task, "names", ()))

        def cost(count: int, n_rows: int) -> float:
            return costs.reduced(n_rows, count, n_classes) / bench.speedup

        work, n_rows = self._n_fits(recipe, self.n_rows), exact.n_rows
        fitting = (k for k in _COUNTS if work * cost(k, self.n_rows) + cost(k, n_rows) <= seconds)
        if not (count := next(fitting, 0)):
            return None
        grid = replace(exact.grid, recipe=replace(exact.grid.recipe, max_support=count))
        small = bench.alone(replace(exact, grid=grid), n_rows, 2 * cost(count, n_rows))
        return small.recipe if small.score >= exact.score - _SLACK * abs(exact.score) else None

    def _n_fits(self, recipe: Recipe, n_rows: float) -> float:
        """A fold of a sample is as large as the sample."""
        encodings, n_calibrating = self.bench.encodings, 0
        if recipe.probability and (y := encodings.data.y) is not None:
            n_calibrating = folds_for(np.bincount(y) * n_rows / len(y))
        fold_work = _FOLD_WORK if n_rows >= self.n_rows else 1.0
        return 1 + _FOLD_WORK * n_calibrating + fold_work * self.n_folds
