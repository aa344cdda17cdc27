"""Where a data set's rows are: in memory, or in their files.

Every `Source` has a `shape`, and gives a slice of its rows as a table in memory. Code that visits all rows through
`blocks.in_blocks` therefore serves both.
"""

from abc import ABC, abstractmethod
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


class DiskSource(ABC):
    """Rows that stay in their files. It stands where an (R, D) array would, and is cheap to send to a worker."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of features."""

    @property
    @abstractmethod
    def key(self) -> str:
        """A name that depends on the rows' content alone."""

    @abstractmethod
    def __getitem__(self, chosen: slice | NDArray[np.bool_]) -> "NDArray[np.float32] | DiskSource":
        """Read a slice into memory. A mask must keep or drop whole examples, and leaves the rows on disk."""

    @abstractmethod
    def mapped(self) -> NDArray[np.floating]:
        """Return all rows, read-only and shared with the other processes of this machine."""

    @abstractmethod
    def followed_by(self, other: Self) -> Self:
        """Return these rows and then the other's."""

    @abstractmethod
    def loaded_if_small(self) -> "NDArray[np.float32] | DiskSource":
        """Return the rows as an array, if they are few enough to be held in memory."""

    @abstractmethod
    def example_hashes(self, offsets: NDArray[np.int64]) -> NDArray[np.uint64]:
        """Return what `leaks.example_hashes` would give for the examples that start at `offsets`."""


Source: TypeAlias = NDArray[np.float32] | sparse.csr_matrix | DiskSource
