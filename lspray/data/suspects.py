"""Features that are kept, but may flatter a model: one that alone predicts the label, or an identifier in an array.

Such a feature may be honest, and only the user can know. A table's identifiers are left out before this.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Dataset
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.tables.names import is_id_name
from lspray.data.tables.profile import FEW, is_numbering
from lspray.errors import listed, shown

_SAMPLE = 400  # examples on which every column is tried first
_MOST_TRIED = 100  # columns that are then tried on all the examples


def suspect_features(data: Dataset) -> list[Finding]:
    """Return a finding for each sort of suspect feature that the data has."""
    is_computed = data.on_disk or data.reading.bags or data.reading.encoder or sparse.issparse(data.rows)
    if is_computed or data.labels is None or data.structure not in ("bags", "sequences") or len(data) < FEW:
        return []
    firsts, findings = data.offsets[:-1], []
    sample = np.unique(np.linspace(0, len(data) - 1, _SAMPLE).astype(np.int64))
    likely = np.flatnonzero(_predicts(data.rows[firsts[sample]], data.labels[sample]))[:_MOST_TRIED]
    giveaways = likely[_predicts(data.rows[np.ix_(firsts, likely)], data.labels)]
    if len(giveaways):
        what = "alone predicts the label. If it was made from the label, or new examples would not have it,"
        findings.append(_finding(data, giveaways.tolist(), FindingKind.GIVES_LABEL_AWAY, what))
    if data.reading.columns is None:
        named = [j for j, name in enumerate(data.feature_names or ()) if is_id_name(name)]
        naming = {j for j in named if not np.any(data.rows[firsts, j] % 1)}
        naming |= {j for j in (0, data.rows.shape[1] - 1) if _numbers_examples(data.rows[firsts, j], is_first=j == 0)}
        if naming:
            what = "looks like an identifier. If it is one,"
            findings.append(_finding(data, sorted(naming), FindingKind.IDENTIFIER, what))
    return findings


def _numbers_examples(values: NDArray[Any], is_first: bool) -> bool:
    if np.any(values % 1) or len(np.unique(values)) < len(values):
        return False
    return is_numbering(values, is_first, has_name=True)


def _finding(data: Dataset, features: list[int], kind: FindingKind, what: str) -> Finding:
    keys = [_key(data, j) for j in features]
    names = listed([shown(key) if isinstance(key, str) else str(key) for key in keys], 5)
    subject = f"each of the features {names}" if len(keys) > 1 else f"the feature {names}"
    advice = f"leave it out with ignore: [{names}]" if data.reading.columns else "remove it from the array"
    message = f"{data.source}: {subject} {what} {advice}."
    return Finding(kind, Action.KEPT, message, tuple(map(str, keys)), key="ignore" if data.reading.columns else None)


def _key(data: Dataset, feature: int) -> int | str:
    """Return a feature's name or else its index, which for a table is that of its column."""
    if data.feature_names:
        return data.feature_names[feature]
    layout = data.reading.columns
    if layout is None or layout.channels:
        return feature
    numeric = [k for k in range(layout.count) if k not in layout.categorical]
    place = [*numeric, *layout.categorical][feature]
    for taken in sorted({j for places in layout.places.values() for j in places}):
        if taken <= place:
            place += 1
    return place


def _predicts(columns: NDArray[Any], labels: NDArray[Any]) -> NDArray[np.bool_]:
    """For each column, whether examples that are next to each other in its order nearly always have like labels."""
    if not columns.shape[1]:
        return np.zeros(0, bool)
    shuffled = np.random.default_rng(0).permutation(len(labels))  # so that ties are not in the file's order
    ordered = labels[shuffled][np.argsort(columns[shuffled], axis=0, kind="stable")]
    if labels.dtype.kind == "f":
        return np.asarray(np.mean(np.diff(ordered, axis=0) ** 2, axis=0) < 0.02 * labels.var()) & (len(labels) >= 30)
    fractions = np.unique(labels, return_counts=True)[1] / len(labels)
    by_chance = len(labels) * (1 - fractions @ fractions) - (len(fractions) - 1)
    changes = np.count_nonzero(ordered[1:] != ordered[:-1], axis=0) - (len(fractions) - 1)
    return np.asarray(changes <= 0.05 * by_chance) & (by_chance >= 12)
