"""Made-up slides, saved as the feature extractors save them."""

import h5py
import numpy as np
import pytest


def make_bags(n=12, width=6, rows=(5, 12), seed=0, dtype=np.float32):
    """Two patches of every second bag show its class."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(3, 1, (rng.integers(*rows), width)).astype(dtype) for _ in range(n)]
    for bag in bags[1::2]:
        bag[:2, :3] += 4
    return bags


def corners(count, step=512):
    return step * np.stack(np.divmod(np.arange(count), 3), axis=1)


def write_h5(path, bag, **about):
    with h5py.File(path, "w") as file:
        file["features"], file["coords"] = bag, corners(len(bag))
        file["coords"].attrs.update(about)


def write_slides(folder, bags, suffix=".h5", write=write_h5):
    """CLAM's layout, with two slides a patient. Returns the data keys."""
    (folder / "features").mkdir(parents=True, exist_ok=True)
    for i, bag in enumerate(bags):
        write(folder / "features" / f"S-{i}.A1{suffix}", bag)
    lines = (f"p{i // 4}{i % 2},S-{i}.A1,{'tumor' if i % 2 else 'normal'}\n" for i in range(len(bags)))
    (folder / "slides.csv").write_text("case_id,slide_id,label\n" + "".join(lines))
    return {
        "path": str(folder / "slides.csv"),
        "file": "slide_id",
        "root": str(folder / "features"),
        "group": "case_id",
    }


def write_scan(path):
    """A slide of 2048 pixels at 0.5 micrometres each. As Leica's .scn, its scanned region starts at (512, 256)."""
    pytest.importorskip("openslide", reason="needs the extra lspray[slides]")
    tifffile = pytest.importorskip("tifffile", reason="needs the extra lspray[torch]")
    description = "Aperio Image Library|MPP = 0.5"
    if path.suffix == ".scn":
        description = (
            '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01"><collection sizeX="2048000" sizeY="2048000">'
            '<barcode>YQ==</barcode><image><creationDate>2020-01-01</creationDate><device model="a" version="1"/>'
            '<pixels><dimension sizeX="2048" sizeY="2048" r="0" ifd="0"/></pixels>'
            '<view sizeX="1024000" sizeY="1024000" offsetX="256000" offsetY="128000"/><scanSettings>'
            "<objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>"
            "<numericalAperture>0.4</numericalAperture><illuminationSource>brightfield</illuminationSource></illuminationSettings>"
            "</scanSettings></image></collection></scn>"
        )
    path.parent.mkdir(exist_ok=True)
    pixels = np.full((2048, 2048, 3), 200, np.uint8)
    tifffile.imwrite(path, pixels, tile=(256, 256), compression="jpeg", description=description, metadata=None)
