"""Give the columns of a test file, or of a file to be predicted, the roles that they had in training.

Nothing is guessed anew. Columns are found by name if both tables have a header, and otherwise by their places.
"""

from collections.abc import Sequence
from itertools import chain, combinations

from lspray.data.key_types import Column
from lspray.data.raw import Request
from lspray.data.reading import ColumnLayout
from lspray.data.tables.roles import FEATURE_ROLES, USUAL_NAMES, Role, Roles, named_columns, with_usual
from lspray.data.tables.table import Table
from lspray.errors import InputError, listed, shown

# Without these, a row cannot be put into its example.
_STRUCTURAL = (Role.BAG, Role.TIME, Role.CHANNEL, Role.FILE, Role.TEXT)
# The order in which columns are taken to be absent from a file that has fewer than the training file had.
_OPTIONAL = (Role.LABEL, Role.EVENT, Role.GROUP, Role.FOLD, Role.SITE, Role.IGNORE, Role.ID, Role.ROW_ID)


def layout_of(table: Table, roles: Roles) -> ColumnLayout:
    """Return the record of a training table's roles, from which `later_roles` finds them again."""
    features = roles[Role.FEATURE]
    place = {j: k for k, j in enumerate(table.used)}
    others = {str(role): positions for role, positions in roles.columns.items() if role not in FEATURE_ROLES}
    kept, categorical = roles.kept, set(roles[Role.CATEGORICAL])
    return ColumnLayout(
        names={role: [table.name(j) for j in positions] for role, positions in others.items()} if table.header else {},
        places={role: [place[j] for j in js if j in place and j not in kept] for role, js in others.items()},
        count=len(features),
        categorical=[k for k, j in enumerate(features) if j in categorical],
        features=[table.name(j) for j in features] if table.header and features else None,
    )


def later_roles(table: Table, request: Request) -> Roles:
    """Return the roles of a later file's columns. A model that was not trained on a table has no layout to go by."""
    layout = request.reading.columns
    features = (layout and layout.features) or request.feature_names
    if table.header and (features or (layout and layout.names)):
        roles = _by_name(table, request, features)
    else:
        roles = _by_place(table, request)
    if layout is None:
        return roles
    if len(roles[Role.FEATURE]) != layout.count:
        raise InputError(
            f"{table.origin.top}: it has {len(roles[Role.FEATURE])} features, but the training data has {layout.count}"
        )
    return roles.adding(Role.CATEGORICAL, [roles[Role.FEATURE][k] for k in layout.categorical])


def roles_beside_features(table: Table, request: Request, features: Sequence[int] = ()) -> Roles:
    """Return the roles, other than the features, that are found by their names in training or by the data keys."""
    layout, given = request.reading.columns, named_columns(request.spec)
    wanted: dict[Role, Sequence[Column]] = {role: given[role] for role in given if role not in FEATURE_ROLES}
    if layout and table.header:
        wanted |= {Role(role): names for role, names in layout.names.items() if all(names) or role == Role.IGNORE}
    elif layout:
        wanted = {
            Role(role): [table.used[k] for k in places if k < len(table.used)] for role, places in layout.places.items()
        } | wanted
    roles, lacking = Roles(), []
    for role, columns in wanted.items():
        present = [table.find(name, role) for name in columns if isinstance(name, str) and name and table.has(name)]
        if len(present) == len(columns) or role is Role.IGNORE:
            roles = roles.adding(role, present)
        elif role is Role.COVARIATES and table.header and all(isinstance(name, str) for name in columns):
            absent = listed([shown(name) for name in columns if not table.has(str(name))])
            raise InputError(
                f"{table.origin.top}: the covariates {absent} are not among its columns; add them, or bring them from "
                "another table with 'join'"
            )
        elif _is_needed(role, request) or (request.labelled and not table.header):
            lacking.append(role)
    if layout is None and Role.FILE not in given and Role.TEXT not in given:
        for role in USUAL_NAMES:
            roles = roles if role in lacking else with_usual(table, roles, role)
    for role in lacking:
        roles = roles.adding(role, _by_index(table, request, role, wanted[role], roles.adding(Role.FEATURE, features)))
    return roles


def _is_needed(role: Role, request: Request) -> bool:
    if role is Role.GROUP:  # one that was only found by default may be absent
        return request.labelled and Role.GROUP in named_columns(request.spec)
    if role in (Role.LABEL, Role.EVENT, Role.SITE):
        return request.labelled
    return role in (*_STRUCTURAL, Role.COVARIATES)


def _by_name(table: Table, request: Request, names: Sequence[str] | None) -> Roles:
    if names is None:
        roles = roles_beside_features(table, request)
        return roles.adding(Role.FEATURE, roles.free(table))
    for name in names:
        if request.labelled and not table.has(name):
            raise InputError(f"{table.source} lacks the feature {shown(name)} of the training data; add that column")
    features = [table.find(name, "feature") for name in names]
    return roles_beside_features(table, request, features).adding(Role.FEATURE, features)


def _by_index(table: Table, request: Request, role: Role, wanted: Sequence[Column], roles: Roles) -> list[int]:
    """Find a role whose columns have other names than in training. That is allowed if the keys gave their indices."""
    given = named_columns(request.spec).get(role, wanted)
    if Role.FEATURE in roles and all(isinstance(column, int) for column in given):
        spare = sorted(set(roles.free(table)) - set(roles[Role.FEATURE]))
        if len(spare) == len(given):
            return spare
    found = [table.find(column, role) for column in given]
    if set(found) & set(roles[Role.FEATURE]):
        raise InputError(f"{table.origin.top}: no column {shown(wanted[0])}, which the training data has as its {role}")
    return found


def _by_place(table: Table, request: Request) -> Roles:
    """Find the training file's order of columns again, although some of them may have been cut out."""
    layout, roles = request.reading.columns, Roles()
    if layout:
        n_features, places = layout.count, {Role(role): js for role, js in layout.places.items() if js}
    else:
        n_features = request.n_features or 0
        roles, places = _from_keys(table, request, n_features)
    columns = roles.free(table)
    all_places = range(n_features + len(set(chain(*places.values()))))
    optional = [role for role in _OPTIONAL if role in places and not _is_needed(role, request)]
    for absent in chain.from_iterable(combinations(optional, count) for count in range(len(optional) + 1)):
        present = {role: js for role, js in places.items() if role not in absent}
        cut = set(chain(*places.values())).difference(*present.values())
        remaining = [k for k in all_places if k not in cut]
        if len(remaining) == len(columns):
            column_at = dict(zip(remaining, columns, strict=True))
            for role, js in present.items():
                roles = roles.adding(role, [column_at[k] for k in js])
            return roles.adding(Role.FEATURE, roles.free(table))
    raise InputError(
        f"{table.origin.top}: its {table.width} columns do not fit the model, which takes {n_features} features; "
        f"lay the file out like the training data{'' if request.labelled else ', with or without the label'}"
    )


def _from_keys(table: Table, request: Request, n_features: int) -> tuple[Roles, dict[Role, list[int]]]:
    """Return the roles that the data keys give by name, and the places of those that they give by index."""
    roles, indices = Roles(), dict[Role, list[int]]()
    for role, columns in named_columns(request.spec).items():
        for column in () if role in FEATURE_ROLES else columns:
            if isinstance(column, int):
                indices.setdefault(role, []).append(column)
            elif role in _STRUCTURAL or table.has(column):
                roles = roles.adding(role, [table.find(column, role)])
    for role in USUAL_NAMES:
        roles = roles if role in indices else with_usual(table, roles, role)
    width = n_features + len(set(chain(*indices.values())))
    return roles, {role: [j % width for j in js] for role, js in indices.items()}
