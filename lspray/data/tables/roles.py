"""What each column of a table is for, as far as the user's keys and the usual names say."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from itertools import chain

from lspray.data.key_types import Column
from lspray.data.raw import Request
from lspray.data.spec import DataSpec
from lspray.data.tables.table import Table
from lspray.errors import InputError


class Role(StrEnum):
    """Each value but FEATURE is the data key that names such columns. Saved models hold these values."""

    LABEL = auto()
    EVENT = auto()  # beside the label, which is then the time
    BAG = auto()
    GROUP = auto()
    FOLD = auto()
    SITE = auto()
    COVARIATES = auto()
    ID = auto()
    ROW_ID = auto()
    TIME = auto()
    CHANNEL = auto()
    FILE = auto()
    TEXT = auto()
    IGNORE = auto()

    # These say how a column is a feature. Any other role takes it out of the features.
    CATEGORICAL = auto()
    KEEP = auto()
    FEATURE = auto()


FEATURE_ROLES = (Role.CATEGORICAL, Role.KEEP, Role.FEATURE)
# Columns that take a role by their name alone, unless the sweep file says otherwise.
USUAL_NAMES = {Role.LABEL: ("label", "class"), Role.BAG: ("bag", "bagid", "example")}


@dataclass(frozen=True)
class Roles:
    """The positions of the columns that have each role. A column may have several, such as bag and group."""

    columns: Mapping[Role, tuple[int, ...]] = field(default_factory=dict)

    def __getitem__(self, role: Role) -> tuple[int, ...]:
        return self.columns.get(role, ())

    def __contains__(self, role: Role) -> bool:
        return bool(self[role])

    def adding(self, role: Role, positions: Iterable[int]) -> "Roles":
        """Return these roles, with `role` given to more columns."""
        together = tuple(dict.fromkeys((*self[role], *positions)))
        return Roles({**self.columns, role: together}) if together else self

    @property
    def taken(self) -> set[int]:
        """The columns whose role is not that of a feature."""
        return {j for role, positions in self.columns.items() if role not in FEATURE_ROLES for j in positions}

    @property
    def kept(self) -> set[int]:
        """The columns that the user named as features."""
        return {*self[Role.KEEP], *self[Role.CATEGORICAL]}

    def free(self, table: Table) -> list[int]:
        """Return the columns that would be features, as the roles stand."""
        taken = self.taken
        return [j for j in table.used if j not in taken]

    def open_to_guess(self, table: Table) -> list[int]:
        """Return the columns of which the user has said nothing, and that have no role yet."""
        kept = self.kept
        return [j for j in self.free(table) if j not in kept]


def named_columns(spec: DataSpec) -> dict[Role, tuple[Column, ...]]:
    """Return the columns that the data keys name, by role."""
    named = {}
    for role in Role:
        value = None if role is Role.FEATURE else getattr(spec, role)
        if role is Role.CATEGORICAL:  # a covariate may be categorical, and is still no feature
            value = tuple(column for column in spec.categorical if column not in spec.covariates)
        if value is not None and value is not False and value != ():
            named[role] = value if isinstance(value, tuple) else (value,)
    return named


def expected_names(request: Request) -> list[str]:
    """Return the names that a header may be expected to hold."""
    trained = request.reading.columns
    given = chain(*named_columns(request.spec).values(), *(trained.names.values() if trained else ()))
    features = (trained and trained.features) or request.feature_names or ()
    return [*(name for name in given if isinstance(name, str)), *features, *request.column_names]


def given_roles(table: Table, spec: DataSpec) -> Roles:
    """Return the roles that the keys give to the columns of a training table."""
    roles = Roles()
    for role, columns in named_columns(spec).items():
        roles = roles.adding(role, (table.find(column, role) for column in columns))
    return roles


def with_usual(table: Table, roles: Roles, role: Role) -> Roles:
    """Give `role` to the column that has its usual name, if no column has the role yet."""
    if role in roles:
        return roles
    barred = roles.taken if role is Role.LABEL else {*roles[Role.LABEL], *roles[Role.IGNORE], *roles[Role.ID]}
    found = [table.find(name, role) for name in USUAL_NAMES[role] if table.has(name)]
    return roles.adding(role, [j for j in found if j not in barred][:1])


def check_roles(table: Table, roles: Roles) -> None:
    """Refuse roles that contradict one another, or that leave a training table without a label."""
    where = table.origin.top
    if Role.LABEL not in roles:
        raise InputError(
            f"{where}: which column is the label? Set 'label' to its name or its index from 0, "
            "or set 'format' if this is not a plain table"
        )
    for role, positions in roles.columns.items():
        shared = set(positions).intersection(roles[Role.LABEL])
        if shared and role is not Role.LABEL:
            raise InputError(f"{where}, column {min(shared) + 1}: 'label' and '{role}' are the same column")
    for role in Role.CATEGORICAL, Role.KEEP:
        no_features = set(roles[role]) & (roles.taken - {*roles[Role.GROUP], *roles[Role.SITE]})
        if no_features:
            raise InputError(
                f"{where}, column {min(no_features) + 1}: it is listed under '{role}', but is not a feature"
            )
    if Role.TIME in roles and Role.BAG not in roles:
        raise InputError(f"{where}: 'time' orders the rows of each sequence, so it needs 'bag'")
    if Role.CHANNEL in roles and Role.TIME not in roles:
        raise InputError(f"{where}: 'channel' puts the rows of one time side by side, so it needs 'bag' and 'time'")
