"""LIBLINEAR's model files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin._estimators.classification import LinearSVC
from maxmargin._estimators.outlier import OneClassSVM
from maxmargin._estimators.regression import LinearSVR
from maxmargin._fitting.class_plans import JOINT_LOSSES
from maxmargin._formats.foreign import Text, classes_head, imported, line
from maxmargin._formats.parts import Parts
from maxmargin._model.heads import Classes, Head, Outlier, Regression, TopScore, Votes
from maxmargin._model.scorers import LinearScorer
from maxmargin._types import Array, Floats

_HINGE, _SQUARED_HINGE, _CRAMMER_SINGER = "L2R_L1LOSS_SVC_DUAL", "L2R_L2LOSS_SVC_DUAL", "MCSVM_CS"
_TUBE, _SQUARED_TUBE, _ONE_CLASS = "L2R_L1LOSS_SVR_DUAL", "L2R_L2LOSS_SVR_DUAL", "ONECLASS_SVM"
_SPARSE = "L1R_L2LOSS_SVC"
_CLASSIFIERS = (_SQUARED_HINGE, "L2R_L2LOSS_SVC", _HINGE, _CRAMMER_SINGER, _SPARSE)
_REGRESSORS = ("L2R_L2LOSS_SVR", _SQUARED_TUBE, _TUBE)


def read(text: Text) -> Any:
    text.refuse_kind((*_CLASSIFIERS, *_REGRESSORS, _ONE_CLASS))
    own_words = ["label"] * (text.kind in _CLASSIFIERS) + ["rho"] * (text.kind == _ONE_CLASS)
    body = text.body(("solver_type", "nr_class", "nr_feature", "bias", *own_words), "w")
    (n_features,), (bias,) = text.integers("nr_feature", least=1), text.reals("bias")
    if len(body) != n_features + (bias >= 0):
        raise text.damage(
            None, f"w has {len(body)} rows, but should have {n_features + (bias >= 0)}"
        )
    head: Head
    if text.kind in _CLASSIFIERS:
        weights = _class_weights(text, body, labels := text.labels())
        head = classes_head(TopScore, labels, len(weights))
    else:
        weights = _weights(text, body, 1)
        head = Outlier(includes_boundary=False) if text.kind == _ONE_CLASS else Regression()
    intercept = bias * weights[:, -1] if bias > 0 else np.zeros(len(weights))
    if text.kind == _ONE_CLASS:
        intercept -= text.reals("rho")
    scorer = LinearScorer(np.ascontiguousarray(weights[:, :n_features]), intercept)
    return imported(_unfitted(text.kind, bias), scorer, head, n_features, f"LIBLINEAR {text.kind}")


def _unfitted(kind: str, bias: float) -> Any:
    if kind == _ONE_CLASS:
        return OneClassSVM(kernel="linear")
    intercept: Any = {"fit_intercept": bias > 0, "intercept_scaling": bias if bias > 0 else None}
    squared = "squared_" * ("L2LOSS" in kind)
    if kind in _REGRESSORS:
        return LinearSVR(loss=f"{squared}epsilon_insensitive", **intercept)
    multi_class = "crammer_singer" if kind == _CRAMMER_SINGER else "ovr"
    return LinearSVC(
        loss=f"{squared}hinge",
        multi_class=multi_class,
        penalty="l1" if kind == _SPARSE else "l2",
        **intercept,
    )


def _weights(text: Text, body: list[tuple[int, str]], n_columns: int) -> Floats:
    """Return a row for each of the file's columns."""
    rows = []
    for number, row in body:
        rows.append(text.parse(row.split(), number, float))
        if len(rows[-1]) != n_columns:
            raise text.damage(
                number, f"this row has {len(rows[-1])} weights, but should have {n_columns}"
            )
    return np.array(rows).T


def _class_weights(text: Text, body: list[tuple[int, str]], labels: Array) -> Floats:
    if len(labels) != 2:
        return _weights(text, body, len(labels))[np.argsort(labels)]
    # With two classes only the first column is read, and it is positive for the first label.
    weights = _weights(text, body, 2 if text.kind == _CRAMMER_SINGER else 1)
    return weights[:1] * np.sign(labels[0] - labels[1])


def lines(parts: Parts) -> Iterator[str]:
    head = parts.model.head
    if parts.kernel != "linear":
        parts.refuse(f"the {parts.kernel} kernel", "Export to libsvm or onnx")
    if isinstance(head, Votes):
        parts.refuse("one-vs-one votes", "Export to libsvm or onnx")
    if parts.zero_based:
        parts.refuse(
            "a feature with index 0",
            "Number the features from 1 and train again, or export to libsvm",
        )
    if isinstance(head, Classes) and head.sharpness:
        parts.refuse("an SVM's probabilities", "Turn probability off, or export to onnx")
    coef, intercept = parts.folded_weights()
    weights, labels = np.column_stack([coef, parts.moved(intercept)]), np.empty(0)
    if isinstance(head, Classes):
        labels, weights = _in_file_order(parts, head, weights)
    yield line("solver_type", _solver_type(parts, len(labels)))
    yield line("nr_class", len(labels) or 2)
    if len(labels):
        yield line("label", *labels.tolist())
    yield line("nr_feature", coef.shape[1])
    if isinstance(head, Outlier):
        yield line("bias", -1) + line("rho", *parts.rho(intercept))
        weights = coef
    else:
        yield line("bias", 1)
    yield line("w")
    yield from (line(*row) for row in weights.T.tolist())


def _in_file_order(parts: Parts, head: Classes, weights: Floats) -> tuple[Array, Floats]:
    """Leave out the classes that can never win. Two have one output, positive for the first."""
    labels, order = np.array(parts.integer_labels(head)), parts.in_order_of_ties(head)
    if len(labels) == 2:
        return labels[order], weights * (order[0] - order[1])
    order = order[np.isfinite(weights[order, -1])]
    if len(order) == 2:
        return labels[order[::-1]], np.diff(weights[order], axis=0)
    return labels[order], weights[order]


def _solver_type(parts: Parts, n_classes: int) -> str:
    """The name only tells the predictor the kind of answer, so the nearest one will do."""
    head, loss = parts.model.head, parts.parameters.get("loss", "")
    if isinstance(head, Outlier):
        return _ONE_CLASS
    if isinstance(head, Regression):
        return _SQUARED_TUBE if "squared" in loss else _TUBE
    if parts.parameters["multi_class"] == "crammer_singer" and n_classes > 2:
        return _CRAMMER_SINGER
    if parts.parameters.get("penalty") == "l1":
        return _SPARSE
    is_joint = parts.parameters["multi_class"] in JOINT_LOSSES
    return _HINGE if is_joint or loss == "hinge" else _SQUARED_HINGE
