"""Lets the threads of a team share out a loop's turns, with no return to Python between them."""

from typing import Any

from numba import types
from numba.extending import intrinsic


@intrinsic
def take(_: Any, tickets: Any) -> Any:
    """Return `tickets[0]`, an int64, and raise it by one, atomically."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = context.make_array(tickets)(context, builder, values[0])
        return builder.atomic_rmw(
            "add", memory.data, context.get_constant(types.int64, 1), "monotonic"
        )

    return types.int64(tickets), generate
