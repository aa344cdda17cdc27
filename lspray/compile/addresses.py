"""Calling a kernel by its address.

numba copies a callee into every kernel above it and optimises it there again, whether or not its branch ever runs.
A decoder that is called by address is compiled once, and only if some example needs it.
"""

from functools import partial
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def by_address(function: Any, result: Any, *arguments: Any) -> Any:
    """`call(address, (arguments…))`, for kernels. `call.address()` compiles `function`, and holds in this process.

    `result` and `arguments` are samples, which give the types.
    """
    if not hasattr(function, "compile"):  # under NUMBA_DISABLE_JIT
        plain: Any = partial(lambda _, given: function(*given))
        plain.address = lambda: 0
        return plain
    signature = numba.typeof(result)(*map(numba.typeof, arguments))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, form = context.call_conv, (signature.return_type, signature.args)
        pointer = builder.inttoptr(values[0], convention.get_function_type(*form).as_pointer())
        status, value = convention.call_function(builder, pointer, *form, cgutils.unpack_tuple(builder, values[1]))
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    @intrinsic
    def call(_: Any, address: Any, given: Any) -> Any:
        return signature.return_type(types.int64, types.Tuple(signature.args)), generate

    def address() -> int:
        function.compile(signature.args)
        compiled = function.overloads[signature.args]
        if compiled.signature != signature:
            raise TypeError(f"{function.__name__} is {compiled.signature}, but would be called as {signature}")
        return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    call.address = address  # type: ignore[attr-defined]
    return call
