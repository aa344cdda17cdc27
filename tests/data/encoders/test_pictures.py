import io

import numpy as np
import pytest
from PIL import Image

from lspray.data.encoders import pictures, regions
from lspray.data.encoders.pictures import BadPicture, open_picture, picture_size
from tests.data.encoders.made_up import picture

UPRIGHT = picture(0, (0, 16))
GREY = np.asarray(UPRIGHT.convert("L"))


def saved(image, form="PNG", **options):
    image.save(content := io.BytesIO(), form, **options)
    return content.getvalue()


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize(("tag", "turn"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270"), (5, "TRANSPOSE")])
def test_a_photograph_is_turned_as_its_camera_says(form, tag, turn):
    exif = Image.Exif()
    exif[0x0112] = tag
    content = saved(
        UPRIGHT.convert("L").transpose(Image.Transpose[turn]),
        form,
        exif=exif,
        lossless=True,
        **({"quality": 100} if form == "JPEG" else {}),
    )
    assert picture_size(content) == (64, 48)
    assert np.abs(np.asarray(open_picture(content), int)[..., 0] - GREY).max() <= 2


@pytest.mark.parametrize(
    "values",
    [
        GREY,
        GREY.astype(np.uint16) * 257,
        (GREY.astype(np.uint16) * 257).astype(">u2"),
        GREY.astype(np.uint16) * 16,
        GREY / np.float32(255),
    ],
    ids=["8 bits", "16 bits", "big-endian", "12 bits in 16", "floats"],
)
def test_every_depth_of_grey_gives_the_same_picture(values):
    found = np.asarray(open_picture(saved(Image.fromarray(values), "TIFF")), int)
    assert np.abs(found - GREY[..., None]).max() <= 1


def test_palettes_and_inks_give_colours_and_transparency_is_white():
    palette = UPRIGHT.quantize(16)
    assert open_picture(saved(palette)).tobytes() == palette.convert("RGB").tobytes()
    assert open_picture(saved(UPRIGHT.convert("CMYK"), "TIFF")).tobytes() == UPRIGHT.tobytes()
    clear = UPRIGHT.convert("RGBA")
    clear.putpixel((1, 0), (9, 9, 9, 0))
    found = open_picture(saved(clear))
    assert (found.getpixel((1, 0)), found.getpixel((0, 16))) == ((255, 255, 255), (255, 0, 0))
    assert open_picture(saved(palette, transparency=palette.getpixel((0, 16)))).getpixel((0, 16)) == (255, 255, 255)


def test_bad_pictures_say_what_is_wrong(monkeypatch):
    whole = saved(UPRIGHT, "JPEG")
    for content, fault in (
        (b"", "empty"),
        (whole[:-200], "damaged"),
        (b"<html>", "not an image"),
        (saved(UPRIGHT, "EPS"), "not an image"),
    ):
        with pytest.raises(BadPicture, match=fault):
            picture_size(content)
    monkeypatch.setattr(pictures, "PIXELS", 3000)
    with pytest.raises(BadPicture, match=r"too large.*64×48"):
        picture_size(whole)


@pytest.mark.parametrize("size", [(500, 300), (224, 224), (100, 900), (225, 3)])
def test_tiles_cover_the_image_and_stay_inside_it(size):
    covered = np.zeros(size, bool)
    for x0, y0, x1, y1 in (boxes := regions.tiles(size, 224)):
        covered[x0:x1, y0:y1] = True
    assert covered.all() and boxes.min() == 0 and (boxes[:, 2:].max(0) == size).all()
    assert (boxes[:, 2:] - boxes[:, :2] == np.minimum(size, 224)).all()


def test_a_window_is_the_mean_of_its_patches():
    vectors, cells = (
        np.random.default_rng(0).random((3, 8, 5)).astype(np.float16),
        regions.windows((8, 3), [1, 0.5, 0.4]),
    )
    assert cells[0].tolist() == [0, 0, 8, 3] and len(np.unique(cells, axis=0)) == len(cells) > 7
    expected = [vectors[y0:y1, x0:x1].mean((0, 1), np.float64) for x0, y0, x1, y1 in cells]
    assert np.allclose(regions.means_within(vectors.reshape(24, 5), (8, 3), cells), expected)
