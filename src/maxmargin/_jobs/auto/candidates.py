"""What `auto` tries, and what it goes by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import scipy.sparse

from maxmargin._caller import option
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import ClassPrior, ClassWeight, Kernel, Loss, Recipe, given, refuse
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._types import Array, Data

_LINEAR_CS = (0.001, 0.01, 0.1, 1.0, 10.0)
_KERNEL_CS = (0.25, 1.0, 4.0, 16.0)
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0)
_C_STEP, _GAMMA_STEP = 4.0, 2.0
# The rarest class, beside the commonest. Above the first, weights would change next to nothing.
_EVEN, _RARE = 0.8, 0.4
# These never look at where the boundary is, so they can't see that a rare class is never answered.
_RANKING_METRICS = ("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score")
# Wider svmlight files tend to be text, whose rows are of one length already.
_MOST_SCALED_FEATURES = 1000


@dataclass(frozen=True)
class Grid:
    """Each fit starts from the one before it on a path along C. Anomalies have one nu."""

    recipe: Recipe
    along: str
    values: tuple[float, ...]
    gammas: tuple[float | None, ...]

    def at(self, value: float, gamma: float | None) -> Recipe:
        return replace(self.recipe, gamma=gamma, **{self.along: value})  # type: ignore[arg-type]

    @property
    def middle(self) -> Recipe:
        return self.at(self.values[len(self.values) // 2], self.gammas[len(self.gammas) // 2])

    def is_for(self, point: Recipe) -> bool:
        """Say whether a point differs from this grid's only along its axes."""
        return self.at(getattr(point, self.along), point.gamma) == point  # type: ignore[arg-type]


def with_defaults(task: Task, recipe: Recipe, data: Dataset) -> Recipe:
    """Settle what `auto` decides without a search."""
    fixed = given(recipe, "hard_margin", "solver", *["nu"] * (not isinstance(task, Anomaly)))
    refuse(fixed, f"does not go with {option('auto')}")
    if isinstance(recipe.gamma, str) and recipe.gamma.isalpha():
        refuse(given(recipe, "gamma"), f"can only be a number beside {option('auto')}")
    if recipe.scale is None and data.source["format"] == "svmlight":
        recipe = replace(recipe, scale=data.X.shape[1] <= _MOST_SCALED_FEATURES or None)
    if given(recipe, "gamma") and recipe.kernel is None:
        recipe = replace(recipe, kernel=Kernel.rbf)
    if type(task) is Classification:
        return replace(
            recipe, probability=True, class_prior=recipe.class_prior or ClassPrior.observed
        )
    return recipe


def default_metric(task: Task, data: Dataset) -> str:
    """With a rare class, accuracy would favour a model that never answers it."""
    if type(task) is not Classification or _evenness(data) >= _RARE:
        return task.metrics[0]
    return "roc_auc" if len(task.classes) == 2 else "balanced_accuracy"


def variants(task: Task, fixed: Recipe, metric: str, data: Dataset) -> list[list[Recipe]]:
    """Return each kernel's losses and class weights, cheapest first."""
    losses: Sequence[Loss | None] = [None]
    kernels, weights = [Kernel.linear, Kernel.rbf], [fixed.class_weight]
    if isinstance(task, Anomaly):
        kernels = [Kernel.rbf]
    elif isinstance(task, Regression):
        losses = [Loss.epsilon_insensitive, Loss.squared_epsilon_insensitive]
        losses = losses[:1] if fixed.quantile else losses  # A squared loss finds no quantile.
    elif isinstance(task, Ranking):
        kernels, losses = [Kernel.linear], [Loss.hinge, Loss.squared_hinge]
    else:
        is_joint = fixed.multi_class not in (None, "ovr", "ovo")
        kernels, losses = kernels[: 2 - is_joint], [Loss.hinge, Loss.squared_hinge][: 2 - is_joint]
        if isinstance(task, Multilabel):
            weights = [fixed.class_weight] if fixed.class_weight else [None, ClassWeight.balanced]
        elif not fixed.class_weight and (evenness := _evenness(data)) < _EVEN:
            is_blind = evenness < _RARE and metric.startswith(_RANKING_METRICS)
            weights = [ClassWeight.balanced] if is_blind else [None, ClassWeight.balanced]
    kernels = [Kernel.linear] if fixed.penalty not in (None, "l2") else kernels
    return [
        [
            replace(fixed, kernel=kernel, loss=loss, class_weight=weight)
            for loss, weight in product([fixed.loss] if fixed.loss else losses, weights)
        ]
        for kernel in ([fixed.kernel] if fixed.kernel else kernels)
    ]


def first_grid(task: Task, recipe: Recipe, gamma: float) -> Grid:
    """`recipe` has C, nu or gamma only if the user has fixed it."""
    gammas = tuple(_rounded(gamma * factor) for factor in _GAMMA_FACTORS)
    is_linear = recipe.kernel == Kernel.linear
    own = (None,) if is_linear else gammas if recipe.gamma is None else (float(recipe.gamma),)
    if isinstance(task, Anomaly):
        return Grid(recipe, "nu", (task.share,), own)
    return Grid(
        recipe, "C", (recipe.C,) if recipe.C else _LINEAR_CS if is_linear else _KERNEL_CS, own
    )


def around(first: Grid, centre: Recipe) -> Grid:
    """Return a point's neighbours, along each axis that the first grid had."""
    values, gammas = first.values, first.gammas
    if first.along == "C" and len(values) > 1:
        values = _steps(centre.C or 1.0, _C_STEP)
    if len(gammas) > 1:
        gammas = _steps(float(centre.gamma or 1.0), _GAMMA_STEP)
    return Grid(first.recipe, first.along, values, gammas)


def gamma_by_rule(features: Data, rng: np.random.Generator) -> float:
    """Return 1 / the median squared distance between rows, which outliers can't sway."""
    first, second = rng.integers(features.shape[0], size=(2, min(2000, 2**24 // _width(features))))
    differences = features[first] - features[second]
    squares = differences.power(2) if scipy.sparse.issparse(differences) else differences**2
    distances: Array = np.asarray(squares.sum(axis=1)).ravel()
    return _rounded(1 / np.median(distances[distances > 0])) if distances.any() else 1.0


def _width(features: Data) -> int:
    return 1 if scipy.sparse.issparse(features) else min(features.shape[1], 2**18)


def _steps(centre: float, step: float) -> tuple[float, ...]:
    return _rounded(centre / step), centre, _rounded(centre * step)


def _rounded(value: float) -> float:
    """The options that repeat a choice should be short, and exact."""
    return float(f"{value:.3g}")


def _evenness(data: Dataset) -> float:
    assert data.y is not None
    totals = np.bincount(data.y, data.weights)
    return float(totals[totals > 0].min() / totals.max())
