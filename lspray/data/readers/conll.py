"""CoNLL: a token a line, its tag in another column, and a blank line after each sentence."""

import re
from array import array
from dataclasses import replace
from functools import partial
from sys import intern
from typing import NamedTuple

import numpy as np

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.features.tokens import FAMILIES, coded_token_features, is_token_feature
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import is_number
from lspray.data.places import Places
from lspray.data.raw import RawData, Request, objects
from lspray.data.readers.conll_lines import Layout
from lspray.data.readers.files import File, most
from lspray.data.readers.grouping import group_by_default
from lspray.data.spec import KEYS
from lspray.errors import InputError
from lspray.support.tags import marks_span, parse_tags

_REMEMBERED = 50_000  # lines that need not be split again
_FEWEST_DOCUMENTS = 5  # fewer are more likely genres or languages, and could not fill the usual folds
_NEW_DOCUMENT = ("-DOCSTART-", "# newdoc", "#begin document")
_CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_LINE = re.compile(r"[\d.-]+(\t[^\t]+){2}\t[A-Z_]+(\t[^\t]+){2}\t[\d_]+\t[a-z_:]+(\t[^\t]+){2}")


class _Columns(NamedTuple):
    """Positions in the file. `extra` are further features."""

    token: int
    extra: list[int]
    label: int | None = None
    group: int | None = None


def is_conllu(file: File, _: Request) -> bool:
    return all(map(_CONLLU_LINE.fullmatch, file.sample))


def is_conll(file: File, request: Request) -> bool:
    """Words in columns, where a table of features has numbers."""
    if any(map(is_token_feature, (request.feature_names or ())[:1])) or request.reading.encoder:
        return True
    spec, rows = request.spec, [[] if re.search("[,;|]", line) else line.split() for line in file.sample]
    if "" in file.head and most(cells[:1] and cells[0].isdecimal() for cells in rows):
        rows = [cells[1:] for cells in rows]  # numbered tokens
    as_table = any(getattr(spec, key) not in (None, ()) for key in KEYS["csv"] - KEYS["conll"])
    as_table |= not isinstance(spec.label, int | None) or spec.column("group") not in (None, "document")
    as_table |= file.suffix in (".csv", ".tsv") and "" not in file.head
    return not as_table and most(len(cells) > 1 and not any(map(is_number, cells)) for cells in rows)


def read_conll(file: File, request: Request) -> RawData:
    """The token is the first column after any that number it, the tag the last, and any between are features.

    The tag may also come first, if `label` says so or the columns plainly show it.
    """
    layout = Layout(file)
    if layout.is_dependencies:
        return _examples(layout, _dependency_columns(layout, request), request)
    if request.labelled:
        return _examples(layout, _training_columns(layout, request), request)
    token = _token_column(layout, request)
    used = {token + int(found[1]) for name in request.feature_names or () if (found := re.match(r"column(\d+)=", name))}
    if used and max(used) >= layout.width:
        raise InputError(f"{file.name}: the model reads {max(used) + 1} columns; found {layout.width}")
    return _examples(layout, _Columns(token, sorted(used)), request)


def read_conllu(file: File, request: Request) -> RawData:
    layout = Layout(file, is_conllu=True)
    return _examples(layout, _dependency_columns(layout, request), request)


def _dependency_columns(layout: Layout, request: Request) -> _Columns:
    """Universal Dependencies. Only the word form is a feature; the tag is `upos` unless `label` says otherwise."""

    def find(given: object, default: int) -> int:
        name = str(given).lower()
        return _index(layout, _CONLLU_COLUMNS.index(name) if name in _CONLLU_COLUMNS else given, default)

    return _Columns(find(request.spec.token, 1), [], find(request.spec.label, 3) if request.labelled else None)


def _token_column(layout: Layout, request: Request) -> int:
    trained = request.reading
    if trained.width_with_tag:  # the tag came before the token, and a file to be predicted may lack it
        return _index(layout, trained.token - (layout.width < trained.width_with_tag))
    if request.spec.token is not None:
        return _index(layout, request.spec.token)
    words = [name[5:] for name in request.feature_names or () if name.startswith("word=")]
    if words and all(map(str.isdecimal, words)):
        return 0  # the model was trained on tokens that are numbers
    last = max(layout.width - 1 - request.labelled, 0)
    # One sentence cannot show that a column names sentences, but the training file may have.
    sure = last if len(layout.sample) > 1 else request.reading.token
    return next((j for j in range(last) if not (layout.counts(j) or (j < sure and layout.is_of_sentences(j)))), last)


def _training_columns(layout: Layout, request: Request) -> _Columns:
    spec, name = request.spec, layout.file.name
    if layout.width < 2:
        raise InputError(f"{layout.file.at(layout.first_line, 1)}: the token has no tag")
    token, label = _token_and_tag(layout, request)
    group = None if spec.column("group") in (None, "document") else _index(layout, spec.group)
    taken = {token, label, group, *(_index(layout, column) for column in spec.ignore)}
    spare = [j for j in range(layout.width) if j not in taken]
    if spec.group is None:
        fewest = 1 if request.is_later_file else _FEWEST_DOCUMENTS
        naming = [j for j in spare if layout.is_of_sentences(j) and len(layout.values(j)) >= fewest]
        group = min(naming, key=lambda j: len(layout.values(j)), default=None)
    extra = [j for j in spare if j > token and (j != group or request.is_later_file)]
    # A second column of the same entities, such as GermEval's nested ones or another tagger's, gives the tags away.
    kept = {_index(layout, column) for column in spec.keep}
    for j in [j for j in extra if j not in kept and _entity_types(layout, j) & _entity_types(layout, label)]:
        extra.remove(j)
        if not request.is_later_file and not (layout.is_numbered and spec.label is not None):
            message = (
                f"{name}: columns {j + 1} and {label + 1} both tag the same kinds of entity. Column {label + 1} is "
                f"learnt, and the other is left out. To learn it, set 'label: {j}'; to use it, 'keep: [{j}]'."
            )
            request.findings.append(Finding(FindingKind.GIVES_LABEL_AWAY, Action.LEFT_OUT, message, key="keep"))
    return _Columns(token, extra, label, group)


def _token_and_tag(layout: Layout, request: Request) -> tuple[int, int]:
    """Return their columns in a file that has both."""
    spec, last = request.spec, layout.width - 1
    first = _token_column(layout, request)
    if spec.label is not None:
        label = _index(layout, spec.label)
        return (first + 1 if first == label < last and spec.token is None else first), label
    if request.reading.width_with_tag or (spec.token is not None and first == last):
        return first, first - 1
    if spec.token is not None or request.is_later_file or not _are_tags_before_words(layout, first, last):
        return first, last
    message = (
        f"{layout.file.name}: column {first + 1} is read as the tags and column {first + 2} as the tokens. "
        f"For the reverse, set 'token: {first}'."
    )
    request.findings.append(Finding(FindingKind.TAG_COLUMN, Action.READ_AS, message, key="token"))
    return first + 1, first


def _are_tags_before_words(layout: Layout, first: int, last: int) -> bool:
    """Tags are fewer than words. Single letters, as of a protein, are tokens that may be fewer than their tags."""
    opening, second, closing = (layout.values(j) for j in (first, first + 1, last))
    if all(map(marks_span, closing)) or max(map(len, opening)) == 1:
        return False
    if all(map(marks_span, opening)):
        return True
    return len(second) >= 2 * len(opening) and len(closing) > len(opening)


def _entity_types(layout: Layout, column: int) -> set[str]:
    tags = layout.values(column)
    return {tag.type for tag in parse_tags(tags) if tag.type} if all(map(marks_span, tags)) else set()


def _examples(layout: Layout, columns: _Columns, request: Request) -> RawData:
    file, label = layout.file, columns.label
    if label == columns.token:
        raise InputError(f"{file.name}: 'label' is column {label}, which holds the tokens")
    text = _Text(layout, columns)
    del file.content  # the features need its room
    offsets = np.append(text.starts, len(text.codes))
    limits.check(len(text.codes), limits.ROWS, "tokens", file.name)
    examples = _described(text, offsets, columns, request, file.name)
    width_with_tag = layout.width if label is not None and label < columns.token else None
    examples.reading = replace(examples.reading, token=columns.token, width_with_tag=width_with_tag)
    if label is not None:
        del text.lines, text.codes
        examples.labels, examples.label_names = np.frombuffer(text.tag_codes, np.ushort), objects(text.tags)
        # A File of its own, which does not hold the text.
        examples.places = Places(partial(File(file.name).at, column=label), np.array(text.first_lines))
        _add_groups(examples, text.groups, columns.group, request)
    return examples


def _add_groups(examples: RawData, found: list[object], column: int | None, request: Request) -> None:
    """`found` has for each sentence its value in `column` or, with no column, the number of its document."""
    name = examples.source
    has_documents = column is not None or bool(found[-1])
    # Each file counts its documents from the start.
    groups = objects(found if column is not None else (f"{name} {number}" for number in found))
    if request.spec.column("group") is not None:
        if column is None and (request.spec.group != "document" or not has_documents):
            raise InputError(f"{name}: 'group: document' needs -DOCSTART- or '# newdoc' lines")
        examples.groups = groups
    elif has_documents and len(set(found)) >= _FEWEST_DOCUMENTS:
        apart = objects(f"{name} {value}" for value in found)
        group_by_default(examples, apart, "document" if column is None else f"column {column + 1}", request)


class _Text:
    """One pass over the file, which keeps each distinct token once.

    Token j is `lines[codes[j]]`, with the tag `tags[tag_codes[j]]`. Sentence i has `starts`, `first_lines`, `groups`.
    """

    def __init__(self, layout: Layout, columns: _Columns) -> None:
        self.codes, self.tag_codes, self.starts, self.first_lines = array("i"), array("H"), array("q"), array("q")
        self.groups: list[object] = []
        lines: dict[tuple[str, ...], int] = {}
        tags: dict[str, int] = {}
        known: dict[str, tuple[int, int, str | None]] = {}
        first, document = True, 0
        for number, line in enumerate(layout.file.lines(), 1):
            if (coded := known.get(line)) is None:
                if not (cells := layout.cells(line, number, first)):
                    first |= cells is not None
                    document += line.startswith(_NEW_DOCUMENT)
                    continue
                tag = "" if columns.label is None else cells[columns.label]
                if columns.label is not None and not tag:
                    raise InputError(f"{layout.file.at(number, columns.label)}: the tag is empty")
                own = (cells[columns.token], *(intern(cells[j]) for j in columns.extra))
                group = None if columns.group is None else cells[columns.group]
                coded = lines.setdefault(own, len(lines)), tags.setdefault(tag, len(tags)), group
                limits.check(len(tags), limits.CLASSES, "different tags", layout.file.name)
                if len(known) < _REMEMBERED and "#" not in line:
                    known[line] = coded
            if first:
                self.starts.append(len(self.codes))
                self.first_lines.append(number)
                self.groups.append(document if columns.group is None else coded[2])
                first = False
            self.codes.append(coded[0])
            self.tag_codes.append(coded[1])
        if not lines:
            raise InputError(f"{layout.file.name} has no tokens")
        self.lines, self.tags = list(lines), list(tags)


def _described(text: _Text, offsets: Index, columns: _Columns, request: Request, source: str) -> RawData:
    """Return the examples, with a row for each token: its indicators or, for an encoder to read, the token itself."""
    if request.spec.encoder or request.reading.encoder:
        request.spec.refuse({"features"}, "tokens that an encoder describes")
        tokens = objects(text.lines[code][0] for code in text.codes)
        return RawData("tagged", tokens, offsets, source, content="tokens")
    families = request.spec.chosen_features(FAMILIES) or FAMILIES
    # Counted from the token, so that a model reads text whose tokens are numbered and text whose are not.
    numbers = [j - columns.token for j in columns.extra]
    rows, names = coded_token_features(text.lines, np.frombuffer(text.codes, np.intc), numbers, offsets, families)
    return RawData("tagged", rows, offsets, source, content="vocabulary", feature_names=names)


def _index(layout: Layout, column: object, default: int | None = None) -> int:
    column, width = default if column is None else column, layout.width
    if not isinstance(column, int) or not -width <= column < width:
        raise InputError(f"{layout.file.name} has no column {column!r}; give an index from 0 to {width - 1}")
    return column % width
