"""The three tables: losses, p-values and chosen settings. Cells are plain text, to be escaped by each format."""

import re
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from lspray.report import wording
from lspray.report.wording import LossFormat, Record, has_conditions, p_text, ranked, setting_text, under, value_text
from lspray.stats import sem
from lspray.stats.results import PairTest, Result, Results
from lspray.stats.verdict import LEVEL, TEST_NAMES, listed

_PHONE = 46  # characters
_UNBROKEN = re.compile(r"\[.*?\]|\S+")  # an interval, or a word


class Cell(NamedTuple):
    text: str
    strong: bool = False
    shade: float | None = None


class Table(NamedTuple):
    """The first `labels` columns hold words, and the rest figures. `kind` is a class of report.css."""

    caption: str
    header: list[str]
    rows: list[list[Cell]]
    labels: int = 1
    kind: str = ""

    @property
    def is_too_wide_for_a_phone(self) -> bool:
        """Whether the page should stack each row's cells there. A confusion matrix keeps its shape, and scrolls."""
        width = 0
        for j, name in enumerate(self.header):
            words = [word for text in (name, *(row[j].text for row in self.rows)) for word in _UNBROKEN.findall(text)]
            width += max(map(len, words), default=0) + 2
        return width > _PHONE and self.kind != "confusion"


def loss_table(results: Results) -> Table:
    """Methods by conditions, or the other way round if that is what fits a page."""
    columns = wording.conditions(results)
    metrics = {condition: wording.loss_format(results, condition) for condition in columns}
    shared = len(set(metrics.values())) == 1
    titles = {condition: condition if shared else f"{condition} ({metrics[condition].label})" for condition in columns}
    found = {(result["condition"], result["method"]): result for result in results["results"]}
    failed = {(failure["condition"], failure["method"]) for failure in results["failures"]}
    beaten = {(verdict["condition"], method) for verdict in results["verdicts"] for method in verdict["beats"]}

    def cell(condition: str, method: str) -> Cell:
        if (result := found.get((condition, method))) is None:
            return Cell("failed" if (condition, method) in failed else "")
        lowest = min(other["mean"] for other in under(condition, results["results"]))
        mark = "† " if (condition, method) in beaten else ""
        return Cell(mark + metrics[condition].with_sem(result), result["mean"] <= lowest * (1 + 1e-12))

    unit = f" ({metrics[columns[0]].label})" if shared else ""
    caption = f"Test loss{unit}, as the mean over the folds ± its standard error. The lowest is bold."
    if results["verdicts"]:
        test = " or ".join(dict.fromkeys(TEST_NAMES[verdict["test"]] for verdict in results["verdicts"]))
        caption += f" † marks a loss significantly above it ({test}, Holm-adjusted, {LEVEL:.0%} level)."
    names = wording.methods(results)
    if len(columns) > max(len(names), 5):
        rows = [[Cell(titles[condition]), *(cell(condition, method) for method in names)] for condition in columns]
        return Table(caption, ["condition", *names], rows)
    rows = [[Cell(method), *(cell(condition, method) for condition in columns)] for method in names]
    return Table(caption, ["method", *(titles.values() if has_conditions(results) else ["test loss"])], rows)


def p_tables(results: Results, condition: str) -> list[Table]:
    """Return a matrix for each test and metric: the verdict's test, then Welch's, then any other."""
    tests = under(condition, results["tests"])
    if not tests:
        return []
    deciding = under(condition, results["verdicts"])[0]["test"]
    suffix = f" Condition: {condition}." if has_conditions(results) else ""
    kinds = dict.fromkeys((row["test"], row["metric"]) for row in tests)
    return [
        _p_table(wording.tests_of(results, condition, test, metric), test == deciding, suffix)
        for test, metric in sorted(kinds, key=lambda kind: (kind[0] != deciding, kind[0] != "welch"))
    ]


def _p_table(tests: list[PairTest], is_deciding: bool, suffix: str) -> Table:
    names = list(dict.fromkeys(row["a"] for row in tests))
    cells = {
        (row["a"], row["b"]): Cell(
            f"{p_text(row['p'])} ({p_text(row['p_holm'])})", is_deciding and row["p_holm"] < LEVEL
        )
        for row in tests
    }
    name, metric = TEST_NAMES[tests[0]["test"]], LossFormat.usual(tests[0]["metric"]).name
    role = (
        f"The verdict rests on it; bold is significant at {LEVEL:.0%}."
        if is_deciding
        else "The verdict does not use it."
    )
    caption = (
        f"{name[0].upper()}{name[1:]}, on {metric}: p that the row beats the column (Holm-adjusted in brackets). {role}"
    )
    rows = [[Cell(a), *(cells.get((a, b), Cell("")) for b in names)] for a in names]
    return Table(caption + suffix, ["method", *names], rows, kind="matrix")


def settings_table(results: Results, condition: str) -> Table:
    """A row per search, and one for the final model where it had a search of its own."""
    metric, tuning = wording.loss_format(results, condition), wording.tuning_format(results, condition)
    entries = under(condition, results["results"])
    names = _parameters(entries)
    rows = []
    for result in entries:
        for i, (split, params, *losses) in enumerate(_choices(result, results)):
            values = [value_text(params[name]) if name in params else "" for name in names]
            figures = ["" if x is None else kind.text(x) for kind, x in zip([tuning, metric], losses, strict=True)]
            texts = [Cell(text, split == "final") for text in (split, *values, *figures)]
            rows.append([Cell("" if i else result["method"]), *texts])
    units = metric.label if tuning == metric else f"tuned by {tuning.label}; tested by {metric.label}"
    caption = (
        f"Chosen settings, and their losses ({units}). "
        "The tuning score chose the winner, so it is optimistic: quote the test loss."
    )
    suffix = f" Condition: {condition}." if has_conditions(results) else ""
    return Table(caption + suffix, ["method", "split", *names, "tuning score", "test loss"], rows, labels=2)


def brief_table(results: Results, condition: str) -> Table:
    """A row per method, the best first: one setting, and the main metric with its interval or, failing that, SEM."""
    name, entries = wording.metric_of(results, condition), ranked(results, condition)
    if all(name in result["metrics"] for result in entries):
        metric = LossFormat.usual(name)
        caption, column = "Held-out scores, with their 95% intervals in brackets.", metric.label
        size = max((abs(result["metrics"][name]["mean"]) for result in entries), default=0)
        texts = [metric.with_interval(**result["metrics"][name], size=size) for result in entries]
    else:
        metric = LossFormat.named(name)
        caption, column = f"Test loss ({metric.label}), as the mean ± its standard error.", "test loss"
        texts = [metric.with_sem(result) for result in entries]
    best = [verdict["best"] for verdict in under(condition, results["verdicts"])]
    rows = [
        [Cell(r["method"], r["method"] in best), Cell(chosen_setting(r)), Cell(text, r["method"] in best)]
        for r, text in zip(entries, texts, strict=True)
    ]
    return Table(caption, ["method", "chosen setting", column], rows, labels=2)


def means_table(losses: dict[str, list[float]]) -> Table:
    rows = [[Cell(m), Cell(str(len(x))), Cell(f"{fmean(x):#.4g}"), Cell(f"{sem(x):#.2g}")] for m, x in losses.items()]
    return Table("Loss by method", ["method", "folds", "mean", "standard error"], rows)


def pairs_table(tests: list[PairTest]) -> Table:
    """One test's p-values as a list, which unlike a matrix fits a terminal for any number of methods."""
    once = {frozenset((row["a"], row["b"])): row for row in sorted(tests, key=lambda row: -row["p"])}
    rows = []
    for row in sorted(once.values(), key=lambda row: row["p"]):
        gap = LossFormat("", 1).with_interval(row["difference"], row["low"], row["high"])
        adjusted = Cell(p_text(row["p_holm"]), row["p_holm"] < LEVEL)
        rows.append([Cell(row["a"]), Cell(row["b"]), Cell(gap), Cell(p_text(row["p"])), adjusted])
    descriptive = ", descriptive only" if tests[0]["test"] == "welch" else ""
    caption = f"p that a beats b ({TEST_NAMES[tests[0]['test']]}{descriptive}); for the reverse it is 1 - p"
    return Table(caption, ["a", "b", "a - b [95% interval]", "p", "adjusted p"], rows, labels=2)


def records(results: Results) -> dict[str, tuple[list[str], list[list[Any]]]]:
    """The same three tables for programs: a header and rows, with losses as fractions at full precision."""
    entries, names = results["results"], _parameters(results["results"])
    losses = [
        [r["condition"], r["method"], wording.metric_of(results, r["condition"]), r["mean"], r["sem"]] for r in entries
    ]
    test_columns = ["condition", "test", "a", "b", "p", "p_holm", "difference", "low", "high", "metric"]
    settings = [
        [r["condition"], r["method"], split, *(_exact(params[n]) if n in params else "" for n in names), *figures]
        for r in entries
        for split, params, *figures in _choices(r, results)
    ]
    return {
        "losses": (["condition", "method", "metric", "mean", "sem"], losses),
        "p_values": (test_columns, [list(map(row.get, test_columns)) for row in results["tests"]]),
        "settings": (["condition", "method", "split", *names, "validation_loss", "test_loss"], settings),
    }


def _choices(result: Result, results: Results) -> Iterator[tuple[str, Record, float | None, float | None]]:
    """(split, setting, tuning score, test loss)."""
    if results["conditions"][result["condition"]]["protocol"]["kind"] == "holdout":
        yield "holdout", result["params"][0], result["validation_losses"][0], result["mean"]
        return
    for outer, params in enumerate(result["params"]):
        yield str(outer), params, result["validation_losses"][outer], result["test_losses"][outer]
    if result["final_params"] is not None:
        yield "final", result["final_params"], None, None


def chosen_setting(result: Result) -> str:
    """The final model's setting or, failing that, the one chosen most often."""
    splits = result["params"]
    if members := result.get("members"):
        return f"a mix of {listed(list(dict.fromkeys(member['method'] for member in members)))}"
    if result["final_params"] is not None:
        return setting_text(result["final_params"])
    usual = max(splits, key=splits.count)
    return setting_text(usual) + (f" ({splits.count(usual)} of {len(splits)} splits)" if len(splits) > 1 else "")


def _parameters(entries: list[Result]) -> list[str]:
    return list(dict.fromkeys(name for result in entries for params in result["params"] for name in params))


def _exact(value: Any) -> Any:
    return value if isinstance(value, float) else value_text(value)
