"""Fits the model that a job keeps, after choosing its parameters if that is asked for."""

from dataclasses import dataclass, field, replace
from typing import Any

from maxmargin._caller import note, option
from maxmargin._estimators.budget import FOR_VALIDATION, TimeBudget
from maxmargin._jobs import validation
from maxmargin._jobs.auto import Auto
from maxmargin._jobs.auto.search import Choice
from maxmargin._jobs.folds import Split
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import Recipe, TrainingJob, given
from maxmargin._jobs.planning import Plan
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.trainer import Prepared, Trainer
from maxmargin._jobs.wording import counted


@dataclass(frozen=True)
class Selected:
    model: Any
    held_out: list[Answers]  # for each fold
    where: str  # those came from, in words
    is_flattered: bool  # since they also chose the settings
    search: Any = None  # of `tune`
    choice: Choice | None = None  # of `auto`
    chosen: dict[str, Any] = field(default_factory=dict)  # the options that repeat its choice


@dataclass(frozen=True)
class Selection:
    job: TrainingJob
    plan: Plan
    trainer: Trainer
    data: Dataset
    prepared: Prepared
    folds: list[Split]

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
        job, task = self.job, self.trainer.task
        is_tested = job.test is not None or job.goal.holdout is not None
        auto = Auto(self._for_folds, self.plan.recipe, job.goal, self.plan.metric, job.verbose)
        model, choice, held_out = auto.run(
            self.data, self.prepared, bool(job.goal.cv) or not is_tested
        )
        if choice.too_slow:
            trial, seconds = choice.too_slow
            note(
                f"another model scored better on {trial.n_rows:,} rows, but would take about "
                f"{seconds:,.0f} s more on all of them. Raise {option('max_time')} to allow it."
            )
        chosen = {
            name: str(value) if isinstance(value, str) else value
            for name, value in given(choice.recipe).items()
            if getattr(job.recipe, name) != value
        }
        if isinstance(task, Anomaly) and task.normal is not None and job.goal.normal is None:
            chosen["normal"] = task.normal
        rows = counted(sum(map(len, held_out)), "row")
        where = f"on {rows} that the search never saw{self._kept}"
        return Selected(model, held_out, where, False, choice=choice, chosen=chosen)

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
