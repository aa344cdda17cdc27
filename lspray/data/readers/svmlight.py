"""svmlight and LIBSVM: `label [qid:N] index:value … [# comment]`."""

import re
from collections import Counter

import numpy as np
from scipy import sparse

from lspray.data import limits
from lspray.data.raw import RawData, Request, gather, objects, running_total
from lspray.data.readers.files import File, most
from lspray.data.readers.numerals import Numbers
from lspray.errors import InputError

_PAIR = re.compile(r"([0-9]{1,18}):([^:]+)")


def is_svmlight(file: File, _: Request) -> bool:
    return most(re.match(r"([^\s:]+\s+)?(qid:\S+\s+)?\d+:[-+.\deE]+(\s+\d+:|\s*(#|$))", line) for line in file.sample)


def read_svmlight(file: File, request: Request) -> RawData:
    """Features are named by their index, so files that stop at different ones still agree. `qid` can be a role."""
    possible = ("bag", "group", "fold") if request.labelled else ("bag",)
    roles = [role for role in possible if getattr(request.spec, role) is not None]
    for role in roles:
        if getattr(request.spec, role) != "qid":
            raise InputError(f"{file.name}: svmlight offers only '{role}: qid'")
    lines, labels, queries, indices, values = [], [], [], [], []
    for line, text in enumerate(file.lines(), 1):
        if not (cells := text.partition("#")[0].split()):
            continue
        label = "" if ":" in cells[0] else cells[0]
        first = int(bool(label))
        query = cells[first][4:] if cells[first:] and cells[first].startswith("qid:") else ""
        if request.labelled and not label:
            raise InputError(f"{file.at(line, 0)}: the label is missing")
        if roles and not query:
            raise InputError(f"{file.at(line, first)}: 'qid:' is missing")
        index, value = _pairs(file, line, cells, first + bool(query))
        lines.append(line)
        labels.append(re.sub(r"^\+(?=\d)", "", label))
        queries.append(query)
        indices += index
        values.append(value)
    if not indices:
        raise InputError(f"{file.name} has no index:value pairs")
    low, high = min(1, min(indices)), max(indices)
    limits.check(high, limits.FEATURES, "features", file.name)
    if request.labelled and request.spec.structure != "tagged":
        limits.check_dense(len(lines), high, f"{file.name}, as dense rows,")
    stored = (np.concatenate(values), np.array(indices) - low, running_total([len(value) for value in values]))
    rows = sparse.csr_matrix(stored, (len(lines), high - low + 1)).sorted_indices()
    columns = dict.fromkeys(roles, objects(queries)) | ({"label": objects(labels)} if request.labelled else {})
    examples = gather(
        rows, columns, request.spec.structure, file.name, lambda row, role: file.at(lines[row], int(role != "label"))
    )
    examples.content, examples.feature_names = "vocabulary", tuple(map(str, range(low, high + 1)))
    if request.labelled and any("," in label for label in labels):
        _as_label_sets(examples, request)
    return examples


def _pairs(file: File, line: int, cells: list[str], first: int) -> tuple[list[int], np.ndarray]:
    indices, values = [], []
    for j in range(first, len(cells)):
        if not (pair := _PAIR.fullmatch(cells[j])):
            raise InputError(f"{file.at(line, j)}: {cells[j][:40]!r} is not index:value")
        indices.append(int(pair[1]))
        values.append(pair[2])
    if len(set(indices)) < len(indices):
        repeated = Counter(indices).most_common(1)[0][0]
        raise InputError(f"{file.at(line, first + indices.index(repeated))}: feature {repeated} is given twice")
    return indices, Numbers().convert(values, lambda i: file.at(line, first + i))


def _as_label_sets(examples: RawData, request: Request) -> None:
    """LIBSVM lists a multi-label example's labels, numbered from 0 or 1, with commas."""
    request.spec.refuse({"bag", "structure"}, "multi-label data")
    assert examples.labels is not None and examples.places is not None
    for text, place in zip(examples.labels, examples.places, strict=True):
        if not re.fullmatch(r"[0-9]{1,4}(,[0-9]{1,4})*", text):
            raise InputError(f"{place}: '{text}' is not a list of label numbers")
    sets = [list(map(int, text.split(","))) for text in examples.labels]
    present = np.zeros((len(sets), max(map(max, sets)) + 1), np.int8)
    for row, members in enumerate(sets):
        present[row, members] = 1
    examples.structure, examples.labels = "multilabel", present[:, min(1, *map(min, sets)) :]
