"""Where a fit gets its examples from."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeVar

from lspray.data.dataset import Index

Taken = TypeVar("Taken", covariant=True)


class Source(Protocol[Taken]):
    """All that a fit knows of its data, in memory or on disk."""

    @property
    def digest(self) -> str:
        """A hash of all that a fit can see of it."""

    def __len__(self) -> int: ...

    def take(self, chosen: Index) -> Taken:
        """The examples at these indices, which the caller may overwrite."""

    def blocks(self, size: int) -> Iterator[Any]:
        """All rows in their order, at most `size` at a time."""
