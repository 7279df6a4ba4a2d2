"""Restates a problem on a scaled target in the target's own units."""

from maxmargin._jobs.options import Recipe


def cost_unit(recipe: Recipe, target_scale: float) -> float:
    """Return the estimator's C for a C of 1 on the scaled target.

    The penalty's L1 part grows with the target's scale, and the rest with its square.
    """
    return (1.0 if "squared" in (recipe.loss or "") else target_scale) / _penalty_unit(
        recipe, target_scale
    )


def unscaled_l1_ratio(recipe: Recipe, target_scale: float) -> float:
    """Return the estimator's `l1_ratio` for the recipe's on the scaled target."""
    return min(1.0, _l1_share(recipe) * target_scale / _penalty_unit(recipe, target_scale))


def _penalty_unit(recipe: Recipe, target_scale: float) -> float:
    return _l1_share(recipe) * target_scale + (1 - _l1_share(recipe))


def _l1_share(recipe: Recipe) -> float:
    if recipe.penalty == "elasticnet":
        return 0.5 if recipe.l1_ratio is None else recipe.l1_ratio
    return float(recipe.penalty == "l1")
