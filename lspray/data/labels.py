"""The user's labels as a model takes them: positions in a list of classes, numbers, or survival outcomes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import Index, Label, rest_and
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import Numbers, is_number, number
from lspray.data.raw import RawData, Request, encode, whole_number
from lspray.data.spec import DataSpec
from lspray.data.survival import read_outcomes
from lspray.data.task import Task
from lspray.errors import InputError, listed, shown, suggest

_FEW = 10  # distinct labels, such as grades in halves, are classes however rare
RARE = 3  # a class with fewer examples cannot be in the training, validation and test parts at once
_COMMON = 5  # fractions that each label this many examples are classes
_SAMPLE = 1000  # distinct labels that are looked at, to tell classes from measurements


class CodedLabels(NamedTuple):
    """The `labels` and `classes` of a `Dataset`."""

    labels: NDArray[np.int64] | NDArray[np.float64] | NDArray[np.void] | None
    classes: tuple[Label, ...] = ()


def task_of(examples: RawData, spec: DataSpec) -> Task:
    """Return what is to be predicted. Labels are classes unless the `task` key says otherwise."""
    if spec.survival:
        return Task.SURVIVAL
    if spec.task == "regression":
        return Task.NUMBERS
    return Task.CLASSES if examples.structure in ("bags", "sequences") else Task.TAGS


def code_labels(examples: RawData, request: Request) -> CodedLabels:
    """Code the labels of examples that all have one; see `written_labels.labelled_examples`."""
    if examples.labels is None:
        return CodedLabels(None)
    spec, task = request.spec, task_of(examples, request.spec)
    if task is Task.SURVIVAL:
        return CodedLabels(_outcomes(examples, examples.labels, request))
    if task is Task.NUMBERS:
        return CodedLabels(_targets(examples, examples.labels, spec))
    codes, classes = _classes(examples, examples.labels, spec)
    if task is Task.CLASSES and spec.task is None and spec.positive is None:
        _refuse_if_no_classes(examples, classes, codes)
    if len(classes) > limits.CLASSES:
        raise InputError(
            f"{examples.source} has {len(classes):,} classes, and the limit is {limits.CLASSES:,}; is 'label' right?"
        )
    if spec.positive is not None:
        codes, classes = _one_against_rest(examples, codes, classes, spec)
    if task is Task.CLASSES:
        request.findings.extend(_rare_classes(examples, codes, classes, spec))
        request.findings.extend(_unseen_classes(examples, codes, classes))
    return CodedLabels(codes, classes)


def are_measurements(values: Sequence[Label], counts: Index) -> bool:
    """Return whether these distinct labels are numbers, and too thinly spread to be classes.

    A few words among them, such as a mistyped cell, do not make them classes.
    """
    if len(values) <= _FEW or counts.min() >= _COMMON:
        return False
    sample = [str(value) for value in values[:: len(values) // _SAMPLE + 1]]
    numerals = [text for text in sample if is_number(text)]
    if len(numerals) < 0.9 * len(sample):
        return False
    whole = [int(plain) for text in numerals if (plain := whole_number(text))]
    if len(whole) >= 0.9 * len(numerals):  # classes are numbered with few gaps
        return bool(max(whole) - min(whole) > 2 * len(values) and 2 * np.sum(counts == 1) > len(values))
    return any("." in text or "," in text for text in numerals)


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


def _targets(examples: RawData, labels: np.ndarray, spec: DataSpec) -> NDArray[np.float64]:
    if examples.structure not in ("bags", "sequences"):
        raise InputError(f"{examples.source}: 'task: regression' needs one label for each example, and it has several")
    if examples.label_names is not None:
        labels = examples.label_names[labels]
    if labels.dtype.kind in "biuf" and np.isfinite(labels).all():
        targets = labels.astype(np.float64)
    else:
        numbers = Numbers(spec.decimal or examples.reading.decimal, dtype=np.float64)
        targets = numbers.convert(list(map(str, labels.tolist())), examples.place, ", as 'task: regression' needs")
    if targets.min() == targets.max():
        problem = f"every label is {targets[0]:g}, so there is nothing to learn"
        raise InputError(f"{examples.place(0)}: {problem}; is 'label' the right column?")
    return targets


def _outcomes(examples: RawData, labels: np.ndarray, request: Request) -> NDArray[np.void]:
    if examples.label_names is not None:
        labels = examples.label_names[labels]
    outcomes = read_outcomes(labels.tolist())
    trained_on = outcomes if examples.is_test is None else outcomes[~examples.is_test]
    if not trained_on["event"].any() and not request.is_later_file:
        raise InputError(f"{examples.source}: every training example is censored; is the key 'survival' right?")
    return outcomes


def _classes(examples: RawData, labels: np.ndarray, spec: DataSpec) -> tuple[Index, tuple[Label, ...]]:
    written = labels if examples.label_names is None else examples.label_names
    codes, classes = encode(written) if spec.label_type is None else _typed(written, spec.label_type, examples.source)
    if len(classes) < 2:
        problem = f"every label is {shown(classes[0])}, and training needs two classes"
        raise InputError(f"{examples.place(0)}: {problem}; is 'label' the right column?")
    return (codes if examples.label_names is None else codes[labels]), classes


def _typed(labels: np.ndarray, label_type: str, source: str) -> tuple[Index, tuple[Label, ...]]:
    """Do as `encode` does, but give classes of this type whatever they look like."""
    texts, codes = np.unique(labels.astype(str), return_inverse=True)
    meant = texts.tolist() if label_type == "text" else [number(text, ".") for text in texts]
    for text, value in zip(texts, meant, strict=True):
        if value is None or (label_type == "boolean" and value not in (0, 1)):
            raise InputError(f"{source}: the label {shown(text)} is not of 'label_type: {label_type}'")
    classes, order = np.unique(np.array(meant, bool if label_type == "boolean" else None), return_inverse=True)
    return order[codes].reshape(labels.shape), tuple(classes.tolist())


def _refuse_if_no_classes(examples: RawData, classes: tuple[Label, ...], codes: Index) -> None:
    """Refuse labels that look like measurements or like the examples' own names."""
    counts, first = np.bincount(codes), shown(classes[codes[0]])
    if are_measurements(classes, counts):
        raise InputError(
            f"{examples.place(0)}: the labels are {len(classes):,} different numbers, such as {first}. "
            "To predict a number, set 'task: regression'; if they are classes, set 'task: classification'"
        )
    if len(classes) > _FEW and 2 * np.sum(counts == 1) > len(codes):
        advice = "To predict a number, set 'task: regression'." if _are_numbers(classes) else "Is 'label' right?"
        raise InputError(
            f"{examples.place(0)}: most examples have a label that no other has, such as {first}. {advice} "
            "If they are classes, set 'task: classification'"
        )


def _are_numbers(classes: tuple[Label, ...]) -> bool:
    return all(isinstance(name, int | float) for name in classes)


def _one_against_rest(
    examples: RawData, codes: Index, classes: tuple[Label, ...], spec: DataSpec
) -> tuple[Index, tuple[Label, ...]]:
    """Make `positive` class 1 and all others class 0. If there is only one other, it keeps its name."""
    if examples.structure == "multilabel":
        spec.refuse({"positive"}, "multi-label data")
    assert spec.positive is not None
    positive = position(spec.positive, classes, "positive", examples.source)
    named = (classes[1 - positive], classes[positive]) if len(classes) == 2 else rest_and(classes[positive])
    return (codes == positive).astype(np.int64), named


def _rare_classes(examples: RawData, codes: Index, classes: tuple[Label, ...], spec: DataSpec) -> list[Finding]:
    counts = np.bincount(codes)
    rare = np.flatnonzero(counts < RARE)
    # Where every class is that small, none stands out as a mistake.
    if not len(rare) or counts.max() < 2 * RARE:
        return []
    message = (
        f"{len(rare):,} of the {len(classes):,} classes {'has' if len(rare) == 1 else 'have'} only one or two "
        f"examples: {listed([classes[code] for code in rare], 5)}, first at "
        f"{examples.place(int(np.argmax(np.isin(codes, rare))))}. They are kept, though a model can hardly learn "
        "them. To merge a mistyped label with the right one, or to leave one out, use 'relabel'."
    )
    if spec.task is None and len(classes) > _FEW and _are_numbers(classes):
        message += " If the labels are amounts and not classes, set 'task: regression'."
    return [Finding(FindingKind.RARE_CLASSES, Action.KEPT, message, key="relabel")]


def _unseen_classes(examples: RawData, codes: Index, classes: tuple[Label, ...]) -> list[Finding]:
    if examples.is_test is None:
        return []
    tested, trained = codes[examples.is_test], codes[~examples.is_test]
    unseen = np.setdiff1d(tested, trained)
    if not len(unseen):
        return []
    names = listed([classes[code] for code in unseen], 5)
    if len(unseen) == len(np.unique(tested)) > 1:
        raise InputError(
            f"{examples.place(int(np.argmax(examples.is_test)))}: none of the test set's labels ({names}) is among "
            f"the training labels ({listed([classes[code] for code in np.unique(trained)], 5)}). If they are the "
            "same classes under other names, map them with 'relabel'"
        )
    message = (
        f"{examples.source}: the test set has labels that training lacks, and that no model can give: {names}. "
        f"Its {np.isin(tested, unseen).sum():,} examples with those labels count as errors."
    )
    return [Finding(FindingKind.UNSEEN_CLASSES, Action.KEPT, message, key="relabel")]
