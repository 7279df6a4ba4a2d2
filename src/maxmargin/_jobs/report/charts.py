"""Draws a model's answers against the truth, and each column's effect."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from maxmargin._data.codings.numbers import spelt
from maxmargin._jobs.list_metrics import Lists
from maxmargin._jobs.report.dependence import Dependence
from maxmargin._jobs.report.influence import Influence
from maxmargin._jobs.tasks.anomaly import Anomaly
from maxmargin._jobs.tasks.base import Answers
from maxmargin._jobs.tasks.classification import Classification
from maxmargin._jobs.threshold import curve
from maxmargin._terminal import amount
from maxmargin._types import Array, Floats
from maxmargin.plot import _style

_BLUE, _ORANGE = _style.colours(2)
_MOST_POINTS, _MOST_PLACES = 3000, 10


def fit(answers: Answers, name: str, ax: Axes) -> None:
    assert answers.truth is not None
    _scatter(ax, answers.predicted, answers.truth)
    ax.axline((answers.predicted.mean(),) * 2, slope=1, color=_style.INK, lw=1)
    ax.set(xlabel="predicted", ylabel="true")
    _style.title(ax, f"{_style.short(name, 24)}: true and predicted")


def residuals(answers: Answers, name: str, ax: Axes) -> None:
    _scatter(ax, answers.predicted, answers.truth - answers.predicted)
    ax.axhline(0, color=_style.INK, lw=1)
    ax.set(xlabel=f"predicted {_style.short(name, 30)}", ylabel="true less predicted")
    _style.title(ax, "Errors")


def precision_and_recall(task: Classification, answers: Answers, ax: Axes) -> None:
    precisions, recalls, _ = curve(task, answers)
    shown = np.unique(
        np.linspace(0, len(recalls) - 1, 400).astype(int)
        if len(recalls) > 2000
        else np.arange(len(recalls))
    )
    ax.plot(recalls[shown], precisions[shown], color=_BLUE, lw=2)
    ax.axhline(precisions[0], color=_style.GREY, ls="--", lw=1, label="a random pick")
    is_sought, is_found = answers.truth == task.positive, answers.predicted == task.positive
    weights = np.ones(len(answers)) if answers.weights is None else answers.weights
    if n_found := weights @ is_found:
        n_right = weights @ (is_sought & is_found)
        ax.plot(
            n_right / (weights @ is_sought),
            n_right / n_found,
            "o",
            color=_ORANGE,
            ms=9,
            clip_on=False,
        )
    ax.legend(frameon=False, fontsize="small")
    _in_percent(ax, "recall: the share that it finds", "precision: the share that is right")
    _style.title(ax, f'Finding "{_style.short(task.names[task.positive], 24)}"')


def calibration(task: Classification, answers: Answers, ax: Axes) -> None:
    """Of two classes it shows the one that is sought, and of more each row's answer."""
    assert answers.probabilities is not None
    codes = answers.predicted if task.positive is None else np.full(len(answers), task.positive)
    stated, is_so = answers.probabilities[np.arange(len(answers)), codes], codes == answers.truth
    weights = np.ones(len(answers)) if answers.weights is None else answers.weights
    order = np.flatnonzero(weights)[np.argsort(stated[weights > 0], kind="stable")]
    groups = np.array_split(order, min(10, max(1, len(order) // 20)))
    x, y = (
        [np.average(own[rows], weights=weights[rows]) for rows in groups] for own in (stated, is_so)
    )
    ax.axline((0, 0), slope=1, color=_style.GREY, ls="--", lw=1)
    ax.plot(x, y, "o-", color=_BLUE, clip_on=False)
    _in_percent(
        ax, "the probability that it gave", "how often it was so", min(1.0, 1.15 * max(*x, *y))
    )
    of = (
        "its answer"
        if task.positive is None
        else f'"{_style.short(task.names[task.positive], 20)}"'
    )
    _style.title(ax, f"The probability of {of}")


def unusualness(task: Anomaly, answers: Answers, ax: Axes) -> None:
    scores, truth = -task.priority(answers), answers.truth
    groups = [scores] if truth is None else [scores[truth == 0], scores[truth == 1]]
    edges = np.linspace(scores.min(), scores.max() + 1e-12, 41).tolist()
    for own, colour, name in zip(groups, (_BLUE, _ORANGE), task.names, strict=False):
        ax.hist(own, edges, color=colour, alpha=0.75, label=name, log=bool(len(own)))
    ax.axvline(0, color=_style.INK, lw=1.3)
    if truth is not None:
        ax.legend(frameon=False, fontsize="small")
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: amount(value)))
    ax.set(xlabel="score (lower is more unusual)", ylabel="rows")
    _style.title(ax, "Scores")


def by_place(answers: Answers, items: str, ax: Axes) -> None:
    lists = Lists.of(answers)
    places = np.arange(1, min(_MOST_PLACES, lists.places.max()) + 1)
    is_relevant, sizes = lists.shared(lists.grades > 0), np.bincount(lists.owners)
    by_chance = (np.bincount(lists.owners, is_relevant) / sizes)[lists.owners]
    own, chance = (
        [values[lists.places == k].mean() for k in places] for values in (is_relevant, by_chance)
    )
    ax.bar(places, own, color=_BLUE)
    ax.plot(places, chance, color=_style.INK, ls="--", lw=1, label="a random order")
    ax.legend(frameon=False, fontsize="small")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(xlabel="place in the model's order", ylabel="share that is right", xticks=places)
    _style.title(ax, f"The first {items}")


def effect(influence: Influence, curve: Dependence, ax: Axes) -> None:
    column, colours = influence.column, _style.colours(max(2, len(curve.names)))
    is_category, places = column["role"] == "category", np.arange(len(curve.values))
    for k, means in enumerate(curve.answers.T):
        style: Any = {
            "color": colours[k],
            "label": _style.short(curve.names[k], 12) if curve.names else None,
        }
        if is_category:
            ax.plot(means, places, "o", **style)
        else:
            ax.plot(curve.values, means, "o-", ms=3, **style)
    if is_category:
        ax.set_yticks(places, [_style.short(column["levels"][k], 18) for k in curve.values])
        ax.set_ylim(len(places) - 0.5, -0.5)
        ax.grid(axis="y", color=_style.GREY, lw=0.3)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(3 if column["role"] == "date" else 4))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: spelt(column, value)))
    _in_units(axis := ax.xaxis if is_category else ax.yaxis)
    axis.set_label_text(curve.title)
    if curve.is_share:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:z.3g}%"))
    if curve.names:
        ax.legend(frameon=False, fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1))
    _style.title(ax, _style.short(influence.name, 32))


def _scatter(ax: Axes, x: Array, y: Floats) -> None:
    rows = np.random.default_rng(0).permutation(len(x))[:_MOST_POINTS]
    size, alpha = (14, 0.7) if len(rows) <= 500 else (6, 0.35)
    ax.scatter(x[rows], y[rows], s=size, alpha=alpha, color=_BLUE, linewidths=0, rasterized=True)
    _in_units(ax.xaxis)
    _in_units(ax.yaxis)


def _in_units(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(4))
    axis.set_major_formatter(FuncFormatter(lambda value, _: amount(round(value, 12) + 0.0)))


def _in_percent(ax: Axes, xlabel: str, ylabel: str, most: float = 1.0) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=(0, most), ylim=(0, 1.02 * most))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if most > 0.05 else None))
