"""`figures/`: every chart of the report as a PDF and a PNG file, whose text can be read in one column of a paper."""

import io
import json
import math
import re
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from lspray.report.chart import PAINT, WIDTH, Chart, Key, own_style
from lspray.report.wording import told_apart
from lspray.support.files import digest, file_name, write_json, write_whole

_DPI = 225  # which is 300 once the figure is scaled to a column of 3.4 inches
_MARGIN, _LEGEND_ROW = 5, 16  # points
_INDEX = ".written.json"  # the hash of each chart that is in the folder, by its files' name


def figure_name(title: str, condition: str = "") -> str:
    """Return the name of a chart's files, such as "noisy-test-loss-by-fold"."""
    return file_name(re.sub(r"[\s:,()]+", "-", f"{condition} {title}".lower()).strip("-"))


def write_figures(folder: Path, charts: Mapping[str, Chart]) -> None:
    """Write the charts under their names. Those that are there already are kept, and an earlier run's are removed."""
    try:
        written = dict(json.loads((folder / _INDEX).read_bytes()))
    except (OSError, ValueError, TypeError):
        written = {}
    for path in folder.glob("*.p[dn][fg]"):
        if path.stem in written and path.stem not in charts:
            path.unlink()
    hashes = {name: digest([made.svg, made.legend]) for name, made in charts.items()}
    for name, made in charts.items():
        paths = {kind: folder / f"{name}.{kind}" for kind in ("pdf", "png")}
        if written.get(name) != hashes[name] or not all(path.exists() for path in paths.values()):
            for kind, content in _rendered(made).items():
                write_whole(paths[kind], content)
    write_json(folder / _INDEX, hashes)


def _rendered(made: Chart) -> dict[str, bytes]:
    """Add the dots and the legend, which the page draws itself, and return the content of each kind of file."""
    figure = made.ax.figure
    assert isinstance(figure, Figure)
    options: dict[str, dict[str, Any]] = {
        "pdf": {"metadata": {"CreationDate": None}},
        "png": {"dpi": _DPI, "pil_kwargs": {"compress_level": 1}},
    }
    with own_style():
        _add_dots(made)
        legend_height = _add_legend(figure, made.legend)
        corners = -_MARGIN, -_MARGIN - legend_height, WIDTH + _MARGIN, made.height + _MARGIN
        box = Bbox.from_extents(*(points / 72 for points in corners))
        figure.set_frameon(True)
        files = {}
        for kind, own in options.items():
            figure.savefig(file := io.BytesIO(), format=kind, bbox_inches=box, **own)
            files[kind] = file.getvalue()
    return files


def _add_dots(made: Chart) -> None:
    in_layers = sorted(made.dots, key=lambda dot: (dot.style.startswith(("chosen", "ring")), dot.style, dot.radius))
    for (style, radius), alike in groupby(in_layers, lambda dot: (dot.style, dot.radius)):
        x, y = zip(*((dot.x, dot.y) for dot in alike), strict=True)
        made.ax.add_artist(Line2D(x, y, markersize=2 * radius, zorder=3, clip_on=False, **_marker(style)))


def _marker(style: str) -> dict[str, Any]:
    """Return matplotlib's options for a dot that looks as report.css makes it."""
    kinds = style.split()
    colour = next((PAINT[name] for name in kinds if name in PAINT), PAINT["frame"])
    face, edge = colour, "none"
    if "chosen" in kinds:
        edge = PAINT["ink"]
    elif "unconverged" in kinds:
        face, edge = "none", PAINT["bad"]
    elif "ring" in kinds or "pruned" in kinds:
        face, edge = "none", colour
    elif "shade" in kinds:
        edge = PAINT["card"]
    alpha = 0.45 if "faint" in kinds else None
    return {"linestyle": "", "marker": "o", "markerfacecolor": face, "markeredgecolor": edge, "alpha": alpha}


def _add_legend(figure: Figure, legend: list[Key]) -> float:
    """Put the legend below the figure, and return its height in points."""
    if not legend:
        return 0
    handles = [
        Line2D([], [], **_marker(key.style))
        if key.dashes is None
        else Line2D([], [], color=PAINT[key.style], linestyle=(0, key.dashes) if key.dashes else "solid")
        for key in legend
    ]
    texts = told_apart([key.text for key in legend], 40)
    columns = max(WIDTH // (7 * max(map(cell_len, texts)) + 42), 1)
    figure.legend(
        handles,
        texts,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=columns,
        fontsize=11,
        frameon=False,
        borderaxespad=0.2,
        columnspacing=0.8,
        labelspacing=0.35,
    )
    return 8 + _LEGEND_ROW * math.ceil(len(legend) / columns)
