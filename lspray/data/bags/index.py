"""What one reading of a file showed, kept under its path, size and times, so that it is not read again."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray.data.bags.files import Bag, open_bag
from lspray.data.leaks import bag_hash
from lspray.data.readers.folders import Located
from lspray.errors import InputError, shortened
from lspray.support.files import digest, replacing, write_json

_VERSION = 1


class Entry(NamedTuple):
    """`content` is a hash of the values, whatever the format, and `example` the bag's part in `example_hashes`.

    `boxes` names the file in the index that has its patches' places. With a `fault`, the rest means nothing.
    """

    content: str = ""
    size: int = 0
    width: int = 0
    dtype: str = "float32"
    example: int = 0
    boxes: str | None = None
    columns: list[str] | None = None
    fault: tuple[str, str] | None = None


def entry_of(found: Located, index: Path) -> Entry:
    """Faults are not kept: their cause may lie outside the file."""
    kept = index / f"{digest([_VERSION, *found])}.json"
    with suppress(OSError, ValueError, TypeError):
        entry = Entry(*json.loads(kept.read_bytes()))
        if entry.boxes is None or (index / entry.boxes).stat().st_size == 16 * entry.size:
            return entry
    if found.size == 0 and found.stamp:
        return Entry(fault=("empty", ""))
    try:
        with open_bag(found.location) as bag:
            entry, boxes = _examined(bag)
    except InputError as error:
        return Entry(fault=("unreadable", shortened(str(error).replace(found.name, "it").removeprefix("it, "), 120)))
    if boxes is not None:
        entry = entry._replace(boxes=f"{kept.stem}-{hashlib.sha256(boxes).hexdigest()[:8]}.boxes")
        with replacing(index / str(entry.boxes), binary=True) as file:
            file.write(boxes.tobytes())
    if found.stamp and not entry.fault:
        write_json(kept, entry, indent=None)
    return entry


def content_hash(bag: Bag) -> Any:
    """To be updated with each of its blocks."""
    return hashlib.sha256(f"{bag.dtype} {tuple(map(int, bag.shape))}".encode())


def _examined(bag: Bag) -> tuple[Entry, Any]:
    count, width = map(int, bag.shape)
    if not count * width:
        return Entry(fault=("empty", "")), None
    content, example, row = content_hash(bag), 0, 0
    for block in bag.blocks():
        wide = block.astype(np.float32, copy=False)
        if not (finite := np.isfinite(wide)).all():
            return Entry(fault=("NaN or infinite values", f"row {row + finite.all(axis=1).argmin() + 1:,}")), None
        content.update(block.data)
        example, row = (example + bag_hash(wide)) % 2**64, row + len(block)
    return Entry(content.hexdigest()[:32], count, width, bag.dtype, example, None, bag.columns), bag.boxes()
