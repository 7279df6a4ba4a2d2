"""Builds an ONNX graph a node at a time."""

from typing import Any

import numpy as np

try:
    from onnx import TensorProto, compose, helper, numpy_helper
except ImportError:
    raise ImportError(
        "Exporting to ONNX needs the package onnx: install maxmargin's extra [onnx]."
    ) from None

import maxmargin
from maxmargin._formats.symbols import Symbol, rounded

__all__ = ["Graph", "TensorProto", "helper"]


class Graph:
    """Collects nodes. An operand is the name of a value, or else a constant."""

    def __init__(self, output_names: tuple[str, ...], dtype: Any = np.float64) -> None:
        self.dtype = np.dtype(dtype)
        self.real = helper.np_dtype_to_tensor_dtype(self.dtype)
        self._output_names = output_names
        self._takes_text_apart = False
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []

    def input(self, name: str, kind: int, width: int) -> str:
        name += "_in" * (name in self._output_names)
        self.inputs.append(helper.make_tensor_value_info(name, kind, ["n", width]))
        return name

    def output(self, name: str, value: str, kind: int, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, kind, ["n", *shape]))

    def __call__(self, operator: str, *operands: Any, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in operands]
        self.nodes.append(helper.make_node(operator, names, [f"/{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def symbol(self, value: str) -> Symbol:
        def write(operator: str, *operands: Any) -> str:
            result = self(operator, *operands)
            return (
                self("Cast", result, to=self.real) if operator in ("Equal", "Greater") else result
            )

        return Symbol(value, write)

    def pieces(self, texts: str, delimiter: str) -> tuple[str, str]:
        """Return what comes before the delimiter in each text, and what comes after it."""
        self._takes_text_apart, name = True, f"/{len(self.nodes)}"
        ended = self("StringConcat", texts, np.array([delimiter], object))
        node = helper.make_node(
            "StringSplit", [ended], [f"{name}a", f"{name}n"], delimiter=delimiter
        )
        self.nodes.append(node)
        return self("Gather", f"{name}a", 0, axis=2), self("Gather", f"{name}a", 1, axis=2)

    def fullmatch(self, texts: str, pattern: str) -> str:
        self._takes_text_apart = True
        return self("RegexFullMatch", texts, pattern=pattern)

    def unless(self, is_wrong: str, values: str, reason: str) -> str:
        """Return the values. ONNX can't raise, but a node that reads out of range is named."""
        zeros = self("Gather", [0.0], self("Cast", is_wrong, to=TensorProto.INT64), name=reason)
        return self("Add", values, zeros)

    def row_maxima(self, values: str) -> str:
        """ReduceMax takes its axes differently in our two versions of the standard."""
        return self("GatherElements", values, self("ArgMax", values, axis=1), axis=1)

    @property
    def opset(self) -> int:
        """Only a graph that parses text needs the newer standard, and so a newer runtime."""
        return 20 if self._takes_text_apart else 17

    def include(self, other: Any, X: str) -> str:
        """Run another graph of one input and one output."""
        own = compose.add_prefix_graph(other, f"/{len(self.nodes)}/")
        self.nodes += [helper.make_node("Identity", [X], [own.input[0].name]), *own.node]
        self.constants += own.initializer
        return self("Cast", own.output[0].name, to=self.real)

    def to_bytes(self) -> bytes:
        opset, ir_version = self.opset, 9 if self._takes_text_apart else 8
        return helper.make_model(
            helper.make_graph(self.nodes, "maxmargin", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)],
            ir_version=ir_version, producer_name="maxmargin",
            producer_version=maxmargin.__version__,
        ).SerializeToString()  # fmt: skip

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = rounded(array, self.dtype) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"/c{len(self.constants)}"))
        return self.constants[-1].name
