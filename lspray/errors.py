"""The errors that users are meant to read. The command line prints them without a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

_LONGEST = 3000  # characters of a message
_MOST_CHOICES = 40


class InputError(ValueError):
    """A file, a setting or an argument is wrong. The message names the cause and the place.

    It is a kind of ValueError. A command that meets it ends with exit status 2.
    """

    def __str__(self) -> str:
        return shortened(super().__str__())


class BadKey(InputError):
    """A method's parameter has a wrong value. The caller knows where in the sweep file `key` was written."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class RunError(RuntimeError):
    """The input was sound, but the work could not be done. A command that meets it ends with exit status 1."""

    def __str__(self) -> str:
        return shortened(super().__str__())


def shortened(text: str, longest: int = _LONGEST) -> str:
    """Without its middle, if it is too long to read: a message starts with the place and ends with the advice."""
    return text if len(text) <= longest else f"{text[: 2 * longest // 3]}…{text[-(longest // 3) + 1 :]}"


def shown(value: object) -> str:
    """A user's value, quoted and short enough for a message."""
    return f"'{shortened(str(value), 60)}'"


def listed(names: Collection[object], most: int = _MOST_CHOICES) -> str:
    """The first few, with commas, and a count of the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(shortened(str(name), 60) for name in islice(names, most)) + rest


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice for a name that is not among `choices`: the nearest one, or else all of them."""
    names = list(choices)
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(word.lower(), by_lower, n=1)
    return f"did you mean {shown(by_lower[close[0]])}?" if close else f"choose from {listed(names)}"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {shortened(repr(value), 80)}; {suggest(str(value)[:200], choices)}")
