"""The lines of a CoNLL file: which are tokens, comments and breaks, and what its columns look like."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice, pairwise

from lspray.data.readers.files import File
from lspray.errors import InputError
from lspray.support.tags import marks_span

_SAMPLE = 10_000  # lines that the layout is judged from
_PART_OF_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's multiword tokens and empty nodes
_HEADER = re.compile(
    r"(?i)(id\s+)?(token|word|form)s?\s(.*\s)?(ner[-_]?)?(tag|label|ner|pos|upos)s?|(tag|label)s?\s+(token|word)s?"
)
_QUOTED = re.compile(r'^"(.*)"$')
Cells = list[str]


def split(line: str) -> Cells:
    """At tabs if the line has any, so that a token can hold a space. A line between sentences has no cells."""
    text = line.strip(" \t\n\x1a")
    if not text.strip() or text.startswith("-DOCSTART-"):
        return []
    return [cell.strip(" ") for cell in text.split("\t")] if "\t" in text else re.split(" +", text)


class Layout:
    """What the first lines show. `sample` has their sentences, without any line that could be a comment."""

    def __init__(self, file: File, is_conllu: bool = False) -> None:
        self.file = file
        head = list(islice(file.lines(), _SAMPLE))
        self.has_header = bool(head and _HEADER.fullmatch(head[0].strip()))
        head = head[self.has_header :]
        rows = [split(line) for line in head if line.lstrip()[:1] != "#"]
        if not any(rows):
            rows = [cells for cells in map(split, head) if cells[:1] != ["#"]]
        self._quoted = all(_QUOTED.fullmatch(cells[-1]) and len(cells) > 1 for cells in rows if cells)
        rows = list(map(self._unquoted, rows))
        if not any(rows):
            raise InputError(f"{file.name} has no tokens")
        self.first_line = next(number for number, line in enumerate(head, 1 + self.has_header) if split(line))
        self.width = Counter(len(cells) for cells in rows if cells).most_common(1)[0][0]
        self.sample = [
            [cells for cells in sentence if len(cells) == self.width]
            for filled, sentence in groupby(rows, bool)
            if filled
        ]
        self._tabbed = all("\t" in line for line in head if split(line) and line.lstrip()[:1] != "#")
        self._tags = self.values(-1)
        self._marks_spans = all(map(marks_span, self._tags))
        self.is_numbered = self.counts(0)
        self.is_dependencies = is_conllu or (
            self.width == 10
            and all(cell.isdecimal() or _PART_OF_A_WORD.fullmatch(cell) for cell in self.values(0))
            and all(cell.isdecimal() or cell == "_" for cell in self.values(6))
        )

    def _unquoted(self, cells: Cells) -> Cells:
        """Quotes are tokens, unless even the tags have them, as R and spreadsheets can write."""
        return [_QUOTED.sub(r"\1", cell).replace('""', '"') for cell in cells] if self._quoted else cells

    def values(self, column: int) -> set[str]:
        return {cells[column] for sentence in self.sample for cells in sentence}

    def _steps(self, column: int) -> Iterator[tuple[str, str]]:
        return ((a[column], b[column]) for sentence in self.sample for a, b in pairwise(sentence))

    def counts(self, column: int) -> bool:
        """Whether it numbers the tokens. A few numbers may be missing or damaged."""
        steps = [a.isdecimal() and len(a) < 19 and b.lstrip("0") == str(int(a) + 1) for a, b in self._steps(column)]
        return sum(steps) > len(steps) * 2 / 3 if steps else self.values(column) == {"1"}

    def is_of_sentences(self, column: int) -> bool:
        """Whether it has one value in each sentence, as the name of a document does."""
        return max(map(len, self.sample)) > 1 and all(a == b for a, b in self._steps(column))

    def cells(self, line: str, number: int, first: bool) -> Cells | None:
        """A token's cells; none for a break; None for a comment. `first` says that no token is above it."""
        cells = self._unquoted(split(line))
        if not cells:
            return cells
        if (self.is_dependencies and not cells[0].isdecimal()) or (number == 1 and self.has_header):
            return None
        if cells[0].startswith("#") and self._is_comment(line, cells, first):
            return None
        if len(cells) == self.width - 1 and line[0] in " \t":
            return [" ", *cells]
        if len(cells) != self.width:
            place = self.file.at(number, min(len(cells), self.width))
            raise InputError(f"{place}: this line has {len(cells)} columns, but others have {self.width}")
        return cells

    def _is_comment(self, line: str, cells: Cells, first: bool) -> bool:
        """Hashtags and "#" are also tokens, and then their lines are like any other."""
        if self.is_numbered or cells[0].startswith("# "):
            return True
        if len(cells) != self.width:
            return (cells[0] == "#" and (first or len(cells) > 1)) or (first and (len(cells) > 1 or "=" in cells[0]))
        if not first or self.width == 1:
            return False
        if cells[0] == "#" and "=" in cells[2:3]:
            return True
        tag = cells[-1]
        if tag in self._tags or marks_span(tag) or "\t" in line:
            return False
        return self._tabbed or self._marks_spans or (cells[0] == "#" and bool(re.search("[a-z0-9]", tag)))
