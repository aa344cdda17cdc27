"""Turn the rows of a table into examples, with the labels, bags, groups and folds that its columns give them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import Numbers, is_missing
from lspray.data.precision import narrowed
from lspray.data.raw import RawData, Request, encode, gather, objects
from lspray.data.tables import channels, features
from lspray.data.tables.dates import read_times
from lspray.data.tables.defaults import with_group, without_giveaways
from lspray.data.tables.details import add_details
from lspray.data.tables.later import later_roles, layout_of, roles_beside_features
from lspray.data.tables.outcomes import outcome_labels
from lspray.data.tables.profile import ColumnType, Profile
from lspray.data.tables.roles import Role, Roles, check_roles, given_roles, with_usual
from lspray.data.tables.stored_coding import filled_and_expanded
from lspray.data.tables.table import Origin, Table, Texts
from lspray.errors import InputError, shown

_IN_PREDICTION = (Role.BAG, Role.TIME, Role.ID, Role.ROW_ID)
_IN_TRAINING = (*_IN_PREDICTION, Role.LABEL, Role.GROUP, Role.FOLD)


def table_examples(table: Table, request: Request) -> RawData:
    """Return the examples of a table whose columns are their features."""
    profile = Profile.of(table, request.spec.decimal, request.reading.decimal)
    if request.labelled and request.reading.columns is None:
        roles = _with_features(profile, training_roles(profile, request))
        layout = layout_of(table, roles)
        if Role.CATEGORICAL in roles or request.spec.missing:
            categorical = profile.at(roles[Role.FEATURE][k] for k in layout.categorical)
            layout = replace(layout, categories=[features.categories_of(column) for column in categorical])
    else:
        roles = later_roles(table, request)
        layout = request.reading.columns or layout_of(table, roles)

    coded = set(roles[Role.CATEGORICAL])
    numeric = [j for j in roles[Role.FEATURE] if j not in coded]
    categorical = profile.at(roles[Role.FEATURE][k] for k in layout.categorical)
    gaps = features.Gaps.KEPT if request.spec.missing else features.Gaps.REFUSED_WITH_ADVICE
    dates = numeric if request.spec.keep else ()  # in training, any others have been refused
    rows = features.number_columns(profile, numeric, gaps, request.findings, dates)
    feature_names = tuple(map(table.name, [*numeric, *(c.position for c in categorical)])) if table.header else None
    categories = None
    if request.reading.coding:
        rows = filled_and_expanded(request.reading.coding, rows, categorical, request.findings)
    elif layout.categories is not None:
        pairs = zip(categorical, layout.categories, strict=True)
        codes = [features.category_codes(column, known, request.findings) for column, known in pairs]
        rows = np.column_stack([rows, *codes]) if codes else rows
        categories = (*[None] * len(numeric), *map(tuple, layout.categories))
    if request.reading.columns:
        feature_names = None  # they are in the training file's order already

    if Role.CHANNEL in roles:
        wide = channels.side_by_side(profile, roles, rows, layout.channels, feature_names, bool(request.spec.missing))
        profile = Profile.of(table.only(wide.is_first), profile.decimal.mark)
        rows, feature_names, layout = wide.rows, wide.feature_names, replace(layout, channels=wide.channels)
        categories = categories and categories * len(wide.channels)

    examples = _examples_of_rows(narrowed(rows, keep=bool(request.reading.origins)), profile, roles, request)
    examples.feature_names, examples.categories = feature_names, categories
    examples.reading = replace(examples.reading, columns=layout, decimal=_shown_mark(profile))
    return examples


def listed_examples(table: Table, request: Request, role: Role) -> tuple[RawData, Texts]:
    """Return the examples of a table whose FILE or TEXT column gives their features, and the cells of that column.

    Each row of the examples holds its own position among those cells.
    """
    profile = Profile.of(table, request.spec.decimal, request.reading.decimal)
    if request.labelled and request.reading.columns is None:
        roles = training_roles(profile, request)
    else:
        roles = roles_beside_features(table, request)
    examples = _examples_of_rows(np.arange(len(table))[:, None], profile, roles, request)
    examples.reading = replace(
        examples.reading, columns=request.reading.columns or layout_of(table, roles), decimal=_shown_mark(profile)
    )
    return examples, _filled(profile, role, roles[role][0])


def training_roles(profile: Profile, request: Request) -> Roles:
    """Return the roles that the keys, the usual names and the safe defaults give to a training table's columns."""
    table = profile.table
    roles = with_usual(table, given_roles(table, request.spec), Role.LABEL)
    if Role.FILE not in roles and Role.TEXT not in roles:
        roles = with_usual(table, roles, Role.BAG)
    check_roles(table, roles)
    roles = with_group(profile, roles, request.spec, request.findings)
    return without_giveaways(profile, roles, request.findings)


def joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Return several columns as one, such as "ann/3". A slash within a value is escaped, so that rows stay apart."""
    if len(parts) == 1:
        return parts[0]
    texts = [
        objects(str(value).replace("\\", "\\\\").replace("/", "\\/") for value in distinct)[codes]
        for codes, distinct in map(encode, parts)
    ]
    return objects(map("/".join, zip(*texts, strict=True)))


def _shown_mark(profile: Profile) -> str | None:
    return profile.decimal.mark if profile.decimal.is_shown else None


def _with_features(profile: Profile, roles: Roles) -> Roles:
    """Every column that is left is a feature. Text is categorical if the file declares it so, or `keep` names it."""
    table = profile.table
    positions = sorted({*roles.free(table), *roles.kept})
    if not positions:
        raise InputError(f"{table.origin.top}: no column is left as a feature; is the delimiter right?")
    first_of: dict[str, int] = {}
    for j in positions if table.header else ():
        name = table.name(j)
        if not name:
            raise InputError(
                f"{table.origin.top}, column {j + 1}: it has no name; name it, or leave it out with 'ignore: [{j}]'"
            )
        if first_of.setdefault(name, j) != j:
            raise InputError(
                f"{table.origin.top}: columns {first_of[name] + 1} and {j + 1} are both called {shown(name)}; "
                "rename one"
            )
    words = [column for column in profile.at(positions) if not column.is_numeric]
    kept = [column for column in words if column.position in roles.kept and column.type is not ColumnType.DATE]
    declared = [column.position for column in words if column.is_declared_category or column in kept]
    roles = roles.adding(Role.CATEGORICAL, declared)
    for column in words:
        if column.position not in roles.kept and column.type is ColumnType.DATE:
            raise InputError(
                f"{table.origin.cell(0, column.position)}: the column holds dates, and features must be numbers; "
                f"set ignore: [{column.key!r}], or keep: [{column.key!r}] to count them in days"
            )
    return roles.adding(Role.FEATURE, positions)


def _examples_of_rows(rows: NDArray[Any], profile: Profile, roles: Roles, request: Request) -> RawData:
    table, spec = profile.table, request.spec
    present = [role for role in (_IN_TRAINING if request.labelled else _IN_PREDICTION) if role in roles]
    has_label_sets = isinstance(spec.label, tuple) and len(spec.label) > 1
    if has_label_sets and Role.BAG in roles and request.labelled:
        raise InputError(f"{table.source}: with several label columns each row is an example, so there can be no bag")
    values: dict[str, NDArray[Any]] = {}
    for role in present:
        is_several_folds = role is Role.FOLD and len(roles[role]) > 1  # `add_details` reads those
        if role not in (Role.LABEL, Role.GROUP) and not is_several_folds:
            values[role] = joined([_filled(profile, role, j) for j in roles[role]])
    if Role.TIME in values:
        where = partial(table.origin.cell, column=roles[Role.TIME][0])
        values[Role.TIME] = read_times(values[Role.TIME], Numbers(_shown_mark(profile), dtype=np.float64), where)
    if Role.LABEL in present:
        values[Role.LABEL] = _labels(profile, roles, values.get(Role.BAG), request)
    trained = request.reading.columns
    if Role.GROUP in present or (request.labelled and trained and Role.GROUP in trained.places):
        values[Role.GROUP] = _groups(profile, roles, values.get(Role.BAG), request.findings)
    if Role.BAG in values:
        _check_bags(profile, roles)
    first_columns = {str(role): roles[role][0] for role in present}
    examples = gather(rows, values, spec.structure, table.source, partial(_place, table.origin, first_columns))
    add_details(examples, profile, roles, values.get(Role.BAG), request)
    if examples.names is None:
        examples.names = _row_names(profile)
    if has_label_sets:
        examples.structure = "multilabel"
        if request.labelled:
            examples.labels = np.column_stack([column.texts for column in profile.at(roles[Role.LABEL])])
    return examples


def _place(origin: Origin, columns: dict[str, int], row: int, role: str) -> str:
    return origin.cell(row, columns[role])


def _filled(profile: Profile, role: Role, position: int) -> Texts:
    texts = profile.columns[position].texts
    empty = np.flatnonzero(texts == "")
    if len(empty):
        where = profile.table.origin.cell(empty[0], position)
        raise InputError(f"{where}: the {role} is empty; fill it in or remove its row")
    return texts


def _check_bags(profile: Profile, roles: Roles) -> None:
    """Rows whose bag is unknown, written as #N/A or the like, would be joined into one example."""
    for column in profile.at(roles[Role.BAG]):
        texts, rows = profile.table.distinct(column.position)
        for code, text in enumerate(texts):
            if is_missing(text) and text.lower() not in ("na", "none"):  # those two may be names
                where = profile.table.origin.cell(int(np.argmax(rows == code)), column.position)
                raise InputError(f"{where}: the bag is missing ({shown(text)}); fill it in or remove its row")


def _from_own_bag(is_empty: NDArray[np.bool_], bags: NDArray[Any] | None) -> NDArray[np.int64]:
    """Return the row from which each row takes a value: itself or, if it has none, one of its bag that has."""
    rows = np.arange(len(is_empty))
    if bags is None or not is_empty.any():
        return rows
    codes = encode(bags)[0]
    donor = np.full(codes.max() + 1, -1)
    donor[codes[~is_empty]] = rows[~is_empty]
    return np.where(is_empty & (donor[codes] >= 0), donor[codes], rows)


def _labels(profile: Profile, roles: Roles, bags: NDArray[Any] | None, request: Request) -> NDArray[Any]:
    """Return the labels as written, or as numbers if all are. A bag needs its label on one of its rows only."""
    column = profile.columns[roles[Role.LABEL][0]]
    rows = np.arange(len(profile.table))
    if request.spec.survival:
        outcomes = outcome_labels(profile, roles, request.spec.survival, request.findings)
        return outcomes[_from_own_bag(outcomes == "", bags)]
    if bags is not None and request.spec.structure != "tagged":
        rows = _from_own_bag(np.isin(column.texts, ["", "?", "#N/A"]), bags)
    if request.spec.task == "regression" and column.numbers is not None:
        profile.decimal.check(profile.table, [column.position])
        if not np.isnan(column.values[rows]).any() and column.values.dtype == np.float64:
            return column.values[rows]
    return column.texts if bags is None else column.texts[rows]


def _groups(profile: Profile, roles: Roles, bags: NDArray[Any] | None, findings: list[Finding]) -> Texts:
    """Return each row's group. An example whose group is not known is a group of its own."""
    table, columns = profile.table, profile.at(roles[Role.GROUP])
    is_empty = np.ones(len(table), bool)
    groups = objects([""] * len(table))
    if columns:
        is_empty = np.any([column.texts == "" for column in columns], axis=0)
        rows = _from_own_bag(is_empty, bags)
        groups, is_empty = joined([column.texts for column in columns])[rows], is_empty[rows]
    if not is_empty.any():
        return groups
    unknown = np.flatnonzero(is_empty)
    if not is_empty.all():  # spelt alike, 3 and 3.0 stay one group beside the names that are added
        codes, distinct = encode(groups[~is_empty])
        groups[~is_empty] = objects(map(str, distinct))[codes]
    groups[unknown] = objects(f"{table.source}: {row if bags is None else bags[row]}" for row in unknown)
    if columns:
        message = (
            f"{table.origin.cell(unknown[0], columns[0].position)}: the group is empty in {len(unknown):,} "
            f"of the rows. Each such example is a group of its own."
        )
        keys = tuple(str(column.key) for column in columns)
        findings.append(Finding(FindingKind.REPEATED_SUBJECT, Action.READ_AS, message, keys, key="group"))
    return groups


def _row_names(profile: Profile) -> Texts | None:
    """Return the names that pandas or R gave to the rows, if they tell the rows apart and do not merely count them."""
    columns = profile.at(profile.table.row_names)
    columns = [column for column in columns if not (column.is_numeric and column.name in ("", "Unnamed: 0"))]
    if not columns:
        return None
    row_names = joined([column.texts for column in columns])
    return row_names if len(set(row_names)) == len(row_names) else None
