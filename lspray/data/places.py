"""Where each example's label is, for messages."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lspray.data.dataset import Index


class Places(Sequence[str]):
    """Each is put into words when it is asked for: for a tall table the words would outweigh the data."""

    def __init__(self, name: Callable[[int], str], numbers: Index) -> None:
        self.name, self.numbers = name, numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, i: Any) -> Any:
        return (
            self.name(int(self.numbers[i])) if isinstance(i, int | np.integer) else Places(self.name, self.numbers[i])
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (list(self),)


def chained(first: Any, second: Any) -> Places:
    return Places(lambda i: first[i] if i < len(first) else second[i - len(first)], np.arange(len(first) + len(second)))
