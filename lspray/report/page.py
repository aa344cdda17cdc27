"""report.html, tables/, figures/ and methods.md, from a sweep's results.json, fits.csv and predictions.csv."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from lspray.errors import RunError
from lspray.report import estimates, mistakes, tables, wording
from lspray.report.advice import warnings
from lspray.report.exports import write_tables
from lspray.report.folder import mismatch, read_results, reading
from lspray.report.held_out import read_held_out
from lspray.report.methods import methods_text
from lspray.report.startup import keep_to_cache
from lspray.report.templates import filled
from lspray.report.trials import read_trials
from lspray.report.view import View
from lspray.stats.results import Results
from lspray.support.files import write_whole

if TYPE_CHECKING:
    from lspray.report.chart import Chart
    from lspray.report.layout import Section


def write_report(folder: Path, out: Path | None = None, *, figures: bool = True) -> Path:
    """Write the report of the sweep in `folder`, there or in `out`, and return the page's path.

    `figures=False` leaves figures/ as it is, which takes about half the time.
    """
    keep_to_cache()  # before matplotlib is imported
    from lspray.report.figure_files import write_figures
    from lspray.report.sections import SECTIONS

    folder, out = Path(folder), Path(out or folder)
    results = read_results(folder)
    views = _views(results, folder, out)
    write_tables(out / "tables", results, {view.condition: view.mistakes for view in views if view.mistakes})
    write_whole(out / "methods.md", methods_text(results))
    overview = _overview(results, out)
    sections = {view.condition: [made for section in SECTIONS if (made := section(view))] for view in views}
    page = filled(
        "report.html",
        results=results,
        stale=mismatch(folder, results),
        named=wording.has_conditions(results),
        protocols={name: wording.protocol_text(own["protocol"]) for name, own in results["conditions"].items()},
        work=wording.work_text(results),
        warnings=warnings(results),
        overview=overview,
        sections=sections,
    )
    write_whole(out / "report.html", page)
    if figures:
        write_figures(out / "figures", _named_charts(results, overview, sections))
    return out / "report.html"


def rebuild_report(folder: Path, out: Path | None) -> Path:
    """`write_report` for the command line: it warns of files from different runs, and explains a failed write."""
    if notice := mismatch(folder, read_results(folder)):
        print(f"warning: {notice}", file=sys.stderr)
    try:
        return write_report(folder, out)
    except OSError as error:
        raise RunError(
            f"cannot write the report to {out or folder}: {error.strerror}. Give --out a folder that can be written to."
        ) from None


def _views(results: Results, folder: Path, out: Path) -> list[View]:
    with reading(path := folder / "fits.csv"):
        trials = read_trials(path, results)
    with reading(path := folder / "predictions.csv"):
        found = {
            condition: mistakes.find(methods, results["conditions"][condition]["structure"])
            for condition, methods in read_held_out(path, results).items()
        }
    return [
        View(results, name, trials.get(name, []), found.get(name), folder, out) for name in wording.conditions(results)
    ]


def _overview(results: Results, out: Path) -> "list[Section]":
    """Return the sections that span the conditions, and write the diagram of their ranks to tables/."""
    from lspray.report.chart import standalone
    from lspray.report.layout import Section, SideBySide
    from lspray.report.ranks import critical_difference

    if not wording.has_conditions(results):
        return []
    sections = [Section("Test loss by condition", [tables.loss_table(results)])]
    if (across := results["across"]) and across["data_sets"] > 1:
        diagram = critical_difference(across)
        write_whole(out / "tables" / "ranks.svg", standalone(diagram))
        sections.append(Section("Across conditions", [SideBySide([diagram, estimates.ranks_table(across)])]))
    return sections


def _named_charts(
    results: Results, overview: "list[Section]", sections: "dict[str, list[Section]]"
) -> "dict[str, Chart]":
    from lspray.report.figure_files import figure_name
    from lspray.report.layout import charts_in

    named: dict[str, Chart] = {}
    for condition, own in [("", overview), *sections.items()]:
        for made in (made for section in own for made in charts_in(section.blocks)):
            name = figure_name(made.title, condition if wording.has_conditions(results) else "")
            named[f"{name}-{len(named)}" if name in named else name] = made
    return named
