"""The option `auto`: a good model for someone who knows nothing of SVMs, and an honest score.

A search's best score is flattered by its own choosing. So the score comes from rows that the search
never saw. Cawley and Talbot, On over-fitting in model selection, 2010.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._caller import note, option, silenced, warn
from maxmargin._estimators.budget import TimeBudget
from maxmargin._estimators.pipelines import final_step
from maxmargin._jobs.auto.candidates import gamma_by_rule
from maxmargin._jobs.auto.search import Choice, Search
from maxmargin._jobs.folds import Split, TooFewRows, make_folds
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Goal, Kernel, Recipe
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.anomaly import ANOMALY_SHARE
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.trainer import Prepared, Trainer
from maxmargin._jobs.validation import (
    N_FOLDS,
    fit_and_validate,
    lend_calibration,
    without_probabilities,
)
from maxmargin._terminal import Progress

SECONDS = 60.0
# Up to this many rows, each fold repeats the whole search. Beyond, one fold's score is sure enough.
_MOST_NESTED_ROWS = 5000
_ENOUGH_SCORED = 2000
_GAP_TO_SCORE = 0.01
# The work of a fit on a fold, beside that of one on all the rows.
_FOLD_WORK = 0.7


class Found(NamedTuple):
    model: Any
    choice: Choice
    held_out: list[Answers]


@dataclass(frozen=True)
class Auto:
    trainer: Trainer
    recipe: Recipe  # what the user has fixed
    goal: Goal
    metric: str
    verbose: bool

    def run(self, data: Dataset, prepared: Prepared, needs_score: bool) -> Found:
        budget = TimeBudget(self.recipe.max_time or SECONDS)
        if data.y is None:
            choice = Choice(self._by_rule(prepared), [], None)
            return Found(self.trainer.fit(choice.recipe, prepared, budget.share()), choice, [])
        outer = self._folds(data) if needs_score else []
        is_nested = len(data) <= _MOST_NESTED_ROWS
        outer = outer if is_nested else outer[-1:]
        with Progress(self.verbose, 1 + len(outer) * is_nested, tol=1.0) as progress:
            if is_nested or not outer:
                own = TimeBudget(budget.share(1 / 2 if outer else 1))
                choice = self._search(data, own, self._work, progress, 0)
            else:
                work = self._work + _FOLD_WORK * (1 + N_FOLDS * self.goal.has_threshold)
                choice = self._search(
                    data.take(outer[0][0]), budget, work / _FOLD_WORK, progress, 0
                )
            progress.update(0, 1.0, "fitting the model that was chosen")
            own = TimeBudget(budget.share(0.85 if outer else 1))
            model = self._fit(choice.recipe, data, prepared, own, is_final=True)
            with silenced():
                if is_nested or not outer:
                    held_out = self._nested(data, outer, budget, progress)
                else:
                    held_out = self._held_out(choice.recipe, data, outer[0], budget, model)
        if outer and not held_out:
            mend = f"Raise {option('max_time')}" if budget.is_spent else "Add rows"
            warn(f"The model could not be scored on rows that the search never saw. {mend}.")
        return Found(model, choice, held_out)

    @property
    def _work(self) -> float:
        """That of the model that is kept, in fits on all the rows."""
        return 1 + N_FOLDS * _FOLD_WORK * (self.recipe.probability + self.goal.has_threshold)

    def _folds(self, data: Dataset) -> list[Split]:
        return make_folds(self.trainer.task, data, self.goal.cv or N_FOLDS, self.recipe.seed or 0)

    def _search(
        self, data: Dataset, budget: TimeBudget, work: float, progress: Progress, run: int
    ) -> Choice:
        def report(share: float, text: str) -> None:
            progress.update(run, share, text)

        with silenced():
            search = Search(self.trainer, self.recipe, self.metric, data, self._folds(data), report)
            return search.run(budget, work)

    def _fit(
        self, recipe: Recipe, data: Dataset, prepared: Prepared, budget: TimeBudget, is_final: bool
    ) -> Any:
        folds = self._folds(data) if self.goal.has_threshold else []
        return fit_and_validate(
            self.trainer, recipe, self.goal, data, prepared, folds, budget, is_final=is_final
        )[0]

    def _nested(
        self, data: Dataset, outer: list[Split], budget: TimeBudget, progress: Progress
    ) -> list[Answers]:
        found: list[Answers] = []
        for k, split in enumerate(outer):
            if found and (budget.is_spent or sum(map(len, found)) >= _ENOUGH_SCORED):
                break
            # A search that is cut short chooses worse than the real one, so fewer folds are fairer.
            own = TimeBudget(budget.share(max(1 / (len(outer) - k), 0.5)))
            try:
                choice = self._search(data.take(split[0]), own, self._work, progress, k + 1)
                found += self._held_out(choice.recipe, data, split, budget)
            except TooFewRows:
                continue
        return found

    def _held_out(
        self, recipe: Recipe, data: Dataset, split: Split, budget: TimeBudget, whole: Any = None
    ) -> list[Answers]:
        """Return one fold's answers, or none if time ran out: they would wrong the model."""
        part, own = data.take(split[0]), recipe if whole is None else without_probabilities(recipe)
        model = self._fit(own, part, self.trainer.prepare(part), budget, is_final=False)
        if budget.is_spent and not final_step(model).duality_gap_ <= _GAP_TO_SCORE:
            return []
        if whole is not None:
            lend_calibration(whole, model)
        return [self.trainer.answer(Predictor.of_estimator(model), data, split[1])]

    def _by_rule(self, prepared: Prepared) -> Recipe:
        recipe, nu = self.recipe, self.recipe.nu or ANOMALY_SHARE
        kernel, gamma = recipe.kernel or Kernel.rbf, recipe.gamma
        if gamma is None and kernel != Kernel.linear:
            gamma = gamma_by_rule(prepared.features, np.random.default_rng(recipe.seed or 0))
        note(
            f"with no {option('target')} to validate by, the model follows a rule. It flags up to "
            f"{nu:.0%} of the rows, and gamma is 1 / their median squared distance."
        )
        return replace(recipe, kernel=kernel, gamma=gamma, nu=nu)
