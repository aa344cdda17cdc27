"""Every candidate's score and share, under the user's own names and coordinates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index
from lspray.data.locations import BOX, SPAN, has
from lspray.data.marks import Window, row_ranges
from lspray.metrics.base import Evidence, Predictions
from lspray.models.shares import positive_shares, shares

Columns = dict[str, NDArray[Any]]
NOTHING_HIDDEN = (
    "it scores each example as a whole. Evidence comes from a latent or hidden-chain method, such as uf, with no "
    "summary, on examples that have several candidates or on series with a window"
)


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

    def tables(self) -> Iterator[Columns]:
        """Yield the columns of evidence.csv, for one example and class after another."""
        for i in range(len(self.examples)):
            located = self.places(i)
            for code in self.evidence.classes:
                scores = self.scores(i, code)
                named = {"example": self.name(i), "class": self.classes[code] if self.classes else None}
                columns = {key: np.full(len(scores), value, object) for key, value in named.items()}
                numbers = {"score": scores, "share": self.shares(i, code).astype(np.float32)}
                yield columns | {"candidate": np.arange(len(scores))} | numbers | located

    def frame(self) -> Any:
        import pandas as pd

        tables = list(self.tables())
        return pd.DataFrame(
            {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
        ).infer_objects()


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
