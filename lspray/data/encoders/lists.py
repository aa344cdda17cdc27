"""What a saved model takes in place of a table: a list of paths, of texts, or of sentences' tokens."""

import os
from pathlib import Path
from typing import Any

from lspray.data.registry import FILE_KINDS
from lspray.errors import InputError


def as_table(X: Any, settled: dict[str, Any], structure: str) -> tuple[Any, dict[str, Any]] | None:
    """A DataFrame, and the data keys that read it; None if `X` is no such list."""
    is_list = isinstance(X, list | tuple) or getattr(X, "ndim", 0) == 1
    if not (is_list and len(X) and {"encoder", "files"} & set(settled)):
        return None
    import pandas as pd

    X, keys = list(X), dict.fromkeys(("file", "text", "bag", "id", "structure", "format"))
    are_names = all(isinstance(x, str | Path) for x in X)
    if structure == "tagged":
        sentences = [x.split() if isinstance(x, str) else list(x) for x in X]
        if not all(isinstance(token, str) for sentence in sentences for token in sentence):
            return None
        for i in (i for i, sentence in enumerate(sentences) if not sentence):
            raise InputError(f"sentence {i} of X has no tokens")
        rows = [(i, token) for i, sentence in enumerate(sentences) for token in sentence]
        return pd.DataFrame(rows, columns=["bag", "text"]), keys | {"text": "text", "bag": "bag", "structure": "tagged"}
    if not are_names:
        return None
    kind = settled.get("files", {}).get("kind", "texts")
    if kind == "texts" and not all(isinstance(x, Path) or _names_a_text_file(x) for x in X):
        return pd.DataFrame({"text": list(map(str, X))}), keys | {"text": "text"}
    as_files = {"file": "file", "settled": settled | {"files": settled.get("files") or {"kind": kind}}}
    return pd.DataFrame({"file": list(map(str, X))}), keys | as_files


def _names_a_text_file(text: str) -> bool:
    return text.lower().endswith(FILE_KINDS["texts"].suffixes) and (len(text.split()) == 1 or os.path.isfile(text))  # noqa: PTH113 (any length)
