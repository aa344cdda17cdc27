"""A sweep's outcome in brief, for the terminal, a notebook and the description of an MLflow run."""

from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from lspray.report import estimates, tables, wording
from lspray.report.advice import warnings
from lspray.report.markup import markdown, markdown_text
from lspray.report.tables import Cell, Table
from lspray.report.wording import LossFormat, has_conditions, printable, protocol_text, under, work_text
from lspray.stats.results import Across, PairTest, Results, Verdict

# MLflow cuts a tag at 8,000 characters.
_DESCRIPTION_LIMIT = 7900
_FINDINGS_LIMIT = 3500  # characters of that, so that the verdict has room
# MLflow gives a description's cells no padding, and trims any space that is not written as an entity.
_PADDING = "&emsp;"
_ACROSS = "Across conditions"


class Part(NamedTuple):
    """A verdict and the tables behind it. The heading is empty if the sweep has only one.

    The first of the `sentences` is the answer, and the others are shown as a list under it.
    """

    heading: str
    sentences: list[str]
    tables: list[Table]


def parts(results: Results, columns: int = 99) -> list[Part]:
    """Return one part for each condition, and one across them. A table has at most `columns` metrics."""
    found = []
    for verdict in results["verdicts"]:
        condition = verdict["condition"]
        own = [tables.brief_table(results, condition)]
        if any(len(result["metrics"]) > 1 or "chance" in result for result in under(condition, results["results"])):
            own += estimates.metrics_tables(results, condition, columns)
        if under(condition, results["tests"]):
            own.append(estimates.gaps_table(results, verdict))
        found.append(Part(_heading(results, condition), _sentences(results, verdict), own))
    if across := results["across"]:
        found.append(_across_part(across))
    return found


def print_summary(results: Results, console: Console) -> None:
    """Print the findings and warnings and then, for each condition, one table and its verdict."""
    print_notices(results, console)
    for verdict in results["verdicts"]:
        condition = verdict["condition"]
        table = leaderboard_table(results, verdict, console.width)
        console.print()
        _print_part(Part(_heading(results, condition), _sentences(results, verdict), [table]), console)
        use = wording.result_of(results, condition, results["best"][condition])
        print_line(f"The final model of {use['method']}: {tables.chosen_setting(use)}.", console)
    if across := results["across"]:
        console.print()
        print_across(across, console)


def print_notices(results: Results, console: Console) -> None:
    """Print the count of the work done, what was found in the data, and the warnings."""
    print_line(work_text(results), console)
    for finding in results["findings"]:
        print_line(f"In the data: {finding['message']}", console, "yellow")
    for warning in warnings(results):
        print_line(f"Warning: {warning}", console, "yellow")


def leaderboard_table(results: Results, verdict: Verdict, width: int = 80) -> Table:
    """Return a row for each method: its score, its gap to the best, and as many more metrics as fit in `width`."""
    condition = verdict["condition"]
    entries, brief = wording.ranked(results, condition), tables.brief_table(results, condition)
    header, rows = [brief.header[0], brief.header[-1]], [[row[0], row[-1]] for row in brief.rows]
    caption = brief.caption
    if behind := estimates.gaps(results, verdict):
        metric = wording.loss_format(results, condition)
        gaps = dict(zip((row["a"] for row in behind), estimates.gap_texts(behind, metric), strict=True))
        header += ["behind by", "verdict"]
        for row in rows:
            method = row[0].text
            said = estimates.standing(method, verdict).partition(";")[0] if method in gaps else "lowest loss"
            row += [Cell(gaps.get(method, "")), Cell(said)]
    others = list(dict.fromkeys(name for result in entries for name in result["metrics"]))[1:]
    shown = [wording.metric_of(results, condition)]
    for place, name in enumerate(others, start=2):
        usual = LossFormat.usual(name)
        means = [usual.text(result["metrics"][name]["mean"]) if name in result["metrics"] else "" for result in entries]
        used = sum(
            max(map(len, texts)) + 3 for texts in zip(header, *([c.text for c in row] for row in rows), strict=True)
        )
        if used + max(map(len, [*means, usual.label])) > width:
            caption += " The report has the other metrics."
            break
        shown.append(name)
        header.insert(place, usual.label)
        for row, mean in zip(rows, means, strict=True):
            row.insert(place, Cell(mean))
    for name, chance in entries[0].get("chance", {}).items():
        if name in shown:
            caption += f" By chance, {LossFormat.usual(name).name} is {LossFormat.usual(name).amount(chance)}."
    return Table(caption, header, rows)


def markdown_summary(results: Results) -> str:
    """Return the verdicts, findings, losses and warnings as Markdown: as much as fits in an MLflow description."""
    found = parts(results, 4)
    blocks = [_markdown_verdict(part) for part in found]
    findings = [f"**In the data:** {markdown_text(finding['message'])}\n" for finding in results["findings"]]
    if findings:
        blocks.insert(min(len(blocks), 1), _within(findings, _FINDINGS_LIMIT))
    if has_conditions(results):
        blocks.append(markdown(tables.loss_table(results), _PADDING))
    for heading, _, own in found:
        blocks.append("\n".join([heading and f"### {markdown_text(heading)}\n", *(markdown(t, _PADDING) for t in own)]))
    protocols = (protocol_text(condition["protocol"]) for condition in results["conditions"].values())
    blocks.append(" ".join([*dict.fromkeys(protocols), work_text(results)]) + "\n")
    blocks += [f"**Warning:** {markdown_text(warning)}\n" for warning in warnings(results)]
    return _within(blocks, _DESCRIPTION_LIMIT)


def _markdown_verdict(part: Part) -> str:
    title = f"Verdict ({markdown_text(part.heading)})" if part.heading else "Verdict"
    answer, *details = map(markdown_text, part.sentences)
    return f"**{title}:** {answer}\n" + "".join(f"- {detail}\n" for detail in details)


def _within(blocks: list[str], limit: int) -> str:
    text = ""
    for block in blocks:
        if len(text) + len(block) > limit:
            return text + "The rest is in report.html.\n"
        text += block + "\n"
    return text


def _heading(results: Results, condition: str) -> str:
    return f"Condition: {condition}" if has_conditions(results) else ""


def _sentences(results: Results, verdict: Verdict) -> list[str]:
    sentences = [*verdict["sentences"], *verdict["remarks"]]
    if (use := results["best"][verdict["condition"]]) != verdict["best"]:
        sentences.append(f"The model to use is {use}, which was chosen without the test rows.")
    return sentences


def _across_part(across: Across) -> Part:
    return Part(_ACROSS, [across["sentence"]], [estimates.ranks_table(across)] if across["data_sets"] > 1 else [])


def _print_part(part: Part, console: Console) -> None:
    if part.heading:
        print_line(part.heading, console, "bold underline")
    for table in part.tables:
        print_table(table, console)
    answer, *details = part.sentences
    print_line(f"Verdict: {answer}", console, "bold")
    for detail in details:
        print_line(f"- {detail}", console)


def print_across(across: Across, console: Console) -> None:
    _print_part(_across_part(across), console)


def print_comparison(losses: dict[str, list[float]], tests: list[PairTest], verdict: Verdict, console: Console) -> None:
    """Print one condition of `lspray compare`: the losses in the user's units, the p-values and the verdict."""
    heading = "" if verdict["condition"] == "default" else f"Condition: {verdict['condition']}"
    own = [tables.means_table(losses)]
    if rows := under(verdict["condition"], tests):
        own.append(tables.pairs_table(rows))
    _print_part(Part(heading, verdict["sentences"], own), console)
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
    console.print(grid, crop=False)
    console.print()


def _literal(text: str, console: Console, style: str = "") -> Text:
    """Text that is neither markup nor an escape sequence, and that the console can encode."""
    if not console.encoding.startswith("utf"):
        text = text.replace("±", "+/-")
    return Text(printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding), style)
