"""The threshold that gives a wanted recall or precision."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import precision_recall_curve

from maxmargin._caller import option
from maxmargin._jobs.options import Goal
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._types import Floats


def curve(task: Classification, answers: Answers) -> tuple[Floats, Floats, Floats]:
    """Return precision and recall where each score is the least that is answered as sought."""
    is_sought, scores = answers.truth == task.positive, task.priority(answers)
    precisions, recalls, cuts = precision_recall_curve(
        is_sought, scores, sample_weight=answers.weights
    )
    return precisions[:-1], recalls[:-1], cuts


def find_threshold(task: Classification, answers: Answers, goal: Goal, insists: bool) -> float:
    """Meet what is wanted, and give up the least of the other measure.

    A precision that is out of reach is an error if it `insists`, and is otherwise come near.
    """
    precisions, recalls, cuts = curve(task, answers)
    has_recall = recalls >= (goal.min_recall or 0)
    wanted, most = goal.min_precision or 0, precisions[has_recall].max()
    if wanted > most and insists:
        beside = f" at a recall of {goal.min_recall:.1%}" if goal.min_recall else ""
        raise ValueError(
            f"no threshold gives a precision of {wanted:.1%}{beside}. The most is {most:.1%}, "
            f"so lower {option('min_precision')}."
        )
    (meeting,) = np.nonzero(has_recall & (precisions >= min(wanted, most)))
    # Cuts rise, and recall falls with them. Precision need not rise.
    best = meeting[precisions[meeting].argmax()] if goal.min_precision is None else meeting[0]
    below = cuts[best - 1] if best else cuts[0] - 1e-6 * max(1.0, abs(cuts[0]))
    return float(task.sign * (cuts[best] + below) / 2)


def with_threshold(answers: Answers, threshold: float) -> Answers:
    assert answers.scores is not None
    scores = answers.scores - threshold
    return replace(answers, scores=scores, predicted=(scores > 0).astype(np.intp))
