"""LIBLINEAR's model files."""

from collections.abc import Iterator

import numpy as np

from maxmargin._estimators.classification import LinearSVC
from maxmargin._formats.foreign import Text, classes_head, imported, line
from maxmargin._formats.parts import Parts
from maxmargin._model.heads import TopScore, Votes
from maxmargin._model.scorers import LinearScorer

_HINGE, _SQUARED_HINGE, _CRAMMER_SINGER = "L2R_L1LOSS_SVC_DUAL", "L2R_L2LOSS_SVC_DUAL", "MCSVM_CS"
_SOLVERS = (_SQUARED_HINGE, "L2R_L2LOSS_SVC", _HINGE, _CRAMMER_SINGER, "L1R_L2LOSS_SVC")


def read(text: Text) -> LinearSVC:
    text.refuse_kind(_SOLVERS)
    body = text.body(("solver_type", "nr_class", "label", "nr_feature", "bias"), "w")
    labels = text.labels()
    (n_features,) = text.integers("nr_feature", least=1)
    (bias,) = text.reals("bias")
    n_columns = 1 if len(labels) == 2 and text.kind != _CRAMMER_SINGER else len(labels)
    if len(body) != n_features + (bias >= 0):
        raise text.damage(
            None, f"w has {len(body)} rows, but should have {n_features + (bias >= 0)}"
        )
    rows = []
    for number, row in body:
        rows.append(text.parse(row.split(), number, float))
        if len(rows[-1]) != n_columns:
            raise text.damage(
                number, f"this row has {len(rows[-1])} weights, but should have {n_columns}"
            )
    weights = np.array(rows).T
    # With two classes only the first column is read, and it is positive for the first label.
    weights = (
        weights[:1] * np.sign(labels[0] - labels[1])
        if len(labels) == 2
        else weights[np.argsort(labels)]
    )
    model = LinearSVC(
        loss="squared_hinge" if "L2LOSS" in text.kind else "hinge",
        multi_class="crammer_singer" if text.kind == _CRAMMER_SINGER else "ovr",
        fit_intercept=bias > 0,
        intercept_scaling=bias if bias > 0 else None,
    )
    intercept = bias * weights[:, -1] if bias > 0 else np.zeros(len(weights))
    scorer = LinearScorer(np.ascontiguousarray(weights[:, :n_features]), intercept)
    head = classes_head(TopScore, labels, len(weights))
    return imported(model, scorer, head, n_features, f"LIBLINEAR {text.kind}")


def lines(parts: Parts) -> Iterator[str]:
    if parts.kernel != "linear":
        parts.refuse(f"the {parts.kernel} kernel", "Export to libsvm or onnx")
    if isinstance(parts.model.head, Votes):
        parts.refuse("one-vs-one votes", "Export to libsvm or onnx")
    if parts.zero_based:
        parts.refuse(
            "a feature with index 0",
            "Number the features from 1 and train again, or export to libsvm",
        )
    if parts.sharpness:
        parts.refuse("an SVM's probabilities", "Turn probability off, or export to onnx")
    labels, (coef, intercept) = (
        np.array(parts.integer_labels(parts.model.head)),
        parts.folded_weights(),
    )
    weights, is_live = np.column_stack([coef, intercept]), np.isfinite(intercept)
    if len(labels) == 2:
        labels = labels[::-1]
    elif is_live.sum() == 2:
        labels, weights = labels[is_live][::-1], np.diff(weights[is_live], axis=0)
    else:
        labels, weights = labels[is_live], weights[is_live]
    # The name only tells the predictor that this is an SVM classifier, so the nearest one will do.
    is_joint = parts.parameters["multi_class"] == "crammer_singer" and len(labels) > 2
    yield line(
        "solver_type",
        _CRAMMER_SINGER
        if is_joint
        else _HINGE
        if parts.parameters.get("loss", "hinge") == "hinge"
        else _SQUARED_HINGE,
    )
    yield line("nr_class", len(labels))
    yield line("label", *labels.tolist())
    yield line("nr_feature", coef.shape[1])
    yield line("bias", 1)
    yield line("w")
    yield from (line(*row) for row in weights.T.tolist())
