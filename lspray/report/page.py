"""report.html and tables/, from a sweep's results.json and fits.csv."""

import sys
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from lspray.errors import RunError
from lspray.report import tables, wording
from lspray.report.advice import tied_values, warnings
from lspray.report.cells import write_csv
from lspray.report.folder import mismatch, read_results, reading
from lspray.report.markup import latex, markdown
from lspray.report.startup import keep_to_cache
from lspray.report.tables import Cell, Table
from lspray.report.trials import TrialRow, read_trials
from lspray.report.wording import LossFormat, Record, under
from lspray.stats.results import Results
from lspray.support.files import write_whole
from lspray.support.resources import resource


def write_report(folder: Path, out: Path | None = None) -> Path:
    """Write report.html and tables/ from the sweep in `folder`, there or in `out`. Returns the page's path."""
    folder, out = Path(folder), Path(out or folder)
    results = read_results(folder)
    with reading(folder / "fits.csv"):
        trials = read_trials(folder / "fits.csv", results)
    _add_ties(results, trials)
    keep_to_cache()
    _write_tables(out / "tables", results)
    write_whole(out / "report.html", _render(results, trials, mismatch(folder, results)))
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


def render_brief(results: Results) -> str:
    """The verdicts and main tables, as HTML to put in another page."""
    named = wording.has_conditions(results)
    parts = [
        (v["condition"] if named else "", v["sentence"], [tables.brief_table(results, v["condition"])])
        for v in results["verdicts"]
    ]
    return _filled("report_brief.html", name=results["name"], parts=parts, warnings=warnings(results))


def _add_ties(results: Results, trials: dict[str, list[TrialRow]]) -> None:
    """Results of release 0.1.0 do not list them."""
    for result in results["results"]:
        if "ties" not in result:
            own = [t for t in trials.get(result["condition"], []) if t.method == result["method"] and t.complete]
            searches = [*range(len(result["params"])), min((t.outer for t in own), default=0)]
            result["ties"] = [tied_values((t.params, t.loss) for t in own if t.outer == outer) for outer in searches]


def _write_tables(folder: Path, results: Results) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    conditions = [verdict["condition"] for verdict in results["verdicts"]]
    laid_out = {
        "losses": [tables.loss_table(results)],
        "p_values": [table for condition in conditions for table in tables.p_tables(results, condition)],
        "settings": [tables.settings_table(results, condition) for condition in conditions],
    }
    for name, (header, rows) in tables.records(results).items():
        write_csv(folder / f"{name}.csv", header, rows)
        write_whole(folder / f"{name}.md", "\n".join(map(markdown, laid_out[name])))
        write_whole(folder / f"{name}.tex", "\n".join(map(latex, laid_out[name])))


def _filled(template: str, **values: Any) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(resource("dashboards")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    return environment.get_template(template).render(values)


def _render(results: Results, trials: dict[str, list[TrialRow]], stale: str | None) -> str:
    tried = [trial.method for group in trials.values() for trial in group]
    colour = {method: f"c{i % 10}" for i, method in enumerate(dict.fromkeys([*wording.methods(results), *tried]))}
    return _filled(
        "report.html",
        stale=stale,
        results=results,
        named=wording.has_conditions(results),
        protocol=wording.protocol_text(results["protocol"]),
        work=wording.work_text(results),
        warnings=warnings(results),
        losses=tables.loss_table(results),
        sections=[_section(results, name, trials.get(name, []), colour) for name in wording.conditions(results)],
    )


def _section(results: Results, condition: str, trials: list[TrialRow], colour: dict[str, str]) -> Record:
    from lspray.report import figures

    metric, entries = LossFormat.named(results["metric"]), under(condition, results["results"])
    return {
        "condition": condition,
        "folds": figures.fold_losses(entries, metric, colour) if entries else None,
        "brief": tables.brief_table(results, condition),
        "p_tables": tables.p_tables(results, condition),
        "settings": tables.settings_table(results, condition),
        "parameters": [c for r in entries for c in figures.parameter_charts(r, trials, metric, colour[r["method"]])],
        "plane": figures.plane(trials, metric, colour),
        "progress": figures.progress(trials, metric, colour),
        "convergence": figures.convergence(trials, colour),
        "counts": _counts(trials),
        "errors": _errors(trials),
    }


def _counts(trials: list[TrialRow]) -> Table:
    rows = []
    for method in dict.fromkeys(trial.method for trial in trials):
        own = [trial for trial in trials if trial.method == method]
        states, fits = Counter(trial.state for trial in own), [fit for trial in own for fit in trial.passes]
        counts = [len(own), states["pruned"], states["failed"], len(fits), sum(not converged for _, converged in fits)]
        typical = f"{median(passes for passes, _ in fits):,.0f}" if fits else ""
        rows.append([Cell(method), *(Cell(f"{n:,}") for n in counts), Cell(typical)])
    header = ["method", "trials", "pruned", "failed", "fits", "unconverged", "median passes"]
    return Table(
        "Trials and finished fits, over all the searches. Settings that share a fit each count it.", header, rows
    )


def _errors(trials: list[TrialRow]) -> Table:
    counts = Counter((trial.method, error) for trial in trials for error in trial.errors)
    rows = [[Cell(method), Cell(error), Cell(f"{n:,}")] for (method, error), n in counts.most_common(10)]
    return Table("The commonest causes of failed fits; fits.csv has them all.", ["method", "error", "fits"], rows, 2)
