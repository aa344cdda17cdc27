"""What lspray noticed in the user's data, and what it did about it.

Code acts on a finding's `kind`, `columns` and `action`. Its `message` is for people alone: the terminal, the report
and MLflow show it, and no code reads it.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class DataWarning(UserWarning):
    """The data was read, but part of it was left out, changed, or looks like a mistake."""


class FindingKind(StrEnum):
    """What was noticed. The values are written to `results.json`, so a released one never changes."""

    # About the columns of a table.
    IDENTIFIER = auto()
    GIVES_LABEL_AWAY = auto()
    SPLIT_COLUMN = auto()
    DATES = auto()
    TOO_MANY_VALUES = auto()
    ODD_CELLS = auto()
    UNSEEN_CATEGORY = auto()
    LAYOUT = auto()  # which sheet, which header, and which rows are no data
    UNMATCHED_ROWS = auto()
    UNKNOWN_FEATURES = auto()
    COVARIATE_GAPS = auto()

    # About labels.
    UNLABELLED = auto()
    RARE_CLASSES = auto()
    UNSEEN_CLASSES = auto()
    EVENT_CODES = auto()
    UNMATCHED_MARKS = auto()

    # About splits.
    REPEATED_SUBJECT = auto()
    SPLIT_DIVIDES_GROUP = auto()
    DUPLICATES = auto()
    NO_FOLD = auto()
    TEST_SET_POOLED = auto()
    SITE_GIVES_LABEL_AWAY = auto()
    TOO_FEW_SITES = auto()

    # About files, arrays and series.
    BAD_FILES = auto()
    TEXT_ENCODING = auto()
    OTHER_FILES = auto()
    TRAINING_FOLDER = auto()
    COORDINATES = auto()
    MICROMETRES = auto()
    SEVERAL_OBJECTS = auto()
    ARRAY_LAYOUT = auto()
    SERIES_AS_BAGS = auto()
    PADDING = auto()
    SERIES_GAPS = auto()
    TIME_STEPS = auto()
    TAG_COLUMN = auto()

    # About encoders.
    PIXEL_RANGE = auto()
    ENCODER_SETTINGS = auto()
    NOT_ENCODED = auto()
    NO_CACHE = auto()


class Action(StrEnum):
    """What lspray did about a finding."""

    LEFT_OUT = auto()  # the columns or examples are not used
    GROUPED = auto()  # the examples stay on one side of every split
    FILLED = auto()  # gaps were given values
    READ_AS = auto()  # one of several possible readings was taken
    KEPT = auto()  # the data is used as it was given


@dataclass(frozen=True)
class Finding:
    """One thing that a reader of the results should know about the data.

    `message` says in full sentences what was found and where, what lspray did, and how to change that.
    `columns` and `examples` are named as the user names them. `key` is the sweep key that changes the action.
    """

    kind: FindingKind
    action: Action
    message: str
    columns: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    key: str | None = None


def warn_of(findings: Iterable[Finding]) -> None:
    """Show findings to a Python caller, who has no report to read them in."""
    for finding in findings:
        warnings.warn(finding.message, DataWarning, stacklevel=3)
