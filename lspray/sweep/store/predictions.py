"""`predictions.csv`: every held-out prediction of every method."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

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
    header = ["condition", "method", "repeat", "fold", "example", *["position"] * structured, "label", "predicted"]

    def rows() -> Iterator[Any]:
        for arm, own in usable.items():
            sets = tested(own)
            folds = max(1, len(sets) // arm.condition.protocol.repeats)
            for number, (examples, predicted) in enumerate(sets):
                head = arm.condition.name, arm.method.name, *divmod(number, folds)
                columns = _columns(arm.condition, examples, predicted, classes, structured)
                yield from (head + row for row in zip(*columns, strict=True))

    write_csv(path, header + [f"p_{name}" for name in classes], rows())


def _columns(
    condition: LoadedCondition, examples: Any, predicted: Predictions, classes: list[str], structured: bool
) -> list[list[Any]]:
    data, (labels, owner) = condition.data, condition.metric.truth.of(examples)
    names = np.array(data.names, object)[examples] if data.names else examples
    columns = [names[owner]]
    if structured:
        columns.append(np.arange(len(owner)) - np.searchsorted(owner, owner))
    columns += [
        np.array(data.classes, object)[codes] if data.classes else codes for codes in (labels, predicted.values)
    ]
    own = (
        {}
        if predicted.probabilities is None
        else dict(zip(map(str, data.classes), predicted.probabilities.T, strict=True))
    )
    return [column.tolist() for column in (*columns, *(own.get(name, np.full(len(owner), None)) for name in classes))]
