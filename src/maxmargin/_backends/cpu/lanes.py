"""Runs of numbers that stay in vector registers, for loops that a compiler can't arrange by itself.

Lanes fill about eight registers, which is enough independent work to hide the latency of each
operation. Arithmetic works lane by lane, and a number stands for lanes that all hold it.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from maxmargin._backends.cpu.target import VECTOR_BYTES

BYTES = VECTOR_BYTES
# For rows that are seldom longer.
SHORT_BYTES = 256
REGISTER_BYTES = BYTES // 8

Lanes: TypeAlias = Any


class _LanesType(types.Type):
    def __init__(self, dtype: Any, n_bytes: int) -> None:
        super().__init__(f"Lanes({dtype}, {n_bytes})")
        self.dtype, self.count = dtype, 8 * n_bytes // dtype.bitwidth
        floats = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        self.vector = ir.VectorType(floats.get(dtype, ir.IntType(dtype.bitwidth)), self.count)
        self.suffix = f"v{self.count}f{dtype.bitwidth}"


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, kind.vector)


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def _spread(builder: Any, value: Any, count: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), count)(None))


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, kind: _LanesType
) -> Any:
    assert array_type.layout == "C"
    assert array_type.dtype == kind.dtype
    memory = context.make_array(array_type)(context, builder, array)
    if config.BOUNDSCHECK:
        last = builder.add(offset, offset.type(kind.count - 1))
        cgutils.do_boundscheck(context, builder, last, memory.nitems)
    return builder.bitcast(builder.gep(memory.data, [offset]), kind.vector.as_pointer())


@intrinsic
def use_widest_registers(_: Any) -> Any:
    """On Intel's AVX-512, LLVM uses half of each register unless the calling loop says this."""

    def generate(context: Any, builder: Any, *_: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return types.none(), generate


def _loader(n_bytes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        """Read lanes from a C-ordered array, as if it were flat."""
        kind = _LanesType(array.dtype, n_bytes)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(
                _address(context, builder, array, values[0], values[1], kind), align=1
            )

        return kind(array, types.intp), generate

    return load


load, load_short, load_register = map(_loader, (BYTES, SHORT_BYTES, REGISTER_BYTES))


def _filler(n_bytes: int) -> Any:
    @intrinsic
    def lanes_of(_: Any, value: Any) -> Any:
        kind = _LanesType(value, n_bytes)
        return kind(value), lambda _, builder, __, values: _spread(builder, values[0], kind.count)

    return lanes_of


lanes_of, short_lanes_of = _filler(BYTES), _filler(SHORT_BYTES)


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], lanes)
        builder.store(values[2], address, align=1)
        return context.get_dummy_value()

    return types.none(array, types.intp, lanes), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        element, name = lanes.vector.element, f"llvm.vector.reduce.fadd.{lanes.suffix}"
        return _call(builder, name, element, element(-0.0), values[0], fastmath=("reassoc",))

    return lanes.dtype(lanes), generate


@intrinsic
def times_two_to_the(_: Any, lanes: Any, powers: Any) -> Any:
    """Add the lowest bits of each of `powers` to the exponent of each lane."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        integer = ir.IntType(lanes.dtype.bitwidth)
        bits, added = (builder.bitcast(v, ir.VectorType(integer, lanes.count)) for v in values)
        n_fraction_bits = _spread(builder, integer(23 if integer.width == 32 else 52), lanes.count)
        return builder.bitcast(builder.add(bits, builder.shl(added, n_fraction_bits)), lanes.vector)

    return lanes(lanes, lanes), generate


def _lane_by_lane(python: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Make a Python function of two arguments work where either is lanes."""

    def result_type(left: Any, right: Any) -> _LanesType | None:
        return next((kind for kind in (left, right) if isinstance(kind, _LanesType)), None)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        operands = (
            value
            if own == kind
            else _spread(builder, context.cast(builder, value, own, kind.dtype), kind.count)
            for value, own in zip(values, signature.args, strict=True)
        )
        return emit(builder, *operands)

    # An `overload` would compile a function of its own for each pair of types.
    type_callable(python)(lambda context: result_type)
    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(python, *pair)(generate)


def at_least(lanes: Lanes, low: Lanes | float) -> Lanes:
    raise NotImplementedError


def at_most(lanes: Lanes, high: Lanes | float) -> Lanes:
    raise NotImplementedError


_FUSE = ("contract",)
_lane_by_lane(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_lane_by_lane(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_lane_by_lane(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_lane_by_lane(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_lane_by_lane(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_lane_by_lane(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
# These are for integers, and the others for floats.
_lane_by_lane(operator.and_, ir.IRBuilder.and_)
_lane_by_lane(operator.or_, ir.IRBuilder.or_)
_lane_by_lane(operator.xor, ir.IRBuilder.xor)
_lane_by_lane(operator.lshift, ir.IRBuilder.shl)
_lane_by_lane(operator.rshift, ir.IRBuilder.lshr)
