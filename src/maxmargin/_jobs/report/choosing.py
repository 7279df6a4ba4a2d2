"""How `auto` and `tune` came to their choices."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from maxmargin._jobs.figures import figure, title
from maxmargin._jobs.findings import Findings
from maxmargin.plot import _style


def tried(findings: Findings) -> list[list[str]]:
    """Return a header, and the best trial of each kind of model."""
    choice, metric = findings.selected and findings.selected.choice, findings.best.metric
    best: dict[tuple[Any, ...], Any] = {}
    for trial in sorted(choice.trials if choice else (), key=lambda t: (t.n_rows, t.score)):
        recipe = trial.recipe
        kernel = f"{recipe.kernel}" + " on ranks" * bool(recipe.ranks)
        kernel += f" with an {recipe.penalty} penalty" * bool(recipe.penalty)
        weighed = "a gamma for each column" * bool(trial.grid.weights)
        transform = recipe.transform not in (None, "none") and f"the target's {recipe.transform}"
        best[kernel, weighed, transform] = trial
    rows = [
        [
            ", ".join(str(part).replace("_", " ") for part in kind if part),
            f"{trial.n_rows:,}",
            figure(metric, trial.score),
        ]
        for kind, trial in sorted(best.items(), key=lambda pair: (-pair[1].n_rows, -pair[1].score))
    ]
    return [["Kind of model", "Rows to learn from", title(metric)], *rows] if rows else []


def draw_search(search: Any, metric: str, ax: Axes) -> None:
    results = search.cv_results_
    grid = {
        name.split("__")[-1]: np.unique(results[f"param_{name}"]) for name in search.best_params_
    }
    (across, xs), *others = (
        [pair for pair in grid.items() if len(pair[1]) > 1] or list(grid.items())
    )[:2]
    scores = results["mean_test_score"].reshape(len(xs), -1).T
    lowest, highest = np.nanmedian(scores), np.nanmax(scores)
    ax.imshow(
        scores,
        cmap="Blues",
        origin="lower",
        aspect="auto" if others else "equal",
        vmin=lowest,
        vmax=highest + 1e-9,
    )
    for (row, column), score in np.ndenumerate(scores):
        colour = "white" if score - lowest > 0.6 * (highest - lowest) > 0 else _style.INK
        text = f"{abs(score) if metric.startswith('neg_') else score:.3g}".replace("nan", "-")
        ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    column, row = divmod(search.best_index_, len(scores))
    frame = {"fill": False, "ec": _style.colours(2)[1], "lw": 3}
    ax.add_patch(matplotlib.patches.Rectangle((column - 0.47, row - 0.47), 0.94, 0.94, **frame))
    ax.set_xticks(range(len(xs)), [f"{x:.3g}" for x in xs], fontsize="small")
    ax.set_yticks(
        range(len(scores) * len(others)),
        [f"{y:.3g}" for _, ys in others for y in ys],
        fontsize="small",
    )
    ax.set(xlabel=across, ylabel="".join(name for name, _ in others))
    _style.title(ax, f"{title(metric)} at each setting")
