"""What a saved model takes in place of a table: a list of paths, of texts, or of sentences' tokens."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from lspray.data.reading import FileLayout, Reading
from lspray.data.registry import FILE_KINDS
from lspray.errors import InputError


def as_table(X: Any, reading: Reading, structure: str) -> tuple[Any, dict[str, Any], Reading] | None:
    """Return a DataFrame, with the data keys and the reading that fit it, or None if `X` is no such list."""
    is_list = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    if not (is_list and len(X) and (reading.encoder or reading.files)):
        return None
    import pandas as pd

    reading = replace(reading, columns=None)  # the table that is made here has columns of its own
    X, keys = list(X), dict.fromkeys(("file", "text", "bag", "id", "structure", "format"))
    are_names = all(isinstance(x, str | Path) for x in X)
    if structure == "tagged":
        sentences = [x.split() if isinstance(x, str) else list(x) for x in X]
        if not all(isinstance(token, str) for sentence in sentences for token in sentence):
            return None
        if [] in sentences:
            raise InputError(f"sentence {sentences.index([])} of X has no tokens")
        rows = [(i, token) for i, sentence in enumerate(sentences) for token in sentence]
        keys |= {"text": "text", "bag": "bag", "structure": "tagged"}
        return pd.DataFrame(rows, columns=["bag", "text"]), keys, reading
    if not are_names:
        return None
    files = reading.files or FileLayout("texts")
    if files.kind == "texts" and not all(isinstance(x, Path) or _names_a_text_file(x) for x in X):
        return pd.DataFrame({"text": list(map(str, X))}), keys | {"text": "text"}, reading
    return pd.DataFrame({"file": list(map(str, X))}), keys | {"file": "file"}, replace(reading, files=files)


def _names_a_text_file(text: str) -> bool:
    return text.lower().endswith(FILE_KINDS["texts"].suffixes) and (len(text.split()) == 1 or os.path.isfile(text))  # noqa: PTH113 (any length)
