"""Series in long form, which have a row for each channel at each time, as a row for each time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.raw import encode
from lspray.data.tables.features import UNSEEN, category_codes, category_name
from lspray.data.tables.profile import Profile
from lspray.data.tables.roles import Role, Roles
from lspray.errors import InputError, listed, shown


@dataclass(frozen=True)
class Frames:
    """`rows` has one row for each time of each bag. `is_first` marks the first table row of each such time."""

    rows: NDArray[Any]
    is_first: NDArray[np.bool_]
    channels: list[str]
    feature_names: tuple[str, ...] | None


def side_by_side(
    profile: Profile,
    roles: Roles,
    values: NDArray[Any],
    trained: list[str] | None,
    names: tuple[str, ...] | None,
    allow_gaps: bool,
) -> Frames:
    """Put the `values` of each time's channels side by side. `trained` are the channels of the training file."""
    origin, channel = profile.table.origin, profile.columns[roles[Role.CHANNEL][0]]
    channels = trained or list(dict.fromkeys(category_name(str(name)) for name in encode(channel.texts)[1]))
    codes = category_codes(channel, list(filter(None, channels)), [])
    unknown = np.flatnonzero(np.isnan(codes) | (codes == UNSEEN))
    if len(unknown):
        where, name = origin.cell(unknown[0], channel.position), shown(channel.texts[unknown[0]])
        raise InputError(f"{where}: {name} is not one of the channels {listed(list(filter(None, channels)), 8)}")
    keys = np.column_stack([encode(column.texts)[0] for column in profile.at(roles[Role.BAG] + roles[Role.TIME])])
    _, first_rows, frames = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    frames = np.searchsorted(np.sort(first_rows), first_rows[frames.ravel()])  # numbered in the file's order
    first_rows = np.sort(first_rows)
    limits.check_dense(len(first_rows), len(channels) * values.shape[1], profile.table.source)
    slots = frames * len(channels) + codes.astype(np.int64)
    counts = np.bincount(slots, minlength=len(first_rows) * len(channels))
    if counts.max() > 1:
        earlier, later = np.flatnonzero(slots == counts.argmax())[:2]
        raise InputError(
            f"{origin.row(later)}: this bag, time and channel already have a row, at {origin.row(earlier)}"
        )
    if counts.min() == 0 and not allow_gaps:
        frame, code = divmod(int(counts.argmin()), len(channels))
        raise InputError(
            f"{origin.row(first_rows[frame])}: this time has no row for the channel {shown(channels[code])}; "
            "add it, or set 'missing: fill'"
        )
    for role in Role.LABEL, Role.GROUP, Role.FOLD:
        for column in profile.at(roles[role]):
            differing = np.flatnonzero(column.texts != column.texts[first_rows[frames]])
            if len(differing):
                where, other = origin.cell(differing[0], column.position), origin.row(first_rows[frames[differing[0]]])
                raise InputError(f"{where}: the {role} differs from that of the same bag and time at {other}")
    rows = np.full((len(counts), values.shape[1]), np.nan, values.dtype)
    rows[slots] = values
    is_first = np.isin(np.arange(len(values)), first_rows)
    wide_names = names and tuple(f"{name} {channel}" for channel in channels for name in names)
    return Frames(rows.reshape(len(first_rows), -1), is_first, channels, wide_names or None)
