"""The part of an ONNX graph that runs the steps in front of the SVM.

skl2onnx converts scikit-learn's own. Those here are the ones that it lacks, gets wrong or gets only
in float32, and the ones that hold other steps.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
)

from maxmargin._arrays import as_dense, is_missing
from maxmargin._formats.onnx_graph import Graph, TensorProto
from maxmargin._formats.onnx_kernels import kernel_values
from maxmargin._formats.onnx_tables import encoded
from maxmargin._formats.onnx_texts import exact_codes
from maxmargin._formats.parts import Parts, refuse_step
from maxmargin._formats.preparation import Encoding, Filling, Other, Scaling, Step, as_step
from maxmargin._formats.transformers import gap_of, positions_of
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import KERNELS

# Given a column's position, and whether it holds text, it returns the column.
Columns = Callable[[int, bool], str]
_ENCODERS = OneHotEncoder, OrdinalEncoder


def features(graph: Graph, parts: Parts) -> str:
    """A first step that tells columns apart by name gets an input for each."""
    first, *later = parts.preparation or [Other(None)]
    names = getattr(step := getattr(first, "step", None), "feature_names_in_", None)
    if isinstance(first, Encoding):
        X = encoded(graph, first.columns)
    elif names is not None and isinstance(step, (ColumnTransformer, *_ENCODERS)):
        kinds = graph.real, TensorProto.STRING
        X = _on_columns(
            graph, step, cache(lambda k, is_text: graph.input(names[k], kinds[is_text], 1))
        )
    else:
        X = _after(graph, first, graph.input("X", graph.real, parts.n_inputs))
    for own in later:
        X = _after(graph, own, X)
    return X


def _after(graph: Graph, step: Step, X: str) -> str:
    if isinstance(step, Scaling):
        X = graph("Div", graph("Sub", X, step.shift) if step.shift.any() else X, step.divisor)
        return graph("Clip", X, *map(float, step.limits)) if step.limits else X
    if isinstance(step, Filling):
        return _filled(graph, X, step)
    if isinstance(step, Encoding):
        refuse_step("onnx", "steps in front of a TableEncoder")
    return _transformed(graph, step.step, X)


def _filled(graph: Graph, X: str, step: Filling) -> str:
    is_gap = graph("Equal", X, float(step.gap))
    if np.isnan(step.gap):
        is_gap = graph("Not", graph("Equal", X, X))
    marks = graph("Cast", is_gap, to=graph.real)
    both = graph("Concat", graph("Where", is_gap, step.values, X), marks, axis=1)
    kept = np.append(np.flatnonzero(~np.isnan(step.values)), len(step.values) + step.indicated)
    return graph("Gather", both, kept, axis=1)


def _steps_of(step: Any) -> list[Any]:
    if type(step) is Pipeline:
        return [inner for _, own in step.steps for inner in _steps_of(own)]
    is_idle = step in (None, "passthrough") or (type(step) is FunctionTransformer and not step.func)
    return [] if is_idle else [step]


def _transformed(graph: Graph, step: Any, X: str) -> str:
    if (steps := _steps_of(step)) != [step]:
        for own in steps:
            X = _after(graph, as_step(own), X)
        return X
    kind = type(step)
    if kind in (ColumnTransformer, *_ENCODERS):

        def column(k: int, is_text: bool) -> str:
            if is_text:
                refuse_step("onnx", "text in columns that have no names")
            return graph("Gather", X, [k], axis=1)

        return _on_columns(graph, step, column)
    if kind is FeatureUnion:
        branches = [(name, own) for name, own in step.transformer_list if own != "drop"]
        return _joined(
            graph, step, {name: _after(graph, as_step(own), X) for name, own in branches}
        )
    if isinstance(step, SelectorMixin):
        return graph("Gather", X, step.get_support(indices=True), axis=1)
    if kind is Normalizer:
        sizes = graph("Mul", X, X) if step.norm == "l2" else graph("Abs", X)
        sizes = graph.row_maxima(sizes) if step.norm == "max" else graph("ReduceSum", sizes, [1])
        sizes = graph("Sqrt", sizes) if step.norm == "l2" else sizes
        is_tiny = graph("Less", sizes, 10 * np.finfo(float).eps)
        return graph("Div", X, graph("Where", is_tiny, 1.0, sizes))
    if kind is PolynomialFeatures:
        return _monomials(graph, step.powers_, X)
    if kind is RBFSampler:
        angles = graph("MatMul", X, step.random_weights_.astype(float))
        # Runtimes have a sine in float64, but no cosine.
        waves = graph("Sin", graph("Add", angles, step.random_offset_.astype(float) + np.pi / 2))
        return graph("Mul", waves, np.sqrt(2 / step.n_components))
    if kind is Nystroem and step.kernel in KERNELS and not step.kernel_params:
        return _landmarks(graph, step, X)
    return graph.include(_by_skl2onnx(graph, step), X)


def _joined(graph: Graph, step: Any, branches: dict[str, str]) -> str:
    weights = step.transformer_weights or {}
    own = (graph("Mul", X, float(weights[n])) if n in weights else X for n, X in branches.items())
    return graph("Concat", *own, axis=1)


def _on_columns(graph: Graph, step: Any, columns: Columns, count: int = 0) -> str:
    """`count` is the number of columns, for a step that may not know it."""
    if type(step) is ColumnTransformer:
        branches = {}
        for name, own, chosen in step.transformers_:
            if own != "drop" and len(places := positions_of(step, chosen)):
                branches[name] = _on_columns(graph, own, _among(columns, places), len(places))
        return _joined(graph, step, branches)
    steps = _steps_of(step)
    imputer = steps[0] if len(steps) > 1 and type(steps[0]) is SimpleImputer else None
    if steps and type(encoder := steps[imputer is not None]) in _ENCODERS:
        X, steps = _categories(graph, imputer, encoder, columns), steps[1 + (imputer is not None) :]
    else:
        X = graph("Concat", *(columns(k, False) for k in range(count)), axis=1)
    for own in steps:
        X = _after(graph, as_step(own), X)
    return X


def _among(columns: Columns, places: list[int]) -> Columns:
    return lambda k, is_text: columns(places[k], is_text)


def _categories(graph: Graph, imputer: Any, encoder: Any, columns: Columns) -> str:
    """A gap is NaN, or among texts an empty one."""
    n_columns = len(encoder.categories_)
    if any(own is not None for own in getattr(encoder, "infrequent_categories_", ())):
        refuse_step("onnx", "an encoder's infrequent categories")
    if imputer and not (is_missing(gap_of(imputer)) and imputer.n_features_in_ == n_columns):
        refuse_step("onnx", "this imputer in front of an encoder")
    blocks = []
    for k, levels in enumerate(own.tolist() for own in encoder.categories_):
        gaps = [code for code, level in enumerate(levels) if is_missing(level)]
        if imputer:
            fill = imputer.statistics_[k]
            gaps = [code for code, level in enumerate(levels) if level == fill]
        codes = _codes(graph, levels, gaps[0] if gaps else -1, columns, k)
        if type(encoder) is OneHotEncoder:
            dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[k]
            kept = np.array([code for code in range(len(levels)) if code != dropped], np.int64)
            block = graph("Cast", graph("Equal", codes, kept), to=graph.real)
        else:
            numbers = [
                encoder.encoded_missing_value if is_missing(v) else c for c, v in enumerate(levels)
            ]
            block = graph("Gather", np.array([*numbers, encoder.unknown_value or 0], float), codes)
        if encoder.handle_unknown == "error":
            block = graph.unless(
                graph("Less", codes, 0), block, f"{codes}: the category is unknown."
            )
        blocks.append(block)
    return graph("Concat", *blocks, axis=1)


def _codes(graph: Graph, levels: list[Any], gap: int, columns: Columns, k: int) -> str:
    """Return the positions among the levels of column k's values, or else -1."""
    if any(isinstance(level, str) for level in levels):
        known = {str(level): code for code, level in enumerate(levels) if not is_missing(level)}
        return exact_codes(graph, columns(k, True), {"": gap} | known)
    values, numbers = columns(k, False), [np.nan if is_missing(v) else float(v) for v in levels]
    is_level = graph("Cast", graph("Equal", values, numbers), to=TensorProto.INT64)
    codes = graph("Sub", graph("MatMul", is_level, np.arange(len(levels))[:, None] + 1), 1)
    return graph("Where", graph("Equal", values, values), codes, gap)


def _monomials(graph: Graph, powers: Any, X: str) -> str:
    """Each is a product of equally many factors, some of which are a column of ones."""
    degree, width = max(1, powers.sum(axis=1).max()), powers.shape[1]
    factors = np.array([np.arange(width + 1).repeat([*own, degree - own.sum()]) for own in powers])
    padded = graph("Pad", X, [0, 0, 0, 1], 1.0)
    product = graph("Gather", padded, factors[:, 0], axis=1)
    for own in factors.T[1:]:
        product = graph("Mul", product, graph("Gather", padded, own, axis=1))
    return product


def _landmarks(graph: Graph, step: Any, X: str) -> str:
    default = 1.0 if step.kernel == "chi2" else 1 / step.n_features_in_
    usual: dict[str, Any] = {"gamma": default, "degree": 3, "coef0": 1.0}
    given = {name: own for name in usual if (own := getattr(step, name)) is not None}
    kernel = Kernel(step.kernel, **usual | given)
    values = kernel_values(graph, kernel, X, as_dense(step.components_).astype(float))
    return graph("MatMul", values, step.normalization_.T.astype(float))


def _by_skl2onnx(graph: Graph, step: Any) -> Any:
    """It gets some settings wrong without a word, so its graph is tried on made-up rows."""
    import onnx
    import onnx.reference
    import skl2onnx

    what = f"the {type(step).__name__} exactly"
    if not hasattr(step, "n_features_in_"):
        refuse_step("onnx", what)
    rng, sizes = np.random.default_rng(0), np.array([0, 0.01, 1, 1, 30, 1000])[:, None]
    rows = sizes * rng.exponential(size=(len(sizes), step.n_features_in_))
    rows[3] *= 1 if step.__sklearn_tags__().input_tags.positive_only else -1
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = np.asarray(as_dense(step.transform(rows.copy())), float)
            rows, opsets = rows.astype(graph.dtype), {"": graph.opset, "ai.onnx.ml": 3}
            model = skl2onnx.to_onnx(step, rows, target_opset=opsets)
            onnx.checker.check_model(model, full_check=True)
            (found,) = onnx.reference.ReferenceEvaluator(model).run(None, {"X": rows})
            error = np.abs(found - expected).max(axis=1) / (1 + np.abs(expected).max(axis=1))
        except Exception:
            refuse_step("onnx", what)
    if not error.max() <= np.finfo(graph.dtype).eps ** 0.5:
        refuse_step("onnx", what)
    return model.graph
