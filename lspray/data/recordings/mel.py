"""The log-mel front end: a sound becomes frames of the logarithm of its power in bands that widen with pitch."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

BANDS = 64
_FRAME_SECONDS, _HOP_SECONDS = 0.025, 0.010
_FLOOR = 1e-9  # of the power of a full-scale wave. Digital silence would have no logarithm.
_FRAMES_AT_ONCE = 4096


def hop(rate: float) -> int:
    """Return the number of samples from one frame to the next."""
    return max(1, round(_HOP_SECONDS * rate))


def band_centres(rate: float) -> NDArray[np.float64]:
    """Return each band's centre in hertz."""
    return _edges(rate)[1:-1]


def log_mel(samples: NDArray[np.float32], rate: float) -> NDArray[np.float32]:
    """Return (frames, BANDS) in decibels. Frame i is centred on the middle of the samples from i·hop to (i + 1)·hop."""
    step = hop(rate)
    width = max(step, round(_FRAME_SECONDS * rate), 4)
    count, before = -(-len(samples) // step), (width - step) // 2
    padded = np.zeros((count - 1) * step + width, np.float32)
    padded[before : before + len(samples)] = samples
    frames = sliding_window_view(padded, width)[::step]
    taper = np.hanning(width + 1)[:-1].astype(np.float32)
    taper /= taper.sum()
    size = max(512, 1 << (width - 1).bit_length())  # long enough that the narrowest band holds a bin
    parts = []
    for start in range(0, count, _FRAMES_AT_ONCE):
        power = np.abs(fft.rfft(frames[start : start + _FRAMES_AT_ONCE] * taper, size)) ** 2
        parts.append(10 * np.log10(power @ _filters(rate, size) + _FLOOR))
    return np.concatenate(parts, dtype=np.float32)


def _edges(rate: float) -> NDArray[np.float64]:
    """Return frequencies from 0 to half the rate, evenly spaced on the scale mel = 2595 log10(1 + hertz / 700)."""
    return np.geomspace(700, 700 + rate / 2, BANDS + 2) - 700


@cache
def _filters(rate: float, size: int) -> NDArray[np.float64]:
    """Return (bins, BANDS): for each band, a triangle from its lower neighbour's centre to its upper one's."""
    hertz, edges = fft.rfftfreq(size, 1 / rate), _edges(rate)
    return np.column_stack([np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)])
