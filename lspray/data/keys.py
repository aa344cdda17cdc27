"""Every key of a sweep file's `data` section, with its type and its meaning.

docs/reference/keys.md is generated from these docstrings. `DataSpec` adds the checks of how the keys go together.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from lspray.data.column_specs import Join, Survival, TruthSpec
from lspray.data.encoder_spec import Encoder
from lspray.data.key_types import Column, Location, Values, as_list, as_text
from lspray.data.registry import READERS
from lspray.data.window_spec import Window

Format = Literal[tuple(READERS)]  # type: ignore[valid-type]


def _as_texts(changes: object) -> object:
    """Labels are matched as text, whatever YAML took them for."""
    if not isinstance(changes, dict):
        return changes
    return {str(old): None if new is None else str(new) for old, new in changes.items()}


def _alone_if_one(columns: object) -> object:
    """Make a list of one column mean the same as that column."""
    return columns[0] if isinstance(columns, list | tuple) and len(columns) == 1 else columns


class DataKeys(BaseModel):
    """The keys that say where the data is and how to read it."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    builtin: Literal["digits"] | None = None
    """`digits` uses scikit-learn's handwritten digits, each hidden at a random place on a noisy canvas, in place of a
    file. Each is scaled to [0, 1], the canvas is 12×12, and its 25 windows of 8×8 pixels are the candidates."""
    samples: Annotated[StrictInt, Field(ge=2, le=1797)] | None = None
    """How many of the 1,797 built-in digits to use. They are drawn evenly from the ten classes. By default all are
    used."""

    path: Location = None
    """The file or folder that holds the examples, relative to the sweep file. It may also be an fsspec URL, such as
    `s3://bucket/a.csv`, which needs the `s3` extra. Give credentials through the environment, and not in the URL."""
    test_path: Location = None
    """A second file or folder with the same layout, which is used as the test set. Its named columns may be in another
    order."""
    format: Format | None = None  # type: ignore[valid-type]
    """The format of the file, such as `csv` or `npz`. By default it is found from the file's name and content."""
    join: Annotated[tuple[Join, ...], BeforeValidator(as_list)] = ()
    """Another table, or a list of them, whose columns are added to this one."""

    file: Column | None = None
    """The column that names each example's own file: a bag of features, an image, a recording or a text. Its values
    also name the examples in every output, unless there is an `id`."""
    root: Location = None
    """The folder or URL that holds the files which `file` names. By default it is the table's own folder."""
    skip_bad_files: bool | None = None
    """`true` leaves out the examples whose files are missing or faulty, and names them in the report. By default such a
    file is an error."""
    text: Column | None = None
    """The column that holds each example's text, which an encoder turns into vectors."""
    encoder: Encoder | None = None
    """The pretrained network that turns images or text into vectors. Give its name, or a mapping of its keys; `{}`
    takes the default."""

    loader: str | None = None
    """A function of your own that reads the data, written as `module:function`."""
    loader_path: Location = None
    """The folder in which the loader's module is looked for, before the installed packages. By default it is the sweep
    file's folder."""
    options: dict[str, Any] | None = None
    """Keyword arguments that are passed to the loader."""

    label: Column | tuple[Column, ...] | None = None
    """The column to predict, or a list of columns for multi-label data. By default it is the column called `label` or
    `class`."""
    bag: Column | tuple[Column, ...] | None = None
    """The column, or list of columns, that says which rows form one example. The rows need not be next to each other,
    and keep their order in the file. By default it is the column called `bag`, `bag_id` or `example`; if there is none,
    each row is an example."""
    group: Column | tuple[Column, ...] | Literal[False] | None = None
    """The column, or list of columns, that says which examples must stay on one side of every split, such as a
    patient's id. By default lspray looks for such a column. `false` turns off all grouping, including that of
    duplicates."""
    fold: Annotated[Column | tuple[Column, ...] | None, BeforeValidator(_alone_if_one)] = None
    """The column that holds your own folds, as numbers or names. The names `train`, `validation` and `test` give a test
    set instead. A list of columns gives several repeats."""
    site: Column | None = None
    """The column that says where each example comes from, such as its hospital. The results then also estimate how well
    each method does at a new site."""
    covariates: Values = ()
    """The columns that describe the whole example, such as a patient's age. Every method gets them beside the example's
    rows."""
    id: Column | None = None
    """The column of your own names for the examples, which every output then uses."""
    row_id: Column | None = None
    """The column that names each row of a bag, so that the evidence can refer to it."""
    time: Column | None = None
    """The column that puts each example's rows in order. It may hold numbers, times of day or dates. Dates are refused
    if their order depends on which part is the month."""
    channel: Column | None = None
    """The column that names each row's channel, in a table that has a row for each channel at each time."""
    ignore: Values = ()
    """The columns to leave out of the features. Every column that has no other role must hold numbers or be
    `categorical`."""
    keep: Values = ()
    """The columns to use as features although lspray would leave them out, such as one that looks like an id. Kept text
    is categorical, and kept dates are counted in days."""
    token: Column | None = None
    """The column of a CoNLL file that holds the words. By default it is the first that neither numbers the tokens nor
    names the sentence."""
    categorical: Values = ()
    """The columns whose values are categories. Each fit makes a 0/1 feature for every value that its training rows
    have."""
    missing: Literal["fill"] | None = None
    """`fill` replaces each gap in a column of numbers by the median of a fit's training rows, and adds a 0/1 feature
    that marks the gaps. By default a gap is an error."""
    structure: Literal["bags", "sequences", "tagged"] | None = None
    """What the rows of one example are. `bags`, the default, makes them candidates in no order; `sequences` makes them
    the frames of a series; and `tagged` makes them positions that each have a label."""

    sheet: str | None = None
    """The name of the sheet to read from a workbook. By default it is the fullest sheet that is not hidden."""
    header: bool | None = None
    """Whether the table's first row holds the names of its columns. By default this is detected."""
    delimiter: str | None = None
    """The character between the cells of a text table, or the word `tab` or `space`. By default it is detected."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, which is `"."` or `","`. By default it is detected."""
    encoding: str | None = None
    """The encoding of a text file, such as `utf-8` or `cp1251`. By default it is detected."""

    train_folds: Values = ()
    """The values of `fold` to train on. The search makes its own splits of these examples. By default they are all that
    are not in `test_folds`."""
    test_folds: Values = ()
    """The values of `fold` to test on. By default they are all that are not in `train_folds`. If both keys are given,
    any other folds are left out."""
    positive: Annotated[StrictInt | str | None, BeforeValidator(as_text)] = None
    """Makes the task this label against all the others. A single other label keeps its name. Several become one class
    called `rest`, or `not rest` if this label is itself `rest`. A sweep file may call the other class `rest` either
    way."""
    relabel: Annotated[dict[str, str | None] | None, BeforeValidator(_as_texts)] = None
    """Gives labels new names, as in `{Cat: cat}`. The new name `null` leaves those examples out."""
    label_type: Literal["text", "float", "boolean"] | None = None
    """Takes the classes as `text`, `float` or `boolean`, whatever they look like."""
    task: Literal["classification", "regression"] | None = None
    """`regression` makes the label a number to predict. `classification` makes each value a class, however many there
    are."""
    survival: Survival | None = None
    """Predicts the time to an event in place of a label, as in `{time: months, event: died}`."""

    noise: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The standard deviation of Gaussian noise to add to the training and test data, before any features are computed.
    It is in the data's units, or in centimetres for skeletons, and is drawn from the sweep's seed. By default only the
    built-in digits get noise, of 0.15."""
    features: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Which features to compute. Skeletons offer `joints`, `velocities` and `angles`; tagged text offers `word`,
    `affixes`, `shape` and `context`; and grids offer `palette` and `values`."""
    neighbourhood: Literal[1, 3, 5, 7, 9] | None = None
    """The side of the square of pixels that gives a grid's node its features. It is 1, 3, 5, 7 or 9, and by default
    3."""
    edge_features: Literal["direction", "ends", "neighbourhoods"] | None = None
    """What describes an edge of a grid. `direction` gives a constant for each of the two directions. `ends`, the
    default, adds the pixels at both ends, and `neighbourhoods` adds the node features of both ends."""
    channels: Literal["first", "last"] | None = None
    """Whether the channels of an array of series come `first`, as in (n, channels, steps), or `last`. By default this
    is detected."""
    rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """The samples a second to which every recording is brought, through a low-pass filter. By default it is the lowest
    rate, leaving aside any that under a tenth of the files have."""
    front_end: Literal["log_mel", "waveform"] | None = None
    """What a recording's frames are. `waveform` keeps the samples, and is the default for WFDB records. `log_mel` gives
    a spectrum every 10 ms, and is the default for sounds."""
    window: Window | None = None
    """Cuts each series into windows, which become its candidates, as in `{length: 30, stride: 2}`."""
    truth: TruthSpec | None = None
    """Says where the evidence truly is, so that models can be judged by whether they find it."""
