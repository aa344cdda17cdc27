"""What a section of the page is made of. `dashboards/report_parts.html` draws each of these, and escapes all text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lspray.report.chart import Chart
from lspray.report.tables import Table


@dataclass(frozen=True)
class Text:
    """A paragraph. An aside is set small and grey, like a caption."""

    text: str
    is_aside: bool = False


@dataclass(frozen=True)
class SideBySide:
    """Blocks in two columns where the page is wide enough; `is_narrow` allows three."""

    blocks: Sequence["Block"]
    is_narrow: bool = False


@dataclass(frozen=True)
class Folded:
    """Blocks under a line that the reader clicks to see them."""

    summary: str
    blocks: Sequence["Block"]
    is_open: bool = False


@dataclass(frozen=True)
class Included:
    """A template of `dashboards/`, which gets `value` under that name."""

    template: str
    value: Any


Block = Text | Table | Chart | SideBySide | Folded | Included


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Chart):
            yield block
        elif isinstance(block, SideBySide | Folded):
            yield from charts_in(block.blocks)
