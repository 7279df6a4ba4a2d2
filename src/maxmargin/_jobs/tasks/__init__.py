"""Each kind of thing to predict. They import no estimator, so that `predict` starts quickly."""

from dataclasses import replace

import numpy as np

from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Task
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.multilabel import Multilabel
from maxmargin._jobs.tasks.ranking import Ranking
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.tasks.tagging import Tagging
from maxmargin._model import heads


def task_of(model: Predictor) -> Task:
    """Return the task of a fitted model."""
    source = model.source
    if model.classes is not None:
        kind = Classification if model.structure is None else Tagging
        task = kind.of(model.classes, source.get("spellings", {}), source.get("positive"))
        return replace(task, is_flipped=source.get("is_flipped", False))
    if isinstance(head := model.model.head, heads.Multilabel):
        return Multilabel(np.array(source.get("labels") or list(map(str, head.classes)), object))
    if isinstance(head, heads.Ranking):
        return Ranking(source.get("group"), head.has_queries)
    if isinstance(head, heads.Outlier):
        return Anomaly(normal=source.get("normal"))
    return Regression(model.svm.parameters.get("quantile", 0.5))
