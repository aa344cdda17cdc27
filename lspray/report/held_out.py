"""The rows of predictions.csv, as arrays for each condition and method."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.report.cells import unguard
from lspray.stats.results import Condition, Results

Index = NDArray[np.int64]
_NAMED = ["condition", "method", "repeat", "fold", "example", "position", "label", "predicted", "time", "event", "risk"]
_BLOCK = 1 << 23  # bytes; a row must fit in one


@dataclass(frozen=True)
class HeldOut:
    """One method's predictions, a row for each label of each test set.

    `truth` and `predicted` are positions in `classes` or, for regression, numbers. `example` is a position in
    `names`. `owner` counts the examples as they come, so one that is tested twice has two numbers. `test_set` is the
    same for the rows of one repeat and fold. For survival, `truth` has the times and `predicted` the risks.
    """

    classes: list[str]
    names: list[str]
    example: Index
    position: Index
    owner: Index
    test_set: Index
    truth: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: NDArray[np.float64] | None
    events: NDArray[np.bool_] | None = None


@dataclass(frozen=True)
class _Column:
    """Row i holds `texts[codes[i]]`."""

    texts: list[str]
    codes: NDArray[np.int32]

    def rows_with(self, text: str) -> NDArray[np.bool_]:
        return self.codes == (self.texts.index(text) if text in self.texts else -1)

    def numbers(self, rows: Index, meaning: Any) -> NDArray[Any]:
        """`meaning` of the text in each of the rows."""
        used, inverse = np.unique(self.codes[rows], return_inverse=True)
        return np.array([meaning(self.texts[code]) for code in used.tolist()])[inverse]


def read_held_out(path: Path, results: Results) -> dict[str, dict[str, HeldOut]]:
    """By condition, and then by method from the lowest loss up. It is empty if the sweep has no such file."""
    found: dict[str, dict[str, HeldOut]] = {}
    if not results["results"] or not path.exists():
        return found
    columns, probabilities = _read(path)
    for result in sorted(results["results"], key=lambda result: result["mean"]):
        condition, method = result["condition"], result["method"]
        rows = np.flatnonzero(columns["condition"].rows_with(condition) & columns["method"].rows_with(method))
        if not len(rows) or any(len(other.truth) != len(rows) for other in found.get(condition, {}).values()):
            raise ValueError(f"rows are missing; {method} has {len(rows):,}")
        found.setdefault(condition, {})[method] = _select(
            columns, probabilities, rows, results["conditions"][condition]
        )
    return found


def _read(path: Path) -> tuple[dict[str, _Column], dict[str, NDArray[np.float64]]]:
    import pyarrow as pa
    from pyarrow import csv as arrow

    with path.open(encoding="utf-8-sig", newline="") as file:
        header = next(csv.reader(file), [])
    text = pa.dictionary(pa.int32(), pa.string())
    types = {name: text if name in _NAMED else pa.float64() for name in header}
    table = arrow.read_csv(
        path,
        arrow.ReadOptions(block_size=_BLOCK, use_threads=False),
        arrow.ParseOptions(newlines_in_values=True),
        arrow.ConvertOptions(column_types=types, null_values=[""]),
    )
    columns, probabilities = {}, {}
    for name in header:
        column = table[name].combine_chunks()
        if name in _NAMED:
            codes = column.indices.to_numpy()
            columns[name] = _Column(list(map(unguard, column.dictionary.to_pylist())), codes)
        else:
            probabilities[name.removeprefix("p_")] = column.to_numpy(zero_copy_only=False)  # an empty cell is NaN
    return columns, probabilities


def _select(
    columns: dict[str, _Column], probabilities: dict[str, NDArray[np.float64]], rows: Index, condition: Condition
) -> HeldOut:
    classes = list(map(str, condition["classes"])) if condition["task"] == "classification" else []
    is_survival = condition["task"] == "survival"
    meaning = {name: code for code, name in enumerate(classes)}.__getitem__ if classes else float
    position = columns["position"].numbers(rows, int) if "position" in columns else np.zeros(len(rows), np.int64)
    return HeldOut(
        classes,
        columns["example"].texts,
        columns["example"].codes[rows].astype(np.int64),
        position,
        np.cumsum(position == 0) - 1,
        columns["repeat"].codes[rows].astype(np.int64) * len(columns["fold"].texts) + columns["fold"].codes[rows],
        columns["time" if is_survival else "label"].numbers(rows, meaning),
        columns["risk" if is_survival else "predicted"].numbers(rows, meaning),
        _stacked(probabilities, classes, rows),
        columns["event"].numbers(rows, int) == 1 if is_survival else None,
    )


def _stacked(
    probabilities: dict[str, NDArray[np.float64]], classes: Sequence[str], rows: Index
) -> NDArray[np.float64] | None:
    if not classes or not all(name in probabilities for name in classes):
        return None
    stacked = np.column_stack([probabilities[name][rows] for name in classes])
    return None if np.isnan(stacked).any() else stacked
