"""XGBoost and LightGBM take any name as an argument, and pass over one that they do not know. Ask them which."""

import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

import numpy as np

_X, _Y = np.arange(8.0).reshape(4, 2), np.array([0, 1, 0, 1])


def is_passed_over(estimator_class: type, name: str, given: dict[str, Any]) -> bool:
    """Say whether the library behind the class would ignore `name`, which is among the `given` arguments."""
    for base in estimator_class.__mro__:
        if ask := _LIBRARIES.get(base.__module__.partition(".")[0]):
            return ask(name, given)
    return False


def _unused_by_xgboost(name: str, given: dict[str, Any]) -> bool:
    import xgboost

    # These three decide which other names have a meaning.
    settings = {key: given[key] for key in ("booster", "objective", "tree_method", name) if key in given}
    # The trial's data is made up, so it may fail on a value that suits the user's. The name was known, then.
    with warnings.catch_warnings(record=True, action="always") as caught, suppress(xgboost.core.XGBoostError):
        xgboost.train(settings | {"nthread": 1, "verbosity": 1}, xgboost.DMatrix(_X, _Y, nthread=1), 1)
    said = [str(warning.message) for warning in caught]
    return any("are not used" in message and f'"{name}"' in message for message in said)


def _unknown_to_lightgbm(name: str, given: dict[str, Any]) -> bool:
    import lightgbm

    settings = {name: given[name], "num_threads": 1, "verbosity": 0}
    with redirect_stdout(io.StringIO()) as said, suppress(lightgbm.basic.LightGBMError):
        lightgbm.Dataset(_X, _Y, params=settings).construct()
    return f"Unknown parameter: {name}\n" in said.getvalue()


_LIBRARIES: dict[str, Callable[[str, dict[str, Any]], bool]] = {
    "xgboost": _unused_by_xgboost,
    "lightgbm": _unknown_to_lightgbm,
}
