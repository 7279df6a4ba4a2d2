"""How many of the sought rows lie in each tenth, when the rows go in the model's order."""

import numpy as np

from maxmargin._jobs.assessment import Assessment
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.tasks.tagging import Tagging

_FEWEST_ROWS = 30


def by_tenths(assessment: Assessment) -> list[list[str]]:
    """Return a header and ten rows, or nothing if no class is sought."""
    task, answers = assessment.task, assessment.answers
    if not isinstance(task, Classification) or isinstance(task, Tagging) or answers.truth is None:
        return []
    weights = np.ones(len(answers)) if answers.weights is None else answers.weights
    sought = weights * (answers.truth == task.positive)
    if np.count_nonzero(weights) < _FEWEST_ROWS or not sought.any():
        return []
    # Rows with equal scores have no order, so a tenth that ends among them takes its share.
    places = np.unique(-task.priority(answers), return_inverse=True)[1]
    passed, found = (np.append(0, np.bincount(places, own).cumsum()) for own in (weights, sought))
    so_far = np.interp(np.linspace(0, 1, 11), passed / passed[-1], found / found[-1])
    lifts, chance = 10 * np.diff(so_far), found[-1] / passed[-1]
    rows = [
        [f"{k + 1}{' (surest)' * (not k)}", f"{lift * chance:.0%}", f"{lift:.1f}x", f"{total:.0%}"]
        for k, (lift, total) in enumerate(zip(lifts, so_far[1:], strict=True))
    ]
    return [["Tenth", "Share", "Lift", "Found so far"], *rows]
