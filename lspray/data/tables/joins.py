"""Add the columns of another table, such as a clinical one or a paper's folds, to the rows that they match."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from lspray.data.column_specs import Join
from lspray.data.dataset import Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.paths import is_url, local_path
from lspray.data.raw import Request, whole_number
from lspray.data.reading import JoinedTable
from lspray.data.spec import DataSpec
from lspray.data.tables.numbers import find_decimal, read_numbers
from lspray.data.tables.table import Table
from lspray.errors import InputError, listed, shown

_NAMED = 20  # rows that a finding lists


def joins_to_keep(spec: DataSpec) -> tuple[JoinedTable, ...]:
    """Return where the joined tables lie, from the data's own folder. A URL may hold a password, and is not kept."""
    if not spec.path or is_url(spec.path):
        return ()
    folder = local_path(spec.path).absolute().parent
    local = [join for join in spec.join if not is_url(join.path)]
    return tuple(JoinedTable(os.path.relpath(local_path(join.path), folder), join.by) for join in local)


def joins_for(table: Table, request: Request) -> Sequence[Join]:
    """Return the tables to join: those in the keys or, for a model that needs their columns, those beside the table.

    The training data's own are never fetched from afar, as the names of new examples may be those of old ones.
    """
    reading = request.reading
    if request.spec.join or not reading.joins or not Path(table.source).is_file():
        return request.spec.join
    needed = [*((reading.columns and reading.columns.features) or ()), *(own.name for own in reading.covariates)]
    lacking = [name for name in needed if not table.has(name)]
    beside = [Join(path=str(Path(table.source).parent / joined.path), by=joined.by) for joined in reading.joins]
    joins = [join for join in beside if lacking and Path(join.path).is_file()]
    if joins:
        message = (
            f"{table.source} lacks {listed(list(map(shown, lacking)), 5)}, so it is joined, as in training, with "
            f"{listed([join.path for join in joins])}. For another table, set 'join'."
        )
        request.findings.append(Finding(FindingKind.LAYOUT, Action.READ_AS, message, tuple(lacking), key="join"))
    return joins


def join_tables(
    table: Table, other: Table, by: Sequence[str], findings: list[Finding], may_not_match: bool = False
) -> Table:
    """Return `table` with the columns that only `other` has. Rows match on `by`, or on all the columns they share.

    A row that matches nothing gets gaps, and a finding names it. One that matches rows which differ is refused.
    With `may_not_match`, as for a later file and the folds of the training file, `other` may have none of the rows.
    """
    for own in table, other:
        if own.header is None:
            raise InputError(f"{own.source}: 'join' matches columns by name, but no header was found")
    named = [j for j in range(other.cells.num_columns) if other.name(j) and j not in other.blank]
    shared = [other.name(j) for j in named if table.has(other.name(j)) and other.name(j) != "Unnamed: 0"]
    if not (by or shared):
        raise InputError(
            f"{other.source} has no column in common with {table.source}; give the columns that say which row is which "
            "one name"
        )
    keys, other_keys = (_keys(own, by or shared) for own in (table, other))
    added = [j for j in named if not table.has(other.name(j)) and other.name(j) != "Unnamed: 0"]
    rows = _matching_rows(keys, other_keys, other, added)
    unmatched = np.flatnonzero(rows < 0)
    if len(unmatched) == len(table) and may_not_match:
        return table
    if len(unmatched) == len(table):
        raise InputError(
            f"{other.source}: none of its rows matches one of {table.source} in {listed(by or shared)}: it has "
            f"{shown(other_keys[0])} where that has {shown(keys[0])}. Set 'by' to the columns that name the rows"
        )
    if len(unmatched):
        names = tuple(dict.fromkeys(keys[row] for row in unmatched))
        message = (
            f"{table.source}: {len(unmatched):,} of {len(table):,} rows match nothing in {other.source}, and have gaps "
            f"in its columns: {listed(list(map(shown, names)), 5)}, from {table.origin.row(unmatched[0])}."
        )
        findings.append(
            Finding(FindingKind.UNMATCHED_ROWS, Action.KEPT, message, tuple(by or shared), names[:_NAMED], "join")
        )
    return _with_columns(table, other, added, rows)


def _keys(table: Table, names: Sequence[str]) -> list[str]:
    """Return each row's key, or "" if part of it is empty. A spreadsheet writes 7.0 for 7, and that is one key."""
    parts = []
    for name in names:
        texts, rows = table.distinct(table.find(name, "join"))
        spelt = [whole_number(text) or normalize("NFC", text) for text in texts]
        parts.append([spelt[row] for row in rows])
    return [", ".join(key) if any(key) else "" for key in zip(*parts, strict=True)]


def _matching_rows(keys: list[str], other_keys: list[str], other: Table, added: list[int]) -> Index:
    """Return the row of `other` for each key, or -1."""
    first: dict[str, int] = {}
    owners = np.array([first.setdefault(key, row) for row, key in enumerate(other_keys)])
    first.pop("", None)
    rows = np.array([first.get(key, -1) for key in keys], np.int64)
    repeats = np.flatnonzero((owners != np.arange(len(owners))) & np.isin(owners, rows))
    for j in added if len(repeats) else ():
        codes = other.distinct(j)[1]
        differing = repeats[codes[repeats] != codes[owners[repeats]]]
        if len(differing):
            row = differing[0]
            raise InputError(
                f"{other.origin.cell(row, j)}: {shown(other_keys[row])} has two rows that differ, this one and "
                f"{other.origin.row(owners[row])}; remove one, or match on more columns with 'by'"
            )
    return rows


def _with_columns(table: Table, other: Table, added: list[int], rows: Index) -> Table:
    """The tables may differ in their decimal marks, so the added numbers are given the first table's."""
    marks = [find_decimal(own, own.used, None, None).mark for own in (table, other)]
    indices = pa.array(rows, mask=rows < 0)
    cells, origins = table.cells, dict(table.origin.joined)
    for j in added:
        column = other.cells.column(j)
        numbers = read_numbers(other, j, marks[1]) if marks[0] != marks[1] else None
        if numbers is not None and not len(numbers.odd) and np.any(numbers.values % 1 > 0):
            column = pa.chunked_array([pa.array(numbers.values, from_pandas=True)])
        origins[cells.num_columns] = other.origin, j, rows
        cells = cells.append_column(other.name(j), column.take(indices))
    header = [*(table.header or ()), *map(other.name, added)]
    return replace(
        table, cells=cells, origin=replace(table.origin, header=header, joined=origins), own_width=table.width
    )
