"""Choose the data keys for a file of which little is said, and say in plain sentences what was chosen."""

import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lspray.data.guess.label import is_quantity
from lspray.data.guess.profile import read_profile
from lspray.data.guess.table import TableGuess
from lspray.data.numerals import number
from lspray.data.raw import Request, encode
from lspray.data.readers import formats
from lspray.data.readers.files import File
from lspray.data.spec import DataSpec, is_url, local_path
from lspray.errors import InputError

__all__ = ["guess_keys"]
_FORMATS = {
    "ts": "time series in the .ts format",
    "ucr": "time series in the UCR archive's layout: a label, then the values",
    "svmlight": "svmlight rows",
    "msrc12": "MSRC-12 skeleton recordings",
    "conll": "tagged text: a token on each line",
    "conllu": "tagged text in the CoNLL-U format",
    "ocr": "words of handwritten letters, in Taskar's layout",
    "musk": "bags in UCI's Musk layout: molecule, conformation, features, class",
    "npz": "NumPy arrays",
    "mat": "MATLAB arrays",
    "voc": "images in the PASCAL VOC layout",
    "files": "a folder for each class, with a file for each example",
}
_TEST = {"TRAIN": "TEST", "Train": "Test", "train": "test"}


def guess_keys(path: str | Path, given: Mapping[str, Any] | None = None) -> tuple[dict[str, Any], list[str]]:
    """The whole `data` section, and a sentence for each choice. A key that is `given` is never overruled.

    Raises InputError where the label could be one of several columns.
    """
    keys = {"path": str(path)} | {key: value for key, value in (given or {}).items() if value is not None}
    spec = _spec(keys)
    if spec.loader:
        return keys, []
    file = File(keys["path"], spec.encoding)
    name = _format(file, spec)
    has_own_test = spec.test_path or spec.fold is not None or spec.train_folds or spec.test_folds
    sibling = None if has_own_test else _test_file(keys["path"])
    profile = read_profile(file, spec, name) if name in ("csv", "parquet") else None
    if profile and name == "csv" and keys.keys() <= {"path", "test_path"} and profile.holds_series():
        profile, name, keys["format"] = None, "ucr", "ucr"
        spec = _spec(keys)
    if profile:
        table = TableGuess(profile, keys)
        test = spec.test_path or sibling
        table.guess(_profile_of(test, spec) if test else None)
        keys, sentences = table.keys, table.sentences
        if sibling and not table.test_has_labels:
            sentences.append(f"{Path(sibling).name} has no labels, so it is not used; lspray predict can label it.")
        sibling = sibling if table.test_has_labels and "fold" not in keys else None
    else:
        sentences = [f"Read {Path(file.name).name} as {_FORMATS.get(name, f'the {name} format')}."]
        quantities, group = _look_inside(file, spec, name)
        if group:
            keys["group"] = group
            sentences.append(f"Examples with the same value of '{group}' stay on one side of every split.")
        if quantities and spec.task is None and spec.positive is None:
            keys["task"] = "regression"
            sentences.append("Its labels are numbers on a scale, so the task is regression.")
    if sibling:
        keys["test_path"] = sibling
        sentences.append(f"Took {Path(sibling).name}, which lies beside it, as the test set.")
    return keys, sentences


def _spec(keys: dict[str, Any]) -> DataSpec:
    try:
        return DataSpec.model_validate(keys)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, ['data', *fault['loc'][:1]]))}: {fault['msg']}") from None


def _format(file: File, spec: DataSpec) -> str:
    name = formats.format_of(file, Request(spec))
    return "csv" if spec.file is not None and name != "parquet" else name


def _profile_of(location: str, spec: DataSpec) -> Any:
    file = File(location, spec.encoding)
    name = _format(file, spec)
    return read_profile(file, spec, name) if name in ("csv", "parquet") else None


def _test_file(location: str) -> str | None:
    """X_TEST.ts for X_TRAIN.ts, or test.csv for train.csv, if it is there."""
    path = local_path(location)
    name = re.sub(r"(?<![a-zA-Z])(TRAIN|train)(?![a-z])|Train(?![a-z])", lambda found: _TEST[found[0]], path.name)
    found = not is_url(location) and name != path.name and path.with_name(name).exists()
    return str(path.with_name(name)) if found else None


def _look_inside(file: File, spec: DataSpec, name: str) -> tuple[bool, str | None]:
    """Whether the labels are quantities, and the unused array or field that says who belongs together."""
    if name == "ts":
        return any(line.lower().split()[:2] == ["@targetlabel", "true"] for line in file.head), None
    if name not in ("ucr", "svmlight", "musk", "npz", "mat"):
        return False, None
    with warnings.catch_warnings(record=True) as caught:  # loading gives them again
        warnings.simplefilter("always")
        examples = formats.read(file.location, Request(spec.model_copy(update={"task": "classification"})))
    offered = (re.search(r"'group: ([^']+)'(?!.*store it as)", str(warning.message)) for warning in caught)
    group = next((found[1] for found in offered if found), None)
    if examples.labels is None or examples.label_lists or examples.structure not in ("bags", "sequences"):
        return False, group
    codes, classes = encode(examples.labels)
    values = [number(str(label), ".") for label in classes]
    return None not in values and spec.label_type != "text" and is_quantity(np.array(values)[codes]), group
