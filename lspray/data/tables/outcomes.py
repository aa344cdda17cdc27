"""The columns of a survival outcome: a time, and whether the event happened then or the example was censored."""

import numpy as np
from numpy.typing import NDArray

from lspray.data.column_specs import Survival
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.numerals import is_missing, number
from lspray.data.raw import objects, whole_number
from lspray.data.survival import written_outcome
from lspray.data.tables.profile import FEW, Column, Profile
from lspray.data.tables.roles import Role, Roles
from lspray.data.tables.table import Texts
from lspray.errors import InputError, listed, shown, suggest

_YES, _NO = {"1", "true", "t", "yes", "y"}, {"0", "false", "f", "no", "n"}
_UNKNOWN = {"unknown", "not reported", "not available", "[not available]", "[unknown]"}
EVENT_WORDS = {"event", "cens", "censor", "censored", "censoring", "censorship", "dead", "death", "died", "deceased"}


def outcome_labels(profile: Profile, roles: Roles, survival: Survival, findings: list[Finding]) -> Texts:
    """Return each row's outcome as `written_outcome` spells it. It is empty if the time or the event is not known."""
    times = _times(profile, profile.columns[roles[Role.LABEL][0]])
    is_marked, is_known = _marked(profile.columns[roles[Role.EVENT][0]], survival, findings)
    events = is_marked if survival.censored is None else ~is_marked
    is_known &= ~np.isnan(times)
    rows = zip(times.tolist(), events.tolist(), is_known.tolist(), strict=True)
    return objects(written_outcome(time, event) if known else "" for time, event, known in rows)


def outcome_copies(profile: Profile, roles: Roles, free: list[Column]) -> list[Column]:
    """Return the columns that give the outcome away, such as a cause of death or a second endpoint."""
    if Role.EVENT not in roles:
        return []
    time, event = (profile.columns[roles[role][0]] for role in (Role.LABEL, Role.EVENT))
    return [column for column in free if _repeats_time(column, time) or _repeats_event(column, event)]


def _times(profile: Profile, column: Column) -> NDArray[np.float64]:
    """Return the times, with NaN where one is not known."""
    profile.decimal.check(profile.table, [column.position])
    texts, rows = profile.table.distinct(column.position)
    times = np.full(len(texts), np.nan)
    for code, text in enumerate(texts):
        if is_missing(text) or _plain(text) in _UNKNOWN:
            continue
        time = number(text, column.mark)
        if time is None or not 0 <= time < np.inf:
            where = profile.table.origin.cell(int(np.argmax(rows == code)), column.position)
            raise InputError(
                f"{where}: the time in {column} must be a number, 0 or more, such as the days since diagnosis, but is "
                f"{shown(text)}; correct it, or empty the cell to leave the example out"
            )
        times[code] = time
    return times[rows]


def _plain(text: str) -> str:
    """Return one spelling for 1 and 1.0, and for Dead and dead."""
    return whole_number(text.strip()) or text.strip().casefold()


def _marked(column: Column, survival: Survival, findings: list[Finding]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which rows have what the `event` or `censored` key names, and which have a known value at all."""
    written, rows = column.table.distinct(column.position)
    texts = [_plain(text) for text in written]
    wanted = {_plain(str(value)) for value in survival.indicator.value}
    # In such a column, "none" says that no event was seen.
    known = {text for text in texts if text in (*wanted, "none") or not (is_missing(text) or text in _UNKNOWN)}
    key, source = "event" if survival.censored is None else "censored", column.table.source
    if not wanted and not known <= _YES | _NO:
        raise InputError(
            f"{source}: {column} holds {listed(sorted(known), 6)}, and not only 0 and 1. Say which value marks an "
            f"event, as in 'event: {{column: {column.key}, value: VALUE}}'"
        )
    # A test file may have no event, or none of one kind.
    if wanted and wanted.isdisjoint(known) and len(known) > 1:
        missing = min(wanted)
        raise InputError(f"{source}: {column} has no {shown(missing)}, for '{key}'; {suggest(missing, sorted(known))}")
    if wanted and len(known - wanted) > 1:
        meaning = "censored" if key == "event" else "events"
        message = (
            f"{source}: {column} has several other values, which all count as {meaning}: "
            f"{listed(sorted(known - wanted), 8)}. 'value' takes a list, if some of them belong with {min(wanted)}."
        )
        findings.append(Finding(FindingKind.EVENT_CODES, Action.READ_AS, message, (str(column.key),), key="survival"))
    is_marked = np.array([text in (wanted or _YES) for text in texts])
    return is_marked[rows], np.array([text in known for text in texts])[rows]


def _repeats_time(column: Column, time: Column) -> bool:
    """Say whether the column is mostly equal to the time, or is the time in other units."""
    if not (column.is_numeric and time.is_numeric):
        return False
    both = ~np.isnan(column.values) & (time.values > 0)
    own, times = column.values[both], time.values[both]
    if len(np.unique(times)) < FEW or not np.ptp(own):
        return False
    return bool(np.mean(own == times) > 0.5 or np.corrcoef(own, times)[0, 1] > 0.999)


def _repeats_event(column: Column, event: Column) -> bool:
    """Say whether the column is another event, has the event's two values, or is filled just where one of them is."""
    if column.could_name and column.count == 2 and EVENT_WORDS.intersection(column.words).intersection(event.words):
        return True
    codes = event.partition.codes
    if event.count < 2 or np.sort(event.partition.sizes)[-2] < FEW / 2:
        return False
    sides = [column.partition.codes < 0] if column.has_gaps else []
    if column.could_name and column.count == 2:
        sides.append(column.partition.codes == 0)
    is_commonest = codes[codes >= 0] == event.partition.sizes.argmax()
    allowed = min(is_commonest.sum(), (~is_commonest).sum()) / 20
    mismatches = [np.sum(side[codes >= 0] != is_commonest) for side in sides]
    return any(min(count, len(is_commonest) - count) <= allowed for count in mismatches)
