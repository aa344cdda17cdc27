"""The roles that columns get in every command, unless the keys say otherwise, so that no score is flattered.

Rows of one person stay on one side of every split. Identifiers, descriptions of splits and copies of the label are no
features. Each such choice is a finding, which names the key that undoes it.
"""

from collections.abc import Sequence

import numpy as np

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import plain
from lspray.data.spec import PART_NAMES, DataSpec
from lspray.data.tables import names
from lspray.data.tables.outcomes import outcome_copies
from lspray.data.tables.profile import Column, ColumnType, Partition, Profile
from lspray.data.tables.roles import Role, Roles
from lspray.errors import listed

_FEWEST_GROUPS = 5  # a column with fewer values is a category, unless its name says that it holds people


def with_group(profile: Profile, roles: Roles, spec: DataSpec, findings: list[Finding]) -> Roles:
    """Return `roles` with the column that says which examples belong together, if there is one and none is given.

    People come before other units, and of those the column with the fewest, and so the largest, groups.
    """
    if Role.GROUP in roles or spec.group is False:
        return roles
    table = profile.table
    free = profile.at(roles.open_to_guess(table))
    candidates = unit_columns(profile, roles, free)
    # A column that is no feature, or that the user wants as one, may still say whose each row is.
    busy = roles.taken - {*roles[Role.IGNORE], *roles[Role.ID]}
    others = [column for column in profile.columns if column.position not in busy]
    people = [column for column in others if names.names_people(column.name) and column.could_name]
    ids = [column for column in others if column.position in (*table.row_names[:1], *roles[Role.ID])]
    examples = profile.partition(roles[Role.BAG])

    def holds_several_examples(column: Column) -> bool:
        if examples is not None and not examples.fixes(column.partition):
            return False
        if spec.test_path and column in people:
            return True  # a person with one example here may have another in the test file
        return (
            column.partition.has_repeats
            if examples is None
            else column.count < examples.crossed(column.partition).count
        )

    candidates = list(filter(holds_several_examples, candidates + people + ids))
    enough = [column for column in candidates if column.count >= _FEWEST_GROUPS]
    few_people = [column for column in candidates if column in people and column.count > 1]
    if not enough and not few_people:
        return roles
    group = min(enough or few_people, key=lambda column: (column not in people, column.count))
    if group.partition.has_repeats:
        message = (
            f"{table.source}: examples that share a value of {group} stay on one side of every split "
            f"({group.count:,} groups). To split them freely, set 'group: false'."
        )
        findings.append(Finding(FindingKind.REPEATED_SUBJECT, Action.GROUPED, message, _keys([group]), key="group"))
    return roles.adding(Role.GROUP, [group.position])


def without_giveaways(profile: Profile, roles: Roles, findings: list[Finding]) -> Roles:
    """Return `roles` with identifiers, splits and copies of the label left out, but for those that the user keeps."""
    free = profile.at(roles.open_to_guess(profile.table))
    if Role.FILE in roles:
        return roles  # the files give the features and the ids
    if Role.TEXT in roles:
        return _with_id(profile, roles, [column for column in free if column.type is ColumnType.IDENTIFIER])
    splits = list(filter(describes_split, free))
    copies = _label_copies(profile, roles, free)
    copies += [column for column in outcome_copies(profile, roles, free) if column not in copies]
    others = [column for column in free if column not in splits and column not in copies]
    units, bag = unit_columns(profile, roles, others), profile.partition(roles[Role.BAG])
    identifiers = [column for column in others if column in units or _names_rows(column, bag)]
    for columns, kind, what in (
        (identifiers, FindingKind.IDENTIFIER, "names or serial numbers, not measurements"),
        (splits, FindingKind.SPLIT_COLUMN, "a split of the examples, which 'fold' would use"),
        (copies, FindingKind.GIVES_LABEL_AWAY, "the outcome" if Role.EVENT in roles else "the label in other words"),
    ):
        if columns:
            roles = _leaving_out(profile, roles, columns, kind, what, findings)
    return roles


def describes_split(column: Column) -> bool:
    """Return whether the column holds folds, or the words train, validation and test."""
    if holds_parts(column):
        return True
    if not (names.is_split_name(column.name) and column.could_name and 2 <= column.count <= 100):
        return False
    if names.is_fold_name(column.name) or not column.is_numeric:
        return True
    low, high = np.nanmin(column.values), np.nanmax(column.values)  # repeat1 may also be a measurement
    return bool(low in (0, 1) and high - low < column.count)


def holds_parts(column: Column) -> bool:
    """Return whether the column says of each row that it is for training, validation or testing."""
    if column.is_numeric or not 2 <= column.count <= 3:
        return False
    return all(map(PART_NAMES.fullmatch, column.texts[column.partition.first_rows]))


def unit_columns(profile: Profile, roles: Roles, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that seem to name something which has several rows, such as a patient or a molecule."""
    label = profile.columns[roles[Role.LABEL][0]] if len(roles[Role.LABEL]) == 1 else None
    return [column for column in columns if _names_units(column, label) and not describes_split(column)]


def nearly_fixes(units: Partition, labels: Partition) -> bool:
    """Return whether the rows of each unit have one label, but for so few rows that those must be mistyped."""
    divided = units.divided_by(labels)
    if divided == 0:
        return True
    pairs = units.crossed(labels)
    commonest = np.zeros(units.count, np.int64)
    np.maximum.at(commonest, units.codes[pairs.first_rows], pairs.sizes)
    strays = pairs.n_filled - commonest.sum()
    outside_largest_class = labels.n_filled - labels.sizes.max()
    return divided <= max(1, units.count // 100) and 5 * strays <= outside_largest_class


def _names_units(column: Column, label: Column | None) -> bool:
    is_named = names.is_id_name(column.name) or plain(column.name) in {"group", "groups", *names.SEQUENCES}
    if not (is_named or column.is_near_an_end) or not column.could_name:
        return False
    units = column.partition
    if units.count < _FEWEST_GROUPS or not units.has_repeats or column.type in (ColumnType.DATE, ColumnType.TEXT):
        return False
    if is_named:  # a few kinds of something are categories, even if they are called ids
        return units.count > 30 or units.is_in_runs or names.names_units(column.name)
    if units.n_filled < 1.5 * units.count or 2 * units.n_filled < len(units.codes) or units.count < 10:
        return False
    if column.is_numeric:
        values = column.values[units.codes >= 0]
        counts_up = values.min() in (0, 1) and np.ptp(values) < units.count
        if not units.is_in_runs or (names.TIMES | names.PERIODS).intersection(column.words):
            return False
        if counts_up:
            return True
        steps = np.diff(values)
        if not steps.min() < 0 < steps.max():
            return False  # the table is sorted by a measurement
    elif not units.is_in_runs and units.count < 20:
        return False
    return label is not None and nearly_fixes(units, label.partition)


def _names_rows(column: Column, bag: Partition | None) -> bool:
    if column.type in (ColumnType.IDENTIFIER, ColumnType.FILE):
        return True
    counts_within_bags = names.is_id_name(column.name) and column.is_whole
    return counts_within_bags and bag is not None and not bag.fixes(column.partition)


def _label_copies(profile: Profile, roles: Roles, free: list[Column]) -> list[Column]:
    """Return the columns that are named like the label, and have another value for each of its values."""
    if len(roles[Role.LABEL]) != 1:
        return []
    label = profile.columns[roles[Role.LABEL][0]]
    alike = {*names.LABELS, *label.words}
    named = [column for column in free if alike.intersection(column.words) and column.could_name]
    return [
        column
        for column in named
        if 2 <= column.count <= len(profile.table) // 2
        and nearly_fixes(column.partition, label.partition)
        and nearly_fixes(label.partition, column.partition)
    ]


def _leaving_out(
    profile: Profile, roles: Roles, columns: list[Column], kind: FindingKind, what: str, findings: list[Finding]
) -> Roles:
    """Leave the columns out, unless no feature would remain."""
    table = profile.table
    start = f"{table.source}: {listed(columns, 8)} {'seem' if len(columns) > 1 else 'seems'} to hold {what}"
    if len(columns) == len(roles.free(table)):
        message = f"{start}, but there is no other feature to learn from."
        findings.append(Finding(kind, Action.KEPT, message, _keys(columns), key="ignore"))
        return roles
    keep = listed([repr(column.key) for column in columns], 8)
    verb = "are" if len(columns) > 1 else "is"
    message = f"{start}, and {verb} left out of the features; to undo that, set keep: [{keep}]."
    findings.append(Finding(kind, Action.LEFT_OUT, message, _keys(columns), key="keep"))
    if kind is FindingKind.IDENTIFIER:
        roles = _with_id(profile, roles, columns)
    return roles.adding(Role.IGNORE, [column.position for column in columns if column.position not in roles[Role.ID]])


def _with_id(profile: Profile, roles: Roles, identifiers: list[Column]) -> Roles:
    """The examples go by an identifier that tells all rows apart, and rather by one that is named as such."""
    if Role.ID in roles or Role.BAG in roles:
        return roles
    ids = [column for column in identifiers if column.count == len(profile.table)]
    ids.sort(key=lambda column: not names.is_id_name(column.name))
    return roles.adding(Role.ID, [column.position for column in ids[:1]])


def _keys(columns: Sequence[Column]) -> tuple[str, ...]:
    return tuple(str(column.key) for column in columns)
