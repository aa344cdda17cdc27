"""From located files to examples whose rows stay on disk."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from lspray.data import locations
from lspray.data.bags import scans
from lspray.data.bags.index import Entry, Fault, examine
from lspray.data.bags.rows import StoredBag, StoredRows
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, objects
from lspray.data.readers.listing import Listing
from lspray.data.reading import BagLayout
from lspray.errors import listed, shown
from lspray.support.files import digest

Value = TypeVar("Value")


def read_bags(listing: Listing, request: Request) -> RawData:
    files = dict(listing.found())
    examined = examine(list(files.values()))
    entries = {}
    for i, file in files.items():
        outcome = examined[file]
        if isinstance(outcome, Fault):
            listing.reject(i, outcome.kind, outcome.detail)
        else:
            entries[i] = outcome
    layout = request.reading.bags or _commonest_layout(list(entries.values()), request.n_features)
    _reject_unlike(listing, entries, layout)
    examples, order = listing.sound()
    used = [(files[i], entries[i]) for i in order]
    bags = (StoredBag(file, entry.content, entry.size, entry.width, entry.dtype, entry.example) for file, entry in used)
    rows = StoredRows(tuple(bags), reused=request.labelled)
    examples.files = objects(files[order[first]].name for first in examples.offsets[:-1])
    if len(order) == len(examples):  # places mean nothing in a bag of several slides
        _add_boxes(examples, [entry for _, entry in used], request)
    examples.rows, examples.offsets = rows, rows.offsets[examples.offsets]
    examples.reading = replace(examples.reading, bags=layout)
    return examples


def _commonest(values: Iterable[Value]) -> Value | None:
    counted = Counter(values).most_common(1)
    return counted[0][0] if counted else None


def _commonest_layout(entries: list[Entry], model_width: int | None) -> BagLayout:
    width = model_width or _commonest(entry.width for entry in entries) or 0
    alike = [entry for entry in entries if entry.width == width]
    names = _commonest(digest(entry.columns) for entry in alike if entry.columns)
    return BagLayout(width, names, _commonest(entry.extractor for entry in alike if entry.extractor))


def _reject_unlike(listing: Listing, entries: dict[int, Entry], layout: BagLayout) -> None:
    """Features of one width from two networks have nothing in common, so the extractor's name counts too."""
    for i, entry in entries.items():
        if entry.width != layout.width:
            listing.reject(i, f"a width other than {layout.width:,}", f"{entry.width:,}")
        elif entry.extractor and layout.extractor not in (None, entry.extractor):
            listing.reject(i, f"from an extractor other than {shown(layout.extractor)}", shown(entry.extractor))
        elif entry.columns and layout.names not in (None, digest(entry.columns)):
            listing.reject(i, "other column names, or another order of them")


def _add_boxes(examples: RawData, entries: list[Entry], request: Request) -> None:
    """Each example is one file. Micrometres become pixels where the slide is there to give their size."""
    assert examples.names is not None and examples.files is not None
    names = [str(name) for name in examples.names]
    lacking = [name for name, entry in zip(names, entries, strict=True) if entry.boxes is None]
    if lacking:
        if len(lacking) < len(entries):
            message = f"{examples.source}: no coords are used, as some files have none: {listed(lacking, 5)}."
            request.findings.append(Finding(FindingKind.COORDINATES, Action.LEFT_OUT, message, examples=tuple(lacking)))
        return
    beside, boxes, unconverted = scans.Scans(), [], []
    for name, file, entry in zip(names, examples.files, entries, strict=True):
        assert entry.boxes is not None
        scan = beside.scan_for(file) if entry.in_micrometres else None
        if scan and scan.micrometres_per_pixel:
            boxes.append(entry.boxes / scan.micrometres_per_pixel)
            continue
        boxes.append(entry.boxes)
        if entry.in_micrometres:
            unconverted.append(name)
    examples.locations = locations.boxes(np.concatenate(boxes))
    if unconverted:
        message = (
            f"{examples.source}: the coords of {len(unconverted):,} files are in micrometres, as STAMP writes them, "
            f"and so is their evidence, which gets no GeoJSON. To have it in pixels, {scans.ADVICE}."
        )
        request.findings.append(Finding(FindingKind.MICROMETRES, Action.KEPT, message, examples=tuple(unconverted)))
