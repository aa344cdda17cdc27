"""The standard indicator features of a token and its neighbours, as a CSR matrix."""

import re
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Index
from lspray.data.indicators import indicators

FAMILIES = ("word", "affixes", "shape", "context")
_BLOCK = 1 << 14  # tokens


def token_features(
    tokens: Sequence[str], columns: dict[int, list[str]], offsets: Index, families: Sequence[str]
) -> tuple[sparse.csr_matrix, tuple[str, ...]]:
    """A row per token, and the features' names. `columns` are the file's others, such as parts of speech."""
    lines: dict[tuple[str, ...], int] = {}
    codes = [lines.setdefault(line, len(lines)) for line in zip(tokens, *columns.values(), strict=True)]
    return coded_token_features(list(lines), np.array(codes, np.int32), list(columns), offsets, families)


def coded_token_features(
    lines: Sequence[tuple[str, ...]], codes: NDArray[Any], columns: list[int], offsets: Index, families: Sequence[str]
) -> tuple[sparse.csr_matrix, tuple[str, ...]]:
    """The same, where token j and its cells in `columns` are `lines[codes[j]]`. Features come in order of first use.

    A token's features are those of its *sights*: its own line and its neighbours'. Each is worked out once.
    """
    shifts = (0, -1, 1) if "context" in families else (0,)
    vocabulary: dict[str, int] = {}
    features = array("i")
    starts, sizes = np.zeros((2, (len(lines) + 1) * len(shifts)), np.int32)
    seen = np.zeros(len(starts), bool)
    total = 0
    for sights in _sights(codes, offsets, shifts, len(lines)):
        for sight in dict.fromkeys(sights[~seen[sights]].tolist()):
            line, shift = divmod(sight, len(shifts))
            names = _names(lines[line] if line < len(lines) else None, shifts[shift], columns, families)
            starts[sight] = start = len(features)
            features.extend([vocabulary.setdefault(name, len(vocabulary)) for name in names])
            sizes[sight] = len(features) - start
        seen[sights] = True
        total += int(sizes[sights].sum())
    feature_names, known = tuple(vocabulary), np.frombuffer(features, np.intc)
    del vocabulary

    indices = np.empty(total, np.int32)
    pointers = np.zeros(len(codes) + 1, np.int32 if total < 2**31 else np.int64)
    row = 0
    for sights in _sights(codes, offsets, shifts, len(lines)):
        counts = sizes[sights]
        ends = np.cumsum(counts)
        found = known[np.arange(ends[-1]) + np.repeat(starts[sights] - (ends - counts), counts)]
        own = np.r_[0, ends[len(shifts) - 1 :: len(shifts)]]
        block = sparse.csr_matrix((np.ones(len(found), bool), found, own), (len(own) - 1, len(feature_names)))
        block.sort_indices()
        indices[pointers[row] : pointers[row] + len(found)] = block.indices
        pointers[row : row + len(own)] = pointers[row] + own
        row += len(own) - 1
    return indicators(indices, pointers, len(feature_names)), feature_names


def _sights(codes: NDArray[Any], offsets: Index, shifts: tuple[int, ...], beyond: int) -> Iterator[Index]:
    """For a block of tokens, each one's line·len(shifts) + k, where line is the one `shifts[k]` away, or `beyond`."""
    for start in range(0, len(codes), _BLOCK):
        own = np.arange(start, min(start + _BLOCK, len(codes)))[:, None]
        sentence, near = np.searchsorted(offsets, own, "right"), own + shifts
        inside = (offsets[sentence - 1] <= near) & (near < offsets[sentence])
        yield (np.where(inside, codes.take(near, mode="clip"), beyond) * len(shifts) + np.arange(len(shifts))).ravel()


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
