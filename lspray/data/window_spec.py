"""The data key `window`, which cuts a series into candidates."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, field_validator, model_validator

from lspray.data.key_types import Count
from lspray.errors import BadKey

_DURATION = re.compile(r"(\d+\.?\d*|\.\d+) ?(ms|s|min)")


def _seconds(duration: str) -> float:
    found = _DURATION.fullmatch(duration)
    if not found or not float(found[1]):
        raise ValueError("expected a whole number of frames or, for recordings, a time such as 2.5s or 250ms")
    return float(found[1]) * {"ms": 0.001, "s": 1, "min": 60}[found[2]]


class Window(BaseModel):
    """Cuts each series into windows, and makes every window a candidate."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    length: Count | str
    """The number of frames in a window. For recordings it may be a time, such as `250ms`, `2.5s` or `1min`. A list or a
    range of numbers of frames is searched."""
    stride: Count | str = 1
    """The distance from the start of one window to the start of the next. If `length` is a time, the default is half of
    it."""
    pool: Count | None = None
    """Cuts each window into this many parts, and keeps the mean of each. Without it, a window keeps all its frames."""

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
