"""The sections of a sweep file that have fixed keys, and how their faults are worded."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from lspray.data.spec import Window
from lspray.errors import suggest
from lspray.formats.identity import by_name
from lspray.metrics import METRICS
from lspray.metrics.threshold import RateName
from lspray.sweep.config.document import Document, Keys


def _no_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number; got {str(value).lower()}")
    return value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value or ()


def _known_metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"'{name}' is not known; {suggest(name, METRICS)}")
    return name


MetricName = Annotated[str, AfterValidator(_known_metric)]
MetricNames = Annotated[tuple[MetricName, ...], BeforeValidator(_as_list)]
Whole = Annotated[int, BeforeValidator(_no_bool)]
Finite = Annotated[float, BeforeValidator(_no_bool), Field(allow_inf_nan=False)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    always_hashed: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        return by_name(dict(self), defaults, self.always_hashed)


class OperatingPoint(Section):
    """The rate that the threshold is chosen to reach."""

    sensitivity: Annotated[Finite, Field(gt=0, le=1)] | None = None
    specificity: Annotated[Finite, Field(gt=0, le=1)] | None = None

    @model_validator(mode="after")
    def _one_rate(self) -> Self:
        if (self.sensitivity is None) == (self.specificity is None):
            raise ValueError("give either a sensitivity or a specificity, as in threshold: {sensitivity: 0.95}")
        return self

    @property
    def rate(self) -> RateName:
        return "specificity" if self.sensitivity is None else "sensitivity"

    @property
    def target(self) -> float:
        return float(getattr(self, self.rate))


class Heading(Section):
    name: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    metric: MetricName | None = None
    select_by: MetricName | None = None
    metrics: MetricNames = ()
    threshold: OperatingPoint | None = None
    importance: bool | None = None
    use: str | None = None
    data_dir: str = "."


class Scoring(Section):
    """A condition's own."""

    metric: MetricName | None = None
    select_by: MetricName | None = None
    metrics: MetricNames | None = None
    threshold: OperatingPoint | None = None


class ProtocolOptions(Section):
    """What is left out follows from the data: see `protocols.settle`."""

    kind: Literal["nested", "holdout"] | None = None
    folds: Annotated[Whole, Field(ge=2)] | None = None
    inner_folds: Annotated[Whole, Field(ge=2)] | None = None
    test_fraction: Annotated[Finite, Field(gt=0, lt=1)] | None = None
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    margin: Annotated[Finite, Field(ge=0)] | None = None
    refit: bool = False
    final: Literal["all", "train"] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.inner_folds and (self.kind == "holdout" or self.test_fraction):
            raise ValueError("inner_folds belongs to kind: nested; under holdout, 'folds' are the search's")
        if self.test_fraction and self.kind == "nested":
            raise ValueError("test_fraction belongs to kind: holdout")
        if (self.refit or self.final == "train") and (self.kind == "nested" or self.inner_folds):
            raise ValueError("refit and final: train belong to kind: holdout")
        return self


class SearchOptions(Section):
    always_hashed = "sampler", "trials", "window", "startup_trials", "prune"

    sampler: Literal["grid", "tpe", "random", "qmc"] = "tpe"
    trials: Annotated[Whole, Field(ge=1, le=1_000_000)] = 20
    window: Annotated[Whole, Field(ge=1)] = 4
    startup_trials: Annotated[Whole, Field(ge=1)] = 5
    prune: bool = False
    race: bool = False
    warm_start: bool = False
    space: Literal["given", "default"] = "given"


class EnsembleOptions(Section):
    of: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    members: Annotated[Whole, Field(ge=1, le=50)] = 10


def _share_or_whole(gpus: float) -> float:
    if not (gpus % 1 == 0 or 0.001 <= gpus < 1):
        raise ValueError("must be a whole number, or a share of one GPU from 0.001 to 1")
    return gpus


class Resources(Section):
    """For each fit. None of it changes a result."""

    cpus: Annotated[Whole, Field(ge=1)] = 1
    memory: Annotated[ByteSize, Field(ge=1 << 20)] | None = None
    time_limit: Annotated[Finite, Field(gt=0, le=1e8)] | None = None
    gpus: Annotated[Finite, Field(ge=0), AfterValidator(_share_or_whole)] = 0


M = TypeVar("M", bound=BaseModel)


_INNER_SECTIONS: dict[str, type[BaseModel]] = {"window": Window, "threshold": OperatingPoint}


def parse(document: Document, section: type[M], content: dict[str, Any], where: Keys | Callable[[str], Keys]) -> M:
    """`where` is the section's place; for one merged from several, it gives the place that a key came from."""
    home = where if callable(where) else lambda _: where
    for key in content:
        document.refuse_unknown(home(key), [key], section.model_fields)
    try:
        return section(**content)
    except ValidationError as error:
        fault = error.errors()[0]
    # Past the key, and those of a section within it, pydantic's location names members of unions.
    inner = None if section is SearchOptions or not fault["loc"] else _INNER_SECTIONS.get(str(fault["loc"][0]))
    keys = fault["loc"][: 2 if inner else 1]
    message = fault["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if fault["type"] == "extra_forbidden":
        message = f"unknown key '{keys[-1]}'; {suggest(str(keys[-1]), (inner or section).model_fields)}"
    elif fault["type"] == "literal_error":
        choices = fault["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = f"'{fault['input']}' is not known; {suggest(str(fault['input']), choices)}"
    elif fault["type"] == "missing":
        message = "this key is required"
    elif fault["type"] != "value_error":
        message += f"; got {fault['input']!r}"
    raise document.error((*home(str(keys[0]) if keys else ""), *keys), message)
