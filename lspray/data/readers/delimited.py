"""Find the table in delimited text: its separator, its header, its width, and the titles and blanks to pass over."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from lspray.data import limits
from lspray.data.findings import DataWarning
from lspray.data.numerals import is_number, is_word, number
from lspray.data.raw import plain
from lspray.data.readers.files import File
from lspray.data.reading import ColumnLayout
from lspray.data.spec import DataSpec
from lspray.errors import InputError, shown

_SAMPLE = 50  # records that the layout is judged from
_WIDE = 200  # cells of each that are enough to judge the separator
_DELIMITERS = "\t;|, "
_HEADER_WORDS = {"label", "class", "bagid", "example"}


class Record(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """The number of cells, up to the last that is not blank."""
        return next(j + 1 for j in reversed(range(len(self.cells))) if self.cells[j].strip())


class Sheet:
    """`header` has a name for each of the `width` columns, or is None. `records()` gives the rows below it.

    Columns are those of the file; the ones in `blank` have no name and, so far, no content.
    """

    def __init__(
        self, file: File, spec: DataSpec, names: Iterable[str] = (), trained: ColumnLayout | None = None
    ) -> None:
        """`names` are columns that the caller expects, which give a header away. `trained` is the training table's."""
        self.file = file
        self.delimiter = spec.delimiter or _find_delimiter(file)
        records = _records(file, self.delimiter)
        sample = list(islice(records, _SAMPLE))
        if not sample:
            raise InputError(f"{file.name} is empty")
        known = _HEADER_WORDS | set(map(plain, names))
        sample = sample[_count_titles(sample, known) :]
        has_header = _is_header(sample, known) if spec.header is None else spec.header
        if spec.header is None and len(sample) > 1 < len(sample[0].cells) and _is_count(sample[0].cells):
            headless = trained and not trained.names
            has_header = not headless and _counts_columns(sample, file.at(sample[0].line), bool(trained))
        self.header: list[str] | None = None
        self.header_line = sample[0].line
        if has_header:
            self.width = sample[0].filled
            self.header = [name.strip() for name in sample.pop(0).cells[: self.width]]
            self.header[0] = self.header[0].removeprefix("# ")  # as numpy.savetxt writes it
            if not sample:
                raise InputError(f"{file.name} has a header but no rows")
        else:
            # A last cell left empty is a hole, not a shorter row, if most rows fill it.
            self.width = _usual_width(sample)
        self.sample = [self._fitted(record) for record in sample]
        self._rest = records
        unnamed = (j for j in range(self.width) if not (self.header and self.header[j]))
        self.blank = [j for j in unnamed if not any(record.cells[j].strip() for record in self.sample)]

    def records(self) -> Iterator[Record]:
        for record in chain(self.sample, map(self._fitted, self._rest)):
            for j in self.blank:
                if record.cells[j].strip():
                    raise InputError(f"{self.at(record.line, j)}: a value in a column that is empty above it")
            yield record

    def at(self, line: int, column: int) -> str:
        return self.file.at(line, column) + (f" ({shown(self.header[column])})" if self.header else "")

    def _fitted(self, record: Record) -> Record:
        count = len(record.cells)
        if count < self.width or (count > self.width and (count := record.filled) > self.width):
            model = f"the header on line {self.header_line} has" if self.header else "other rows have"
            raise InputError(
                f"{self.file.at(record.line, min(count, self.width))}: this row has {count} cells, "
                f"but {model} {self.width}"
            )
        return record


def rough_rows(file: File) -> list[list[str]]:
    """The cells of the first lines that hold numbers, split at any separator: enough to recognise a layout by."""
    lines = (line.replace('"', "") for line in file.sample)
    rows = (re.split(r" *[,;\t|] *" if re.search("[,;\t|]", line) else " +", line) for line in lines)
    return [cells for cells in rows if any(map(is_number, cells))]


def _records(file: File, delimiter: str) -> Iterator[Record]:
    """The rows that are not blank. A space as the delimiter stands for any run of spaces and tabs."""
    lines = file.lines()
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells != ["\x1a"]:  # DOS ends a file with Ctrl-Z
                yield Record(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{file.at(line)}: a cell is far too long, or its quotes do not match") from None


def _find_delimiter(file: File) -> str:
    """The one that Excel's `sep=` line names, or else the one that sets the most numbers apart."""
    lines = list(islice((line[: 20 * _WIDE] for line in file.lines() if line.strip()), _SAMPLE))
    if lines and (named := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):
        return named[1]

    def numbers(delimiter: str) -> tuple[int, int]:
        rows = [next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines]
        rows = [cells for cells in rows if len(cells) > 1]
        if 2 * len(rows) < len(lines):
            return 0, 0
        # Splitting "1, 2, 3" at its spaces must not count "1," as a number.
        return sum(is_number(cell) and cell[-1] != "," for cells in rows for cell in cells[:_WIDE]), len(rows)

    scores = {delimiter: numbers(delimiter) for delimiter in _DELIMITERS}
    if scores[";"][0] or scores["|"][0]:
        del scores[" "]  # it only pads them
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    # Sentences hold spaces, commas and numbers too, but not as many in every row.
    even = (delimiter for delimiter in ranked if _evenness(lines, delimiter) >= 0.9)
    return ranked[0] if _evenness(lines, ranked[0]) > 0.8 else next(even, ranked[0])


def _evenness(lines: list[str], delimiter: str) -> float:
    """The share of the rows that have the commonest number of cells, unless that is one."""
    widths = Counter(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    return max((count / widths.total() for width, count in widths.most_common(1) if width > 1), default=0)


def _usual_width(records: list[Record]) -> int:
    counts = Counter(record.filled for record in records)
    return max(counts, key=lambda width: (counts[width], width))


def _count_titles(sample: list[Record], known: set[str]) -> int:
    """How many records come before the table. A damaged first row must never pass for one of them."""
    sizes = [sum(bool(cell.strip()) for cell in record.cells) for record in sample]
    width = _usual_width([record for record in sample if any(map(is_number, record.cells[:_WIDE]))] or sample)
    remarks = [record.cells[0].startswith("#") and record.filled != width for record in sample]
    wide = (i for i, record in enumerate(sample) if record.filled >= width and sizes[i] >= min(width, 2))
    full = next((i for i in wide if not remarks[i]), 0)
    while _is_header(sample[full:], known):
        # A title can be as wide as the table, but then a header follows it that is no less likely.
        names = [len(known.intersection(map(plain, record.cells))) for record in sample[full : full + 2]]
        if not (sample[full + 2 :] and names[1] >= names[0] and _is_header(sample[full + 1 :], known)):
            return full
        full += 1
    for i, record in enumerate(sample[:full]):
        if not record.cells[0].startswith("#") and (sizes[i] > 1 or not any(map(is_word, record.cells))):
            return i
    return full


def _is_header(sample: list[Record], known: set[str]) -> bool:
    """Whether the first record has words above every column of numbers, or a column name that nothing below repeats."""
    first, below = sample[0].cells, [record.cells for record in sample[1:6]]
    if len(first) > 4 and _is_count(first[not first[0] :]):
        return True  # the names that pandas gives when it has none
    if not below:
        return all(is_word(cell) for cell in first if cell.strip())
    above_numbers = []
    for j, cell in enumerate(first):
        column = [cells[j].strip() for cells in below if j < len(cells)]
        if is_word(cell) and plain(cell.removeprefix("# ")) in known and cell.strip() not in column:
            return True
        if j < _WIDE and cell.strip() and 2 * sum(map(is_number, column)) > len(column):
            above_numbers.append(cell)
    return bool(above_numbers) and all(map(is_word, above_numbers))


def _counts_columns(sample: list[Record], place: str, expected: bool) -> bool:
    """Whether a first row of 0, 1, 2, ... is the header that pandas writes for columns without names, or is data."""
    width, odd = len(sample[0].cells), 0
    for j in range(min(width, _WIDE)):
        cells = [record.cells[j] for record in sample[1:] if j < len(record.cells)]
        values = [value for cell in cells if (value := number(cell, ".")) is not None]
        if cells and all(map(is_word, cells)) and width > 4:
            return True
        odd += not (values and min(values) <= j <= max(values) and any(value % 1 == 0 for value in values))
    if 4 < width <= 16 and 2 * odd < width and not expected:
        raise InputError(
            f"{place}: the row 0, 1, 2, ... could be data, or the names that pandas gives to columns; "
            "set 'header: false' or 'header: true'"
        )
    if odd < 8 and (width > 4 or (2 * odd > width and len(sample[1].cells) == width)):
        taken, other = ("a header", "false") if width > 4 else ("data", "true")
        message = f"{place}: the row 0, 1, ... is read as {taken}; if it is not, set 'header: {other}'"
        warnings.warn(message, DataWarning, stacklevel=2)
    return width > 4


def _is_count(cells: list[str]) -> bool:
    return all(cell == str(j) for j, cell in enumerate(cells))
