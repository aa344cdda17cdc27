"""Find the array that plays a role, and give its values in the form that the role needs."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lspray.data.dataset import Index
from lspray.data.precision import narrowed
from lspray.data.raw import Request, plain
from lspray.errors import InputError, suggest

_ALIASES = {
    "X": ("X", "x", "features"),
    "label": ("y", "Y", "labels", "label"),
    "bag": ("bag", "bags", "bag_ids"),
    "group": ("group", "groups"),
    "fold": ("fold", "folds"),
}
# Tried next, whatever the letter case and underscores.
_SPELLINGS = {
    "X": "x|features?|fea|instances|data",
    "label": "y|labels?|gnd|targets?|baglabels?|nlab",
    "bag": "bag(s|ids?|idx|index|names?)?|milbag",
    "group": "group(s|ids?|idx)?",
    "fold": "fold(s|ids?|idx)?",
    "lengths": "(seq(uence)?)?(lens|lengths?)|bagsizes?",
    "offsets": "offsets",
    "mask": "(attention)?masks?",
}
# The names of arrays that say which examples belong together: first those of people, then those of their parts.
_TOGETHER = tuple(
    re.compile(f"({words})(s|ids?|idx|index|names?)?")
    for words in (
        "subject|patient|participant|person|user|speaker",
        "session|slide|molecule|video|recording|doc|document|seq|sequence|sentence|q|query",
    )
)
# The data key that can name each role's array.
_KEYS = {"label": "label", "bag": "bag", "group": "group", "fold": "fold", "site": "site", "names": "id"}


class Unreadable(NamedTuple):
    """In place of an array that could not be read. That is an error only if the array is needed."""

    why: str


class Arrays:
    """The arrays whose names end in `suffix`."""

    def __init__(self, stored: Mapping[str, Any], suffix: str, request: Request, source: str) -> None:
        self.stored, self.suffix, self.request, self.source = stored, suffix, request, source

    def name(self, role: str) -> str | None:
        """The stored name of the array that plays `role`, if there is one."""
        chosen = self._chosen(role)
        if not self.request.labelled and role in ("label", "group", "fold", "site"):
            return None
        if role == "group" and self.request.spec.group is False:
            return None
        if isinstance(chosen, str) and chosen + self.suffix in self.stored:
            return chosen + self.suffix
        if chosen is not None and self.request.labelled:
            advice = suggest(f"{chosen}{self.suffix}", self.stored)
            raise InputError(f"{self.source} has no array '{chosen}{self.suffix}', for '{role}'; {advice}")
        usual = (key + self.suffix for key in _ALIASES.get(role, (role,)))
        return next((key for key in usual if key in self.stored), None) or self._spelt_otherwise(role)

    def _chosen(self, role: str) -> Any:
        return self.request.spec.column(_KEYS[role]) if role in _KEYS else None

    def _spelt_otherwise(self, role: str) -> str | None:
        if role not in _SPELLINGS:
            return None
        part, taken = plain(self.suffix), set(map(self._chosen, _KEYS))
        pattern = re.compile(f"({_SPELLINGS[role]}){part}|{part}({_SPELLINGS[role]})")
        found = (key for key in self.stored if key.removesuffix(self.suffix) not in taken)
        return next((key for key in found if pattern.fullmatch(plain(key))), None)

    def is_certain(self, role: str) -> bool:
        """Whether the role's array was named by the user, or has one of the documented names."""
        exact = _ALIASES.get(role, (role,))
        return self._chosen(role) is not None or any(key + self.suffix in self.stored for key in exact)

    def error(self, role: str, problem: str) -> InputError:
        return InputError(f"{self.source}, array '{self.name(role)}': {problem}")

    def array(self, role: str) -> Any:
        array = self.stored[self.name(role) or role]
        if isinstance(array, Unreadable):
            raise self.error(role, array.why)
        return array

    def shape(self, role: str) -> tuple[int, ...]:
        return np.shape(self.array(role)) if self.name(role) else ()

    def has(self, role: str, *counts: int) -> bool:
        """Whether the role's array can be read, and has one of these numbers of values."""
        array = self.stored.get(self.name(role) or "")
        return array is not None and not isinstance(array, Unreadable) and math.prod(np.shape(array)) in counts

    def real(self, role: str) -> Any:
        """Numbers of any type, dense or CSR."""
        array = self.array(role)
        array = sparse.csr_matrix(array) if sparse.issparse(array) else np.asarray(array)
        if array.dtype.kind not in "biuf":
            raise self.error(role, f"it holds {array.dtype}, not real numbers")
        return array

    def numbers(self, role: str) -> Any:
        """Finite float32, dense or CSR."""
        array = self.real(role)
        self.check_finite(role, array)
        return array.astype(np.float32)

    def features(self, rows: Any) -> Any:
        """Finite rows of X, narrowed as far as they can be."""
        if sparse.issparse(rows):
            return rows.astype(np.float32)
        return narrowed(rows, keep=bool(self.request.reading.origins))

    def check_finite(self, role: str, array: Any, kept: NDArray[np.bool_] | None = None) -> None:
        """`kept` marks the rows that are not padding."""
        entries = array.data if sparse.issparse(array) else array
        with np.errstate(over="ignore"):
            wrong = ~np.isfinite(entries.astype(np.float32, copy=False))
        if kept is not None:
            wrong[~kept] = False
        if wrong.any():
            index = np.argwhere(wrong)[0]
            if sparse.issparse(array):
                index = np.transpose(sparse.coo_matrix(array).coords)[index[0]]
            raise self.error(role, f"the value at {index.tolist()} is not finite, or is too large")

    def values(self, role: str, *counts: int, kept: NDArray[np.bool_] | None = None) -> NDArray[Any] | None:
        """Labels or ids, as many as one of `counts` if any is given. Of an array shaped like `kept`, only those."""
        if self.name(role) is None:
            return None
        array = self.array(role)
        array = np.atleast_1d(array.toarray() if sparse.issparse(array) else array)
        if kept is not None and array.shape == kept.shape:
            array = array[kept]
        if array.dtype.kind == "S":
            array = np.char.decode(array, errors="replace")
        if array.dtype.kind == "f":
            array = self._whole(role, array)
        if counts and (array.size not in counts or array.size not in array.shape):
            expected = " or ".join(map(str, dict.fromkeys(counts)))
            raise self.error(role, f"its shape is {array.shape}, but {expected} values are needed")
        return array.ravel() if counts else array

    def _whole(self, role: str, array: NDArray[Any]) -> NDArray[Any]:
        """As integers, but for the targets of a regression."""
        if role == "label" and array.size in array.shape and np.isnan(array).any():
            # These examples have no label, and are left out later.
            written, is_known = np.full(array.shape, "", object), ~np.isnan(array)
            written[is_known] = self._whole(role, array[is_known]).tolist()
            return written
        task = (self.request.spec.task or self.request.spec.label_type) if role == "label" else None
        if task and np.isfinite(array).all() and (task == "regression" or np.any(array != np.round(array))):
            return array
        if len(faulty := np.argwhere(~(np.abs(array, dtype=float) < 2**53) | (array != np.round(array)))):
            index = faulty[0]
            value = array[tuple(index)]
            problem = f"{value} at {index.tolist()} is not a whole number"
            if role == "label" and np.isfinite(value):
                problem += "; to predict a number, set 'task: regression'"
            raise self.error(role, problem)
        return array.astype(np.int64)

    def integers(self, role: str, vector: bool = False) -> Index | None:
        """A `vector` may be stored as one row or column, as MATLAB's all are."""
        array = self.values(role)
        if array is None:
            return None
        if array.dtype.kind not in "iu":
            raise self.error(role, f"it holds {array.dtype}, not integers")
        return (array.ravel() if vector and array.size in array.shape else array).astype(np.int64)

    def offsets(self, role: str, total: int, least: int = 1) -> Index | None:
        offsets = self.integers(role, vector=True)
        if offsets is None:
            return None
        spans = offsets.ndim == 1 and len(offsets) > 1 and (offsets[0], offsets[-1]) in ((0, total), (1, total + 1))
        if not spans or np.diff(offsets).min() < least:
            raise self.error(role, f"it must start at 0, {'rise' if least else 'never fall'}, and end at {total}")
        return offsets - offsets[0]


def names_of_ids(arrays: Arrays) -> list[str]:
    """Return the names, without the part's suffix, of the unused arrays that seem to say who belongs together."""
    used = {arrays.name(role) for role in (*_ALIASES, "names")}
    unused = [
        key.removesuffix(arrays.suffix) for key in arrays.stored if key not in used and key.endswith(arrays.suffix)
    ]
    return [name for pattern in _TOGETHER for name in unused if pattern.fullmatch(plain(name))]
