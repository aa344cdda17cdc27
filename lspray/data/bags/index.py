"""What one reading of a bag's file showed. It is cached under the file's path, size and times."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lspray.data.bags import store
from lspray.data.bags.extractors import extractor_name
from lspray.data.bags.files import Bag, open_bag
from lspray.data.cache import Cache
from lspray.data.leaks import bag_hash
from lspray.data.readers.folders import Located
from lspray.errors import InputError, shortened
from lspray.support.files import digest

_VERSION = 2  # raise it when the same file would give another entry


@dataclass(frozen=True)
class Entry:
    """A sound file, of `size` rows of `width` features.

    `content` is a hash of the values, whatever their format. `example` is the bag's part in `example_hashes`.
    """

    content: str
    size: int
    width: int
    dtype: str
    example: int
    columns: list[str] | None = None
    extractor: str | None = None
    boxes: NDArray[np.float32] | None = None
    in_micrometres: bool = False

    def to_bytes(self) -> bytes:
        described = json.dumps(asdict(replace(self, boxes=None))).encode()
        return described + b"\n" + (b"" if self.boxes is None else self.boxes.tobytes())

    @staticmethod
    def from_bytes(content: bytes) -> "Entry":
        described, _, boxes = content.partition(b"\n")
        entry = Entry(**json.loads(described))
        return replace(entry, boxes=np.frombuffer(boxes, np.float32).reshape(-1, 4)) if boxes else entry


@dataclass(frozen=True)
class Fault:
    """Why a file cannot be used. Faults are not cached, since their cause may lie outside the file."""

    kind: str
    detail: str = ""


def examine(files: Sequence[Located]) -> dict[Located, Entry | Fault]:
    """Read each new or changed file once, a block at a time, to check it and to hash it."""
    keys = {file: digest([_VERSION, *file]) for file in files}
    found: dict[Located, Entry | Fault] = {}
    with Cache("bag-index", "entries") as cache, ThreadPoolExecutor(store.READERS) as threads:
        for file, key in keys.items():
            if (content := cache.get(key)) is not None:
                found[file] = Entry.from_bytes(content)
        new = [file for file in keys if file not in found]
        for start in range(0, len(new), 64):  # so that an interrupted check keeps most of its work
            batch = new[start : start + 64]
            found |= dict(zip(batch, threads.map(_examine_file, batch), strict=True))
            entries = {keys[file]: found[file] for file in batch if file.stamp}
            cache.add((key, entry.to_bytes()) for key, entry in entries.items() if isinstance(entry, Entry))
    return found


def _examine_file(file: Located) -> Entry | Fault:
    if file.size == 0 and file.stamp:
        return Fault("empty")
    try:
        with open_bag(file.location) as bag:
            return _examine_bag(bag)
    except InputError as error:
        return Fault("unreadable", shortened(str(error).replace(file.name, "it").removeprefix("it, "), 120))


def _examine_bag(bag: Bag) -> Entry | Fault:
    count, width = bag.shape
    if count == 0 or width == 0:
        return Fault("empty")
    patches = bag.patches()
    content, example, row = bag.start_hash(), 0, 0
    for block in bag.blocks():
        wide = block.astype(np.float32, copy=False)
        finite = np.isfinite(wide)
        if not finite.all():
            return Fault("NaN or infinite values", f"row {row + finite.all(axis=1).argmin() + 1:,}")
        content.update(block.data)
        example = (example + bag_hash(wide)) % 2**64
        row += len(block)
    entry = Entry(content.hexdigest()[:32], count, width, bag.dtype, example, bag.columns, extractor_name(bag.stated))
    return entry if patches is None else replace(entry, boxes=patches.boxes, in_micrometres=patches.in_micrometres)
