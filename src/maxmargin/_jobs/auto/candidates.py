"""What `auto` tries, and what it goes by."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._caller import option
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.options import (
    ClassPrior,
    ClassWeight,
    Kernel,
    Loss,
    Penalty,
    Recipe,
    Transform,
    given,
    refuse,
)
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._kernels.formula import KERNELS
from maxmargin._types import Data

_LINEAR_CS = (0.001, 0.01, 0.1, 1.0, 10.0)
_KERNEL_CS = (0.25, 1.0, 4.0, 16.0)
_GAMMA_FACTORS = (1 / 16, 1 / 4, 1.0, 4.0)
_LEVEL = 0.9  # of an interval
_C_STEP, _GAMMA_STEP = 4.0, 2.0
# The rarest class, beside the commonest. Above the first, weights would change next to nothing.
_EVEN, _RARE = 0.8, 0.4
# These never look at where the boundary is, so they can't see that a rare class is never answered.
_RANKING_METRICS = ("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score")
# Wider data tends to be text, whose rows are of one length already, and which suits a line or RBF.
MOST_FEATURES = 1000
_MOST_L1_VALUES = 2**22
_SKEWED = 0.75


@dataclass(frozen=True)
class Grid:
    """Each fit starts from the one before it on a path along C. Anomalies have one nu."""

    recipe: Recipe  # It has C or gamma only if the user has fixed it.
    along: str
    values: tuple[float, ...]
    gammas: tuple[float | None, ...]
    weights: tuple[float, ...] = ()  # each column's factor on gamma, once that has been learnt

    def at(self, value: float, gamma: float | None) -> Recipe:
        own = tuple(rounded(gamma * factor, 2) for factor in self.weights if gamma) or gamma
        return replace(self.recipe, gamma=own, **{self.along: value})  # type: ignore[arg-type]

    @property
    def kind(self) -> tuple[Recipe, bool]:
        return self.recipe, bool(self.weights)

    @property
    def middle(self) -> Recipe:
        return self.at(self.values[len(self.values) // 2], self.gammas[len(self.gammas) // 2])

    def around(self, value: float, gamma: float | None) -> "Grid":
        """Return a point's neighbours, along each axis that is searched."""
        values = _steps(value, _C_STEP) if len(self.values) > 1 else self.values
        gammas = _steps(gamma or 1.0, _GAMMA_STEP) if len(self.gammas) > 1 else self.gammas
        return replace(self, values=values, gammas=gammas)


def with_defaults(task: Task, recipe: Recipe, data: Dataset) -> Recipe:
    """Settle what `auto` decides without a search."""
    fixed = given(recipe, "hard_margin", "solver", *["nu"] * (not isinstance(task, Anomaly)))
    refuse(fixed, f"does not go with {option('auto')}")
    if isinstance(recipe.gamma, str) and recipe.gamma.isalpha():
        refuse(given(recipe, "gamma"), f"can only be a number beside {option('auto')}")
    if recipe.scale is None and data.source["format"] == "svmlight":
        recipe = replace(recipe, scale=data.X.shape[1] <= MOST_FEATURES or None)
    if given(recipe, "gamma") and recipe.kernel is None:
        recipe = replace(recipe, kernel=Kernel.rbf)
    if isinstance(task, Regression) and not given(recipe, "interval", "quantile"):
        recipe = replace(recipe, interval=_LEVEL)
    if type(task) is Classification:
        return replace(
            recipe, probability=True, class_prior=recipe.class_prior or ClassPrior.observed
        )
    return recipe


def default_metric(task: Task, data: Dataset) -> str:
    """With a rare class, accuracy would favour a model that never answers it."""
    if type(task) is not Classification or _evenness(data) >= _RARE:
        return task.metrics[0]
    return "roc_auc" if len(task.classes) == 2 else "f1_macro"


def variants(
    task: Task, fixed: Recipe, metric: str, data: Dataset, width: int
) -> list[list[Recipe]]:
    """Return each kernel's losses and class weights, for `width` features."""
    losses: Sequence[Loss | None] = [None]
    kernels, weights = [Kernel.linear, Kernel.rbf], [fixed.class_weight]
    kernels += [Kernel.laplacian] * (width <= MOST_FEATURES)
    if isinstance(task, Anomaly):
        kernels = [Kernel.rbf]
    elif isinstance(task, Regression):
        losses = [Loss.squared_epsilon_insensitive, Loss.epsilon_insensitive]
        losses = losses[1:] if fixed.quantile else losses  # A squared loss finds no quantile.
    elif isinstance(task, Ranking):
        kernels, losses = [Kernel.linear], [Loss.hinge, Loss.squared_hinge]
    else:
        is_joint = fixed.multi_class not in (None, "ovr", "ovo")
        kernels, losses = (
            (kernels[:1], [Loss.hinge]) if is_joint else (kernels, [Loss.squared_hinge, Loss.hinge])
        )
        if isinstance(task, Multilabel):
            weights = [fixed.class_weight] if fixed.class_weight else [None, ClassWeight.balanced]
        elif not fixed.class_weight and (evenness := _evenness(data)) < _EVEN:
            is_blind = evenness < _RARE and metric.startswith(_RANKING_METRICS)
            weights = [ClassWeight.balanced] if is_blind else [None, ClassWeight.balanced]
    kernels = [Kernel.linear] if fixed.penalty not in (None, "l2") else kernels
    kernels = [own for own in kernels if own != Kernel.linear or not fixed.max_support]
    may_rank = data.source["format"] == "table" and not given(fixed, "ranks", "scale")
    ranks = {Kernel.laplacian: True} if may_rank and not isinstance(task, Anomaly) else {}
    families = [
        [
            replace(
                fixed, kernel=kernel, loss=loss, class_weight=weight,
                ranks=ranks.get(kernel, fixed.ranks),
            )
            for loss, weight in product([fixed.loss] if fixed.loss else losses, weights)
        ]
        for kernel in ([fixed.kernel] if fixed.kernel else kernels)
    ]  # fmt: skip
    # Among more features than rows, a few that matter are lost on every other kind.
    is_wide = len(data) < width <= _MOST_L1_VALUES / len(data)
    may_select = isinstance(task, Classification | Regression) and not isinstance(task, Anomaly)
    if is_wide and may_select and not given(fixed, "penalty", "multi_class", "device"):
        lines = (own for own in families[0] if own.kernel == Kernel.linear)
        selecting = [
            replace(own, penalty=Penalty.l1) for own in lines if "squared" in str(own.loss)
        ]
        families += [selecting] * bool(selecting)
    return families


def transforms(task: Task, fixed: Recipe, data: Dataset) -> list[Transform]:
    """A long tail to the right would have a few rows decide the fit. `epsilon` fixes the units."""
    if not isinstance(task, Regression) or given(fixed, "transform", "epsilon"):
        return []
    assert data.y is not None
    y = data.y - data.y.mean()
    is_skewed = data.y.min() >= 0 and np.mean(y**3) > _SKEWED * y.std() ** 3
    return [Transform.sqrt, Transform.log] if is_skewed else []


def first_grid(task: Task, recipe: Recipe, features: Data) -> Grid:
    gammas: tuple[Any, ...] = (None if recipe.gamma is None else float(str(recipe.gamma)),)
    if recipe.gamma is None and "gamma" in KERNELS[str(recipe.kernel)].parameters:
        centre = gamma_by_rule(features, recipe)
        gammas = tuple(rounded(centre * factor) for factor in _GAMMA_FACTORS)
    if isinstance(task, Anomaly):
        return Grid(recipe, "nu", (task.share,), gammas)
    usual = _LINEAR_CS if recipe.kernel == Kernel.linear else _KERNEL_CS
    return Grid(recipe, "C", (recipe.C,) if recipe.C else usual, gammas)


def gamma_by_rule(features: Data, recipe: Recipe) -> float:
    """Return 1 / the median distance between rows, which outliers can't sway."""
    rng, measure = np.random.default_rng(recipe.seed or 0), KERNELS[recipe.kernel or "rbf"].measure
    first, second = rng.integers(features.shape[0], size=(2, min(2000, 2**24 // _width(features))))
    distances = measure.sizes(features[first] - features[second])
    return rounded(1 / np.median(distances[distances > 0])) if distances.any() else 1.0


def rounded(value: float, n_digits: int = 3) -> float:
    """The options that repeat a choice should be short, and exact."""
    return float(f"{value:.{n_digits}g}")


def _width(features: Data) -> int:
    return 1 if scipy.sparse.issparse(features) else min(features.shape[1], 2**18)


def _steps(centre: float, step: float) -> tuple[float, ...]:
    return rounded(centre / step), centre, rounded(centre * step)


def _evenness(data: Dataset) -> float:
    assert data.y is not None
    totals = np.bincount(data.y, data.weights)
    return float(totals[totals > 0].min() / totals.max())
