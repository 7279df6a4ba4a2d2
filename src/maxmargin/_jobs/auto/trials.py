"""Scores candidates on a search's folds, which are thinned to some number of training rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin import _clock
from maxmargin._estimators.pipelines import final_step
from maxmargin._jobs.auto.candidates import Grid
from maxmargin._jobs.auto.encodings import Encodings
from maxmargin._jobs.folds import Split
from maxmargin._jobs.metrics import Scorer, check_metric, score
from maxmargin._jobs.options import Kernel, Recipe
from maxmargin._jobs.sampling import thinning_order
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.trainer import Prepared
from maxmargin._jobs.units import cost_unit
from maxmargin._jobs.validation import without_probabilities
from maxmargin._search.search import PathSearchCV
from maxmargin._threads import thread_count
from maxmargin._types import Array, Data, Floats

_ENOUGH_SCORED = 5000  # rows, in all folds
_TOL = 3e-3  # Scores settle long before the gap does.
_MOST_FALSE_ALARMS = 0.1


@dataclass(frozen=True)
class Trial:
    grid: Grid
    value: float
    gamma: float | None
    n_rows: int
    score: float
    seconds: float  # of one fit on one thread

    @property
    def recipe(self) -> Recipe:
        return self.grid.at(self.value, self.gamma)

    def seconds_on(self, n_rows: float) -> float:
        is_linear = self.grid.recipe.kernel == Kernel.linear or self.grid.recipe.max_support
        return self.seconds * (n_rows / self.n_rows) ** (1 if is_linear else 2)


def best_of(trials: Sequence[Trial]) -> Trial:
    """A tie goes to the first, which is the simpler."""
    return max(trials, key=lambda trial: trial.score)


class Bench:
    def __init__(
        self, encodings: Encodings, fixed: Recipe, metric: str, folds: Sequence[Split]
    ) -> None:
        self.encodings, self._metric, data, task = encodings, metric, encodings.data, encodings.task
        self._needs_probabilities = check_metric(task, metric)
        self._folds = [(task.learnable(data, rows), held_out) for rows, held_out in folds][::-1]
        self.most_rows = max(len(rows) for rows, _ in self._folds)
        self.rng = np.random.default_rng(fixed.seed or 0)
        self._order = thinning_order(task, data, self.rng)
        if isinstance(task, Ranking) and data.groups is not None:  # Queries are thinned whole.
            self._order = self.rng.random(data.groups.max() + 1)[data.groups]
        self.n_threads = thread_count(fixed.jobs)
        self.speedup = self.n_threads**0.7  # One fit gains less from threads than many do.
        sizes = np.cumsum([len(held_out) for _, held_out in self._folds])
        del self._folds[sizes.searchsorted(_ENOUGH_SCORED) + 1 :]
        self._scored = [self._thinned(held_out, _ENOUGH_SCORED) for _, held_out in self._folds]

    @property
    def n_folds(self) -> int:
        return len(self._folds)

    def measure(self, grid: Grid, n_rows: int, max_time: float) -> Iterator[Trial]:
        """Yield those of the grid's points that there is time to score on every fold."""
        recipe = self._rough(grid.at(grid.values[0], grid.gammas[0]))
        trainer, gammas = self.encodings.trainer(recipe), grid.gammas
        svm, task = trainer.estimator(recipe), trainer.task
        if grid.weights:
            svm.gamma = np.array(grid.weights)[self.encodings.prepared(recipe).owners]
        unit = cost_unit(recipe, trainer.source.get("target_scale", 1.0))
        axes: dict[str, Any] = {f"{grid.along}s": [unit * value for value in grid.values]}
        axes |= {"nus": [task.nu_for(n_rows)]} if isinstance(task, Anomaly) else {}
        axes |= {} if gammas[0] is None else {"gammas": gammas}
        trained = [self._thinned(rows, n_rows) for rows, _ in self._folds]
        used = np.unique(np.concatenate(trained + self._scored))
        own = self._on(recipe, used)
        sides = zip(trained, self._scored, strict=True)
        search = PathSearchCV(
            svm, **axes, cv=[tuple(map(used.searchsorted, split)) for split in sides],
            scoring=self._scorer(recipe), refit=False, max_time=max_time, n_jobs=recipe.jobs,
        )  # fmt: skip
        search.fit(own.features, task.learnt(own.data.y), own.data.weights, **task.by_row(own.data))
        results, shape = search.cv_results_, (len(grid.values), len(gammas))
        splits = np.array([results[f"split{k}_test_score"] for k in range(search.n_splits_)])
        with np.errstate(invalid="ignore"):  # A fold may lack the class that a metric needs.
            means = np.nansum(splits, axis=0) / np.isfinite(splits).sum(axis=0)
        scores, times = (
            each.reshape(shape) if grid.along == "C" else each.reshape(shape[::-1]).T
            for each in (means, results["mean_fit_time"])
        )
        # A fit from nothing takes about as long as its step on the path and half of those before.
        for (v, g), seconds in np.ndenumerate((times + times.cumsum(axis=0)) / 2):
            if math.isfinite(seconds + scores[v, g]):
                yield Trial(grid, grid.values[v], gammas[g], n_rows, scores[v, g], seconds)

    def fit(self, recipe: Recipe, n_rows: int, max_time: float) -> tuple[Any, Prepared]:
        """Return the SVM for the first fold, and the rows that it has learnt from."""
        own = self._on(recipe, self._thinned(self._folds[0][0], n_rows))
        recipe = recipe if self._needs_probabilities else without_probabilities(recipe)
        trainer = self.encodings.trainer(recipe)
        trainer = replace(trainer, task=trainer.task.coded)
        return final_step(trainer.fit(replace(recipe, sample=None), own, max_time)), own

    def alone(self, trial: Trial, n_rows: int, max_time: float) -> Trial:
        """Time one fit, as the last will run, and score it on the first fold."""
        started = _clock.now()
        svm, own = self.fit(trial.recipe, n_rows, max_time)
        seconds = (_clock.now() - started) * self.speedup * (1 if svm.converged_ else 2)
        scored = self._on(trial.recipe, self._scored[0])
        task, data = self.encodings.trainer(trial.recipe).task, scored.data
        found = self._scorer(trial.recipe)(
            svm, scored.features, task.learnt(data.y), data.weights, **task.by_row(data)
        )
        return replace(trial, n_rows=len(own.data), score=found, seconds=seconds)

    def _rough(self, recipe: Recipe) -> Recipe:
        recipe = recipe if self._needs_probabilities else without_probabilities(recipe)
        return replace(recipe, tol=max(recipe.tol or 0, _TOL), max_time=None)

    def _scorer(self, recipe: Recipe) -> Scorer:
        task = self.encodings.trainer(recipe).task
        return (_AnomalyScorer if isinstance(task, Anomaly) else Scorer)(task, self._metric)

    def _on(self, recipe: Recipe, rows: Array) -> Prepared:
        encodings = self.encodings
        data = replace(encodings.data, X=None, written=None, target=None).take(rows)
        return Prepared(
            data, encodings.prepared(recipe).preparation, encodings.features(recipe)[rows]
        )

    def _thinned(self, rows: Array, most: int) -> Array:
        if most >= len(rows):
            return rows
        return np.sort(rows[np.argpartition(self._order[rows], most)[:most]])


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
