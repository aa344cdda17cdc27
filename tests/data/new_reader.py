"""A whole new format of tables: JSON, with an object on each line."""

from pyarrow import json

from lspray.data.tables.table import Table


def read_jsonl(file, request):
    with file.opened_as("JSON Lines") as stream:
        return Table.of(json.read_json(stream), file.name)
