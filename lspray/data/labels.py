"""The user's labels as a model takes them: positions in a list of classes or, for regression, numbers."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import Index, Label
from lspray.data.findings import DataWarning
from lspray.data.numerals import Numbers, is_missing, is_number, number
from lspray.data.raw import RawData, encode, whole_number
from lspray.data.spec import DataSpec
from lspray.data.task import Task
from lspray.errors import InputError, listed, shown, suggest

_FEW = 10  # distinct numbers, such as grades in halves, are classes however rare


def task_of(examples: RawData, spec: DataSpec) -> Task:
    """Return what is to be predicted. Labels are classes unless the `task` key says otherwise."""
    if spec.task == "regression":
        return Task.NUMBERS
    return Task.CLASSES if examples.structure in ("bags", "sequences") else Task.TAGS


def code_labels(examples: RawData, spec: DataSpec) -> tuple[NDArray[Any] | None, tuple[Label, ...]]:
    """`labels` and `classes` of a `Dataset`."""
    labels = examples.labels
    if labels is None:
        return None, ()
    if labels.dtype == object:
        for i in np.flatnonzero((labels != labels) | np.equal(labels, np.array(None)))[:1]:
            raise InputError(f"{examples.source}: label {i} is missing")
    return (_targets(examples, labels, spec), ()) if spec.task == "regression" else _classes(examples, labels, spec)


def are_measurements(values: Sequence[Label], counts: Index) -> bool:
    """Whether these distinct labels are numbers, and too thinly spread to be classes."""
    if len(values) <= _FEW or counts.min() > 1:
        return False
    texts = [text for text in map(str, values[:1000]) if not is_missing(text)]
    if not all(map(is_number, texts)):
        return False
    if all(map(whole_number, texts)):  # classes are numbered with few gaps
        span = np.ptp([number(text, ".") or 0 for text in texts])
        return bool(span > 2 * len(texts) and 2 * np.sum(counts == 1) > len(values))
    return any("." in text or "," in text for text in texts)


def position(wanted: Label, values: Sequence[Label], key: str, source: str) -> int:
    """Find a value from the sweep file, where YAML may have read +1 or 007 as a number, and true as True."""
    texts, text = [str(value) for value in values], str(wanted)
    if text in texts:
        return texts.index(text)
    meant = number(text, ".")
    alike = [i for i, own in enumerate(texts) if meant is not None and number(own, ".") == meant]
    if len(alike) != 1:
        raise InputError(f"{source} has no '{wanted}', for '{key}'; {suggest(text, texts[:100])}")
    return alike[0]


def _targets(examples: RawData, labels: NDArray[Any], spec: DataSpec) -> NDArray[np.float64]:
    if examples.structure not in ("bags", "sequences"):
        raise InputError(f"{examples.source}: 'task: regression' needs one label for each example, and it has several")
    if labels.dtype.kind in "biuf" and np.isfinite(labels).all():
        targets = labels.astype(np.float64)
    else:
        numbers = Numbers(spec.decimal or examples.reading.decimal, dtype=np.float64)
        targets = numbers.convert(list(map(str, labels.tolist())), examples.place, ", as 'task: regression' needs")
    if targets.min() == targets.max():
        raise InputError(f"{examples.place(0)}: every label is {targets[0]:g}, so there is nothing to learn")
    return targets


def _classes(examples: RawData, labels: NDArray[Any], spec: DataSpec) -> tuple[Index, tuple[Label, ...]]:
    source = examples.source
    written = labels if examples.label_names is None else examples.label_names
    codes, classes = encode(written) if spec.label_type is None else _typed(written, spec.label_type, source)
    codes = codes if examples.label_names is None else codes[labels]
    counts = np.bincount(codes.ravel())
    one_each = examples.structure in ("bags", "sequences")
    if len(classes) < 2:
        raise InputError(f"{examples.place(0)}: every label is {shown(classes[0])}, and training needs two classes")
    if one_each and spec.task is None and spec.positive is None and are_measurements(classes, counts):
        raise InputError(
            f"{examples.place(0)}: the labels are {len(classes):,} different numbers, such as {shown(labels[0])}. "
            "To predict a number, set 'task: regression'; if they are classes, set 'task: classification'"
        )
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{source} has {len(classes):,} classes, and the limit is {limits.CLASSES:,}; is 'label' right?"
        )
    spellings: dict[str, Label] = {}
    for code, label in enumerate(classes):
        if (other := spellings.setdefault(str(label).casefold(), label)) != label and examples.structure != "tagged":
            warnings.warn(f"{source}: {shown(other)} and {shown(label)} are read as two classes", DataWarning, 2)
        if _stands_for_no_label(str(label), classes, examples.structure == "tagged"):
            place = examples.place(int(np.argmax(codes == code))) if one_each else source
            message = (
                f"{place}: the label {shown(label)} is read as a class of its own ({counts[code]:,} in all); "
                "if it means that the label is missing, remove those rows"
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    if one_each and examples.is_test is not None:
        unseen = [classes[code] for code in np.setdiff1d(codes[examples.is_test], codes[~examples.is_test])]
        if unseen:
            message = (
                f"{source}: the test set has labels that training lacks, and no model can give: {listed(unseen, 5)}"
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    if spec.positive is None:
        return codes, classes
    if examples.structure == "multilabel":
        spec.refuse({"positive"}, "multi-label data")
    positive = position(spec.positive, classes, "positive", source)
    name = str(classes[positive])
    return (codes == positive).astype(np.int64), ("not rest" if name == "rest" else "rest", name)


def _typed(labels: NDArray[Any], kind: str, source: str) -> tuple[Index, tuple[Any, ...]]:
    """As `encode`, but the classes are of this type whatever they look like."""
    texts, codes = np.unique(labels.astype(str), return_inverse=True)
    meant: list[Any] = texts.tolist() if kind == "text" else [number(text, ".") for text in texts]
    for text, value in zip(texts, meant, strict=True):
        if value is None or (kind == "boolean" and value not in (0, 1)):
            raise InputError(f"{source}: the label {shown(text)} is not of 'label_type: {kind}'")
    classes, order = np.unique(np.array(meant, bool if kind == "boolean" else None), return_inverse=True)
    return order[codes].reshape(labels.shape), tuple(classes.tolist())


def _stands_for_no_label(label: str, classes: Sequence[Label], tags: bool) -> bool:
    """Beside other words, "none" and "-" are ordinary classes. Punctuation is an ordinary tag."""
    if not is_missing(label) or (tags and not any(map(str.isalpha, label))):
        return False
    return label.lower() not in ("none", "-") or all(is_number(text) or is_missing(text) for text in map(str, classes))
