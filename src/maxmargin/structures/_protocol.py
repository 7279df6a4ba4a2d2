from typing import Any, Protocol, runtime_checkable

from maxmargin._types import Data, Floats


@runtime_checkable
class Structure(Protocol):
    """Any object with these four methods. `x` and `y` are one example, of whatever types you like.

    An output's score is `weights @ joint_features(x, y)`.
    """

    def joint_features(self, x: Any, y: Any) -> Data:
        """Return a vector, dense or sparse, of the same length for every example."""

    def task_loss(self, y_true: Any, y: Any) -> float:
        """Return how bad it is to answer `y`: at least 0, and 0 for `y_true`."""

    def decode(self, x: Any, weights: Floats) -> Any:
        """Return the output with the highest score."""

    def loss_augmented_decode(self, x: Any, y_true: Any, weights: Floats) -> Any:
        """Return the output with the highest score plus task loss. The gap needs it to be exact."""
