"""Pictures with and without a red square."""

import numpy as np
from PIL import Image


def picture(seed, square=None, size=(64, 48)):
    pixels = np.random.default_rng(seed).integers(90, 140, (size[1], size[0], 3), np.uint8)
    if square is not None:
        pixels[square[1] : square[1] + 16, square[0] : square[0] + 16] = 255, 0, 0
    return Image.fromarray(pixels)


def square_of(i):
    return (i // 2 % 4 * 16, i // 2 % 3 * 16) if i % 2 else None


def write_pictures(folder, count=12):
    """In a folder for each class, and listed in labels.csv."""
    lines = ["image,kind"]
    for i in range(count):
        kind = "red" if i % 2 else "plain"
        (folder / "all" / kind).mkdir(parents=True, exist_ok=True)
        picture(i, square_of(i)).save(folder / "all" / kind / f"{i:02}.png")
        lines.append(f"all/{kind}/{i:02}.png,{kind}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return {"path": str(folder / "labels.csv"), "file": "image", "label": "kind"}


def write_voc(root, images, lists):
    """`images` has a list of (name, action, is difficult) for each; `lists` maps files of ImageSets to their images."""
    for name in "JPEGImages", "Annotations", "ImageSets/Main", "ImageSets/Action":
        (root / name).mkdir(parents=True)
    for i, things in enumerate(images):
        picture(i, square_of(i)).save(root / "JPEGImages" / f"im{i:02}.jpg")
        box = "<bndbox><xmin>17</xmin><ymin>1</ymin><xmax>32</xmax><ymax>16</ymax></bndbox>"
        objects = [
            f"<object><name>{name}</name><difficult>{hard:d}</difficult><part><name>head</name></part>{box}"
            + (f"<actions><other>0</other><{action}>1</{action}></actions>" if action else "")
            + "</object>"
            for name, action, hard in things
        ]
        (root / "Annotations" / f"im{i:02}.xml").write_text(f"<annotation>{''.join(objects)}</annotation>")
    for name, members in lists.items():
        (root / "ImageSets" / f"{name}.txt").write_text("".join(f"im{i:02}\r\n" for i in members))
