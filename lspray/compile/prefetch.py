"""Asking the processor, from a kernel, for memory that will soon be read."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

_READ, _SECOND_CACHE, _DATA = map(ir.IntType(32), (0, 2, 1))


def prefetch(array: Any, index: int) -> None:
    """A hint, which changes no result. `index` may lie outside the array."""


@type_callable(prefetch)
def _typer(context: Any) -> Any:
    return lambda array, index: types.none


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    arguments = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t), _READ, _SECOND_CACHE, _DATA
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
    return context.get_dummy_value()
