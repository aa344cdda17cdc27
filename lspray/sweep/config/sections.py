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

from lspray.data.window_spec import Window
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
    """A section of a sweep file. docs/reference/keys.md is generated from the docstrings of the subclasses."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)
    always_hashed: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        return by_name(dict(self), defaults, self.always_hashed)


class OperatingPoint(Section):
    """Chooses the probability above which an example is called positive, so that one rate reaches its target. Give one
    of the two keys."""

    sensitivity: Annotated[Finite, Field(gt=0, le=1)] | None = None
    """The fraction of the positive examples that should be called positive."""
    specificity: Annotated[Finite, Field(gt=0, le=1)] | None = None
    """The fraction of the negative examples that should be called negative."""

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
    """The keys that stand at the top of a sweep file, beside its sections."""

    name: Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
    """The name of the results folder and of the MLflow experiment. By default it is the sweep file's name."""
    seed: Annotated[Whole, Field(ge=0, lt=2**32)] = 0
    """The seed of the splits, the samplers, the noise and the estimators."""
    metric: MetricName | None = None
    """The metric by which the methods are compared and tested. By default it is `error` for classes, `hamming` for
    structured labels, `rmse` for regression and `c_index` for survival."""
    select_by: MetricName | None = None
    """The metric by which each search chooses its best setting. By default it is `metric`."""
    metrics: MetricNames = ()
    """Further metrics to report, from the same fits."""
    threshold: OperatingPoint | None = None
    """For two classes, a sensitivity or a specificity that the predicted labels should reach, as in `{sensitivity:
    0.95}`."""
    importance: bool | None = None
    """Whether to measure how much the models rely on each column. By default it is measured where that is cheap."""
    use: str | None = None
    """The method that the results name as `best`, whatever the test examples say. By default it is the one with the
    lowest test loss."""
    data_dir: str = "."
    """The folder or URL from which relative data paths start. It is itself relative to the sweep file."""


class Scoring(Section):
    """A condition may have its own `data`, `model` and `protocol` sections, and these keys. Each replaces the sweep's
    key of the same name."""

    metric: MetricName | None = None
    """The metric by which the methods are compared in this condition."""
    select_by: MetricName | None = None
    """The metric by which this condition's searches choose their best settings."""
    metrics: MetricNames | None = None
    """Further metrics to report for this condition."""
    threshold: OperatingPoint | None = None
    """The sensitivity or specificity that this condition's predicted labels should reach."""


class ProtocolOptions(Section):
    """Says how the examples are split for searching and for testing. Keys that are left out follow from the data."""

    kind: Literal["nested", "holdout"] | None = None
    """`nested` runs nested cross-validation, and `holdout` scores the methods on one test set. By default it is
    `holdout` if the data brings its own test set, and `nested` if not."""
    folds: Annotated[Whole, Field(ge=2)] | None = None
    """Under `nested`, the number of outer folds. Under `holdout`, the number of folds that the search validates on. By
    default it is the number of your own folds, or else 5. Under `holdout`, asking for fewer than your own merges them,
    and asking for more draws new ones."""
    inner_folds: Annotated[Whole, Field(ge=2)] | None = None
    """Under `nested`, the number of folds that each search validates on. The default is 3."""
    test_fraction: Annotated[Finite, Field(gt=0, lt=1)] | None = None
    """Under `holdout`, the fraction of the examples to set aside for testing, if the data brings no test set. The
    default is 0.2."""
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    """How many times the folds are drawn. More repeats can find smaller differences. The first repeat has the same
    folds however many follow it."""
    margin: Annotated[Finite, Field(ge=0)] | None = None
    """The difference in the metric below which two methods count as the same. By default it is 0.01 for metrics that
    are fractions, and there is none for the others."""
    refit: bool = False
    """Under `holdout`, `true` refits the best setting on all the training examples and tests that model. Otherwise each
    of its fold models is tested."""
    final: Literal["all", "train"] | None = None
    """Whether the saved model is fitted on `all` the examples or, under `holdout`, on the `train` examples alone. By
    default a test set that the data brings is left out, under either protocol, and otherwise all are used."""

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
    """Says how settings are chosen, and how many are tried. A method may have a `search` section of its own."""

    always_hashed = "sampler", "trials", "window", "startup_trials", "prune"

    sampler: Literal["grid", "tpe", "random", "qmc"] = "tpe"
    """How the settings to try are chosen. `tpe`, `random` and `qmc` are Optuna's samplers. `grid` tries every setting,
    and ignores `trials`."""
    trials: Annotated[Whole, Field(ge=1, le=1_000_000)] = 20
    """How many settings each search may try. A method that has no more settings than this tries each of them once."""
    window: Annotated[Whole, Field(ge=1)] = 4
    """How many trials of a TPE search, or of a pruned search, run at once. It belongs in the sweep file because it
    changes which settings are tried."""
    startup_trials: Annotated[Whole, Field(ge=1)] = 5
    """How many random trials come before TPE starts to learn from the results. `lspray check` warns if under half of
    the trials would be informed by earlier ones."""
    prune: bool = False
    """`true` stops a trial early, after any fold, if it is behind the best trials of its search. It is behind if its
    mean loss is above that of every leader on the same folds. The leaders are the best tenth, and at least three, of
    the trials that finished before it started, so the search is repeatable. A pruned trial never wins."""
    race: bool = False
    """`true` stops the search of a method that is far behind the other methods. The methods are compared after 2, 4, 8,
    … trials each, and one stops if its best validation loss is over 2.5 standard errors above the leader's. It is still
    tested, with the best setting that it found."""
    warm_start: bool = False
    """`true` starts each fit of a latent model from a simpler fit, and lets fits on large bags share their passes over
    the data."""
    space: Literal["given", "default"] = "given"
    """`given` searches only the parameters that a method lists. `default` also searches the rest of the method's
    default space."""


class EnsembleOptions(Section):
    """An ensemble mixes the predictions of other methods of the sweep."""

    of: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """The methods whose trials may join the ensemble. By default these are all that are not ensembles themselves."""
    members: Annotated[Whole, Field(ge=1, le=50)] = 10
    """The largest number of trials in the ensemble."""


def _share_or_whole(gpus: float) -> float:
    if not (gpus % 1 == 0 or 0.001 <= gpus < 1):
        raise ValueError("must be a whole number, or a fraction of one GPU from 0.001 to 1")
    return gpus


class Resources(Section):
    """Says what each fit may use. These keys do not change what a fit learns."""

    cpus: Annotated[Whole, Field(ge=1)] = 1
    """The number of cores that each fit gets."""
    memory: Annotated[ByteSize, Field(ge=1 << 20)] | None = None
    """The memory that each fit needs, such as `2GB`. Ray uses it to decide how many fits a node runs at once."""
    time_limit: Annotated[Finite, Field(gt=0, le=1e8)] | None = None
    """The seconds after which a fit is stopped. By default there is no limit."""
    gpus: Annotated[Finite, Field(ge=0), AfterValidator(_share_or_whole)] = 0
    """The GPUs that each fit of a network gets. It is a whole number, or a fraction of one GPU."""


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
