"""ONNX graphs, of standard operators in float64."""

from typing import Any

import numpy as np

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise ImportError(
        "Exporting to ONNX needs the package onnx: install maxmargin's extra [onnx]."
    ) from None

import maxmargin
from maxmargin._arrays import as_dense
from maxmargin._data.cells import MISSING
from maxmargin._data.codings import Column
from maxmargin._data.encoder import TableEncoder, used_columns
from maxmargin._formats.parts import Parts
from maxmargin._kernels import Kernel
from maxmargin._model.heads import WINNERS_EDGE, Classes, Outlier, Regression, Votes
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.votes import SUREST_LOG_ODDS, class_pairs
from maxmargin._types import Array

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8
_MOST_VALUES = 2**31 // 8 - 2**20  # A protocol buffer holds less than 2 GB.
_OUTPUTS = ("label", "scores", "probabilities")


class _Graph:
    """Collects nodes. An operand is the name of a value, or else a constant."""

    def __init__(self, output_names: tuple[str, ...]) -> None:
        self._output_names = output_names
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int, width: int) -> str:
        name += "_in" * (name in self._output_names)
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["n", width]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["n", *shape]))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in operands]
        self.nodes.append(helper.make_node(operator, names, [f"/{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def _constant(self, value: Any) -> str:
        self.constants.append(
            numpy_helper.from_array(np.asarray(value), f"/c{len(self.constants)}")
        )
        return self.constants[-1].name


def to_bytes(parts: Parts) -> bytes:
    head = parts.model.head
    graph = _Graph(("prediction",) if isinstance(head, Regression) else _OUTPUTS)
    outputs = _outputs(graph, parts, _features(graph, parts))
    if isinstance(head, Classes):
        _answer_classes(graph, parts, head, outputs)
    elif isinstance(head, Outlier):
        _answer_outliers(graph, head, graph("Squeeze", outputs, [1]))
    else:
        graph.output("prediction", graph("Squeeze", outputs, [1]), TensorProto.DOUBLE)
    return helper.make_model(
        helper.make_graph(graph.nodes, "maxmargin", graph.inputs, graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION, producer_name="maxmargin", producer_version=maxmargin.__version__,
    ).SerializeToString()  # fmt: skip


def _answer_classes(graph: _Graph, parts: Parts, head: Classes, outputs: str) -> None:
    labels, k = head.classes, len(head.classes)
    if labels.dtype.kind in "mM":
        parts.refuse("dates as labels", "Train on labels that are text")
    labels = labels.astype(object) if labels.dtype.kind in "OSU" else labels
    if k == 2:
        deciding = graph("MatMul", outputs, np.array([[0.0, 1.0]]))
        scores = graph("Sub", graph("Squeeze", outputs, [1]), float(head.threshold or 0))
    elif isinstance(head, Votes):
        votes, scores = _tally(graph, outputs, k)
        deciding = scores if head.break_ties else votes
    else:
        deciding = scores = outputs
    codes = winners = graph("ArgMax", deciding, axis=1, keepdims=0)
    if head.threshold:
        codes = graph("Cast", graph("Greater", scores, 0.0), to=TensorProto.INT64)
    label = graph("Gather", labels, codes)
    graph.output("label", label, helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.output("scores", scores, TensorProto.DOUBLE, *[k] * (k > 2))
    if head.sharpness:
        couples = isinstance(head, Votes) and head.couples
        logits = graph("Mul", outputs if couples else deciding, head.sharpness)
        logits = _adjusted(graph, head, _coupled(graph, logits, k) if couples else logits, winners)
        graph.output("probabilities", graph("Softmax", logits, axis=1), TensorProto.DOUBLE, k)


def _coupled(graph: _Graph, log_odds: str, k: int) -> str:
    """Return `votes.coupled`."""
    first, second = (np.eye(k)[side] for side in class_pairs(k))
    odds = graph("Exp", graph("Clip", log_odds, -SUREST_LOG_ODDS, SUREST_LOG_ODDS))
    against = graph(
        "Add", graph("MatMul", graph("Div", 1.0, odds), first), graph("MatMul", odds, second)
    )
    return graph("Neg", graph("Log", graph("Add", against, 1.0)))


def _adjusted(graph: _Graph, head: Classes, logits: str, winners: str) -> str:
    """Follow `Classes.log_probabilities`."""
    if head.prior:
        logits = graph("Add", logits, head.prior.biases)
    if head.raises_winner:
        raised = graph("Add", graph("ReduceMax", logits, axes=[1]), WINNERS_EDGE)
        is_winner = graph("Equal", graph("Unsqueeze", winners, [1]), np.arange(len(head.classes)))
        logits = graph("Where", is_winner, raised, logits)
    return graph("Sub", logits, head.prior.log_weights) if head.prior else logits


def _answer_outliers(graph: _Graph, head: Outlier, scores: str) -> None:
    is_inlier = graph("GreaterOrEqual" if head.includes_boundary else "Greater", scores, 0.0)
    graph.output("label", graph("Where", is_inlier, np.int64(1), np.int64(-1)), TensorProto.INT64)
    graph.output("scores", scores, TensorProto.DOUBLE)


def _features(graph: _Graph, parts: Parts) -> str:
    if isinstance(parts.preparation, TableEncoder):
        return graph(
            "Concat", *(_column(graph, parts, c) for c in used_columns(parts.preparation)), axis=1
        )
    X = graph.input("X", TensorProto.DOUBLE, parts.n_features)
    if parts.preparation is None:
        return X
    shift, divisor = parts.scaling()
    return graph("Div", graph("Sub", X, shift) if shift.any() else X, divisor)


def _column(graph: _Graph, parts: Parts, column: Column) -> str:
    if column["role"] == "number":
        values = graph.input(column["name"], TensorProto.DOUBLE, 1)
        filled = graph("Where", graph("Equal", values, values), values, column["fill"])
        return graph("Div", graph("Sub", filled, column["shift"]), column["divisor"])
    if column["role"] != "category":
        parts.refuse(
            f'the {column["role"]} column "{column["name"]}"',
            "Train without it, or encode it yourself",
        )
    codes = _spellings(column)
    found = graph(
        "LabelEncoder", graph.input(column["name"], TensorProto.STRING, 1), domain="ai.onnx.ml",
        keys_strings=list(codes), values_int64s=list(codes.values()), default_int64=-1,
    )  # fmt: skip
    return graph(
        "Cast", graph("Equal", found, np.arange(len(column["keys"]))), to=TensorProto.DOUBLE
    )


def _spellings(column: Column) -> dict[str, int]:
    """ONNX matches text exactly, so list each value's spellings in training, in each usual case."""
    others = {same[0]: same for same in column["merged"]}
    codes: dict[str, int] = {}
    for code, (key, level) in enumerate(zip(column["keys"], column["levels"], strict=True)):
        for text in [key, *others.get(level, [level])] if key else MISSING:
            for variant in (text, text.upper(), text.title(), text.capitalize()):
                codes.setdefault(variant, code)
    return codes


def _outputs(graph: _Graph, parts: Parts, X: str) -> str:
    scorer = parts.model.scorer
    points = scorer.coef if isinstance(scorer, LinearScorer) else scorer.support.vectors
    if points.shape[0] * points.shape[1] > _MOST_VALUES:
        parts.refuse(
            "over 2 GB of dense weights or vectors", "Export to libsvm, which keeps them sparse"
        )
    points = as_dense(points)
    if not len(points):  # With no support vectors, the model is constant.
        points = np.zeros((len(scorer.intercept), parts.n_features))
        return graph("Add", graph("MatMul", X, points.T), scorer.intercept)
    if isinstance(scorer, LinearScorer):
        return graph("Add", graph("MatMul", X, points.T), scorer.intercept)
    values = _kernel(graph, scorer.kernel, X, points)
    total: Any = scorer.intercept
    for run, outputs in scorer.support.runs():
        if run.stop > run.start:
            own = graph(
                "MatMul",
                graph("Slice", values, [run.start], [run.stop], [1]),
                scorer.support.dual_coef[:, run].T,
            )
            total = graph(
                "Add",
                graph("MatMul", own, (outputs[:, None] == np.arange(len(scorer.intercept))) * 1.0),
                total,
            )
    return total


def _kernel(graph: _Graph, kernel: Kernel, X: str, points: Array) -> str:
    gamma = kernel.gamma
    if kernel.function == "rbf":
        centre = points.mean(axis=0)  # Distances from near the origin don't cancel.
        X, points = graph("Sub", X, centre), points - centre
        own = graph("MatMul", graph("Mul", X, X), np.full((len(centre), 1), gamma))
        cross = graph(
            "Sub", graph("MatMul", X, 2 * gamma * points.T), gamma * (points**2).sum(axis=1)
        )
        return graph("Exp", graph("Sub", cross, own))
    base = graph("Add", graph("MatMul", X, gamma * points.T), float(kernel.coef0))
    return (
        graph("Tanh", base)
        if kernel.function == "sigmoid"
        else graph("Pow", base, float(kernel.degree))
    )


def _tally(graph: _Graph, outputs: str, k: int) -> tuple[str, str]:
    """Return the votes, and `Votes.scores`."""
    first, second = (np.eye(k)[side] for side in class_pairs(k))
    losses = graph("Cast", graph("Less", outputs, 0.0), to=TensorProto.DOUBLE)
    votes = graph("Add", graph("MatMul", losses, second - first), first.sum(axis=0))
    support = graph("MatMul", outputs, first - second)
    squashed = graph("Div", support, graph("Mul", graph("Add", graph("Abs", support), 1.0), 3.0))
    return votes, graph("Add", votes, squashed)
