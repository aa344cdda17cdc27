"""Reading float16, which numba's arrays cannot hold: a kernel takes the same bytes as uint16."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload


def from_half(bits: Any) -> Any:
    """The float32 value of these 16 bits."""
    return np.float32(np.uint16(bits).view(np.float16))


@intrinsic
def _extend(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(builder.bitcast(values[0], ir.HalfType()), ir.FloatType())

    return types.float32(types.uint16), generate


@overload(from_half, inline="always")
def _overload(bits: Any) -> Any:
    def compiled(bits: Any) -> Any:
        return _extend(bits)  # type: ignore[call-arg]

    return compiled
