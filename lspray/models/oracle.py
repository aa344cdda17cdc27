"""What the hinge learners need of a model.

At ε_y = 0, example i's loss is a convex function of its own scores θ = A_i w, such as its node and edge scores. A
tangent plane is a vector μ in that space. It is mostly zeros, however many features there are.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from lspray.compile.linked import compile_method
from lspray.models.base import Problem, Vector
from lspray.models.setting import Setting

F = TypeVar("F", bound=Callable[..., Any])


class Oracle(Protocol):
    """A named tuple of arrays with these methods is compiled into the learners' loops. Anything else runs as Python."""

    @property
    def size(self) -> int:
        """The number of weights."""

    @property
    def loss_weights(self) -> Vector:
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
    """A `Problem` whose bound at ε_y = 0 is Σ_i ω_i·loss_i(A_i w), with each loss a maximum of planes."""

    def oracle(self, setting: Setting, anchor: Vector) -> Oracle:
        """CCCP's bound at ε_y = 0, which is the risk itself when nothing is hidden."""


def loop_for(oracle: Oracle, loop: F) -> F:
    """The kernel `loop`, or its Python source if `oracle` cannot be compiled."""
    return loop if isinstance(oracle, tuple) else getattr(loop, "py_func", loop)


for _method in Oracle.scores, Oracle.plane, Oracle.push, Oracle.norm:
    compile_method(_method, allocates=True)
