"""The rules of `_solvers.newton.rounds`, which Python and the compiled batches both follow."""

import math

from maxmargin._backends.cpu.jit import shared

# A round ends once its own error is this small beside the gap that only later rounds can close.
ROUND_ACCURACY = 0.1
LINE_ACCURACY, MOST_TRIALS = 0.05, 100
# A start from a sample needs this many rows for each weight, and the sample this gap.
ROWS_PER_WEIGHT, SAMPLE_TOL = 50, 0.03
# The first band's width after that, in units of the scores' expected error.
BAND = 2.5
# The first Hessian's condition number is at most about this, times the number of rows.
_FIRST_CONDITION = 1e6


@shared
def first_sigma(score_unit: float, cost: float, squared_norm: float) -> float:
    return min(0.5 / score_unit, _FIRST_CONDITION / (cost * squared_norm or 1.0))


@shared
def growth(n_steps: int, is_linear_programme: bool) -> float:
    """Return the factor on `sigma` after a round. A linear programme's band changes much."""
    if is_linear_programme:
        return 4.0 if n_steps == 1 else 1.6
    return 10.0 if n_steps == 1 else 3.0


@shared
def sample_error(score_unit: float, n_weights: int, n_support: int) -> float:
    """An estimate from m rows of as many as d numbers errs by about sqrt(d / m)."""
    return score_unit * math.sqrt(n_weights / max(n_support, 1))


@shared
def next_trial(
    length: float, slope: float, bend: float, first_slope: float, low: float, high: float,
    n_trials: int,
) -> float:  # fmt: skip
    """Seek the root of the piecewise linear slope, by Newton's method within a bracket."""
    length -= slope / bend if bend > 0 else -length
    # Newton's method can bounce between two pieces, so it doesn't get every turn.
    if low < length < high and (n_trials % 4 or high == math.inf):
        return length
    if low > 0:  # Roots span many orders of magnitude.
        return math.sqrt(low * high) if high < math.inf else 16 * low
    return high * min(first_slope / (first_slope - slope), 0.5)
