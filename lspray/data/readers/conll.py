"""CoNLL: a token a line, its tag in another column, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from lspray.data.features.tokens import FAMILIES, is_token_feature, token_features
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.delimited import Record
from lspray.data.readers.files import File, most
from lspray.data.readers.numerals import is_number
from lspray.data.spec import KEYS
from lspray.errors import InputError

_CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_LINE = re.compile(r"[\d.-]+(\t[^\t]+){2}\t[A-Z_]+(\t[^\t]+){2}\t[\d_]+\t[a-z_:]+(\t[^\t]+){2}")


def is_conllu(file: File, _: Request) -> bool:
    return all(map(_CONLLU_LINE.fullmatch, file.sample))


def is_conll(file: File, request: Request) -> bool:
    """Words in columns, where a table of features has numbers."""
    if any(map(is_token_feature, (request.feature_names or ())[:1])):
        return True
    spec, rows = request.spec, [[] if re.search("[,;|]", line) else line.split() for line in file.sample]
    as_table = any(getattr(spec, key) not in (None, ()) for key in KEYS["csv"] - KEYS["conll"])
    as_table |= not isinstance(spec.label, int | None) or (file.suffix in (".csv", ".tsv") and "" not in file.head)
    return not as_table and most(len(cells) > 1 and not any(map(is_number, cells)) for cells in rows)


def read_conll(file: File, request: Request) -> RawData:
    """The first column is the token, the last the tag, and any between are further features."""
    sentences = list(_sentences(file))
    width = _common_width(file, sentences)
    spec = request.spec
    if request.labelled:
        if width < 2:
            raise InputError(f"{file.at(sentences[0][0].line, 1)}: the token has no tag")
        label = _index(file, -1 if spec.label is None else spec.label, width)
        skipped = {label, *(_index(file, column, width) for column in spec.ignore)}
        return _examples(file, request, sentences, 0, label, [j for j in range(1, width) if j not in skipped])
    used = {int(found[1]) for name in request.feature_names or () if (found := re.match(r"column(\d+)=", name))}
    if used and max(used) >= width:
        raise InputError(f"{file.at(sentences[0][0].line)}: the model reads {max(used) + 1} columns; found {width}")
    return _examples(file, request, sentences, 0, None, sorted(used))


def read_conllu(file: File, request: Request) -> RawData:
    """Universal Dependencies. Only the word form is a feature; the tag is `upos` unless `label` says otherwise."""
    words = ([word for word in sentence if word.cells[0].isdecimal()] for sentence in _sentences(file))
    sentences = [sentence for sentence in words if sentence]
    width = _common_width(file, sentences)
    label = "upos" if request.spec.label is None else request.spec.label
    column = _CONLLU_COLUMNS.index(str(label).lower()) if str(label).lower() in _CONLLU_COLUMNS else label
    token = _index(file, 1, width)
    return _examples(file, request, sentences, token, _index(file, column, width) if request.labelled else None, [])


def _examples(
    file: File, request: Request, sentences: list[list[Record]], token: int, label: int | None, extra: list[int]
) -> RawData:
    families = request.spec.chosen_features(FAMILIES) or FAMILIES
    words = [word for sentence in sentences for word in sentence]
    offsets = running_total([len(sentence) for sentence in sentences])
    columns = {j: [word.cells[j] for word in words] for j in extra}
    rows, names = token_features([word.cells[token] for word in words], columns, offsets, families)
    examples = RawData("tagged", rows, offsets, file.name, content="vocabulary", feature_names=names)
    if label is not None:
        if label == token:
            raise InputError(f"{file.name}: 'label' is column {label}, which holds the tokens")
        examples.labels = objects(word.cells[label] for word in words)
        examples.places = objects(file.at(sentence[0].line, label) for sentence in sentences)
        for row in np.flatnonzero(examples.labels == "")[:1]:
            raise InputError(f"{file.at(words[row].line, label)}: the tag is empty")
    return examples


def _sentences(file: File) -> Iterator[list[Record]]:
    """Columns are split at tabs if the line has any, so that a token can hold a space."""
    sentence: list[Record] = []
    for number, line in enumerate(file.lines(), 1):
        text = line.strip(" \t\n\x1a")
        if not text.strip() or text.startswith("-DOCSTART-"):
            if sentence:
                yield sentence
            sentence = []
        elif "\t" in text:
            sentence.append(Record(number, [cell.strip(" ") for cell in text.split("\t")]))
        else:
            sentence.append(Record(number, re.split(" +", text)))
    if sentence:
        yield sentence


def _common_width(file: File, sentences: list[list[Record]]) -> int:
    """Drop the comments above sentences, and check that every other line has the same number of columns."""
    widths = Counter(len(word.cells) for sentence in sentences for word in sentence if word.cells[0] != "#")
    if not widths:
        raise InputError(f"{file.name} has no tokens")
    width = widths.most_common(1)[0][0]
    for sentence in sentences:
        # "#" is also a token, and then its line is like any other.
        while (
            sentence
            and sentence[0].cells[0] == "#"
            and (len(sentence[0].cells) != width or "=" in sentence[0].cells[2:3])
        ):
            del sentence[0]
        for line, cells in sentence:
            if len(cells) != width:
                place = file.at(line, min(len(cells), width))
                raise InputError(f"{place}: this line has {len(cells)} columns, but others have {width}")
    sentences[:] = filter(None, sentences)
    return width


def _index(file: File, column: object, width: int) -> int:
    if not isinstance(column, int) or not -width <= column < width:
        raise InputError(f"{file.name} has no column {column!r}; give an index from 0 to {width - 1}")
    return column % width
