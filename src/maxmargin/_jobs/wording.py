"""Small pieces of text for a person."""

from collections.abc import Iterable, Sequence

from maxmargin._terminal import printable

Line = tuple[str, str]  # a topic and its text


def listing(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def quoted(items: Iterable[object], most: int = 8) -> str:
    return listing((f'"{item}"' for item in items), most)


def counted(count: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def spell(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def under(topic: str, texts: Sequence[str]) -> list[Line]:
    """Return lines that share one topic."""
    return [("" if k else topic, text) for k, text in enumerate(texts)]


def in_two_columns(lines: Sequence[Line]) -> str:
    width = max(len(topic) for topic, _ in lines) + 2
    return "\n".join(f"{topic:{width}}{printable(text)}" for topic, text in lines)


def as_table(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a column of names and columns of figures."""
    from rich.cells import cell_len

    cells, lines = [[printable(cell) for cell in row] for row in rows], []
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        figures = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *figures]))
    return "\n".join(lines)
