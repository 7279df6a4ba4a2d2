"""Turns a `Stored` model into JSON and named arrays, and back. Only listed kinds are read.

Whatever JSON lacks becomes an object with one key, its tag, as in `{"float": "inf"}`.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse

from maxmargin._arrays import canonical_csr
from maxmargin._formats.kinds import KINDS, VALUES, check_object, check_whole
from maxmargin._formats.stored import Stored
from maxmargin._types import Array

# Of an object's kind, parameters and stored state. It returns the state as it is stored today.
Migration = Callable[[str, dict[str, Any], dict[str, Any]], dict[str, Any]]
_LONGEST_IN_HEADER = 2**16


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}

    def object(self, model: Any, name: str = "") -> Any:
        if not isinstance(model, Stored):
            raise TypeError(
                f"A model file holds data only, so it can't hold {model!r}. "
                f"It can hold {', '.join(KINDS)}. Use pickle for other objects."
            )
        return {
            "object": {
                "kind": model.kind,
                "parameters": self._fields(model.parameters, name),
                "state": self._fields(model.state, name),
            }
        }

    def _fields(self, values: dict[str, Any], name: str) -> dict[str, Any]:
        prefix = f"{name}." if name else ""
        return {key: self._field(value, prefix + key) for key, value in values.items()}

    def _field(self, value: Any, name: str) -> Any:
        """safetensors limits its header, so a long value, such as a vocabulary, goes outside."""
        encoded = self._value(value, name)
        if len(text := json.dumps(encoded)) <= _LONGEST_IN_HEADER:
            return encoded
        self.arrays[name := f"{name}.json"] = np.frombuffer(text.encode(), np.uint8)
        return {"json": name}

    def _value(self, value: Any, name: str) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.random.RandomState | np.random.Generator | Iterator):
            return None  # Its state has moved on since the fit, so it couldn't repeat that.
        if name.endswith("cv") and hasattr(value, "split"):
            return getattr(value, "n_splits", None)  # A splitter is code, but this is data.
        if isinstance(value, list | tuple):
            items = [self._value(item, f"{name}.{k}") for k, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            return {"dict": self._value([list(pair) for pair in value.items()], name)}
        if isinstance(value, np.ndarray):
            return self._array(value, name)
        if scipy.sparse.issparse(value):
            return {
                "csr": self._value([value.data, value.indices, value.indptr, value.shape], name)
            }
        if VALUES.get(type(value).__name__) is type(value):
            parts = {field.name: getattr(value, field.name) for field in fields(value)}
            return {"value": {"kind": type(value).__name__, "fields": self._fields(parts, name)}}
        if isinstance(value, range) or hasattr(value, "to_list"):  # as pandas' and Polars' columns
            return self._value(list(value), name)
        return self.object(value, name)

    def _array(self, array: Array, name: str) -> Any:
        if array.dtype.names:
            return {
                "records": {
                    key: self._array(array[key], f"{name}.{key}") for key in array.dtype.names
                }
            }
        if array.dtype.kind in "mM":
            return {"times": [array.dtype.str, self._array(array.view(np.int64), name)]}
        if array.dtype.kind in "OSU":
            items = np.char.decode(array, "latin-1") if array.dtype.kind == "S" else array
            self.arrays[name] = np.frombuffer(json.dumps(items.tolist()).encode(), np.uint8)
            return {"texts": [array.dtype.kind, name]}
        if array.flags.fnc:  # The order of a product's sums, and so its last bits, depend on this.
            return {"transposed": self._array(array.T, name)}
        self.arrays[name] = np.ascontiguousarray(array)
        return {"array": name}


class Decoder:
    def __init__(self, arrays: Mapping[str, Array], migrate: Migration | None = None) -> None:
        self._arrays, self._migrate = dict(arrays), migrate

    def model(self, encoded: Any) -> Stored:
        model = self._object(encoded["object"])
        check_whole(model)
        return model

    def _object(self, encoded: dict[str, Any]) -> Stored:
        _known(KINDS, kind := encoded["kind"])
        parameters, state = self._fields(encoded["parameters"]), self._fields(encoded["state"])
        if self._migrate is not None:
            state = self._migrate(kind, parameters, state)
        stored = Stored(kind, parameters, state)
        check_object(stored)
        return stored

    def _fields(self, encoded: dict[str, Any]) -> dict[str, Any]:
        return {key: self._value(value) for key, value in encoded.items()}

    def _value(self, encoded: Any) -> Any:
        if isinstance(encoded, list):
            return [self._value(item) for item in encoded]
        if not isinstance(encoded, dict):
            return encoded
        ((tag, content),) = encoded.items()
        match tag:
            case "float":
                return float(content)
            case "tuple":
                return tuple(self._value(content))
            case "dict":
                return dict(self._value(content))
            case "array":  # Each is used once, so a small file can't unfold into a large model.
                return self._arrays.pop(content)
            case "transposed":
                return self._value(content).T
            case "times" if np.dtype(content[0]).kind in "mM":
                return self._value(content[1]).view(content[0])
            case "texts":
                return _texts(content[0], json.loads(self._arrays.pop(content[1]).tobytes()))
            case "json":
                return self._value(json.loads(self._arrays.pop(content).tobytes()))
            case "records":
                return _records({key: self._value(column) for key, column in content.items()})
            case "csr":
                return _csr(*self._value(content))
            case "value":
                return _known(VALUES, content["kind"])(**self._fields(content["fields"]))
            case "object":
                return self._object(content)
        raise ValueError(f"unknown tag {tag!r}")


def _known(kinds: Mapping[str, Any], name: str) -> Any:
    if name not in kinds:
        raise ValueError(f"{name!r} is unknown here; a newer maxmargin may know it")
    return kinds[name]


def _texts(kind: str, items: list[str]) -> Array:
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise TypeError("a list of texts holds something else")
    lengths = [len(item) for item in items]
    # NumPy pads each text to the longest, which one long text among many would make enormous.
    if kind == "O" or len(items) * max(lengths, default=0) > 64 * sum(lengths) + 2**16:
        return np.array(items, dtype=object)
    texts = np.array(items, dtype=str)
    return np.char.encode(texts, "latin-1") if kind == "S" else texts


def _records(columns: dict[str, Array]) -> Array:
    (length,) = {len(column) for column in columns.values()}
    records = np.empty(length, [(key, column.dtype) for key, column in columns.items()])
    for key, column in columns.items():
        records[key] = column
    return records


def _csr(values: Array, columns: Array, starts: Array, shape: tuple[int, int]) -> Any:
    return canonical_csr(scipy.sparse.csr_matrix((values, columns, starts), shape=shape))
