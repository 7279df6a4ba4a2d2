"""Draws docs/benchmarks.png from the tables in docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
# Each series is a label, a section, the place of a table in it, and a column of ratios.
PANELS = {
    "Everyday LinearSVC, against scikit-learn": [
        ("same problem", "Everyday fits", 0, "ratio, same problem"),
        ("each side's default", "Everyday fits", 0, "ratio, defaults"),
    ],
    "Everyday SVC, against scikit-learn": [
        ("fit", "Everyday fits", 1, "ratio, fit"),
        ("predicting one row", "Everyday fits", 1, "ratio, one row"),
    ],
    "Linear, to within 0.1%": [("quickest peer", "Linear", 1, "ratio")],
    "Multiclass, to within 0.1%": [("quickest peer", "Multiclass", 1, "ratio")],
    "Kernel fits": [
        ("scikit-learn", "Kernel", 0, "ratio, fit"),
        ("intelex", "Kernel", 1, "ratio, fit"),
    ],
}
COLOURS = ("#0072b2", "#e69f00")


def ratios_in(page: str, section: str, place: int, column: str) -> dict[str, str]:
    """Return each case's ratio, as it is written."""
    text = page.split(f"\n## {section}\n")[1]
    lines = re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE)[place].splitlines()
    names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: text for row in rows if (text := row[names.index(column)])}


def draw_panel(ax, title: str, series: dict[str, dict[str, str]]) -> None:
    height = 0.8 / len(series)
    for k, (label, texts) in enumerate(series.items()):
        ratios = np.array([float(re.sub(r"[^\d.]", "", text)) for text in texts.values()])
        places = np.arange(len(texts)) - 0.4 + (k + 0.5) * height
        bars = ax.barh(places, ratios - 1, height, left=1, color=COLOURS[k], label=label)
        ax.bar_label(bars, texts.values(), padding=3, fontsize="small")
    ax.set(xscale="log", xlim=(0.25, 10_000), ylim=(len(texts) - 0.5, -0.5))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.axvline(1, color="black", lw=0.8)
    ax.set_yticks(range(len(texts)), texts)
    ax.set_title(title, loc="left")
    ax.legend(loc="center right", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)


def main() -> None:
    page = PAGE.read_text()
    panels = {
        title: {label: ratios_in(page, *where) for label, *where in series}
        for title, series in PANELS.items()
    }
    heights = [sum(map(len, series.values())) + 3 for series in panels.values()]
    figure = Figure(figsize=(9, 14), layout="constrained")
    figure.suptitle("How many times faster maxmargin is")
    axes = figure.subplots(len(panels), height_ratios=heights)
    for ax, (title, series) in zip(axes, panels.items(), strict=True):
        draw_panel(ax, title, series)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
