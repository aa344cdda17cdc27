"""The default search spaces of the linear kinds. J weighs the mean loss by C, so C's range grows with the data."""

from itertools import cycle
from typing import Any

from lspray.data.dataset import Dataset
from lspray.pipeline.kinds.parameters import series_features
from lspray.pipeline.parameters import DefaultSpace
from lspray.pipeline.steps.categories import feature_count

_SEARCHED: dict[str, dict[str, Any]] = {
    "m3e": {"alpha": [0.1, 0.5, 2, 10, "inf"]},
    "epsilon": {"epsilon": {"low": 0.01, "high": 3, "log": True}},
    "softmax_margin": {"epsilon_y": [0.1, 0.3, 1]},
    "uf": {"epsilon_h": {"low": 0.03, "high": 10, "log": True}, "alpha": [0.5, 2, 10, "inf"], "beta": [0, 0.5, 1]},
}
_OF_HIDDEN = ("epsilon_h", "alpha", "beta")
# The first entry of each is C over the middle of its range.
_PORTFOLIO = [
    (1, {"epsilon_h": 0.3, "alpha": 2, "beta": 0.5, "epsilon": 0.3, "epsilon_y": 1}),
    (0.1, {"epsilon_h": 1, "alpha": 2, "beta": 0.5, "epsilon": 1, "epsilon_y": 0.3}),
    (10, {"epsilon_h": 3, "alpha": 0.5, "beta": 1, "epsilon": 0.1, "epsilon_y": 1}),
    (0.3, {"epsilon_h": 0.1, "alpha": 10, "beta": 1, "epsilon": 0.03, "epsilon_y": 0.1}),
]


def one_digit(value: float) -> float | int:
    """Round to one significant digit, so that a default space reads well in a sweep file."""
    rounded = float(f"{value:.0e}")
    return int(rounded) if rounded >= 1 else rounded


def log_range(middle: float, reach: float) -> dict[str, Any]:
    """Return the range from `middle` / `reach` to `middle` × `reach`."""
    return {"low": one_digit(middle / reach), "high": one_digit(middle * reach), "log": True}


def linear_space(method: str, keys: dict[str, Any], data: Dataset, hidden: bool) -> DefaultSpace:
    """C times the squared length of a feature vector, over n, is what sets the strength of the penalty."""
    middle = 30 * len(data) / _squared_length(keys, data)
    axes = {name: axis for name, axis in _SEARCHED.get(method, {}).items() if hidden or name not in _OF_HIDDEN}
    portfolio = [{"C": one_digit(middle * factor), **others} for factor, others in _PORTFOLIO]
    if keys.get("feature_map") == "nystroem":  # the kernel's width matters more than C, so it is varied first
        portfolio = [point | {"C": one_digit(middle)} for point in portfolio[:3]] + portfolio[1:3]
    return with_kernel_width(DefaultSpace({"C": log_range(middle, 100), **axes}, portfolio), keys, data)


def with_kernel_width(space: DefaultSpace, keys: dict[str, Any], data: Dataset) -> DefaultSpace:
    """Under a kernel map, its width is searched too: over few values, since each is a map of its own."""
    if keys.get("feature_map") != "nystroem" or "gamma" in space.axes:
        return space
    widths = [one_digit(factor / _squared_length(keys | {"feature_map": "none"}, data)) for factor in (1, 3, 0.3, 0.1)]
    portfolio = [{**point, "gamma": width} for point, width in zip(space.portfolio, cycle(widths[:3]))]
    return DefaultSpace({**space.axes, "gamma": sorted(widths)}, portfolio)


def _squared_length(keys: dict[str, Any], data: Dataset) -> float:
    """Estimate the squared length of a standardised feature vector, from the data's shape alone."""
    if keys.get("feature_map") == "nystroem":
        return 1
    if hasattr(data.rows, "nnz"):
        return max(1, data.rows.nnz / data.rows.shape[0])
    if count := series_features(keys):
        return count
    window = keys.get("window") or {}
    return feature_count(data) * (window.get("pool") or window.get("length") or 1)
