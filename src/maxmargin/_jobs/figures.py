"""Each metric as a person reads it."""

import math
from typing import NamedTuple

from maxmargin._terminal import amount

Ends = tuple[float, float]


class Metric(NamedTuple):
    title: str
    form: str  # empty for the target's own units
    meaning: str


_METRICS = {
    "accuracy": Metric("accuracy", ".2%", "the share of rows that are right"),
    "balanced_accuracy": Metric(
        "balanced accuracy", ".2%", "the same, with all classes counting alike"
    ),
    "roc_auc": Metric("ROC AUC", ".4f", "how often a sought row outranks another; 1 is best"),
    "average_precision": Metric("average precision", ".4f", "precision, over all thresholds"),
    "precision": Metric("precision", ".2%", "the share of its finds that are right"),
    "recall": Metric("recall", ".2%", "the share of the sought rows that it finds"),
    "f1": Metric("F1", ".2%", "precision and recall in one"),
    "f1_macro": Metric("macro F1", ".2%", "precision and recall in one, over all classes"),
    "f1_micro": Metric("micro F1", ".2%", "precision and recall in one, over all rows' labels"),
    "mean_average_precision": Metric("MAP", ".4f", "how early the relevant ones come; 1 is best"),
    "pair_accuracy": Metric("pairs in order", ".2%", "how often the better of two comes first"),
    "neg_log_loss": Metric("log loss", ".4f", "the error of the probabilities; lower is better"),
    "r2": Metric("R2", ".4f", "the share of the variation that it explains; 1 is best"),
    "neg_mean_absolute_error": Metric("mean error", "", "the average size of an error"),
    "neg_root_mean_squared_error": Metric(
        "RMS error", "", "the same, with large ones counting more"
    ),
    "neg_mean_pinball_loss": Metric("pinball loss", "", "the error as a quantile; lower is better"),
    "coverage": Metric("coverage", ".2%", "the share of true values at or below the answer"),
}


def metric_of(name: str) -> Metric:
    kind, _, k = name.partition("_at_")
    if k and kind == "precision":
        first = "its first choice is" if k == "1" else f"its first {k} choices are"
        return Metric(f"precision at {k}", ".2%", f"how often {first} right")
    if k:
        return Metric(f"NDCG at {k}", ".4f", f"the worth of its first {k} choices; 1 is best")
    better = "lower" if name.startswith("neg_") else "higher"
    return _METRICS.get(name) or Metric(name.removeprefix("neg_"), "", f"{better} is better")


def title(name: str) -> str:
    text = metric_of(name).title
    return text[0].upper() + text[1:] if name in _METRICS or "_at_" in name else text


def is_share(name: str) -> bool:
    """Say whether a metric lies from 0 to 1."""
    return bool(metric_of(name).form) and name not in ("r2", "neg_log_loss")


def figure(name: str, value: float, named: bool = False, interval: Ends | None = None) -> str:
    """Scorers negate a loss, but a person reads it as it is. An `interval` limits the digits."""
    metric, value = metric_of(name), (-value if name.startswith("neg_") else value) + 0.0
    form, reach = metric.form, (interval[1] - interval[0]) / 2 if interval else math.nan
    if reach > 0:  # The last digit is the first of half the interval's reach.
        n_places = -math.floor(math.log10(reach / 2))
        if form:
            form = f".{min(int(form[1]), max(0, n_places - 2 * (form[2] == '%')))}{form[2]}"
        else:
            value = round(value, n_places) + 0.0
    text = "-" if math.isnan(value) else format(value, "z" + form) if form else amount(value)
    return f"{metric.title} {text}" if named else text


def span(name: str, interval: Ends) -> str:
    ends = interval[:: -1 if name.startswith("neg_") else 1]
    texts = [figure(name, end, interval=interval) for end in ends]
    return "-" if math.isnan(interval[0]) else " to ".join(texts)
