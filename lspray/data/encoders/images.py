"""Image files as examples: each becomes candidates with boxes."""

import hashlib
import json
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lspray.data import limits, locations
from lspray.data.encoder_spec import Encoder, encoder_for
from lspray.data.encoders import regions
from lspray.data.encoders.checkpoint import Checkpoint, find_checkpoint
from lspray.data.encoders.own_boxes import read_own_boxes
from lspray.data.encoders.pictures import BadPicture, picture_size
from lspray.data.encoders.store import open_store
from lspray.data.encoders.work import Item, Job, Vectors, encoded, is_affordable, stacked
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.folders import Located
from lspray.data.readers.listing import Listing
from lspray.errors import InputError

_SIZES = (448, 336, 224)  # for the longer side; encoders are mostly trained at the last
_PATCHES_A_SIDE = 32  # at most, unless `size` is given
_COMFORTABLE, _MOST = 300_000, 1_000_000  # candidates in all, past which the defaults get coarser
_SCALES = (1, 0.5, 0.25)
_FILE_BYTES = 1 << 30
_THREADS = 4


class Picture(NamedTuple):
    found: Located
    digest: str
    size: regions.Pair


@dataclass(frozen=True)
class ImageJob(Job):
    """`side` is a crop's, in patches, or 0 for an image's own patches."""

    stride: int
    side: int

    def identity(self) -> Any:
        return ["images", self.stride, self.side]

    def __call__(self, payloads: list[Any]) -> list[Vectors]:
        from lspray.data.encoders.image_network import ImageNetwork

        network = ImageNetwork(self.checkpoint)
        if self.side:
            return [network.of_crops(content, boxes, self.side, self.stride) for content, boxes in payloads]
        return [network.of_patches(content, grid, self.stride) for content, grid in payloads]


def read_images(listing: Listing, request: Request) -> RawData:
    encoder = encoder_for("images", request.spec.encoder, request.reading.encoder)
    checkpoint = find_checkpoint(encoder.name, encoder.revision)
    stride, pictures = _stride(checkpoint), _inspected(listing)
    own = {}
    if encoder.regions == "boxes":
        own = read_own_boxes(encoder.boxes, listing, {i: picture.size for i, picture in pictures.items()})
    examples, order = _each_once(*listing.sound(), pictures)
    chosen, several = [pictures[i] for i in order], len(order) > len(examples)
    encoder = _with_defaults(encoder, chosen, checkpoint, several or examples.structure == "multilabel")
    encoder = encoder.model_copy(update={"name": checkpoint.name, "revision": checkpoint.revision})
    if examples.structure == "multilabel" and encoder.regions != "whole":
        raise InputError(f"{examples.source}: with several labels an image is one vector; set encoder.regions: whole")

    if encoder.regions in ("tiles", "boxes"):
        boxes = [own[i] if own else regions.tiles(pictures[i].size, encoder.tile or 0) for i in order]
        examples.rows = _of_crops(chosen, boxes, encoder, checkpoint, stride, examples.source)
    else:
        examples.rows, boxes, whole = _of_patches(chosen, encoder, checkpoint, stride, examples.source)
        sizes = np.diff(examples.offsets)[:, None]
        examples.whole = (np.add.reduceat(whole, examples.offsets[:-1]) / sizes).astype(np.float32)
    counts, corners = list(map(len, boxes)), np.concatenate(boxes).astype(np.float32)
    if several:
        names = np.repeat(objects(listing.names[i] for i in order), counts)
        examples.locations = locations.table(file=names, **dict(zip(locations.BOX, corners.T, strict=True)))
    else:
        examples.locations, examples.files = locations.boxes(corners), objects(p.found.location for p in chosen)
    examples.offsets = running_total(counts)[examples.offsets]
    examples.reading = replace(examples.reading, encoder=encoder)
    return examples


def _config(checkpoint: Checkpoint) -> dict[str, Any]:
    return checkpoint.config.get("vision_config") or checkpoint.config


def _width(checkpoint: Checkpoint) -> int:
    config = _config(checkpoint)
    return (config.get("hidden_sizes") or [config.get("hidden_size", 1)])[-1]


def _stride(checkpoint: Checkpoint) -> int:
    """The pixels to a patch. A network of several stages halves the image in each."""
    config = _config(checkpoint)
    stages, patch = config.get("depths") or config.get("hidden_sizes"), config.get("patch_size")
    if config.get("is_encoder_decoder") or not (stages or patch or "num_channels" in config):
        raise InputError(
            f"the files are images, and {checkpoint.name} ({config.get('model_type')}) is no image encoder"
        )
    patch = patch[0] if isinstance(patch, list) else patch
    return (patch or 4) * 2 ** (len(stages) - 1) if stages else patch or 32


def _inspected(listing: Listing) -> dict[int, Picture]:
    """Rejects the files that cannot be decoded. Content that was decoded once is not tried again."""

    def attempt(look: Any, i: int) -> Any:
        try:
            return look(_content(files[i]))
        except BadPicture as fault:
            return listing.reject(i, *fault.args)
        except InputError as error:
            return listing.reject(i, "cannot be read", str(error).removeprefix(files[i].name).strip())

    files = dict(listing.found())
    with ThreadPoolExecutor(_THREADS) as threads, open_store("image-sizes") as known:
        hashes = threads.map(partial(attempt, lambda content: hashlib.sha256(content).hexdigest()[:32]), files)
        digests = {i: digest for i, digest in zip(files, hashes, strict=True) if digest}
        new = [i for i, digest in digests.items() if digest not in known]
        sizes = list(threads.map(partial(attempt, picture_size), new))
        known.add((digests[i], json.dumps(size).encode()) for i, size in zip(new, sizes, strict=True) if size)
        sound = {i: digest for i, digest in digests.items() if i not in listing.faults}
        return {i: Picture(files[i], digest, tuple(json.loads(known[digest]))) for i, digest in sound.items()}


def _content(found: Located) -> bytes:
    limits.check(found.size, _FILE_BYTES, "bytes", found.name)
    with found.file.opened() as stream:
        return stream.read()


def _each_once(examples: RawData, order: list[int], pictures: dict[int, Picture]) -> tuple[RawData, list[int]]:
    """A table with a row for each box names one image many times in its bag."""
    bags = np.split(order, examples.offsets[1:-1])
    distinct = [{pictures[i].found.location: i for i in bag.tolist()}.values() for bag in bags]
    examples.offsets = running_total(list(map(len, distinct)))
    return examples, [i for bag in distinct for i in bag]


def _with_defaults(encoder: Encoder, pictures: list[Picture], checkpoint: Checkpoint, as_wholes: bool) -> Encoder:
    """As fine as the images are, within what is comfortable to train on."""
    stride, layers = _stride(checkpoint), _config(checkpoint).get("num_hidden_layers", 0)

    def counts(size: int) -> list[int]:
        return [math.prod(regions.grid_of(picture.size, size, stride)) for picture in pictures]

    def suits(size: int) -> bool:
        return sum(counts(size)) <= _COMFORTABLE and is_affordable(counts(size), layers, _width(checkpoint))

    sizes = [min(size, size * stride * _PATCHES_A_SIDE // _SIZES[0]) for size in _SIZES]
    kind, size = encoder.regions or ("whole" if as_wholes else None), encoder.size
    if size is None:
        usual = np.median([max(picture.size) for picture in pictures])
        fine = sizes[:-1] if kind in (None, "patches") else []
        size = next((size for size in fine if size <= usual and suits(size)), sizes[-1])
    kind = kind or ("patches" if sum(counts(size)) <= _MOST else "windows")
    defaults: dict[str, dict[str, Any]] = {"windows": {"scales": _SCALES}, "tiles": {"tile": size}}
    return Encoder.model_validate(defaults.get(kind, {}) | encoder.written() | {"regions": kind, "size": size})


def _payload(picture: Picture, geometry: Any) -> tuple[bytes, Any]:
    content = _content(picture.found)
    if hashlib.sha256(content).hexdigest()[:32] != picture.digest:
        raise InputError(f"{picture.found.name} changed while it was being read; run the command again")
    return content, geometry


def _of_patches(
    pictures: list[Picture], encoder: Encoder, checkpoint: Checkpoint, stride: int, source: str
) -> tuple[Any, list[regions.Boxes], Any]:
    """The candidates' vectors and boxes, and each whole image's vector. All three kinds share their cache."""
    grids = [regions.grid_of(picture.size, encoder.size or 0, stride) for picture in pictures]
    cells = {
        grid: regions.patches(grid) if encoder.regions == "patches" else regions.windows(grid, encoder.scales or [1])
        for grid in set(grids)
    }
    total, whole = sum(len(cells[grid]) for grid in grids), []
    _check_count(total, checkpoint, source)
    items = [
        Item([picture.digest, grid], 1 + grid[0] * grid[1], grid[0] * grid[1], partial(_payload, picture, grid))
        for picture, grid in zip(pictures, grids, strict=True)
    ]

    def candidates() -> Iterator[Any]:
        for grid, vectors in zip(grids, encoded(ImageJob(checkpoint, stride, 0), items, "images", source), strict=True):
            whole.append(vectors[0].astype(np.float32))
            if encoder.regions == "windows":
                yield regions.means_within(vectors[1:], grid, cells[grid])
            else:
                yield vectors[1:] if encoder.regions == "patches" else vectors[:1]

    boxes = [regions.in_pixels(cells[grid], grid, p.size) for p, grid in zip(pictures, grids, strict=True)]
    return stacked(candidates(), total, source), boxes, np.stack(whole)


def _of_crops(
    pictures: list[Picture], boxes: list[regions.Boxes], encoder: Encoder, checkpoint: Checkpoint, stride: int, at: str
) -> Any:
    side, total = max(1, round((encoder.size or 0) / stride)), sum(map(len, boxes))
    _check_count(total, checkpoint, at)
    cuts = [np.hstack([np.floor(own[:, :2]), np.ceil(own[:, 2:])]).astype(int).tolist() for own in boxes]
    items = [
        Item([picture.digest, own], len(own), len(own) * side**2, partial(_payload, picture, own))
        for picture, own in zip(pictures, cuts, strict=True)
    ]
    return stacked(encoded(ImageJob(checkpoint, stride, side), items, "images", at), total, at)


def _check_count(count: int, checkpoint: Checkpoint, source: str) -> None:
    """Before any time is spent on them."""
    if count * (width := _width(checkpoint)) > limits.VALUES:
        raise InputError(
            f"{source}: its {count:,} candidates of {width} features pass the limit of {limits.VALUES:,} values; "
            "take fewer, with a smaller encoder.size, a larger encoder.tile, or encoder.regions: windows or whole"
        )
