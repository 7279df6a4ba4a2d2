"""The hour, weekday and month of a date, each as a point on a circle.

On a circle 23:00 lies next to 00:00, and a line can cut off any run of hours, such as the night.
"""

import numpy as np

from maxmargin._types import Floats


def _month(days: Floats) -> Floats:
    dates = np.floor(np.nan_to_num(days)).astype(int).astype("M8[D]")
    return dates.astype("M8[M]").astype(int) % 12 / 12 + 0 * days


# From days since 1970 to a fraction of a turn. Models store these names.
CYCLES = {
    "hour": lambda days: days % 1,
    "weekday": lambda days: np.floor(days) % 7 / 7,
    "month": _month,
}


def on_circle(days: Floats, cycle: str) -> Floats:
    angles = 2 * np.pi * CYCLES[cycle](days)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def cycles_of(days: Floats) -> list[str]:
    """Return the cycles that these dates go all round. Part of a turn would only mimic a trend."""
    if not len(days := days[~np.isnan(days)]):
        return []
    dates = np.floor(days).astype(int).astype("M8[D]")
    are_months = (dates == dates.astype("M8[M]")).all()
    spans = {"hour": 0.9, "weekday": np.inf if are_months else 6, "month": 330}
    rounded = (name for name, span in spans.items() if np.ptp(days) >= span)
    return [name for name in rounded if np.ptp(CYCLES[name](days)) > 1e-6]
