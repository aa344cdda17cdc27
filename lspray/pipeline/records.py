"""Rows that are given as dictionaries, for a saved model to read as a table."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lspray.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def is_records(X: object) -> bool:
    """Say whether `X` is a dictionary, or a list of them."""
    if isinstance(X, list | tuple):
        return bool(X) and all(isinstance(row, Mapping) for row in X)
    return isinstance(X, Mapping)


def frame_of(X: Any) -> "pd.DataFrame":
    """Return the table of one row as {column: value}, of {column: values}, or of a list of rows."""
    import pandas as pd

    if not isinstance(X, Mapping):
        return pd.DataFrame(list(X))
    if not any(map(pd.api.types.is_list_like, X.values())):
        return pd.DataFrame([X])
    try:
        return pd.DataFrame(X)
    except ValueError as error:
        raise InputError(f"each column of X needs a value for every row: {error}") from None
