"""The `data` section of a sweep file. Imports nothing heavy, so that a file can be checked at once."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, field_validator, model_validator

from lspray.data.encoder_spec import Encoder
from lspray.data.registry import ARRAY_KEYS, GRID_KEYS, READERS, TEXT_COLUMN_KEYS
from lspray.errors import BadKey, InputError, suggest

Column = StrictInt | str  # a name, or an index from 0; negative counts from the end
Count = Annotated[StrictInt, Field(ge=1)]
Format = Literal[tuple(READERS)]  # type: ignore[valid-type]

PART_NAMES = re.compile(r"(?i)train(ing)?|val(id(ation)?)?|dev|(?P<test>test(ing)?)")  # as values of `fold`

# The keys that each source reads.
KEYS = {name: reader.keys | {"path", "test_path", "format"} for name, reader in READERS.items()} | {
    "builtin": {"builtin", "samples", "noise"},
    "loader": ARRAY_KEYS | GRID_KEYS | {"channels", "loader", "options", "path", "test_path"},
    "text": TEXT_COLUMN_KEYS | {"path", "test_path", "format"},
}


def _listed(value: Any) -> Any:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def _as_text(value: Any) -> Any:
    """YAML reads the label `true` as a boolean and `0.5` as a float; Python callers pass a Path."""
    return str(value) if isinstance(value, Path | bool | float) else value


def _as_texts(changes: object) -> object:
    """Labels are matched as text, whatever YAML took them for."""
    if not isinstance(changes, dict):
        return changes
    return {str(old): None if new is None else str(new) for old, new in changes.items()}


def _alone_if_one(columns: object) -> object:
    return columns[0] if isinstance(columns, list | tuple) and len(columns) == 1 else columns


Values = Annotated[tuple[StrictInt | str, ...], BeforeValidator(_listed)]
Location = Annotated[Annotated[str, Field(min_length=1)] | None, BeforeValidator(_as_text)]


_DURATION = re.compile(r"(\d+\.?\d*|\.\d+) ?(ms|s|min)")


def _seconds(duration: str) -> float:
    found = _DURATION.fullmatch(duration)
    if not found or not float(found[1]):
        raise ValueError("expected a whole number of frames or, for recordings, a time such as 2.5s or 250ms")
    return float(found[1]) * {"ms": 0.001, "s": 1, "min": 60}[found[2]]


class Window(BaseModel):
    """Every stretch of `length` frames, `stride` apart, is a candidate; with `pool`, it is that many means.

    For recordings, `length` and `stride` may be times. The stride is then half of the length, unless it is given.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    length: Count | str
    stride: Count | str = 1
    pool: Count | None = None

    @model_validator(mode="before")
    @classmethod
    def _half_a_time(cls, keys: Any) -> Any:
        length = keys.get("length") if isinstance(keys, dict) else None
        if isinstance(length, str) and _DURATION.fullmatch(length) and "stride" not in keys:
            return keys | {"stride": f"{_seconds(length) / 2:f}s"}
        return keys

    @field_validator("length", "stride")
    @classmethod
    def _is_a_time(cls, value: int | str) -> int | str:
        if isinstance(value, str):
            _seconds(value)
        return value

    @model_validator(mode="after")
    def _pool_fits(self) -> Self:
        if self.pool is not None and isinstance(self.length, int) and self.pool > self.length:
            raise ValueError(f"a window of {self.length} frames cannot be pooled into {self.pool} parts")
        return self


def in_frames(window: dict[str, Any], frame_rate: float | None) -> dict[str, Any]:
    """Return the keys of a `Window` with its times as numbers of frames. `frame_rate` is that of recordings."""
    times = {key: window[key] for key in ("length", "stride") if isinstance(window[key], str)}
    if not times:
        return window
    if frame_rate is None:
        raise BadKey("window", "this data has no sampling rate, so give the window's length and stride in frames")
    window = window | {key: max(1, round(_seconds(time) * frame_rate)) for key, time in times.items()}
    if window["pool"] and window["pool"] > window["length"]:
        raise BadKey("window", f"a window of {window['length']} frames cannot be pooled into {window['pool']} parts")
    return window


class TruthSpec(BaseModel):
    """Where the evidence truly is. With no `path`, that is in the data's own `column`, or its own VOC annotations."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: Location = None
    label: Annotated[tuple[Annotated[StrictInt | str, BeforeValidator(_as_text)], ...], BeforeValidator(_listed)] = ()
    column: Column | None = None
    tolerance: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value


class Join(BaseModel):
    """A table whose columns are added to the data's. Rows match on the columns `by`, or on all that the two share."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    path: Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
    by: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value


class Indicator(BaseModel):
    """A column that marks some rows: with `value`, those that hold one of its entries, and otherwise those with 1."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    column: Column
    value: Annotated[tuple[Annotated[StrictInt | str, BeforeValidator(_as_text)], ...], BeforeValidator(_listed)] = ()

    @model_validator(mode="before")
    @classmethod
    def _from_column(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str | int) else value


class Survival(BaseModel):
    """The column of the time, and a column that marks either the examples with an event or the censored ones."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    time: Column
    event: Indicator | None = None
    censored: Indicator | None = None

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


class DataSpec(BaseModel):
    """Where the data is and how to read it. docs/data.md describes every key."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    builtin: Literal["digits"] | None = None
    samples: Annotated[StrictInt, Field(ge=2, le=1797)] | None = None

    path: Location = None
    test_path: Location = None
    format: Format | None = None  # type: ignore[valid-type]
    join: Annotated[tuple[Join, ...], BeforeValidator(_listed)] = ()

    file: Column | None = None
    root: Location = None
    skip_bad_files: bool | None = None
    text: Column | None = None
    encoder: Encoder | None = None

    loader: str | None = None
    loader_path: Location = None
    options: dict[str, Any] | None = None

    label: Column | tuple[Column, ...] | None = None
    bag: Column | tuple[Column, ...] | None = None
    group: Column | tuple[Column, ...] | Literal[False] | None = None
    fold: Annotated[Column | tuple[Column, ...] | None, BeforeValidator(_alone_if_one)] = None
    site: Column | None = None
    covariates: Values = ()
    id: Column | None = None
    row_id: Column | None = None
    time: Column | None = None
    channel: Column | None = None
    ignore: Values = ()
    keep: Values = ()
    token: Column | None = None
    categorical: Values = ()
    missing: Literal["fill"] | None = None
    structure: Literal["bags", "sequences", "tagged"] | None = None

    sheet: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    train_folds: Values = ()
    test_folds: Values = ()
    positive: Annotated[StrictInt | str | None, BeforeValidator(_as_text)] = None
    relabel: Annotated[dict[str, str | None] | None, BeforeValidator(_as_texts)] = None
    label_type: Literal["text", "float", "boolean"] | None = None
    task: Literal["classification", "regression"] | None = None
    survival: Survival | None = None

    noise: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    features: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    neighbourhood: Literal[1, 3, 5, 7, 9] | None = None
    edge_features: Literal["direction", "ends", "neighbourhoods"] | None = None
    channels: Literal["first", "last"] | None = None
    rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    front_end: Literal["log_mel", "waveform"] | None = None
    window: Window | None = None
    truth: TruthSpec | None = None

    @model_validator(mode="before")
    @classmethod
    def _truth_is_no_feature(cls, keys: Any) -> Any:
        truth = keys.get("truth") if isinstance(keys, dict) else None
        if (
            not isinstance(truth, dict)
            or truth.get("path")
            or truth.get("column") in (None, *_listed(keys.get("ignore")))
        ):
            return keys
        return keys | {"ignore": (*_listed(keys.get("ignore")), truth["column"])}

    @model_validator(mode="before")
    @classmethod
    def _time_is_the_label(cls, keys: Any) -> Any:
        survival = keys.get("survival") if isinstance(keys, dict) else None
        if isinstance(survival, Survival):
            survival = survival.model_dump()
        if not isinstance(survival, dict) or not isinstance(survival.get("time"), str | int):
            return keys
        if keys.get("label") not in (None, survival["time"]):
            raise ValueError("'survival' takes the place of 'label'; remove one, or list that column under 'ignore'")
        return keys | {"label": survival["time"]}

    @field_validator("format", mode="before")
    @classmethod
    def _format_alias(cls, name: Any) -> Any:
        return {"tsv": "csv", "libsvm": "svmlight"}.get(name.lower(), name.lower()) if isinstance(name, str) else name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = text and {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
        if text is not None and (len(text) != 1 or text in '"\r\n'):
            raise ValueError("a delimiter is one character, 'tab' or 'space'")
        return text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"'{name}' is not a text encoding; try utf-8, utf-16 or cp1252") from None
        return name

    @field_validator("loader")
    @classmethod
    def _names_a_function(cls, text: str | None) -> str | None:
        if text is not None and (not re.fullmatch(r"\w+(\.\w+)*:\w+", text) or ".py:" in text):
            raise ValueError("write a loader as 'module:function'; for load() in my_data.py, 'my_data:load'")
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.builtin or self.path or self.loader):
            raise ValueError("the data needs a path, a loader or 'builtin: digits'")
        if self.test_path and not (self.path or self.builtin):
            raise ValueError("test_path needs a path")
        if self.test_path and (self.train_folds or self.test_folds):
            raise ValueError("give either test_path or train_folds and test_folds")
        if isinstance(self.fold, tuple) and (self.train_folds or self.test_folds):
            raise ValueError("train_folds and test_folds choose from one fold column, and 'fold' names several")
        if self.options and not self.loader:
            raise ValueError("options are passed to a loader, and there is none")
        for key in ("label", "bag", "group", "fold"):
            if getattr(self, key) == ():
                raise ValueError(f"{key} is an empty list")
        if self.task == "regression" and (self.builtin or self.positive is not None):
            raise ValueError(f"'task: regression' does not go with '{'builtin' if self.builtin else 'positive'}'")
        if self.survival:
            self.refuse({"task", "positive", "relabel", "label_type"}, "survival")
            if self.structure == "tagged":
                raise ValueError("'survival' needs one outcome for each example, and 'structure: tagged' has several")
        if source := ("builtin" if self.builtin else "loader" if self.loader else self.format):
            is_encoded = (self.file, self.text, self.encoder) != (None, None, None)
            if source in READERS and READERS[source].is_table and is_encoded:
                source = "text" if self.file is None else "files"
            self.check_keys(source)
        elif self.samples:
            raise ValueError("samples applies to built-in data only")
        return self

    @property
    def event(self) -> Column | None:
        """The column that says whether an example's time is that of an event."""
        return self.survival.indicator.column if self.survival else None

    def column(self, key: str) -> Column | tuple[Column, ...] | None:
        """Return the column or columns that a key such as `group` names. `group: false` names none."""
        named: Column | tuple[Column, ...] | None = getattr(self, key)
        return None if named is False else named

    def check_keys(self, source: str, place: str = "") -> None:
        """Refuse a key that `source`, an entry of KEYS, would ignore."""
        what = {"builtin": "built-in data", "loader": "a loader", "text": "a column of texts"}.get(
            source, f"the {source} format"
        )
        self.refuse(
            set(type(self).model_fields)
            - KEYS[source]
            - {"positive", "loader_path", "task", "label_type", "relabel", "truth"},
            what,
            place,
        )

    def refuse(self, keys: set[str], what: str, place: str = "") -> None:
        """Raise if any of `keys` is set: it does not apply to `what`."""
        for key, value in self:
            if key == "group" and value is False:
                continue  # any data may go without groups
            if key in keys and value not in (None, (), {}):
                raise InputError(f"{place}the data key '{key}' does not apply to {what}; remove it")

    def chosen_features(self, offered: tuple[str, ...]) -> tuple[str, ...]:
        """`features`, in the order of `offered`, so that the order they are written in makes no difference."""
        for name in self.features:
            if name not in offered:
                raise InputError(f"this data has no features '{name}'; {suggest(name, offered)}")
        return tuple(name for name in offered if name in self.features)

    def anchored(self, folder: str | Path) -> Self:
        """The same data, with relative paths taken from `folder`, which is also where a loader is looked for."""
        loader_path = self.loader and (self.loader_path or ".")
        paths = self.data_paths() | {"root": self.root, "loader_path": loader_path}
        local = {key: path for key, path in paths.items() if path and not is_url(path)}
        changes: dict[str, Any] = {key: str((folder / local_path(path)).absolute()) for key, path in local.items()}
        return self.with_paths(changes).model_copy(update={"encoder": self.encoder and self.encoder.anchored(folder)})

    def data_paths(self) -> dict[str, str]:
        """Return the locations of the data's own files, under the keys path, test_path, truth, join.0, join.1 ..."""
        paths = {"path": self.path, "test_path": self.test_path, "truth": self.truth.path if self.truth else None}
        paths |= {f"join.{k}": join.path for k, join in enumerate(self.join)}
        return {key: path for key, path in paths.items() if path}

    def with_paths(self, paths: dict[str, str]) -> Self:
        """Return the same data at other locations, which have the keys of `data_paths`, or root or loader_path."""
        truth = self.truth and self.truth.model_copy(update={"path": paths.get("truth", self.truth.path)})
        joins = tuple(Join(path=paths.get(f"join.{k}", join.path), by=join.by) for k, join in enumerate(self.join))
        own = {key: path for key, path in paths.items() if not key.startswith("join.")}
        return self.model_copy(update=own | {"truth": truth, "join": joins})

    def local_files(self) -> dict[str, Path]:
        """The files and folders of this machine that are read, under the keys path, test_path and loader.

        A loader's entry is its module, or the folder of its top package. An installed loader has none.
        """
        paths = {"path": self.path, "test_path": self.test_path}
        if self.encoder:
            is_folder = Path(self.encoder.name or "").is_absolute()
            paths |= {"encoder.name": self.encoder.name if is_folder else None, "encoder.boxes": self.encoder.boxes}
        paths["truth.path"] = self.truth.path if self.truth else None
        paths |= {f"join.{k}": join.path for k, join in enumerate(self.join)}
        files = {key: local_path(path) for key, path in paths.items() if path and not is_url(path)}
        if self.loader:
            top = Path(self.loader_path or ".", re.split("[.:]", self.loader)[0])
            package = top.is_dir() and ("." in self.loader or (top / "__init__.py").is_file())
            if package or top.with_suffix(".py").is_file():
                files["loader"] = top if package else top.with_suffix(".py")
        return files


def is_url(location: str) -> bool:
    """Whether it is for fsspec to find. A `file://` URL is a local path."""
    return bool(re.match(r"(\w+::)*[A-Za-z][\w+.-]+://", location)) and not location.startswith("file://")


def local_path(location: str) -> Path:
    return Path(location.removeprefix("file://")).expanduser()
