"""What all tables share, however they are stored: a row for each example, candidate or frame."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.findings import DataWarning
from lspray.data.numerals import Numbers, is_missing, is_number
from lspray.data.precision import narrowed
from lspray.data.raw import RawData, Request, encode, gather, objects
from lspray.data.readers.cells import Texts
from lspray.data.readers.coding import coded, plan_coding
from lspray.data.readers.columns import Columns
from lspray.data.reading import Reading
from lspray.errors import InputError, shown

Where = Callable[[int, int], str]  # names the place of the cell in a row and a column


def table_examples(
    rows: Any, values_of: Texts, columns: Columns, request: Request, source: str, where: Where, mark: str | None = "."
) -> RawData:
    """`rows` holds `columns.numbers`, and `values_of` holds `columns.texts`. `mark` is the decimal mark, if known."""
    coding = None
    names = columns.feature_names
    if columns.categorical or request.spec.missing:
        categories = [values_of[j] for j in columns.categorical]
        coding = request.reading.coding or plan_coding(rows, categories)
        own = names or [f"column {j}" for j in columns.features]
        name_of = dict(zip(columns.features, own, strict=True))
        ordered = [name_of[j] for j in (*columns.numbers, *columns.categorical)]
        rows, expanded = coded(coding, rows, categories, ordered, source)
        # A later file's features are in the training file's order already.
        names = expanded if names and not request.is_later_file else None
    rows = narrowed(rows, keep=bool(request.reading.origins))
    examples = examples_of_rows(rows, values_of, columns.roles, request, source, where, mark)
    examples.feature_names, examples.reading = names, Reading(columns=columns.layout, coding=coding)
    return examples


def examples_of_rows(
    rows: Any,
    values_of: Texts,
    roles: dict[str, list[int]],
    request: Request,
    source: str,
    where: Where,
    mark: str | None = ".",
) -> RawData:
    """Give the rows the labels, bags and so on that the columns in `roles` hold."""
    spec = request.spec
    for role, positions in roles.items():
        for j in positions:
            _check_filled(values_of[j], role, j, where)
    first = {role: positions[0] for role, positions in roles.items()}
    several = isinstance(spec.label, tuple) and len(spec.label) > 1
    if several and "bag" in first and request.labelled:
        raise InputError(f"{source}: with several label columns each row is an example, so there can be no bag")
    values = {role: values_of[j] for role, j in first.items()}
    values |= {role: joined([values_of[j] for j in roles[role]]) for role in ("bag", "group", "id") if role in roles}
    numbers = Numbers(mark, dtype=np.float64)
    if "time" in values:
        values["time"] = read_times(values["time"], numbers, lambda row: where(row, first["time"]))
    if "label" in values and spec.task == "regression":
        advice = ", as 'task: regression' needs"
        values["label"] = numbers.convert(values["label"].tolist(), lambda row: where(row, first["label"]), advice)
    examples = gather(rows, values, spec.structure, source, lambda row, role: where(row, first[role]))
    if "id" in values and examples.names is not None and len(set(examples.names)) < len(examples):
        message = f"{where(0, first['id'])}: some examples share an id; if they belong together, set 'bag' or 'group'"
        warnings.warn(message, DataWarning, stacklevel=2)
    if several:
        examples.structure = "multilabel"
        if request.labelled:
            examples.labels = np.column_stack([values_of[j] for j in roles["label"]])
    return examples


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Several columns as one, such as "ann/3". A slash within a value is escaped, so different rows stay different."""
    if len(parts) == 1:
        return parts[0]
    texts = [
        objects(str(value).replace("\\", "\\\\").replace("/", "\\/") for value in distinct)[codes]
        for codes, distinct in map(encode, parts)
    ]
    return objects(map("/".join, zip(*texts, strict=True)))


def _check_filled(values: NDArray[Any], role: str, j: int, where: Where) -> None:
    distinct = set(values)
    if "" in distinct:
        raise InputError(f"{where(int(np.argmax(values == '')), j)}: the {role} is empty; fill it in or remove its row")
    for gap in sorted(filter(is_missing, distinct))[:1] if role in ("bag", "group", "fold") else ():
        message = f"{where(int(np.argmax(values == gap)), j)}: all rows with {shown(gap)} here are read as one {role}"
        warnings.warn(message, DataWarning, stacklevel=2)


def read_times(texts: NDArray[Any], numbers: Numbers, where: Callable[[int], str]) -> NDArray[Any]:
    """Values that sort as the times do."""
    if is_number(texts[0]):
        whole = all(text.isdecimal() and len(text) < 20 for text in texts)  # nanoseconds are too fine for float64
        return np.array(list(map(int, texts)), np.uint64) if whole else numbers.convert(texts.tolist(), where)
    import pandas as pd

    if ":" in texts[0][:3] or " day" in texts[0]:
        times = pd.to_timedelta([text + ":00" * (text.count(":") == 1) for text in texts], errors="coerce")
    else:
        times = _dates(texts)
    for row in np.flatnonzero(times.isna())[:1]:
        raise InputError(
            f"{where(row)}: {shown(texts[row])} is not a time that can be read in one way only; write numbers, "
            "times of day such as 14:30:05, or dates such as 2024-03-01 14:30"
        )
    return np.asarray(times.tz_convert(None) if getattr(times, "tz", None) else times)


def _dates(texts: NDArray[Any]) -> Any:
    """ISO dates; or others, if the day and the month can be told apart, or either reading gives the same order."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    iso = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if texts[0][:4].isdecimal():
        return iso
    with warnings.catch_warnings(action="ignore"):
        forms = {guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)} - {None}
    readings = [pd.to_datetime(texts, format=form, utc=True, errors="coerce") for form in forms]
    whole = [times for times in readings if not times.isna().any()]
    return whole[0] if len({times.argsort(kind="stable").tobytes() for times in whole}) == 1 else iso
