"""Image files as examples: each becomes candidates with boxes.

Images of over 8 bits share one range. It runs from 0 to the lowest of 255, 4,095 and 65,535 (or 1, for floats) that
holds all but the brightest 0.01% of every image. With negative values, it is the range of the values.
"""

import hashlib
import json
import math
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits, locations
from lspray.data.cache import Cache
from lspray.data.encoder_spec import Encoder, encoder_for
from lspray.data.encoders import regions
from lspray.data.encoders.checkpoint import Checkpoint, checkpoint_for
from lspray.data.encoders.own_boxes import read_own_boxes
from lspray.data.encoders.pictures import RULES, BadPicture, Rendering, Survey, levels_for, survey
from lspray.data.encoders.work import Item, Job, Vectors, encoded, is_affordable, stacked
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.folders import Located
from lspray.data.readers.listing import Listing
from lspray.errors import InputError
from lspray.support.files import digest

_SIZES = (448, 336, 224)  # for the longer side; encoders are mostly trained at the last
_PATCHES_A_SIDE = 32  # at most, unless `size` is given
_COMFORTABLE, _MOST = 300_000, 1_000_000  # candidates in all, past which the defaults get coarser
_SCALES = (1, 0.5, 0.25)
_FILE_BYTES = 1 << 30
_THREADS = 4


Result = TypeVar("Result")
Rows = NDArray[np.float32]


class Picture(NamedTuple):
    found: Located
    digest: str
    survey: Survey

    @property
    def size(self) -> regions.Pair:
        return self.survey.width, self.survey.height


@dataclass(frozen=True)
class ImageJob(Job):
    """`stride` is the pixels to a patch. `side` is a crop's, in patches, or 0 for an image's own patches."""

    rendering: Rendering
    stride: int
    side: int = 0

    def identity(self) -> list[object]:
        return ["images", self.rendering, self.stride, self.side]

    def __call__(self, payloads: list[Any]) -> list[Vectors]:
        from lspray.data.encoders.image_network import ImageNetwork

        network = ImageNetwork(self.checkpoint, self.rendering, self.is_strict)
        if self.side:
            return [network.of_crops(content, boxes, self.side, self.stride) for content, boxes in payloads]
        return [network.of_patches(content, grid, self.stride) for content, grid in payloads]


def read_images(listing: Listing, request: Request) -> RawData:
    is_training = request.reading.encoder is None
    encoder = encoder_for("images", request.spec.encoder, request.reading.encoder)
    checkpoint = checkpoint_for(encoder, request)
    rendering = Rendering(RULES if is_training else request.reading.image_rules, encoder.levels, encoder.channels)
    stride, pictures = _stride(checkpoint), _inspected(listing, rendering)
    own = {}
    if encoder.regions == "boxes":
        own = read_own_boxes(encoder.boxes, listing, {i: picture.size for i, picture in pictures.items()})
    examples, order = _each_once(*listing.sound(), pictures)
    chosen, several = [pictures[i] for i in order], len(order) > len(examples)
    rendering = _with_levels(rendering, chosen, examples.source, request)
    encoder = _with_defaults(encoder, chosen, checkpoint, several or examples.structure == "multilabel")
    pinned = {"name": checkpoint.name, "revision": checkpoint.revision, "levels": rendering.levels}
    encoder, job = encoder.model_copy(update=pinned), ImageJob(checkpoint, is_training, rendering, stride)
    if examples.structure == "multilabel" and encoder.regions != "whole":
        raise InputError(f"{examples.source}: with several labels an image is one vector; set encoder.regions: whole")

    if encoder.regions in ("tiles", "boxes"):
        boxes = [own[i] if own else regions.tiles(pictures[i].size, encoder.tile or 0) for i in order]
        examples.rows = _of_crops(chosen, boxes, encoder, job, examples.source, request.findings)
    else:
        examples.rows, boxes, whole = _of_patches(chosen, encoder, job, examples.source, request.findings)
        sizes = np.diff(examples.offsets)[:, None]
        examples.whole = (np.add.reduceat(whole, examples.offsets[:-1]) / sizes).astype(np.float32)
    counts, corners = list(map(len, boxes)), np.concatenate(boxes).astype(np.float32)
    if several:
        names = np.repeat(objects(listing.names[i] for i in order), counts)
        examples.locations = locations.table(file=names, **dict(zip(locations.BOX, corners.T, strict=True)))
    else:
        examples.locations, examples.files = locations.boxes(corners), objects(p.found.location for p in chosen)
    examples.offsets = running_total(counts)[examples.offsets]
    examples.reading = replace(examples.reading, encoder=encoder, image_rules=rendering.rules)
    return examples


def _with_levels(rendering: Rendering, pictures: list[Picture], source: str, request: Request) -> Rendering:
    """Give all deep images one range of values, so that a bright picture stays brighter than a dark one."""
    deep = [picture.survey for picture in pictures if picture.survey.values]
    if not deep or rendering.levels or rendering.rules < RULES:
        return rendering
    if request.reading.encoder:
        raise InputError(
            f"{source} has images of over 8 bits, and the training images had none; convert them as those "
            "were, or set 'encoder.levels' to their values of black and white, such as [0, 4095]"
        )
    black, white = levels_for(deep)
    message = (
        f"{source}: in the {len(deep):,} images of over 8 bits, {black:g} is taken for black and {white:g} for white. "
        "For another range, set 'encoder.levels'."
    )
    request.findings.append(Finding(FindingKind.PIXEL_RANGE, Action.READ_AS, message, key="encoder.levels"))
    return rendering._replace(levels=(black, white))


@cache
def _config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return the settings of the network for images, under the names that the transformers library gives them."""
    config = checkpoint.config
    if checkpoint.is_timm:
        family, arguments = config.get("architecture", ""), config.get("model_args") or {}
        named = re.search(r"^(?!swin).*_patch(\d+)", family)
        patch = arguments.get("patch_size") or (int(named[1]) if named else 32)
        return {"patch_size": patch, "hidden_size": arguments.get("embed_dim") or config.get("num_features", 1)}
    own = config.get("vision_config") or config
    is_whole = "depths" in own or "hidden_sizes" in own or {"patch_size", "hidden_size"} <= own.keys()
    if is_whole or "vocab_size" in own:
        return dict(own)
    from lspray.data.encoders.network import whole_config  # the file leaves out what has its default value

    config = whole_config(checkpoint)
    return dict(config.get("vision_config") or config)


def _width(checkpoint: Checkpoint) -> int:
    config = _config(checkpoint)
    return config["hidden_sizes"][-1] if config.get("hidden_sizes") else config.get("hidden_size", 1)


def _stride(checkpoint: Checkpoint) -> int:
    """Return the pixels to a patch. A network of several stages halves the image in each."""
    config = _config(checkpoint)
    stages, patch = config.get("depths") or config.get("hidden_sizes"), config.get("patch_size")
    if config.get("is_encoder_decoder") or not (stages or patch or "num_channels" in config):
        raise InputError(
            f"the files are images, and {checkpoint.name} ({config.get('model_type')}) does not read images"
        )
    if isinstance(patch, list):
        patch = patch[0]
    if stages:
        return (patch or 4) * 2 ** (len(stages) - 1)
    return patch or 32


def _inspected(listing: Listing, rendering: Rendering) -> dict[int, Picture]:
    """Reject the files that cannot be decoded. Content that was decoded once is not tried again."""
    files = dict(listing.found())

    def attempt(look: Callable[[bytes], Result], i: int) -> Result | None:
        try:
            return look(_content(files[i]))
        except BadPicture as fault:
            listing.reject(i, *fault.args)
        except InputError as error:
            listing.reject(i, "cannot be read", str(error).removeprefix(files[i].name).strip())
        return None

    with ThreadPoolExecutor(_THREADS) as threads, Cache("encoders", "image-sizes") as known:
        hashes = {
            i: found for i, found in zip(files, threads.map(partial(attempt, _hash), files), strict=True) if found
        }
        keys = {i: digest([found, rendering.rules, rendering.channels]) for i, found in hashes.items()}
        surveys = {i: Survey(*json.loads(kept)) for i, key in keys.items() if (kept := known.get(key))}
        new = [i for i in keys if i not in surveys]
        results = threads.map(partial(attempt, partial(survey, rendering=rendering)), new)
        fresh = {i: result for i, result in zip(new, results, strict=True) if result}
        known.add((keys[i], json.dumps(result).encode()) for i, result in fresh.items())
    return {i: Picture(files[i], hashes[i], result) for i, result in (surveys | fresh).items()}


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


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
    """Choose the keys that were left open: as fine as the images are, within what is comfortable to train on."""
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


def _payload(picture: Picture, geometry: object) -> tuple[bytes, object]:
    content = _content(picture.found)
    if _hash(content) != picture.digest:
        raise InputError(f"{picture.found.name} changed while it was being read; run the command again")
    return content, geometry


def _of_patches(
    pictures: list[Picture], encoder: Encoder, job: ImageJob, source: str, findings: list[Finding]
) -> tuple[Rows, list[regions.Boxes], Rows]:
    """Return the candidates' vectors and boxes, and each whole image's vector."""
    grids = [regions.grid_of(picture.size, encoder.size or 0, job.stride) for picture in pictures]
    cells = {
        grid: regions.patches(grid) if encoder.regions == "patches" else regions.windows(grid, encoder.scales or [1])
        for grid in set(grids)
    }
    total, whole = sum(len(cells[grid]) for grid in grids), []
    _check_count(total, job.checkpoint, source)
    items = [
        Item([picture.digest, grid], 1 + grid[0] * grid[1], grid[0] * grid[1], partial(_payload, picture, grid))
        for picture, grid in zip(pictures, grids, strict=True)
    ]

    def candidates() -> Iterator[NDArray[np.floating]]:
        for grid, vectors in zip(grids, encoded(job, items, "images", source, findings), strict=True):
            whole.append(vectors[0].astype(np.float32))
            if encoder.regions == "windows":
                yield regions.means_within(vectors[1:], grid, cells[grid])
            else:
                yield vectors[1:] if encoder.regions == "patches" else vectors[:1]

    boxes = [regions.in_pixels(cells[grid], grid, p.size) for p, grid in zip(pictures, grids, strict=True)]
    return stacked(candidates(), total, source), boxes, np.stack(whole)


def _of_crops(
    pictures: list[Picture],
    boxes: list[regions.Boxes],
    encoder: Encoder,
    job: ImageJob,
    source: str,
    findings: list[Finding],
) -> Rows:
    side, total = max(1, round((encoder.size or 0) / job.stride)), sum(map(len, boxes))
    _check_count(total, job.checkpoint, source)
    cuts = [np.hstack([np.floor(own[:, :2]), np.ceil(own[:, 2:])]).astype(int).tolist() for own in boxes]
    items = [
        Item([picture.digest, own], len(own), len(own) * side**2, partial(_payload, picture, own))
        for picture, own in zip(pictures, cuts, strict=True)
    ]
    return stacked(encoded(replace(job, side=side), items, "images", source, findings), total, source)


def _check_count(count: int, checkpoint: Checkpoint, source: str) -> None:
    """Refuse too many candidates before any time is spent on them."""
    if count * (width := _width(checkpoint)) > limits.VALUES:
        raise InputError(
            f"{source}: its {count:,} candidates of {width} features pass the limit of {limits.VALUES:,} values; "
            "take fewer, with a smaller encoder.size, a larger encoder.tile, or encoder.regions: windows or whole"
        )
