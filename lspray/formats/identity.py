"""What is hashed of a record. Users' ledgers are keyed by these forms, so a new field must leave them as they are."""

from collections.abc import Collection, Mapping
from typing import Any


def by_name(values: Mapping[str, Any], defaults: Mapping[str, Any], always: Collection[str]) -> dict[str, Any]:
    """Return the values named in `always`, which the first release had, and any others that are not the default."""
    return {name: value for name, value in values.items() if name in always or value != defaults[name]}


def by_position(record: Any, always: int) -> list[Any]:
    """Return the first `always` fields of a named tuple and then, by name, any others that are not the default."""
    later = by_name(dict(zip(record._fields[always:], record[always:], strict=True)), record._field_defaults, ())
    return [*record[:always], later] if later else [*record[:always]]
