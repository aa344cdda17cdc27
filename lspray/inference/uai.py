"""The UAI text format: MARKOV and BAYES models, and their evidence files."""

import math
import re
from decimal import Decimal
from itertools import islice
from os import PathLike
from pathlib import Path

import numpy as np

from lspray.errors import InputError
from lspray.inference.factors import Scores
from lspray.inference.graph import FactorGraph
from lspray.support.compression import decompressed, open_by_content
from lspray.support.text import encoding_of

MAX_BYTES = 2**28  # once unzipped
MAX_ENTRIES = 50_000_000  # the states of all variables and the entries of all tables
MAX_ORDER = 64  # NumPy's limit on axes


def _text(path: Path) -> str:
    try:
        stored = open_by_content(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    with stored:
        try:
            content = decompressed(stored).read(MAX_BYTES + 1)
        except Exception as error:  # each compression's library has errors of its own
            raise InputError(f"{path} is truncated or damaged: {error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is too large: it holds over {MAX_BYTES:,} bytes of text")
    encoding = encoding_of(content)
    if encoding is None:
        raise InputError(f"{path} is not text")
    return content.decode(encoding, "replace").removeprefix("\ufeff")


class _Words:
    """A file's words, taken in order. `#` starts a comment."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.text = re.sub(r"#[^\r\n]*", "", _text(self.path))
        self.words = self.text.split()
        self.taken = 0

    def error(self, message: str, back: int = 1) -> InputError:
        """An error at the word `back` places before the next."""
        word = next(islice(re.finditer(r"\S+", self.text), self.taken - back, None))
        return InputError(f"{self.path}, line {len(self.text[: word.end()].splitlines())}: {message}")

    def take(self, count: int, what: str) -> list[str]:
        if self.taken + count > len(self.words):
            raise InputError(f"{self.path} is truncated: it ends before the end of {what}")
        self.taken += count
        return self.words[self.taken - count : self.taken]

    def integer(self, what: str, low: int, high: int) -> int:
        (word,) = self.take(1, what)
        if not (word.isascii() and word.isdigit() and len(word) < 100 and low <= int(word) <= high):
            allowed = f"{low:,}" if low == high else f"a whole number from {low:,} to {high:,}"
            raise self.error(f"{what} must be {allowed}; got {word[:40]!r}")
        return int(word)

    def logs(self, count: int, what: str) -> Scores:
        words = self.take(count, what)
        logs = np.fromiter(map(_log, words), np.float64, count)
        for k in np.flatnonzero(np.isnan(logs))[:1]:
            raise self.error(f"{what} needs finite numbers, 0 or more; got {words[k][:40]!r}", count - k)
        return logs

    def finish(self, what: str) -> None:
        if self.taken < len(self.words):
            raise self.error(f"{self.words[self.taken][:40]!r} follows the end of {what}", 0)


def _log(word: str) -> float:
    """The log of a number, even one beyond the range of a float; NaN for anything else."""
    try:
        value = float(word)
        if 1e-300 < value < math.inf:
            return math.log(value)
        exact = Decimal(word)
        return float(exact.ln()) if exact.is_finite() else math.nan
    except (ValueError, ArithmeticError):
        return math.nan


def _model(words: _Words) -> FactorGraph:
    if not words.words:
        raise InputError(f"{words.path} is empty")
    (kind,) = words.take(1, "the header")
    if kind.upper() not in ("MARKOV", "BAYES"):
        raise words.error(f"a UAI model starts with MARKOV or BAYES; got {kind[:40]!r}")
    n = words.integer("the number of variables", 1, MAX_ENTRIES)
    states = [words.integer(f"the number of states of variable {i}", 1, MAX_ENTRIES) for i in range(n)]
    scopes, entries = [], sum(states)
    for f in range(words.integer("the number of factors", 0, MAX_ENTRIES)):
        order = words.integer(f"the size of the scope of factor {f}", 0, MAX_ORDER)
        scopes.append([words.integer(f"a variable of factor {f}", 0, n - 1) for _ in range(order)])
        if len(set(scopes[-1])) < order:
            raise words.error(f"factor {f} has a variable twice in its scope {scopes[-1]}")
        entries += math.prod(states[i] for i in scopes[-1])
    if entries > MAX_ENTRIES:
        raise InputError(f"{words.path} is too large: its states and tables come to over {MAX_ENTRIES:,} entries")
    tables = []
    for f, scope in enumerate(scopes):
        shape = [states[i] for i in scope]
        size = words.integer(f"the size of the table of factor {f}", math.prod(shape), math.prod(shape))
        tables.append(words.logs(size, f"the table of factor {f}").reshape(shape))
    words.finish("the last table")
    return FactorGraph(states, zip(scopes, tables, strict=True))


def _evidence(words: _Words, states: list[int]) -> dict[int, int]:
    # A count and its pairs are an odd number of words. The older form puts the number of samples before them.
    if len(words.words) % 2 == 0 and words.words[:1] == ["1"]:
        words.take(1, "the number of samples")
    evidence: dict[int, int] = {}
    for _ in range(words.integer("the number of observed variables", 0, len(states))):
        i = words.integer("an observed variable", 0, len(states) - 1)
        state = words.integer(f"the state of variable {i}", 0, states[i] - 1)
        if evidence.setdefault(i, state) != state:
            raise words.error(f"variable {i} is observed in two states, {evidence[i]} and {state}")
    words.finish("the evidence, which must be one sample")
    return evidence


def read_uai(path: str | PathLike[str], evidence: str | PathLike[str] | None = None) -> FactorGraph:
    """Read a model, gzipped or not. A labelling's score is the natural log of the product of the factors.

    `evidence` is a file of observed variables, which are held at their states.
    """
    graph = _model(_Words(path))
    return graph if evidence is None else graph.given(_evidence(_Words(evidence), graph.states.tolist()))
