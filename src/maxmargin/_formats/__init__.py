"""Model files: our own, and those of LIBSVM, LIBLINEAR and ONNX."""

from pathlib import Path
from typing import Any

from maxmargin._files import replacing
from maxmargin._formats import foreign, liblinear, libsvm, libsvm_export, native
from maxmargin._formats.parts import Parts
from maxmargin._types import PathLike


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to one checksummed file that holds data only.

    An earlier file at `path` stays whole until the new one is complete.
    """
    content = native.to_bytes(model)
    with replacing(path) as file:
        file.write(content)


def load(path: PathLike) -> Any:
    """Read a model that `save`, LIBSVM or LIBLINEAR wrote. No code in the file is ever run."""
    with Path(path).open("rb") as file:
        head = file.peek(64)[:64].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
        if head.startswith(b"svm_type"):
            return libsvm.read(foreign.Text(path, file.read()))
        if head.startswith(b"solver_type"):
            return liblinear.read(foreign.Text(path, file.read()))
        return native.from_file(file, path)


def export(model: Any, path: PathLike, to: str) -> None:
    """Write a model for "libsvm", "liblinear" or "onnx" to serve.

    What the format can't express is folded in where that is exact, and is otherwise a ValueError.
    """
    if to not in ("libsvm", "liblinear", "onnx"):
        raise ValueError(f"to must be 'libsvm', 'liblinear' or 'onnx', not {to!r}.")
    parts = Parts.of(model, to)
    if to == "onnx":
        from maxmargin._formats import onnx

        content = onnx.to_bytes(parts)
    else:
        content = "".join((libsvm_export if to == "libsvm" else liblinear).lines(parts)).encode()
    with replacing(path) as file:
        file.write(content)
