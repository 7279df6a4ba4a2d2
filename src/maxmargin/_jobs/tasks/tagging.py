"""Predicting a class for each item of a sequence."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin._data.conll import Windows
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.sequences import members
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.chunks import chunks, mark_chunks
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._types import Array, Data


@dataclass(frozen=True)
class Tagging(Classification):
    noun = "sequences"

    @property
    def metrics(self) -> list[str]:
        return ["accuracy", "balanced_accuracy", "f1_macro"]

    def strata(self, data: Dataset) -> Array | None:
        return None

    def fit(self, svm: Any, features: Data, data: Dataset) -> None:
        labels, groups = self.classes[data.y], members(data)
        svm.fit(_sequences(features, groups, data), [labels[rows].tolist() for rows in groups])

    def answer(self, model: Predictor, features: Data, data: Dataset) -> Answers:
        positions = {label: code for code, label in enumerate(self.classes.tolist())}
        groups, codes = members(data), np.zeros(len(data), dtype=np.intp)
        found = model.estimator.predict(_sequences(features, groups, data))
        codes[np.concatenate(groups)] = [positions[label] for labels in found for label in labels]
        return Answers(codes, truth=data.y)

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        facts = self.class_facts(answers)
        if data is not None and mark_chunks(self.names.tolist()):
            assert answers.truth is not None
            own = data.take(answers.rows) if answers.rows is not None else data
            written = np.array(own.target, dtype=object).astype(str)
            true = np.where(answers.truth >= 0, self.names[answers.truth], written)
            tags = true, self.names[answers.predicted]
            pairs = [[chunks(side[rows].tolist()) for side in tags] for rows in members(own)]
            n_chunks = sum(len(true) + len(found) for true, found in pairs)
            facts["chunk_f1"] = (
                2 * sum(len(true & found) for true, found in pairs) / (n_chunks or 1)
            )
        return facts


def _sequences(features: Data, groups: list[Array], data: Dataset) -> Data:
    if data.source.get("format") == "conll":
        return Windows([features[rows].tolist() for rows in groups], data.source["inputs"])
    return [features[rows] for rows in groups]
