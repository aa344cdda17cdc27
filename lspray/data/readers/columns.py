"""Decide what each column of a table is: label, bag, group, fold, ignored, or a feature."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations

from lspray.data.dataset import DataWarning
from lspray.data.raw import ROLES, Request, plain
from lspray.data.spec import Column, DataSpec
from lspray.errors import InputError, suggest

# Columns that take a role by their name alone, unless the sweep file says otherwise.
_USUAL_NAMES = {"label": ("label", "class"), "bag": ("bag", "bagid", "example")}


@dataclass(frozen=True)
class Columns:
    """Positions in the file. Only `label` can have several."""

    roles: dict[str, list[int]]
    features: list[int]
    feature_names: tuple[str, ...] | None


def wanted(spec: DataSpec) -> dict[str, tuple[Column, ...]]:
    """The columns that the spec mentions, by key."""
    given = {key: getattr(spec, key) for key in (*ROLES, "ignore")}
    return {key: value if isinstance(value, tuple) else (value,) for key, value in given.items() if value is not None}


def assign(header: Sequence[str] | None, width: int, unused: Sequence[int], request: Request, where: str) -> Columns:
    """`unused` columns are no features: blank ones, and row numbers. `where` is the place of the header."""
    if request.labelled:
        roles = _for_training(header, width, request.spec, where)
    else:
        roles = _for_prediction(header, width, unused, request, where)
    taken = {*unused, *(j for columns in roles.values() for j in columns)}
    features = [j for j in range(width) if j not in taken]
    if header and request.feature_names:
        features = _named_features(header, request.feature_names, where)
    if not features:
        raise InputError(f"{where}: no column is left as a feature; is the delimiter right?")
    if header:
        _check_names(header, features, where)
    kept = {role: roles[role] for role in (ROLES if request.labelled else ["bag"]) if roles.get(role)}
    return Columns(kept, features, tuple(header[j] for j in features) if header else None)


def _for_training(header: Sequence[str] | None, width: int, spec: DataSpec, where: str) -> dict[str, list[int]]:
    roles = {key: [_find(key, name, header, width, where) for name in names] for key, names in wanted(spec).items()}
    _add_usual(roles, header)
    if "label" not in roles:
        raise InputError(
            f"{where}: which column is the label? Set 'label' to its name or its index from 0, "
            "or set 'format' if this is not a plain table"
        )
    for other in ("bag", "group", "fold", "ignore"):
        for j in set(roles["label"]).intersection(roles.get(other, ())):
            raise InputError(f"{where}, column {j + 1}: 'label' and '{other}' are the same column")
    taken = {j for columns in roles.values() for j in columns}
    for j, name in enumerate(header or ()):
        if plain(name) in ("group", "fold") and j not in taken:
            message = (
                f"{where}: the column '{name}' is read as a feature; if it is not one, set '{plain(name)}: {name}'"
            )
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
            elif key == "bag" or plain(column) in present:
                roles.setdefault(key, []).append(_find(key, column, header, width, where))
    usual = roles | {"ignore": roles.get("ignore", []) + numbered.get("ignore", [])}
    _add_usual(usual, header)
    if header and request.feature_names:
        taken = {*unused, *_named_features(header, request.feature_names, where)}
        spare = set(range(width)).difference(taken, usual.get("label", ()), *roles.values())
        if "bag" not in numbered:
            return usual
        if len(spare) == 1:
            return {"bag": list(spare)}
    roles |= {role: usual[role] for role in _USUAL_NAMES if role in usual and role not in numbered}
    optional = [key for key in ("label", "group", "fold", "ignore") if key in numbered]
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


def _add_usual(roles: dict[str, list[int]], header: Sequence[str] | None) -> None:
    for role, names in _USUAL_NAMES.items():
        taken = {j for key, columns in roles.items() for j in columns if role == "label" or key in ("label", "ignore")}
        found = [j for name in names for j, own in enumerate(header or ()) if plain(own) == name and j not in taken]
        if role not in roles and found:
            roles[role] = found[:1]


def _find(key: str, column: Column, header: Sequence[str] | None, width: int, where: str) -> int:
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
        advice = suggest(column, header)
        raise InputError(f"{where}: no column '{column}' ({key}); {advice[:200]}{'…' * (len(advice) > 200)}")
    if len(found) > 1:
        raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both called '{column}'")
    return found[0]


def _named_features(header: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    counts = Counter(map(plain, header))
    position = {plain(name): j for j, name in enumerate(header) if counts[plain(name)] == 1}
    # Only a name that is missing or repeated needs the slow search, and its message.
    return [position.get(plain(name)) or _find("feature", name, header, len(header), where) for name in names]


def _check_names(header: Sequence[str], features: Sequence[int], where: str) -> None:
    seen: dict[str, int] = {}
    for j in features:
        if not header[j]:
            raise InputError(f"{where}, column {j + 1}: it has no name; name it, or leave it out with 'ignore: [{j}]'")
        if seen.setdefault(header[j], j) != j:
            raise InputError(f"{where}: columns {seen[header[j]] + 1} and {j + 1} are both called '{header[j]}'")
