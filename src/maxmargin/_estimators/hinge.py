"""The parameters of a hinge loss: `C`, `loss`, `margin` and `smoothing`."""

import math
from typing import Any

from maxmargin import losses
from maxmargin._backends.cpu.dual import Box
from maxmargin._fitting.class_plans import JOINT_LOSSES, HingePlan
from maxmargin._fitting.labels import ClassTally
from maxmargin._problems.dual import HARD_MARGIN


def binary_loss(estimator: Any) -> losses.Hinge | losses.SquaredHinge | losses.SmoothHinge:
    """Return the loss that `loss`, `margin` and `smoothing` name."""
    smoothing = getattr(estimator, "smoothing", None)
    if estimator.loss == "hinge" or _is_joint(estimator):
        if smoothing is not None:
            raise ValueError(
                "The hinge loss has no smoothing, and nor has a joint one. Leave smoothing out, "
                "or choose the loss 'smooth_hinge' or 'squared_hinge'."
            )
        return losses.Hinge(estimator.margin)
    kind = losses.SquaredHinge if estimator.loss == "squared_hinge" else losses.SmoothHinge
    return kind(estimator.margin) if smoothing is None else kind(estimator.margin, smoothing)


def check_hinge(estimator: Any, default: str = "hinge") -> None:
    """A loss at its `default` may never have been asked for."""
    if _is_joint(estimator) and estimator.loss not in ("hinge", default):
        raise ValueError(
            f"multi_class={estimator.multi_class!r} is a hinge loss itself, so it can't take "
            f"loss={estimator.loss!r}. Leave loss out, or use multi_class='ovr'."
        )
    binary_loss(estimator)


def _is_joint(estimator: Any) -> bool:
    return getattr(estimator, "multi_class", None) in JOINT_LOSSES


def hinge_plan(estimator: Any, tally: ClassTally, class_weight: Any) -> HingePlan:
    return HingePlan.of(
        tally, class_weight, estimator.multi_class,
        C=estimator.C, margin=float(estimator.margin), box=hinge_box(estimator),
    )  # fmt: skip


def hinge_box(estimator: Any) -> Box:
    """Return the loss as the solvers see it. Every loss has the hard margin as its limit."""
    loss = binary_loss(estimator)
    if math.isinf(estimator.C):
        return HARD_MARGIN
    smoothing = 0.0 if isinstance(loss, losses.Hinge) else loss.smoothing
    return Box(smoothing, math.inf if isinstance(loss, losses.SquaredHinge) else 1.0)
