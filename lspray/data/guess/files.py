"""Which column of a table, if any, names a file for each example."""

from collections.abc import Sequence
from pathlib import Path

from lspray.data.readers.folders import Folder, parent
from lspray.data.registry import FILE_KINDS, SCAN_SUFFIXES
from lspray.data.tables.names import is_id_name
from lspray.data.tables.profile import Column, ColumnType

# Scanned slides cannot be read, but a table of them should be told so, and not be taken for one of features.
_SUFFIXES = (*(suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes), *SCAN_SUFFIXES)
_WORDS = {"file", "filename", "path", "filepath", "image", "img", "slide", "record", "recording", "clip", "audio"}
_MOST_MEASUREMENTS = 3  # a table with more has features of its own


def find_files(columns: Sequence[Column], location: str, root: str | None) -> tuple[Column, str | None] | None:
    """Return the column, and `root` if that has to be set."""
    if len(columns) > 40 or sum(not column.could_name for column in columns) > _MOST_MEASUREMENTS:
        return None
    beside = Folder(root or parent(location), but=location)
    varied = [column for column in columns if 2 * column.count > len(column.table)]
    unfound = None
    for column in sorted(varied, key=lambda column: -column.count):
        has_suffix = column.type is ColumnType.FILE
        is_id = is_id_name(column.name) and (not column.is_numeric or len(columns) <= 3)
        if not (has_suffix or is_id or _WORDS.intersection(column.words)):
            continue
        names = column.sample[:40]
        if any(2 * beside.count(names, _SUFFIXES, deep) > len(names) for deep in (False, True)):
            return column, None
        if has_suffix and not root and 2 * Folder(".").count(names, _SUFFIXES, False) > len(names):
            return column, str(Path.cwd())
        if has_suffix and len(columns) <= 3:
            unfound = column, None  # there is little else to learn from; loading says where it looked
    return unfound
