"""svmlight and LIBSVM: `label [qid:N] index:value … [# comment]`. The label may be `instance:bag:label`, or a list."""

import re
from array import array
from collections import Counter
from sys import intern

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data import limits
from lspray.data.numerals import Numbers
from lspray.data.raw import RawData, Request, gather, objects, running_total
from lspray.data.readers.files import File, most
from lspray.data.readers.grouping import group_by_default
from lspray.errors import InputError

_NARROW = 100_000  # so many features may be numbered with any gaps
_THINNEST = 1000  # and of more, at least one in this many must be used
_PAIR = re.compile(r"([0-9]{1,18}):([^:]+)")
_PAIRS = re.compile(r"(?:[0-9]{1,18}:[^: ]++(?: |$))*+")
_LINE = re.compile(r"(([^\s:]+:){2})?([^\s:]+\s+)?(qid:\S+\s+)?\d+:[-+.\deE]+(\s+\d+:|\s*(#|$))")
_COUNTS = re.compile(r"(\d{1,18}) \d+ \d+")  # rows, features and labels, as the extreme classification sets begin


def is_svmlight(file: File, _: Request) -> bool:
    """A row of zeros has only its label."""
    lines = [line for line in file.sample if not re.fullmatch(r"[-+.,\d]+(\s+qid:\S+)?", line)]
    return most(_LINE.match(re.sub(r", +", ",", line)) for line in lines)


def read_svmlight(file: File, request: Request) -> RawData:
    """Features are named by their index, so files that stop at different ones still agree. `qid` can be a role."""
    possible = ("bag", "group", "fold") if request.labelled else ("bag",)
    roles = [role for role in possible if request.spec.column(role) is not None]
    for role in roles:
        if request.spec.column(role) != "qid":
            raise InputError(f"{file.name}: svmlight offers only '{role}: qid'")
    text = _Text(file, needs_query=bool(roles))
    if not text.indices:
        raise InputError(f"{file.name} has no index:value pairs")
    numbers, positions = _columns(text, file, request)
    if request.labelled and request.spec.structure != "tagged":
        limits.check_dense(len(text.lines), len(numbers), f"{file.name}, as dense rows,")
    stored = (np.frombuffer(text.values, np.float32), positions, running_total(text.sizes))
    rows = sparse.csr_matrix(stored, (len(text.lines), len(numbers)))
    rows.sort_indices()
    columns = dict.fromkeys(roles, objects(text.queries))
    if any(text.bags):
        if len(faulty := np.flatnonzero(objects(text.bags) == "")):
            row = faulty[0]
            raise InputError(f"{file.at(text.lines[row], 0)}: other lines begin with instance:bag:label")
        columns.setdefault("bag", objects(text.bags))
    if request.labelled:
        columns["label"] = objects(text.labels)
        if "bag" in columns and "" in text.labels:
            raise InputError(f"{file.at(text.lines[text.labels.index('')], 0)}: the label is missing")

    def where(row: int, role: str) -> str:
        return file.at(text.lines[row], int(role != "label"))

    examples = gather(rows, columns, request.spec.structure, file.name, where)
    examples.content, examples.feature_names = "vocabulary", tuple(map(str, numbers))
    if "bag" not in columns and all(text.queries):  # each file numbers its own queries
        group_by_default(examples, objects(f"{file.name} {query}" for query in text.queries), "qid", request)
    examples.label_lists = request.labelled
    return examples


def _columns(text: "_Text", file: File, request: Request) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    """Return the index that each column stands for, and the column of each value.

    Every index up to the highest has a column. Where that would be nearly all empty, a training file is refused, and
    a later one, which may well be a single row, gets only those that it uses.
    """
    indices = np.frombuffer(text.indices, np.intc)
    low, high = min(1, int(indices.min())), int(indices.max())
    if high > _NARROW:
        used = np.union1d(indices, [low])
        if len(used) * _THINNEST < high and request.labelled and not request.is_later_file:
            line = text.lines[np.searchsorted(np.cumsum(text.sizes), indices.argmax(), "right")]
            raise InputError(
                f"{file.at(line)}: the index {high:,} is too large for a file that uses only {len(used):,} features, "
                "since every lower index becomes a feature too; number the features without such gaps"
            )
        if len(used) * _THINNEST < high:
            return used, np.searchsorted(used, indices)
    indices -= low
    return np.arange(low, high + 1), indices


class _Text:
    """One pass over the file. Each row has an entry in `lines`, `labels`, `queries`, `bags` and `sizes`."""

    def __init__(self, file: File, needs_query: bool) -> None:
        self.lines, self.sizes, self.indices, self.values = array("q"), array("q"), array("i"), array("f")
        self.labels: list[str] = []
        self.queries: list[str] = []
        self.bags: list[str] = []
        has_lists = any(re.match(r"\d+,\d", line) for line in file.head)
        promised = None
        for line, text in enumerate(file.lines(), 1):
            cells = re.sub(r", +(?=\d+[, ])", ",", text.partition("#")[0]).split()
            # One space is how scikit-learn writes a row with no label and no feature.
            if cells in ([], ["\x1a"]) and not (has_lists and text == " \n"):
                continue
            if not self.lines and (counts := _COUNTS.fullmatch(" ".join(cells))):
                promised = int(counts[1])
                continue
            *ids, label = cells[0].split(":") if cells else [""]
            first = int(len(ids) in (0, 2) and bool(cells))
            query = cells[first][4:] if cells[first:] and cells[first].startswith("qid:") else ""
            if needs_query and not query:
                raise InputError(f"{file.at(line, first)}: 'qid:' is missing")
            indices, values = _pairs(file, line, cells, first + bool(query))
            limits.check(max(indices, default=0), limits.FEATURES, "features", file.name)
            self.lines.append(line)
            self.labels.append(intern(re.sub(r"^\+(?=\d)", "", label)) if first else "")
            self.queries.append(intern(query))
            self.bags.append(intern(ids[1]) if len(ids) == 2 else "")
            self.sizes.append(len(indices))
            self.indices.extend(indices)
            self.values.frombytes(values.tobytes())
        if promised not in (None, len(self.lines)):
            raise InputError(f"{file.name} has {len(self.lines)} rows, but its first line says {promised}")


def _pairs(file: File, line: int, cells: list[str], first: int) -> tuple[list[int], NDArray[np.float32]]:
    text = " ".join(cells[first:])
    if not _PAIRS.fullmatch(text):
        j = next(j for j in range(first, len(cells)) if not _PAIR.fullmatch(cells[j]))
        raise InputError(f"{file.at(line, j)}: {cells[j][:40]!r} is not index:value")
    parts = text.replace(":", " ").split()
    indices = list(map(int, parts[::2]))
    if len(set(indices)) < len(indices):
        repeated = Counter(indices).most_common(1)[0][0]
        raise InputError(f"{file.at(line, first + indices.index(repeated))}: feature {repeated} is given twice")
    return indices, Numbers().convert(parts[1::2], lambda i: file.at(line, first + i)).astype(np.float32, copy=False)


def settle_label_lists(examples: RawData, request: Request) -> None:
    """LIBSVM lists a multi-label example's labels, numbered from 0 or 1, with commas.

    This is done for the training and test files together, since either alone may lack a label, or any comma.
    """
    assert examples.labels is not None and examples.places is not None
    if not any("," in label for label in set(examples.labels)):
        if len(faulty := np.flatnonzero(examples.labels == "")):
            row = faulty[0]
            raise InputError(f"{examples.places[row]}: the label is missing")
        return
    request.spec.refuse({"bag", "structure"}, "multi-label data")
    for text, place in zip(examples.labels, examples.places, strict=True):
        if not re.fullmatch(r"([0-9]{1,4}(,[0-9]{1,4})*)?", text):
            raise InputError(f"{place}: '{text[:40]}' is not a list of label numbers below 10000")
    sets = [[int(member) for member in text.split(",") if member] for text in examples.labels]
    used = set().union(*sets)
    present = np.zeros((len(sets), max(used) + 1), np.int8)
    for row, members in enumerate(sets):
        present[row, members] = 1
    examples.structure, examples.labels = "multilabel", present[:, min(1, *used) :]
