"""Training in a kernel's feature space."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import on_host, require_finite
from maxmargin._fitting.assembly import kernel_support
from maxmargin._fitting.planned import Folds
from maxmargin._fitting.plans import Plan
from maxmargin._fitting.reduction import Targets
from maxmargin._fitting.training import Training
from maxmargin._kernels import Kernel
from maxmargin._kernels.matrix import KernelMatrix
from maxmargin._kernels.posing import rounding_of, training_matrix, with_gamma
from maxmargin._limits import memory_bytes
from maxmargin._model.scorers import KernelScorer
from maxmargin._solvers.kernel_space import KernelSpace
from maxmargin._solvers.solution import Start
from maxmargin._solvers.solutions import Solutions
from maxmargin._threads import Threads
from maxmargin._types import Data, Floats

if TYPE_CHECKING:
    from maxmargin._backends.cuda.device import Device

_LARGEST_AUTO_CACHE = 2000
# From here, rounding in the kernel is a likely cause when float64 fails.
_LARGE_KERNEL, _LARGE_ERROR = 1e8, 1e-12


@dataclass(frozen=True)
class KernelOptions:
    kernel: Kernel
    gamma: Any  # a number, a word, or a number for each feature
    cache_size: float | str
    fit_intercept: bool
    device: "Device | None" = None


def cache_megabytes(cache_size: float | str, device: "Device | None" = None) -> float:
    if cache_size == "auto" and device and device.is_gpu:
        return device.free_bytes() / 2**20 / 2
    if cache_size == "auto":
        return min(_LARGEST_AUTO_CACHE, memory_bytes() / 2**20 / 4)
    return float(cache_size)


def _posed(
    X: Data, weights: Floats, options: KernelOptions, threads: Threads
) -> tuple[Kernel, KernelMatrix]:
    """Return the kernel with the `gamma` that is asked for, and its training matrix."""
    kernel, gamma = options.kernel, options.gamma
    if hasattr(X, "cluster"):
        from maxmargin._fitting.cluster.kernel import ClusterKernel

        kernel = with_gamma(kernel, gamma, X, weights, threads)
        return kernel, ClusterKernel(kernel, X, weights > 0)
    if options.device:
        from maxmargin._backends.cuda.kernel import DeviceKernel
        from maxmargin._backends.cuda.resident import Resident

        X = Resident.of(X, options.device)
        X.device.fit_tiles_to(cache_megabytes(options.cache_size, X.device) * 2**20)
        kernel = with_gamma(kernel, gamma, X, weights, threads)
        points = X.points(is_centred=kernel.formula.is_stationary)
        if (matrix := DeviceKernel(kernel, X, points, points, weights > 0)).can_run:
            return kernel, matrix
    return training_matrix(kernel, on_host(X), gamma, weights, threads)


def _for_each_feature(gamma: Any, n_features: int) -> Floats:
    if len(gamma) != n_features:
        raise ValueError(
            f"gamma has {len(gamma)} values, but X has {n_features} features. "
            "Give one for each feature, or one number for all."
        )
    return np.array(gamma, np.float64)


class KernelTraining(Training):
    def __init__(
        self, X: Data, sample_weight: Floats, targets: Targets, options: KernelOptions,
        threads: Threads,
    ) -> None:  # fmt: skip
        self._X, self._targets, self._rows = X, targets, targets.rows
        weights = sample_weight * (targets.weights > 0)
        if options.kernel.refuses_negatives:
            require_finite(X, positive_for=options.kernel.refuses_negatives)
        whole = None
        if np.ndim(options.gamma):
            whole = replace(options.kernel, gamma=_for_each_feature(options.gamma, X.shape[1]))
            X, options = whole.with_one_gamma(X)[1], replace(options, gamma=1.0)
        kernel, self._matrix = _posed(X, weights, options, threads)
        self._kernel = whole or kernel
        self._matrix.input_error = rounding_of(X, weights, threads) if whole else 0.0
        megabytes = cache_megabytes(options.cache_size, getattr(self._matrix, "device", None))
        self._cache_bytes = megabytes * 2**20
        self._space = KernelSpace(kernel, X, self._matrix, options.fit_intercept, self._cache_bytes)

    def scorer(self, plan: Plan, solutions: Solutions) -> KernelScorer:
        keeps_vectors = self._kernel.function != "precomputed"
        support = kernel_support(plan, self._targets, solutions, self._X, keeps_vectors)
        return KernelScorer(
            self._kernel, plan.reduction.spread_intercepts(solutions.intercepts), support
        )

    def fold_scores(self, solutions: Solutions, folds: Folds, threads: Threads) -> Floats:
        (n_folds, size), tiles = folds.weights.shape, getattr(self._left_by_folds, "tiles", {})
        if folds.views is not None and tiles:
            owners, rows, values = solutions.entries(range(len(solutions)))
            starts = owners.searchsorted(range(len(solutions) + 1))
            shape = (len(solutions), self._X.shape[0])
            scores = scipy.sparse.csr_array((values, rows, starts), shape) @ tiles[0, 0]
        else:
            scores = np.empty((len(solutions), size))
            tops = size * folds.view_of_each.repeat(len(solutions) // n_folds)
            for k, own in enumerate((tops[:, None] + np.arange(size)).astype(np.uint32)):
                support, coefs = solutions.supports[k].astype(np.uint32), solutions.dual_coefs[k]
                scores[k] = self._matrix.product(own, support, coefs, np.float64, threads)
        return (scores + solutions.intercepts[:, None]).reshape(n_folds, -1, size).mT

    def kernel_size(self) -> float:
        return self._matrix.typical_diagonal(self._rows, Threads())

    def likely_cause(self) -> str:
        if (size := float(self._matrix.norms(self._rows).max()) ** 2) < _LARGE_KERNEL:
            is_rounded = (
                self._kernel.is_given and self._matrix.entry_error(np.float64) > _LARGE_ERROR
            )
            return "Rounding has spoilt the kernel: compute it in float64. " if is_rounded else ""
        return (
            f"Rounding has spoilt the kernel, whose values reach {size:.1g}, as happens with a "
            "column of timestamps or of other large numbers. "
        )

    def _restated(self, earlier: Start, n_outputs: int) -> Start:
        if np.size(earlier.intercept) != n_outputs:
            raise ValueError(
                "warm_start needs the same classes and multi_class as the last fit. "
                "Set warm_start=False to start afresh."
            )
        return earlier
