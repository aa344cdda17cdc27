"""The small images inside an evidence page, as data URIs."""

import base64
import io
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lspray.data.bags.scans import Scans
from lspray.data.dataset import Dataset
from lspray.data.encoder_spec import Encoder
from lspray.data.findings import FindingKind
from lspray.data.readers.files import File
from lspray.data.registry import FILE_KINDS
from lspray.errors import InputError

LONGEST, _GRID = 512, 256  # pixels of a picture, and of its heat map
# From no heat to full, as red, green, blue and opacity. Over a picture, what is cold is dimmed and what is hot glows.
_OVER = (10, 8, 40, 70), (40, 10, 60, 65), (255, 110, 10, 90), (255, 235, 30, 120)
_ALONE = (48, 62, 130, 255), (130, 55, 140, 255), (235, 110, 50, 255), (255, 230, 60, 255)
_SHADE = (255, 150, 20, 0), (255, 150, 20, 170)
_LEVELS = 32  # of heat; few colours make a small file
Stops = tuple[tuple[int, int, int, int], ...]


def is_picture(data: Dataset, example: int) -> bool:
    return data.files is not None and File(str(data.files[example])).suffix in FILE_KINDS["images"].suffixes


def background(
    data: Dataset, example: int, low: Any, high: Any, longest: int
) -> tuple[str | None, list[float] | None, str | None]:
    """The example's picture and the original's size, if it has one; or why it cannot be shown."""
    if is_picture(data, example):
        from lspray.data.encoders.pictures import Rendering, open_picture, survey

        try:
            with File(str(data.files[example])).opened() as stream:  # type: ignore[index]
                content = stream.read()
            encoder = data.reading.encoder or Encoder()
            rendering = Rendering(data.reading.image_rules, encoder.levels, encoder.channels)
            picture, size = open_picture(content, rendering, longest), survey(content, rendering)
        except (InputError, OSError, ValueError):
            return None, None, "The image could not be read."
        picture.thumbnail((longest, longest))
        return _uri(picture, "jpeg", quality=75), [size.width, size.height], None
    if data.files is not None and data.reading.bags and not is_in_micrometres(data, example):
        return _scanned(str(data.files[example]), longest)
    if data.files is None and np.all(np.prod(high - low, axis=1) == data.rows.shape[1]):
        return _pasted(data.rows[data.offsets[example] : data.offsets[example + 1]], low.astype(int), high.astype(int))
    return None, None, None


def is_in_micrometres(data: Dataset, example: int) -> bool:
    """Whether the example's boxes are in micrometres, because no slide was there to turn them into pixels."""
    name = data.names[example] if data.names else None
    return any(found.kind is FindingKind.MICROMETRES and name in found.examples for found in data.findings)


def _scanned(features: str, longest: int) -> tuple[str | None, list[float] | None, str | None]:
    """Return as `background` does, for the slide that lies beside a file of features."""
    scans = Scans()
    if scans.path_for(features) is None:
        return None, None, None
    scan = scans.scan_for(features)
    picture = scan.thumbnail(longest) if scan else None
    if scan is None or picture is None:
        return None, None, "The slide could not be read; that needs lspray[slides]."
    return _uri(picture, "jpeg", quality=75), list(scan.size), None


def _pasted(rows: Any, low: Any, high: Any) -> tuple[str, list[float], None]:
    """Where the features are the pixels of their boxes, the picture is put together from them."""
    canvas = np.zeros(high.max(axis=0)[::-1])
    for row, (x0, y0), (x1, y1) in zip(rows, low.tolist(), high.tolist(), strict=True):
        canvas[y0:y1, x0:x1] = row.reshape(y1 - y0, x1 - x0)
    grey = Image.fromarray((255 * np.clip(canvas / (canvas.max() or 1), 0, 1)).astype(np.uint8))
    return _uri(grey, "png"), list(grey.size), None


def heat_layer(low: Any, high: Any, heat: NDArray[Any], size: list[float], opaque: bool, longest: int) -> str:
    """Where candidates overlap, a pixel has their mean heat, in which the smaller and the hotter count for more."""
    scale = min(1, min(_GRID, longest) / max(size))
    width, height = (max(1, round(side * scale)) for side in size)
    left, right = _pixels(low[:, 0] * scale, high[:, 0] * scale, width)
    top, bottom = _pixels(low[:, 1] * scale, high[:, 1] * scale, height)
    weights = np.exp(5 * heat.astype(float)) / ((right - left) * (bottom - top))
    corners = np.concatenate([top, top, bottom, bottom]) * (width + 1) + np.concatenate([left, right, left, right])

    def spread(values: NDArray[Any]) -> NDArray[Any]:
        """Return each pixel's sum over the boxes that cover it. Running sums carry a value from corner to corner."""
        steps = np.bincount(corners, np.concatenate([values, -values, -values, values]), (height + 1) * (width + 1))
        return steps.reshape(height + 1, width + 1).cumsum(axis=0).cumsum(axis=1)[:-1, :-1]

    weight = spread(weights)
    covered = weight > weights.min() / 2
    mean = np.divide(spread(weights * heat), weight, out=np.zeros((height, width)), where=covered)
    if opaque and scale < 1:  # many tiles fall on one pixel of a slide, and a single hot one must still show
        np.maximum.at(mean.reshape(-1), top * width + left, heat.astype(float))
    return _heat_uri(mean, _ALONE if opaque else _OVER, is_clear=~covered & opaque)


def _pixels(low: NDArray[Any], high: NDArray[Any], count: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each range's first pixel and the one after its last. It has at least one of the `count` pixels."""
    first = np.minimum(np.maximum(np.rint(low).astype(int), 0), count - 1)
    return first, np.minimum(np.maximum(np.rint(high).astype(int), first + 1), count)


def heat_strip(first: Any, stop: Any, heat: NDArray[Any], frames: int, width: int) -> str:
    """One row of pixels, with each window's heat at its middle. A pixel has the hottest of its frames."""
    middles = (first + stop) / 2
    strip = np.interp(np.arange(frames) + 0.5, middles, heat)
    if frames > width:
        strip = np.maximum.reduceat(strip, np.arange(width) * frames // width)
    return _heat_uri(strip[None], _SHADE)


def _heat_uri(heat: NDArray[Any], stops: Stops, is_clear: NDArray[np.bool_] | bool = False) -> str:
    levels = np.rint(heat.clip(0, 1) * (_LEVELS - 1)).astype(np.uint8)
    np.copyto(levels, _LEVELS, where=is_clear)
    picture = Image.fromarray(levels)
    picture.putpalette(_palette(stops), "RGBA")
    return _uri(picture, "png")


@cache
def _palette(stops: Stops) -> bytes:
    """Return the colour of each level of heat, and then a clear one."""
    heat, places = np.linspace(0, 1, _LEVELS), np.linspace(0, 1, len(stops))
    channels = [np.interp(heat, places, channel) for channel in zip(*stops, strict=True)]
    return np.stack(channels, axis=-1).astype(np.uint8).tobytes() + bytes(4)


def _uri(picture: Image.Image, kind: str, **options: Any) -> str:
    content = io.BytesIO()
    picture.save(content, kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
