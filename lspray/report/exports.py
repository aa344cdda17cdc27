"""tables/: the report's figures as CSV for programs, and as Markdown and LaTeX for papers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lspray.report import estimates, tables, wording
from lspray.report.cells import write_csv
from lspray.report.markup import latex, markdown
from lspray.report.mistakes import Mistakes, confusions
from lspray.report.tables import Table
from lspray.stats.results import Results
from lspray.support.files import write_whole

_OPTIONAL = ("metrics", "differences", "pairs", "ranks", "classes", "confusion", "missed")


def write_tables(folder: Path, results: Results, mistakes: Mapping[str, Mistakes]) -> None:
    """Tables of an earlier run that this one does not have are removed."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _OPTIONAL:
        for suffix in "csv", "md", "tex", "svg":
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)
    for name, (header, rows) in (tables.records(results) | _records(results, mistakes)).items():
        if rows or name not in _OPTIONAL:
            write_csv(folder / f"{name}.csv", header, rows)
    for name, laid_out in _laid_out(results).items():
        if laid_out or name not in _OPTIONAL:
            write_whole(folder / f"{name}.md", "\n".join(map(markdown, laid_out)))
            write_whole(folder / f"{name}.tex", "\n".join(map(latex, laid_out)))


def _laid_out(results: Results) -> dict[str, list[Table]]:
    def placed(table: Table, condition: str) -> Table:
        suffix = f" Condition: {condition}." if wording.has_conditions(results) else ""
        return table._replace(caption=table.caption + suffix)

    verdicts, across = {verdict["condition"]: verdict for verdict in results["verdicts"]}, results["across"]
    gaps = {condition: estimates.gaps_table(results, verdict) for condition, verdict in verdicts.items()}
    pairs = {condition: estimates.differences_table(results, verdict) for condition, verdict in verdicts.items()}
    return {
        "losses": [tables.loss_table(results)],
        "p_values": [table for c in verdicts for table in tables.p_tables(results, c)],
        "settings": [tables.settings_table(results, c) for c in verdicts],
        "metrics": [placed(table, c) for c in verdicts for table in estimates.metrics_tables(results, c, 4)],
        "differences": [placed(table, c) for c, table in gaps.items() if table.rows],
        "pairs": [placed(table, c) for c, table in pairs.items() if len(table.rows) > 1],
        "ranks": [estimates.ranks_table(across)] if across else [],
    }


def _records(results: Results, mistakes: Mapping[str, Mistakes]) -> dict[str, tuple[list[str], list[list[Any]]]]:
    metrics = [
        [r["condition"], r["method"], name, found["mean"], found["low"], found["high"]]
        for r in results["results"]
        for name, found in r["metrics"].items()
    ]
    ranks = list(map(list, across["mean_ranks"].items())) if (across := results["across"]) else []
    scores = [[c, m, *score] for c, own in mistakes.items() for m, found in own.scores.items() for score in found]
    pairs = [
        [condition, method, held.classes[true], held.classes[predicted], count]
        for condition, own in mistakes.items()
        for method, held in own.methods.items()
        for true, predicted, count in (confusions(held) if held.classes else ())
    ]
    misses = [[condition, *miss] for condition, own in mistakes.items() for miss in own.misses]
    return {
        "metrics": (["condition", "method", "metric", "mean", "low", "high"], metrics),
        "ranks": (["method", "mean_rank"], ranks),
        "classes": (["condition", "method", "level", "class", "precision", "recall", "f1", "support"], scores),
        "confusion": (["condition", "method", "label", "predicted", "count"], pairs),
        "missed": (["condition", "example", "position", "label", "predicted", "p_label"], misses),
    }
