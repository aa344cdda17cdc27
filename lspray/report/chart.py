"""A matplotlib figure, as SVG to put inside a page and as files for a paper.

    with chart("ROC", "false positive rate", "true positive rate") as c:
        c.line(x, y, "c0", "uf")
        c.dot(x[3], y[3], "chosen c0", "shown when pointed at")

leaves the markup in `c.svg`. A figure is laid out for a phone, one point to a pixel, and grows with the page.
Text stays text, and in the page the colours of `PAINT` follow the reader's theme.
"""

import io
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from numpy.typing import ArrayLike
from rich.cells import cell_len

from lspray.report.wording import printable, told_apart
from lspray.support.resources import resource

_LIGHT_THEME = (resource("dashboards") / "report.css").read_text(encoding="utf-8").partition("}")[0]
# The colours of report.css by name: ink, muted, rule, frame, c0 to c9 for methods, and s0 to s5 for losses.
PAINT: dict[str, str] = dict(re.findall(r"--(\w+): (#\w{6})", _LIGHT_THEME))
_VARIABLES = {code: name for name, code in PAINT.items()}
# The lengths of dashes and gaps that go with each method's colour, so that lines can be told apart in grey.
DASHES: dict[str, tuple[float, ...]] = {
    "c0": (),
    "c1": (4, 1.5),
    "c2": (1, 1.2),
    "c3": (5, 1.2, 1, 1.2),
    "c4": (9, 2),
    "c5": (2, 3),
    "c6": (5, 1.2, 1, 1.2, 1, 1.2),
    "c7": (1, 3),
    "c8": (8, 1.5, 3, 1.5),
    "c9": (1, 1, 1, 4),
}
WIDTH = 330  # points
_CHARACTER, _ROW_NAME = 7, 18  # the width of a character in points, and of a row's name in characters
_STYLE: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
_STYLE |= {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "axes.titley": 1}
_STYLE |= {"font.size": 12, "font.family": "DejaVu Sans", "xtick.major.size": 0, "ytick.major.size": 0}
_STYLE |= {"axes.grid": True, "axes.axisbelow": True, "axes.spines.top": False, "axes.spines.right": False}
_STYLE |= dict.fromkeys(["xtick.color", "ytick.color"], PAINT["muted"]) | {"grid.color": PAINT["rule"]}
_STYLE |= dict.fromkeys(["text.color", "axes.labelcolor"], PAINT["ink"]) | {"axes.edgecolor": PAINT["frame"]}


class Dot(NamedTuple):
    """`style` lists classes of report.css: a colour, and one of faint, chosen, ring, shade, pruned and unconverged."""

    x: float
    y: float
    style: str
    tip: str
    radius: float


class Key(NamedTuple):
    """An entry of a legend. It stands for a line if it has `dashes`, which are empty for a solid one; else for dots."""

    style: str
    text: str
    dashes: tuple[float, ...] | None = None


@dataclass
class Chart:
    """Draw on `ax` as on any of matplotlib's axes. The page puts `note` under the chart."""

    title: str
    ax: Axes
    height: int
    note: str = ""
    svg: str = ""
    legend: list[Key] = field(default_factory=list)
    dots: list[Dot] = field(default_factory=list)

    def dot(self, x: float, y: float, style: str, tip: str = "", radius: float = 2.5) -> None:
        """Draw a dot with a tooltip, which matplotlib's SVG cannot give."""
        self.dots.append(Dot(x, y, style, tip, radius))

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, name: str, **options: Any) -> None:
        """Draw a line in a colour from c0 to c9 and that colour's dashes, and name it in the legend.

        A line lies over those drawn after it. `options` go to matplotlib's `plot`.
        """
        dashes = DASHES[colour]
        style = (0, dashes) if dashes else "solid"
        self.ax.plot(x, y, color=PAINT[colour], linestyle=style, zorder=2.4 - len(self.legend) / 100, **options)
        self.legend.append(Key(colour, name, dashes))

    def rows(self, names: Sequence[str]) -> None:
        """Name y = 0, 1, ..., from the top."""
        self.ax.set_yticks(range(len(names)), told_apart(names, _ROW_NAME))
        self.ax.set_ylim(len(names) - 0.5, -0.5)
        self.ax.locator_params("x", nbins=4)

    def log_x(self, values: Collection[float]) -> None:
        """Make x logarithmic, if its values span a decade."""
        if (span := max(values) / min(values)) >= 10:
            self.ax.set_xscale("log")
            self.ax.xaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
            self.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 100 else (1,), numticks=6))


def height_of_rows(count: int) -> int:
    """Return the height of a chart with this many named rows."""
    return 50 + 25 * max(count, 2)


@contextmanager
def own_style() -> Iterator[None]:
    """Draw as lspray does, whatever the user's matplotlibrc says."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # in the page, the browser supplies the font
        yield


@contextmanager
def chart(title: str, x: str = "", y: str = "", height: int = 210, note: str = "") -> Iterator[Chart]:
    """Yield a chart to draw on, whose axes are labelled `x` and `y`."""
    with own_style():
        figure = Figure((WIDTH / 72, height / 72), 72, frameon=False)
        ax = figure.add_axes((0, 0, 1, 1), facecolor="none")
        made = Chart(title, ax, height, note)
        for axis, label, side in (ax.xaxis, x, "bottom"), (ax.yaxis, y, "top"):
            axis.set_major_formatter("{x:g}")
            axis.set_label_text(printable(label), va=side)
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        yield made
        ax.update_datalim([(dot.x, dot.y) for dot in made.dots])
        ax.autoscale_view()
        # The margin is counted in characters: a layout engine would draw each figure twice.
        labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
        left = (_CHARACTER * max(map(cell_len, labels), default=0) + (24 if y else 12)) / WIDTH
        has_axis_above = ax.spines["top"].get_visible()
        ax.set_position((left, (3 if has_axis_above else 36) / height, 0.955 - left, 1 - 43 / height))
        middle = min((left + 0.955) / 2, 1 - _CHARACTER * cell_len(x) / 2 / WIDTH)
        ax.xaxis.set_label_coords(middle, 1 - 14 / height if has_axis_above else 0, figure.transFigure)
        ax.yaxis.set_label_coords(0, 0.5 + 15 / height, figure.transFigure)
        FigureCanvasSVG(figure).print_svg(file := io.StringIO(), metadata={"Date": None})
    made.dots = _visible_dots(made)
    made.svg = _inline(file.getvalue(), height).replace("</svg>", f"{_circles(made)}</svg>")


def standalone(made: Chart) -> str:
    """Return an SVG file in the light theme, of a chart without dots."""
    svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r"var\(--(\w+)\)", lambda name: PAINT[name[1]], tag[0]), made.svg)
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return svg.replace("<svg ", f'<svg {names} style="background: white" ', 1)


def _places(made: Chart) -> np.ndarray:
    """Return where the dots lie, in points from the bottom left corner."""
    return made.ax.transData.transform(np.reshape([(dot.x, dot.y) for dot in made.dots], (-1, 2)))


def _visible_dots(made: Chart) -> list[Dot]:
    """Leave out each dot that a later one would hide, which bounds the size of the page."""
    return list(
        {(x // 2, y // 2, dot.style): dot for (x, y), dot in zip(_places(made), made.dots, strict=True)}.values()
    )


def _circles(made: Chart) -> str:
    circles = []
    for (x, y), dot in zip(_places(made), made.dots, strict=True):
        tip = f"<title>{escape(printable(dot.tip))}</title>" if dot.tip else ""
        circles.append(
            f'<circle class="{dot.style}" cx="{x:.1f}" cy="{made.height - y:.1f}" r="{dot.radius}">{tip}</circle>'
        )
    return "".join(circles)


def _inline(svg: str, height: int) -> str:
    """Return the SVG without its header, with ids of its own, and with CSS variables for the colours.

    Only tags are rewritten: users' text has no bare "<".
    """
    svg = re.sub(r'\s*<g id="[^"]*"', "<g", svg.partition("</defs>")[2])
    prefix = f"i{zlib.crc32(svg.encode()):x}"

    def variable(colour: re.Match[str]) -> str:
        return f": var(--{_VARIABLES[colour[1]]})" if colour[1] in _VARIABLES else colour[0]

    def rewritten(tag: re.Match[str]) -> str:
        return re.sub(r": (#\w{6})\b", variable, re.sub(r' id="|href="#|url\(#', rf"\g<0>{prefix}", tag[1]))

    return f'<svg viewBox="0 0 {WIDTH} {height}">' + re.sub(r"(?:\n *)?(<[^>]*>)", rewritten, svg)
