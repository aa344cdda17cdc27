"""Make numbers of a table's categories and gaps, in the same way for the training file and for each file after it."""

import warnings
from collections.abc import Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.findings import DataWarning
from lspray.data.numerals import is_missing
from lspray.data.raw import whole_number
from lspray.data.reading import Coding
from lspray.errors import shown


def plan_coding(numbers: NDArray[Any], categories: Sequence[NDArray[Any]]) -> Coding:
    """Any of these rows may be held out by a split, so their gaps get no average, but the column's first value.

    The value matters little, as another feature marks the gap. A column that has no gap here has no such mark; gaps
    in later files get its median.
    """
    gaps, fill = [], []
    for j, column in enumerate(numbers.T):
        known = column[~np.isnan(column)]
        gaps += [j] * (len(known) < len(column))
        fill.append(float(np.median(known) if len(known) == len(column) else known[:1].sum()))
    return Coding(gaps, fill, [sorted(set(map(_category, set(texts)))) for texts in categories])


def coded(
    coding: Coding, numbers: NDArray[Any], categories: Sequence[NDArray[Any]], names: Sequence[str], source: str
) -> tuple[NDArray[Any], tuple[str, ...]]:
    """The numbers, a mark for each column with gaps, and a 0/1 column for each category; and their names.

    `names` are those of the columns of numbers, then of categories.
    """
    width, absent = numbers.shape[1], np.isnan(numbers)
    features = [*names[:width], *(f"{names[j]} is missing" for j in coding.gaps)]
    total = len(features) + sum(map(len, coding.categories))
    limits.check_dense(len(numbers), total, f"{source}, with a feature for each category,")
    rows = np.zeros((len(numbers), total), numbers.dtype)
    rows[:, :width] = np.where(absent, coding.fill, numbers)
    rows[:, width : len(features)] = absent[:, coding.gaps]
    for name, known, texts in zip(names[width:], coding.categories, categories, strict=True):
        codes = _codes(texts, known)
        rows[codes >= 0, len(features) + codes[codes >= 0]] = 1
        features += [f"{name}={category}" if category else f"{name} is missing" for category in known]
        if len(unseen := texts[codes < 0]):
            message = (
                f"{source}: {len(unseen):,} of the rows have a category of {shown(name)} that training never saw, "
                f"such as {shown(unseen[0])}; they get none of its features"
            )
            warnings.warn(message, DataWarning, stacklevel=2)
    return rows, tuple(features)


def _codes(texts: NDArray[Any], known: Sequence[str]) -> Index:
    position = {category: code for code, category in enumerate(known)}
    code_of = {text: position.get(_category(text), -1) for text in set(texts)}
    return np.fromiter(map(code_of.__getitem__, texts), np.int64, len(texts))


def _category(text: str) -> str:
    """One spelling for 3 and 3.0, for red, Red and red., and for every way to write a gap.

    "none" is an ordinary word, and the codes a and A differ.
    """
    if is_missing(text) and text.lower() not in ("none", "-"):
        return ""
    word = whole_number(text) or normalize("NFKC", text)
    return word.casefold().removesuffix(".") if len(word) > 2 or word.lower() == "no" else word
