"""Searches within a time budget: every candidate on a sample, and the best on ever more rows.

The rungs are those of successive halving. Jamieson and Talwalkar, Non-stochastic best arm
identification and hyperparameter optimization, 2016.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin import _clock
from maxmargin._estimators.budget import TimeBudget
from maxmargin._jobs.auto.candidates import Grid, around, first_grid, gamma_by_rule, variants
from maxmargin._jobs.folds import Split, even_order
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.metrics import Scorer, check_metric, score
from maxmargin._jobs.options import Kernel, Recipe
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.trainer import Trainer
from maxmargin._jobs.units import cost_unit
from maxmargin._jobs.validation import without_probabilities
from maxmargin._search.search import PathSearchCV
from maxmargin._threads import thread_count
from maxmargin._types import Array, Data, Floats

_FIRST_RUNG, _GROWTH = 2000, 3  # rows to train on
_MOST_SCORED = 3000  # in a fold
_ENOUGH_SCORED = 6000  # in all folds
_MOST_MOVES = 3  # on a rung
_TOL = 1e-3  # Scores settle long before the gap does.
_MOST_FALSE_ALARMS = 0.1


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    n_rows: int
    score: float
    seconds: float  # of one fit on one thread

    def seconds_on(self, n_rows: int) -> float:
        power = 1 if self.recipe.kernel == Kernel.linear else 2
        return self.seconds * (n_rows / self.n_rows) ** power


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    trials: Sequence[Trial]
    too_slow: tuple[Trial, float] | None  # a better one, and the seconds that it would need


class Search:
    def __init__(
        self, trainer: Trainer, fixed: Recipe, metric: str, data: Dataset, folds: Sequence[Split],
        report: Callable[[float, str], None],
    ) -> None:  # fmt: skip
        self._trainer, self._data, self._report = trainer, data, report
        task, rng = trainer.task, np.random.default_rng(fixed.seed or 0)
        # The encoder never sees the target, so one serves all of a search's folds.
        prepared = trainer.prepare(data)
        is_whole = prepared.preparation is None or len(prepared.data) == len(data)
        features = data.X if prepared.preparation is None else prepared.features
        self._features = features if is_whole else prepared.preparation.transform(data.X)
        gamma = gamma_by_rule(prepared.features, rng)
        self._grids = [
            [first_grid(task, recipe, gamma) for recipe in kernel]
            for kernel in variants(task, fixed, metric, data)
        ]
        self._scorer = (_AnomalyScorer if isinstance(task, Anomaly) else Scorer)(task, metric)
        self._needs_probabilities = check_metric(task, metric)
        self._folds = [(task.learnable(data, rows), held_out) for rows, held_out in folds][::-1]
        self._order = even_order(task.strata(data), len(data), rng)
        if isinstance(task, Ranking) and data.groups is not None:  # Queries are thinned whole.
            self._order = rng.random(data.groups.max() + 1)[data.groups]
        self._n_threads = thread_count(fixed.jobs)
        self._speedup = math.sqrt(self._n_threads)  # One fit gains less from threads than many do.
        self._trials: dict[tuple[Recipe, int], Trial] = {}

    def run(self, budget: TimeBudget, work: float) -> Choice:
        """Leave time for `work` fits of the choice on all the rows."""
        self._budget, self._work, self._seconds = budget, work, budget.share() or math.inf
        first, *later = self._rungs()
        leaders = [own for grids in self._grids if (own := self._open(grids, first))]
        for n_rows in (first, *later):
            if n_rows > first and not self._can_afford(leaders, n_rows):
                break
            moved = [self._climb(leader, n_rows) for leader in leaders]
            if any(trial.n_rows < n_rows for trial in moved):  # Scores on two rungs don't compare.
                break
            leaders = moved
        return self._choose(leaders)

    def _rungs(self) -> Iterator[int]:
        n_rows, most = _FIRST_RUNG, max(len(rows) for rows, _ in self._folds)
        while 1.5 * n_rows < most:
            yield n_rows
            n_rows *= _GROWTH
        yield most

    def _open(self, grids: Sequence[Grid], n_rows: int) -> Trial | None:
        """Return a kernel's best. Its other losses and weights are tried near the first's best."""
        trials = self._try(grids[0], n_rows)
        for grid in grids[1:] if trials else ():
            is_cheap = grid.recipe.kernel == Kernel.linear
            trials += self._try(grid if is_cheap else around(grid, _best(trials).recipe), n_rows)
        return _best(trials) if trials else None

    def _climb(self, leader: Trial, n_rows: int) -> Trial:
        """Move to the best neighbour, until there is none or no time."""
        grids = (grid for own in self._grids for grid in own)
        grid = next(grid for grid in grids if grid.is_for(leader.recipe))
        for move in range(_MOST_MOVES):
            if move and not self._can_afford([leader], n_rows):
                break
            trials = self._try(around(grid, leader.recipe), n_rows)
            best = _best([*([leader] if leader.n_rows == n_rows else []), *trials] or [leader])
            has_moved, leader = best.recipe != leader.recipe, best
            if not has_moved:
                break
        return leader

    def _try(self, grid: Grid, n_rows: int) -> list[Trial]:
        """Return those of the grid's points that there is, or was, time to score."""
        is_new = {
            g: any((grid.at(v, g), n_rows) not in self._trials for v in grid.values)
            for g in grid.gammas
        }
        new = replace(grid, gammas=tuple(gamma for gamma in grid.gammas if is_new[gamma]))
        if new.gammas and not (self._trials and self._seconds_free <= 0):
            self._trials |= {(t.recipe, n_rows): t for t in self._measure(new, n_rows)}
        points = (grid.at(value, gamma) for gamma in grid.gammas for value in grid.values)
        return [trial for point in points if (trial := self._trials.get((point, n_rows)))]

    def _measure(self, grid: Grid, n_rows: int) -> Iterator[Trial]:
        recipe, data = grid.at(grid.values[0], grid.gammas[0]), self._data
        self._report(self._share_spent, f"{recipe.kernel} kernel on {n_rows:,} rows")
        recipe = recipe if self._needs_probabilities else without_probabilities(recipe)
        unit = cost_unit(recipe, self._trainer.source.get("target_scale", 1.0))
        axes: dict[str, Any] = {f"{grid.along}s": [unit * value for value in grid.values]}
        if isinstance(task := self._trainer.task, Anomaly):
            axes["nus"] = [task.nu_for(n_rows)]
        search = PathSearchCV(
            self._trainer.estimator(replace(recipe, tol=max(recipe.tol or 0, _TOL), max_time=None)),
            **axes, gammas=None if recipe.gamma is None else list(map(float, grid.gammas)),  # type: ignore[arg-type]
            cv=self._splits(n_rows), scoring=self._scorer, refit=False,
            max_time=max(self._seconds_free, 1e-9), n_jobs=recipe.jobs,
        ).fit(self._features, data.y, data.weights, **self._trainer.task.by_row(data))  # fmt: skip
        results, shape = search.cv_results_, (len(grid.values), len(grid.gammas))
        splits = np.array([results[f"split{k}_test_score"] for k in range(search.n_splits_)])
        with np.errstate(invalid="ignore"):  # A fold may lack the class that a metric needs.
            means = np.nansum(splits, axis=0) / np.isfinite(splits).sum(axis=0)
        scores, times = (
            own.reshape(shape) if grid.along == "C" else own.reshape(shape[::-1]).T
            for own in (means, results["mean_fit_time"])
        )
        for (v, g), seconds in np.ndenumerate(times.cumsum(axis=0)):
            if math.isfinite(seconds + scores[v, g]):
                yield Trial(grid.at(grid.values[v], grid.gammas[g]), n_rows, scores[v, g], seconds)

    def _splits(self, n_rows: int) -> list[Split]:
        """Return as many folds as give a sure score, each thinned to this many training rows."""
        splits: list[Split] = []
        for rows, held_out in self._folds:
            if sum(len(scored) for _, scored in splits) < _ENOUGH_SCORED:
                splits.append((self._thinned(rows, n_rows), self._thinned(held_out, _MOST_SCORED)))
        return splits

    def _thinned(self, rows: Array, most: int) -> Array:
        return np.sort(rows[np.argsort(self._order[rows])[:most]])

    def _choose(self, leaders: Sequence[Trial]) -> Choice:
        trials = list(self._trials.values())
        if not leaders:
            return Choice(self._grids[0][0].middle, trials, None)
        leaders = [self._retimed(own) if own is _best(leaders) else own for own in leaders]
        best, left = _best(leaders), self._seconds_left
        rivals = [trial for trial in trials if trial.n_rows == best.n_rows]
        in_time = [trial for trial in (*leaders, *rivals) if self._seconds_needed(trial) <= left]
        chosen = _best(in_time) if in_time else min(leaders, key=self._seconds_needed)
        too_slow = (best, self._seconds_needed(best)) if chosen.score < best.score else None
        return Choice(chosen.recipe, trials, too_slow)

    def _retimed(self, trial: Trial) -> Trial:
        """A forecast from few rows squares their overhead. Check it before ruling a model out."""
        rows, n_rows, data = self._folds[0][0], trial.n_rows, self._data
        while n_rows < len(rows) and self._seconds_needed(trial) > (left := self._seconds_left):
            n_rows = min(len(rows), _GROWTH * n_rows)
            if (forecast := trial.seconds_on(n_rows) / self._speedup) > left / 4:
                break
            own, started = self._thinned(rows, n_rows), _clock.now()
            svm = self._trainer.estimator(without_probabilities(trial.recipe))
            self._trainer.task.fit(
                svm.set_params(max_time=forecast), self._features[own], data.take(own)
            )
            ratio = (_clock.now() - started) / forecast
            trial = replace(trial, seconds=trial.seconds * ratio)
        return trial

    @property
    def _seconds_left(self) -> float:
        return self._budget.share() or math.inf

    def _seconds_needed(self, trial: Trial) -> float:
        """For all that comes after the search."""
        return self._work * trial.seconds_on(len(self._data)) / self._speedup

    @property
    def _seconds_free(self) -> float:
        """What is left, less what the best that could still be chosen would need."""
        left, top = self._seconds_left, max((n for _, n in self._trials), default=0)
        own = [
            t for t in self._trials.values() if t.n_rows == top and self._seconds_needed(t) < left
        ]
        needed = self._seconds_needed(_best(own)) if own else 0.0
        return left - 1.2 * needed - 0.05 * self._seconds

    @property
    def _share_spent(self) -> float:
        return 1 - self._seconds_left / self._seconds

    def _can_afford(self, leaders: Sequence[Trial], n_rows: int) -> bool:
        """Each has three paths for each fold, which take about twice its own time."""
        seconds = 6 * len(self._splits(n_rows)) * sum(t.seconds_on(n_rows) for t in leaders)
        return seconds / self._n_threads <= self._seconds_free


class _AnomalyScorer(Scorer):
    """A narrow kernel may rank rows well, and yet flag far more than its share of new rows."""

    task: Anomaly

    def __call__(
        self, svm: Any, X: Data, y: Array, sample_weight: Floats | None = None, qid: Data = None
    ) -> float:
        answers = self.answers(svm, X, y, sample_weight)
        false_alarms = answers.predicted[y == 0].sum() / max(1, np.sum(y == 0))
        excess = max(0.0, false_alarms - max(_MOST_FALSE_ALARMS, 1.5 * self.task.share))
        return score(self.task, self.name, answers) - excess


def _best(trials: Sequence[Trial]) -> Trial:
    """A tie goes to the first, which is the simpler."""
    return max(trials, key=lambda trial: trial.score)
