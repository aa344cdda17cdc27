"""Tables as Markdown and LaTeX, in which users' names stay text."""

import re

from lspray.report.tables import Cell, Table
from lspray.report.wording import printable

# An underscore inside a word, as in epsilon_h, means nothing in Markdown and reads better bare.
_MARKDOWN = re.compile(r"[\\`*\[\]|#$~]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    # After the \\ that ends a row, [ and * would be read as its arguments.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "†": r"\dag{}",
    }
    | {"α": r"$\alpha$", "β": r"$\beta$", "γ": r"$\gamma$", "ε": r"$\epsilon$", "σ": r"$\sigma$"}
)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(text).strip()).translate(_ENTITIES)


def markdown(table: Table, padding: str = "") -> str:
    def line(cells: list[Cell]) -> str:
        texts = (f"**{markdown_text(c.text)}**" if c.strong and c.text else markdown_text(c.text) for c in cells)
        return f"| {f' | {padding}'.join(texts)} |"

    rule = "|" + ":---|" * table.labels + "---:|" * (len(table.header) - table.labels)
    header = line([Cell(name) for name in table.header])
    return "\n".join([markdown_text(table.caption), "", header, rule, *map(line, table.rows), ""])


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(_LATEX))


def latex(table: Table) -> str:
    """A `table` environment that needs no package."""

    def line(cells: list[Cell]) -> str:
        texts = (rf"\textbf{{{latex_text(c.text)}}}" if c.strong and c.text else latex_text(c.text) for c in cells)
        return " & ".join(texts) + r" \\"

    columns = "l" * table.labels + "r" * (len(table.header) - table.labels)
    opening = [r"\begin{table}[!htbp]", r"\centering\small", rf"\caption{{{latex_text(table.caption)}}}"]
    body = [r"\hline", line([Cell(name) for name in table.header]), r"\hline", *map(line, table.rows), r"\hline"]
    return "\n".join([*opening, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}", r"\end{table}", ""])
