"""The standard indicator features of a token and its neighbours, as a CSR matrix."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from lspray.data.dataset import Index

FAMILIES = ("word", "affixes", "shape", "context")


def token_features(
    tokens: Sequence[str], columns: dict[int, list[str]], offsets: Index, families: Sequence[str]
) -> tuple[sparse.csr_matrix, tuple[str, ...]]:
    """A row per token, and the features' names. `columns` are the file's others, such as parts of speech."""
    vocabulary: dict[str, int] = {}

    def codes(names: Iterator[str]) -> list[int]:
        return [vocabulary.setdefault(name, len(vocabulary)) for name in names]

    # A token's features depend only on its line, and most lines occur many times.
    lines = list(zip(tokens, *columns.values(), strict=True))
    known: dict[tuple[int, tuple[str, ...] | None], list[int]] = {}
    shifts = (0, -1, 1) if "context" in families else (0,)
    rows = []
    for start, end in zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True):
        for position in range(start, end):
            row = []
            for shift in shifts:
                line = lines[position + shift] if start <= position + shift < end else None
                if (shift, line) not in known:
                    known[shift, line] = codes(_names(line, shift, list(columns), families))
                row += known[shift, line]
            rows.append(row)
    indices = np.fromiter(chain.from_iterable(rows), np.int32)
    pointers = np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_matrix((np.ones(len(indices), np.float32), indices, pointers), (len(rows), len(vocabulary)))
    return matrix.sorted_indices(), tuple(vocabulary)


def is_token_feature(name: str) -> bool:
    return bool(re.match(r"([-+]1:)?(word|shape|prefix|edge|column\d+)=", name))


def _names(line: tuple[str, ...] | None, shift: int, columns: list[int], families: Sequence[str]) -> Iterator[str]:
    """What the line `shift` places away says about a token; None is beyond the sentence."""
    prefix = f"{shift:+}:" if shift else ""
    if line is None:
        yield f"{prefix}edge=1"
        return
    word = line[0].lower()
    if "word" in families or shift:
        yield f"{prefix}word={word}"
    if "shape" in families:
        yield f"{prefix}shape={_shape(line[0])}"
    if "affixes" in families and not shift:
        for size in range(2, min(len(word), 4) + 1):
            yield f"prefix={word[:size]}"
            yield f"suffix={word[-size:]}"
    for column, value in zip(columns, line[1:], strict=True):
        yield f"{prefix}column{column}={value}"


def _shape(token: str) -> str:
    """McDonald's → XxXx'x, and 1984 → d."""
    kinds = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in token)
    return re.sub(r"(.)\1+", r"\1", kinds)
