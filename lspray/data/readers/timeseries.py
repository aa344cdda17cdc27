"""The time series of the UCR and UEA archives.

A .ts file has `v,v,…:v,v,…:label`, a dimension between colons. The UCR's own layout is `label v v …`.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import Numbers, is_missing, is_number, is_word, number
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.files import File, most
from lspray.errors import InputError

_SWITCHES = ("@classlabel", "@targetlabel", "@missing")
Frames = NDArray[np.float32]
Times = NDArray[np.float64]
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
    stamps: dict[int, list[Times]] = {}
    for line, text in lines:
        if "(" in text and (times := _times(text)):
            stamps[len(series.frames)] = times
        parts = _STAMPED.sub(r"\2", text).split(":")
        label, place = "", ""
        if (classes or targets) and (request.labelled or len(parts) != request.n_features):
            label, place = parts.pop().strip(), file.at(line, len(parts))
            if not parts or not label or "," in label:
                raise InputError(f"{file.at(line)}: the series must end with ':' and its label")
            if request.labelled and declared and _whole(label).casefold() not in declared:
                raise InputError(f"{place}: the label '{label}' is not among those of @classLabel")
        series.add(line, [part.split(",") for part in parts], label, place, Numbers(), len(series.frames) in stamps)
    step = _resample(series, stamps, request)
    examples = series.examples(request, "after @data")
    examples.reading = replace(examples.reading, time_step=step)
    return examples


def _times(text: str) -> list[Times] | None:
    """Return each dimension's time stamps, as numbers or in seconds, or None if they are neither numbers nor dates."""
    dimensions = [[stamp.strip() for stamp, _ in _STAMPED.findall(part)] for part in re.split(r"(?<=\))\s*:", text)]
    with suppress(ValueError):
        return [np.array(own, float) for own in dimensions if own]
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # NumPy's, about time zones
        return [np.array(own, "datetime64[us]").astype(float) / 1e6 for own in dimensions if own]
    return None


def _is_even(dimensions: list[Times]) -> bool:
    """Whether every dimension has the same times, one step apart. Months and years are steps too."""
    steps = np.diff(dimensions[0])
    is_regular = not len(steps) or 0 < steps.max() < 1.2 * steps.min()
    return bool(is_regular) and all(np.array_equal(times, dimensions[0]) for times in dimensions)


def _resample(series: "_Series", stamps: dict[int, list[Times]], request: Request) -> float | None:
    """If some series has uneven time stamps, interpolate all at the usual step between them. Return that step."""
    file = series.file
    uneven = [series.lines[i] for i, dimensions in stamps.items() if not _is_even(dimensions)]
    step = request.reading.time_step
    if uneven and not request.is_later_file:
        steps = np.concatenate([np.diff(np.unique(times)) for own in stamps.values() for times in own])
        step = float(np.median(steps)) if len(steps) else None
    if uneven:
        done = f"every series is interpolated at steps of {step:g}" if step else "they are read as even, as in training"
        message = (
            f"{file.at(uneven[0])}: the time stamps are uneven, here and in {len(uneven) - 1:,} more series; {done}."
        )
        request.findings.append(Finding(FindingKind.TIME_STEPS, Action.FILLED if step else Action.KEPT, message))
    if step is None:
        return None
    total = 0
    for i, dimensions in stamps.items():
        frames = series.frames[i]
        if len(dimensions) != frames.shape[1]:
            raise InputError(f"{file.at(series.lines[i])}: only some of its dimensions have time stamps")
        first, last = min(times.min() for times in dimensions), max(times.max() for times in dimensions)
        count = round((last - first) / step) + 1
        total += count
        limits.check_dense(total, frames.shape[1], f"{file.name}, at steps of {step:g},")
        grid, channels = first + step * np.arange(count), []
        for times, values in zip(dimensions, frames.T, strict=True):
            order = np.argsort(times[: len(values)], kind="stable")
            channels.append(np.interp(grid, times[order], values[order]))
        series.frames[i] = np.column_stack(channels).astype(np.float32)
    return step


def is_ucr(file: File, request: Request) -> bool:
    """It looks like any table of numbers, so the archive's names must show it, or else a model of one channel."""
    spec = request.spec
    of_a_table = spec.label, spec.bag, spec.column("group"), spec.fold, spec.header, spec.structure
    if any(value is not None for value in of_a_table):
        return False
    # A title is a short line, and a table's header a long line of words. A stray word is for the reader to name.
    rows = [cells[1:] for line in file.sample if len(cells := _cells(line)) > 3]
    is_numeric = [most(not is_word(cell) for cell in cells[:100]) and any(map(is_number, cells)) for cells in rows]
    columns = zip(*rows, strict=False)
    has_words = len(rows) > 1 and any(most(map(is_word, column)) for column in islice(columns, 100))
    numeric = bool(rows) and all(is_numeric) and not has_words and 2 * len(rows) > len(file.sample)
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
        self.lines: list[int] = []
        self.bridged: list[int] = []

    def add(
        self, line: int, dimensions: list[list[str]], label: str, place: str, numbers: Numbers, is_stamped: bool = False
    ) -> None:
        """With time stamps, each dimension may have its own length."""
        file = self.file
        for d, cells in enumerate(dimensions):
            while cells and is_missing(cells[-1]):
                cells.pop()
            if not cells:
                raise InputError(f"{file.at(line, d)}: there are no values")
            if len(cells) != len(dimensions[0]) and not (self.gaps or is_stamped):
                first = len(dimensions[0])
                raise InputError(f"{file.at(line, d)}: {len(cells)} values, but the first dimension has {first}")
        frames = np.empty((max(map(len, dimensions)), len(dimensions)), np.float32)
        for d, cells in enumerate(dimensions):
            values = self._values(line, d, cells, len(cells) if is_stamped else len(frames), numbers)
            frames[:, d] = np.pad(values, (0, len(frames) - len(values)), "edge")
        if self.frames and len(dimensions) != (first := self.frames[0].shape[1]):
            raise InputError(f"{file.at(line)}: {len(dimensions)} dimensions, but the first series has {first}")
        self.frames.append(frames)
        self.lines.append(line)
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
            message = f"{name}: interpolated the gaps of {len(set(self.bridged))} series, from line {self.bridged[0]}."
            request.findings.append(Finding(FindingKind.SERIES_GAPS, Action.FILLED, message))
        offsets = running_total([len(frames) for frames in self.frames])
        limits.check_dense(int(offsets[-1]), self.frames[0].shape[1], name)
        examples = RawData("sequences", np.concatenate(self.frames), offsets, name)
        if request.labelled:
            examples.labels, examples.places = objects(self.labels), objects(self.places)
        return examples
