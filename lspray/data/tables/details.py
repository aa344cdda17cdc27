"""The columns that describe a whole example and are no features of its rows: its site, covariates and several folds."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Index
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, encode
from lspray.data.reading import Covariate
from lspray.data.tables import features, names
from lspray.data.tables.profile import Column, ColumnType, Partition, Profile
from lspray.data.tables.roles import Role, Roles
from lspray.errors import InputError, listed, shown

_UNKNOWN_SITE = "(unknown)"


def add_details(examples: RawData, profile: Profile, roles: Roles, bags: np.ndarray | None, request: Request) -> None:
    """Give the examples their sites, covariates and rounds of folds. `bags` names each row's bag, if there are bags."""
    wants_details = Role.SITE in roles or Role.COVARIATES in roles or len(roles[Role.FOLD]) > 1
    likely_sites = _likely_sites(profile, roles) if request.labelled and Role.SITE not in roles else []
    if Role.CATEGORICAL in roles and (Role.FILE in roles or Role.TEXT in roles):
        raise InputError(f"{examples.source}: beside files or texts, only covariates can be listed under 'categorical'")
    if not (wants_details or likely_sites):
        return
    owners = _owners(bags, len(profile.table))
    if request.labelled:
        if len(roles[Role.FOLD]) > 1:
            columns = profile.at(roles[Role.FOLD])
            examples.folds = np.column_stack([column.texts[_rows_of(column, owners)] for column in columns])
        one_each = [column for column in likely_sites if Partition(owners).fixes(column.partition)]
        for column in profile.at(roles[Role.SITE]) or one_each[:1]:
            sites = column.texts[_rows_of(column, owners)]
            examples.sites, examples.site_column = np.where(sites == "", _UNKNOWN_SITE, sites), str(column.key)
    if Role.COVARIATES in roles:
        _add_covariates(examples, profile, profile.at(roles[Role.COVARIATES]), owners, request)


def _likely_sites(profile: Profile, roles: Roles) -> list[Column]:
    """Return the columns whose names suggest sites, unless they are held out or predicted already."""
    busy = {*roles[Role.LABEL], *roles[Role.GROUP], *roles[Role.FOLD], *roles[Role.BAG]}
    named = [column for column in profile.columns if column.is_near_an_end and names.names_sites(column.name)]
    return [column for column in named if column.position not in busy and column.could_name]


def _owners(bags: np.ndarray | None, n_rows: int) -> Index:
    """Return each row's example. Bags are numbered in the order in which they first appear, as `gather` does."""
    if bags is None:
        return np.arange(n_rows)
    _, first, codes = np.unique(encode(bags)[0], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _rows_of(column: Column, owners: Index) -> Index:
    """Return, for each example, a row that has its value in this column. Its other rows may have gaps there."""
    codes = column.partition.codes
    rows = np.unique(owners, return_index=True)[1]
    filled = np.flatnonzero(codes >= 0)
    with_value, first = np.unique(owners[filled], return_index=True)
    rows[with_value] = filled[first]
    differing = filled[codes[filled] != codes[rows[owners[filled]]]]
    if len(differing):
        row, origin = differing[0], column.table.origin
        other = rows[owners[row]]
        raise InputError(
            f"{origin.cell(row, column.position)}: {column} describes the whole bag, but it is "
            f"{shown(column.texts[row])} here and {shown(column.texts[other])} at {origin.cell(other, column.position)}"
        )
    return rows


def _add_covariates(
    examples: RawData, profile: Profile, columns: list[Column], owners: Index, request: Request
) -> None:
    """Gaps stay NaN and categories become codes: each fit learns the rest from its own training examples."""
    layout = request.reading.covariates or tuple(_described(column, request) for column in columns)
    coded: list[NDArray[np.floating]] = []
    for column, covariate in zip(columns, layout, strict=True):
        if covariate.categories is None:
            values = features.number_columns(profile, [column.position], features.Gaps.KEPT, request.findings)[:, 0]
        else:
            values = features.category_codes(column, covariate.categories, request.findings)
        coded.append(values[_rows_of(column, owners)])
    examples.covariates = np.column_stack(coded).astype(np.float32)
    examples.reading = replace(examples.reading, covariates=layout)
    gaps = np.isnan(examples.covariates)
    if gaps.any():
        lacking = tuple(covariate.name for covariate, own in zip(layout, gaps.T, strict=True) if own.any())
        message = (
            f"{examples.source}: {gaps.any(axis=1).sum():,} of {len(gaps):,} examples have a gap in a covariate "
            f"({listed(lacking, 5)}). A missing number gets the median of the training examples; a missing category "
            "is one more category."
        )
        request.findings.append(Finding(FindingKind.COVARIATE_GAPS, Action.FILLED, message, lacking, key="covariates"))


def _described(column: Column, request: Request) -> Covariate:
    if not column.count:
        raise InputError(f"{column.table.origin.cell(0, column.position)}: this covariate has no values")
    if not column.is_numeric and column.type is not ColumnType.CATEGORY:
        raise InputError(
            f"{column.table.origin.cell(0, column.position)}: a covariate holds numbers or categories, and this "
            f"column is of the type '{column.type}'"
        )
    declared = {column.table.find(name, Role.CATEGORICAL) for name in request.spec.categorical}
    is_number = column.is_numeric and column.position not in declared
    return Covariate(str(column.key), None if is_number else tuple(features.categories_of(column)))
