"""What the pictures have in common."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib import colormaps, font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from maxmargin._terminal import printable

INK, GREY = "#1f2933", "#8a94a0"
# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b8a800")
_CJK_FONTS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei",
    "WenQuanYi Micro Hei", "Arial Unicode MS",
)  # fmt: skip
MOST_IN_LEGEND = 12


def axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7, 4.8), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def colours(count: int) -> list[Any]:
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return [colormaps["tab20"]((2 * k + k // 10) % 20) for k in range(count)]


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize="medium", loc="left")


def short(text: object, most: int = 40) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    """Draw a legend beside the axes."""
    options |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    # Matplotlib would leave out a label that starts with an underscore.
    drawn = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **options)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(short(label))


def finished(ax: Axes) -> Axes:
    """Keep users' text as text, not mathematics, and give it a font that has its characters."""
    for text in ax.findobj(Text):
        if isinstance(text, Text) and not text.get_text().startswith(r"$\mathdefault"):
            if "$" in text.get_text():
                text.set_parse_math(False)
            if not text.get_text().isascii():
                text.set_fontfamily([*rcParams["font.family"], *_installed_cjk_fonts()])
    return ax


@cache
def _installed_cjk_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _CJK_FONTS if name in installed]
