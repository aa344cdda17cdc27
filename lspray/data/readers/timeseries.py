"""The .ts files of the UCR and UEA archives: `v,v,…:v,v,…:label`, a dimension between colons."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.files import File
from lspray.data.readers.numerals import Numbers
from lspray.errors import InputError

_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")


def is_ts(file: File, _: Request) -> bool:
    return bool(re.match(r"@(problemname|timestamps|univariate|classlabel)\s+\S", file.sample[0], re.IGNORECASE))


def read_ts(file: File, request: Request) -> RawData:
    stripped = ((line, text.strip(" \t\n\x1a")) for line, text in enumerate(file.lines(), 1))
    lines = ((line, text) for line, text in stripped if text and text[0] not in "#%")
    tags = _header(file, lines)
    has_label = any(tags.get(tag, [""])[0].lower() == "true" for tag in ("@classlabel", "@targetlabel"))
    if request.labelled and tags.get("@classlabel", [""])[0].lower() != "true":
        raise InputError(f"{file.name} has no classes: its header lacks '@classLabel true'")
    declared = {label.casefold() for label in tags.get("@classlabel", [])[1:]}
    series: list[NDArray[np.float32]] = []
    labels, places = [], []
    for line, text in lines:
        parts = _STAMPED.sub(r"\1", text).split(":")
        if has_label and (request.labelled or len(parts) != request.n_features):
            labels.append(parts.pop().strip())
            places.append(file.at(line, len(parts)))
            if not parts or not labels[-1] or "," in labels[-1]:
                raise InputError(f"{file.at(line)}: the series must end with ':' and its label")
            if request.labelled and declared and labels[-1].casefold() not in declared:
                raise InputError(f"{places[-1]}: the label '{labels[-1]}' is not among those of @classLabel")
        series.append(_series(file, line, parts))
        if len(parts) != series[0].shape[1]:
            raise InputError(f"{file.at(line)}: {len(parts)} dimensions, but the first series has {series[0].shape[1]}")
    if not series:
        raise InputError(f"{file.name} has no series after @data")
    offsets = running_total([len(frames) for frames in series])
    limits.check_dense(int(offsets[-1]), series[0].shape[1], file.name)
    examples = RawData("sequences", np.concatenate(series), offsets, file.name)
    if request.labelled:
        examples.labels, examples.places = objects(labels), objects(places)
    return examples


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


def _series(file: File, line: int, parts: list[str]) -> NDArray[np.float32]:
    """(T, D). The archives pad short series with missing values, which are dropped; any other is an error."""
    dimensions = [part.split(",") for part in parts]
    for d, cells in enumerate(dimensions):
        while len(cells) > 1 and cells[-1].strip().lower() in ("?", "nan", ""):
            cells.pop()
        if len(cells) != len(dimensions[0]):
            raise InputError(
                f"{file.at(line, d)}: {len(cells)} values, but the first dimension has {len(dimensions[0])}"
            )
    length = len(dimensions[0])
    cells = [cell for dimension in dimensions for cell in dimension]
    values = Numbers().convert(cells, lambda i: f"{file.at(line, i // length)}, value {i % length + 1}")
    return values.reshape(-1, length).T
