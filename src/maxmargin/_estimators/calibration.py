"""Probabilities, by one temperature on the scores, which can never change the top class."""

import time
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from maxmargin._dask import is_dask
from maxmargin._estimators.base import MarginClassifier, top_codes
from maxmargin._estimators.inputs import Targets, check_targets
from maxmargin._estimators.parameters import seed_of
from maxmargin._types import Array, Data, Floats

_N_FOLDS = 5


def _is_on(model: Any) -> bool:
    if not model.probability:
        raise AttributeError("Probabilities need probability=True, and then a fit.")
    return True


class Calibrated(MarginClassifier):
    """A classifier with the parameter `probability`."""

    probability: bool
    class_weight: Any
    random_state: Any

    @available_if(_is_on)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Floats:
        """Return each class's probability. The largest is always that of the prediction."""
        self._require_calibrated()
        if is_dask(X):
            return self._lazily("predict_proba", X)
        return self._probabilities(self._deciding_scores(X))

    @available_if(_is_on)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Data) -> Floats:
        """Return the logarithm of `predict_proba`."""
        self._require_calibrated()
        if is_dask(X):
            return self._lazily("predict_log_proba", X)
        return _log_probabilities(self._deciding_scores(X), self._sharpness)

    def _require_calibrated(self) -> None:
        self._require_fitted()
        if not hasattr(self, "_sharpness"):
            raise NotFittedError("The model was fitted without probability=True. Fit it again.")

    def _probabilities(self, scores: Floats) -> Floats:
        probabilities = np.exp(_log_probabilities(scores, self._sharpness))
        # Rounding can tie two classes whose scores differ, and a tie would go to the first.
        top = top_codes(scores)
        tied = np.flatnonzero(probabilities.argmax(axis=1) != top)
        probabilities[tied, top[tied]] = np.nextafter(probabilities[tied].max(axis=1), 1)
        return probabilities

    def _calibrate(self, X: Data, y: Data, sample_weight: Data) -> None:
        """Fit the temperature on out-of-fold scores. A fold's rows are left out by weight 0."""
        self.__dict__.pop("_sharpness", None)
        if not self.probability:
            return
        targets = check_targets(y, sample_weight, self.class_weight, X.shape[0])
        # The seed must not come from a generator, or the model itself would get another.
        seed = seed_of(self.random_state) if isinstance(self.random_state, int) else 0
        folds, scores, rows = _folds(targets, seed), [], []
        helper = clone(self).set_params(probability=False, warm_start=False, class_weight=None)
        deadline = time.perf_counter() + 0.75 * (self.max_time or np.inf)
        for fold in range(folds.max() + 1):
            if self.max_time is not None:
                helper.max_time = max(1e-9, (deadline - time.perf_counter()) / (_N_FOLDS - fold))
            helper.fit(X, targets.codes, targets.weights * (folds != fold))
            rows.append(np.flatnonzero(folds == fold))
            scores.append(helper._deciding_scores(X[rows[-1]]))
        held_out = np.concatenate(rows)
        self._sharpness = _best_sharpness(
            np.concatenate(scores), targets.codes[held_out], targets.weights[held_out]
        )


def _folds(targets: Targets, seed: int) -> Array:
    """Deal each class's rows out to the folds. A class's only row is never held out."""
    rng = np.random.default_rng(seed)
    folds = np.full(len(targets.codes), -1)
    n_dealt = 0
    n_classes = 0
    for code in targets.live:
        rows = np.flatnonzero((targets.codes == code) & (targets.weights > 0))
        if len(rows) > 1:
            folds[rng.permutation(rows)] = (n_dealt + np.arange(len(rows))) % _N_FOLDS
            n_dealt, n_classes = n_dealt + len(rows), n_classes + 1
    if n_classes < 2:
        raise ValueError(
            "There are too few rows for probabilities, which need two classes of at least two "
            "rows each. Add rows, or leave probabilities out."
        )
    return folds


def _log_probabilities(scores: Floats, sharpness: float) -> Floats:
    logits = np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores
    return log_softmax(sharpness * logits, axis=1)


def _best_sharpness(scores: Floats, codes: Array, weights: Floats) -> float:
    """Minimise the log loss. As in Platt's method, labels are softened by one imagined row."""
    doubt, rows = 1 / (len(codes) + 1), np.arange(len(codes))
    size = np.abs(scores[np.isfinite(scores)]).mean() or 1.0

    def log_loss(exponent: float) -> float:
        logs = _log_probabilities(scores, np.exp(exponent) / size)
        uniform = logs.mean(axis=1, where=np.isfinite(logs))
        return -float(weights @ ((1 - doubt) * logs[rows, codes] + doubt * uniform))

    return float(np.exp(minimize_scalar(log_loss, bounds=(-7, 7), method="bounded").x) / size)
