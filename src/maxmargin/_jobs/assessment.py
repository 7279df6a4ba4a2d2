"""How good a model's answers are on some rows, beside those of the trivial model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from maxmargin._jobs.figures import Ends, figure
from maxmargin._jobs.inputs.dataset import Dataset
from maxmargin._jobs.metrics import mean_score
from maxmargin._jobs.tasks.base import Answers, Task
from maxmargin._jobs.tasks.regression import Regression
from maxmargin._jobs.uncertainty import Jackknife
from maxmargin._model.source import Source

Kind = Literal["train", "cv", "test"]


def with_weights_named(where: str, source: Source) -> str:
    return f'{where}, weighted by "{source["weight"]}"' if "weight" in source else where


@dataclass(frozen=True)
class Assessment:
    kind: Kind
    where: str  # such as "on the training rows"
    task: Task
    metric: str  # the one that the job goes by
    folds: Sequence[Answers]
    data: Dataset | None = None
    is_flattered: bool = False  # since these rows also chose the model's settings
    rivals: Sequence[Answers] = ()  # the yardstick's, for the same folds

    @cached_property
    def answers(self) -> Answers:
        return self.folds[0] if len(self.folds) == 1 else Answers.joined(self.folds)

    @cached_property
    def _pooled(self) -> "Assessment":
        return replace(self, folds=[self.answers])

    @property
    def is_labelled(self) -> bool:
        return bool(self.folds) and self.folds[0].truth is not None

    def pair(self, name: str) -> tuple[float, float]:
        """Return a metric's mean over the folds, for the model and for the trivial one."""
        if isinstance(self.task, Regression) and len(self.folds) > 1:
            # A fold that happens to vary little would pull the mean R2 far below the truth.
            return self._pooled.pair(name)
        if name not in self._pairs:
            own, trivial = (
                mean_score(self.task, name, s) for s in (self.folds, self._trivial(name))
            )
            if math.isnan(own) and len(self.folds) > 1:  # As ROC AUC is on folds of one row.
                own, trivial = self._pooled.pair(name)
            self._pairs[name] = own, trivial
        return self._pairs[name]

    @property
    def metrics(self) -> dict[str, float]:
        return {name: self.pair(name)[0] for name in self.names}

    @property
    def baseline(self) -> dict[str, float]:
        return {name: self.pair(name)[1] for name in self.names}

    @cached_property
    def yardstick(self) -> dict[str, float]:
        own = replace(self, folds=self.rivals)
        return {name: own.pair(name)[0] for name in self.names if self.rivals}

    @property
    def intervals(self) -> dict[str, Ends]:
        return {name: self.interval(name) for name in self.names}

    def interval(self, name: str) -> Ends:
        """Return where the score on all such rows lies, with 95% confidence."""
        if name not in self._intervals:
            self._intervals[name] = (math.nan, math.nan)
            if self.folds and not math.isnan(value := self.pair(name)[0]):
                self._intervals[name] = self._jackknife.interval(name, value)
        return self._intervals[name]

    def figure(self, name: str, value: float) -> str:
        """Write a score to the digits that these rows support."""
        return figure(name, value, interval=self.interval(name))

    @cached_property
    def _intervals(self) -> dict[str, Ends]:
        return {}

    @cached_property
    def _jackknife(self) -> Jackknife:
        answers, groups = self.answers, None if self.data is None else self.data.groups
        if groups is not None and answers.rows is not None:
            groups = groups[answers.rows]
        return Jackknife(self.task, answers, groups)

    @property
    def names(self) -> list[str]:
        """The metrics that are defined on these answers."""
        wanted = dict.fromkeys([self.metric, *self.task.metrics]) if self.is_labelled else ()
        return [name for name in wanted if not math.isnan(self.pair(name)[0])]

    @cached_property
    def _pairs(self) -> dict[str, tuple[float, float]]:
        return {}

    def _trivial(self, metric: str) -> list[Answers]:
        """It is one model for all folds, and knows the scored rows, which can only flatter it."""
        truth, weights, trivial, start = self.answers.truth, self.answers.weights, [], 0
        assert truth is not None
        whole = replace(self.task.trivial(truth, weights, metric), queries=self.answers.queries)
        for fold in self.folds:
            trivial.append(whole.take(slice(start, start := start + len(fold))))
        return trivial


@dataclass(frozen=True)
class Tallied(Assessment):
    """The one score that a cluster's workers have summed up, since the answers stay with them."""

    scores: tuple[float, float] = (math.nan, math.nan)

    @property
    def is_labelled(self) -> bool:
        return True

    def pair(self, name: str) -> tuple[float, float]:
        return self.scores if name == self.metric else (math.nan, math.nan)
