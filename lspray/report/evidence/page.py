"""evidence.html, and the files that `lspray explain` puts beside it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

from lspray.data.bags.scans import Scans
from lspray.data.marks import has_boxes
from lspray.pipeline.explanation import Explanation
from lspray.report.cells import write_csv
from lspray.report.evidence.geojson import write_geojson
from lspray.report.evidence.panels import Card
from lspray.report.evidence.pictures import is_in_micrometres, is_picture
from lspray.report.templates import filled
from lspray.support.files import digest, file_name, write_whole

MOST = 12  # cards in each group of a page, unless more are asked for


def write_page(folder: Path, title: str, lines: Sequence[str], groups: list[Card]) -> Path:
    write_whole(path := folder / "evidence.html", filled("evidence.html", title=title, lines=lines, groups=groups))
    return path


def write_table(path: Path, part: Explanation) -> set[str]:
    """Returns the texts that were guarded against spreadsheets."""
    tables = part.tables()
    first = next(tables)

    def rows() -> Iterator[Any]:
        for table in chain([first], tables):
            yield from zip(*map(_cells, table.values()), strict=True)

    return write_csv(path, list(first), rows())


def _cells(column: Any) -> list[Any]:
    if column.dtype.kind == "f" and (column == column.round()).all() and abs(column).max() < 1e15:
        column = column.astype(int)
    return list(column.astype(str).tolist() if column.dtype.kind in "fMm" else column.tolist())


def write_outlines(folder: Path, part: Explanation, of_pictures: bool) -> int:
    """A GeoJSON file for each example that has boxes, named as its own file is. Returns how many."""
    if not has_boxes(part.data, part.evidence.window):
        return 0
    chosen = [i for i, example in enumerate(part.examples) if of_pictures or not is_picture(part.data, example)]
    chosen = [i for i in chosen if not is_in_micrometres(part.data, part.examples[i])]
    files, scans = part.data.files, Scans()
    stems = {i: part.name(i) if files is None else PurePosixPath(str(files[part.examples[i]])).stem for i in chosen}
    counts = Counter(stem.casefold() for stem in stems.values())
    for i, stem in stems.items():
        ending = f"~{digest([part.name(i), i])[:8]}" * (counts[stem.casefold()] > 1)
        scan = scans.scan_for(str(files[part.examples[i]])) if files is not None and part.data.reading.bags else None
        write_geojson(folder / f"{file_name(stem)}{ending}.geojson", part, i, scan.origin if scan else (0, 0))
    return len(stems)
