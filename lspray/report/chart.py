"""A chart's geometry, in pixels. dashboards/report_parts.html draws it as SVG."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from lspray.report.axes import Axis

_CHARACTER = 6.8


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    style: str
    tip: str


@dataclass
class Chart:
    """Marks are added in the data's units. A style is a list of classes of dashboards/report.css."""

    title: str
    x: Axis
    y: Axis
    width: int = 340
    height: int = 220
    dots: dict[tuple[int, int, str], Dot] = field(default_factory=dict)
    lines: list[tuple[str, str, str]] = field(default_factory=list)

    def __post_init__(self) -> None:
        longest = max((cell_len(label) for _, label in self.y.ticks), default=0)
        self.left = round(longest * _CHARACTER) + (30 if self.y.title else 14)
        self.right, self.top, self.bottom = self.width - 12, 6, self.height - 40

    def across(self, place: float) -> float:
        return round(self.left + place * (self.right - self.left), 1)

    def up(self, place: float) -> float:
        return round(self.bottom - place * (self.bottom - self.top), 1)

    def dot(self, x: Any, y: Any, style: str, tip: str = "", radius: float = 3, dx: float = 0, dy: float = 0) -> None:
        """A dot that would be hidden by an earlier one is left out, which bounds the size of the page."""
        px, py = round(self.across(self.x.place(x)) + dx, 1), round(self.up(self.y.place(y)) + dy, 1)
        self.dots.setdefault((round(px / 2), round(py / 2), style), Dot(px, py, radius, style, tip))

    def line(self, points: Iterable[tuple[Any, Any]], style: str, tip: str = "") -> None:
        path = " ".join(f"{self.across(self.x.place(x))},{self.up(self.y.place(y))}" for x, y in points)
        self.lines.append((path, style, tip))


def shortened(text: str, width: int) -> str:
    """At most `width` columns, keeping both ends: long names often differ only in their last part."""
    if cell_len(text) <= width:
        return text
    tail = set_cell_size(text[::-1], width // 3).rstrip()[::-1]
    return f"{set_cell_size(text, width - width // 3 - 1).rstrip()}…{tail}"
