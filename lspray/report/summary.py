"""A sweep's outcome in brief, for the terminal, a notebook and the description of an MLflow run."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lspray.report import wording
from lspray.report.advice import warnings
from lspray.report.estimates import gaps_table, metrics_tables, ranks_table
from lspray.report.markup import markdown, markdown_text
from lspray.report.tables import Table, brief_table, loss_table, means_table, pairs_table, rivals_table
from lspray.report.wording import has_conditions, printable, protocol_text, under, work_text
from lspray.stats.results import Across, PairTest, Results, Verdict

# MLflow cuts a tag at 8,000 characters.
_DESCRIPTION_LIMIT = 7900
# MLflow gives a description's cells no padding, and trims any space that is not written as an entity.
_PADDING = "&emsp;"
_ACROSS = "Across conditions"


class Finding(NamedTuple):
    """The heading is empty if there is only one."""

    heading: str
    sentence: str
    tables: list[Table]


def findings(results: Results, columns: int = 99) -> list[Finding]:
    """One for each condition, and one across them. A table has at most `columns` metrics."""
    found = []
    for verdict in results["verdicts"]:
        condition, sentence = verdict["condition"], verdict["sentence"]
        if (use := results.get("best", {}).get(condition, verdict["best"])) != verdict["best"]:
            sentence += f" The model to use is {use}, which was chosen without the test rows."
        heading = f"Condition: {condition}" if has_conditions(results) else ""
        found.append(Finding(heading, sentence, _tables(results, verdict, columns)))
    if across := results.get("across"):
        found.append(Finding(_ACROSS, across["sentence"], [ranks_table(across)]))
    return found


def print_summary(results: Results, console: Console) -> None:
    """Print each condition's metrics, settings, gaps and verdict, then the counts and any warnings."""
    for finding in findings(results, max((console.width - 14) // 22, 1)):
        console.print()
        _print_finding(finding, console)
    console.print()
    print_line(work_text(results), console)
    for warning in warnings(results):
        print_line(f"Warning: {warning}", console, "yellow")


def markdown_summary(results: Results) -> str:
    """The verdicts, warnings, losses and gaps as Markdown: as much as fits in an MLflow description."""
    found = findings(results, 4)
    blocks = [
        f"**Verdict{heading and f' ({markdown_text(heading)})'}:** {markdown_text(sentence)}\n"
        for heading, sentence, _ in found
    ]
    if has_conditions(results):
        blocks.append(markdown(loss_table(results), _PADDING))
    for heading, _, tables in found:
        blocks.append(
            "\n".join([heading and f"### {markdown_text(heading)}\n", *(markdown(t, _PADDING) for t in tables)])
        )
    protocols = (protocol_text(wording.protocol_of(results, name)) for name in wording.conditions(results))
    blocks.append(" ".join([*dict.fromkeys(protocols), work_text(results)]) + "\n")
    blocks += [f"**Warning:** {markdown_text(warning)}\n" for warning in warnings(results)]
    text = ""
    for block in blocks:
        if len(text) + len(block) > _DESCRIPTION_LIMIT:
            return text + "The rest is in report.html.\n"
        text += block + "\n"
    return text


def _tables(results: Results, verdict: Verdict, columns: int) -> list[Table]:
    condition = verdict["condition"]
    tables = [brief_table(results, condition)]
    if any(len(result.get("metrics", {})) > 1 for result in under(condition, results["results"])):
        tables += metrics_tables(results, condition, columns)
    if tests := under(condition, results["tests"]):
        gaps = gaps_table(tests, verdict, wording.loss_format(results, condition))
        tables.append(gaps if gaps.rows else rivals_table(tests, verdict))
    return tables


def _print_finding(finding: Finding, console: Console) -> None:
    if finding.heading:
        print_line(finding.heading, console, "bold underline")
    for table in finding.tables:
        print_table(table, console)
    print_line(f"Verdict: {finding.sentence}", console, "bold")


def print_across(across: Across, console: Console) -> None:
    _print_finding(Finding(_ACROSS, across["sentence"], [ranks_table(across)]), console)


def print_comparison(losses: dict[str, list[float]], tests: list[PairTest], verdict: Verdict, console: Console) -> None:
    """Print one condition of `lspray compare`: the losses in the user's units, the p-values and the verdict."""
    heading = "" if verdict["condition"] == "default" else f"Condition: {verdict['condition']}"
    rows = under(verdict["condition"], tests)
    tables = [means_table(losses), *([pairs_table(rows)] if rows else [])]
    _print_finding(Finding(heading, verdict["sentence"], tables), console)
    console.print()


def print_line(text: str, console: Console, style: str = "") -> None:
    """Wrapped at words on a terminal; one line, for grep, when piped."""
    console.print(_literal(text, console, style), soft_wrap=not console.is_terminal)


def print_table(table: Table, console: Console) -> None:
    print_line(table.caption, console)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for i, name in enumerate(table.header):
        heading = _literal(name, console)
        if i < table.labels:
            grid.add_column(heading, overflow="fold")
        else:
            widest = max((len(_literal(row[i].text, console)) for row in table.rows), default=0)
            grid.add_column(heading, justify="right", overflow="fold", min_width=widest)
    for row in table.rows:
        grid.add_row(*(_literal(cell.text, console, "bold" if cell.strong else "") for cell in row))
    console.print(grid)
    console.print()


def _literal(text: str, console: Console, style: str = "") -> Text:
    """Text that is neither markup nor an escape sequence, and that the console can encode."""
    if not console.encoding.startswith("utf"):
        text = text.replace("±", "+/-")
    return Text(printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding), style)
