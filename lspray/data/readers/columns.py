"""Decide what each column of a table is: label, bag, group, fold, id, time, ignored, or a feature."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations
from typing import Any

from lspray.data.findings import DataWarning
from lspray.data.raw import ROLES, Request, plain
from lspray.data.reading import ColumnLayout
from lspray.data.spec import Column, DataSpec
from lspray.errors import InputError, shown, suggest

# Columns that take a role by their name alone, unless the sweep file says otherwise.
USUAL_NAMES = {"label": ("label", "class"), "bag": ("bag", "bagid", "example")}
_KEYS = (*ROLES, "id", "row_id", "time", "ignore")
_NEEDED = ("bag", "time")  # in a file to be predicted


@dataclass(frozen=True)
class Columns:
    """Positions in the file. `layout` is what `assign` needs, as `Reading.columns`, to find them in later files."""

    roles: dict[str, list[int]]
    features: list[int]
    feature_names: tuple[str, ...] | None
    categorical: list[int]  # among the features
    layout: ColumnLayout

    @property
    def numbers(self) -> list[int]:
        return [j for j in self.features if j not in self.categorical] if self.categorical else self.features

    @property
    def texts(self) -> set[int]:
        return set(self.categorical).union(*self.roles.values())


def wanted(spec: DataSpec) -> dict[str, tuple[Column, ...]]:
    """The columns that the spec gives a role or ignores, by key."""
    given = {key: spec.column(key) for key in _KEYS}
    return {key: value if isinstance(value, tuple) else (value,) for key, value in given.items() if value is not None}


def expected_names(request: Request) -> list[str]:
    """Names that a header may be expected to hold."""
    first = request.reading.columns
    given = chain(*wanted(request.spec).values(), request.spec.categorical, *(first.names.values() if first else ()))
    features = (first and first.features) or request.feature_names or ()
    return [*(name for name in given if isinstance(name, str)), *features]


def assign(header: Sequence[str] | None, width: int, unused: Sequence[int], request: Request, where: str) -> Columns:
    """`unused` columns are no features: blank ones, and row numbers. `where` is the place of the header."""
    first = request.reading.columns
    if first:
        request = _as_in_training(header, [j for j in range(width) if j not in unused], request, first)
    if request.labelled:
        roles = _for_training(header, width, request, where)
    else:
        roles = _for_prediction(header, width, unused, request, where)
    if first and "bag" in first.places and "bag" not in roles:
        raise InputError(f"{where}: no column {shown(first.names['bag'][0])}, which the training data has as its bag")
    taken = {*unused, *(j for columns in roles.values() for j in columns)}
    features = [j for j in range(width) if j not in taken]
    if header and request.feature_names:
        features = _named_features(header, request.feature_names, where)
    if not features:
        raise InputError(f"{where}: no column is left as a feature; is the delimiter right?")
    if header:
        _check_names(header, features, where)
    if first and request.reading.coding and len(features) != first.count:
        raise InputError(f"{where}: it has {len(features)} features, but the training data has {first.count}")
    names = tuple(header[j] for j in features) if header else None
    layout = first or _layout(header, width, unused, request.spec, roles, features, where)
    kept = {
        role: roles[role]
        for role in (_KEYS[:-1] if request.labelled else (*_NEEDED, "id", "row_id"))
        if roles.get(role)
    }
    return Columns(kept, features, names, [features[k] for k in layout.categorical], layout)


def _layout(
    header: Sequence[str] | None,
    width: int,
    unused: Sequence[int],
    spec: DataSpec,
    roles: dict[str, list[int]],
    features: list[int],
    where: str,
) -> ColumnLayout:
    """Each role's columns by name, and by their place among the used ones; the features; which are categorical."""
    categorical = {find_column("categorical", column, header, width, where) for column in spec.categorical}
    for j in sorted(categorical.difference(features))[:1]:
        raise InputError(f"{where}, column {j + 1}: it is listed under 'categorical', but is not a feature")
    roles = {key: columns for key, columns in roles.items() if columns}
    used = {key: [j for j in columns if j not in unused] for key, columns in roles.items()}
    return ColumnLayout(
        names={key: [header[j] for j in columns] for key, columns in roles.items()} if header else {},
        places={key: [j - sum(k < j for k in unused) for j in columns] for key, columns in used.items()},
        count=len(features),
        categorical=[k for k, j in enumerate(features) if j in categorical],
        features=[header[j] for j in features] if header and (categorical or spec.missing) else None,
    )


def _as_in_training(header: Sequence[str] | None, used: list[int], request: Request, first: ColumnLayout) -> Request:
    """Ask a later file for the training file's own columns: by name where it has the names, or else by place."""
    changes: dict[str, Any] = {}
    present = set(map(plain, header or ()))
    for key, names in first.names.items():
        if header is None:
            places = first.places[key]
            changes[key] = tuple(used[k] if k < len(used) and request.labelled else k for k in places)
        elif key == "ignore" and all(names):
            changes[key] = tuple(name for name in names if plain(name) in present)
        elif key in ("id", "row_id", "time") or (all(names) and present.issuperset(map(plain, names))):
            changes[key] = tuple(name for name in names if key == "time" or plain(name) in present) or None
    request = replace(request, spec=request.spec.model_copy(update=changes))
    if request.reading.coding:  # the model's features are not the file's columns
        features = tuple(first.features) if first.features else None
        return replace(request, feature_names=features, n_features=request.n_features and first.count)
    return request


def _for_training(header: Sequence[str] | None, width: int, request: Request, where: str) -> dict[str, list[int]]:
    given = wanted(request.spec)
    roles = {key: [find_column(key, name, header, width, where) for name in names] for key, names in given.items()}
    add_usual(roles, header, request)
    if "label" not in roles:
        raise InputError(
            f"{where}: which column is the label? Set 'label' to its name or its index from 0, "
            "or set 'format' if this is not a plain table"
        )
    for other in _KEYS[1:]:
        for j in set(roles["label"]).intersection(roles.get(other, ())):
            raise InputError(f"{where}, column {j + 1}: 'label' and '{other}' are the same column")
    if "time" in roles and "bag" not in roles:
        raise InputError(f"{where}: 'time' orders the rows of each sequence, so it needs 'bag'")
    taken = {j for columns in roles.values() for j in columns}
    for j, name in enumerate(header or ()):
        if (key := plain(name).removesuffix("s")) in ("group", "fold") and j not in taken and not request.is_later_file:
            message = f"{where}: the column '{name}' is read as a feature; if it is not one, set '{key}: {name}'"
            warnings.warn(message, DataWarning, stacklevel=2)
    return roles


def _for_prediction(
    header: Sequence[str] | None, width: int, unused: Sequence[int], request: Request, where: str
) -> dict[str, list[int]]:
    """Find the training file's layout again, now that some of its columns may be gone."""
    spec, present = request.spec, set(map(plain, header or ()))
    roles: dict[str, list[int]] = {}
    numbered: dict[str, list[int]] = {}
    for key, columns in wanted(spec).items():
        for column in columns:
            if isinstance(column, int):
                numbered.setdefault(key, []).append(column)
            elif key in _NEEDED or plain(column) in present:
                roles.setdefault(key, []).append(find_column(key, column, header, width, where))
    usual = roles | {"ignore": roles.get("ignore", []) + numbered.get("ignore", [])}
    add_usual(usual, header, request)
    if header and request.feature_names:
        taken = {*unused, *_named_features(header, request.feature_names, where)}
        spare = set(range(width)).difference(taken, usual.get("label", ()), *roles.values())
        if not {"bag", "time", "id", "row_id"}.intersection(numbered):
            return usual
        if len(spare) == len(numbered.get("bag", ())) == 1 and "time" not in usual | numbered:
            return {"bag": list(spare)}
    roles |= {role: usual[role] for role in USUAL_NAMES if role in usual and role not in numbered}
    optional = [key for key in ("label", "group", "fold", "ignore", "id", "row_id") if key in numbered]
    for absent in chain.from_iterable(combinations(optional, count) for count in range(len(optional) + 1)):
        found = _shifted(numbered, absent, width)
        if found is not None and width - len(set(unused).union(*roles.values(), *found.values())) == request.n_features:
            return {key: roles.get(key, []) + found.get(key, []) for key in roles | found}
    raise InputError(
        f"{where}: its {width} columns do not fit the model, which takes {request.n_features} features; "
        "lay the file out like the training data, with or without the label"
    )


def _shifted(numbered: dict[str, list[int]], absent: Sequence[str], width: int) -> dict[str, list[int]] | None:
    """Where the other numbered columns are, once those of the `absent` keys have been cut out."""
    present = {key: columns for key, columns in numbered.items() if key not in absent}
    cut = {j for key in absent for j in numbered[key]}.difference(*present.values())
    full = width + len(cut)
    if any(not -full <= j < full for columns in numbered.values() for j in columns):
        return None
    return {
        key: [j % full - sum(c % full < j % full for c in cut) for j in columns] for key, columns in present.items()
    }


def add_usual(roles: dict[str, list[int]], header: Sequence[str] | None, request: Request) -> None:
    first = request.reading.columns
    for role, names in USUAL_NAMES.items():
        if first and role not in first.places:
            continue
        taken = {
            j for key, columns in roles.items() for j in columns if role == "label" or key in ("label", "ignore", "id")
        }
        found = [j for name in names for j, own in enumerate(header or ()) if plain(own) == name and j not in taken]
        if role not in roles and found:
            roles[role] = found[:1]


def find_column(key: str, column: Column, header: Sequence[str] | None, width: int, where: str) -> int:
    if isinstance(column, int):
        if not -width <= column < width:
            raise InputError(f"{where}: '{key}' is column {column}, but the columns run from 0 to {width - 1}")
        return column % width
    if header is None:
        raise InputError(
            f"{where}: '{key}' names the column '{column}', but no header was found; "
            "give an index from 0, or set 'header: true'"
        )
    found = [j for j, name in enumerate(header) if name == column]
    found = found or [j for j, name in enumerate(header) if plain(name) == plain(column)]
    if not found:
        raise InputError(f"{where}: no column {shown(column)} ({key}); {suggest(column, header)}")
    if len(found) > 1:
        raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both called '{column}'")
    return found[0]


def _named_features(header: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    counts = Counter(map(plain, header))
    position = {plain(name): j for j, name in enumerate(header) if counts[plain(name)] == 1}
    # Only a name that is missing or repeated needs the slow search, and its message.
    return [position.get(plain(name)) or find_column("feature", name, header, len(header), where) for name in names]


def _check_names(header: Sequence[str], features: Sequence[int], where: str) -> None:
    seen: dict[str, int] = {}
    for j in features:
        if not header[j]:
            raise InputError(f"{where}, column {j + 1}: it has no name; name it, or leave it out with 'ignore: [{j}]'")
        if seen.setdefault(header[j], j) != j:
            raise InputError(f"{where}: columns {seen[header[j]] + 1} and {j + 1} are both called '{header[j]}'")
