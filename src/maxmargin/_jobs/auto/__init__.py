"""The option `auto`: a good model for someone who knows nothing of SVMs, and an honest score.

A search's best score is flattered by its own choosing. So the score comes from rows that the search
never saw. Cawley and Talbot, On over-fitting in model selection, 2010.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from maxmargin._caller import note, option, silenced, warn
from maxmargin._estimators.budget import TimeBudget
from maxmargin._estimators.pipelines import final_step
from maxmargin._jobs.auto.candidates import gamma_by_rule
from maxmargin._jobs.auto.encodings import Encodings
from maxmargin._jobs.auto.search import Choice, Search
from maxmargin._jobs.auto.sizing import Sizing
from maxmargin._jobs.auto.trials import Bench
from maxmargin._jobs.conformal import folds_needed
from maxmargin._jobs.folds import Split, TooFewRows, make_folds
from maxmargin._jobs.options import Goal, Kernel, Recipe
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.anomaly import ANOMALY_SHARE
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.validation import (
    N_FOLDS,
    fit_and_validate,
    lend_calibration,
    settle,
    without_probabilities,
)
from maxmargin._kernels.formula import KERNELS
from maxmargin._terminal import Progress
from maxmargin._types import Array

SECONDS = 60.0
# Up to this many rows, each fold repeats the whole search. Beyond, one fold's score is sure enough.
MOST_NESTED_ROWS = 5000
_ENOUGH_SCORED = 2000
# The model that is scored lacks that fold, so a large one would understate the model that is kept.
_FOLD_ROWS, _MOST_FOLDS = 1000, 10
_GAP_TO_SCORE, _SWOLLEN = 0.01, 1.5


class Found(NamedTuple):
    model: Any
    choice: Choice
    scored: list[tuple[Split, Answers]]  # on folds that the search never saw,
    is_flattered: bool = False  # unless there was no time for that


@dataclass(frozen=True)
class Auto:
    encodings: Encodings
    recipe: Recipe  # what the user has fixed
    goal: Goal
    metric: str
    verbose: bool

    def run(self, budget: TimeBudget, needs_score: bool) -> Found:
        data = self.encodings.data
        if data.y is None:
            choice = Choice(self._by_rule())
            return Found(self._fit(choice.recipe, [], budget)[0], choice, [])
        is_nested = needs_score and len(data) <= MOST_NESTED_ROWS
        is_kept_out = needs_score and not is_nested
        is_thin = is_kept_out and not self.goal.has_threshold  # That needs a fit on every fold.
        folds = self._folds(count=min(_MOST_FOLDS, len(data) // _FOLD_ROWS) if is_thin else N_FOLDS)
        refitted = folds[len(folds) - max(is_kept_out, self._n_settling(folds)) :]
        # Each of those is encoded anew.
        searching = budget.less(len(refitted) * self.encodings.first.seconds)
        with Progress(self.verbose, 1 + len(folds) * is_nested, tol=1.0) as progress:
            own = TimeBudget(searching.share(1 / 2 if is_nested else 1))
            inner = self._folds(folds[-1][0]) if is_kept_out else folds
            choice = self._search(inner, len(data), len(refitted), own, progress, 0)
            progress.update(0, 1.0, "fitting the model that was chosen")
            model, scored = self._fit(choice.recipe, refitted, budget)
            with silenced():
                unseen = self._nested(folds, choice, budget, progress) if is_nested else scored[-1:]
            # The choice's own folds flatter it less than a hurried search would wrong it.
            is_flattered = is_nested and not unseen
            if is_flattered and not scored:
                scored = self._refitted(model, choice.recipe, folds, budget)
            scored = unseen or scored
        if needs_score and not scored:
            mend = f"Raise {option('max_time')}" if budget.is_spent else "Add rows"
            warn(f"The model could not be scored on rows that the search never saw. {mend}.")
        return Found(model, choice, scored if needs_score else [], is_flattered)

    def _folds(self, rows: Array | None = None, count: int = N_FOLDS) -> list[Split]:
        """Cut some of the rows, or all."""
        task, data = self.encodings.task, self.encodings.data
        own = data if rows is None else replace(data, X=None, written=None).take(rows)
        folds = make_folds(task, own, self.goal.cv or count, self.recipe.seed or 0)
        # The last are used first. One that a large group has swollen is unlike the rest.
        usual = np.median([len(scored) for _, scored in folds])
        folds.sort(key=lambda split: len(split[1]) <= _SWOLLEN * usual)
        return folds if rows is None else [(rows[first], rows[second]) for first, second in folds]

    def _n_settling(self, folds: Sequence[Split]) -> int:
        """Count the folds whose answers the model itself needs."""
        if self.goal.has_threshold:
            return len(folds)
        return folds_needed([len(rows) for _, rows in folds]) if self.recipe.interval else 0

    def _search(
        self, folds: Sequence[Split], n_rows: int, n_refits: int, budget: TimeBudget,
        progress: Progress, run: int,
    ) -> Choice:  # fmt: skip
        def report(share: float, text: str) -> None:
            progress.update(run, share, text)

        with silenced():
            bench = Bench(self.encodings, self.recipe, self.metric, folds)
            sizing = Sizing(bench, n_rows, n_refits)
            return Search(bench, self.recipe, self.metric, sizing, report).run(budget)

    def _fit(
        self, recipe: Recipe, folds: Sequence[Split], budget: TimeBudget
    ) -> tuple[Any, list[tuple[Split, Answers]]]:
        """Fit the model that is kept, and give it what comes from its folds."""
        trainer, own = self.encodings.trainer(recipe), budget.share(0.85 if folds else 1)
        model = trainer.fit(recipe, self.encodings.prepared(recipe), own)
        scored = self._refitted(model, recipe, folds, budget)
        answers = settle(trainer.task, model, recipe, self.goal, [own for _, own in scored])
        return model, [(split, own) for (split, _), own in zip(scored, answers, strict=True)]

    def _refitted(
        self, model: Any, recipe: Recipe, folds: Sequence[Split], budget: TimeBudget
    ) -> list[tuple[Split, Answers]]:
        """Score those folds that there is time for, last first."""
        trainer, data = self.encodings.trainer(recipe), self.encodings.data
        scored: list[tuple[Split, Answers]] = []
        for split in folds[::-1]:
            if budget.is_spent and scored:
                break
            with silenced():
                part = trainer.fit(
                    without_probabilities(recipe), trainer.prepare(data, split[0]), budget.share()
                )
            if _is_fair(part, budget) or self.goal.has_threshold:
                lend_calibration(model, part)
                scored.insert(
                    0, (split, trainer.answer(Predictor.of_estimator(part), data, split[1]))
                )
        return scored

    def _nested(
        self, outer: list[Split], real: Choice, budget: TimeBudget, progress: Progress
    ) -> list[tuple[Split, Answers]]:
        scored, data = list[tuple[Split, Answers]](), self.encodings.data
        for k, split in enumerate(outer[::-1]):
            if scored and (budget.is_spent or sum(len(own) for _, own in scored) >= _ENOUGH_SCORED):
                break
            # A search that is cut short chooses worse than the real one, so fewer folds are fairer.
            own = TimeBudget(budget.share(max(1 / (len(outer) - k), 0.5)))
            try:
                n_refits, part = N_FOLDS * self.goal.has_threshold, data.take(split[0])
                inner = self._folds(split[0])
                choice = self._search(inner, len(part), n_refits, own, progress, k + 1)
                if not choice.had_time_for(real):
                    break
                trainer = self.encodings.trainer(recipe := choice.recipe)
                folds = (
                    make_folds(trainer.task, part, n_refits, recipe.seed or 0) if n_refits else []
                )
            except TooFewRows:
                continue
            model = fit_and_validate(
                trainer, recipe, self.goal, part, trainer.prepare(part), folds, budget,
                is_final=False,
            )[0]  # fmt: skip
            if _is_fair(model, budget):
                scored.append(
                    (split, trainer.answer(Predictor.of_estimator(model), data, split[1]))
                )
        return scored

    def _by_rule(self) -> Recipe:
        recipe = replace(self.recipe, kernel=self.recipe.kernel or Kernel.rbf)
        gamma, nu = recipe.gamma, recipe.nu or ANOMALY_SHARE
        if gamma is None and "gamma" in KERNELS[str(recipe.kernel)].parameters:
            gamma = gamma_by_rule(self.encodings.first.features, recipe)
        note(
            f"with no {option('target')} to validate by, the model follows a rule. It flags up to "
            f"{nu:.0%} of the rows, and gamma is 1 / their median squared distance."
        )
        return replace(recipe, gamma=gamma, nu=nu)


def _is_fair(model: Any, budget: TimeBudget) -> bool:
    """The answers of a fit that ran out of time would wrong the model."""
    return not budget.is_spent or final_step(model).duality_gap_ <= _GAP_TO_SCORE
