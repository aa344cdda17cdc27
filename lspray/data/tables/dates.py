"""Recognise dates and times of day, and read them as values that sort as they do."""

import re
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lspray.data.numerals import Numbers, is_missing, is_number
from lspray.data.tables.table import Texts
from lspray.errors import InputError, shown

if TYPE_CHECKING:
    import pandas as pd

_IN_FIGURES = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)(?![\d.]*\.\d+\.)([ T:].*)?"
    r"|(19|20)\d\d-(0[1-9]|1[0-2])"
)
_MONTH = re.compile(r"(?i)(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")


def is_date(text: str) -> bool:
    """Return whether `text` is a date or a time of day, in figures or with the English name of a month."""
    if _IN_FIGURES.fullmatch(text):
        return True
    if len(text) > 60 or not _MONTH.search(text) or not re.search(r"\d{4}|\d\D+\d", text):
        return False
    from dateutil import parser

    try:
        parser.parse(text, ignoretz=True)
    except (ValueError, OverflowError):
        return False
    return True


def read_times(texts: Texts, numbers: Numbers, where: Callable[[int], str]) -> NDArray[Any]:
    """Return values that sort as the times do. `where(i)` names the place of `texts[i]`."""
    if is_number(texts[0]):
        if all(text.isdecimal() and len(text) < 20 for text in texts):  # nanoseconds are too fine for float64
            return np.array(list(map(int, texts)), np.uint64)
        return numbers.convert(texts.tolist(), where)
    import pandas as pd

    if ":" in texts[0][:3] or " day" in texts[0]:
        times = pd.to_timedelta([text + ":00" if text.count(":") == 1 else text for text in texts], errors="coerce")
    else:
        times = _dates(texts, order_is_enough=True).tz_convert(None)
    unread = np.flatnonzero(times.isna())
    if len(unread):
        raise InputError(
            f"{where(unread[0])}: {shown(texts[unread[0]])} is not a time that can be read in one way only; write "
            "numbers, times of day such as 14:30:05, or dates such as 2024-03-01 14:30"
        )
    return np.asarray(times)


def count_days(texts: Texts, where: Callable[[int], str]) -> NDArray[np.float64]:
    """Return dates as days from 30 December 1899, as a spreadsheet counts them, with NaN for the gaps."""
    days = np.full(len(texts), np.nan)
    filled = np.flatnonzero([not is_missing(text) for text in texts])
    dates = _dates(texts[filled], order_is_enough=False).tz_convert(None).to_numpy()
    days[filled] = (dates - np.datetime64("1899-12-30")) / np.timedelta64(1, "D")
    unread = filled[np.isnan(days[filled])]
    if len(unread):
        raise InputError(
            f"{where(unread[0])}: {shown(texts[unread[0]])} is not a date that can be read in one way only; "
            "write dates such as 2024-03-01"
        )
    return days


def _dates(texts: Texts, order_is_enough: bool) -> "pd.DatetimeIndex":
    """Read ISO dates, or others whose day and month can be told apart. Dates that cannot be read are NaT."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    iso = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    if texts[0][:4].isdecimal():
        return iso
    with warnings.catch_warnings(action="ignore"):
        if _MONTH.search(texts[0]):
            return pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
        forms = {guess_datetime_format(texts[0], dayfirst=first) for first in (False, True)} - {None}
    readings = [pd.to_datetime(texts, format=form, utc=True, errors="coerce") for form in sorted(forms)]
    whole = [times for times in readings if not times.isna().any()]
    outcomes = {(times.argsort(kind="stable") if order_is_enough else times.asi8).tobytes() for times in whole}
    return whole[0] if len(outcomes) == 1 else iso
