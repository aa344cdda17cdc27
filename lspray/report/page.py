"""report.html and tables/, from a sweep's results.json and fits.csv."""

import csv
import json
import threading
from collections import Counter
from importlib import import_module
from pathlib import Path
from statistics import median

from lspray.errors import InputError
from lspray.report import tables, wording
from lspray.report.advice import warnings
from lspray.report.cells import write_csv
from lspray.report.markup import latex, markdown
from lspray.report.tables import Cell, Table
from lspray.report.trials import TrialRow, read_trials
from lspray.report.wording import LossFormat, Record, under
from lspray.stats.results import Results
from lspray.support.files import write_whole
from lspray.support.resources import resource

_FORMAT = 1


def write_report(folder: Path) -> Path:
    """Write report.html and tables/ beside the results.json and fits.csv in `folder`. Returns the page's path."""
    folder = Path(folder)
    results, trials = _read(folder)
    _write_tables(folder / "tables", results)
    write_whole(folder / "report.html", _render(results, trials))
    return folder / "report.html"


def prepare_report() -> None:
    """Import matplotlib in a thread, so that a `write_report` after other work need not wait for it."""
    threading.Thread(target=import_module, args=["lspray.report.figures"], name="import matplotlib").start()


def _read(folder: Path) -> tuple[Results, dict[str, list[TrialRow]]]:
    path = folder / "results.json"
    try:
        results = json.loads(path.read_bytes())
        if (version := results["format"]) == _FORMAT:
            path = folder / "fits.csv"
            return results, read_trials(path, results)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; run the sweep to its end first") from None
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not as lspray wrote it ({cause}); run the sweep again to restore it") from error
    raise InputError(f"{path} has format {version}, but this lspray reads format {_FORMAT}; upgrade lspray")


def _write_tables(folder: Path, results: Results) -> None:
    folder.mkdir(exist_ok=True)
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


def _render(results: Results, trials: dict[str, list[TrialRow]]) -> str:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(resource("dashboards")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    tried = [trial.method for group in trials.values() for trial in group]
    colour = {method: f"c{i % 10}" for i, method in enumerate(dict.fromkeys([*wording.methods(results), *tried]))}
    return environment.get_template("report.html").render(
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
