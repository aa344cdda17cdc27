"""Features that would flatter a model: identifiers, names of rows that belong together, copies of the label."""

import re
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Dataset, Index
from lspray.errors import shown

_ID_WORDS = {
    "id",
    "ids",
    "idx",
    "index",
    "uid",
    "uuid",
    "key",
    "no",
    "nr",
    "number",
    "num",
    "row",
    "unnamed",
    "serial",
    "name",
    "code",
}
PEOPLE = {"subject", "subj", "patient", "participant", "person", "user", "customer", "speaker", "writer", "donor"}
UNIT_WORDS = PEOPLE | {
    "case",
    "session",
    "recording",
    "molecule",
    "mol",
    "slide",
    "sample",
    "record",
    "bag",
    "instance",
}
_FEW = 20  # examples, among which anything can happen by chance
_SAMPLE = 400  # examples on which every column is tried first
_MOST = 5  # warnings


def words(name: str) -> list[str]:
    """PatientID and patient_id are both ["patient", "id"]."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_id_name(name: str) -> bool:
    """Whether a column of this name would be expected to name things rather than to measure them."""
    parts = words(name)
    if not parts or name[-1].isdecimal() or "=" in name:
        return False
    if parts[-1] in ("id", "uid", "uuid") or parts[0] == "id":
        return True
    if parts == ["code"]:
        return False
    counts = len(parts) > 1 and parts[0] in ("no", "nr", "number", "num")  # num_user is a count; user_num is a name
    return "".join(parts).removesuffix("id") in UNIT_WORDS or (set(parts) <= _ID_WORDS | UNIT_WORDS and not counts)


def naming(column: NDArray[Any], name: str, labels: NDArray[Any] | None = None) -> Literal["id", "group"] | None:
    """What a column of numbers seems to name: each row ("id"), sets of rows ("group"), or nothing."""
    if len(column) < _FEW or np.any(column % 1):
        return None
    values, first, codes = np.unique(column, return_index=True, return_inverse=True)
    steps = np.diff(column)
    if len(values) == len(column):
        # Measurements that lie this close together would sometimes be equal.
        crowded = len(column) > 15 * np.median(np.diff(values))
        return "id" if is_id_name(name) or crowded or steps.min() > 0 or steps.max() < 0 else None
    if is_id_name(name) and len(values) > 2:
        return "group"
    if len(values) < 5 or len(column) - len(values) < _FEW:
        return None
    in_runs = np.count_nonzero(steps) == len(values) - 1
    counts_up = (
        in_runs and values[0] in (0, 1) and values[-1] - values[0] < len(values) and 2 * len(values) <= len(codes)
    )
    if counts_up or labels is None:
        return "group" if counts_up else None
    one_label = len(values) >= 10 and np.array_equal(labels, labels[first][codes])
    return "group" if one_label and (in_runs or _scattered(labels[first])) else None


def suspect_columns(data: Dataset) -> Iterator[str]:
    """A warning for each suspect feature. Nothing is changed."""
    if sparse.issparse(data.rows) or data.labels is None or data.structure == "graphs" or len(data) < _FEW:
        return
    firsts = data.offsets[:-1]
    labels = data.labels if data.structure in ("bags", "sequences") else None
    found = dict(_naming_columns(data, labels))
    if labels is not None:
        sample = np.unique(np.linspace(0, len(data) - 1, _SAMPLE).astype(np.int64))
        likely = np.flatnonzero(_predicts(data.rows[firsts[sample]], labels[sample]))[:100]
        for j in likely[_predicts(data.rows[np.ix_(firsts, likely)], labels)] if len(likely) else ():
            alone = "alone predicts the label; if it only names examples, or new ones would not have it,"
            found[j] = found[j].replace(";", ", and alone predicts the label;") if j in found else alone
    for j in sorted(found)[:_MOST]:
        name = data.feature_names[j] if data.feature_names else None
        column, key = (f"the column {shown(name)}", shown(name)) if name else _numbered(data, j)
        how = f" with ignore: [{key}]" if key else ""
        yield f"{data.source}: {column} is read as a feature, but {found[j]} leave it out{how}"
    if len(found) > _MOST:
        yield f"{data.source}: {len(found) - _MOST:,} more features are suspect in the same ways"


def _naming_columns(data: Dataset, labels: NDArray[Any] | None) -> Iterator[tuple[int, str]]:
    firsts, sample = data.offsets[:-1], data.rows[:: max(len(data.rows) // _SAMPLE, 1)]
    whole = ~np.any(sample % 1, axis=0) & (np.ptp(sample, axis=0) >= 2)
    # In a table of counts or pixels, only the columns at either end are worth sorting.
    candidates = np.flatnonzero(whole).tolist()
    names = data.feature_names or [""] * data.rows.shape[1]
    ends = {*candidates[:20], *candidates[-20:]}
    for j in (j for j in candidates if j in ends or is_id_name(names[j])):
        column = data.rows[:, j]
        constant = np.array_equal(column, np.repeat(column[firsts], np.diff(data.offsets)))
        role = naming(column[firsts], names[j], labels) if constant else naming(column, names[j])
        if role == "id":
            yield j, "looks like an identifier; if it is one, set 'id' to it or"
        elif role == "group" and constant:
            yield (
                j,
                "looks like an identifier of rows that belong together; if it is one, set 'bag' or 'group' to it or",
            )


def _scattered(labels: NDArray[Any]) -> bool:
    """Whether labels change often along the values of a column, as they would not along a measurement."""
    return labels.dtype.kind == "f" or bool(np.mean(labels[1:] != labels[:-1]) > 0.25)


def _numbered(data: Dataset, feature: int) -> tuple[str, str]:
    """What to call a feature without a name, and its index for `ignore` if it is a table's column."""
    layout = data.reading.columns
    if not layout or data.reading.coding:
        return f"feature {feature} (from 0)", ""
    for taken in sorted({j for places in layout.places.values() for j in places}):
        feature += taken <= feature
    return f"column {feature + 1}", str(feature)


def _predicts(columns: NDArray[Any], labels: Any) -> NDArray[np.bool_]:
    """For each column, whether examples that are next to each other in its order nearly always have like labels."""
    shuffled = np.random.default_rng(0).permutation(len(labels))  # so that ties are not in the file's order
    ordered: Index = labels[shuffled][np.argsort(columns[shuffled], axis=0, kind="stable")]
    if labels.dtype.kind == "f":
        return (np.mean(np.diff(ordered, axis=0) ** 2, axis=0) < 0.02 * labels.var()) & (len(labels) >= 30)
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    by_chance = len(labels) * (1 - shares @ shares) - (len(shares) - 1)
    changes = np.count_nonzero(ordered[1:] != ordered[:-1], axis=0) - (len(shares) - 1)
    return (changes <= 0.05 * by_chance) & (by_chance >= 12)
