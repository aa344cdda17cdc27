"""The rows of bags that are still in their files: a description that is cheap to hold and to send."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data.bags import store
from lspray.data.bags.files import open_bag
from lspray.data.readers.folders import Located
from lspray.data.sources import DiskSource
from lspray.errors import InputError, RunError
from lspray.support.files import digest

IN_MEMORY = 1 << 24  # fewer values than this are simply loaded


class StoredBag(NamedTuple):
    """A file, and the first fields of its `Entry`."""

    file: Located
    content: str
    size: int
    width: int
    dtype: str
    example: int

    def blocks(self) -> Iterator[NDArray[Any]]:
        """Raises, after the last block at the latest, if the file is no longer what it was."""
        try:
            with open_bag(self.file.location) as bag:
                content, trusted = bag.start_hash(), self.file.is_unchanged()
                alike = tuple(bag.shape) == (self.size, self.width)
                for block in bag.blocks() if alike else ():
                    if not trusted:
                        content.update(block.data)
                    yield block
        except InputError as error:
            raise RunError(
                f"{error}. Every node reads the files itself: give 'root' as a shared folder or a URL"
            ) from None
        if not alike or not (self.file.is_unchanged() if trusted else content.hexdigest().startswith(self.content)):
            raise RunError(f"{self.file.name} is not what it was when it was checked; run the command again")


@dataclass(frozen=True, eq=False)
class StoredRows(DiskSource):
    """Stands where an (R, D) array would. A slice of it is read as float32; `mapped` gives the whole.

    Rows that are `reused` are converted for the cache when they are loaded, and not read from their files again.
    """

    bags: tuple[StoredBag, ...]
    reused: bool = True

    def __len__(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        return np.cumsum([0, *(bag.size for bag in self.bags)], dtype=np.int64)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.bags[0].width

    @property
    def size(self) -> int:
        return len(self) * self.bags[0].width

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.result_type(*{bag.dtype for bag in self.bags})

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @cached_property
    def key(self) -> str:
        return f"{digest([bag.content for bag in self.bags])}.rows"

    @property
    def is_cached(self) -> bool:
        return store.has(self.key, self.nbytes)

    def __getitem__(self, chosen: Any) -> Any:
        """A mask must keep or drop whole files, and gives `StoredRows` again."""
        if isinstance(chosen, np.ndarray) and chosen.dtype == bool:
            return replace(self, bags=tuple(self.bags[i] for i in np.flatnonzero(chosen[self.offsets[:-1]])))
        if not isinstance(chosen, slice) or chosen.step or self.is_cached:
            return self.mapped()[chosen].astype(np.float32)
        start, stop, _ = chosen.indices(len(self))
        first, last = np.searchsorted(self.offsets, start, "right") - 1, np.searchsorted(self.offsets, stop)
        rows, row = np.empty((self.offsets[last] - self.offsets[first], self.shape[1]), np.float32), 0
        for block in (block for bag in self.bags[first:last] for block in bag.blocks()):
            rows[row : (row := row + len(block))] = block
        return rows[start - self.offsets[first] : stop - self.offsets[first]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.mapped(), dtype, copy=copy)

    def followed_by(self, other: "StoredRows") -> "StoredRows":
        return replace(self, bags=self.bags + other.bags)

    def loaded_if_small(self) -> Any:
        if self.size >= IN_MEMORY:
            return self
        if self.reused and store.is_writable():
            return self.mapped().astype(np.float32)
        return self[:]

    def mapped(self) -> NDArray[Any]:
        """All rows, read-only and shared with the node's other processes. The first call on a node fetches them."""

        def write(file: IO[bytes]) -> None:
            def convert(i: int) -> None:
                position = int(self.offsets[i]) * self.shape[1] * self.dtype.itemsize
                for block in self.bags[i].blocks():
                    rest = block.astype(self.dtype, copy=False).data.cast("B")
                    while rest:
                        written = os.pwrite(file.fileno(), rest, position)
                        rest, position = rest[written:], position + written

            with ThreadPoolExecutor(store.READERS) as threads:
                list(threads.map(convert, range(len(self.bags))))

        return store.mapped(self.key, self.shape, self.dtype, write)

    def example_hashes(self, offsets: NDArray[np.int64]) -> NDArray[np.uint64]:
        """`offsets` are those of the examples, each of which is one or more whole files."""
        each = np.array([bag.example for bag in self.bags], np.uint64)
        return np.add.reduceat(each, np.searchsorted(self.offsets, offsets[:-1]))
