"""Heads turn a scorer's outputs into answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import scipy.sparse

from maxmargin._model.votes import class_pairs, count_votes, coupled, sum_in_favour
from maxmargin._types import Array, Data, Floats

_LARGEST_LOG = 300.0  # Squares of answers must stay finite.
WINNERS_EDGE = {8: 1e-9, 4: 1e-5}  # in floats of so many bytes


@dataclass(frozen=True)
class Prior:
    """Moves probabilities to the frequencies with which the classes occur."""

    biases: Floats  # on the logits, with the class weights in
    log_weights: Floats  # then these come out, by Bayes' rule


@dataclass(frozen=True, kw_only=True)
class Classes(ABC):
    """Answers with the class that has the top score, and in a tie the first."""

    classes: Array
    margin: float  # the lead that training asked of each row
    margin_width: float | Floats
    class_weight: Floats | None = None
    sharpness: float | None = None  # the factor from scores to logits, if calibrated
    prior: Prior | None = None  # only if the classes are uneven, or their weights are taken out
    threshold: float | None = None  # for two classes, the output that parts them, if not 0
    # Only if imported: each class's place in the file. As in LIBSVM and LIBLINEAR, the earliest
    # wins a tie for the top, and the later of two wins an output of exactly 0.
    ranks: Array | None = None

    @abstractmethod
    def scores(self, outputs: Floats) -> Floats:
        """Return a score per class, or for two classes one that is positive for the second."""

    @abstractmethod
    def leads(self, outputs: Floats, codes: Array) -> Floats:
        """Return each row's lead over its nearest rival. It is negative if the row is wrong."""

    def deciding_scores(self, outputs: Floats) -> Floats:
        return self.scores(outputs)

    def codes(self, outputs: Floats) -> Array:
        """Return each answer's position in `classes`."""
        return top_codes(self.deciding_scores(outputs))

    def answers(self, outputs: Floats) -> Array:
        return self.classes[self.codes(outputs)]

    @abstractmethod
    def logits(self, outputs: Floats, sharpness: float) -> Floats:
        """Return a logit for each class."""

    def log_probabilities(self, outputs: Floats) -> Floats:
        assert self.sharpness is not None
        return self.log_probabilities_at(outputs, self.sharpness, self.prior)

    def log_probabilities_at(
        self, outputs: Floats, sharpness: float, prior: Prior | None
    ) -> Floats:
        logits = self.logits(outputs, sharpness)
        if prior is not None:
            logits += prior.biases
        if prior is not None or self.may_outscore_winner:
            winners = replace(self, threshold=None).codes(outputs)
            logits[np.arange(len(logits)), winners] = logits.max(axis=1) + WINNERS_EDGE[8]
        return log_softmax(logits if prior is None else logits - prior.log_weights)

    @property
    def raises_winner(self) -> bool:
        """Say whether a rival's logit can be the largest, so that the winner's must be raised."""
        return self.prior is not None or self.may_outscore_winner

    @property
    def may_outscore_winner(self) -> bool:
        return False

    def probabilities(self, outputs: Floats) -> Floats:
        probabilities = np.exp(self.log_probabilities(outputs))
        if self.prior is None and self.threshold is None:
            # Rounding can tie two classes whose scores differ, and a tie would go to the first.
            top = self.codes(outputs)
            tied = np.flatnonzero(probabilities.argmax(axis=1) != top)
            probabilities[tied, top[tied]] = np.nextafter(probabilities[tied].max(axis=1), 1)
        return probabilities


@dataclass(frozen=True, kw_only=True)
class TopScore(Classes):
    """There is an output for each class, or one for two classes."""

    def scores(self, outputs: Floats) -> Floats:
        if len(self.classes) == 2:
            own = outputs[:, 0] if self.threshold is None else outputs[:, 0] - self.threshold
            return own if self.ranks is None else _off_zero(own, *self.ranks[::-1])
        if self.ranks is None:
            return outputs
        order, scores = np.argsort(self.ranks), outputs.copy()
        winners = order[outputs[:, order].argmax(axis=1)]
        tied = np.flatnonzero(winners != outputs.argmax(axis=1))
        scores[tied, winners[tied]] = np.nextafter(outputs[tied, winners[tied]], np.inf)
        return scores

    def logits(self, outputs: Floats, sharpness: float) -> Floats:
        """One temperature on all the scores can't change the top class."""
        if outputs.shape[1] > 1:
            return sharpness * outputs
        logits = np.zeros((len(outputs), 2))
        np.multiply(sharpness, outputs[:, 0], out=logits[:, 1])
        return logits

    def leads(self, outputs: Floats, codes: Array) -> Floats:
        if len(self.classes) == 2:
            return np.where(codes == 1, outputs[:, 0], -outputs[:, 0])
        rows, rivals = np.arange(len(codes)), outputs.copy()
        rivals[rows, codes] = -np.inf
        return outputs[rows, codes] - rivals.max(axis=1)


@dataclass(frozen=True, kw_only=True)
class Votes(Classes):
    """There is an output for each pair of more than two classes."""

    break_ties: bool = True
    couples: bool = False  # False takes probabilities from the votes, as format version 1 did

    def scores(self, outputs: Floats) -> Floats:
        """Return the votes, plus a tie-break that is too small to outweigh one vote."""
        n_classes = len(self.classes)
        if self.ranks is None:
            votes, favour = count_votes(outputs, n_classes), sum_in_favour(outputs, n_classes)
            return votes + favour / (3 * (np.abs(favour) + 1))
        first, second = class_pairs(n_classes)
        votes = count_votes(_off_zero(outputs, self.ranks[first], self.ranks[second]), n_classes)
        return votes - self.ranks / (3 * n_classes)

    def deciding_scores(self, outputs: Floats) -> Floats:
        return self.scores(outputs) if self.break_ties else count_votes(outputs, len(self.classes))

    def logits(self, outputs: Floats, sharpness: float) -> Floats:
        if self.couples:
            return coupled(sharpness * outputs, len(self.classes))
        return sharpness * self.deciding_scores(outputs)

    @property
    def may_outscore_winner(self) -> bool:
        return self.couples  # A vote can be won by narrow margins.

    def leads(self, outputs: Floats, codes: Array) -> Floats:
        (first, second), leads = class_pairs(len(self.classes)), np.empty(len(codes))
        for code in np.unique(codes):
            own = outputs[codes == code]
            contests = np.hstack([own[:, first == code], -own[:, second == code]])
            leads[codes == code] = contests.min(axis=1)
        return leads


@dataclass(frozen=True)
class Interval:
    """How far the true value may lie from an answer, on the scale that the model has learnt.

    Between the knots, that is interpolated.
    """

    level: float  # the share of new targets that it holds
    knots: Floats  # answers, which rise
    below: Floats
    above: Floats

    def around(self, answers: Floats) -> tuple[Floats, Floats]:
        lower, upper = (np.interp(answers, self.knots, own) for own in (self.below, self.above))
        return answers - lower, answers + upper


@dataclass(frozen=True)
class Regression:
    epsilon: float | None = None  # the tube's, if training had to find it
    has_floor: bool = False  # It never answers below 0.
    transform: str | None = None  # An output is the "sqrt" of the target, or the "log" of it
    offset: float = 0.0  # plus this.
    interval: Interval | None = None

    def learnt(self, targets: Floats) -> Floats:
        if self.transform is None:
            return targets
        return np.log(targets + self.offset) if self.transform == "log" else np.sqrt(targets)

    def unlearnt(self, values: Floats) -> Floats:
        if self.transform == "log":
            values = np.exp(np.minimum(values, _LARGEST_LOG)) - self.offset
        elif self.transform == "sqrt":
            values = np.maximum(values, 0) ** 2
        return np.maximum(values, 0) if self.has_floor else values

    def answers(self, outputs: Floats) -> Floats:
        return self.unlearnt(outputs[:, 0])

    def ends(self, answers: Floats) -> Floats:
        """Return the interval's lower and upper end, with a row for each answer."""
        assert self.interval
        return self.unlearnt(np.column_stack(self.interval.around(self.learnt(answers))))


@dataclass(frozen=True)
class Outlier:
    """Answers +1 for an inlier, and -1 for an outlier."""

    includes_boundary: bool = True  # LIBSVM and LIBLINEAR leave an output of exactly 0 outside.

    def answers(self, outputs: Floats) -> Array:
        return np.where(outputs[:, 0] >= 0 if self.includes_boundary else outputs[:, 0] > 0, 1, -1)


@dataclass(frozen=True)
class Multilabel:
    """Answers with a 0/1 matrix, which has a 1 wherever a label's output is above 0."""

    classes: Array
    margin_width: Floats
    is_sparse: bool  # as the training labels were

    def scores(self, outputs: Floats) -> Floats:
        return outputs

    def answers(self, outputs: Floats) -> Data:
        return (scipy.sparse.csr_array if self.is_sparse else np.asarray)(outputs > 0).astype(int)


@dataclass(frozen=True)
class Ranking(Regression):
    """Answers with a score, which is higher for a row that should come earlier in its query."""

    has_queries: bool = False  # in training, so that its scores say nothing across them


Head: TypeAlias = Classes | Regression | Outlier | Multilabel


def top_codes(scores: Floats) -> Array:
    """Return the position among the classes that each row's scores choose."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def log_softmax(logits: Floats) -> Floats:
    """SciPy's takes a tenth of a second to import."""
    by_class = logits.T.copy()  # NumPy is slow along short rows.
    by_class -= np.maximum.reduce(by_class)
    by_class -= np.log(np.add.reduce(np.exp(by_class)))
    return by_class.T.copy()


def _off_zero(outputs: Floats, positive_rank: Array, negative_rank: Array) -> Floats:
    return np.where(outputs == 0, np.sign(positive_rank - negative_rank) * 1e-300, outputs)
