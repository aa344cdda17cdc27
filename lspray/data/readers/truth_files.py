"""The files that `truth` may name, as columns of text: a table, or a folder of PASCAL VOC annotations."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from lspray.data.raw import Request, plain
from lspray.data.readers import formats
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
    table = formats.read_table(file, Request(layout, column_names=tuple(names)))
    rows = list(map(list, zip(*map(table.texts, range(table.width)), strict=True)))
    header = table.header or [str(j) for j in range(table.width)]
    return TruthTable(file.name, header[: table.width], rows, table.origin.row, table.usual_decimal)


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
