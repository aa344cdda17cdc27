"""The data keys that have keys of their own and name further columns or tables: `truth`, `join` and `survival`."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lspray.data.key_types import Column, Labels, Location, as_list, as_text


class TruthSpec(BaseModel):
    """Says where the evidence truly is, so that models can be judged by whether they find it. No model is trained on
    it. `truth: boxes.csv` is short for `truth: {path: boxes.csv}`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: Location = None
    """A table of marks, or a folder of PASCAL VOC annotations. Leave it out if the marks are in the data's own table,
    or if the data is a VOC folder."""
    label: Labels = ()
    """The label or labels of the marks to look for. By default these are the rows with 1, true or yes, or else the rows
    that are labelled with their example's class."""
    column: Column | None = None
    """The column that holds the marks' labels, if it is not called `label` or `class`. Without `path` it is a column of
    the data's own table, and is left out of the features."""
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """How far a candidate's centre may lie from a mark and still be a hit, in pixels, frames or, for recordings,
    seconds. By default it is half of the example's smallest candidate."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value


class Join(BaseModel):
    """Adds the columns of another table to those of the data. `join: clinical.csv` is short for `join: {path:
    clinical.csv}`.

    Both tables need a header. A row that matches nothing has gaps in the added columns, and a finding names it. It is
    an error if a row matches two rows that differ, or if no row matches at all.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    path: Annotated[str, Field(min_length=1), BeforeValidator(as_text)]
    """The file or URL of the other table."""
    by: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The column or columns by which rows are matched. By default these are all the columns that the two tables
    share."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value


class Indicator(BaseModel):
    """Marks some of the examples by what a column holds. `event: died` is short for `event: {column: died}`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: Column
    """The column that marks the examples."""
    value: Labels = ()
    """The value or values that mark an example, in any letter case. By default these are 1, true and yes."""

    @model_validator(mode="before")
    @classmethod
    def _from_column(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str | int) else value


class Survival(BaseModel):
    """Makes the outcome the time to an event. Give `time`, and either `event` or `censored`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    time: Column
    """The column of the time until the event or the end of follow-up, in any one unit."""
    event: Indicator | None = None
    """The column that marks the examples whose event was seen."""
    censored: Indicator | None = None
    """The column that marks the examples whose follow-up ended before any event."""

    @model_validator(mode="after")
    def _has_one_indicator(self) -> Self:
        if (self.event is None) == (self.censored is None):
            raise ValueError("survival needs either 'event' (1 if it happened) or 'censored' (1 if it was not seen)")
        return self

    @property
    def indicator(self) -> Indicator:
        indicator = self.event or self.censored
        assert indicator is not None
        return indicator
