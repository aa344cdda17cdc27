"""Features of series from the quantiles of their intervals, after QUANT (Dempster, Schmidt and Webb, 2024).

A series is seen in four forms: its values, their smoothed differences, their second differences, and the sizes of its
Fourier coefficients. Each form is cut into 1, 2, 4, … equal intervals, and again with the cuts moved by half an
interval. The cuts are at shares of the length, so series of any length have the same features.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from lspray.compile.jit import kernel
from lspray.data.dataset import Index

Floats = NDArray[np.float32]
FORMS = 4
_LENGTHS = (1, 1, 1, 0.5)  # of each form, as a share of the series'
_DEEPEST = 6  # the finest cut is into 2 ** 5 intervals
_STEPS_A_QUANTILE = 4
_SMOOTHING = 5  # steps
_BATCH_VALUES = 2**14


def plan_cuts(length: int, channels: int, most: int) -> Index:
    """Return the cuts for series of about this length, as rows of (form, parts, is shifted, quantiles an interval).

    An interval gets a quantile for every four steps. If that makes over `most` features it gets fewer, and once each
    has only one, the finest cuts are left off. The four forms of every channel always have a feature each.
    """
    steps, depth = float(_STEPS_A_QUANTILE), _DEEPEST
    while True:
        cuts = _cuts(length, depth, steps)
        if channels * count_features(cuts) <= most or (depth == 1 and steps >= length):
            return cuts
        if depth > 1 and steps * 2 ** (depth - 1) >= 2 * length:
            depth -= 1
        else:
            steps *= 1.25


def _cuts(length: int, depth: int, steps: float) -> Index:
    cuts = []
    for form, share in enumerate(_LENGTHS):
        size = max(1.0, share * length)
        for parts in (2**level for level in range(depth) if 2**level <= size):
            quantiles = math.ceil(size / parts / steps)
            cuts.append((form, parts, 0, quantiles))
            if 1 < parts <= size / 2:
                cuts.append((form, parts, 1, quantiles))
    return np.array(cuts, np.int64)


def count_features(cuts: Index) -> int:
    """Return how many features one channel has."""
    return int(((cuts[:, 1] - cuts[:, 2]) * cuts[:, 3]).sum())


def interval_quantiles(rows: Floats, offsets: Index, cuts: Index) -> Floats:
    """Return (series, features), by form, then by channel. Series i is `rows[offsets[i]:offsets[i+1]]`."""
    channels = rows.shape[1]
    cuts_of = [cuts[cuts[:, 0] == form] for form in range(FORMS)]
    ends = np.cumsum([0, *(channels * count_features(own) for own in cuts_of)])
    features = np.empty((len(offsets) - 1, ends[-1]), np.float32)
    lengths = np.diff(offsets)
    for chosen in _batches(lengths, channels):
        # Series of one length go through together, as if they were further channels of one series.
        steps = offsets[chosen, None] + np.arange(lengths[chosen[0]])
        series = np.array(rows[steps].transpose(0, 2, 1), np.float64, order="C").reshape(len(chosen) * channels, -1)
        for form, values in enumerate(_forms(series)):
            quantiles = np.empty((len(chosen), ends[form + 1] - ends[form]), np.float32)
            _write_quantiles(values, values.argsort(axis=1), cuts_of[form], quantiles.reshape(-1))
            features[chosen, ends[form] : ends[form + 1]] = quantiles
    return features


def _batches(lengths: Index, channels: int) -> Iterator[Index]:
    for length in np.unique(lengths):
        alike, size = np.flatnonzero(lengths == length), max(1, _BATCH_VALUES // (length * channels))
        yield from np.split(alike, range(size, len(alike), size))


def _forms(series: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """Each is (channels, steps), with at least one step."""
    if series.shape[1] < 3:
        series = np.pad(series, [(0, 0), (0, 3 - series.shape[1])], "edge")
    differences = np.diff(series)
    smoothed = uniform_filter1d(differences, _SMOOTHING, mode="nearest")
    return [series, smoothed, np.diff(differences), np.abs(np.fft.rfft(series, norm="ortho"))]


@kernel
def _write_quantiles(values: NDArray[np.float64], rising: Index, cuts: Index, out: Floats) -> None:
    """Fill `out`. `rising` has each channel's steps in the order of their values.

    Dealing the steps out in that order sorts all the intervals of a cut in one pass. Every second quantile has its
    interval's mean taken off, so that it shows the shape whatever the level. A lone quantile is the median.
    """
    length, written = values.shape[1], 0
    ordered = np.empty(length)
    owner, filled = np.empty(length, np.int64), np.empty(length, np.int64)
    for channel in range(len(values)):
        for cut in range(len(cuts)):
            parts, shift, count = cuts[cut, 1], cuts[cut, 2], cuts[cut, 3]
            # A shifted cut leaves half an interval over at each end. These are sorted too, but not read.
            for part in range(-shift, parts):
                start = max((2 * part + shift) * length // (2 * parts), 0)
                stop = min((2 * part + 2 + shift) * length // (2 * parts), length)
                for step in range(start, stop):
                    owner[step], filled[step] = start, 0
            for step in rising[channel]:
                start = owner[step]
                ordered[start + filled[start]] = values[channel, step]
                filled[start] += 1
            for part in range(parts - shift):
                start = (2 * part + shift) * length // (2 * parts)
                size = (2 * part + 2 + shift) * length // (2 * parts) - start
                if size == 0:  # the series is too short for this cut, and the step at that place stands in
                    for k in range(count):
                        out[written + k] = 0 if k % 2 else values[channel, start]
                else:
                    mean = 0.0
                    for step in range(start, start + size):
                        mean += ordered[step] / size
                    for k in range(count):
                        place = (size - 1) * (k / (count - 1) if count > 1 else 0.5)
                        below = start + int(place)
                        above = min(below + 1, start + size - 1)
                        quantile = ordered[below] + (place - int(place)) * (ordered[above] - ordered[below])
                        out[written + k] = quantile - mean if k % 2 else quantile
                written += count
