"""Model files: our own, and those of LIBSVM, LIBLINEAR, ONNX and C.

Whatever needs scikit-learn is imported on demand, so that a command can `read` a model without it.
"""

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from maxmargin._files import replacing
from maxmargin._formats import native
from maxmargin._formats.stored import Stored
from maxmargin._types import PathLike
from maxmargin.errors import _DataError


def save(model: Any, path: PathLike) -> None:
    """Write a fitted model to one checksummed file that holds data only.

    Of another library's search, such as GridSearchCV, it holds the best model alone.
    An earlier file at `path` stays whole until the new one is complete.

    Parameters
    ----------
    model : estimator
        Any of maxmargin's, alone or in a Pipeline after scikit-learn's common steps.
    path : str or path
        The file to write.
    """
    from sklearn.utils.validation import check_is_fitted

    from maxmargin._formats.estimators import from_stored, to_stored

    if isinstance(stored := to_stored(model), Stored):
        check_is_fitted(model)
    content = native.to_bytes(stored, from_stored)
    with replacing(path) as file:
        file.write(content)


def load(path: PathLike | IO[bytes], *, scale: PathLike | None = None) -> Any:
    """Read a model that `save`, LIBSVM or LIBLINEAR wrote. No code in the file is ever run.

    Parameters
    ----------
    path : str, path or file
        The file, which may be open for reading bytes.
    scale : str or path, default=None
        For a LIBSVM or LIBLINEAR model, the range file that `svm-scale -s` wrote in training.
        The model then takes rows that are not scaled.

    Returns
    -------
    estimator
        The fitted model.
    """
    from maxmargin._formats.estimators import from_stored

    return read(path, from_stored, scale)


def read(
    path: PathLike | IO[Any], build: Callable[[Stored], native.Built], scale: PathLike | None = None
) -> native.Built:
    """Return what `build` makes of the model in a file of any format."""
    if isinstance(path, str | os.PathLike):
        with Path(path).open("rb") as file:
            return _read(file, path, build, scale)
    if isinstance(path, io.TextIOBase):
        raise TypeError("A model is read as bytes. Open its file with the mode 'rb'.")
    return _read(path, str(getattr(path, "name", "the file")), build, scale)


def _read(
    file: IO[bytes], path: PathLike, build: Callable[[Stored], native.Built], scale: PathLike | None
) -> native.Built:
    head = file.read(native.HEAD_BYTES)
    start = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff \t\r\n")
    if not start.startswith((b"svm_type", b"solver_type")):
        built = native.from_file(head, file, path, build)
        if scale is not None:
            problem = "a range file goes only with LIBSVM's or LIBLINEAR's own model. Leave it out."
            raise _DataError(path, None, problem)
        return built
    from maxmargin._formats import estimators, foreign, liblinear, libsvm, svm_scale

    program = libsvm if start.startswith(b"svm_type") else liblinear
    svm = program.read(foreign.Text(path, head + file.read()))
    return build(estimators.to_stored(svm if scale is None else svm_scale.with_ranges(svm, scale)))


def export(model: Any, path: PathLike, to: str, *, dtype: Any = "float64") -> None:
    """Write a model for another library to serve.

    What the format can't express is folded in where that is exact, and is otherwise a ValueError.

    Parameters
    ----------
    model : estimator
        Whatever `save` takes.
    path : str or path
        The file to write.
    to : {"libsvm", "liblinear", "onnx", "c"}
        The format. The last is one C99 header, whose names begin with the file's stem.
    dtype : {"float64", "float32"}, default="float64"
        For ONNX and C, the precision of the inputs and of all arithmetic.
    """
    if to not in ("libsvm", "liblinear", "onnx", "c"):
        raise ValueError(f"to must be 'libsvm', 'liblinear', 'onnx' or 'c', not {to!r}.")
    allowed = ["float64", "float32"] if to in ("onnx", "c") else ["float64"]
    if (precision := getattr(dtype, "__name__", str(dtype))) not in allowed:
        raise ValueError(f"For {to}, dtype must be {' or '.join(allowed)}, not {dtype!r}.")
    from maxmargin._formats import liblinear, libsvm_export
    from maxmargin._formats.parts import Parts

    parts = Parts.of(model, to, np.dtype(precision))
    if to == "onnx":
        from maxmargin._formats import onnx

        content = onnx.to_bytes(parts)
    elif to == "c":
        from maxmargin._formats.c import header

        content = header(parts, Path(path).stem).encode()
    else:
        content = "".join((libsvm_export if to == "libsvm" else liblinear).lines(parts)).encode()
    with replacing(path) as file:
        file.write(content)
