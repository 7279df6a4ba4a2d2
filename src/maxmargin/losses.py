"""The hinge and regression losses, on lists and on NumPy, PyTorch and JAX arrays.

`loss(y, scores)` gives one value per row. `loss.gradient(y, scores)` gives a (sub)gradient with
respect to the scores, which is 0 wherever the loss is 0. Both keep the scores' type, dtype and
device, and autograd agrees with `gradient`, at the kinks too.
"""

import math as _math
from dataclasses import dataclass as _dataclass
from dataclasses import fields as _fields
from numbers import Real as _Real
from typing import Any as _Any

import array_api_compat as _compat
import numpy as _np

__all__ = [
    "CrammerSinger",
    "EpsilonInsensitive",
    "Hinge",
    "SmoothHinge",
    "SquaredEpsilonInsensitive",
    "SquaredHinge",
    "WestonWatkins",
]


@_dataclass(frozen=True)
class _Loss:
    margin: float = 1.0

    def __post_init__(self) -> None:
        for field in _fields(self):
            value = getattr(self, field.name)
            if not isinstance(value, float | _Real) or not 0 < float(value) < _math.inf:
                raise ValueError(f"{field.name} must be a positive, finite number, not {value!r}.")
            # A NumPy scalar would promote float32 scores to float64.
            object.__setattr__(self, field.name, float(value))


@_dataclass(frozen=True)
class _BinaryLoss(_Loss):
    """A function of the shortfall `u = margin - y * score`, for labels -1 and +1."""

    def __call__(self, y: _Any, scores: _Any) -> _Any:
        """Return the loss of each row."""
        xp, _, shortfall = self._shortfall(y, scores)
        return self._value(xp, shortfall)

    def gradient(self, y: _Any, scores: _Any) -> _Any:
        """Return the derivative of each row's loss with respect to its score."""
        xp, signs, shortfall = self._shortfall(y, scores)
        return 0.0 - signs * self._slope(xp, shortfall)

    def _shortfall(self, y: _Any, scores: _Any) -> tuple[_Any, _Any, _Any]:
        xp, y, scores = _as_arrays(y, scores)
        if y.shape != scores.shape:
            raise ValueError(
                f"y has shape {tuple(y.shape)} and scores {tuple(scores.shape)}, but a binary loss "
                "needs one score per label. Flatten a column of scores; for a score per class, "
                "use CrammerSinger or WestonWatkins."
            )
        signs = xp.astype(y, scores.dtype)
        if _any(xp, xp.abs(signs) != 1):
            raise ValueError(
                "y must hold only -1 and +1. Convert 0/1 labels with `2 * y - 1`, "
                "and others with `where(y == positive_class, 1, -1)`."
            )
        return xp, signs, _positive_part(xp, self.margin - signs * scores)

    def _value(self, xp: _Any, shortfall: _Any) -> _Any:
        raise NotImplementedError

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        raise NotImplementedError


@_dataclass(frozen=True)
class Hinge(_BinaryLoss):
    """`max(0, u)`, where `u = margin - y * score`.

    Parameters
    ----------
    margin : float, default=1.0
        The lead that a row needs for its loss to be 0.
    """

    def _value(self, xp: _Any, shortfall: _Any) -> _Any:
        return shortfall

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        return _step(xp, shortfall)


@_dataclass(frozen=True)
class SquaredHinge(_BinaryLoss):
    """`max(0, u)^2 / (2 * smoothing)`: the usual squared hinge at the default smoothing.

    Parameters
    ----------
    margin : float, default=1.0
        The lead that a row needs for its loss to be 0.
    smoothing : float, default=0.5
        The shortfall `u = margin - y * score` at which the slope reaches 1.
    """

    smoothing: float = 0.5

    def _value(self, xp: _Any, shortfall: _Any) -> _Any:
        return shortfall * shortfall / (2 * self.smoothing)

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        return shortfall / self.smoothing


@_dataclass(frozen=True)
class SmoothHinge(_BinaryLoss):
    """`max(0, u)^2 / (2 * smoothing)` up to `u = smoothing`, then `u - smoothing / 2`.

    Parameters
    ----------
    margin : float, default=1.0
        The lead that a row needs for its loss to be 0.
    smoothing : float, default=1.0
        The shortfall `u = margin - y * score` at which the slope reaches 1.
    """

    smoothing: float = 1.0

    def _value(self, xp: _Any, shortfall: _Any) -> _Any:
        slope = self._slope(xp, shortfall)
        return slope * (shortfall - slope * (self.smoothing / 2))

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        steep = shortfall > self.smoothing
        return xp.where(steep, xp.ones_like(shortfall), shortfall / self.smoothing)


@_dataclass(frozen=True)
class _MulticlassLoss(_Loss):
    """A sum of shortfalls `margin + s_t - s_y` over rivals t, where y holds column indices."""

    def __call__(self, y: _Any, scores: _Any) -> _Any:
        """Return the loss of each row."""
        xp, _, shortfalls = self._shortfalls(y, scores)
        return xp.sum(shortfalls, axis=1, dtype=shortfalls.dtype)

    def gradient(self, y: _Any, scores: _Any) -> _Any:
        """Return the derivative of each row's loss with respect to its scores."""
        xp, is_true, shortfalls = self._shortfalls(y, scores)
        charged = _step(xp, shortfalls)
        total = xp.sum(charged, axis=1, keepdims=True, dtype=charged.dtype)
        return xp.where(is_true, 0.0 - total, charged)

    def _shortfalls(self, y: _Any, scores: _Any) -> tuple[_Any, _Any, _Any]:
        xp, y, scores = _as_arrays(y, scores)
        if scores.ndim != 2 or tuple(y.shape) != (scores.shape[0],):
            raise ValueError(
                f"y has shape {tuple(y.shape)} and scores {tuple(scores.shape)}, "
                "but a multiclass loss needs (n_rows,) and (n_rows, n_classes)."
            )
        is_true = y[:, None] == _columns(xp, scores)
        if _any(xp, ~xp.any(is_true, axis=1)):
            raise ValueError(
                f"y must hold column indices from 0 to {scores.shape[1] - 1}. "
                "Convert labels with `numpy.unique(y, return_inverse=True)[1]`."
            )
        zeros = xp.zeros_like(scores)
        own = xp.sum(xp.where(is_true, scores, zeros), axis=1, keepdims=True, dtype=scores.dtype)
        shortfalls = xp.where(is_true, zeros, _positive_part(xp, self.margin + (scores - own)))
        return xp, is_true, self._charged(xp, shortfalls)

    def _charged(self, xp: _Any, shortfalls: _Any) -> _Any:
        raise NotImplementedError


@_dataclass(frozen=True)
class CrammerSinger(_MulticlassLoss):
    """`max(0, margin + max over t != y of s_t - s_y)`. Tied rivals go to the lowest index.

    Parameters
    ----------
    margin : float, default=1.0
        The lead that a row needs for its loss to be 0.
    """

    def _charged(self, xp: _Any, shortfalls: _Any) -> _Any:
        is_worst = xp.argmax(shortfalls, axis=1)[:, None] == _columns(xp, shortfalls)
        return xp.where(is_worst, shortfalls, xp.zeros_like(shortfalls))


@_dataclass(frozen=True)
class WestonWatkins(_MulticlassLoss):
    """`sum over t != y of max(0, margin + s_t - s_y)`.

    Parameters
    ----------
    margin : float, default=1.0
        The lead that a row needs for its loss to be 0.
    """

    def _charged(self, xp: _Any, shortfalls: _Any) -> _Any:
        return shortfalls


@_dataclass(frozen=True)
class _TubeLoss:
    """A function of how far the residual `r = y - score` lies outside a tube.

    It is multiplied by `2 * quantile` where `r > 0`, and by `2 * (1 - quantile)` elsewhere.
    """

    epsilon: float = 0.0
    quantile: float = 0.5

    def __post_init__(self) -> None:
        if not isinstance(self.epsilon, _Real) or not 0 <= float(self.epsilon) < _math.inf:
            raise ValueError(f"epsilon must be a finite number from 0, not {self.epsilon!r}.")
        if not isinstance(self.quantile, _Real) or not 0 < float(self.quantile) < 1:
            raise ValueError(f"quantile must be a number between 0 and 1, not {self.quantile!r}.")
        for field in _fields(self):  # A NumPy scalar would promote float32 scores to float64.
            object.__setattr__(self, field.name, float(getattr(self, field.name)))

    def __call__(self, y: _Any, scores: _Any) -> _Any:
        """Return the loss of each row."""
        _, above, below = self._shortfalls(y, scores)
        return 2 * self.quantile * self._value(above) + 2 * (1 - self.quantile) * self._value(below)

    def gradient(self, y: _Any, scores: _Any) -> _Any:
        """Return the derivative of each row's loss with respect to its score."""
        xp, above, below = self._shortfalls(y, scores)
        lowering = 2 * (1 - self.quantile) * self._slope(xp, below)
        return lowering - 2 * self.quantile * self._slope(xp, above)

    def _shortfalls(self, y: _Any, scores: _Any) -> tuple[_Any, _Any, _Any]:
        xp, y, scores = _as_arrays(y, scores, "Convert it with `numpy.asarray(y, float)`.")
        if y.shape != scores.shape:
            raise ValueError(
                f"y has shape {tuple(y.shape)} and scores {tuple(scores.shape)}, but a regression "
                "loss needs one score per target. Flatten a column of scores."
            )
        residuals = xp.astype(y, scores.dtype) - scores
        above, below = residuals - self.epsilon, -residuals - self.epsilon
        return xp, _positive_part(xp, above), _positive_part(xp, below)

    def _value(self, shortfall: _Any) -> _Any:
        raise NotImplementedError

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        raise NotImplementedError


@_dataclass(frozen=True)
class EpsilonInsensitive(_TubeLoss):
    """`max(0, |r| - epsilon)`, where `r = y - score`, times `2 * quantile` or its complement.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    quantile : float, default=0.5
        The factor is `2 * quantile` where `r > 0`, and `2 * (1 - quantile)` elsewhere.
    """

    def _value(self, shortfall: _Any) -> _Any:
        return shortfall

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        return _step(xp, shortfall)


@_dataclass(frozen=True)
class SquaredEpsilonInsensitive(_TubeLoss):
    """`max(0, |r| - epsilon)^2`, where `r = y - score`, times `2 * quantile` or its complement.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    quantile : float, default=0.5
        The factor is `2 * quantile` where `r > 0`, and `2 * (1 - quantile)` elsewhere.
    """

    def _value(self, shortfall: _Any) -> _Any:
        return shortfall * shortfall

    def _slope(self, xp: _Any, shortfall: _Any) -> _Any:
        return 2 * shortfall


_LABELS_MEND = (
    "For a binary loss use `where(y == positive_class, 1, -1)`, "
    "and for a multiclass loss `numpy.unique(y, return_inverse=True)[1]`."
)


def _as_arrays(y: _Any, scores: _Any, mend: str = _LABELS_MEND) -> tuple[_Any, _Any, _Any]:
    """Return the scores' array namespace, and both arguments as its arrays."""
    if not _compat.is_array_api_obj(scores):
        scores = _np.asarray(scores)
    xp = _compat.array_namespace(scores)
    if not xp.isdtype(scores.dtype, "real floating"):
        scores = xp.astype(scores, xp.asarray(0.0).dtype)
    if not _compat.is_array_api_obj(y) or _compat.is_numpy_array(y):
        y = _np.asarray(y)
        if y.dtype.kind not in "biuf":
            raise ValueError(f"y must hold numbers. {mend}")
    if not _compat.is_jax_array(y):
        y = xp.asarray(y, device=_compat.device(scores))
    return xp, y, scores


def _any(xp: _Any, mask: _Any) -> bool:
    """Say whether any entry is true. Labels traced by `jit` or `vmap` can't be checked."""
    try:
        return bool(xp.any(mask))
    except (TypeError, RuntimeError):
        return False


def _columns(xp: _Any, scores: _Any) -> _Any:
    return xp.arange(scores.shape[1], device=_compat.device(scores))[None, :]


def _positive_part(xp: _Any, values: _Any) -> _Any:
    # Unlike `maximum`, this has derivative 0 at 0 in every framework, and still passes NaN on.
    return xp.where(values <= 0, xp.zeros_like(values), values)


def _step(xp: _Any, shortfall: _Any) -> _Any:
    return xp.where(shortfall > 0, xp.ones_like(shortfall), shortfall)
