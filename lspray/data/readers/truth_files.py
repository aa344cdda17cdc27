"""The files that `truth` may name: a table, or a folder of PASCAL VOC annotations."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.readers.formats import read_table
from lspray.data.readers.voc import read_annotation
from lspray.data.spec import DataSpec
from lspray.data.tables.table import Origin, Table
from lspray.errors import InputError

_HEADER = ["example", "label", "xmin", "ymin", "xmax", "ymax"]


def read_marks_table(file: File, layout: DataSpec, names: Iterable[str]) -> Table:
    """Return the marks in a table, whose header `names` give away, or in a folder of annotations."""
    if file.is_folder:
        return _read_voc(file)
    return read_table(file, Request(layout, column_names=tuple(names)))


def _read_voc(folder: File) -> Table:
    """A person counts under each action too."""
    rows, places = [], []
    for file in (child for child in folder.children() if child.suffix == ".xml"):
        for i, thing in enumerate(read_annotation(file)):
            for label in (thing.name, *thing.actions) if thing.box else ():
                rows.append([file.stem, label, *map(str, thing.box or ())])
                places.append(f"{i + 1} of {file.stem}{file.suffix}")
    if not rows:
        raise InputError(f"{folder.name} is a folder with no PASCAL VOC annotations; name a table, or a folder of .xml")
    cells = pa.table(list(map(list, zip(*rows, strict=True))), _HEADER)
    return Table(cells, Origin(folder.name, _HEADER, "object", np.array(places, object)))
