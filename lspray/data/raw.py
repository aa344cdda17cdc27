"""What a reader is asked, and what it answers: examples as the file has them, before noise, features and codes."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lspray.data.dataset import Index, Label, Structure
from lspray.data.findings import Finding
from lspray.data.locations import table
from lspray.data.places import Places
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.errors import InputError, shown

ROLES = ("label", "bag", "group", "fold")
# 1, 1. and 1.0 are one integer, as is NumPy's 1.000e+00. 007 and +1 are names.
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(?:[.,]0*(?:e\+00)?)?")


@dataclass(frozen=True)
class Request:
    """Read for training, or, when `n_features` is given, for a trained model with these features."""

    spec: DataSpec
    feature_names: tuple[str, ...] | None = None
    n_features: int | None = None
    reading: Reading = field(default_factory=Reading)  # of the training file; empty while that file is itself read
    column_names: tuple[str, ...] = ()  # that a table may have besides those in the keys; they give its header away
    findings: list[Finding] = field(default_factory=list)  # readers add to it

    @property
    def labelled(self) -> bool:
        return self.n_features is None

    @property
    def is_later_file(self) -> bool:
        """Whether this is a test file or a file to be predicted, which must be read as the training file was."""
        return self.reading != Reading()


@dataclass
class RawData:
    """A `Dataset` in the making; labels, groups and folds are still the user's own values.

    `content` says what the rows hold: finished features ("numbers"), a CSR matrix whose columns are whichever features
    this file happens to use ("vocabulary"), joint positions in metres ("skeletons"), the cells of grids ("pixels"),
    or words that an encoder is yet to read ("tokens").
    """

    structure: Structure
    rows: Any
    offsets: Index
    source: str
    labels: NDArray[Any] | None = None
    content: Literal["numbers", "vocabulary", "skeletons", "pixels", "tokens"] = "numbers"
    feature_names: tuple[str, ...] | None = None
    names: NDArray[Any] | None = None
    places: Any = None  # an array of text, or `Places`
    groups: NDArray[Any] | None = None
    folds: NDArray[Any] | None = None
    sites: NDArray[Any] | None = None
    site_column: str | None = None  # the one that holds `sites`, which the `site` key need not have named
    covariates: NDArray[np.float32] | None = None  # as in `Dataset`
    is_test: NDArray[np.bool_] | None = None
    shapes: Index | None = None  # (n, 2) heights and widths of grids
    edges: Index | None = None
    edge_offsets: Index | None = None
    edge_features: NDArray[np.float32] | None = None
    label_names: NDArray[Any] | None = None  # if given, `labels` holds positions in it, which saves memory
    label_lists: bool = False  # a label may be svmlight's list of labels
    encoding: str | None = None
    reading: Reading = field(default_factory=Reading)  # what the reader decided, which holds for later files too
    locations: NDArray[Any] | None = None  # of the rows; see `locations.py`
    files: NDArray[Any] | None = None  # the path of each example's own file
    whole: NDArray[np.float32] | None = None  # as in `Dataset`
    categories: tuple[tuple[str, ...] | None, ...] | None = None  # as in `Dataset`

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def place(self, example: int) -> str:
        return self.source if self.places is None else self.places[example]

    def names_or_numbers(self) -> NDArray[Any]:
        """Return the examples' names. An example that has none goes by its number in its file, from 0."""
        return np.arange(len(self)) if self.names is None else self.names

    def only(self, kept: NDArray[np.bool_]) -> "RawData":
        """Return the examples where `kept` is true, under the names or numbers that they had."""
        sizes = np.diff(self.offsets)
        rows = np.repeat(kept, sizes)
        masks = dict.fromkeys(PER_EXAMPLE, kept) | {"rows": rows, "locations": rows}
        masks["labels"] = rows if self.structure in ("tagged", "graphs") else kept
        changes = {"offsets": running_total(sizes[kept])}
        if self.edge_offsets is not None:
            counts = np.diff(self.edge_offsets)
            masks["edges"] = masks["edge_features"] = np.repeat(kept, counts)
            changes["edge_offsets"] = running_total(counts[kept])
        changes |= {key: getattr(self, key)[mask] for key, mask in masks.items() if getattr(self, key) is not None}
        changes["names"] = self.names_or_numbers()[kept]
        return replace(self, **changes)  # type: ignore[arg-type]


_IF_IT_VARIES = {
    "label": "; correct one or, for a label on every row, set 'structure: tagged'",
    "id": "; 'id' names whole examples, so list a column that names rows under 'ignore'",
}
PER_EXAMPLE = ("names", "places", "groups", "folds", "sites", "covariates", "is_test", "shapes", "files", "whole")


def running_total(sizes: ArrayLike) -> Index:
    """Return the offsets of parts that have these sizes and lie end to end."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def objects(values: Iterable[Any]) -> NDArray[Any]:
    """Return text as an array of objects. NumPy's own strings would give every entry the size of the longest."""
    return np.fromiter(values, object)


def plain(name: str) -> str:
    """Return a name without the letter case, spaces and underscores that differ between copies of a table."""
    return re.sub(r"[\s_]+", "", name).casefold()


def whole_number(text: str) -> str | None:
    """Return the plainest spelling of the integer that `text` is, if it is one."""
    return match[1] if (match := _INTEGER.fullmatch(text)) else None


def encode(values: NDArray[Any]) -> tuple[Index, tuple[Label, ...]]:
    """Return a code for each value, and the sorted distinct values: integers if all are, and otherwise text."""
    if values.dtype.kind in "iu" and values.size and max(-int(values.min()), int(values.max())) < 10**18:
        numbers, codes = np.unique(values, return_inverse=True)
        return codes.astype(np.int64).reshape(values.shape), tuple(numbers.tolist())
    flat = values.ravel() if values.dtype == object else values.ravel().tolist()
    meaning: dict[Any, Any] = {value: str(value) for value in set(flat)}
    matches = {value: _INTEGER.fullmatch(text) for value, text in meaning.items()}
    if all(matches.values()):
        meaning = {value: int(match[1]) for value, match in matches.items() if match}
    elif not all(map(str.isascii, meaning.values())):
        # "é" is one character or two, as the system that wrote it chose. Both are one name, with one of its spellings.
        spelling = {normalize("NFC", text): text for text in sorted(meaning.values())}
        meaning = {value: spelling[normalize("NFC", text)] for value, text in meaning.items()}
    distinct = tuple(sorted(set(meaning.values())))
    position = {value: code for code, value in enumerate(distinct)}
    code_of = {value: position[meant] for value, meant in meaning.items()}
    return np.fromiter(map(code_of.__getitem__, flat), np.int64, len(flat)).reshape(values.shape), distinct


def gather(
    rows: Any,
    columns: dict[str, NDArray[Any]],
    structure: Structure | None,
    source: str,
    where: Callable[[int, str], str],
) -> RawData:
    """Bring each bag's rows together. Bags come in order of first appearance, and their rows keep theirs,
    unless they have a time.

    `columns` has a value per row for any of ROLES, "site", "id" and "time", and
    `where(row, role)` names such a value's place.
    """
    if structure in ("sequences", "tagged") and "bag" not in columns:
        raise InputError(f"{source}: 'structure: {structure}' needs 'bag', to say which sequence a row belongs to")
    bags = first = owner = np.arange(rows.shape[0])
    if "bag" in columns:
        _, first, bags = np.unique(encode(columns["bag"])[0], return_index=True, return_inverse=True)
        owner, first = first[bags], np.sort(first)
        bags = np.searchsorted(first, owner)
        for role in ("label", "group", "fold", "site", "id"):
            if role in columns and (role, structure) != ("label", "tagged"):
                _check_one_per_bag(columns, role, owner, where)
    order = np.lexsort((columns["time"], bags)) if "time" in columns else np.argsort(bags, kind="stable")
    chosen = {role: values[first] for role, values in columns.items()}
    if structure == "tagged" and "label" in columns:
        chosen["label"] = columns["label"][order]
    ordered = rows if np.all(np.diff(order) > 0) else rows[order]
    examples = RawData(structure or "bags", ordered, running_total(np.bincount(bags)), source)
    examples.labels, examples.names, examples.groups, examples.folds = map(chosen.get, ROLES)
    examples.names, examples.sites = chosen.get("id", examples.names), chosen.get("site")
    if len(first) < len(order) and structure != "tagged":
        examples.locations = table(row=order, **{k: columns[k][order] for k in ("row_id", "time") if k in columns})
    examples.places = Places(lambda row: where(row, "label"), first) if "label" in columns else None
    return examples


def _check_one_per_bag(
    columns: dict[str, NDArray[Any]], role: str, owner: Index, where: Callable[[int, str], str]
) -> None:
    values = columns[role]
    codes = encode(values)[0]
    differing = np.flatnonzero(codes != codes[owner])
    if not len(differing):
        return
    row, other = differing[0], owner[differing[0]]
    in_bag = codes[owner == other]
    if np.count_nonzero(in_bag == codes[other]) < np.count_nonzero(in_bag == codes[row]):
        row, other = other, row  # the rarer value is the likelier slip
    raise InputError(
        f"{where(row, role)}: bag {shown(columns['bag'][row])} has two {role}s, {shown(values[row])} here and "
        f"{shown(values[other])} at {where(other, role)}{_IF_IT_VARIES.get(role, '')}"
    )
