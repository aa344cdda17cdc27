"""A metric, joined to a data set's labels."""

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.marks import Marks
from lspray.errors import InputError
from lspray.metrics import METRICS, Metric, Truth


def make_metric(name: str, data: Dataset, costs: list[list[float]] | None = None, marks: Marks | None = None) -> Metric:
    assert data.labels is not None
    task = data.task.public_name
    if METRICS[name].task not in (task, "any"):
        suited = ", ".join(other for other, metric in METRICS.items() if metric.task == task)
        raise InputError(f"metric '{name}' is for task: {METRICS[name].task}; for {task}, choose from {suited}")
    per_row = data.structure in ("tagged", "graphs")
    sizes = np.diff(data.offsets) if per_row else np.full(len(data), data.labels[0].size)
    return METRICS[name](Truth(data.labels.ravel(), sizes, data.classes, data.structure, costs, marks))
