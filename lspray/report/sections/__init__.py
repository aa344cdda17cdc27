"""The sections that the page has for each condition, in their order.

A new section is a file here, with a function from a `View` to a `Section` (or None where it has nothing to show), and
a line in `SECTIONS`. Its charts are also written to `figures/`. `convergence.py` is a short example.
"""

from collections.abc import Callable

from lspray.report.layout import Section
from lspray.report.sections import (
    convergence,
    differences,
    evidence,
    importance,
    losses,
    parameters,
    predictions,
    search,
    sites,
    survival,
)
from lspray.report.view import View

SECTIONS: list[Callable[[View], Section | None]] = [
    losses.section,
    differences.section,
    survival.section,
    sites.section,
    evidence.section,
    importance.section,
    predictions.curves_section,
    predictions.mistakes_section,
    parameters.section,
    search.section,
    convergence.section,
]
