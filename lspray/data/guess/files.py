"""Which column of a table, if any, names a file for each example."""

from collections.abc import Sequence
from pathlib import Path

from lspray.data.guess.profile import Field
from lspray.data.readers.folders import Folder, parent
from lspray.data.registry import FILE_KINDS
from lspray.data.suspects import is_id_name

_SUFFIXES = tuple(suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes)
_WORDS = {"file", "filename", "path", "filepath", "image", "img", "slide"}
_MOST_MEASUREMENTS = 3  # a table with more has features of its own


def find_files(fields: Sequence[Field], location: str, root: str | None) -> tuple[Field, str | None] | None:
    """The column, and `root` if that has to be set."""
    if sum(field.is_numeric and not field.is_whole for field in fields) > _MOST_MEASUREMENTS or len(fields) > 40:
        return None
    beside = Folder(root or parent(location), but=location)
    unique = [field for field in fields if 2 * field.count > len(field.values) and not field.has_gaps]
    unfound = None
    for field in sorted(unique, key=lambda field: -field.count):
        names = [f"{value:.0f}" if field.is_whole else str(value) for value in field.values[:40]]
        has_suffix = all(name.lower().endswith(_SUFFIXES) for name in names)
        is_named = bool(_WORDS.intersection(field.words))
        if not (has_suffix or is_named or (is_id_name(field.name) and (not field.is_numeric or len(fields) <= 3))):
            continue
        if any(2 * beside.count(names, _SUFFIXES, deep) > len(names) for deep in (False, True)):
            return field, None
        if has_suffix and not root and 2 * Folder(".").count(names, _SUFFIXES, False) > len(names):
            return field, str(Path.cwd())
        if has_suffix and len(fields) <= 3:
            unfound = field, None  # there is little else to learn from; loading says where it looked
    return unfound
