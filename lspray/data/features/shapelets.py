"""Features of series from random dilated shapelets, after RDST (Guillaume, Vrain and Elloumi, 2022).

A shapelet is `TAPS` values of one channel of a training series, `dilation` steps apart. It is slid along a series, and
gives three features: its least distance, where that is, and the share of places at which the distance is under the
shapelet's threshold. The distance is the sum of absolute differences, for most shapelets after standardising both.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import REORDER, kernel
from lspray.data.dataset import Index

Floats = NDArray[np.float32]
TAPS = 11
FEATURES = 3  # of each shapelet
_STANDARDISED = 0.8  # the share of the shapelets that ignore level and scale
_THRESHOLD_QUANTILES = 0.05, 0.1
_FLAT = 1e-3  # of a channel's standard deviation: it is added to a stretch's own, so that a flat one stays flat


class Shapelets(NamedTuple):
    """All that is drawn and learnt. Series are `rows` (R, channels), of which `offsets` says where each starts."""

    centre: Floats  # (channels,)
    scale: Floats  # (channels,)
    settings: Index  # (shapelets, 3), sorted: the channel, the dilation, and whether it is standardised
    values: Floats  # (shapelets, TAPS)
    thresholds: Floats  # (shapelets,)

    @classmethod
    def learn(cls, rows: Floats, offsets: Index, count: int, classes: Index | None = None, seed: int = 0) -> Self:
        """Draw shapelets for about `count` features.

        A threshold is a low quantile of the shapelet's distances along another series, of its class if there are any.
        """
        random, number = np.random.default_rng([seed, *b"shapelets"]), max(1, count // FEATURES)
        spread = rows.std(axis=0, dtype=np.float64)
        centre, scale = rows.mean(axis=0, dtype=np.float64), np.where(spread > 0, spread, 1)
        widest = max((int(np.median(np.diff(offsets))) - 1) // (TAPS - 1), 1)
        channels = random.choice(np.flatnonzero(spread > 0) if spread.any() else [0], number)
        # Dilations come from a ladder, so that many shapelets share the work of standardising a series.
        ladder = np.geomspace(1, widest, 3 * widest.bit_length()).round().astype(np.int64)
        settings = np.c_[channels, random.choice(ladder, number), random.random(number) < _STANDARDISED]
        settings = settings[np.lexsort(settings.T[::-1])]
        sources = random.integers(len(offsets) - 1, size=number)
        others = _of_same_class(sources, np.zeros(len(offsets) - 1, np.int64) if classes is None else classes, random)
        values, thresholds = np.empty((number, TAPS), np.float32), np.empty(number, np.float32)
        drawn = cls(centre.astype(np.float32), scale.astype(np.float32), settings, values, thresholds)
        columns, levels = drawn._columns(rows), random.uniform(*_THRESHOLD_QUANTILES, number)
        for k, (channel, dilation, is_standardised) in enumerate(settings.tolist()):
            source, other = (columns[channel, offsets[i] : offsets[i + 1]] for i in (sources[k], others[k]))
            stretches = _stretches(source, dilation, is_standardised)
            values[k] = stretches[:, random.integers(stretches.shape[1])]
            distances = np.abs(_stretches(other, dilation, is_standardised) - values[k, :, None]).sum(axis=0)
            # A little above the distance itself, or rounding would decide whether its own place counts.
            thresholds[k] = np.sort(distances)[int(levels[k] * len(distances))] + 1e-3
        return drawn

    def transform(self, rows: Floats, offsets: Index) -> Floats:
        """Return (series, shapelets × 3)."""
        features = np.empty((len(offsets) - 1, len(self.values), FEATURES), np.float32)
        # Writable copies, or the kernel would be compiled again for read-only arrays.
        settings, values, thresholds = np.array(self.settings), np.array(self.values), np.array(self.thresholds)
        _transform(self._columns(rows), np.array(offsets), settings, values, thresholds, features)
        return features.reshape(len(features), -1)

    def _columns(self, rows: Floats) -> Floats:
        return np.ascontiguousarray(((rows - self.centre) / self.scale).T, np.float32)


def _of_same_class(sources: Index, classes: Index, random: np.random.Generator) -> Index:
    """Return for each source another series of its class, or itself if it is the only one."""
    order = np.argsort(classes, kind="stable")
    sizes = np.bincount(classes)
    first, size = (np.cumsum(sizes) - sizes)[classes[sources]], sizes[classes[sources]]
    own_place = np.argsort(order)[sources] - first
    return order[first + (own_place + random.integers(1, np.maximum(size, 2))) % size]


@kernel(fastmath=REORDER)
def _stretches(series: Floats, dilation: int, is_standardised: int) -> Floats:
    """Return (TAPS, places): the values under a shapelet at each place. A series too short repeats its last value."""
    places = max(len(series) - (TAPS - 1) * dilation, 1)
    stretches = np.empty((TAPS, places), np.float32)
    for tap in range(TAPS):
        shifted = series[min(tap * dilation, len(series) - 1) :]
        for place in range(places):
            stretches[tap, place] = shifted[place]
    if is_standardised:
        for place in range(places):
            mean, squares = np.float32(0), np.float32(0)
            for tap in range(TAPS):
                mean += stretches[tap, place]
            mean /= np.float32(TAPS)
            for tap in range(TAPS):
                squares += (stretches[tap, place] - mean) ** 2
            deviation = np.sqrt(squares / np.float32(TAPS)) + np.float32(_FLAT)
            for tap in range(TAPS):
                stretches[tap, place] = (stretches[tap, place] - mean) / deviation
    return stretches


@kernel(fastmath=REORDER)
def _transform(
    columns: Floats, offsets: Index, settings: Index, values: Floats, thresholds: Floats, features: Floats
) -> None:
    """Fill `features`. Shapelets with the same settings are neighbours, and share their stretches."""
    for i in range(len(offsets) - 1):
        distances = np.empty(offsets[i + 1] - offsets[i], np.float32)
        # Floats that are not negative have the order of their bits, and the least of whole numbers is vectorised.
        bits = distances.view(np.int32)
        k = 0
        while k < len(values):
            channel, dilation, is_standardised = settings[k]
            stretches = _stretches(columns[channel, offsets[i] : offsets[i + 1]], dilation, is_standardised)
            places = stretches.shape[1]
            while k < len(values) and (settings[k, 0], settings[k, 1], settings[k, 2]) == (
                channel,
                dilation,
                is_standardised,
            ):
                shapelet, threshold = values[k], thresholds[k]
                for place in range(places):
                    distance = np.float32(0)
                    for tap in range(TAPS):
                        distance += abs(stretches[tap, place] - shapelet[tap])
                    distances[place] = distance
                least, matches = bits[0], 0
                for place in range(places):
                    least = min(least, bits[place])
                    matches += distances[place] < threshold
                best = 0
                while bits[best] != least:
                    best += 1
                features[i, k, 0], features[i, k, 1], features[i, k, 2] = (
                    distances[best],
                    best / places,
                    matches / places,
                )
                k += 1
