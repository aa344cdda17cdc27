"""The types of value that data keys take, each with the short forms in which a sweep file may write it."""

from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictInt


def as_list(value: object) -> list[object] | tuple[object, ...]:
    """Let one value stand for a list of it, and null for an empty list."""
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def as_text(value: object) -> object:
    """Turn back into text what YAML read as a boolean or a float, and what a Python caller gave as a Path."""
    return str(value) if isinstance(value, Path | bool | float) else value


Column = StrictInt | str  # a name, or an index from 0; a negative index counts from the end
Count = Annotated[StrictInt, Field(ge=1)]
Values = Annotated[tuple[StrictInt | str, ...], BeforeValidator(as_list)]
Labels = Annotated[tuple[Annotated[StrictInt | str, BeforeValidator(as_text)], ...], BeforeValidator(as_list)]
Location = Annotated[Annotated[str, Field(min_length=1)] | None, BeforeValidator(as_text)]
