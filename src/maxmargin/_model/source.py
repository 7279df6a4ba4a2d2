"""What a command knows of a model's training file: its format, columns, index base and labels.

It rides on the outermost object of a model, which may be scikit-learn's Pipeline.
"""

from typing import Any

ATTRIBUTE = "__source__"


def source_of(model: Any) -> dict[str, Any]:
    """Return what a model remembers of its training file: nothing, if Python trained it."""
    return getattr(model, ATTRIBUTE, {})


def set_source(model: Any, source: dict[str, Any]) -> None:
    vars(model).pop(ATTRIBUTE, None)
    if source:
        setattr(model, ATTRIBUTE, source)
