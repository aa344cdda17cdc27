"""Choose the data keys for a file of which little is said, and say in plain sentences what was chosen."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from lspray.data.findings import FindingKind
from lspray.data.guess.choices import Guess
from lspray.data.guess.table import TableGuess
from lspray.data.guess.task import is_quantity
from lspray.data.numerals import is_missing, number
from lspray.data.paths import is_url, local_path
from lspray.data.raw import RawData, Request, encode
from lspray.data.readers import formats
from lspray.data.readers.files import File
from lspray.data.registry import READERS
from lspray.data.spec import DataSpec
from lspray.data.tables.profile import Profile
from lspray.errors import InputError

__all__ = ["Guess", "guess_keys"]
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
_MAY_HOLD_QUANTITIES = ("ucr", "svmlight", "musk", "npz", "mat")
_TRAIN = re.compile(r"(?<![a-zA-Z])(TRAIN|train)(?![a-z])|Train(?![a-z])")
_TEST = {"TRAIN": "TEST", "Train": "Test", "train": "test"}


def guess_keys(path: str | Path, given: Mapping[str, Any] | None = None) -> Guess:
    """Return the whole `data` section, with a sentence or a finding for each choice.

    A key that is `given` is never overruled, and one that is given as None is not guessed. Raises InputError where the
    label could be one of several columns, or could as well be classes as a quantity.
    """
    given = given or {}
    guess = Guess({"path": str(path)} | {key: value for key, value in given.items() if value is not None}, set(given))
    spec = _spec(guess.keys)
    if spec.loader:
        return guess
    file = File(str(path), spec.encoding)
    has_own_split = spec.fold is not None or spec.train_folds or spec.test_folds
    sibling = _test_file(str(path)) if guess.is_open("test_path") and not has_own_split else None
    name = formats.format_of(file, Request(spec))
    if READERS[name].is_table:
        profile = _profile(file, spec)
        if not (name == "csv" and guess.keys.keys() <= {"path", "test_path", "task"} and _holds_series(profile)):
            test = spec.test_path or sibling
            table = TableGuess(profile, guess, last_is_label=name == "arff")
            table.choose(_spec(guess.keys), _profile(File(test, spec.encoding), spec) if test else None, sibling)
            return guess
        name = guess.keys["format"] = "ucr"
    guess.say(f"Read {Path(file.name).name} as {_FORMATS.get(name, f'the {name} format')}.")
    _look_inside(guess, file, name, sibling)
    return guess


def _spec(keys: dict[str, Any]) -> DataSpec:
    try:
        return DataSpec.model_validate(keys)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, ['data', *fault['loc'][:1]]))}: {fault['msg']}") from None


def _profile(file: File, spec: DataSpec) -> Profile:
    return Profile.of(formats.read_joined_table(file, Request(spec)), spec.decimal)


def _test_file(location: str) -> str | None:
    """Return X_TEST.ts for X_TRAIN.ts, or test.csv for train.csv, if it is there."""
    path = local_path(location)
    words = [] if is_url(location) else list(_TRAIN.finditer(path.name))
    for word in reversed(words):  # the word may also be part of the data set's own name
        sibling = path.with_name(path.name[: word.start()] + _TEST[word[0]] + path.name[word.end() :])
        if sibling.exists():
            return str(sibling)
    return None


def _holds_series(profile: Profile) -> bool:
    """Whether the rows are a label, then values that are padded at the end or change little from one to the next."""
    columns = profile.at(profile.table.used)
    if profile.table.header or len(columns) < 5 or not all(column.is_numeric for column in columns):
        return False
    if not columns[0].is_whole or columns[1].is_whole or 2 * columns[0].count > len(profile.table):
        return False
    values = np.column_stack([column.values[:500] for column in columns[1:]])
    gaps = np.isnan(values)
    if gaps.any():
        return bool(np.all(gaps[:, 1:] >= gaps[:, :-1]) and gaps[:, -2].any())
    values -= values.mean(axis=0)
    return len(columns) > 24 and bool(np.mean(np.diff(values) ** 2) < 0.3 * values.var())


def _look_inside(guess: Guess, file: File, name: str, sibling: str | None) -> None:
    """Choose the task and the test set of data that is no table."""
    spec = _spec(guess.keys)
    task_is_open = guess.is_open("task") and spec.positive is None and spec.label_type != "text"
    task, shared_group = None, None
    if name == "ts" and any(line.lower().split()[:2] == ["@targetlabel", "true"] for line in file.head):
        task = "regression"
    elif name in _MAY_HOLD_QUANTITIES:
        request = Request(spec.model_copy(update={"task": "classification"}))
        examples = formats.read(file.location, request)
        if guess.is_open("structure") and any(found.kind is FindingKind.SERIES_AS_BAGS for found in request.findings):
            guess.keys["structure"] = "sequences"
            guess.say("Each example is a few rows of smoothly running values, so they are the channels of a series.")
        task = _task_of(examples, holds_classes=name in ("ucr", "musk")) if task_is_open else None
        if sibling and examples.groups is not None and spec.group is not False:
            test = formats.read(sibling, Request(request.spec, reading=examples.reading))
            shared = set(encode(examples.groups)[1]).intersection(() if test.groups is None else encode(test.groups)[1])
            shared_group = min(map(str, shared), default=None)
    if task and task_is_open:
        guess.keys["task"] = task
        guess.say(f"Its labels are {'numbers on a scale' if task == 'regression' else 'codes'}, so the task is {task}.")
    if sibling:
        guess.take_test_file(sibling, shared_group)


def _task_of(examples: RawData, holds_classes: bool) -> str | None:
    """Return the task, if the labels are numbers and it would not be clear without the key."""
    if examples.labels is None or examples.label_lists or examples.structure not in ("bags", "sequences"):
        return None
    codes, classes = encode(examples.labels if examples.label_names is None else examples.label_names[examples.labels])
    values = [np.nan if is_missing(str(label)) else number(str(label), ".") for label in classes]
    if None in values:
        return None
    if is_quantity(np.array(values)[codes], ["class"] if holds_classes else [], f"{examples.source}: the label"):
        return "regression"
    return "classification" if len(classes) > 10 else None
