"""The errors that users are meant to read. The command line prints them without a traceback."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, setting or argument is wrong. The message names the cause and the place. Exit status 2."""


class RunError(RuntimeError):
    """The input was sound but the work could not be done. Exit status 1."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice for a name that is not among `choices`: the nearest one, or else all of them."""
    names = list(choices)
    by_lower = {name.lower(): name for name in names}
    close = get_close_matches(word.lower(), by_lower, n=1)
    return f"did you mean '{by_lower[close[0]]}'?" if close else f"choose from {', '.join(names)}"


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} cannot be {value!r}; {suggest(str(value), choices)}")
