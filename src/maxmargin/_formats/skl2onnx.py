"""Lends our graphs to skl2onnx, as its converters for our classes."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx.common.data_types import (
    DoubleTensorType,
    TensorType,
    _guess_type_proto,
    guess_proto_type,
)

from maxmargin._data.columns import feature_names
from maxmargin._data.encoder import TableEncoder, columns_of
from maxmargin._estimators.machine import SupportVectorMachine
from maxmargin._formats.estimators import CLASSES
from maxmargin._formats.onnx import answer
from maxmargin._formats.onnx_graph import Graph, TensorProto
from maxmargin._formats.onnx_tables import encoded
from maxmargin._formats.parts import Parts


class _Inner(Graph):
    """A graph whose inputs are the outputs of skl2onnx's earlier steps."""

    def __init__(self, inputs: list[Any]) -> None:
        is_double = any(isinstance(own.type, DoubleTensorType) for own in inputs)
        super().__init__((), np.float64 if is_double else np.float32)
        self._given = {own.raw_name: own for own in inputs}

    def input(self, name: str, kind: int, width: int) -> str:
        given = self._given.get(name)
        is_text = kind == TensorProto.STRING
        if given is None or (guess_proto_type(given.type) == TensorProto.STRING) != is_text:
            what = "text" if is_text else "numbers"
            raise ValueError(f'TableEncoder needs an input named "{name}" that holds {what}.')
        return given.onnx_name if is_text else self("Cast", given.onnx_name, to=kind)


def _built(step: Any, inputs: list[Any]) -> Graph:
    graph = _Inner(inputs)
    if isinstance(step, TableEncoder):
        columns = columns_of(step)
        graph.output("features", encoded(graph, columns), graph.real, len(feature_names(columns)))
    else:
        X = graph(
            "Concat", *(graph("Cast", own.onnx_name, to=graph.real) for own in inputs), axis=1
        )
        answer(graph, Parts.of(step, "onnx", graph.dtype), X)
    return graph


def _types(graph: Graph) -> list[TensorType]:
    kinds = (output.type.tensor_type for output in graph.outputs)
    return [
        _guess_type_proto(t.elem_type, [d.dim_value or None for d in t.shape.dim]) for t in kinds
    ]


def _parse(scope: Any, step: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    operator, graph = scope.declare_local_operator(_alias(type(step)), step), _built(step, inputs)
    operator.inputs = inputs
    for output, kind in zip(graph.outputs, _types(graph), strict=True):
        operator.outputs.append(scope.declare_local_variable(output.name, kind))
    return list(operator.outputs)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    graph = _built(operator.raw_operator, list(operator.inputs))
    if container.target_opset < graph.opset:
        raise ValueError(f"This model needs a target_opset of at least {graph.opset}.")
    names = {
        own.name: given.onnx_name
        for own, given in zip(graph.outputs, operator.outputs, strict=True)
    }
    for constant in graph.constants:
        values = numpy_helper.to_array(constant)
        names[constant.name] = name = scope.get_unique_variable_name("constant")
        container.add_initializer(name, constant.data_type, list(values.shape), values.ravel())
    for node in graph.nodes:
        names |= {
            own: scope.get_unique_variable_name("value") for own in node.output if own not in names
        }
        container.add_node(
            node.op_type, *([names.get(own, own) for own in s] for s in (node.input, node.output)),
            op_domain=node.domain, op_version=3 if node.domain else graph.opset,
            name=scope.get_unique_operator_name(node.name or node.op_type),
            **{own.name: helper.get_attribute_value(own) for own in node.attribute},
        )  # fmt: skip


def _alias(kind: type) -> str:
    return f"Maxmargin{kind.__name__}"


def register() -> None:
    for kind in CLASSES.values():
        if issubclass(kind, SupportVectorMachine | TableEncoder):
            # The parser has set the outputs' shapes. People pass `zipmap` by habit.
            update_registered_converter(
                kind,
                _alias(kind),
                lambda _: None,
                _convert,
                parser=_parse,
                options={"zipmap": [False]},
            )
