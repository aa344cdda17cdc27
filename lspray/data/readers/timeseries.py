"""The time series of the UCR and UEA archives.

A .ts file has `v,v,…:v,v,…:label`, a dimension between colons. The UCR's own layout is `label v v …`.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.findings import DataWarning
from lspray.data.numerals import Numbers, is_missing, is_number, is_word, number
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.files import File, most
from lspray.errors import InputError

_SWITCHES = ("@classlabel", "@targetlabel", "@missing")
Frames = NDArray[np.float32]
_STAMPED = re.compile(r"\(([^()]*),([^(),]*)\)")


def is_ts(file: File, _: Request) -> bool:
    return bool(re.match(r"@(problemname|timestamps|univariate|classlabel)\s+\S", file.sample[0], re.IGNORECASE))


def read_ts(file: File, request: Request) -> RawData:
    lines = _lines(file)
    tags = _header(file, lines)
    classes, targets, gaps = (tags.get(tag, [""])[0].lower() == "true" for tag in _SWITCHES)
    if request.labelled and not (classes or targets):
        raise InputError(f"{file.name} has no classes: its header lacks '@classLabel true'")
    if request.labelled and not (classes or request.spec.task):
        raise InputError(f"{file.name} has a number to predict for each series; set 'task: regression'")
    declared = {_whole(label).casefold() for label in tags.get("@classlabel", [])[1:]}
    series = _Series(file, gaps)
    uneven = None
    for line, text in lines:
        if "(" in text and uneven is None and not _evenly_stamped(text):
            uneven = line
        parts = _STAMPED.sub(r"\2", text).split(":")
        label, place = "", ""
        if (classes or targets) and (request.labelled or len(parts) != request.n_features):
            label, place = parts.pop().strip(), file.at(line, len(parts))
            if not parts or not label or "," in label:
                raise InputError(f"{file.at(line)}: the series must end with ':' and its label")
            if request.labelled and declared and _whole(label).casefold() not in declared:
                raise InputError(f"{place}: the label '{label}' is not among those of @classLabel")
        series.add(line, [part.split(",") for part in parts], label, place, Numbers())
    if uneven:
        message = f"{file.at(uneven)}: the time stamps are uneven, but values are read as evenly spaced; resample them"
        warnings.warn(message, DataWarning, stacklevel=2)
    return series.examples(request, "after @data")


def is_ucr(file: File, request: Request) -> bool:
    """It looks like any table of numbers, so the archive's names must show it, or else a model of one channel."""
    spec = request.spec
    if any(
        value is not None
        for value in (spec.label, spec.bag, spec.column("group"), spec.fold, spec.header, spec.structure)
    ):
        return False
    rows = [_cells(line)[:-1] for line in file.sample]
    numeric = all(len(cells) > 2 and is_number(cells[1]) for cells in rows) and not any(map(is_word, rows[0][1:]))
    named = file.stem.upper().endswith(("_TRAIN", "_TEST")) or spec.window is not None
    one_channel = request.n_features == 1 and not request.feature_names
    return numeric and (one_channel or request.reading.ucr or (named and request.labelled))


def read_ucr(file: File, request: Request) -> RawData:
    """A series to be predicted may lack its label, if some first cell is a number that no class would be."""
    rows = ((line, _cells(text)) for line, text in _lines(file))
    firsts = (number(_cells(text)[0], ".") for _, text in _lines(file))
    has_label = (
        request.labelled or request.spec.task == "regression" or not any(first and first % 1 for first in firsts)
    )
    series = _Series(file, gaps=True)
    numbers = Numbers(None, "," if most(";" in line for line in file.sample) else ".")
    for line, cells in rows:
        if not series.frames and not any(map(is_number, cells[1:])) and any(map(is_word, cells)):
            continue  # a title or a header
        if any(cells):
            if has_label and not cells[0] and request.labelled:
                raise InputError(f"{file.at(line, 0)}: the label is missing")
            series.add(line, [cells[has_label:]], _whole(cells[0]), file.at(line, 0), numbers)
    examples = series.examples(request, "of a label and then its values")
    examples.reading = replace(examples.reading, ucr=True)
    return examples


def _cells(text: str) -> list[str]:
    separator = next((mark for mark in "\t;|," if mark in text), None)
    return [cell.strip(' "') for cell in text.split(separator)]


def _lines(file: File) -> Iterator[tuple[int, str]]:
    stripped = ((line, text.rstrip(" \t\n\x1a").lstrip(" ")) for line, text in enumerate(file.lines(), 1))
    return ((line, text) for line, text in stripped if text and text.lstrip()[:1] not in "#%")


def _whole(label: str) -> str:
    """MATLAB writes the class 10 as 1.0000000e+01."""
    value = number(label, ".") if re.search("[.e]", label) and not label.isalpha() else None
    return str(int(value)) if value is not None and value.is_integer() else label


def _evenly_stamped(text: str) -> bool:
    """Whether every dimension has the same times, one step apart. Months and years are steps too."""
    stamps = [stamp.strip() for stamp, _ in _STAMPED.findall(text)]
    times = list(dict.fromkeys(stamps))
    if stamps != times * (len(stamps) // max(len(times), 1)):
        return False
    for kind in (float, "datetime64[us]"):
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # NumPy's, about time zones
            steps = np.diff(np.array(times, kind)).astype(float)
            return not len(steps) or bool(0 < steps.max() < 1.2 * steps.min())
    return True


def _header(file: File, lines: Iterator[tuple[int, str]]) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for line, text in lines:
        tag, *values = text.split() or [""]
        if tag.lower() == "@data":
            return tags
        if not tag.startswith("@"):
            raise InputError(f"{file.at(line)}: expected a header line such as @data, not {text[:40]!r}")
        tags[tag.lower()] = values or [""]
    raise InputError(f"{file.name} has no @data line")


class _Series:
    """A file's series. Missing values at the end are padding; others are interpolated if `gaps` are allowed."""

    def __init__(self, file: File, gaps: bool) -> None:
        self.file, self.gaps = file, gaps
        self.frames: list[Frames] = []
        self.labels: list[str] = []
        self.places: list[str] = []
        self.bridged: list[int] = []

    def add(self, line: int, dimensions: list[list[str]], label: str, place: str, numbers: Numbers) -> None:
        file = self.file
        for d, cells in enumerate(dimensions):
            while cells and is_missing(cells[-1]):
                cells.pop()
            if not cells:
                raise InputError(f"{file.at(line, d)}: there are no values")
            if len(cells) != len(dimensions[0]) and not self.gaps:
                first = len(dimensions[0])
                raise InputError(f"{file.at(line, d)}: {len(cells)} values, but the first dimension has {first}")
        frames = np.empty((max(map(len, dimensions)), len(dimensions)), np.float32)
        for d, cells in enumerate(dimensions):
            frames[:, d] = self._values(line, d, cells, len(frames), numbers)
        if self.frames and len(dimensions) != (first := self.frames[0].shape[1]):
            raise InputError(f"{file.at(line)}: {len(dimensions)} dimensions, but the first series has {first}")
        self.frames.append(frames)
        self.labels.append(label)
        self.places.append(place)

    def _values(self, line: int, d: int, cells: list[str], length: int, numbers: Numbers) -> NDArray[np.floating]:
        known = [i for i, cell in enumerate(cells) if cell[-1:].isdigit() or not is_missing(cell)]
        place = f"{self.file.at(line, d)}, value"
        if len(known) < length and not self.gaps:
            gap = min(set(range(length)).difference(known))
            raise InputError(f"{place} {gap + 1}: it is missing; to interpolate such values, declare '@missing true'")
        values = numbers.convert([cells[i] for i in known], lambda i: f"{place} {known[i] + 1}")
        if len(known) == length:
            return values
        self.bridged.append(line)
        return np.interp(np.arange(length), known, values)

    def examples(self, request: Request, wanted: str) -> RawData:
        name = self.file.name
        if not self.frames:
            raise InputError(f"{name} has no series {wanted}")
        if self.bridged:
            message = f"{name}: interpolated the gaps of {len(set(self.bridged))} series, from line {self.bridged[0]}"
            warnings.warn(message, DataWarning, stacklevel=2)
        offsets = running_total([len(frames) for frames in self.frames])
        limits.check_dense(int(offsets[-1]), self.frames[0].shape[1], name)
        examples = RawData("sequences", np.concatenate(self.frames), offsets, name)
        if request.labelled:
            examples.labels, examples.places = objects(self.labels), objects(self.places)
        return examples
