"""Every candidate's score and share, under the user's own names and coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index, Label
from lspray.data.locations import BOX, SPAN, has
from lspray.data.marks import Window, row_ranges
from lspray.metrics.base import Evidence, Predictions
from lspray.models.shares import positive_shares, shares

Columns = dict[str, NDArray[Any]]
NOTHING_HIDDEN = (
    "it scores each example as a whole. Evidence comes from a latent or hidden-chain method, such as uf, with no "
    "summary, on examples that have several candidates or on series with a window"
)


class CandidateTable(NamedTuple):
    """The rows of evidence.csv for one example and class. A model of numbers has no class, so `label` is None."""

    example: str
    label: Label | None
    columns: Columns  # those that differ from one candidate to the next

    @property
    def n_rows(self) -> int:
        return len(self.columns["candidate"])


@dataclass(frozen=True)
class Explanation:
    """What one model says of the `examples` of `data`. Methods take a position among those."""

    data: Dataset
    examples: Index
    predicted: Predictions
    classes: tuple[Any, ...]

    @property
    def evidence(self) -> Evidence:
        assert self.predicted.evidence is not None
        return self.predicted.evidence

    def name(self, i: int) -> str:
        return self.data.names[self.examples[i]] if self.data.names else str(self.examples[i])

    def scores(self, i: int, code: int) -> NDArray[Any]:
        return self.evidence.of(i)[:, code]

    def shares(self, i: int, code: int) -> NDArray[Any]:
        pair = self.evidence.pair
        return shares(self.scores(i, code), *pair) if pair else positive_shares(self.scores(i, code))

    def places(self, i: int) -> Columns:
        return places(self.data, self.examples[i], self.evidence.window)

    def tables(self) -> Iterator[CandidateTable]:
        """Yield the rows of evidence.csv, for one example and class after another."""
        codes = self.evidence.classes
        for i in range(len(self.examples)):
            located = self.places(i)
            for code in codes:
                scores = self.scores(i, code)
                numbers = {
                    "candidate": np.arange(len(scores)),
                    "score": scores,
                    "share": self.shares(i, code).astype(np.float32),
                }
                yield CandidateTable(self.name(i), self.classes[code] if self.classes else None, numbers | located)

    def frame(self) -> Any:
        """Return all the rows of evidence.csv as a pandas DataFrame."""
        import pandas as pd

        tables = list(self.tables())
        sizes = [table.n_rows for table in tables]
        columns = {
            "example": np.array([table.example for table in tables], object).repeat(sizes),
            "class": np.array([table.label for table in tables], object).repeat(sizes),
        }
        for name in tables[0].columns:
            columns[name] = np.concatenate([table.columns[name] for table in tables])
        return pd.DataFrame(columns).infer_objects()


def places(data: Dataset, example: int, window: Window) -> Columns:
    """Return where each candidate of an example is."""
    start, end = data.offsets[example : example + 2]
    located: Any = None if data.locations is None else data.locations[start:end]
    first, stop = row_ranges(end - start, window)
    if has(located, *BOX) and not window:
        return {name: located[name] for name in (*BOX, "file") if has(located, name)}
    if has(located, "time"):
        found = {"start": located["time"][first], "stop": located["time"][stop - 1]}
    elif has(located, *SPAN):
        found = {"start": located["start"][first], "stop": located["stop"][stop - 1]}
    else:
        found = {"start": first, "stop": stop} if window or data.structure == "sequences" else {}
    return found | {name: located[name] for name in ("row", "row_id", "text") if has(located, name) and not window}
