"""Putting the rows of each query in order."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from maxmargin._caller import note, option
from maxmargin._data.columns import find_column
from maxmargin._jobs.inputs.columns import filled
from maxmargin._jobs.inputs.dataset import Dataset, as_they_appear
from maxmargin._jobs.inputs.labels import distinct_labels, find_labels
from maxmargin._jobs.options import refuse
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._jobs.tasks.regression import numeric_target
from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class Ranking(Task):
    """The truth is each row's grade, and a dataset's groups are its queries."""

    query_column: str | None = None
    has_queries: bool = False  # in training
    has_relevant_rows: bool = True  # Without any, only the pairs can be scored.

    name = "rank"
    noun = "ranking"
    trivial_model = "puts the rows in a random order"

    @property
    def metrics(self) -> list[str]:
        precisions = ["precision_at_1", "precision_at_5"]
        of_lists = ["ndcg_at_10", "mean_average_precision", *precisions]
        return [*of_lists * self.has_relevant_rows, "pair_accuracy"]

    def posed(self, data: Dataset) -> tuple[Self, Dataset]:
        data = self.labelled(data)
        has_queries = data.groups is not None and bool(data.groups.any())
        is_relevant = data.y is None or bool((data.y > 0).any())
        return replace(self, has_queries=has_queries, has_relevant_rows=is_relevant), data

    def truth(self, data: Dataset) -> Array | None:
        if data.target is not None and not data.target.dtype.is_numeric():  # It may hold clicks.
            texts, inverse = distinct_labels(data.target)
            if (grades := find_labels(texts, ["false", "true"], ["no", "yes"])).min(initial=0) >= 0:
                return grades[inverse].astype(float)
        return numeric_target(data)

    def labelled(self, data: Dataset) -> Dataset:
        return replace(super().labelled(data), groups=self._queries(data))

    def by_row(self, data: Dataset) -> dict[str, Data]:
        return {} if data.groups is None else {"qid": data.groups}

    def fit(self, svm: Any, features: Data, data: Dataset) -> None:
        svm.fit(features, data.y, data.groups, data.weights)

    def answer(self, model: Predictor, features: Data, data: Dataset) -> Answers:
        return replace(super().answer(model, features, data), queries=data.groups)

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        return Answers(head.answers(outputs), truth=truth)

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        """All its rows tie, which the metrics take as a random order."""
        return Answers(np.zeros(len(truth)), truth=truth, weights=weights)

    def columns(self, answers: Answers) -> list[Column]:
        return [("prediction", answers.predicted)]

    def priority(self, answers: Answers) -> Floats:
        return answers.predicted

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        n_queries = 1 if answers.queries is None else len(np.unique(answers.queries))
        return {"n_rows": len(answers), "n_queries": n_queries}

    def _queries(self, data: Dataset) -> Array | None:
        if self.query_column is not None:
            if data.written is None:
                refuse({"group": self.query_column}, "applies only to tables")
            if (name := find_column(self.query_column, data.written.columns)) is None:
                raise ValueError(
                    f'{data.name}: the query column "{self.query_column}" is missing. Add it.'
                )
            return as_they_appear(filled(data, name, "query").rank("dense").to_numpy())
        if data.qids is None:
            if data.written is None and (listed := _from_side_files(data)) is not None:
                return listed
            mend = (
                "a qid"
                if data.written is None
                else f"a query, and name that column with {option('group')}"
            )
            if self.has_queries:
                raise ValueError(
                    f"{data.name}: the model was trained on queries, and its scores say nothing "
                    f"across them. Give each row {mend}."
                )
            note(f"all rows of {data.name} are ranked as one query. Otherwise give each {mend}.")
            return None
        if (is_wrong := data.qids < 0).any():
            from maxmargin._data.svmlight import query_fault  # That file needs Numba.

            row = int(is_wrong.argmax())
            raise ValueError(f"{data.place(row)}: {query_fault(data.qids[row])}")
        return as_they_appear(data.qids)


def _from_side_files(data: Dataset) -> Array | None:
    """LightGBM and XGBoost keep each query's number of rows in a file beside the rows'."""
    sizes: list[int] = []
    for k, path in enumerate(data.paths):
        sides = [side for end in (".query", ".group") if (side := Path(f"{path}{end}")).is_file()]
        if not sides and not sizes:
            return None
        side, n_rows = (sides or [Path(f"{path}.query")])[0], np.sum(data.files == k)
        texts = side.read_bytes().split()
        if not all(map(bytes.isdigit, texts)) or sum(map(int, texts)) != n_rows:
            raise ValueError(f"{side}: its numbers must add up to the {n_rows:,} rows of {path}.")
        sizes += map(int, texts)
    return as_they_appear(np.repeat(np.arange(len(sizes)), sizes))
