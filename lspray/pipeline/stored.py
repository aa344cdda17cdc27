"""Examples whose rows are on disk. What travels to a worker is the list of files; each node maps its own cache."""

from dataclasses import replace
from typing import IO, Any

import numpy as np

from lspray.data import limits
from lspray.data.bags import store
from lspray.data.blocks import part
from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.errors import BadKey
from lspray.pipeline.examples import Examples
from lspray.pipeline.recipe import Recipe
from lspray.pipeline.steps.arrange import Arrange
from lspray.pipeline.steps.categories import feature_count
from lspray.support.files import digest

_latest: dict[tuple[object, ...], Any] = {}  # mapping anew for each task would fault every page in again


class StoredExamples(Examples):
    """Examples on disk. `X` holds the node's one read-only copy, as float32 or float16; `take` copies as float32."""

    data: Dataset
    arrange: Arrange

    def __init__(self, data: Dataset, arrange: Arrange) -> None:
        bare = Dataset(data.structure, data.rows, data.offsets, None, data.classes)
        vars(self).update(data=bare, arrange=arrange, labels=data.labels, per_row=False, digest=data.digest)
        vars(self).update(covariates=Examples.as_read(data).covariates)

    def __len__(self) -> int:
        return len(self.data)

    @property
    def X(self) -> Any:
        key = store.folder(), self.digest, self.arrange
        if key not in _latest:
            _latest.clear()
            _latest[key] = self._container()
        return _latest[key]

    def fetch(self) -> None:
        self.X  # noqa: B018

    def _container(self) -> Any:
        rows, summary = self.data.rows, self.arrange.view.summary
        mapped = replace(self.data, rows=rows.mapped())
        if not summary:
            return self.arrange.transform(Examples.as_read(mapped)).X

        def summary_of(i: int) -> np.ndarray:
            return self.arrange.transform(Examples.as_read(part(mapped, i, i + 1)).copy()).rows

        def write(file: IO[bytes]) -> None:
            file.writelines(summary_of(i).tobytes() for i in range(len(self)))

        key = digest([rows.key, self.data.offsets.tolist(), summary])
        table = store.mapped(f"{key}.summary", (len(self), summary_of(0).shape[1]), np.float32, write)
        return self.arrange.of_summaries(table)


def check_size(recipe: Recipe, data: Dataset) -> None:
    """Refuse a fit that would hold more values than a data set in memory may have."""
    if data.categories is not None:
        limits.check_dense(data.rows.shape[0], feature_count(data), f"{data.source}, with a feature for each category,")
    if not (data.on_disk and recipe.copies_rows):
        return
    values = len(data.rows) * (data.rows.shape[1] + recipe.preprocessing.components)
    if values <= limits.VALUES:
        return
    if recipe.preprocessing.covariates and not recipe.preprocessing.components:
        raise BadKey(
            "method",
            f"with covariates, each fit of this method holds its rows in memory: {values:,} values; the limit is "
            f"{limits.VALUES:,}. Use attention or neural_uf, which read the bags from disk, or a method that takes a "
            "summary of each bag",
        )
    if recipe.preprocessing.components:
        key = "feature_map"
    elif data.task is not Task.CLASSES or recipe.view.kind != "latent":
        key = "method"
    else:
        key = "solver" if recipe.hidden else "summary"
    advice = f"Leave '{key}' at its default, which reads the bags from disk"
    if key == "method":
        advice = "Use one that takes a summary of each bag"
    problem = f"with this {key}, each fit holds its rows in memory: {values:,} values; the limit is {limits.VALUES:,}"
    raise BadKey(key, f"{problem}. {advice}")
