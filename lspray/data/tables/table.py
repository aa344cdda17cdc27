"""The one form that every table takes once it is read: Arrow columns, and the place that each cell came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.raw import objects, plain
from lspray.errors import InputError, shown, suggest

Texts = NDArray[np.object_]


@dataclass(frozen=True)
class Origin:
    """Where a table's cells are, for messages. It holds none of the cells, so a data set may keep it.

    `numbers` has the number of each row in the file, and `unit` says what that counts. Without it, rows count from 1.
    `joined` is for columns from another table: that table's origin, its column, and its row for each row here, or -1.
    """

    source: str
    header: list[str] | None = None
    unit: str = "row"
    numbers: NDArray[Any] | None = None
    header_number: int | None = None
    joined: Mapping[int, tuple["Origin", int, Index]] = field(default_factory=dict)

    def row(self, row: int) -> str:
        """Return a place such as "data.csv, line 12"."""
        return f"{self.source}, {self.unit} {row + 1 if self.numbers is None else self.numbers[row]}"

    def cell(self, row: int, column: int) -> str:
        """Return a place such as "data.csv, line 12, column 3 ('age')"."""
        if column in self.joined:
            other, its_column, its_rows = self.joined[column]
            if its_rows[row] < 0:
                return f"{self.row(row)}, which has no row in {other.source}"
            return other.cell(int(its_rows[row]), its_column)
        name = f" ({shown(self.header[column])})" if self.header else ""
        return f"{self.row(row)}, column {column + 1}{name}"

    @property
    def top(self) -> str:
        """The place of the header, or of the first row if there is none."""
        return self.source if self.header_number is None else f"{self.source}, {self.unit} {self.header_number}"


@dataclass(frozen=True, eq=False)
class Table:
    """`cells` has the file's columns in the file's order. A text file's are all text; a null is an empty cell.

    The file's own columns come first, and `own_width` counts them if others follow, such as the levels of a pandas
    index. `blank` columns have no name and no content. `row_names` are columns that pandas or R wrote to name or
    number the rows. Neither sort is ever a feature. A column of Arrow's dictionary type was declared as categories.

    `usual_decimal` is the mark to take where the numbers allow both. Text is stripped of spaces unless `is_verbatim`.
    """

    cells: pa.Table
    origin: Origin
    own_width: int | None = None
    blank: tuple[int, ...] = ()
    row_names: tuple[int, ...] = ()
    usual_decimal: str = "."
    is_verbatim: bool = False

    def __post_init__(self) -> None:
        if not self.cells.num_rows or not self.cells.num_columns:
            raise InputError(f"{self.source} has {'a header but ' if self.header else ''}no rows")

    @staticmethod
    def of(cells: pa.Table, source: str) -> "Table":
        """Return the table whose header is the names of these Arrow columns."""
        return Table(cells, Origin(source, cells.column_names))

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @property
    def source(self) -> str:
        return self.origin.source

    @property
    def header(self) -> list[str] | None:
        return self.origin.header

    @property
    def width(self) -> int:
        """The number of the file's own columns, which the user may name by their indices."""
        return int(self.cells.num_columns) if self.own_width is None else self.own_width

    @cached_property
    def used(self) -> list[int]:
        """The columns that hold data."""
        unused = {*self.blank, *self.row_names}
        return [j for j in range(self.cells.num_columns) if j not in unused]

    @cached_property
    def declared_categories(self) -> set[int]:
        """The columns of which the file itself says that they hold named categories."""
        coded = {j: kind for j, kind in enumerate(self.cells.schema.types) if isinstance(kind, pa.DictionaryType)}
        return {j for j, kind in coded.items() if kind.value_type in (pa.string(), pa.large_string())}

    def name(self, column: int) -> str:
        return self.header[column] if self.header else ""

    def distinct(self, column: int) -> tuple[list[str], Index]:
        """Return a column's different values, as a text file would have them, and each row's position among those."""
        array = self.cells.column(column)
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_nested(array.type) or isinstance(array.type, pa.BaseExtensionType):
            array = pa.chunked_array([pa.array(map(_as_text, array.to_pylist()), pa.string())])
        elif pa.types.is_null(array.type):
            array = array.cast(pa.string())
        values = pc.unique(array)
        rows = pc.index_in(array, values).to_numpy().astype(np.int64)
        texts = map(_as_text, values.to_pylist())
        position: dict[str, int] = {}
        merged = [position.setdefault(text if self.is_verbatim else text.strip(), len(position)) for text in texts]
        return list(position), rows if len(position) == len(merged) else np.array(merged, np.int64)[rows]

    def texts(self, column: int) -> Texts:
        """Return a column as a text file would have it. A missing value is empty."""
        values, rows = self.distinct(column)
        return objects(values)[rows]

    def only(self, kept: NDArray[np.bool_]) -> "Table":
        """Return the table of the rows where `kept` is true. They keep their places."""
        numbers = np.arange(1, len(self) + 1) if self.origin.numbers is None else self.origin.numbers
        joined = {j: (other, k, rows[kept]) for j, (other, k, rows) in self.origin.joined.items()}
        origin = replace(self.origin, numbers=numbers[kept], joined=joined)
        return replace(self, cells=self.cells.filter(pa.array(kept)), origin=origin)

    def has(self, name: str) -> bool:
        """Return whether a column has this name, whatever its letter case, spaces and underscores."""
        return plain(name) in self._positions

    def find(self, column: int | str, key: str) -> int:
        """Return the position of a column that the data key `key` gives by its name or by its index."""
        where = self.origin.top
        if isinstance(column, int):
            if not -self.width <= column < self.width:
                raise InputError(f"{where}: '{key}' is column {column}, but the columns run from 0 to {self.width - 1}")
            return column % self.width
        if self.header is None:
            raise InputError(
                f"{where}: '{key}' names the column {shown(column)}, but no header was found; "
                "give an index from 0, or set 'header: true'"
            )
        alike = self._positions.get(plain(column), [])
        found = [j for j in alike if self.header[j] == column] or alike
        if not found:
            raise InputError(f"{where}: no column {shown(column)} ({key}); {suggest(column, self.header)}")
        if len(found) > 1 and found[1] < self.width:
            problem = f"columns {found[0] + 1} and {found[1] + 1} are both called {shown(column)}"
            raise InputError(f"{where}: {problem}; rename one, or give its index from 0")
        return found[0]

    def key_of(self, column: int) -> int | str:
        """Return how a sweep file would give this column: by its name if that is its alone, or else by its index."""
        name = self.name(column)
        return name if name and len(self._positions[plain(name)]) == 1 else column

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for j, name in enumerate(self.header or ()):
            positions.setdefault(plain(name), []).append(j)
        return positions


def _as_text(value: Any) -> str:
    is_nan = value != value
    return "" if value is None or is_nan else str(value)
