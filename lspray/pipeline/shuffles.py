"""Held-out examples with one of the user's columns shuffled among them, from which its importance is found.

Each example gets the column of another example, whole: a series gets another's channel, stretched to its own length.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lspray.data.dataset import Index
from lspray.pipeline.examples import Examples

_LEAST_BATCH_ROWS = 2000


class Shuffles(NamedTuple):
    """Shuffle each of the data's `columns`, `rounds` times, among at most `examples` of the held-out examples."""

    columns: int
    rounds: int
    examples: int

    @property
    def copies(self) -> int:
        """How often the examples are predicted: once as they are, and then for each column and round in turn."""
        return 1 + self.columns * self.rounds

    def sample(self, held_out: Index) -> Index:
        """Return the examples that are shuffled. They, and the shuffles, are the same for every method."""
        return np.sort(np.random.default_rng(0).permutation(held_out)[: self.examples])

    def batches(self, examples: Examples, held_out: Index, batch_rows: int) -> Iterator[Examples]:
        """Yield the `copies` of the sample, end to end, about `batch_rows` rows at a time."""
        sample = examples.take(self.sample(held_out))
        sources = [_donor_rows(sample.row_offsets, seed) for seed in range(self.rounds)]
        n_rows = len(sample.rows)
        step = max(1, max(batch_rows, _LEAST_BATCH_ROWS) // n_rows)
        for start in range(0, self.copies, step):
            numbers = range(start, min(start + step, self.copies))
            batch = sample.take(np.tile(np.arange(len(sample)), len(numbers)))
            for place, number in enumerate(numbers):
                if number:
                    column, round_number = divmod(number - 1, self.rounds)
                    # A window or a summary repeats the data's columns, in their order.
                    features = slice(column, None, self.columns)
                    rows = slice(place * n_rows, (place + 1) * n_rows)
                    batch.rows[rows, features] = sample.rows[:, features][sources[round_number]]
            yield batch


def _donor_rows(offsets: Index, seed: int) -> Index:
    """Return for each row the one at the same relative place in another example. No example is its own donor."""
    sizes = np.diff(offsets)
    order = np.random.default_rng([1, seed]).permutation(len(sizes))
    donor = np.empty_like(order)
    donor[order] = np.roll(order, 1)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    place = np.arange(offsets[-1]) - offsets[owner]
    return offsets[donor[owner]] + place * sizes[donor[owner]] // sizes[owner]
