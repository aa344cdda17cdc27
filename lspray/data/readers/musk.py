"""UCI's layout of the Musk data: molecule, conformation, features, class."""

from dataclasses import replace
from itertools import chain

from lspray.data.numerals import is_number, is_word
from lspray.data.raw import RawData, Request
from lspray.data.readers.delimited import read_csv, rough_rows
from lspray.data.readers.files import File, most
from lspray.data.tables.examples import table_examples
from lspray.data.tables.roles import named_columns


def is_musk(file: File, request: Request) -> bool:
    spec, rows = request.spec, rough_rows(file)
    if isinstance(spec.label, str) or spec.label in (0, 1) or 0 in spec.ignore:
        return False
    alike = most(len(cells) > 3 and is_word(cells[0]) and is_word(cells[1]) and is_number(cells[2]) for cells in rows)
    return alike and (file.suffix == ".data" or "MUSK-" in rows[0][0])


def read_musk(file: File, request: Request) -> RawData:
    """Read a table with `bag: 0`, `ignore: [1]` and `label: -1`, but for the keys that are given."""
    spec = request.spec
    keys: dict[str, object] = {key: j for key, j in {"label": -1, "bag": 0}.items() if getattr(spec, key) is None}
    if 1 not in chain(*named_columns(spec).values()):
        keys["ignore"] = (*spec.ignore, 1)
    request = replace(request, spec=spec.model_copy(update=keys))
    return table_examples(read_csv(file, request), request)
