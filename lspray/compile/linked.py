"""Compile a function that only kernels call no further than to LLVM IR.

numba optimises each function and makes machine code of it, and then does so again inside every caller, at every depth.
Leaving that to the outermost kernel halves the time to compile, and gives the same code.
"""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload_method, register_jitable


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Left to the caller."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no variable to hold the address of the function's Python environment."""
        return SimpleNamespace(set_env=lambda name, env: None) if self._finalized else self._codegen


class _Compiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Library(self.state.targetctx.codegen(), "linked")


LINKED: dict[str, Any] = {
    "pipeline_class": _Compiler,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "_nrt": False,
}
"""Options of `numba.njit` for such a function. It allocates nothing, and is cached as a part of its callers."""

python_or_linked = register_jitable(**LINKED)
"""Decorates such a function that stays plain Python when Python calls it."""


def compile_method(declared: Callable[..., Any], allocates: bool) -> None:
    """Let kernels call, on any named tuple, its own method that has the name and the arguments of `declared`.

    Passing compiled functions as arguments would do the same, but numba cannot cache that on disk.
    """

    @wraps(declared)  # numba binds the arguments by this signature
    def select(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, declared.__name__, None)

    options: dict[str, Any] = {"strict": False, "jit_options": {"error_model": "numpy"} if allocates else LINKED}
    overload_method(types.BaseNamedTuple, declared.__name__, **options)(select)
