"""Taskar's OCR layout: id, letter, next id, word id, position, fold, then the pixels."""

import re

import numpy as np

from lspray.data.numerals import is_number, number
from lspray.data.raw import RawData, Request, gather, objects
from lspray.data.readers.delimited import read_csv, rough_rows
from lspray.data.readers.files import File, most
from lspray.data.tables.features import number_columns
from lspray.data.tables.profile import Profile
from lspray.errors import InputError

_LETTER, _NEXT, _WORD, _POSITION, _FOLD, _PIXELS = range(1, 7)


def is_ocr(file: File, request: Request) -> bool:
    """Each row's third cell is the id of the next row, or -1; the second, when the letters are left out."""
    if (request.spec.label, request.spec.bag) != (None, None) or re.search(r"(?i)\b(label|class)\b", file.sample[0]):
        return False
    rows = [cells for cells in rough_rows(file) if len(cells) > _PIXELS and is_number(cells[0])]
    following = _NEXT if request.labelled or not most(is_number(cells[1]) for cells in rows) else _NEXT - 1
    ids, links = ([number(cells[j], ".") for cells in rows] for j in (0, following))
    chained = (link == below != own for own, link, below in zip(ids, links, ids[1:], strict=False) if link != -1)
    return -1 in links and most(chained)


def read_ocr(file: File, request: Request) -> RawData:
    """A word ends where the next id is -1. `fold: fold` takes the file's folds; `group: word` its spellings."""
    spec = request.spec
    if request.labelled and (spec.fold not in (None, "fold", _FOLD) or spec.column("group") not in (None, "word")):
        raise InputError(f"{file.name}: the OCR layout offers only 'fold: fold' and 'group: word'")
    table = read_csv(file, request)
    origin = table.origin
    if table.width <= _PIXELS:
        raise InputError(f"{origin.top}: expected id, letter, next id, word id, position, fold, pixels")
    cut = int(not request.labelled and table.width == _PIXELS - 1 + (request.n_features or 0))  # no letter column
    role = {"label": _LETTER, "bag": _WORD - cut, "fold": _FOLD - cut}
    pixels = list(range(_PIXELS - cut, table.width))
    rows = number_columns(Profile.of(table, "."), pixels).astype(np.float32, order="C")
    texts = [table.texts(j) for j in range(_PIXELS - cut)]
    ids, following = (np.array([number(text, ".") for text in texts[j]], float) for j in (0, _NEXT - cut))
    ends = following == -1
    if len(faulty := np.flatnonzero(~ends & (following != np.append(ids[1:], np.nan)))):
        row = faulty[0]
        raise InputError(f"{origin.cell(row, _NEXT - cut)}: the next letter's id is not that of the next line")
    columns = {"bag": np.cumsum(ends) - ends}
    if request.labelled:
        if len(faulty := np.flatnonzero(texts[_LETTER] == "")):
            row = faulty[0]
            raise InputError(f"{origin.cell(row, _LETTER)}: the letter is empty")
        columns["label"] = texts[_LETTER]
        if spec.fold is not None or spec.train_folds or spec.test_folds:
            columns["fold"] = texts[_FOLD]
    examples = gather(rows, columns, "tagged", file.name, lambda row, key: origin.cell(row, role[key]))
    examples.names = texts[role["bag"]][examples.offsets[:-1]]
    if request.labelled and spec.group:
        examples.groups = objects("\t".join(word) for word in np.split(texts[_LETTER], examples.offsets[1:-1]))
    return examples
