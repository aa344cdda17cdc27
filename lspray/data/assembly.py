"""Turn what a reader found into a `Dataset`: code the labels, groups, sites and folds, and check the splits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from lspray.data.dataset import Dataset, Index, Label
from lspray.data.duplicates import find_originals, with_copies
from lspray.data.labels import code_labels, task_of
from lspray.data.own_splits import coded_rounds, refuse_divided_groups
from lspray.data.precision import from_origins
from lspray.data.raw import RawData, Request, encode
from lspray.data.sites import with_checked_sites
from lspray.data.sources import DiskSource, Source

_FEW_PLACES = 100_000


def assemble(examples: RawData, request: Request) -> Dataset:
    """Return the examples as a `Dataset`. Their rows must be finished features, and any labels must all be known."""
    labels, classes = code_labels(examples, request)
    groups, group_names = _coded(examples.groups)
    sites, site_names = _coded(examples.sites)
    folds, fold_names = _folds(examples, request)
    return Dataset(
        structure=examples.structure,
        rows=_rows(examples),
        offsets=examples.offsets,
        labels=labels,
        classes=classes,
        names=None if examples.names is None else tuple(map(str, examples.names.tolist())),
        feature_names=examples.feature_names,
        categories=examples.categories,
        task=task_of(examples, request.spec),
        has_positive=bool(classes) and request.spec.positive is not None,
        groups=groups,
        group_names=group_names,
        folds=folds,
        fold_names=fold_names or None,
        is_test=examples.is_test,
        sites=sites,
        site_names=site_names,
        covariates=examples.covariates,
        edges=examples.edges,
        edge_offsets=examples.edge_offsets,
        edge_features=examples.edge_features,
        source=examples.source,
        places=_places(examples),
        encoding=examples.encoding,
        reading=examples.reading,
        locations=examples.locations,
        files=examples.files,
        whole=examples.whole,
    )


def originals_as_read(examples: RawData) -> Index | None:
    """Find the copies among examples whose rows are about to get noise, which would hide them."""
    return find_originals(Dataset(examples.structure, examples.rows, examples.offsets, None, ()))


def made_safe_to_split(data: Dataset, originals: Index | None, site_column: str | None, request: Request) -> Dataset:
    """Refuse given splits that divide a group, keep copies together, and look for a site that tells the label."""
    spec = request.spec
    if spec.group is False:
        data = replace(data, groups=None, group_names=())
    refuse_divided_groups(data, spec)
    data, of_copies = with_copies(data, originals, keep_together=spec.group is not False)
    data, of_sites = with_checked_sites(data, site_column, is_given=spec.site is not None)
    request.findings.extend(of_copies + of_sites)
    return data


def _rows(examples: RawData) -> Source:
    if isinstance(examples.rows, DiskSource):
        return examples.rows.loaded_if_small()
    if sparse.issparse(examples.rows):
        return examples.rows
    return from_origins(examples.rows, examples.reading.origins)


def _coded(values: np.ndarray | None) -> tuple[Index | None, tuple[Label, ...]]:
    return (None, ()) if values is None else encode(values)


def _folds(examples: RawData, request: Request) -> tuple[Index | None, tuple[Label, ...]]:
    if examples.folds is not None and examples.folds.ndim == 2:
        return coded_rounds(examples.folds, examples.source, request), ()
    return _coded(examples.folds)


def _places(examples: RawData) -> Sequence[str] | None:
    """A few places are put into words at once, which lets go of the file's text. A table's places hold no text."""
    places = examples.places
    is_few = len(examples) <= _FEW_PLACES and examples.reading.columns is None
    if places is not None and (is_few or isinstance(places, np.ndarray)):
        return tuple(places)
    return places
