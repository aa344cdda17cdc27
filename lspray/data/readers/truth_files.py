"""The files that `truth` may name, as columns of text: a table, or a folder of PASCAL VOC annotations."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lspray.data.raw import plain
from lspray.data.readers.delimited import Sheet
from lspray.data.readers.files import File
from lspray.data.readers.voc import read_annotation
from lspray.data.spec import Column, DataSpec
from lspray.errors import InputError, shown, suggest

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class TruthTable(NamedTuple):
    """`where(i)` names the place of row i. `usual` is the decimal mark to take where cells allow both."""

    name: str
    header: list[str]
    rows: list[list[str]]
    where: Callable[[int], str]
    usual: str = "."

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that there is."""
        own = [plain(name) for name in self.header]
        return next((own.index(plain(name)) for name in names if plain(name) in own), None)

    def need(self, column: Column) -> int:
        found = self.find([column]) if isinstance(column, str) else column
        if found is None or not -len(self.header) <= found < len(self.header):
            raise InputError(f"{self.name}: no column {shown(column)}; {suggest(str(column), self.header)}")
        return found % len(self.header)

    def cells(self, column: int) -> list[str]:
        return [row[column].strip() for row in self.rows]


def read_table(file: File, layout: DataSpec, names: Iterable[str]) -> TruthTable:
    """`names` give the header away. A table with none has its columns' numbers for names."""
    if file.is_folder:
        return _read_voc(file)
    if file.starts_with(b"PAR1"):
        import pyarrow.parquet

        with file.opened_as("Parquet") as stream:
            columns = pyarrow.parquet.read_table(stream).to_pydict()
        rows = [["" if cell is None else str(cell) for cell in row] for row in zip(*columns.values(), strict=True)]
        return TruthTable(file.name, list(columns), rows, lambda i: f"{file.name}, row {i + 1}")
    sheet = Sheet(file, layout, names)
    lines, rows = map(list, zip(*sheet.records(), strict=True))
    header = sheet.header or [str(j) for j in range(sheet.width)]
    return TruthTable(file.name, header, rows, lambda i: file.at(lines[i]), "," if sheet.delimiter == ";" else ".")


def _read_voc(folder: File) -> TruthTable:
    """A person counts under each action too."""
    rows, places = [], []
    for file in (child for child in folder.children() if child.suffix == ".xml"):
        for i, thing in enumerate(read_annotation(file)):
            for label in (thing.name, *thing.actions) if thing.box else ():
                rows.append([file.stem, label, *map(str, thing.box or ())])
                places.append(f"{file.name}, object {i + 1}")
    if not rows:
        raise InputError(f"{folder.name} is a folder with no PASCAL VOC annotations; name a table, or a folder of .xml")
    return TruthTable(folder.name, ["example", "label", *_CORNERS], rows, places.__getitem__)
