"""A sweep's outcome in brief, for the terminal and for the description of an MLflow run."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lspray.report.advice import warnings
from lspray.report.markup import markdown, markdown_text
from lspray.report.tables import Table, brief_table, loss_table, means_table, pairs_table, rivals_table
from lspray.report.wording import has_conditions, printable, protocol_text, under, work_text
from lspray.stats.results import PairTest, Results, Verdict

# MLflow cuts a tag at 8,000 characters.
_DESCRIPTION_LIMIT = 7900


def print_summary(results: Results, console: Console) -> None:
    """Print each condition's losses, settings, p-values and verdict, then the counts and any warnings."""
    for verdict in results["verdicts"]:
        console.print()
        if has_conditions(results):
            print_line(f"Condition: {verdict['condition']}", console, "bold underline")
        for table in _tables(results, verdict):
            print_table(table, console)
        print_line(f"Verdict: {verdict['sentence']}", console, "bold")
    console.print()
    print_line(work_text(results), console)
    for warning in warnings(results):
        print_line(f"Warning: {warning}", console, "yellow")


def markdown_summary(results: Results) -> str:
    """The verdicts, losses, p-values and warnings as Markdown: as much as fits in an MLflow description."""
    named = has_conditions(results)
    blocks = [
        f"**Verdict{' for ' + markdown_text(v['condition']) if named else ''}:** {markdown_text(v['sentence'])}\n"
        for v in results["verdicts"]
    ]
    blocks += [markdown(loss_table(results)), f"{protocol_text(results['protocol'])} {work_text(results)}\n"]
    for verdict in results["verdicts"]:
        heading = [f"### Condition: {markdown_text(verdict['condition'])}\n"] if named else []
        blocks.append("\n".join([*heading, *map(markdown, _tables(results, verdict))]))
    blocks += [f"**Warning:** {markdown_text(warning)}\n" for warning in warnings(results)]
    text = ""
    for block in blocks:
        if len(text) + len(block) > _DESCRIPTION_LIMIT:
            return text + "The rest is in report.html.\n"
        text += block + "\n"
    return text


def _tables(results: Results, verdict: Verdict) -> list[Table]:
    tests = under(verdict["condition"], results["tests"])
    return [brief_table(results, verdict["condition"]), *([rivals_table(tests, verdict)] if tests else [])]


def print_comparison(losses: dict[str, list[float]], tests: list[PairTest], verdict: Verdict, console: Console) -> None:
    """Print one condition of `lspray compare`: the losses in the user's units, the p-values and the verdict."""
    if verdict["condition"] != "default":
        print_line(f"Condition: {verdict['condition']}", console, "bold underline")
    print_table(means_table(losses), console)
    if rows := under(verdict["condition"], tests):
        print_table(pairs_table(rows), console)
    print_line(f"Verdict: {verdict['sentence']}", console, "bold")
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
