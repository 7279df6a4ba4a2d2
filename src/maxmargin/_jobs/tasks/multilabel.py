"""Predicting any number of labels for each row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from maxmargin._caller import option, warn
from maxmargin._data.cells import category_keys, told_apart
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.inputs.labels import find_labels, require_clear_case
from maxmargin._jobs.predictor import Predictor
from maxmargin._jobs.tasks.base import Answers, Column, Task
from maxmargin._jobs.wording import counted, listing
from maxmargin._model.source import Source
from maxmargin._types import Array, Floats


@dataclass(frozen=True)
class Multilabel(Task):
    """The truth and the answers have a 0/1 column for each label."""

    names: Array

    name = "multilabel"
    noun = "multilabel classification"

    @classmethod
    def of(cls, data: Dataset, ignore_case: bool | None) -> Self:
        """Find the labels, each in its usual spelling. Numbers come first, in their own order."""
        if "targets" in data.source:
            return cls(np.array(data.source["targets"], object))
        cells = _cells(data.target, at_spaces=_are_parted_by_spaces(data))
        apart = told_apart(cells["text"].unique(), ignore_case)
        require_clear_case(data.source.get("target", ""), apart, ignore_case)
        usual = (
            cells.with_columns(key=category_keys(cells["text"], apart))
            .group_by("key", "text")
            .len()
            .sort("len", "text", descending=[True, False])
        )
        usual = usual.unique("key", keep="first", maintain_order=True)
        usual = usual.sort(pl.col("key").cast(pl.Float64, strict=False), "key", nulls_last=True)
        if len(usual) < 2:
            raise ValueError(
                f"{data.name}: the target has {counted(len(usual), 'label')}, but "
                f"{option('task', 'multilabel')} needs two or more. Part a row's labels by commas."
            )
        return cls(np.array(usual["text"].to_list(), object))

    @property
    def metrics(self) -> list[str]:
        precisions = [f"precision_at_{k}" for k in (1, 3, 5) if k < len(self.names)]
        return ["f1_micro", "f1_macro", *precisions, "accuracy"]

    @property
    def remembered(self) -> Source:
        return Source(labels=self.names.tolist())

    def truth(self, data: Dataset) -> Array | None:
        if data.target is None:
            return None
        cells = _cells(data.target, at_spaces=not any(" " in name for name in self.names))
        texts = cells["text"].unique()
        found = find_labels(texts.to_list(), self.names.tolist())
        codes = cells["text"].replace_strict(texts, found, return_dtype=pl.Int64).to_numpy()
        rows, truth = cells["row"].to_numpy(), np.zeros((len(data), len(self.names)), np.int8)
        truth[rows[codes >= 0], codes[codes >= 0]] = 1
        if len(unknown := cells.filter(codes < 0)):
            warn(
                f"{data.place(unknown['row'][0])}: the model does not know the label "
                f"{listing(map(repr, unknown['text'].unique(maintain_order=True)))}. "
                f"The scores leave out {counted(len(unknown), 'such label')}."
            )
        return truth

    def answers(self, head: Any, outputs: Floats, truth: Array | None = None) -> Answers:
        return Answers((outputs > 0).astype(np.int8), outputs, truth=truth)

    def trivial(self, truth: Array, weights: Floats | None, metric: str = "") -> Answers:
        """It gives every row the commonest labels: as many as a row tends to have."""
        shares = np.average(truth, axis=0, weights=weights)
        given = np.zeros(len(shares), np.int8)
        given[np.argsort(-shares, kind="stable")[: max(1, round(shares.sum()))]] = 1
        answers = (np.broadcast_to(own, truth.shape) for own in (given, shares))
        return Answers(*answers, truth=truth, weights=weights)  # type: ignore[misc]

    def columns(self, answers: Answers) -> list[Column]:
        assert answers.scores is not None
        scores = [(f"score_{name}", answers.scores[:, k]) for k, name in enumerate(self.names)]
        return [("prediction", self.spelt(answers.predicted)), *scores]

    def priority(self, answers: Answers) -> Floats:
        assert answers.scores is not None
        return answers.scores.max(axis=1)

    def facts(self, answers: Answers, data: Dataset | None, model: Predictor) -> dict[str, Any]:
        assert answers.truth is not None
        right, supports = (answers.truth & answers.predicted).sum(axis=0), answers.truth.sum(axis=0)
        with np.errstate(invalid="ignore"):
            rates = {"precision": right / answers.predicted.sum(axis=0), "recall": right / supports}
        return {"n_rows": len(answers), "classes": self.names, "support": supports, **rates}

    def spelt(self, has_labels: Array) -> Array:
        return np.array([",".join(self.names[row > 0]) for row in has_labels], object)


def are_label_lists(distinct: pl.Series, at_spaces: bool = False) -> bool:
    """Say whether a target's values seem to be sets of labels, and not names that hold commas."""
    cells = _cells(distinct.cast(pl.String), at_spaces)
    is_listed = pl.len().over("row") > 1
    listed, alone = (
        category_keys(cells.filter(which)["text"]) for which in (is_listed, ~is_listed)
    )
    return listed.n_unique() > 1 and 2 * len(set(listed) & set(alone)) > listed.n_unique()


def _are_parted_by_spaces(data: Dataset) -> bool:
    assert data.target is not None
    distinct = data.target.unique().sort()
    spaced = distinct.filter(distinct.str.contains(" "))
    if distinct.str.contains("[,;|]").any() or spaced.is_empty():
        return False
    if not are_label_lists(distinct, at_spaces=True):
        raise ValueError(
            f'{data.name}: "{spaced[0]}" may be one label, or several with spaces between them. '
            f"Part them by commas, or if each row has one, give {option('task', 'classify')}."
        )
    return True


def _cells(target: pl.Series | None, at_spaces: bool) -> pl.DataFrame:
    """List each row's labels. Commas, semicolons or bars part them, perhaps within brackets."""
    assert target is not None
    is_text, label = target.dtype == pl.String, r"[^,;|\s]+" if at_spaces else "[^,;|]+"
    if is_text:
        target = target.str.replace(r"^\s*[\[{](.*)[\]}]\s*$", "${1}").str.extract_all(label)
    cells = pl.DataFrame({"text": target}).with_row_index("row").explode("text")
    texts = pl.col("text").str.strip_chars().str.replace("^['\"](.*)['\"]$", "${1}")
    return (cells.with_columns(texts) if is_text else cells).filter(pl.col("text") != "")
