"""What mattered: by how much the test loss rises when each of the user's columns is shuffled."""

from itertools import islice

from lspray.report.chart import PAINT, Chart, chart, height_of_rows
from lspray.report.layout import Block, Folded, Section, SideBySide, Text
from lspray.report.tables import Cell, Table
from lspray.report.view import View
from lspray.stats.results import Result

_MOST_SHOWN = 15  # columns
_CAUTION = (
    "This shows what a model relies on, and not what causes the label: columns that carry the same information share "
    "it, so each may look unimportant. importance.csv has every column and method."
)


def section(view: View) -> Section | None:
    measured = [result for result in view.ranked if result.get("importance")]
    if not measured:
        return None
    use = view.results["best"][view.condition]
    first, *others = sorted(measured, key=lambda result: result["method"] != use)
    blocks: list[Block] = [SideBySide([_chart(view, first), _table(view, first)]), Text(_CAUTION, is_aside=True)]
    if others:
        blocks.append(Folded("The other methods", [SideBySide([_table(view, result) for result in others])]))
    return Section("What mattered", blocks)


def _chart(view: View, result: Result) -> Chart:
    metric, colour = view.metric, view.colours[result["method"]]
    shown = dict(islice(result["importance"].items(), _MOST_SHOWN))
    title, note = f"Importance of columns, {result['method']}", "Each bar is a 95% interval."
    with chart(title, f"rise in {metric.label}", height=height_of_rows(len(shown)), note=note) as c:
        c.rows(list(shown))
        c.ax.axvline(0, color=PAINT["frame"], linewidth=1)
        for row, (column, rise) in enumerate(shown.items()):
            ends = [metric.scale * rise["low"], metric.scale * rise["high"]]
            c.ax.plot(ends, [row, row], color=PAINT[colour], linewidth=2.5)
            tip = f"{column}: {metric.with_interval(**rise)}"
            c.dot(metric.scale * rise["mean"], row, f"chosen {colour}", tip, radius=4)
    return c


def _table(view: View, result: Result) -> Table:
    metric, rises = view.metric, result["importance"]
    size = max(abs(rise["mean"]) for rise in rises.values())
    rows = [
        [Cell(column), Cell(metric.with_interval(**rise, size=size), rise["low"] > 0)]
        for column, rise in islice(rises.items(), _MOST_SHOWN)
    ]
    caption = (
        f"The rise in the test loss of {result['method']}{metric.gap_unit}, when a column is shuffled [95% interval]. "
        "Bold intervals lie above 0."
    )
    return Table(caption, ["column", "rise"], rows)
