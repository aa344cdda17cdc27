"""An image file as a viewer shows it: upright, in 8-bit RGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

PIXELS = 150_000_000
# Not all that Pillow knows: it would hand PostScript to another program.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "AVIF")
_TOO_LARGE = f"too large, as the limit is {PIXELS:,} pixels"

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # PIXELS is checked instead


class BadPicture(ValueError):
    """Its arguments are the kind of fault, and a detail."""


def open_picture(source: bytes | IO[bytes], longest: int | None = None) -> Image.Image:
    """Given `longest`, a large JPEG may come out smaller, but no shorter than twice that."""
    return _opened(source, longest)[0]


def picture_size(source: bytes | IO[bytes]) -> tuple[int, int]:
    """The width and height of the upright original. All of the file is decoded, so any damage shows."""
    return _opened(source, 1)[1]


def _opened(source: bytes | IO[bytes], longest: int | None) -> tuple[Image.Image, tuple[int, int]]:
    if source == b"":
        raise BadPicture("empty", "")
    with _explained():
        Image.init()
        formats = [name for name in _FORMATS if name in Image.OPEN]
        image: Image.Image = Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=formats)
        width, height = image.size
        if width * height > PIXELS:
            raise BadPicture(_TOO_LARGE, f"{width:,}×{height:,}")
        if longest and (shrink := max(width, height) // (2 * longest)) > 1:
            image.draft(None, (max(1, width // shrink), max(1, height // shrink)))
        is_draft = image.size != (width, height)
        is_turned = is_draft and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return _as_rgb(image), (height, width) if is_turned else (width, height) if is_draft else image.size


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bits(values: Any) -> Any:
    """Pillow would clip at 255. Cameras store 8 or 12 bits in 16, and floats usually run from 0 to 1."""
    tops = (1, 255, 4095, 65535) if values.dtype.kind == "f" else (255, 4095, 65535)
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = min(0, float(values.min())), float(values.max())
    high = next((top for top in tops if high <= top and not low), max(high, low + 1e-30))
    return np.rint((values - low) * (255 / max(high - low, 1e-30))).astype(np.uint8)


@contextmanager
def _explained() -> Iterator[None]:
    """On a damaged file Pillow raises many kinds of error."""
    try:
        yield
    except (BadPicture, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise BadPicture(_TOO_LARGE, "") from None
    except UnidentifiedImageError:
        raise BadPicture("damaged, or not an image", "") from None
    except Exception as error:
        raise BadPicture("damaged", str(error)[:80]) from None
