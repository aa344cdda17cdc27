"""Find the leaf that each row reaches in each tree of a forest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import kernel

_TOGETHER = 8  # rows that go down a tree in step, so that the processor overlaps their reads


@kernel(boundscheck=True)  # the trees may come from a damaged file
def walk(
    X: NDArray[np.float64], roots: Any, features: Any, thresholds: NDArray[np.float64], children: Any
) -> NDArray[np.uint32]:
    """Return the leaves, (rows, trees). `roots`, `features` and `children` are uint32.

    A row goes from node k to `children[k, 1]` if its feature is at most the threshold, and otherwise to
    `children[k, 0]`. Both children of a leaf are the leaf itself, so that no step has a branch to guess.
    """
    reached, nodes = np.empty((len(X), len(roots)), np.uint32), np.empty(_TOGETHER, np.uint32)
    for tree in range(len(roots)):
        for first in range(0, len(X), _TOGETHER):
            rows = X[first : first + _TOGETHER]
            for j in range(len(rows)):
                nodes[j] = roots[tree]
            has_moved = True
            while has_moved:
                has_moved = False
                for j in range(len(rows)):
                    node = nodes[j]
                    nodes[j] = children[node, np.uint8(rows[j, features[node]] <= thresholds[node])]
                    has_moved |= nodes[j] != node
            for j in range(len(rows)):
                reached[first + j, tree] = nodes[j]
    return reached


def load() -> None:
    """Compile the kernel or load it, by a walk of no rows."""
    nothing = np.empty(0, np.uint32)
    walk(np.empty((0, 0)), nothing, nothing, np.empty(0), np.empty((0, 2), np.uint32))
