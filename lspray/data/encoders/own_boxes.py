"""The user's own candidate boxes: a table with a row for each, or a folder of PASCAL VOC annotations."""

from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from lspray.data.encoders.regions import Boxes, Pair
from lspray.data.raw import Request, plain
from lspray.data.readers.files import File
from lspray.data.readers.formats import read_table
from lspray.data.readers.listing import Listing
from lspray.data.readers.voc import read_annotation
from lspray.data.spec import DataSpec
from lspray.data.tables.features import number_columns
from lspray.data.tables.profile import Profile
from lspray.errors import InputError

_CORNERS = ("x0 y0 x1 y1", "x1 y1 x2 y2", "xmin ymin xmax ymax", "left top right bottom")
_EXTENTS = ("x y w h", "x y width height", "left top width height")
_FILES = ("file", "filename", "image", "path", "imageid")


def read_own_boxes(location: str | None, listing: Listing, sizes: dict[int, Pair]) -> dict[int, Boxes]:
    """The boxes of each image in `sizes`, cut to its edges. An image that has none is rejected."""
    if location is None:
        raise InputError("'regions: boxes' needs encoder.boxes, a table with the columns file, x0, y0, x1, y1")
    file = File(location)
    named = _annotated(file, listing) if file.is_folder else _tabled(file, listing.request.spec)
    by_stem = defaultdict(list)
    for name, boxes in named.items():
        by_stem[_stem(name)].append(boxes)
    found = {}
    for i, size in sizes.items():
        alike = [named[name]] if (name := listing.names[i]) in named else by_stem[_stem(name)]
        if len(alike) != 1:
            listing.reject(i, f"{'named in several ways' if alike else 'with no box'} in {file.name}")
            continue
        found[i] = np.clip(alike[0], 0, np.tile(size, 2))
        if len(faulty := np.flatnonzero(np.any(found[i][:, 2:] <= found[i][:, :2], axis=1))):
            row = faulty[0]
            corners = ", ".join(f"{value:g}" for value in alike[0][row])
            listing.reject(i, "with a box that is empty, or outside it", f"{corners} in {size[0]}×{size[1]}")
    if found and all(boxes.max() <= 1 for boxes in found.values()):
        raise InputError(f"{file.name}: the boxes seem to be fractions of each image; give them in pixels")
    return found


def _stem(name: str) -> str:
    return PurePosixPath(name.replace("\\", "/")).stem.casefold()


def _annotated(folder: File, listing: Listing) -> dict[str, Boxes]:
    wanted = set(map(_stem, listing.names))
    files = [file for file in folder.children() if file.suffix == ".xml" and _stem(file.name) in wanted]
    boxes = {f"{file.stem}.xml": [thing.box for thing in read_annotation(file) if thing.box] for file in files}
    return {name: np.array(own) for name, own in boxes.items() if own}


def _tabled(file: File, spec: DataSpec) -> dict[str, Boxes]:
    table = read_table(file, Request(DataSpec(path=file.location, header=True)))
    header = [plain(name) for name in table.header or ()]
    column = next((header.index(name) for name in (plain(str(spec.file)), *_FILES) if name in header), None)
    form = next((form for form in (*_CORNERS, *_EXTENTS) if set(form.split()) <= set(header)), None)
    if column is None or form is None:
        raise InputError(f"{file.name}: a table of boxes has the columns {spec.file or 'file'}, x0, y0, x1, y1")
    boxes = number_columns(Profile.of(table), [header.index(name) for name in form.split()]).astype(np.float64)
    if form in _EXTENTS:
        boxes[:, 2:] += boxes[:, :2]
    rows = defaultdict(list)
    for row, name in enumerate(table.texts(column)):
        rows[name].append(row)
    return {name: boxes[own] for name, own in rows.items()}
