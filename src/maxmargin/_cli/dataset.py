"""Rows as the commands hold them, whatever kind of file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from maxmargin._types import Array, Data, Floats


@dataclass(frozen=True)
class Dataset:
    paths: Sequence[Path]
    X: Data
    y: Array
    files: Array  # for each row, its file's position in `paths`
    lines: Array
    weights: Floats | None = None
    source: dict[str, Any] = field(default_factory=dict)  # what the model must remember

    @property
    def name(self) -> str:
        more = len(self.paths) - 1
        return f"{self.paths[0]}" + (f" and {more} more" if more else "")

    def place(self, row: int) -> str:
        return f"{self.paths[self.files[row]]}, line {self.lines[row]}"


def final_step(model: Any) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def source_of(model: Any) -> dict[str, Any]:
    """Return what a model remembers of its training file: nothing, if Python trained it."""
    return getattr(model, "_source", {})


def spelled_classes(model: Any) -> Array:
    """Return the classes as the training file wrote them."""
    spellings = source_of(model).get("spellings", {})
    return np.array(
        [spellings.get(label) or spell(label) for label in model.classes_.tolist()], dtype=object
    )


def spell(label: object) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
