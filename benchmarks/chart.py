"""Draws docs/benchmarks.png from the tables in docs/benchmarks.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
# For each section, its first table's columns of ratios, and what to call them.
PANELS = {
    "Linear": {
        "against scikit-learn": "scikit-learn",
        "against that peer": "first peer within 0.1%",
    },
    "Multiclass": {"against scikit-learn": "scikit-learn"},
    "Kernel": {"against scikit-learn": "scikit-learn", "against intelex": "intelex"},
}
COLOURS = ("#0072b2", "#e69f00")


def first_table(page: str, section: str) -> list[dict[str, str]]:
    lines = re.search(rf"^## {section}\n.*?((?:^\|[^\n]*\n)+)", page, re.DOTALL | re.MULTILINE)[1]
    names, _, *rows = ([c.strip() for c in line.split("|")[1:-1]] for line in lines.splitlines())
    return [dict(zip(["case", *names[1:]], row, strict=True)) for row in rows]


def draw_panel(ax, section: str, rows: list[dict[str, str]]) -> None:
    columns = PANELS[section]
    height = 0.8 / len(columns)
    for k, (column, peer) in enumerate(columns.items()):
        texts = [row[column] for row in rows]
        ratios = np.array([float(re.sub(r"[^\d.]", "", text) or 1) for text in texts])
        places = np.arange(len(rows)) - 0.4 + (k + 0.5) * height
        bars = ax.barh(places, ratios - 1, height, left=1, color=COLOURS[k], label=peer)
        ax.bar_label(bars, texts, padding=3, fontsize="small")
    ax.set(xscale="log", xlim=(0.2, 20_000), ylim=(len(rows) - 0.5, -0.5))
    ax.axvline(1, color="black", lw=0.8)
    ax.set_yticks(range(len(rows)), [row["case"] for row in rows])
    ax.set_title(f"{section}: times faster than", loc="left")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
    ax.spines[["top", "right"]].set_visible(False)


def main() -> None:
    tables = {section: first_table(PAGE.read_text(), section) for section in PANELS}
    heights = [len(rows) * (1 + len(PANELS[section])) for section, rows in tables.items()]
    figure = Figure(figsize=(9, 10), layout="constrained")
    for ax, (section, rows) in zip(
        figure.subplots(3, height_ratios=heights), tables.items(), strict=True
    ):
        draw_panel(ax, section, rows)
    figure.savefig(PAGE.with_suffix(".png"), dpi=100)


if __name__ == "__main__":
    main()
