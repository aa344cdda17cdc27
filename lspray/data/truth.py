"""From the user's `truth` to `Marks`: find each row's example, its place, and whether its label is the one sought."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.column_specs import TruthSpec
from lspray.data.dataset import Dataset, Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.locations import SPAN, has
from lspray.data.marks import Marks, has_boxes
from lspray.data.numerals import Numbers, is_missing
from lspray.data.raw import objects, whole_number
from lspray.data.readers.files import File
from lspray.data.readers.truth_files import read_marks_table
from lspray.data.spec import DataSpec
from lspray.data.tables.dates import read_times
from lspray.data.tables.examples import joined
from lspray.data.tables.table import Table
from lspray.errors import InputError, listed, shown, suggest

_EXAMPLE = ("example", "file", "filename", "image", "imageid", "slide", "slideid", "bag", "bagid", "series", "id")
_LABEL = ("label", "class", "instancelabel", "category", "type")
# The columns that give a place, in the order that they are looked for.
_PLACES = {
    "corners": ("x0 y0 x1 y1", "xmin ymin xmax ymax", "x1 y1 x2 y2", "left top right bottom"),
    "sizes": ("x y width height", "x y w h", "left top width height"),
    "point": ("x y",),
    "span": ("start stop", "start end", "onset offset"),
    "row": ("candidate", "instance", "sentence", "index", "frame"),
    "moment": ("time",),
}
NO, YES = {"0", "-1", "false", "no", "negative", "rest"}, {"1", "+1", "true", "yes", "positive"}


def read_truth(spec: DataSpec, data: Dataset) -> Marks | None:
    if (truth := spec.truth) is None:
        return None
    if data.structure not in ("bags", "sequences"):
        raise InputError(f"truth marks places within examples that have one label each, and {data.source} has more")
    own = truth.path is None and truth.column is not None
    paths = filter(None, [spec.path, spec.test_path]) if own else [truth.path or spec.path or ""]
    expected = [*_EXAMPLE, *_LABEL, *" ".join(chain(*_PLACES.values())).split(), *_named(spec)]
    layout = spec if own else DataSpec(path="truth")
    tables = [read_marks_table(File(path, layout.encoding), layout, expected) for path in paths]
    findings: list[Finding] = []
    parts = [_marks(table, spec, truth, data, own, findings) for table in tables]
    owners, low, high = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(owners, kind="stable")
    marks = Marks(data, owners[order], low[order], high[order], truth.tolerance, tuple(findings))
    if not len(owners):
        raise InputError(f"{tables[0].source} marks nothing in any example of {data.source}; check truth.label")
    return marks


def _named(spec: DataSpec) -> list[str]:
    given = spec.file, spec.id, spec.bag, spec.row_id, spec.time, spec.truth and spec.truth.column
    return [name for name in given if isinstance(name, str)]


def _marks(
    table: Table, spec: DataSpec, truth: TruthSpec, data: Dataset, own: bool, findings: list[Finding]
) -> tuple[Index, Any, Any]:
    owners = _owners(table, spec, data, own, findings)
    form, columns = ("order", []) if own else _form(table, spec, truth)
    kept = np.flatnonzero((owners >= 0) & _sought(table, spec, truth, data, owners, form in ("order", "row", "id")))
    if form == "order":
        rows = _rows_in_order(table, data, owners)[kept, None].astype(float)
        return owners[kept], rows, rows + 1
    # A row with no place says that its example has nothing to find.
    kept = kept[~np.all([np.fromiter(map(is_missing, table.texts(j)[kept]), bool) for j in columns], axis=0)]
    if not len(kept):
        nowhere = np.empty((0, 2 if form in ("corners", "sizes", "point") else 1))
        return owners[kept], nowhere, nowhere
    marks = table.only(np.isin(np.arange(len(table)), kept))
    if form in ("corners", "sizes", "point"):
        return owners[kept], *_in_pixels(marks, form, columns, data)
    ranges = np.array(list(_in_rows(marks, form, columns, data, owners[kept])), float).reshape(-1, 2)
    return owners[kept], ranges[:, :1], ranges[:, 1:]


def _form(table: Table, spec: DataSpec, truth: TruthSpec) -> tuple[str, list[int]]:
    options = [(form, names.split()) for form, spellings in _PLACES.items() for names in spellings]
    options = [("id", [spec.row_id])] * isinstance(spec.row_id, str) + [*options, ("id", ["row_id"])]  # type: ignore[assignment]
    for form, names in [*options, ("moment", [str(spec.time)])]:
        if None not in (columns := [_first(table, [name]) for name in names]):
            return form, columns  # type: ignore[return-value]
    if truth.column is not None or _first(table, _LABEL) is not None:
        return "order", []
    raise InputError(
        f"{table.source}: its columns ({listed(table.header or range(table.width), 8)}) give no place. "
        "Name them x0, y0, x1, y1 for boxes; x, y for points; start, stop for spans; or candidate for rows of a bag"
    )


def _owners(table: Table, spec: DataSpec, data: Dataset, own: bool, findings: list[Finding]) -> Index:
    """Each row's example, or −1. A file may be named with or without its folder and its extension."""
    key = next((key for key in (spec.file, spec.id, spec.bag) if key is not None), ())
    keys = key if isinstance(key, tuple) else (key,)
    if keys and (own or all(isinstance(k, str) and table.has(k) for k in keys)):
        texts = joined([table.texts(table.find(k, "truth")) for k in keys]).tolist()
    else:
        texts = table.texts(_first(table, _EXAMPLE) or 0).tolist()
    names = _example_names(data, texts)
    found: dict[str, int] = {}
    for level in range(3):
        spelt = [_spellings(name)[level] for name in names]
        counts = Counter(spelt)
        position = {name: i for i, name in enumerate(spelt) if counts[name] == 1}
        for text in set(texts).difference(found):
            if (i := position.get(_spellings(text)[level])) is not None and _may_be(text, names[i]):
                found[text] = i
    truth_is_apart = spec.truth and spec.truth.path  # the data's own file may hold examples that were left out
    strangers = [text for text in dict.fromkeys(texts) if text not in found]
    if not found:
        raise InputError(
            f"{table.origin.row(0)}: {shown(texts[0])} is not an example of {data.source}, nor is any name here; "
            f"those have names such as {shown(names[0])}. Give their column the name 'example'"
        )
    if strangers and truth_is_apart:
        message = f"{table.source}: passed over the marks of examples that {data.source} lacks: {listed(strangers, 3)}"
        findings.append(Finding(FindingKind.UNMATCHED_MARKS, Action.LEFT_OUT, message, key="truth"))
    return np.array([found.get(text, -1) for text in texts])


def _example_names(data: Dataset, asked: list[str]) -> Sequence[str]:
    """Return the examples' names. Examples without names may also be counted through both files, training first."""
    numbers = [str(i) for i in range(len(data))]
    if data.names is None or data.is_test is None or data.names[0] != "train 0":
        return data.names or numbers
    return numbers if set(asked).intersection(numbers[data.is_test.sum() :]) else data.names


def _spellings(name: str) -> tuple[str, str, str]:
    path = PurePosixPath(name.replace("\\", "/").casefold())
    return whole_number(name) or name, path.name, path.stem if path.suffix[1:2].isalpha() else path.name


def _may_be(first: str, second: str) -> bool:
    """Files of one name in different folders are different examples."""
    folders = [PurePosixPath(name.replace("\\", "/").casefold()).parent.parts[::-1] for name in (first, second)]
    return all(a == b for a, b in zip(*folders, strict=False))


def _sought(table: Table, spec: DataSpec, truth: TruthSpec, data: Dataset, owners: Index, of_rows: bool) -> Any:
    """Which rows have a label that counts."""
    column = _first(table, _LABEL) if truth.column is None else table.find(truth.column, "truth.column")
    if column is None:
        if truth.label:
            raise InputError(f"{table.source} has no column 'label' to choose marks by; name it with truth.column")
        return np.ones(len(owners), bool)
    if table.name(column) in (data.feature_names or ()) and truth.column is not None:
        raise InputError(f"{shown(table.name(column))} is the truth, but also a feature; list it under 'ignore'")
    written = table.texts(column)
    labels = objects(map(_label, written))
    present = set(labels) - {""}
    wanted = [_label(name) for name in truth.label] or present & {_label(spec.positive), _label(spec.label)}
    for name, given in zip(wanted, truth.label, strict=False):
        if name not in present:
            raise InputError(f"{table.source} has no label {shown(given)}; {suggest(str(given), sorted(set(written)))}")
    classes = objects(map(_label, data.classes))
    if wanted or (present <= NO | YES and len(classes) <= 2):
        return np.isin(labels, list(wanted or YES))
    if len(present) == 1:
        return labels != ""
    if data.labels is None or not present.intersection(classes):
        raise InputError(f"{table.source} has the labels {listed(sorted(set(written)), 10)}; choose with truth.label")
    codes = data.labels[owners]
    matching = labels == classes[codes]
    if of_rows:  # a class that names every row of its examples is the background
        rows = np.bincount(data.labels, np.diff(data.offsets), len(classes))
        matching &= (np.bincount(codes, matching & (owners >= 0), len(classes)) < rows)[codes]
    return matching


def _label(value: Any) -> str:
    return whole_number(text := str(value)) or text.casefold()


def _first(table: Table, names: Iterable[str]) -> int | None:
    """Return the column that has the first of these names that the table has."""
    return next((table.find(name, "truth") for name in names if table.has(name)), None)


def _cells(table: Table, columns: list[int]) -> NDArray[np.object_]:
    """Return the cells of these columns, row after row."""
    return np.column_stack([table.texts(j) for j in columns]).ravel()


def _numbers(table: Table, columns: list[int]) -> NDArray[np.float64]:
    cells = _cells(table, columns).tolist()
    values = Numbers(None, table.usual_decimal, np.float64).convert(
        cells, lambda i: table.origin.row(i // len(columns))
    )
    return values.reshape(-1, len(columns))


def _in_pixels(table: Table, form: str, columns: list[int], data: Dataset) -> tuple[Any, Any]:
    if not has_boxes(data):
        raise InputError(f"{table.source} gives places in pixels, but the candidates of {data.source} have no boxes")
    values = _numbers(table, columns)
    low, high = values[:, :2], values[:, -2:] + (values[:, :2] if form == "sizes" else 0)
    for i in np.flatnonzero((high < low).any(axis=1))[:1]:
        raise InputError(f"{table.origin.row(i)}: the box ends before it starts; for sizes, name them width and height")
    if len(high) and high.max() <= 1:
        raise InputError(f"{table.source} gives places as fractions of the image; give them in pixels")
    return low, high


def _in_rows(table: Table, form: str, columns: list[int], data: Dataset, owners: Index) -> Iterator[Any]:
    """The first row of each mark, and the one after its last."""
    by_time = form in ("span", "moment") and has(data.locations, "time")
    if form == "id" and not has(data.locations, "row_id"):
        raise InputError(f"{table.source} names rows by their ids; set data.row_id to the column that has them")
    if form == "id":
        values: Any = table.texts(columns[0])
    elif by_time:
        texts = _cells(table, columns)
        values = read_times(
            texts, Numbers(None, table.usual_decimal, np.float64), lambda i: table.origin.row(i // len(columns))
        )
        values = values.reshape(-1, len(columns))
        if {values.dtype.kind, data.locations["time"].dtype.kind} not in ({"M"}, {"m"}, {"u"}, {"f"}, {"u", "f"}):  # type: ignore[index]
            raise InputError(f"{table.origin.row(0)}: write times as the data's 'time' column has them")
    else:
        values = _numbers(table, columns)
    for i, (example, value) in enumerate(zip(owners, values, strict=True)):
        start, end = data.offsets[example : example + 2]
        located: Any = None if data.locations is None else data.locations[start:end]
        if form == "id":
            first, stop = _range_of(objects(map(_label, located["row_id"])) == _label(value))
        elif by_time:
            # A mark between two frames belongs to the earlier.
            stop = np.searchsorted(located["time"], value[-1], "right") * (value[0] <= value[-1])
            first = max(0, min(np.searchsorted(located["time"], value[0]), stop - 1))
            stop *= value[0] <= located["time"][-1]
        elif form == "span" and has(located, *SPAN):
            first, stop = _range_of(
                (located["start"] < max(value[1], np.nextafter(value[0], np.inf))) & (value[0] < located["stop"])
            )
        elif form == "moment" and data.reading.recordings:
            first, stop = _range_of((located["start"] <= value[0]) & (value[0] < located["stop"]))
        else:
            first, stop = value[0], value[-1] + (value[0] == value[-1])
        if not 0 <= first < min(stop, end - start):
            name = shown(data.names[example] if data.names else example)
            unit = "times" if by_time else f"{end - start:,} rows, counted from 0,"
            raise InputError(f"{table.origin.row(i)}: this place is not among the {unit} of example {name}")
        yield first, min(stop, end - start)


def _range_of(mask: Any) -> tuple[int, int]:
    found = np.flatnonzero(mask)
    return (found[0], found[-1] + 1) if len(found) else (0, 0)


def _rows_in_order(table: Table, data: Dataset, owners: Index) -> Index:
    """A table with no places has a row for each of the data's, in the order that its file has them."""
    rows, order = np.zeros(len(owners), np.int64), np.argsort(owners, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        if (example := owners[own[0]]) < 0:
            continue
        start, end = data.offsets[example : example + 2]
        if len(own) != end - start:
            raise InputError(
                f"{table.origin.row(own[0])}: this example has {end - start:,} candidates, but {len(own):,} here; "
                "give a row for each, or a column 'candidate' that counts from 0"
            )
        rows[own] = np.argsort(data.locations["row"][start:end]) if has(data.locations, "row") else np.arange(len(own))  # type: ignore[index]
    return rows
