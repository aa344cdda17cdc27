"""Tables as delimited text. CleverCSV finds the separator, and Arrow splits the rows into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.numerals import is_number
from lspray.data.raw import Request, plain
from lspray.data.readers.files import File
from lspray.data.tables.roles import expected_names
from lspray.data.tables.sheets import Row, Top, find_top, table_below
from lspray.data.tables.table import Table
from lspray.errors import InputError

_DELIMITERS = ",;\t| "
_QUOTED = rb'"(?:[^"]++|"")*+"'
_DEBRIS = re.compile(r"\x1a|```\w*")  # DOS ends a file with Ctrl-Z, and a chat or a README puts it in a fence


def read_csv(file: File, request: Request) -> Table:
    """Return the table in a text file. All its cells are text."""
    delimiter = request.spec.delimiter or _find_delimiter(file, request)
    text = _utf8(file)
    if not delimiter.isascii():  # Arrow takes a single byte
        text, delimiter = text.replace(delimiter.encode(), b"\x1f"), "\x1f"
    text = _without_padding(text, delimiter)
    # Tabs seldom come with quoting, and a text may well start with a quotation mark.
    has_quotes = b'"' in text and not (delimiter in "\t|" and _stray_quote(text, delimiter) is not None)
    top = find_top(_rows(file, io.BytesIO(text), delimiter, has_quotes), request, file.name, "line")
    cells, lines = _cells(file, text, top, delimiter, has_quotes)
    return table_below(top, cells, lines, request, "," if delimiter == ";" else ".")


def rough_rows(file: File) -> list[list[str]]:
    """Return the cells of the first lines that hold numbers, split at any separator: enough to recognise a layout."""
    lines = (line.replace('"', "") for line in file.sample)
    rows = (re.split(r" *[,;\t|] *" if re.search("[,;\t|]", line) else " +", line) for line in lines)
    return [cells for cells in rows if any(map(is_number, cells))]


def _find_delimiter(file: File, request: Request) -> str:
    import clevercsv

    lines = list(islice((line.replace("\0", "") for line in file.lines() if line.strip()), 20))
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # a line that Excel writes and obeys
        return named[1]
    expected = set(map(plain, expected_names(request)))
    starts = [line[:2000].replace('"', "") for line in lines[:5]]
    if not lines or plain(starts[0]) in expected:
        return "\t"  # there is one column, whose texts may hold any other separator
    marks = _marks_in_header(starts, expected | {"label", "class"})
    if len(marks) == 1:
        return marks[0]
    # The judging is slow, so it gets only the ends of long lines, and none of the text within quotes.
    emptied = re.sub(r'"(?<![^,;\t| \n]")(?:[^"]++|"")*+"(?![^,;\t| \n])', "x", "".join(lines)).replace('"', "")
    sample = "\n".join(map(_ends_of, filter(None, emptied.split("\n"))))
    dialect = clevercsv.Detector().detect(sample, delimiters=[mark for mark in marks if mark in sample])
    if dialect is None:
        raise InputError(f"{file.name}: its cells could be separated in more than one way; set 'delimiter'")
    return str(dialect.delimiter or "\t")


def _marks_in_header(lines: list[str], names: set[str]) -> list[str]:
    """Return the separators that a header allows, if there is one. Below it, sentences may be full of the others."""
    parting = [
        mark
        for mark in _DELIMITERS
        if any(mark in line and names.intersection(map(plain, line.split(mark))) for line in lines)
    ]
    if not parting and re.fullmatch(r"(?:[^\W\d]\w*[,;\t|])+\w+\n", lines[0]):
        parting = [mark for mark in _DELIMITERS if mark in lines[0]]
    return parting or list(_DELIMITERS)


def _ends_of(line: str) -> str:
    if "\t" in line:  # a tab may be all that parts long texts
        line = "\t".join(cell[:40] for cell in line.split("\t", 20))
    return re.sub(" +", " ", line if len(line) <= 160 else line[:80] + line[-80:]).strip(" ")


def _utf8(file: File) -> bytes:
    """Return the text in UTF-8, with no byte-order mark, and with every line ended by a line feed."""
    text = file.content if file.encoding == "utf-8" else "".join(file.lines()).encode()
    text = text.removeprefix(b"\xef\xbb\xbf")
    if b"\0" in text:  # exports of fixed width pad their cells with these
        text = text.replace(b"\0", b"")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _without_padding(text: bytes, delimiter: str) -> bytes:
    """Remove the spaces that Arrow would take for cells, or that would hide a cell's opening quote from it."""
    if delimiter == " ":
        if b'"' not in text:
            return b"\n".join(b" ".join(line.split()) for line in text.split(b"\n"))
        text = re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", text)
        return re.sub(rb"(?<![^ \t\n])(%b)|[ \t]+" % _QUOTED, lambda found: found[1] or b" ", text)
    if b" " in text and (delimiter.encode() + b' "' in text or b'\n "' in text):
        return re.sub(rb"(?<![^%b\n]) *(%b)" % (re.escape(delimiter.encode()), _QUOTED), rb"\1", text)
    return text


def _stray_quote(text: bytes, delimiter: str) -> int | None:
    """Return the offset of the first quote that opens a cell and does not close it, or that swallows whole rows."""
    mark = delimiter.encode()
    edge = b"[^%b\n]" % re.escape(mark)
    for found in re.finditer(rb'"(?<!%b")(?:(?P<cell>(?:[^"]++|"")*+)" *(?!%b))?' % (edge, edge), text):
        if found["cell"] is None:
            return found.start()
        if b"\n" in found["cell"]:
            end = text.find(b"\n", found.end())
            lines = text[text.rfind(b"\n", 0, found.start()) + 1 : end if end >= 0 else None].split(b"\n")
            if _are_rows([line.split(mark) for line in lines], delimiter):
                return found.start()
    return None


def _are_rows(lines: list[list[bytes]], delimiter: str) -> bool:
    """Whether the lines of one quoted cell are whole rows. Prose has commas, so those must also have numbers alike."""
    if delimiter in "\t|":
        return len(lines[0]) > 1 and all(len(cells) == len(lines[0]) for cells in lines)
    shapes = {tuple(is_number(cell.decode(errors="replace")) for cell in cells) for cells in lines}
    return len(shapes) == 1 and len(lines[0]) > 2 and any(shapes.pop())


def _rows(file: File, lines: Iterable[bytes], delimiter: str, has_quotes: bool) -> Iterator[Row]:
    """Yield the rows that are not blank. This is for the few that Arrow cannot give, as they differ in width."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_BYTES - 1))
    reader = csv.reader((line.decode() for line in lines), delimiter=delimiter, quotechar='"' if has_quotes else None)
    number = 1
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            if any(cells) and not (len(cells) == 1 and _DEBRIS.fullmatch(cells[0])):
                yield Row(number, cells)
            number = reader.line_num + 1
    except UnicodeError:
        raise _not_text(file) from None


def _cells(file: File, text: bytes, top: Top, delimiter: str, has_quotes: bool) -> tuple[pa.Table, Index]:
    """Return all the rows below the header, and the line on which each starts."""
    first_line, stream = top.rows[0].number, io.BytesIO(text)
    start = sum(map(len, islice(stream, first_line - 1)))
    n_lines = text.count(b"\n", start) + (not text.endswith(b"\n"))
    width = max(Counter(len(row.cells) for row in top.rows).most_common(1)[0][0], top.width)
    limits.check_dense(n_lines, width, file.name)
    try:
        cells, uneven = _split(pa.py_buffer(text)[start:], n_lines, width, delimiter, has_quotes)
    except pa.ArrowInvalid as error:
        _check_quotes(file, text, delimiter)
        if "UTF8" in str(error):
            raise _not_text(file) from None
        raise InputError(f"{file.name}: a cell is far too long; look for a quote that is never closed") from None
    numbers = np.arange(len(cells) + len(uneven))
    is_even = ~np.isin(numbers, list(uneven))
    if has_quotes and (uneven or len(numbers) < n_lines):
        _check_quotes(file, text, delimiter)
    if len(numbers) < n_lines:  # some cells have line breaks
        breaks = np.zeros(len(numbers), np.int64)
        breaks[is_even] = sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in cells.columns)
        breaks[list(uneven)] = [row.count("\n") for row in uneven.values()]
        numbers += np.cumsum(breaks) - breaks
    lines = first_line + numbers
    # A row may be blank, or differ only by separators at its end. Any other is ragged.
    mended = []
    for k, written in uneven.items():
        for row in _rows(file, [written.encode()], delimiter, has_quotes):
            if len(row.cells) < top.width or row.filled > top.width:
                raise top.wrong_width(lines[k], min(len(row.cells), max(row.filled, top.width)))
            mended.append(Row(lines[k], row.cells))
    return _merged(cells, lines[is_even], mended)


def _split(
    body: pa.Buffer, n_lines: int, width: int, delimiter: str, has_quotes: bool
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows that have `width` cells, and the text of the others by their numbers from 0."""
    names, uneven = list(map(str, range(width))), dict[int, str]()

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        uneven[row.number - 1] = row.text
        return "skip"

    def read(block_size: int) -> pa.Table:
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if has_quotes else False,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )

    # Blocks of some thousands of rows are read twice as fast as the largest, but every row must fit into one.
    largest = 2 * limits.LINE_BYTES
    try:
        return read(min(max(1 << 20, 2000 * body.size // n_lines), largest)), uneven
    except pa.ArrowInvalid:
        return read(largest), uneven


def _merged(cells: pa.Table, lines: Index, rows: list[Row]) -> tuple[pa.Table, Index]:
    """Return `cells` with `rows` put among them, in the order of their lines."""
    if not rows:
        return cells, lines
    named = [{name: cell or None for name, cell in zip(cells.column_names, row.cells, strict=False)} for row in rows]
    lines = np.append(lines, [row.number for row in rows])
    order = np.argsort(lines)
    return pa.concat_tables([cells, pa.Table.from_pylist(named, cells.schema)]).take(order), lines[order]


def _check_quotes(file: File, text: bytes, delimiter: str) -> None:
    offset = _stray_quote(text, delimiter)
    if offset is not None:
        line = text.count(b"\n", 0, offset) + 1
        raise InputError(f'{file.at(line)}: a cell\'s quotes do not match; write a quotation mark within quotes as ""')


def _not_text(file: File) -> InputError:
    return InputError(f"{file.name} is not {file.encoding} text; set 'encoding' to what it is")
