"""An image file as a viewer shows it: upright, in 8-bit RGB.

Pillow reads most files. It cuts colour of 16 bits down to 8, and knows nothing of what a TIFF's pages mean, so
imagecodecs and tifffile read those.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin, UnidentifiedImageError

from lspray.data import limits

# A saved model's images are prepared under the rules that it was trained with. Under version 1, only the first page
# of a file is read, each deep image is scaled by itself, and only preprocessor_config.json says how to normalise.
RULES = 2
# Not all that Pillow knows: it would hand PostScript to another program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WHITES = (255, 4095, 65535)  # cameras store 8 or 12 bits in 16
_HOT_SHARE = 1e-4  # of an image's pixels, and at least one, may be brighter than white
_BESIDE_THE_IMAGE = ("Thumbnail", "Label", "Macro", "Overview")  # as tifffile names a scanner's further pictures

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # limits.PIXELS is checked instead


class BadPicture(ValueError):
    """Its arguments are the kind of fault, and a detail."""


class Rendering(NamedTuple):
    """`levels` are the values of black and white in images of over 8 bits. `channels` become red, green and blue."""

    rules: int = RULES
    levels: tuple[float, float] | None = None
    channels: tuple[int, ...] | None = None


class Survey(NamedTuple):
    """The size of the upright original. If it has over 8 bits, `values` are its lowest and nearly its highest."""

    width: int
    height: int
    values: tuple[float, float] | None = None
    is_float: bool = False


class _Decoded(NamedTuple):
    """`pixels` is an array of (height, width, channels) if they are deep, and `size` is of the original as stored."""

    pixels: Image.Image | NDArray[Any]
    size: tuple[int, int]
    orientation: int


def open_picture(content: bytes, rendering: Rendering, longest: int | None = None) -> Image.Image:
    """Given `longest`, a large JPEG may come out smaller, but no shorter than twice that."""
    with _explained():
        decoded = _decode(content, rendering, longest)
        image = decoded.pixels
        if isinstance(image, np.ndarray):
            image = _in_eight_bits(image, rendering.levels or _own_levels(image))
            image.getexif()[ExifTags.Base.Orientation] = decoded.orientation
        ImageOps.exif_transpose(image, in_place=True)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image if image.mode == "RGB" else image.convert("RGB")


def survey(content: bytes, rendering: Rendering) -> Survey:
    """All of the file is decoded, so any damage shows."""
    with _explained():
        pixels, (width, height), orientation = _decode(content, rendering, 1)
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    if not isinstance(pixels, np.ndarray):
        return Survey(width, height)
    colours = _finite(pixels[:, :, :3])
    brightest = colours.max(axis=2).ravel()
    rank = max(len(brightest) - 1 - max(1, int(len(brightest) * _HOT_SHARE)), 0)
    values = float(colours.min()), float(np.partition(brightest, rank)[rank])
    return Survey(width, height, values, pixels.dtype.kind == "f")


def levels_for(surveys: Sequence[Survey]) -> tuple[float, float]:
    """Return black and white: the least usual range that holds the values of all these images."""
    ranges = [each.values for each in surveys if each.values]
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if low < 0:
        return low, max(high, low + 1e-30)
    whites = (1, *_WHITES) if all(each.is_float for each in surveys) else _WHITES
    return 0.0, float(next((white for white in whites if high <= white), high))


def _own_levels(pixels: NDArray[Any]) -> tuple[float, float]:
    values = _finite(pixels)
    return levels_for([Survey(0, 0, (float(values.min()), float(values.max())), pixels.dtype.kind == "f")])


def _finite(pixels: NDArray[Any]) -> NDArray[np.float32]:
    return np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)


def _in_eight_bits(pixels: NDArray[Any], levels: tuple[float, float]) -> Image.Image:
    """A fourth channel is opacity, which runs over the whole range of its type."""
    black, white = levels
    colours = np.rint((_finite(pixels[:, :, :3]) - black) * (255 / max(white - black, 1e-30))).clip(0, 255)
    if pixels.shape[2] == 4:
        opaque = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
        colours = np.dstack([colours, np.rint(pixels[:, :, 3] / opaque * 255).clip(0, 255)])
    return Image.fromarray((colours[:, :, 0] if pixels.shape[2] == 1 else colours).astype(np.uint8))


def _decode(content: bytes, rendering: Rendering, longest: int | None) -> _Decoded:
    if not content:
        raise BadPicture("empty", "")
    reads_all, is_tiff = rendering.rules >= RULES, content.startswith(_TIFF_STARTS)
    Image.init()
    try:
        image = Image.open(io.BytesIO(content), formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        if reads_all and is_tiff:
            return _decode_tiff(content, rendering.channels)
        raise
    size = image.size
    _check_size(*size)
    if reads_all and isinstance(image, TiffImagePlugin.TiffImageFile) and not _is_plain_tiff(image):
        return _decode_tiff(content, rendering.channels)
    # A phone's JPEG may carry a depth map or a second exposure, which makes it an MPO file.
    if reads_all and getattr(image, "is_animated", False) and image.format != "MPO":
        raise BadPicture("with several frames; save each as a file, and join them with 'bag'", "")
    if reads_all and image.format == "PNG" and content[24] == 16 and content[25] != 0:  # its bits, and its colour type
        from imagecodecs import png_decode

        pixels = png_decode(content)
        return _Decoded(pixels[:, :, [0, 0, 0, 1]] if pixels.shape[2] == 2 else pixels, size, _orientation(image))
    if longest and (shrink := max(size) // (2 * longest)) > 1:
        image.draft(None, (max(1, size[0] // shrink), max(1, size[1] // shrink)))
    image.load()  # which turns a TIFF upright, and drops its tag
    if is_tiff:
        size = image.size
    if image.mode.startswith(("I", "F")):
        return _Decoded(np.atleast_3d(np.asarray(image)), size, _orientation(image))
    return _Decoded(image, size, _orientation(image))


def _orientation(image: Image.Image) -> int:
    return int(image.getexif().get(ExifTags.Base.Orientation, 1))


def _is_plain_tiff(image: TiffImagePlugin.TiffImageFile) -> bool:
    """Whether Pillow reads all of it: one page, of one channel or of 8-bit colours."""
    samples = image.tag_v2.get(TiffImagePlugin.SAMPLESPERPIXEL, 1)
    is_shallow = max(image.tag_v2.get(TiffImagePlugin.BITSPERSAMPLE, (1,))) <= 8
    return not image.is_animated and (samples == 1 or (is_shallow and samples == len(image.getbands())))


def _decode_tiff(content: bytes, channels: tuple[int, ...] | None) -> _Decoded:
    """Further pages may be channels, or smaller copies, where the file says so."""
    from tifffile import PHOTOMETRIC, TiffFile

    with TiffFile(io.BytesIO(content)) as file:
        main, *others = file.series
        further = [each for each in others if not (each.keyframe.is_reduced or each.name in _BESIDE_THE_IMAGE)]
        sizes = {axis: size for axis, size in zip(main.axes, main.shape, strict=True) if size > 1 or axis in "YX"}
        if further or "".join(sizes).replace("YX", "") not in ("", "C", "S"):
            fault = "with several pages that are neither channels nor a pyramid; save each as a file, and use 'bag'"
            raise BadPicture(fault, f"{len(file.pages):,} pages")
        _check_size(sizes["X"], sizes["Y"])
        if main.size > limits.VALUES:
            raise BadPicture(f"too large, as the limit is {limits.VALUES:,} values", f"{main.size:,}")
        pixels, page = main.asarray().reshape(tuple(sizes.values())), main.keyframe
        if len(sizes) == 3 and next(iter(sizes)) != "Y":
            pixels = np.moveaxis(pixels, 0, -1)
        pixels, orientation = np.atleast_3d(pixels), int(page.tags.valueof("Orientation", 1))
        is_colour = "S" in sizes and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.MINISBLACK):
            raise BadPicture("with several pages or over 8 bits, and neither grey nor RGB", "")
        has_opacity = is_colour and pixels.shape[2] == 4 and any(page.extrasamples)
    if not has_opacity:
        pixels = _chosen_channels(pixels, channels)
    size = sizes["X"], sizes["Y"]
    if pixels.dtype != np.uint8:
        return _Decoded(pixels, size, orientation)
    image = Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
    image.getexif()[ExifTags.Base.Orientation] = orientation
    return _Decoded(image, size, orientation)


def _chosen_channels(pixels: NDArray[Any], channels: tuple[int, ...] | None) -> NDArray[Any]:
    """Return one channel or three. Of two, the third is left black."""
    count = pixels.shape[2]
    if channels and max(channels) >= count:
        raise BadPicture(f"without the channel {max(channels)} of 'encoder.channels'", f"it has {count}")
    if channels:
        pixels = pixels[:, :, list(channels)]
    elif count > 3:
        raise BadPicture(
            "with over three channels; choose up to three, as in 'encoder.channels: [0, 1, 2]'", f"{count}"
        )
    return np.dstack([pixels, np.zeros_like(pixels[:, :, 0])]) if pixels.shape[2] == 2 else pixels


def _check_size(width: int, height: int) -> None:
    if width * height > limits.PIXELS:
        raise BadPicture(_too_large(), f"{width:,}×{height:,}")


def _too_large() -> str:
    return f"too large, as the limit is {limits.PIXELS:,} pixels; for a slide, give the features of its patches"


@contextmanager
def _explained() -> Iterator[None]:
    """On a damaged file the libraries raise many kinds of error."""
    try:
        yield
    except (BadPicture, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadPicture(_too_large(), "") from None
    except UnidentifiedImageError:
        raise BadPicture("damaged, or not an image", "") from None
    except ImportError as error:
        raise BadPicture(
            "in need of a further package; install it with: pip install 'lspray[torch]'", str(error.name)
        ) from None
    except Exception as error:
        raise BadPicture("damaged", str(error)[:80]) from None
