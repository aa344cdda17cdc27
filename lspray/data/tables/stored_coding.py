"""Read a table for a model that lspray 0.1 saved, whose `Coding` says how gaps and categories became numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.findings import Finding
from lspray.data.reading import Coding
from lspray.data.tables.features import category_codes
from lspray.data.tables.profile import Column


def filled_and_expanded(
    coding: Coding, numbers: NDArray[Any], categorical: Sequence[Column], findings: list[Finding]
) -> NDArray[Any]:
    """Return the numbers with their gaps filled, a mark for each column that had gaps, and a 0/1 column a category."""
    width = numbers.shape[1] + len(coding.gaps) + sum(map(len, coding.categories))
    limits.check_dense(len(numbers), width, "the table, with a feature for each category,")
    is_gap = np.isnan(numbers)
    parts = [np.where(is_gap, coding.fill, numbers), is_gap[:, coding.gaps]]
    for column, known in zip(categorical, coding.categories, strict=True):
        parts.append(category_codes(column, known, findings)[:, None] == np.arange(len(known)))
    return np.hstack(parts, dtype=np.float64)
