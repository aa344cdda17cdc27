"""Tables in Weka's ARFF format, dense or sparse, read by liac-arff."""

import re

import arff
import numpy as np
import pyarrow as pa

from lspray.data import limits
from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.tables.table import Origin, Table
from lspray.errors import InputError

_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?P<name>'.*?'|".*?"|\S+)\s+(?P<type>.*?)\s*""")
# The library has no dates, and it would cut the fractions off an "integer", which to Weka is any number.
_READ_AS = {"date": "string", "integer": "numeric", "real": "numeric", "numeric": "numeric"}


def is_arff(file: File, _: Request) -> bool:
    return bool(file.sample) and file.sample[0].lower().startswith("@relation")


def read_arff(file: File, _: Request) -> Table:
    """Return the table. Its nominal attributes are declared categories."""
    lines, data_lines, n_attributes = [], [], 0
    for number, line in enumerate(file.lines(), 1):
        if attribute := _ATTRIBUTE.fullmatch(line):
            kind = re.split(r"\W", attribute["type"].lower())[0]
            if kind == "relational":
                raise InputError(f"{file.at(number)}: relational attributes are not read; give each candidate a row")
            line = f"@attribute {attribute['name']} {_READ_AS.get(kind) or _quoted(attribute['type'])}"
            n_attributes += 1
        elif line.strip() and line.lstrip()[0] not in "%@":
            data_lines.append(number)
            line = line if line.lstrip().startswith("{") else _quoted(line)
        lines.append(line)
    limits.check_dense(len(data_lines), n_attributes, file.name)
    try:
        content = arff.load(lines)
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"{file.name} is not a readable ARFF file: {error}") from None
    columns = []
    for j, (_name, kind) in enumerate(content["attributes"]):
        column = pa.array([row[j] for row in content["data"]], pa.float64() if kind == "NUMERIC" else pa.string())
        columns.append(column.dictionary_encode() if isinstance(kind, list) else column)
    header = [name for name, _kind in content["attributes"]]
    return Table(pa.table(columns, header), Origin(file.name, header, "line", np.array(data_lines, np.int64)))


def _quoted(values: str) -> str:
    """Return a list of values with quotes around those that have spaces. Some programs leave them out."""
    if "," not in values or re.search("['\"%]", values):
        return values
    return re.sub(r"[^,{}\s]+( +[^,{}\s]+)+", r"'\g<0>'", values)
