"""The types of a kind's parameters, and the parameters of the preprocessing, which most kinds share."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from lspray.data import limits
from lspray.data.dataset import Dataset
from lspray.errors import InputError, suggest
from lspray.models.setting import rounded
from lspray.pipeline.examples import View
from lspray.pipeline.features import Preprocessing

_MOST_CONVOLUTIONS = 200_000


class BadKey(InputError):
    """A wrong value under `model`. The caller knows where `key` was written."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Parameter(NamedTuple):
    """A `real` or `whole` number may be searched over a range, and a `plain` value over a list.

    A `mapping` is plain, or else keys and values that are held fixed. A `fixed` one is never searched.
    Under `names` a list of texts is one value; under `any`, a list within the list is.
    """

    default: Any = None
    type: Literal["real", "whole", "plain", "mapping", "fixed", "names", "any"] = "plain"
    choices: tuple[Any, ...] = ()
    optional: bool = False  # a number that may be null
    ordered: bool = True  # a sampler takes neighbours in a list of these numbers to be alike
    needs: tuple[str, Any] | None = None  # it has an effect only where that parameter has that value

    @property
    def is_number(self) -> bool:
        return self.type in ("real", "whole")


def one_of(*choices: Any) -> Parameter:
    """The first is the default."""
    return Parameter(choices[0], choices=choices)


def written_parameter(default: Any, written: Any) -> Parameter:
    """Of another library's argument, whose type only its default and the sweep file can tell."""
    is_range = isinstance(written, dict) and bool({"low", "high"} & set(written))
    if isinstance(written, dict) and not is_range:
        return Parameter(default, "mapping")
    values = (
        [written.get("low"), written.get("high")] if is_range else written if isinstance(written, list) else [written]
    )
    if not all(type(value) in (int, float) for value in values):
        return Parameter(default, "real" if is_range else "any")
    # To scikit-learn, 1.0 is a share and 1 a count.
    counts = all(type(value) is int or (value > 1 and value.is_integer()) for value in values)
    return Parameter(default, "whole" if counts and (default is None or type(default) is int) else "real")


PREPROCESSING = {
    "convolutions": Parameter(0, "whole"),
    "standardize": one_of(True, False, "clip", "rank"),
    "feature_map": one_of("none", "nystroem"),
    "components": Parameter(300, "whole", needs=("feature_map", "nystroem")),
    "gamma": Parameter(None, "real", optional=True, needs=("feature_map", "nystroem")),
}


def choice(parameters: Mapping[str, Parameter], keys: dict[str, Any], key: str) -> Any:
    value, choices = keys.get(key), parameters[key].choices
    if value is not None and value not in choices:
        raise BadKey(key, f"{key} cannot be {value!r}; {suggest(str(value), (str(c).lower() for c in choices))}")
    return parameters[key].default if value is None else choices[choices.index(value)]


def amount(key: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < math.inf:
        raise BadKey(key, f"{key} needs a finite number, 0 or more; got {value!r}")
    return rounded(value)


def preprocessing(keys: dict[str, Any], data: Dataset, seed: int) -> Preprocessing:
    """Convolutions are pooled over each `window` or, with none or with a `summary`, over the whole series."""
    steps = _scaler_and_map(keys, data, seed)
    if not (count := keys.get("convolutions")):
        return steps
    if type(count) is not int or not 1 <= count <= _MOST_CONVOLUTIONS:
        problem = f"convolutions counts features: 0 for none, up to {_MOST_CONVOLUTIONS}, and usually 10000"
        raise BadKey("convolutions", f"{problem}; got {count!r}")
    if data.structure not in ("bags", "sequences") or data.rows.shape[0] == len(data):
        advice = "for a series in each row, set 'format: ucr'; for a step in each row, name the series with 'bag'"
        raise BadKey("convolutions", f"convolutions need series with one label each: {advice}")
    window = None if keys.get("summary") or not (given := keys.get("window")) else (given["length"], given["stride"])
    rows = int(np.sum(np.maximum(np.diff(data.offsets) - window[0], 0) // window[1] + 1)) if window else len(data)
    if rows * count > limits.VALUES:
        problem = f"{count:,} convolutions for each of {rows:,} {'windows' if window else 'series'} are too many"
        advice = "use fewer" + ", or a longer stride" * bool(window)
        raise BadKey("convolutions", f"{problem}, as the limit is {limits.VALUES:,} values; {advice}")
    return steps._replace(seed=seed, convolutions=count, window=window)


def viewed_through(steps: Preprocessing, view: View) -> View:
    """The view to use with these steps. Convolutions do their own pooling."""
    if not steps.convolutions:
        return view
    return view._replace(window=steps.window and (*steps.window, None), summary=not steps.window, convolved=True)


def _scaler_and_map(keys: dict[str, Any], data: Dataset, seed: int) -> Preprocessing:
    standardize = choice(PREPROCESSING, keys, "standardize")
    if choice(PREPROCESSING, keys, "feature_map") == "none":
        return Preprocessing(standardize)
    if hasattr(data.rows, "indptr"):
        raise BadKey("feature_map", "a feature map needs dense features, and these are sparse")
    components, gamma = keys.get("components", PREPROCESSING["components"].default), keys.get("gamma")
    if type(components) is not int or not 1 <= components <= 20_000:
        raise BadKey("components", f"components must be a whole number from 1 to 20000; got {components!r}")
    if gamma is not None and not amount("gamma", gamma):
        raise BadKey("gamma", "gamma must be above 0")
    return Preprocessing(standardize, components, gamma and rounded(gamma), seed)
