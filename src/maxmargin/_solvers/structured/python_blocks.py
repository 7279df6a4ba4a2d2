"""The dual of a user's own structure, through its four methods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._threads import Threads
from maxmargin._types import Array, Floats, Indices
from maxmargin.structures import Structure


@dataclass
class _Atom:
    """An output, as the non-zeros of `psi(x, y_true) - psi(x, y)` and its task loss."""

    places: Array
    values: Floats
    loss: float
    mass: float = 0.0

    def value(self, weights: Floats) -> float:
        return self.loss - float(weights[self.places] @ self.values)

    def equals(self, other: "_Atom") -> bool:
        return (
            self.loss == other.loss
            and np.array_equal(self.places, other.places)
            and np.array_equal(self.values, other.values)
        )


class PythonBlocks:
    def __init__(
        self, structure: Structure, X: Sequence[Any], y: Sequence[Any], C: float, threads: Threads
    ) -> None:
        self._structure, self._X, self._y, self._C, self._threads = structure, X, y, C, threads
        self.weights = np.zeros(np.prod(self._features(0, y[0]).shape))
        self.gaps = np.zeros(len(y))
        self._atoms = [[_Atom(np.empty(0, np.intp), np.empty(0), 0.0, mass=1.0)] for _ in y]
        self.first_miss: int | None = None  # an example on which the decoder was not exact
        for i, truth in enumerate(y):
            if structure.task_loss(truth, truth) != 0:
                raise ValueError(f"task_loss(y, y) must be 0, but is not for example {i}.")

    def visit(self, order: Indices) -> None:
        weights = self.weights
        for i in order.tolist():
            self._threads.checkpoint()
            atoms = self._atoms[i]
            best, values = self._best(i, weights)
            top, worst = best.value(weights), atoms[int(values.argmin())]
            self.gaps[i] = (top - values) @ [atom.mass for atom in atoms]
            if top <= values.min():
                continue
            places, positions = np.unique(np.append(best.places, worst.places), return_inverse=True)
            change = np.bincount(positions, np.append(best.values, -worst.values))
            bend, rise = self._C * float(change @ change), top - float(values.min())
            moved = rise / bend if bend * worst.mass > rise else worst.mass
            weights[places] += self._C * moved * change
            if not best.mass:
                atoms.append(best)
            best.mass, worst.mass = best.mass + moved, worst.mass - moved
            self._atoms[i] = [atom for atom in atoms if atom.mass > 0]

    def rebuild(self) -> float:
        self.weights[:], gain = 0.0, 0.0
        for atoms in self._atoms:
            for atom in atoms:
                self.weights[atom.places] += self._C * atom.mass * atom.values
                gain += self._C * atom.mass * atom.loss
        return gain

    def hinges(self, weights: Floats) -> Floats:
        return np.array(
            [max(0.0, self._best(i, weights)[0].value(weights)) for i in range(len(self._y))]
        )

    def _best(self, i: int, weights: Floats) -> tuple[_Atom, Floats]:
        """Return the best output, and the values of those that have mass."""
        shown = weights.view()
        shown.flags.writeable = False
        output = self._structure.loss_augmented_decode(self._X[i], self._y[i], shown)
        found, atoms = self._atom(i, output), self._atoms[i]
        values = np.array([atom.value(weights) for atom in atoms])
        # The truth, with value 0, is always a candidate too.
        rounding = 1e-7 * (1 + found.loss + np.abs(values).max())
        if found.value(weights) < max(values.max(), 0) - rounding:
            self.first_miss = i if self.first_miss is None else self.first_miss
            return atoms[int(values.argmax())], values
        return next((atom for atom in atoms if atom.equals(found)), found), values

    def _atom(self, i: int, output: Any) -> _Atom:
        truth, other = self._features(i, self._y[i]), self._features(i, output)
        loss = float(self._structure.task_loss(self._y[i], output))
        if not truth.shape == other.shape == self.weights.shape:
            raise ValueError(
                f"joint_features must always have one length, but has {len(self.weights)} for "
                f"example 0, and {truth.shape[0]} and {other.shape[0]} for example {i}."
            )
        difference = truth - other
        if scipy.sparse.issparse(difference):
            difference = difference.tocoo()
            places, values = difference.coords[0], difference.data
        else:
            places = np.flatnonzero(difference)
            values = difference[places]
        if not 0 <= loss < np.inf or not np.isfinite(values).all():
            raise ValueError(
                f"For example {i}, task_loss is {loss} or a joint feature is not finite. "
                "Both must be finite, and the loss at least 0."
            )
        return _Atom(places, values, loss)

    def _features(self, i: int, output: Any) -> Any:
        features = self._structure.joint_features(self._X[i], output)
        if scipy.sparse.issparse(features):
            return scipy.sparse.coo_array(features, dtype=np.float64).reshape(-1)
        return np.array(features, dtype=np.float64).reshape(-1)
