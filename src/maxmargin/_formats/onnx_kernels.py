"""The part of an ONNX graph that finds each row's kernel values with the support vectors."""

import numpy as np

from maxmargin._formats.onnx_graph import Graph
from maxmargin._formats.symbols import XP, Symbol
from maxmargin._kernels import Kernel
from maxmargin._kernels.formula import Formula
from maxmargin._kernels.measures import PRODUCT
from maxmargin._types import Array

# Up to this `gamma * |x|^2`, a kernel value keeps 12 digits of float64's, or 6 of float32's.
_MOST_RADIUS = {8: 1e4, 4: 10.0}
_COLUMNS_AT_A_TIME = 8  # A term takes memory for each row, vector and column.


def kernel_values(graph: Graph, kernel: Kernel, X: str, points: Array) -> str:
    if name := kernel.refuses_negatives:
        X = graph.unless(graph("Less", X, 0.0), X, f"The {name} kernel takes no negative values.")
    if np.ndim(kernel.gamma):
        kernel, points, scales = kernel.with_one_gamma(points, np.ones(points.shape[1]))
        X = graph("Mul", X, scales)
    formula, sizes = kernel.formula, None
    if formula.measure is not PRODUCT:
        measures = _term_by_term(graph, formula, X, points, np.arange(points.shape[1]))
    elif formula.is_radial:
        measures = _squared_distances(graph, formula, X, points)
    else:
        measures = graph.symbol(graph("MatMul", X, points.T))
    if formula.link == "ratio":
        own = graph("ReduceSum", (abs(graph.symbol(X)) ** formula.measure.power).text, [1])
        sizes = graph.symbol(graph("Add", own, formula.measure.sizes(points)))
    return formula.values(measures, sizes, XP).text


def _term_by_term(graph: Graph, formula: Formula, X: str, points: Array, columns: Array) -> Symbol:
    total = None
    for own in np.array_split(columns, -(-len(columns) // _COLUMNS_AT_A_TIME)):
        x = graph.symbol(graph("Gather", X, own[:, None], axis=1))
        z = graph.symbol(graph("Identity", points[:, own].T))
        sums = graph("ReduceSum", formula.term(x, z, XP).text, [1], keepdims=0)
        total = sums if total is None else graph("Add", total, sums)
    assert total
    return graph.symbol(total)


def _squared_distances(graph: Graph, formula: Formula, X: str, points: Array) -> Symbol:
    """`|x|^2 + |z|^2 - 2 x.z` cancels in columns that are wide beside the kernel, even if centred.

    So those are taken as differences.
    """
    centre = points.mean(axis=0)
    radii = formula.gamma * np.square(points - centre).max(axis=0)
    order, most = np.argsort(radii), _MOST_RADIUS[graph.dtype.itemsize]
    narrow, wide = np.split(order, [np.searchsorted(radii[order].cumsum(), most)])
    is_narrow = np.isin(np.arange(len(centre)), narrow).astype(float)
    own, others = graph("Sub", X, centre), points - centre
    cross = graph("Add", graph("MatMul", own, -(2 * is_narrow * others).T), others**2 @ is_narrow)
    sizes = graph("MatMul", graph("Mul", own, own), is_narrow[:, None])
    total = graph.symbol(graph("Add", cross, sizes))
    return total + _term_by_term(graph, formula, X, points, wide) if len(wide) else total
