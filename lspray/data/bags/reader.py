"""From located files to examples whose rows stay on disk."""

import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from lspray.data import locations
from lspray.data.bags import store
from lspray.data.bags.index import Entry, entry_of
from lspray.data.bags.rows import StoredBag, StoredRows
from lspray.data.findings import DataWarning
from lspray.data.raw import RawData, Request, objects
from lspray.data.readers.listing import Listing
from lspray.data.reading import BagLayout
from lspray.errors import listed
from lspray.support.cache import cache_folder
from lspray.support.files import digest


def read_bags(listing: Listing, request: Request) -> RawData:
    """Each new or changed file is read once, a block at a time, to check it and to hash it."""
    found, index = dict(listing.found()), cache_folder("bag-index")
    distinct = list(dict.fromkeys(found.values()))
    with store.explaining_disk_errors(), ThreadPoolExecutor(store.READERS) as threads:
        known = dict(zip(distinct, threads.map(partial(entry_of, index=index), distinct), strict=True))
    entries = {i: known[file] for i, file in found.items()}
    layout = _check_alike(listing, entries, request)
    examples, order = listing.sound()
    rows = StoredRows(tuple(StoredBag(found[i], *entries[i][:5]) for i in order), request.labelled)
    examples.files = objects(found[order[first]].name for first in examples.offsets[:-1])
    if len(order) == len(examples):  # places mean nothing in a bag of several slides
        lacking = [listing.names[i] for i in order if not entries[i].boxes]
        if not lacking:
            examples.locations = _boxes([index / str(entries[i].boxes) for i in order], len(rows))
        elif len(lacking) < len(order):
            message = f"{examples.source}: no coords are used, as some files have none: {listed(lacking, 5)}"
            warnings.warn(message, DataWarning, stacklevel=2)
    examples.rows, examples.offsets = rows, rows.offsets[examples.offsets]
    examples.reading = replace(examples.reading, bags=layout)
    return examples


def _check_alike(listing: Listing, entries: dict[int, Entry], request: Request) -> BagLayout:
    """The width and the column names that are right: those of training, or else the commonest."""
    sound = [entry for entry in entries.values() if not entry.fault]
    width = Counter(entry.width for entry in sound).most_common(1)[0][0] if sound else 0
    names = Counter(digest(entry.columns) for entry in sound if entry.columns and entry.width == width)
    layout = request.reading.bags or BagLayout(
        request.n_features or width, max(names, key=names.__getitem__, default=None)
    )
    for i, entry in entries.items():
        if entry.fault:
            listing.reject(i, *entry.fault)
        elif entry.width != layout.width:
            listing.reject(i, f"a width other than {layout.width:,}", f"{entry.width:,}")
        elif entry.columns and layout.names not in (None, digest(entry.columns)):
            listing.reject(i, "other column names, or another order of them")
    return layout


def _boxes(parts: list[Path], count: int) -> locations.Locations:
    def write(file: IO[bytes]) -> None:
        file.writelines(part.read_bytes() for part in parts)

    key = f"{digest([part.name for part in parts])}.boxes"
    return locations.boxes(store.mapped(key, (count, 4), np.float32, write))
