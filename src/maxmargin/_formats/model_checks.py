"""Checks that the parts of a model from a file agree, since compiled code checks no bounds."""

import operator
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._formats.stored import Stored
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import KERNELS
from maxmargin._model import HISTORY, DescentState, Model, Proof, StructuredModel
from maxmargin._model.heads import (
    Classes,
    Interval,
    Multilabel,
    Outlier,
    Prior,
    Ranking,
    Regression,
    Votes,
)
from maxmargin._model.scorers import KernelScorer, LinearScorer
from maxmargin._model.support import Support, SupportCounts


def expect(owner: Any, name: str, kinds: str, *shape: int | None) -> Any:
    """Return an array, after checking its dtype's kind and its shape. None allows any length."""
    value = getattr(owner, name)
    may_be_sparse = name in ("coef", "dual_coef", "vectors") and len(shape) == 2
    if not isinstance(value, np.ndarray) and not (may_be_sparse and scipy.sparse.issparse(value)):
        raise TypeError(f"{name} is not an array")
    fits = len(shape) == value.ndim and all(
        wanted in (None, length) for wanted, length in zip(shape, value.shape, strict=True)
    )
    if value.dtype.kind not in kinds or not fits:
        raise ValueError(f"{name} is {value.dtype} of shape {value.shape}, not of shape {shape}")
    numbers = value.data if scipy.sparse.issparse(value) else value
    if value.dtype.kind == "f" and np.isnan(numbers).any():
        raise ValueError(f"{name} holds NaN")
    return value


def check_model(model: Any, head_type: Any, n_features: int) -> None:
    require(model, "the model", Model)
    require(model.head, "the head", head_type)
    require(model.scorer, "the scorer", LinearScorer | KernelScorer)
    require(model.origin, "the origin", str | None)
    _check_proof(model.proof)
    head, scorer = model.head, model.scorer
    n_strata, n_outputs = _check_classes(head) if isinstance(head, Classes) else (1, 1)
    if isinstance(head, Multilabel):
        n_outputs = len(expect(head, "classes", "iUO", None))
        expect(head, "margin_width", "f", n_outputs)
        require(head.is_sparse, "is_sparse", bool)
    if isinstance(head, Regression):
        require(head.epsilon, "epsilon", float | None)
        require(head.has_floor, "has_floor", bool)
        if head.transform not in (None, "log", "sqrt") or not np.isfinite(float(head.offset)):
            raise ValueError("the target's transform is unknown")
        require(head.interval, "the interval", Interval | None)
        for name in ("knots", "below", "above") if head.interval else ():
            expect(head.interval, name, "f", max(1, len(head.interval.knots)))  # type: ignore[union-attr]
    if isinstance(head, Ranking):
        require(head.has_queries, "has_queries", bool)
    if isinstance(head, Outlier):
        require(head.includes_boundary, "includes_boundary", bool)
    require(scorer.is_extended, "is_extended", bool)
    expect(scorer, "intercept", "f", n_outputs)
    if isinstance(scorer, LinearScorer):
        expect(scorer, "coef", "f", n_outputs, n_features)
        require(scorer.support, "the support", Support | SupportCounts | None)
    else:
        require(scorer.support, "the support", Support)
    if scorer.support is not None:
        _check_support(scorer.support, n_strata, n_outputs, isinstance(head, Votes))
    if isinstance(scorer, KernelScorer):
        _check_kernel(scorer.kernel, scorer.support, n_features)
    if model.descent is not None:
        _check_descent(model.descent, n_strata)


def check_structured_model(model: Any) -> None:
    require(model, "the model", StructuredModel)
    require(model.structure, "the structure", Stored)
    _check_proof(model.proof)
    state = model.structure.state
    n_labels, n_features = len(state["labels_"]), operator.index(state["n_features_"])
    n_rows = n_features + (1 + n_labels) * (model.structure.kind == "Chain")
    if n_features < 1 or expect(model, "coef", "f", n_rows * n_labels).dtype != np.float64:
        raise ValueError("coef must be float64, for at least one feature")


def require(value: Any, name: str, kind: Any) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} can't be a {type(value).__name__}")


def _check_proof(proof: Any) -> None:
    require(proof, "the proof", Proof)
    require(proof.objective, "the objective", float)
    require(proof.gap, "the gap", float)
    require(proof.converged, "converged", bool | None)
    if expect(proof, "history", "V", None).dtype != HISTORY:
        raise ValueError("history has other fields than it should")
    if np.asarray(proof.n_iter).dtype.kind != "i":
        raise TypeError("n_iter is not a whole number")
    require(proof.solver, "the solver", tuple)
    for name in proof.solver:
        require(name, "a solver's name", str)


def _check_classes(head: Classes) -> tuple[int, int]:
    """Return the numbers of classes and of outputs."""
    n_classes = len(expect(head, "classes", "biufOSUMm", None))
    fewest = 3 if isinstance(head, Votes) else 2 if head.ranks is None else 1
    if n_classes < fewest or not (head.classes[:-1] < head.classes[1:]).all():
        raise ValueError("classes must hold at least two labels, in order")
    n_pairs = n_classes * (n_classes - 1) // 2
    n_outputs = n_pairs if isinstance(head, Votes) or n_classes == 2 else n_classes
    if not 0 < head.margin < np.inf or not (head.sharpness is None or 0 < head.sharpness < np.inf):
        raise ValueError("the margin and the calibration must be positive numbers")
    require(head.prior, "the prior", Prior | None)
    for name in ("biases", "log_weights") if head.prior else ():
        if np.isinf(expect(head.prior, name, "f", n_classes)).any():
            raise ValueError(f"the prior's {name} are not finite")
    if head.threshold is not None and not (n_classes == 2 and np.isfinite(float(head.threshold))):
        raise ValueError("a threshold must be a finite number, between two classes")
    if head.ranks is not None:
        expect(head, "ranks", "i", n_classes)
    if np.size(head.margin_width) not in (n_outputs, n_pairs):
        raise ValueError("margin_width does not match the classes")
    return n_classes, n_outputs


def _check_support(
    support: Support | SupportCounts, n_strata: int, n_outputs: int, may_be_packed: bool
) -> None:
    counts = expect(support, "counts", "i", n_strata)
    if isinstance(support, SupportCounts):
        return
    n_vectors = len(expect(support, "rows", "i", None))
    expect(support, "dual_coef", "f", n_strata - 1 if support.is_packed else n_outputs, n_vectors)
    if (counts < 0).any() or sum(counts.tolist()) != n_vectors or (support.rows < 0).any():
        raise ValueError("counts or rows do not fit the support vectors")
    if scipy.sparse.issparse(support.dual_coef) and support.vectors is not None:
        raise TypeError("a kernel model's dual_coef can't be sparse")
    if support.is_packed and not may_be_packed:
        raise ValueError("only one-vs-one coefficients can be packed")


def _check_kernel(kernel: Any, support: Support, n_features: int) -> None:
    require(kernel, "the kernel", Kernel)
    if kernel.function not in {*KERNELS, "precomputed"} - {"linear"}:
        raise ValueError(f"the kernel {kernel.function!r} is unknown")
    if np.ndim(gamma := kernel.gamma):
        expect(kernel, "gamma", "f", n_features)
        if kernel.is_given or not kernel.formula.is_stationary:
            raise ValueError(f"the kernel {kernel.function!r} takes one gamma")
    if not (np.all((gamma >= 0) & (gamma < np.inf)) and 0 <= operator.index(kernel.degree) < 2**31):
        raise ValueError("gamma or degree is out of range")
    if not np.isfinite(float(kernel.coef0)):
        raise ValueError("coef0 is not finite")
    if kernel.function == "precomputed":
        if (support.rows >= n_features).any():
            raise ValueError("the support points outside the kernel")
    elif expect(support, "vectors", "f", len(support.rows), n_features).dtype != np.float64:
        raise TypeError("the support vectors must be float64")


def _check_descent(descent: Any, n_classes: int) -> None:
    require(descent, "the state of descent", DescentState)
    live = expect(descent, "live", "i", None)
    if len(live) < 2 or not np.array_equal(live, np.intersect1d(live, range(n_classes))):
        raise ValueError("live must list at least two of the classes")
    shape = expect(descent, "iterates", "f", *descent.iterates.shape).shape
    expect(descent, "averages", "f", *shape)
    expect(descent, "clocks", "f", shape[0], 2)
    expect(descent, "seen", "f", 3)
