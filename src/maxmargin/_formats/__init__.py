"""Model files."""

from pathlib import Path
from typing import Any

from maxmargin._files import replacing
from maxmargin._formats import native
from maxmargin._types import PathLike


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to one checksummed file that holds data only.

    An earlier file at `path` stays whole until the new one is complete.
    """
    content = native.to_bytes(model)
    with replacing(path) as file:
        file.write(content)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code in the file is ever run."""
    with Path(path).open("rb") as file:
        return native.from_file(file, path)
