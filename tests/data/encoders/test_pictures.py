import io

import numpy as np
import pytest
from PIL import Image

from lspray.data import limits
from lspray.data.encoders import pictures, regions
from lspray.data.encoders.pictures import BadPicture, Rendering, levels_for, survey
from tests.data.encoders.made_up import picture

UPRIGHT = picture(0, (0, 16))
GREY = np.asarray(UPRIGHT.convert("L"))


def open_picture(content, **rendering):
    return pictures.open_picture(content, Rendering(**rendering))


def picture_size(content):
    return survey(content, Rendering())[:2]


def as_tiff(*pages, **options):
    tifffile = pytest.importorskip("tifffile", reason="needs the extra lspray[torch]")
    with tifffile.TiffWriter(content := io.BytesIO(), ome=options.pop("ome", False)) as file:
        for i, page in enumerate(pages):
            file.write(page, subfiletype=int(i > 0 and page.shape != pages[0].shape), **options)
    return content.getvalue()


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


def test_deep_images_are_equally_bright_in_grey_in_colour_and_with_a_hot_pixel():
    imagecodecs = pytest.importorskip("imagecodecs", reason="needs the extra lspray[torch]")
    grey = GREY.astype(np.uint16) * 16
    colour, hot = np.dstack([grey] * 3), grey.copy()
    hot[0, 0] = 60000
    files = [*map(imagecodecs.png_encode, (grey, colour, hot)), as_tiff(colour, photometric="rgb", compression="lzw")]
    for content in files:
        assert levels_for([survey(content, Rendering())]) == (0, 4095)
        found = np.asarray(open_picture(content, levels=(0, 4095)), int)
        assert np.abs(found - GREY[..., None])[1:].max() <= 1
    assert np.asarray(open_picture(files[1], rules=1)).max() < 16  # as the models of the first release saw it


def test_a_tiffs_pages_are_channels_or_a_pyramid_where_it_says_so():
    colours = np.asarray(UPRIGHT)
    planes = np.moveaxis(colours, 2, 0)
    as_channels = {"photometric": "minisblack", "metadata": {"axes": "CYX"}, "ome": True}
    pyramid = as_tiff(colours, colours[::2, ::2], metadata=None)
    for content in as_tiff(planes, **as_channels), pyramid:
        assert np.array_equal(open_picture(content), colours)
    five = as_tiff(np.concatenate([planes[:2] // 2, planes]), **as_channels)
    assert np.array_equal(open_picture(five, channels=(2, 3, 4)), colours)
    with pytest.raises(BadPicture, match=r"encoder\.channels"):
        picture_size(five)
    others = {"save_all": True, "append_images": [picture(1)]}
    for content in saved(UPRIGHT, "TIFF", **others), saved(UPRIGHT, "GIF", **others):
        with pytest.raises(BadPicture, match=r"several (pages|frames)"):
            picture_size(content)
        assert open_picture(content, rules=1).size == (64, 48)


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
    monkeypatch.setattr(limits, "PIXELS", 3000)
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
