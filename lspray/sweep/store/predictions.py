"""`predictions.csv`: every held-out prediction of every method."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lspray.data.task import Task
from lspray.metrics import Predictions
from lspray.report.cells import write_csv
from lspray.sweep.plan import Arm, LoadedCondition
from lspray.sweep.search.choice import Choice, tested


def write_predictions(path: Path, usable: Mapping[Arm, Sequence[Choice]]) -> None:
    """Structured labels have a row for each position. Conditions share the column of a class of one name."""
    conditions = list(dict.fromkeys(arm.condition for arm in usable))
    scored = {arm.condition for arm, own in usable.items() if any(p.probabilities is not None for _, p in tested(own))}
    classes = list(dict.fromkeys(str(name) for c in conditions if c in scored for name in c.data.classes))
    structured = any(c.data.structure not in ("bags", "sequences") for c in conditions)
    names = ["example", "position"] if structured else ["example"]
    if any(c.data.task is not Task.SURVIVAL for c in conditions):
        names += ["label", "predicted"]
    if any(c.data.task is Task.SURVIVAL for c in conditions):
        names += ["time", "event", "risk"]
    names += [f"p_{name}" for name in classes]

    def rows() -> Iterator[Any]:
        for arm, own in usable.items():
            sets = tested(own)
            folds = max(1, len(sets) // arm.condition.protocol.repeats)
            for number, (examples, predicted) in enumerate(sets):
                head = arm.condition.name, arm.method.name, *divmod(number, folds)
                found = _columns(arm.condition, examples, predicted)
                blank = [None] * len(predicted.values)
                columns = [found[name].tolist() if name in found else blank for name in names]
                yield from (head + row for row in zip(*columns, strict=True))

    write_csv(path, ["condition", "method", "repeat", "fold", *names], rows())


def _columns(condition: LoadedCondition, examples: Any, predicted: Predictions) -> dict[str, np.ndarray]:
    """Return, by name, the columns that apply to this condition."""
    data, (labels, owner) = condition.data, condition.metric.truth.of(examples)
    names = np.array(data.names, object)[examples] if data.names else examples
    columns = {"example": names[owner], "position": np.arange(len(owner)) - np.searchsorted(owner, owner)}
    if data.task is Task.SURVIVAL:
        return columns | {"time": labels["time"], "event": labels["event"].astype(int), "risk": predicted.values}
    for name, codes in ("label", labels), ("predicted", predicted.values):
        columns[name] = np.array(data.classes, object)[codes] if data.classes else codes
    if predicted.probabilities is not None:
        columns |= {f"p_{name}": p for name, p in zip(data.classes, predicted.probabilities.T, strict=True)}
    return columns
