"""Refuses, before any work, an output file that can't be written or would destroy an input."""

from collections.abc import Iterable
from pathlib import Path

from maxmargin._caller import option
from maxmargin._data.unpacking import is_standard_input, parts_of
from maxmargin._files import require_writable
from maxmargin.errors import _UsageError

_OTHER_FORMATS = (".xlsx", ".xls", ".parquet", ".json", ".pdf", ".png", ".gz", ".bz2", ".xz")


def require_suffix_fits(path: Path | None, name: str, kind: str, suffixes: str) -> None:
    """Refuse a name that promises another format than the one that will be written."""
    if path is not None and path.suffix.lower() in set(_OTHER_FORMATS) - set(suffixes.split()):
        raise _UsageError(f"{option(name)} writes {kind}, so end the name in {suffixes}.")


def check_destination(path: Path | None, name: str, inputs: Iterable[object]) -> None:
    if path is None:
        return
    if name == "report":
        require_suffix_fits(path, name, "HTML", ".html")
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give {option(name)} the name of a file.")
    if not path.resolve().parent.is_dir():
        raise ValueError(f"{path}: the folder {path.parent} does not exist. Create it first.")
    if any(_is_at(path, other) for other in inputs if isinstance(other, Path)):
        raise _UsageError(f"{path} is already in use here. Give {option(name)} another name.")
    require_writable(path)


def _is_at(path: Path, other: Path) -> bool:
    """Links, mounts and a file system that ignores case all give one file several names."""
    if is_standard_input(other):
        other = Path("/dev/stdin")
    if other.is_dir():
        return any(_is_at(path, part) for part in parts_of(other))
    if path.exists() and other.exists():
        return path.is_file() and path.samefile(other)
    return path.resolve() == other.resolve()
