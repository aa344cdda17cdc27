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
    """Shuffle each column `rounds` times, among at most `examples` of the held-out examples.

    The columns are the data's `features`, which is 0 if those are not to be shuffled, and then its `covariates`.
    """

    features: int
    covariates: int
    rounds: int
    examples: int

    @property
    def copies(self) -> int:
        """How often the examples are predicted: once as they are, and then for each column and round in turn."""
        return 1 + (self.features + self.covariates) * self.rounds

    def sample(self, held_out: Index) -> Index:
        """Return the examples that are shuffled. They, and the shuffles, are the same for every method."""
        return np.sort(np.random.default_rng(0).permutation(held_out)[: self.examples])

    def batches(
        self, examples: Examples, held_out: Index, batch_rows: int, covariates_only: bool = False
    ) -> Iterator[Examples]:
        """Yield the `copies` of the sample, end to end, about `batch_rows` rows at a time.

        With `covariates_only`, the examples are a table of the covariates, which no feature has a part in.
        """
        sample = examples.take(self.sample(held_out))
        step = max(1, max(batch_rows, _LEAST_BATCH_ROWS) // len(sample.rows))
        for start in range(0, self.copies, step):
            numbers = range(start, min(start + step, self.copies))
            batch = sample.take(np.tile(np.arange(len(sample)), len(numbers)))
            for place, number in enumerate(numbers):
                if number == 0:
                    continue
                column, seed = divmod(number - 1, self.rounds)
                if column >= self.features:
                    source, target = (sample, batch) if covariates_only else (sample.covariates, batch.covariates)
                    assert source is not None and target is not None
                    _shuffle(source, target, place, column - self.features, seed)
                elif not covariates_only:
                    # A window or a summary repeats the data's columns, in their order.
                    _shuffle(sample, batch, place, slice(column, None, self.features), seed)
            yield batch


def _shuffle(sample: Examples, batch: Examples, place: int, columns: int | slice, seed: int) -> None:
    """Overwrite these columns in the copy of the sample that is at `place` in the batch."""
    rows = slice(place * len(sample.rows), (place + 1) * len(sample.rows))
    batch.rows[rows, columns] = sample.rows[:, columns][_donor_rows(sample.row_offsets, seed)]


def _donor_rows(offsets: Index, seed: int) -> Index:
    """Return for each row the one at the same relative place in another example. No example is its own donor."""
    sizes = np.diff(offsets)
    order = np.random.default_rng([1, seed]).permutation(len(sizes))
    donor = np.empty_like(order)
    donor[order] = np.roll(order, 1)
    owner = np.repeat(np.arange(len(sizes)), sizes)
    place = np.arange(offsets[-1]) - offsets[owner]
    return offsets[donor[owner]] + place * sizes[donor[owner]] // sizes[owner]
