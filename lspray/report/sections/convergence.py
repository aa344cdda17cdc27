"""How the fits went: their passes over the data, and counts of pruned, failed and unconverged work."""

from collections import Counter
from statistics import median

from lspray.report.chart import Chart, chart, height_of_rows
from lspray.report.layout import Block, Section, SideBySide
from lspray.report.tables import Cell, Table
from lspray.report.trials import TrialRow
from lspray.report.view import View


def section(view: View) -> Section | None:
    if not view.trials:
        return None
    passes, counts = _passes(view), _counts(view.trials)
    blocks: list[Block] = [counts if passes is None else SideBySide([passes, counts])]
    if (errors := _errors(view.trials)).rows:
        blocks.append(errors)
    return Section("Convergence", blocks)


def _passes(view: View) -> Chart | None:
    fits = [(trial.method, passes, converged) for trial in view.trials for passes, converged in trial.passes if passes]
    if not fits:
        return None
    methods = list(dict.fromkeys(method for method, _, _ in fits))
    note = "Each dot is a fit of the search. A red ring marks a fit that did not converge."
    with chart("Passes per fit", "passes over the data", height=height_of_rows(len(methods)), note=note) as c:
        c.rows(methods)
        c.log_x([passes for _, passes, _ in fits])
        for i, (method, passes, converged) in enumerate(sorted(fits, key=lambda fit: not fit[2])):
            y = methods.index(method) + (i % 5 - 2) / 9
            if converged:
                c.dot(passes, y, f"faint {view.colours[method]}", radius=1.5)
            else:
                c.dot(passes, y, "unconverged")
    return c


def _counts(trials: list[TrialRow]) -> Table:
    rows = []
    for method in dict.fromkeys(trial.method for trial in trials):
        own = [trial for trial in trials if trial.method == method]
        states, fits = Counter(trial.state for trial in own), [fit for trial in own for fit in trial.passes]
        counts = [len(own), states["pruned"], states["failed"], len(fits), sum(not converged for _, converged in fits)]
        typical = f"{median(passes for passes, _ in fits):,.0f}" if any(passes for passes, _ in fits) else ""
        rows.append([Cell(method), *(Cell(f"{n:,}") for n in counts), Cell(typical)])
    header = ["method", "trials", "pruned", "failed", "fits", "unconverged", "median passes"]
    caption = "Trials and finished fits, over all the searches. A fit that two settings share is counted for both."
    return Table(caption, header, rows)


def _errors(trials: list[TrialRow]) -> Table:
    counts = Counter((trial.method, error) for trial in trials for error in trial.errors)
    rows = [[Cell(method), Cell(error), Cell(f"{n:,}")] for (method, error), n in counts.most_common(10)]
    caption = "The commonest causes of failed fits; fits.csv has them all."
    return Table(caption, ["method", "error", "fits"], rows, labels=2, kind="errors")
