"""Which columns of a table bring its rows together as bags, put them in order, and name their channels."""

from collections.abc import Sequence

from lspray.data.numerals import Numbers
from lspray.data.raw import plain
from lspray.data.tables import names
from lspray.data.tables.dates import read_times
from lspray.data.tables.defaults import nearly_fixes
from lspray.data.tables.profile import Column, ColumnType, Partition
from lspray.errors import InputError

_CHANNEL_WORDS = {"dim", "dimension", "channel", "variable", "var", "sensor", "signal", "axis", "lead", "kind"}
_ORDER_WORDS = names.TIMES | {"reading", "sample", "index", "idx", "sort"}


def find_bag(units: Sequence[Column], label: Partition, free: Sequence[Column]) -> Column | None:
    """Return the finest of the `units` whose rows share a label, or else one that is called a sequence."""
    # A few rows with no bag are mistakes, which loading reports.
    units = [unit for unit in units if unit.partition.n_filled >= max(1.5 * unit.count, 0.9 * len(unit.table))]
    bags = []
    for column in units:
        if "group" in plain(column.name) or column.count < 10:
            continue
        # A person's rows are separate examples, unless they are a series.
        is_person = names.names_people(column.name) and "case" not in column.words
        if is_person and not (find_time(column.partition, free) or find_long_form(column.partition, free)):
            continue
        if nearly_fixes(column.partition, label):
            bags.append(column)
    sequences = [column for column in units if names.SEQUENCES.intersection(column.words)]
    return max(bags, key=lambda column: column.count) if bags else next(iter(sequences), None)


def find_time(bag: Partition, free: Sequence[Column]) -> Column | None:
    """Return a column of times that has another value in each row of a bag."""
    times = (column for column in free if _holds_times(column, names.TIMES))
    return next((column for column in times if not bag.crossed(column.partition).has_repeats), None)


def find_long_form(bag: Partition, free: Sequence[Column]) -> tuple[Column, Column] | None:
    """Return the time and the channel, if each row holds one channel's value at one time."""
    if len(free) > 6:
        return None
    channels = [column for column in free if column.could_name and _CHANNEL_WORDS.intersection(column.words)]
    for time in (column for column in free if _holds_times(column, _ORDER_WORDS)):
        frames = bag.crossed(time.partition)
        for channel in channels:
            is_nearly_full = frames.n_filled > 0.8 * frames.count * channel.count
            if is_nearly_full and not channel.has_gaps and not frames.crossed(channel.partition).has_repeats:
                return time, channel
    return None


def _holds_times(column: Column, words: set[str]) -> bool:
    if column.is_numeric:
        is_named = words.intersection(column.words[:1]) and len(column.words) <= 2 and not column.name[-1].isdecimal()
        return bool(is_named) and not column.has_gaps
    if column.type is not ColumnType.DATE or column.has_gaps:
        return False
    try:
        read_times(column.texts, Numbers(), str)
    except InputError:
        return False
    return True
