"""evidence.html, and the files that `lspray explain` puts beside it."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from lspray.data.bags.scans import Scans
from lspray.data.marks import has_boxes
from lspray.pipeline.explanation import Explanation
from lspray.report.evidence.cards import Cards
from lspray.report.evidence.geojson import write_geojson
from lspray.report.evidence.panels import Card
from lspray.report.evidence.pictures import is_in_micrometres, is_picture
from lspray.report.templates import environment
from lspray.support.files import digest, file_name, replacing
from lspray.support.resources import resource

MOST = 12  # cards in each group of a page, unless more are asked for


def write_page(
    folder: Path, title: str, lines: Sequence[str], cards: Cards, groups: list[Card], models: Sequence[str] = ()
) -> Path:
    """Write a page that opens on the `groups`, and in which each of the `cards` can be found. It needs no other file.

    `models` says in words which models made the evidence.
    """
    script = (resource("dashboards") / "evidence.js").read_text(encoding="utf-8")
    page = environment().get_template("evidence.html")
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(path := folder / "evidence.html") as file:
        file.writelines(
            page.generate(
                title=title,
                lines=lines,
                models=models,
                groups=groups,
                every_card=cards.every(),
                labels=cards.filter_labels,
                has_mistakes=bool(cards.classes) and cards.labels is not None,
                script=script,
                script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            )
        )
    return path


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
