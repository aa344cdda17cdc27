"""The record of how a data set was read.

Reading the training data settles questions that its keys leave open: which format it has, which column is which, what
the decimal mark is. A test file, or a file to be predicted, is read with the same answers and is never guessed at
anew. A saved model holds its `Reading` as JSON, so the names of these fields are stored ones.
"""

from dataclasses import dataclass, field
from typing import Any

from pydantic import ConfigDict, TypeAdapter, with_config

from lspray.data.encoder_spec import Encoder


@dataclass(frozen=True)
class ColumnLayout:
    """Which columns of the training table had which role.

    `names` and `places` map a role, such as "label" or "ignore", to its columns: by name if the table has a header,
    and by position among the columns that are not blank. `count` is the number of feature columns, and `categorical`
    holds positions among those. `features` are their names, if they have any.

    `categories` has the names of each categorical column's codes; it is None unless the table was read with categories
    or gaps. `channels` are those of series in long form.
    """

    names: dict[str, list[str]]
    places: dict[str, list[int]]
    count: int
    categorical: list[int]
    features: list[str] | None = None
    categories: list[list[str]] | None = None
    channels: list[str] | None = None


@dataclass(frozen=True)
class Coding:
    """How a table's gaps and categories became numbers, for a model that lspray 0.1 saved.

    `gaps` lists the numeric columns that got a feature which marks a gap, and `fill` has a value for the gaps of every
    numeric column. `categories` has the known categories of each categorical column.
    """

    gaps: list[int]
    fill: list[float]
    categories: list[list[str]]


@dataclass(frozen=True)
class Covariate:
    """A column that describes the whole example. `categories` names its codes, or is None if it holds numbers."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class FileLayout:
    """What the table's `file` column named: `kind` is a key of `FILE_KINDS`, and `roots` are the files' folders."""

    kind: str
    roots: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BagLayout:
    """The number of features in each bag's file, a hash of their names, and the network that made them, if known."""

    width: int
    names: str | None = None
    extractor: str | None = None


@dataclass(frozen=True)
class RecordingLayout:
    """Recordings are brought to `rate` samples a second, and give `frame_rate` rows a second. Sounds have no leads."""

    rate: float
    frame_rate: float
    is_log_mel: bool
    leads: list[str]
    units: list[str]


@dataclass(frozen=True)
class ArrayLayout:
    """What the training arrays left open: the axis of time, and what zeros and repeated labels mean."""

    channels_first: bool = False
    zeros_are_padding: bool = False
    repeats_labels: bool = False  # each example has one label, which all its rows repeat


@dataclass(frozen=True)
class JoinedTable:
    """A table that `join` added to the training table: its path from that table's folder, and `by` as it was given."""

    path: str
    by: tuple[str, ...] = ()


@dataclass(frozen=True)
class InputColumn:
    """The column that the encoder was found to read. It names files, or it holds the texts themselves."""

    file: str | int | None = None
    text: str | int | None = None


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class Reading:
    """All that reading the training data decided. A field keeps its default where it does not apply."""

    format: str | None = None
    encoding: str | None = None  # of a text file, unless that is UTF-8
    decimal: str | None = None  # the decimal mark of a table, if any number showed it
    columns: ColumnLayout | None = None
    joins: tuple[JoinedTable, ...] = ()
    coding: Coding | None = None
    origins: dict[int, float] = field(default_factory=dict)  # what is subtracted from a feature; see precision.py
    covariates: tuple[Covariate, ...] = ()
    files: FileLayout | None = None
    bags: BagLayout | None = None
    recordings: RecordingLayout | None = None
    arrays: ArrayLayout | None = None
    time_step: float | None = None  # that series with uneven time stamps were resampled to
    encoder: Encoder | None = None
    image_rules: int = 1  # the version of how images were prepared for the encoder; see encoders/pictures.py
    input: InputColumn | None = None
    token: int = 0  # the column of tagged text that holds the tokens
    width_with_tag: int | None = None  # the number of its columns, if the tag came before the token
    ucr: bool = False  # whether the series were in the UCR archive's layout
    instance_labels: bool | None = None  # whether the last column of MATLAB bags held the instances' own labels
    width: int | None = None  # the number of columns in those bags, with that one

    def to_json(self) -> dict[str, Any]:
        """Return the fields that were decided, as plain lists, dictionaries and values."""
        written: dict[str, Any] = _SCHEMA.dump_python(self, mode="json", exclude_defaults=True)
        return written

    @staticmethod
    def from_json(written: object) -> "Reading":
        """Return the reading that `to_json` wrote. Anything else raises ValueError."""
        return _SCHEMA.validate_python(written)


_SCHEMA = TypeAdapter(Reading)
