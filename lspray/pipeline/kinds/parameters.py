"""Read the keys that most kinds share: those of the steps, the window and the summary."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lspray.data import limits
from lspray.data.dataset import Dataset
from lspray.errors import BadKey, suggest
from lspray.models.setting import rounded
from lspray.pipeline.examples import View
from lspray.pipeline.parameters import Parameter
from lspray.pipeline.steps.base import Preprocessing
from lspray.pipeline.steps.summaries import STATISTICS, WHOLE, Summary

SERIES_STEPS = ("convolutions", "intervals", "shapelets")  # each turns a series into features
_MOST_SERIES_FEATURES = 200_000
_LARGEST_COUNT = 10_000_000


def one_of(*choices: Any) -> Parameter:
    """Return a parameter with these choices, of which the first is the default."""
    return Parameter(choices[0], choices=choices)


def written_parameter(default: Any, written: Any) -> Parameter:
    """Describe another library's argument, whose type only its default and the sweep file can tell."""
    is_range = isinstance(written, dict) and bool({"low", "high"} & set(written))
    if isinstance(written, dict) and not is_range:
        return Parameter(default, "mapping")
    if is_range:
        values = [written.get("low"), written.get("high")]
    else:
        values = written if isinstance(written, list) else [written]
    if not all(type(value) in (int, float) for value in values):
        return Parameter(default, "real" if is_range else "any")
    # To scikit-learn, 1.0 is a share and 1 a count.
    counts = all(type(value) is int or (value > 1 and value.is_integer()) for value in values)
    return Parameter(default, "whole" if counts and (default is None or type(default) is int) else "real")


PREPROCESSING = {
    **dict.fromkeys(SERIES_STEPS, Parameter(0, "whole")),
    "standardize": one_of(True, False, "clip", "rank", "common"),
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


def count(key: str, value: Any) -> int:
    if type(value) is not int or not 1 <= value <= _LARGEST_COUNT:
        raise BadKey(key, f"{key} must be a whole number from 1 to {_LARGEST_COUNT:,}; got {value!r}")
    return value


def preprocessing(keys: dict[str, Any], data: Dataset, seed: int) -> Preprocessing:
    """Convolutions are pooled over each `window` or, with none or with a `summary`, over the whole series."""
    steps = _scaler_and_map(keys, data, seed)._replace(covariates=data.covariates is not None)
    given = [key for key in SERIES_STEPS if keys.get(key)]
    if not given:
        return steps
    key, features = given[0], keys[given[0]]
    if len(given) > 1:
        raise BadKey(given[1], f"a method takes {key} or {given[1]}, not both; give each a method of its own")
    if type(features) is not int or not 1 <= features <= _MOST_SERIES_FEATURES:
        problem = f"{key} counts features: 0 for none, up to {_MOST_SERIES_FEATURES}, and usually 10000"
        raise BadKey(key, f"{problem}; got {features!r}")
    if data.structure not in ("bags", "sequences") or data.rows.shape[0] == len(data):
        advice = "for a series in each row, set 'format: ucr'; for a step in each row, name the series with 'bag'"
        raise BadKey(key, f"{key} need series with one label each: {advice}")
    window, rows = None, len(data)
    if keys.get("window") and not keys.get("summary"):
        if key != "convolutions":
            raise BadKey(key, f"{key} describe a whole series; give this method window: null, or use convolutions")
        window = keys["window"]["length"], keys["window"]["stride"]
        rows = int(np.sum(np.maximum(np.diff(data.offsets) - window[0], 0) // window[1] + 1))
    if rows * features > limits.VALUES:
        problem = f"{features:,} {key} for each of {rows:,} {'windows' if window else 'series'} are too many"
        advice = "use fewer, or a longer stride" if window else "use fewer"
        raise BadKey(key, f"{problem}, as the limit is {limits.VALUES:,} values; {advice}")
    return steps._replace(seed=seed, window=window, **{key: features})  # type: ignore[arg-type]


def series_features(keys: dict[str, Any]) -> int:
    """Return how many features these keys turn a series into: 0 if they ask for none, or do not give a count."""
    return next((keys[key] for key in SERIES_STEPS if type(keys.get(key)) is int and keys[key] > 0), 0)


def view_of(kind: str, data: Dataset, steps: Preprocessing, window: Any = None, summary: Summary = False) -> View:
    """Return the view to use with these steps. `window` is the key's value. Steps on series pool for themselves."""
    if steps.series_features:
        pooled_over = (*steps.window, None) if steps.window else None
        return View(kind, data.structure, pooled_over, summary=not steps.window, convolved=True)
    return View(kind, data.structure, (window["length"], window["stride"], window["pool"]) if window else None, summary)


def read_summary(written: Any, has_whole: bool) -> Summary:
    """Check the value of `summary`. `has_whole` says whether each image has a vector of its own to offer."""
    if isinstance(written, bool | None):
        return bool(written)
    names = tuple(written) if isinstance(written, list | tuple) else (written,)
    for name in names or [""]:
        if name not in (*STATISTICS, WHOLE):
            advice = suggest(str(name), [*STATISTICS, WHOLE, "true", "false"])
            raise BadKey("summary", f"summary cannot be {name!r}; {advice}")
    if WHOLE in names and not has_whole:
        raise BadKey("summary", "summary 'whole' needs images as patches or windows, and cannot follow a feature map")
    return names


def _scaler_and_map(keys: dict[str, Any], data: Dataset, seed: int) -> Preprocessing:
    standardize = choice(PREPROCESSING, keys, "standardize")
    if choice(PREPROCESSING, keys, "feature_map") == "none":
        return Preprocessing(standardize)
    if hasattr(data.rows, "indptr"):
        raise BadKey("feature_map", "a feature map needs dense features, and these are sparse; remove this key")
    components, gamma = keys.get("components", PREPROCESSING["components"].default), keys.get("gamma")
    if type(components) is not int or not 1 <= components <= 20_000:
        raise BadKey("components", f"components must be a whole number from 1 to 20000; got {components!r}")
    if gamma is not None and not amount("gamma", gamma):
        raise BadKey("gamma", "gamma must be above 0")
    return Preprocessing(standardize, components, gamma and rounded(gamma), seed)
