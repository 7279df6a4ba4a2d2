"""ONNX graphs, of standard operators."""

import numpy as np

from maxmargin._arrays import as_dense
from maxmargin._formats.onnx_graph import Graph, TensorProto, helper
from maxmargin._formats.onnx_kernels import kernel_values
from maxmargin._formats.onnx_steps import features
from maxmargin._formats.parts import Parts
from maxmargin._model.heads import WINNERS_EDGE, Classes, Multilabel, Outlier, Regression, Votes
from maxmargin._model.scorers import LinearScorer
from maxmargin._model.votes import SUREST_LOG_ODDS, class_pairs, contests

_MOST_VALUES = 2**31 // 8 - 2**20  # A protocol buffer holds less than 2 GB.
_OUTPUTS = ("label", "scores", "probabilities")


def to_bytes(parts: Parts) -> bytes:
    graph = Graph(
        ("prediction",) if isinstance(parts.model.head, Regression) else _OUTPUTS, parts.dtype
    )
    answer(graph, parts, features(graph, parts))
    return graph.to_bytes()


def answer(graph: Graph, parts: Parts, X: str) -> None:
    """Add the SVM itself, and the graph's outputs."""
    head, outputs = parts.model.head, _outputs(graph, parts, X)
    if isinstance(head, Classes):
        _answer_classes(graph, parts, head, outputs)
    elif isinstance(head, Multilabel):
        has_label = graph("Cast", graph("Greater", outputs, 0.0), to=TensorProto.INT64)
        graph.output("label", has_label, TensorProto.INT64, len(head.classes))
        graph.output("scores", outputs, graph.real, len(head.classes))
    elif isinstance(head, Outlier):
        _answer_outliers(graph, head, graph("Squeeze", outputs, [1]))
    else:
        if head.transform == "log":
            outputs = graph("Sub", graph("Exp", outputs), float(head.offset))
        elif head.transform == "sqrt":
            outputs = graph("Mul", outputs, graph("Max", outputs, 0.0))
        outputs = graph("Max", outputs, 0.0) if head.has_floor else outputs
        graph.output("prediction", graph("Squeeze", outputs, [1]), graph.real)


def _answer_classes(graph: Graph, parts: Parts, head: Classes, outputs: str) -> None:
    labels, k = head.classes, len(head.classes)
    if labels.dtype.kind in "mM":
        parts.refuse("dates as labels", "Train on labels that are text")
    labels = labels.astype(object) if labels.dtype.kind in "OSU" else labels
    if k == 2:
        deciding = graph("MatMul", outputs, np.array([[0.0, 1.0]]))
        scores = graph("Sub", graph("Squeeze", outputs, [1]), float(head.threshold or 0))
    elif isinstance(head, Votes):
        votes, scores = _tally(graph, head, outputs)
        deciding = scores if head.break_ties else votes
    else:
        deciding = scores = outputs
    codes = winners = graph("ArgMax", deciding, axis=1, keepdims=0)
    if head.ranks is not None and not isinstance(head, Votes):
        order = np.argsort(head.ranks)[:: -1 if k == 2 else 1]
        in_order = graph("Gather", deciding, order, axis=1)
        codes = graph("Gather", order, graph("ArgMax", in_order, axis=1, keepdims=0))
    if head.threshold:
        codes = graph("Cast", graph("Greater", scores, 0.0), to=TensorProto.INT64)
    label = graph("Gather", labels, codes)
    graph.output("label", label, helper.np_dtype_to_tensor_dtype(labels.dtype))
    graph.output("scores", scores, graph.real, *[k] * (k > 2))
    if head.sharpness:
        couples = isinstance(head, Votes) and head.couples
        logits = graph("Mul", outputs if couples else deciding, head.sharpness)
        logits = _adjusted(graph, head, _coupled(graph, logits, k) if couples else logits, winners)
        graph.output("probabilities", graph("Softmax", logits, axis=1), graph.real, k)


def _coupled(graph: Graph, log_odds: str, k: int) -> str:
    """Return `votes.coupled`."""
    most = SUREST_LOG_ODDS[graph.dtype.itemsize]
    for_each = _by_class(graph, graph("Clip", log_odds, -most, most), k)
    against = graph("ReduceSum", graph("Exp", graph("Neg", for_each)), [2], keepdims=0)
    return graph("Neg", graph("Log", graph("Add", against, 1.0)))


def _by_class(graph: Graph, outputs: str, k: int) -> str:
    """Return each class's contests with its k - 1 rivals, positive where it wins."""
    signs = np.where(np.arange(k - 1) < np.arange(k)[:, None], -1.0, 1.0)
    return graph("Mul", graph("Gather", outputs, contests(k), axis=1), signs)


def _adjusted(graph: Graph, head: Classes, logits: str, winners: str) -> str:
    """Follow `Classes.log_probabilities`."""
    if head.prior:
        logits = graph("Add", logits, head.prior.biases)
    if head.raises_winner:
        raised = graph("Add", graph.row_maxima(logits), WINNERS_EDGE[graph.dtype.itemsize])
        is_winner = graph("Equal", graph("Unsqueeze", winners, [1]), np.arange(len(head.classes)))
        logits = graph("Where", is_winner, raised, logits)
    return graph("Sub", logits, head.prior.log_weights) if head.prior else logits


def _answer_outliers(graph: Graph, head: Outlier, scores: str) -> None:
    is_inlier = graph("GreaterOrEqual" if head.includes_boundary else "Greater", scores, 0.0)
    graph.output("label", graph("Where", is_inlier, np.int64(1), np.int64(-1)), TensorProto.INT64)
    graph.output("scores", scores, graph.real)


def _outputs(graph: Graph, parts: Parts, X: str) -> str:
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
    values = kernel_values(graph, scorer.kernel, X, points)
    support = scorer.support
    shares = [
        graph("MatMul", graph("Slice", values, [run.start], [run.stop], [1]), coefs.T)
        if (coefs := support.dual_coef[:, run]).size
        else graph("Mul", graph("Slice", values, [0], [1], [1]), np.zeros(len(coefs)))
        for run, _ in support.runs()
    ]
    total = graph("Concat", *shares, axis=1)
    if support.is_packed:  # Each pair has a share from each of its two classes.
        places = np.argsort(contests(len(support.counts)).ravel()).reshape(-1, 2)
        total = graph("ReduceSum", graph("Gather", total, places, axis=1), [2], keepdims=0)
    return graph("Add", total, scorer.intercept)


def _tally(graph: Graph, head: Votes, outputs: str) -> tuple[str, str]:
    """Return the votes, and `Votes.scores`."""
    k = len(head.classes)
    first, second = class_pairs(k)
    is_first = (
        np.ones(len(first), bool) if head.ranks is None else head.ranks[first] > head.ranks[second]
    )
    decided = graph("Where", graph("Equal", outputs, 0.0), 2.0 * is_first - 1, outputs)
    wins = graph("Cast", graph("Greater", _by_class(graph, decided, k), 0.0), to=graph.real)
    votes = graph("ReduceSum", wins, [2], keepdims=0)
    if head.ranks is not None:
        return (scores := graph("Sub", votes, head.ranks / (3 * k))), scores
    favour = graph("ReduceSum", _by_class(graph, outputs, k), [2], keepdims=0)
    squashed = graph("Div", favour, graph("Mul", graph("Add", graph("Abs", favour), 1.0), 3.0))
    return votes, graph("Add", votes, squashed)
