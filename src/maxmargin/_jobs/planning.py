"""Checks that a training job's options go together, and settles what they leave open."""

from dataclasses import dataclass, replace

from maxmargin._backends.cuda import require_device
from maxmargin._caller import option
from maxmargin._jobs.auto.candidates import default_metric, with_defaults
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.metrics import check_metric
from maxmargin._jobs.options import Kernel, Recipe, TrainingJob, given, refuse
from maxmargin._jobs.recipe import build_estimator
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._jobs.validation import N_FOLDS
from maxmargin.errors import _UsageError

_TAGGING_FOLDS = 3


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    metric: str
    needs_probabilities: bool  # for that metric
    n_folds: int  # `auto` makes its own

    @property
    def stand_in(self) -> Recipe:
        """One that can be built before `auto` has chosen a kernel."""
        own = self.recipe
        return replace(own, kernel=own.kernel or Kernel.rbf) if own.max_support else own


def check_early(job: TrainingJob, kind: type[Task] | None) -> None:
    """Refuse what is wrong whatever the rows hold, before they are read."""
    goal, recipe = job.goal, job.recipe
    if len(ways := [*given(recipe, "C", "hard_margin"), *given(goal, "tune")]) > 1:
        raise _UsageError(
            f"{' and '.join(map(option, ways))} exclude each other. Give one of them."
        )
    if goal.auto:
        refuse(given(goal, "tune"), f"is a part of {option('auto')}")
    if isinstance(recipe.gamma, tuple):
        refuse(given(goal, "tune", "auto"), f"takes one {option('gamma')} for all columns")
    if job.test is not None:
        refuse(given(goal, "holdout"), f"is for when there is no {option('test')}")
    if kind is Tagging:
        refuse(given(job.columns, "weight", "group", "time"), "does not apply to sequences")
    if not goal.auto and (kind is not None or recipe.nu is None):
        build_estimator(kind or Classification, recipe)
    if job.scheduler is None:
        require_device(recipe.device or "cpu")


def plan_for(job: TrainingJob, task: Task, data: Dataset) -> Plan:
    goal, recipe = job.goal, job.recipe
    check_fits_task(job, task)
    is_split = data.times is not None or "group" in data.source
    validates = goal.tune or goal.has_threshold or bool(recipe.interval)
    validates |= is_split and goal.holdout is None
    if data.y is None:
        needing = given(goal, "cv", "tune", "metric") | given(job.columns, "group", "time")
        refuse(needing, f"needs labels to score by, such as a {option('target')}")
    if isinstance(task, Tagging):
        n_folds = goal.cv or _TAGGING_FOLDS * (goal.tune or goal.auto)
        refuse(given(recipe, "C") if goal.auto else {}, f"is what {option('auto')} chooses here")
    elif goal.auto:
        n_folds, recipe = 0, with_defaults(task, recipe, data)
    else:
        n_folds = goal.cv or N_FOLDS * validates
    metric = goal.metric or (default_metric(task, data) if goal.auto else task.metrics[0])
    needs_probabilities = goal.metric is not None and check_metric(task, metric)
    if needs_probabilities and recipe.solver == "sgd":
        refuse(given(goal, "metric"), f"needs probabilities, which {option('solver', 'sgd')} lacks")
    if needs_probabilities or recipe.class_prior:
        recipe = replace(recipe, probability=True)
    return Plan(recipe, metric, needs_probabilities, n_folds)


def check_fits_task(job: TrainingJob, task: Task) -> None:
    if type(task) is not Classification or len(task.classes) != 2:
        wanted = given(job.goal, "min_recall", "min_precision", "positive")
        refuse(wanted, "applies only to a classification of two classes")
    if not isinstance(task, Anomaly):
        refuse(given(job.goal, "normal"), f"applies only to {option('task', 'anomaly')}")
