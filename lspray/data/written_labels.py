"""Labels as the user wrote them, before they are coded: which stand for no label, and which are ambiguous."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import is_missing, is_number, number
from lspray.data.raw import RawData, Request, objects, whole_number
from lspray.data.spec import DataSpec
from lspray.errors import InputError, listed, shown, suggest

_ORDINARY_WORDS = ("none", "-")  # some programs write these for a gap, but beside other words they name a class
_MOST_SUGGESTED = 20  # spellings in the `relabel` key that a message offers
_MOST_NAMED = 100  # examples that a finding names


def labelled_examples(examples: RawData, request: Request) -> RawData:
    """Apply the `relabel` key, leave out the examples that have no label, and refuse ambiguous labels."""
    labels, spec = examples.labels, request.spec
    if labels is None:
        return examples
    if labels.dtype.kind in "biuf" and examples.label_names is None and not spec.relabel:
        return _without(examples, np.isnan(labels), [""], request)
    codes, written = _distinct(labels, examples.label_names)
    texts = _relabelled(written, examples.source, request)
    # A label that `relabel` gives is meant as it stands.
    is_meant = [text in (spec.relabel or {}).values() for text in texts]
    is_gap = _gaps(texts, examples, spec) & ~np.array(is_meant)
    kept = [text for text, gap in zip(texts, is_gap, strict=True) if not gap]
    if spec.task != "regression" and spec.label_type is None and not request.is_later_file:
        _refuse_doubtful_gaps(examples, codes, texts, is_gap | is_meant)
        _refuse_near_spellings(examples, codes, texts, is_gap)
    if not kept:
        raise InputError(f"{examples.place(0)}: no example has a label; is 'label' the right column?")
    examples = replace(examples, labels=codes, label_names=objects(texts))
    gaps = [text for text, gap in zip(written, is_gap, strict=True) if gap]
    examples = _without(examples, is_gap[codes], gaps, request)
    if gaps:
        used, positions = np.unique(np.asarray(examples.labels), return_inverse=True)
        examples.labels, examples.label_names = positions, objects(texts)[used]
    return examples


def _distinct(labels: np.ndarray, names: np.ndarray | None) -> tuple[Index, list[str]]:
    """Return each label's position among the distinct ones, and those as text. None and NaN are empty text."""
    if names is not None:
        codes_of_names, texts = _distinct(names, None)
        return codes_of_names[labels], texts
    values = labels.ravel().tolist()
    position = {value: code for code, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(position.__getitem__, values), np.int64, len(values))
    return codes.reshape(labels.shape), ["" if value is None or value != value else str(value) for value in position]


def _relabelled(written: list[str], source: str, request: Request) -> list[str]:
    """Return the labels under the names that `relabel` gives them. One that it leaves out becomes empty."""
    changes = request.spec.relabel
    if not changes:
        return written
    keys = [text if text in changes else whole_number(text) or text for text in written]
    for name in changes:
        if name not in keys and not request.is_later_file:
            raise InputError(f"{source} has no label {shown(name)}, for 'relabel'; {suggest(name, written[:100])}")
    return [(changes[key] or "") if key in changes else text for key, text in zip(keys, written, strict=True)]


def _gaps(texts: Sequence[str], examples: RawData, spec: DataSpec) -> NDArray[np.bool_]:
    """Return, for each distinct label, whether it can only mean that the label is not known."""
    suspects = {text for text in texts if is_missing(text)}
    if suspects and spec.task != "regression":
        among_numbers = spec.label_type != "text" and all(is_number(text) for text in texts if text not in suspects)
        suspects = {text for text in suspects if text.strip().lower() not in _ORDINARY_WORDS}
        if not among_numbers:
            suspects = {text for text in suspects if not text.strip()[:1].isalpha()}
            if examples.structure == "tagged":  # a question mark is often its own tag
                suspects.discard("?")
    return np.array([text in suspects for text in texts])


def _refuse_doubtful_gaps(examples: RawData, codes: Index, texts: Sequence[str], is_clear: NDArray[np.bool_]) -> None:
    """Refuse a label such as NA, which may be North America or a gap."""
    doubtful = [code for code, text in enumerate(texts) if is_missing(text) and not is_clear[code]]
    if examples.structure == "tagged":
        doubtful = [code for code in doubtful if any(map(str.isalpha, texts[code]))]
    if doubtful and not all(is_number(text) or is_missing(text) for text in texts):
        doubtful = [code for code in doubtful if texts[code].strip().lower() not in _ORDINARY_WORDS]
    if doubtful:
        code = doubtful[0]
        raise InputError(
            f"{_first_place(examples, codes, code)}: the label {shown(texts[code])} ({np.sum(codes == code):,} in all) "
            "may be a class, or may mean that the label is not known. If it is a class, set 'label_type: text'; "
            f"to leave those examples out, set 'relabel: {{{_quoted(texts[code])}: null}}'"
        )


def _refuse_near_spellings(examples: RawData, codes: Index, texts: Sequence[str], is_gap: NDArray[np.bool_]) -> None:
    """Refuse labels that differ only in letter case, a final full stop, or the way that a number is written."""
    present = np.flatnonzero(~is_gap).tolist()
    if all(whole_number(texts[code]) for code in present):
        return  # 1 and 1.0 are then one integer
    alike: dict[str | float, list[int]] = defaultdict(list)
    for code in present:
        alike[_meaning(texts[code], examples.structure == "tagged")].append(code)
    counts = np.bincount(codes.ravel(), minlength=len(texts))
    changes: dict[int, int] = {}
    for spellings in alike.values():
        usual = min(spellings, key=lambda code: (texts[code].endswith("."), -counts[code]))
        changes |= {
            code: usual for code in spellings if normalize("NFC", texts[code]) != normalize("NFC", texts[usual])
        }
    if not changes:
        return
    odd, usual = next(iter(changes.items()))
    pairs = [f"{_quoted(texts[code])}: {_quoted(texts[meant])}" for code, meant in changes.items()]
    if len(pairs) > _MOST_SUGGESTED:
        pairs[_MOST_SUGGESTED:] = ["..."]
    raise InputError(
        f"{_first_place(examples, codes, odd)}: the label {shown(texts[odd])} ({counts[odd]:,} in all) is nearly "
        f"{shown(texts[usual])} ({counts[usual]:,}). If they are one class, correct the file or set "
        f"'relabel: {{{', '.join(pairs)}}}'; if they are two classes, set 'label_type: text'"
    )


def _meaning(text: str, is_tag: bool) -> str | float:
    """Return what is left of a label without its spelling. Tags keep their case and marks, which tag sets use."""
    text = normalize("NFC" if is_tag else "NFKC", text).strip()
    if is_tag:
        return text
    text = text.removesuffix(".") or text
    if text.isdecimal():
        return int(text)  # a float would run long codes together
    value = number(text, ".")
    return text.casefold() if value is None else value


def _quoted(text: str) -> str:
    """Return text as YAML, in which 01 or true would not be read as written."""
    return text if text.isalpha() and text.lower() not in ("true", "false", "null") else f'"{text}"'


def _first_place(examples: RawData, codes: Index, code: int) -> str:
    return examples.place(int(np.argmax(_in_each_example(examples, codes == code))))


def _in_each_example(examples: RawData, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """From a flag for each label to whether each example has any such label."""
    if examples.structure in ("tagged", "graphs"):
        return np.logical_or.reduceat(marked, examples.offsets[:-1])
    return np.asarray(marked.reshape(len(examples), -1).any(axis=1))


def _without(examples: RawData, is_gap: NDArray[np.bool_], gaps: Sequence[str], request: Request) -> RawData:
    """Leave out each example that lacks a label, and say so. `gaps` are the ways in which a gap is written."""
    if not is_gap.any():
        return examples
    unlabelled = _in_each_example(examples, is_gap)
    first = examples.place(int(np.argmax(unlabelled)))
    if unlabelled.all():
        raise InputError(f"{first}: every example lacks a label; is 'label' the right column?")
    if examples.is_test is not None and unlabelled[examples.is_test].all():
        raise InputError(
            f"{examples.place(int(np.argmax(examples.is_test)))}: no example of the test set has a label, so nothing "
            "can be scored on it. Train without it, and give it to lspray predict"
        )
    if examples.is_test is not None and unlabelled[~examples.is_test].all():
        raise InputError(f"{first}: no example outside the test set has a label")
    names = examples.names_or_numbers()[unlabelled]
    spellings = listed([text or "(empty)" for text in gaps], 5)
    verb = "examples has no label and is" if len(names) == 1 else "examples have no label and are"
    message = f"{len(names):,} of {len(examples):,} {verb} left out. The first is at {first}; written as {spellings}."
    named = tuple(map(str, names[:_MOST_NAMED]))
    request.findings.append(Finding(FindingKind.UNLABELLED, Action.LEFT_OUT, message, examples=named, key="relabel"))
    return examples.only(~unlabelled)
