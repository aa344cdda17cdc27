"""Notice when the site that an example comes from nearly gives its label away.

A model can then score well by recognising the site, from its scanner or its stain, and fail at any new one.
"""

import re
from dataclasses import replace

import numpy as np

from lspray.data.dataset import Dataset, Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.task import Task

_TELLING = 1 / 3  # of the error of always giving one answer; a site that leaves less gives the label away
_FEWEST = 20  # examples
_TCGA = re.compile(r"TCGA-([0-9A-Z]{2})-[0-9A-Z]{4}")  # a barcode's second part is the tissue source site


def with_checked_sites(data: Dataset, column: str | None, is_given: bool) -> tuple[Dataset, list[Finding]]:
    """Return the data and any finding. `column` holds `data.sites`, which are dropped unless the user gave them."""
    sites, origin = data.sites, f"The column '{column}'"
    if not is_given:
        data = replace(data, sites=None, site_names=())
    if sites is None:
        sites, column, origin = _tcga_sites(data), None, "The site in each TCGA barcode (its second part)"
    if sites is None or (how_well := _how_well_sites_tell(data, sites)) is None:
        return data, []
    if is_given:
        advice = "Quote the estimate for a new site, and not the usual one."
    else:
        advice = f"For an estimate with whole sites held out, set 'site: {column or 'COLUMN'}'."
    message = (
        f"{origin} nearly gives the label away: {how_well}. A model can do well by recognising the "
        f"{len(np.unique(sites)):,} sites, and fail at a new one. {advice}"
    )
    columns = (column,) if column else ()
    return data, [Finding(FindingKind.SITE_GIVES_LABEL_AWAY, Action.KEPT, message, columns, key="site")]


def _tcga_sites(data: Dataset) -> Index | None:
    """Return the sites in the barcodes that name the examples or their groups, if all are named so."""
    if data.names and _TCGA.search(data.names[0]):
        names = list(data.names)
    elif data.groups is not None and _TCGA.search(str(data.group_names[0])):
        names = [str(data.group_names[group]) for group in data.groups]
    else:
        return None
    codes = [match[1] for name in names if (match := _TCGA.search(name))]
    return np.unique(codes, return_inverse=True)[1] if len(codes) == len(names) else None


def _how_well_sites_tell(data: Dataset, sites: Index) -> str | None:
    """Predict each label from the other examples of its site. Return how well that goes, if it goes too well."""
    if data.labels is None or len(data) < _FEWEST:
        return None
    labels, others = data.labels, np.bincount(sites)[sites] - 1
    if data.task is Task.NUMBERS:
        guesses = np.where(others, (np.bincount(sites, labels)[sites] - labels) / np.maximum(others, 1), labels.mean())
        left = np.mean((labels - guesses) ** 2) / labels.var()
        return f"it alone explains {1 - left:.0%} of the variance" if left < _TELLING else None
    if data.task is not Task.CLASSES:
        return None
    n_classes = len(data.classes)
    counts = np.bincount(sites * n_classes + labels, minlength=(sites.max() + 1) * n_classes).reshape(-1, n_classes)
    runner_up = np.sort(counts, axis=1)[:, -2]
    is_right = counts[sites, labels] - 1 > runner_up[sites]
    accuracy, commonest = is_right.mean(), np.bincount(labels).max() / len(labels)
    if 1 - accuracy >= _TELLING * (1 - commonest):
        return None
    return f"it alone gets {accuracy:.0%} of the labels right, where the commonest class gets {commonest:.0%}"
