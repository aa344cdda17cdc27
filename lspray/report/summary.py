"""A sweep's outcome in brief, for the terminal and for the description of an MLflow run."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lspray.report.advice import warnings
from lspray.report.markup import markdown, markdown_text
from lspray.report.tables import Table, brief_table, loss_table, means_table, pairs_table, rivals_table
from lspray.report.wording import Record, has_conditions, printable, protocol_text, under, work_text

# MLflow cuts a tag at 8,000 characters.
_DESCRIPTION_LIMIT = 7900


def print_summary(results: Record, console: Console) -> None:
    """Print each condition's losses, settings, p-values and verdict, then the counts and any warnings."""
    for verdict in results["verdicts"]:
        condition = verdict["condition"]
        console.print()
        if has_conditions(results):
            print_line(f"Condition: {condition}", console, "bold underline")
        print_table(brief_table(results, condition), console)
        if tests := under(condition, results["tests"]):
            print_table(rivals_table(tests, verdict), console)
        print_line(f"Verdict: {verdict['sentence']}", console, "bold")
    console.print()
    print_line(work_text(results), console)
    for warning in warnings(results):
        print_line(f"Warning: {warning}", console, "yellow")


def markdown_summary(results: Record) -> str:
    """The verdicts, losses, p-values and warnings as Markdown: as much as fits in an MLflow description."""
    named = has_conditions(results)
    blocks = [
        f"**Verdict{' for ' + markdown_text(v['condition']) if named else ''}:** {markdown_text(v['sentence'])}\n"
        for v in results["verdicts"]
    ]
    blocks += [markdown(loss_table(results)), f"{protocol_text(results['protocol'])} {work_text(results)}\n"]
    for verdict in results["verdicts"]:
        condition = verdict["condition"]
        tables = [brief_table(results, condition)]
        if tests := under(condition, results["tests"]):
            tables.append(rivals_table(tests, verdict))
        heading = [f"### Condition: {markdown_text(condition)}\n"] if named else []
        blocks.append("\n".join([*heading, *map(markdown, tables)]))
    blocks += [f"**Warning:** {markdown_text(warning)}\n" for warning in warnings(results)]
    text = ""
    for block in blocks:
        if len(text) + len(block) > _DESCRIPTION_LIMIT:
            return text + "The rest is in report.html.\n"
        text += block + "\n"
    return text


def print_comparison(losses: dict[str, list[float]], tests: list[Record], verdict: Record, console: Console) -> None:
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
