"""A matplotlib figure as SVG to put inside a page.

    with chart("ROC", "false positive rate", "true positive rate") as c:
        c.ax.plot(x, y, color=PAINT["c0"])
        c.dot(x[3], y[3], "chosen c0", "shown when pointed at")

leaves the markup in `c.svg`. A figure is laid out for a phone, one point to a pixel, and grows with the page.
Text stays text, and the colours of `PAINT` follow the reader's theme.
"""

import io
import re
import warnings
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from rich.cells import cell_len

from lspray.report.wording import printable, shortened
from lspray.support.resources import resource

# Each colour of dashboards/report.css has a stand-in, which becomes that CSS variable in the SVG.
_VARIABLES = ["ink", "muted", "rule", "frame", "card", *(f"c{i}" for i in range(10))]
PAINT = {name: f"#0102{i:02x}" for i, name in enumerate(_VARIABLES)}
_WIDTH, _CHARACTER = 330, 7
_STYLE: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
_STYLE |= {"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False, "axes.titley": 1}
_STYLE |= {"font.size": 12, "font.family": "DejaVu Sans", "xtick.major.size": 0, "ytick.major.size": 0}
_STYLE |= {"axes.grid": True, "axes.axisbelow": True, "axes.spines.top": False, "axes.spines.right": False}
_STYLE |= dict.fromkeys(["xtick.color", "ytick.color"], PAINT["muted"]) | {"grid.color": PAINT["rule"]}
_STYLE |= dict.fromkeys(["text.color", "axes.labelcolor"], PAINT["ink"]) | {"axes.edgecolor": PAINT["frame"]}


@dataclass
class Chart:
    """Draw on `ax` as on any of matplotlib's axes. `legend` pairs a mark's style with its meaning."""

    title: str
    ax: Axes
    svg: str = ""
    legend: list[tuple[str, str]] = field(default_factory=list)
    dots: list[tuple[float, float, str, str, float]] = field(default_factory=list)

    def dot(self, x: float, y: float, style: str, tip: str = "", radius: float = 2.5) -> None:
        """A dot with a tooltip, which matplotlib's SVG cannot give. `style` lists classes of report.css."""
        self.dots.append((x, y, style, tip, radius))

    def rows(self, names: Sequence[str]) -> None:
        """Name y = 0, 1, ..., from the top."""
        self.ax.set_yticks(range(len(names)), [shortened(name, 16) for name in names])
        self.ax.set_ylim(len(names) - 0.5, -0.5)

    def log_x(self, values: Collection[float]) -> None:
        """Make x logarithmic, if its values span a decade."""
        if (span := max(values) / min(values)) >= 10:
            self.ax.set_xscale("log")
            self.ax.xaxis.set(major_formatter="{x:g}", minor_locator=NullLocator())
            self.ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if span < 100 else (1,), numticks=6))


@contextmanager
def chart(title: str, x: str = "", y: str = "", height: int = 210) -> Iterator[Chart]:
    """A chart to draw on, whose axes are labelled `x` and `y`. The user's matplotlibrc has no say."""
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser supplies the font
        figure = Figure((_WIDTH / 72, height / 72), 72, frameon=False)
        made = Chart(title, ax := figure.add_axes((0, 0, 1, 1), facecolor="none"))
        for axis, label, side in (ax.xaxis, x, "bottom"), (ax.yaxis, y, "top"):
            axis.set_major_formatter("{x:g}")
            axis.set_label_text(printable(label), va=side)
        ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
        yield made
        ax.update_datalim([dot[:2] for dot in made.dots])
        ax.autoscale_view()
        # The margin is counted in characters: a layout engine would draw each figure twice.
        labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.yaxis.get_majorticklocs()))
        left = (_CHARACTER * max(map(cell_len, labels), default=0) + (24 if y else 10)) / _WIDTH
        above = ax.spines["top"].get_visible()
        ax.set_position((left, (3 if above else 36) / height, 0.965 - left, 1 - 43 / height))
        ax.xaxis.set_label_coords((left + 0.965) / 2, 1 - 14 / height if above else 0, figure.transFigure)
        ax.yaxis.set_label_coords(0, 0.5 + 15 / height, figure.transFigure)
        FigureCanvasSVG(figure).print_svg(file := io.StringIO(), metadata={"Date": None})
    made.svg = _inline(file.getvalue(), height).replace("</svg>", f"{_circles(made, height)}</svg>")


def standalone(made: Chart) -> str:
    """An SVG file in the light theme, of a chart without dots."""
    colours = dict(reversed(re.findall(r"--(\w+): (#\w{6})", (resource("dashboards") / "report.css").read_text())))
    svg = re.sub(r"<[^>]*>", lambda tag: re.sub(r"var\(--(\w+)\)", lambda name: colours[name[1]], tag[0]), made.svg)
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    return svg.replace("<svg ", f'<svg {names} style="background: white" ', 1)


def _circles(made: Chart, height: int) -> str:
    """A dot that a later one would hide is left out, which bounds the size of the page."""
    places = made.ax.transData.transform(np.reshape([dot[:2] for dot in made.dots], (-1, 2)))
    shown = {(x // 2, y // 2, dot[2]): (x, y, *dot[2:]) for (x, y), dot in zip(places, made.dots, strict=True)}
    return "".join(
        f'<circle class="{style}" cx="{x:.1f}" cy="{height - y:.1f}" r="{radius}">'
        f"{tip and f'<title>{escape(printable(tip))}</title>'}</circle>"
        for x, y, style, tip, radius in shown.values()
    )


def _inline(svg: str, height: int) -> str:
    """Without the file's header, and with ids of its own. Only tags are rewritten: users' text has no bare "<"."""
    svg = re.sub(r'\s*<g id="[^"]*"', "<g", svg.partition("</defs>")[2])

    def rewritten(tag: re.Match[str], prefix: str = f"i{zlib.crc32(svg.encode()):x}") -> str:
        text = re.sub(r' id="|href="#|url\(#', rf"\g<0>{prefix}", tag[1])
        return re.sub(r"#0102(\w\w)\b", lambda code: f"var(--{_VARIABLES[int(code[1], 16)]})", text)

    return f'<svg viewBox="0 0 {_WIDTH} {height}">' + re.sub(r"(?:\n *)?(<[^>]*>)", rewritten, svg)
