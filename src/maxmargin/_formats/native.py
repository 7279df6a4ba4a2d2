"""The container of a model file: safetensors, with one JSON document and a checksum."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import IO, Any, TypeVar

import safetensors.numpy

import maxmargin
from maxmargin._formats import version_1
from maxmargin._formats.stored import Stored
from maxmargin._formats.values import Decoder, Encoder
from maxmargin._types import PathLike
from maxmargin.errors import _DataError

Built = TypeVar("Built")

FORMAT_VERSION = 3
# For each version that can be read. The third only added to the second.
_MIGRATIONS = {1: version_1.migrate, 2: None, FORMAT_VERSION: None}

_KEY = "maxmargin"
_BLANK = b"0" * 64
_CHECKSUM = re.compile(rb"sha256:([0-9a-f]{64})")
HEAD_BYTES = 256
# Others' files that hold SVMs, by how they begin.
_OTHER_FORMATS = {
    "SVM-light": rb"^\W*SVM[-_ ]?(light|multiclass|perf|struct|rank)",
    "OpenCV": rb"opencv[-_](ml[-_]svm|storage)",
    "VMAF": rb'"(param|model)_dict"',
    "PMML": rb"<PMML",
    "ONNX": rb"^\x08[\x03-\x1f]\x12",
    "Weka, or of another Java program": rb"^\xac\xed\0\x05",
    "MATLAB": rb"^MATLAB \d",
}


def to_bytes(model: Stored, build: Callable[[Stored], object]) -> bytes:
    encoder = Encoder()
    encoded = encoder.object(model)
    # What can't be read back must fail now, while the model is still in memory.
    build(Decoder(encoder.arrays).model(encoded))
    document = {
        "checksum": f"sha256:{_BLANK.decode()}",
        "format_version": FORMAT_VERSION,
        "written_by": maxmargin.__version__,
        "model": encoded,
    }
    return seal(document, encoder.arrays)


def seal(document: dict[str, Any], arrays: dict[str, Any]) -> bytes:
    """Serialise, and fill in the checksum, which covers every byte with itself blanked."""
    content = safetensors.numpy.save(arrays, {_KEY: json.dumps(document, allow_nan=False)})
    start, end = _checksum_span(content)
    return b"".join([content[:start], _digest(content), memoryview(content)[end:]])


def from_file(
    head: bytes, file: IO[bytes], path: PathLike, build: Callable[[Stored], Built]
) -> Built:
    """Return what `build` makes of the model. What that refuses is the file's fault too."""
    if not _CHECKSUM.search(head):
        raise _DataError(path, None, _describe_stranger(head))
    content = head + file.read()
    if content[slice(*_checksum_span(content))] != _digest(content):
        problem = "the model file is cut off or damaged: its checksum is wrong. Copy it again."
        raise _DataError(path, None, problem)
    try:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        document = json.loads(header["__metadata__"][_KEY])
        version = document["format_version"]
        if version in _MIGRATIONS:
            decoder = Decoder(safetensors.numpy.load(content), _MIGRATIONS[version])
            return build(decoder.model(document["model"]))
    except (
        ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError,
        safetensors.SafetensorError,
    ) as error:  # fmt: skip
        problem = f"this is not a valid model ({error}). Save the model again."
        raise _DataError(path, None, problem) from None
    raise _DataError(
        path, None,
        f"the file has format version {version!r}, but this maxmargin reads up to version "
        f"{FORMAT_VERSION}. Upgrade to a newer maxmargin.",
    )  # fmt: skip


def _checksum_span(content: bytes) -> tuple[int, int]:
    match = _CHECKSUM.search(content, 0, HEAD_BYTES)
    assert match is not None
    return match.span(1)


def _digest(content: bytes) -> bytes:
    start, end = _checksum_span(content)
    digest = hashlib.sha256(content[:start] + _BLANK)
    digest.update(memoryview(content)[end:])
    return digest.hexdigest().encode()


def _describe_stranger(head: bytes) -> str:
    for name, sign in _OTHER_FORMATS.items():
        if re.search(sign, head):
            return (
                f"this is a model of {name}, which maxmargin can't read. It reads its own files, "
                "LIBSVM's and LIBLINEAR's. Train the model again, or use it in its own program."
            )
    # Our header's length may start with a pickle's first byte too, but its third byte is 0.
    if re.match(rb"\x80[\x02-\x05][^\0]", head) and head[8:9] != b"{":
        return (
            "this is a pickle, which could run code, so it is not opened. If you trust it, "
            "read it with pickle.load and write it again with maxmargin.save."
        )
    return (
        "this is not a maxmargin model file, or its start is damaged. "
        "Make one with `maxmargin train DATA --out MODEL` or maxmargin.save."
    )
