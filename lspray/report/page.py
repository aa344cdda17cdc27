"""report.html and tables/, from a sweep's results.json, fits.csv and predictions.csv."""

import json
import os
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from urllib.parse import quote

from lspray.errors import RunError
from lspray.report import estimates, mistakes, tables, wording
from lspray.report.advice import tied_values, warnings
from lspray.report.exports import write_tables
from lspray.report.folder import mismatch, read_results, reading
from lspray.report.held_out import read_held_out
from lspray.report.mistakes import Mistakes
from lspray.report.startup import keep_to_cache
from lspray.report.tables import Cell, Table
from lspray.report.templates import filled
from lspray.report.trials import TrialRow, read_trials
from lspray.report.wording import Record, under
from lspray.stats.results import Results
from lspray.support.files import file_name, write_whole

_COLOURS = 10


def write_report(folder: Path, out: Path | None = None) -> Path:
    """Write report.html and tables/ from the sweep in `folder`, there or in `out`. Returns the page's path."""
    keep_to_cache()
    from lspray.report.chart import standalone
    from lspray.report.contest import critical_difference

    folder, out = Path(folder), Path(out or folder)
    results = read_results(folder)
    with reading(path := folder / "fits.csv"):
        trials = read_trials(path, results)
    with reading(path := folder / "predictions.csv"):
        found = {
            condition: mistakes.find(methods, results["conditions"][condition]["structure"])
            for condition, methods in read_held_out(path, results).items()
        }
    _add_ties(results, trials)
    write_tables(out / "tables", results, found)
    if diagram := (across := results.get("across")) and critical_difference(across):
        write_whole(out / "tables" / "ranks.svg", standalone(diagram))
    protocols = {wording.protocol_text(wording.protocol_of(results, name)) for name in wording.conditions(results)}
    page = filled(
        "report.html",
        results=results,
        stale=mismatch(folder, results),
        named=wording.has_conditions(results),
        protocol=protocols.pop() if len(protocols) == 1 else "",
        work=wording.work_text(results),
        warnings=warnings(results),
        losses=tables.loss_table(results),
        across=across and {"sentence": across["sentence"], "diagram": diagram, "ranks": estimates.ranks_table(across)},
        sections=[
            _section(results, name, trials.get(name, []), found.get(name)) | {"evidence": _evidence(folder, name, out)}
            for name in wording.conditions(results)
        ],
    )
    write_whole(out / "report.html", page)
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


def _add_ties(results: Results, trials: dict[str, list[TrialRow]]) -> None:
    """Results of release 0.1.0 do not list them."""
    for result in results["results"]:
        if "ties" not in result:
            own = [t for t in trials.get(result["condition"], []) if t.method == result["method"] and t.complete]
            searches = [*range(len(result["params"])), min((t.outer for t in own), default=0)]
            result["ties"] = [tied_values((t.params, t.loss) for t in own if t.outer == outer) for outer in searches]


def _evidence(folder: Path, condition: str, out: Path) -> Record | None:
    """The method, the relative address and the first cards of a condition's evidence page."""
    for path in (folder / "evidence" / file_name(condition)).glob("*/preview.json"):
        page = path.with_name("evidence.html")
        with reading(path):
            return {"address": quote(Path(os.path.relpath(page, out)).as_posix())} | json.loads(path.read_bytes())
    return None


def _colours(results: Results, condition: str, trials: list[TrialRow]) -> dict[str, str]:
    """The best method first. Each keeps its colour in all conditions, unless there are more methods than colours."""
    own = list(dict.fromkeys([*(r["method"] for r in tables.ranked(results, condition)), *(t.method for t in trials)]))
    order = list(dict.fromkeys([*wording.methods(results), *own]))
    return {method: f"c{(order if len(order) <= _COLOURS else own).index(method) % _COLOURS}" for method in own}


def _section(results: Results, condition: str, trials: list[TrialRow], found: Mistakes | None) -> dict[str, object]:
    from lspray.report import contest, figures

    metric, tuning = wording.loss_format(results, condition), wording.tuning_format(results, condition)
    entries, colour = tables.ranked(results, condition), _colours(results, condition, trials)
    tests, verdict = under(condition, results["tests"]), next(iter(under(condition, results["verdicts"])), None)
    panels = {r["method"]: list(figures.parameter_charts(r, trials, tuning, colour[r["method"]])) for r in entries}
    return {
        "condition": condition,
        "protocol": wording.protocol_text(wording.protocol_of(results, condition)),
        "use": next((r for r in entries if r["method"] == results.get("best", {}).get(condition)), None),
        "folds": figures.fold_losses(entries, metric, colour) if entries else None,
        "brief": tables.brief_table(results, condition),
        "metrics": estimates.metrics_tables(results, condition),
        "members": estimates.members_tables(results, condition),
        "gap_chart": verdict and contest.gap_chart(tests, verdict, metric, colour),
        "gaps": verdict and estimates.gaps_table(tests, verdict, metric),
        "p_tables": tables.p_tables(results, condition),
        "predictions": found and _predictions(found, colour),
        "settings": tables.settings_table(results, condition),
        "parameters": {method: charts for method, charts in panels.items() if charts},
        "plane": figures.plane(trials, tuning, colour),
        "progress": figures.progress(trials, tuning, dict(list(colour.items())[:_COLOURS])),
        "convergence": figures.convergence(trials, colour),
        "counts": _counts(trials),
        "errors": _errors(trials),
    }


def _predictions(found: Mistakes, colour: dict[str, str]) -> Record:
    from lspray.report import curves

    best, held = next(iter(found.methods.items()))
    draw = curves.probability_charts if held.classes else curves.regression_charts
    return {
        "classes": held.classes,
        "charts": list(draw(found.methods, colour)),
        "scores": list(mistakes.score_tables(best, found.scores[best])) if held.classes else [],
        "confusion": held.classes and mistakes.confusion_table(best, held),
        "wide": sum(max(len(name), len(str(len(held.truth))) - 1) + 2 for name in held.classes) > 60,
        "f1": held.classes and mistakes.f1_table(found.scores),
        "missed": mistakes.missed_table(found.misses, held),
    }


def _counts(trials: list[TrialRow]) -> Table:
    rows = []
    for method in dict.fromkeys(trial.method for trial in trials):
        own = [trial for trial in trials if trial.method == method]
        states, fits = Counter(trial.state for trial in own), [fit for trial in own for fit in trial.passes]
        counts = [len(own), states["pruned"], states["failed"], len(fits), sum(not converged for _, converged in fits)]
        typical = f"{median(passes for passes, _ in fits):,.0f}" if any(passes for passes, _ in fits) else ""
        rows.append([Cell(method), *(Cell(f"{n:,}") for n in counts), Cell(typical)])
    header = ["method", "trials", "pruned", "failed", "fits", "unconverged", "median passes"]
    return Table(
        "Trials and finished fits, over all the searches. Settings that share a fit each count it.", header, rows
    )


def _errors(trials: list[TrialRow]) -> Table:
    counts = Counter((trial.method, error) for trial in trials for error in trial.errors)
    rows = [[Cell(method), Cell(error), Cell(f"{n:,}")] for (method, error), n in counts.most_common(10)]
    return Table("The commonest causes of failed fits; fits.csv has them all.", ["method", "error", "fits"], rows, 2)
