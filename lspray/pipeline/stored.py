"""Examples whose rows are on disk. What travels to a worker is the list of files; each node maps its own cache."""

from dataclasses import replace
from typing import IO, Any

import numpy as np

from lspray.data import limits
from lspray.data.bags import store
from lspray.data.blocks import part
from lspray.data.dataset import Dataset
from lspray.models.inputs import Candidates
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.kinds import KINDS
from lspray.pipeline.kinds.parameters import BadKey
from lspray.pipeline.recipe import Recipe
from lspray.support.files import digest

_latest: dict[tuple[object, ...], Any] = {}  # mapping anew for each task would fault every page in again


class StoredExamples(Examples):
    """A `Source` on disk. `X` holds the node's one read-only copy, as float32 or float16; `take` copies as float32."""

    data: Dataset
    view: View

    def __init__(self, data: Dataset, view: View) -> None:
        bare = Dataset(data.structure, data.rows, data.offsets, None, data.classes)
        vars(self).update(data=bare, view=view, labels=data.labels, per_row=False, digest=data.digest)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def X(self) -> Any:
        key = store.folder(), self.digest, self.view
        if key not in _latest:
            _latest.clear()
            _latest[key] = self._container()
        return _latest[key]

    def fetch(self) -> None:
        self.X  # noqa: B018

    def _container(self) -> Any:
        container, rows = KINDS[self.view.kind].container, self.data.rows
        mapped = replace(self.data, rows=rows.mapped())
        if not self.view.summary:
            return container(mapped, self.view)

        def summary(i: int) -> Any:
            bag = part(mapped, i, i + 1)
            return container(replace(bag, rows=bag.rows.astype(np.float32, copy=False)), self.view)

        def write(file: IO[bytes]) -> None:
            file.writelines(_table(summary(i)).tobytes() for i in range(len(self)))

        key, first = digest([rows.key, self.data.offsets.tolist(), self.view.summary]), summary(0)
        table = store.mapped(f"{key}.summary", (len(self), _table(first).shape[1]), np.float32, write)
        return Candidates.listed(table, np.arange(len(table) + 1)) if isinstance(first, Candidates) else table


def check_size(recipe: Recipe, data: Dataset) -> None:
    """Refuse a fit that would copy more rows from disk than a data set in memory may have."""
    if not (data.on_disk and recipe.kind.copies_rows(recipe)):
        return
    if (values := len(data.rows) * (data.rows.shape[1] + recipe.preprocessing.components)) > limits.VALUES:
        key = "feature_map" if recipe.preprocessing.components else "solver" if recipe.hidden else "summary"
        cause, cure = f"with this {key}", f"Leave '{key}' at its default, which reads the bags from disk"
        if key != "feature_map" and (data.is_regression or recipe.view.kind != "latent"):
            key, cause, cure = "method", "with this method", "Use one that takes a summary of each bag"
        raise BadKey(
            key,
            f"{cause}, each fit holds its rows in memory: {values:,} values; the limit is {limits.VALUES:,}. {cure}",
        )


def _table(summaries: Any) -> Any:
    return summaries.rows if isinstance(summaries, Candidates) else summaries
