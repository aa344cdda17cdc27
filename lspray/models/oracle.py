"""What the hinge learners need of a model.

At ε_y = 0, example i's loss is a convex function of its own scores θ = A_i w, such as its node and edge scores. A
tangent plane is a vector μ in that space. It is mostly zeros, however many features there are.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, TypeVar

import numpy as np
from numba import types
from numba.extending import overload_method
from numpy.typing import NDArray

from lspray.models.base import Problem, Vector
from lspray.models.setting import Setting

F = TypeVar("F", bound=Callable[..., Any])


class Oracle(Protocol):
    """A named tuple of arrays with these methods is compiled into the learners' loops. Anything else runs as Python."""

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def shares(self) -> Vector:
        """(n,) each example's weight in the risk."""

    @property
    def widths(self) -> NDArray[np.int64]:
        """(n,) the length of each example's θ and μ."""

    def scores(self, i: int, w: Vector, theta: Vector) -> None:
        """theta[:] = A_i w."""

    def plane(self, i: int, theta: Vector, mu: Vector) -> float:
        """The loss at `theta`, never negative. Writes a subgradient into `mu`, which arrives as zeros."""

    def push(self, i: int, mu: Vector, scale: float, out: Vector) -> None:
        """out += scale·A_iᵀ mu."""

    def norm(self, i: int, mu: Vector) -> float:
        """‖A_iᵀ mu‖²."""


class HingeProblem(Problem, Protocol):
    def oracle(self, setting: Setting, anchor: Vector) -> Oracle:
        """CCCP's bound at ε_y = 0, which is the risk itself when nothing is hidden."""


def loop_for(oracle: Oracle, loop: F) -> F:
    """The kernel `loop`, or its Python source if `oracle` cannot be compiled."""
    return loop if isinstance(oracle, tuple) else getattr(loop, "py_func", loop)


def _compile_method(name: str) -> None:
    # Passing compiled functions as arguments would do the same, but numba cannot cache that on disk.
    @wraps(getattr(Oracle, name))  # numba binds the arguments by this signature
    def select(self: Any, *args: Any) -> Any:
        return getattr(self.instance_class, name, None)

    options: dict[str, Any] = {"strict": False, "jit_options": {"error_model": "numpy"}}
    overload_method(types.BaseNamedTuple, name, **options)(select)


for _name in ("scores", "plane", "push", "norm"):
    _compile_method(_name)
