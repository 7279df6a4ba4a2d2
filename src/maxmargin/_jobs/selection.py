"""Fits the model that a job keeps, after choosing its parameters if that is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maxmargin import _clock
from maxmargin._caller import note, option
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._jobs import validation
from maxmargin._jobs.auto import MOST_NESTED_ROWS, SECONDS, Auto
from maxmargin._jobs.auto.encodings import Encodings
from maxmargin._jobs.auto.search import Choice
from maxmargin._jobs.folds import Split
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe, TrainingJob, given
from maxmargin._jobs.planning import Plan
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.trainer import Prepared, Trainer
from maxmargin._jobs.validation import N_FOLDS
from maxmargin._jobs.wording import counted
from maxmargin._jobs.yardstick import Yardstick
from maxmargin._types import Data

# Of `auto`'s time: the most for the yardstick, and what is kept to sum up.
_FOR_YARDSTICK, _FOR_THE_REST = 0.2, 0.04


@dataclass(frozen=True)
class Selected:
    model: Any
    held_out: list[Answers]  # for each fold
    where: str  # those came from, in words
    is_flattered: bool  # since they also chose the settings
    search: Any = None  # of `tune`
    choice: Choice | None = None  # of `auto`
    chosen: dict[str, Any] = field(default_factory=dict)  # the options that repeat its choice
    prepared: Prepared | None = None  # if that may have other features than the options gave
    yardstick: Sequence[Answers] = ()  # for the test rows, or else for each fold
    is_nested: bool = False  # Each fold had a search of its own.


@dataclass(frozen=True)
class Selection:
    job: TrainingJob
    plan: Plan
    trainer: Trainer
    data: Dataset
    prepared: Prepared
    folds: list[Split]
    test: tuple[Dataset, Data] | None  # with its features
    started: float  # the job

    def run(self) -> Selected:
        goal, budget = self.job.goal, TimeBudget(self.plan.recipe.max_time)
        if isinstance(self.trainer.task, Tagging) and (goal.tune or goal.auto):
            return self._tagging(budget)
        if goal.auto:
            return self._auto()
        recipe, search = self._tuned(budget) if goal.tune else (self.plan.recipe, None)
        model, held_out = validation.fit_and_validate(
            self.trainer, recipe, goal, self.data, self.prepared, self.folds, budget,
            verbose=self.job.verbose,
        )  # fmt: skip
        return Selected(model, held_out, self._by_folds, bool(self._chosen_by_folds), search)

    @property
    def _for_folds(self) -> Trainer:
        return self.trainer.with_roles_of(self.prepared)

    def _tuned(self, budget: TimeBudget) -> tuple[Recipe, Any]:
        plan, recipe = self.plan, self.plan.recipe
        own = recipe if plan.needs_probabilities else validation.without_probabilities(recipe)
        best, search = validation.tune(
            self._for_folds, own, self.data, self.folds, plan.metric,
            budget.share(FOR_VALIDATION), self.job.verbose,
        )  # fmt: skip
        return replace(recipe, **best), search

    def _tagging(self, budget: TimeBudget) -> Selected:
        recipe, own = self.plan.recipe, TimeBudget(budget.share(FOR_VALIDATION))
        C, held_out = validation.tune_tagging(
            self._for_folds, recipe, self.data, self.folds, self.plan.metric, own
        )
        recipe = replace(recipe, C=C)
        model = self.trainer.fit(recipe, self.prepared, budget.share(), self.job.verbose)
        chosen = {"C": C} if self.job.goal.auto else {}
        return Selected(model, held_out, self._by_folds, True, chosen=chosen)

    def _auto(self) -> Selected:
        job, task, recipe = self.job, self.trainer.task, self.plan.recipe
        # Reading counts, but never leaves the search without time.
        seconds = recipe.max_time or SECONDS
        budget = TimeBudget(max(seconds - (_clock.now() - self.started), seconds / 3))
        yardstick = Yardstick(task, self.prepared, recipe)
        is_nested = self.test is None and len(self.data) <= MOST_NESTED_ROWS
        needed = yardstick.seconds * (N_FOLDS if is_nested else 1) if yardstick.is_possible else 0
        reserved = needed if needed <= _FOR_YARDSTICK * seconds else 0
        encodings = Encodings(self._for_folds, self.data, self.prepared)
        model, choice, scored, is_flattered = Auto(
            encodings, recipe, job.goal, self.plan.metric, job.verbose
        ).run(
            budget.less(reserved + _FOR_THE_REST * seconds), bool(job.goal.cv) or self.test is None
        )
        _note_size(choice.recipe, recipe, len(self.data))
        chosen = {
            name: str(value) if isinstance(value, str) else value
            for name, value in given(choice.recipe).items()
            if getattr(job.recipe, name) != value
        }
        if isinstance(task, Anomaly) and task.normal is not None and job.goal.normal is None:
            chosen["normal"] = task.normal
        held_out = [answers for _, answers in scored]
        rows = counted(sum(map(len, held_out)), "row")
        seen = "also chose the parameters" if is_flattered else "the search never saw"
        where = f"on {rows} that {seen}{self._kept}"
        splits = [split for split, _ in scored]
        return Selected(
            model, held_out, where, is_flattered, choice=choice, chosen=chosen,
            is_nested=is_nested and not is_flattered,
            prepared=encodings.prepared(choice.recipe),
            yardstick=self._measured(yardstick, splits, budget) if yardstick.is_possible else [],
        )  # fmt: skip

    def _measured(
        self, yardstick: Yardstick, splits: list[Split], budget: TimeBudget
    ) -> list[Answers]:
        features, data = self.prepared.features, self.data
        trials = [(rows, features[scored], data.take(scored)) for rows, scored in splits]
        if self.test is not None:
            trials = [(np.arange(len(data)), self.test[1][:, : features.shape[1]], self.test[0])]
        if trials and not (found := yardstick.answers(trials, budget)):
            note(f"there was no time to score boosting. Raise {option('max_time')}.")
        return found if trials else []

    @property
    def _chosen_by_folds(self) -> list[str]:
        goal = self.job.goal
        return ["parameters"] * (goal.tune or goal.auto) + ["threshold"] * goal.has_threshold

    @property
    def _by_folds(self) -> str:
        chosen = self._chosen_by_folds
        caveat = f", which also chose the {' and the '.join(chosen)}" if chosen else ""
        return f"by {len(self.folds)}-fold cross-validation{self._kept}{caveat}"

    @property
    def _kept(self) -> str:
        source = self.data.source
        whole = f', with each "{source["group"]}" whole' if "group" in source else ""
        return whole + (f', forward in "{source["time"]}"' if "time" in source else "")


def _note_size(chosen: Recipe, fixed: Recipe, n_rows: int) -> None:
    how = f"has at most {chosen.max_support or 0:,} support vectors"
    if chosen.sample != fixed.sample:
        how = f"has learnt from a sample of {chosen.sample:,}"
    if (chosen.sample, chosen.max_support) != (fixed.sample, fixed.max_support):
        note(
            f"a full fit on all {n_rows:,} rows would take too long, so the model {how}. "
            f"Raising {option('max_time')} may give a better one."
        )
