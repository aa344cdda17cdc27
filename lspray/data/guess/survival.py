"""Notice a table that seems to hold times to an event. Which way its event column points is never guessed."""

from collections.abc import Sequence

import numpy as np

from lspray.data.tables.outcomes import EVENT_WORDS
from lspray.data.tables.profile import Column
from lspray.errors import InputError

_STATUS_WORDS = {"status", "fstat", "vital", "relapse", "recurrence"}
_TIME_WORDS = {"time", "futime", "lenfol", "survival", "surv", "followup", "follow", "os", "pfs", "dfs", "rfs", "tte"}
_UNIT_WORDS = {"days", "weeks", "months", "duration"}


def refuse_if_survival(columns: Sequence[Column]) -> None:
    """Ask what is to be predicted if the columns include a follow-up time and a two-valued event."""
    two_valued = [column for column in columns if column.words and column.could_name and column.count == 2]
    events = [column for column in two_valued if EVENT_WORDS.intersection(column.words)]
    time_words = _TIME_WORDS | _UNIT_WORDS if events else _TIME_WORDS
    events = events or [column for column in two_valued if _STATUS_WORDS.intersection(column.words)]
    times = [column for column in columns if time_words.intersection(column.words) and _holds_durations(column)]
    if not (events and times):
        return
    time, event = times[0], events[0]
    sizes = event.partition.sizes
    values = [
        f"'{event.texts[row]}' ({size:,} rows)" for row, size in zip(event.partition.first_rows, sizes, strict=True)
    ]
    key = f"data.survival={{time: {time.key}, event: {{column: {event.key}, value: VALUE}}}}"
    raise InputError(
        f"{time.table.source}: {time} and {event} look like the time to an event. Which value of {event} says that "
        f'the event happened, {" or ".join(values)}? Give it as VALUE in --set "{key}". '
        "To predict one column instead, give it as the label (--label)"
    )


def _holds_durations(column: Column) -> bool:
    return column.is_numeric and column.count > 10 and bool(np.nanmedian(column.values) > 0)
