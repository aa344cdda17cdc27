"""Features of series from random dilated shapelets, after RDST (Guillaume, Vrain and Elloumi, 2022).

A shapelet is `TAPS` values of one channel of a training series, `dilation` steps apart. It is slid along a series, and
gives three features: its least distance, where that is, and the share of places at which the distance is under the
shapelet's threshold. The distance is the sum of absolute differences, for most shapelets after standardising both.

A *bank* is `WIDTH` shapelets with the same settings, each in a vector lane of its own.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import inner, kernel
from lspray.compile.lanes import WIDTH, broadcast, fma, load, maximum, minimum, splat, store, where
from lspray.data.dataset import Index

Floats = NDArray[np.float32]
TAPS = 11
FEATURES = 3  # of each shapelet
CHANNEL, DILATION, IS_STANDARDISED = range(3)  # the columns of `settings`
_SUM, _FACTOR = TAPS, TAPS + 1  # the rows that follow the taps in a buffer of stretches
_STANDARDISED = 0.8  # the share of the shapelets that ignore level and scale
_THRESHOLD_QUANTILES = 0.05, 0.1
_FLAT = 1e-3  # of a channel's standard deviation: it is added to a stretch's own, so that a flat one stays flat


class Shapelets(NamedTuple):
    """All that is drawn and learnt. Series are `rows` (R, channels), of which `offsets` says where each starts."""

    centre: Floats  # (channels,)
    scale: Floats  # (channels,)
    settings: Index  # (banks, 3), sorted
    values: Floats  # (banks, TAPS, WIDTH)
    thresholds: Floats  # (banks, WIDTH)

    @classmethod
    def learn(cls, rows: Floats, offsets: Index, count: int, classes: Index | None = None, seed: int = 0) -> Self:
        """Draw shapelets for about `count` features.

        A threshold is a low quantile of the shapelet's distances along another series, of its class if there are any.
        """
        random, banks = np.random.default_rng([seed, *b"shapelets"]), max(1, round(count / FEATURES / WIDTH))
        lengths, spread = np.diff(offsets), rows.std(axis=0, dtype=np.float64)
        centre, scale = rows.mean(axis=0, dtype=np.float64), np.where(spread > 0, spread, 1)
        settings = _draw_settings(banks, int(np.median(lengths)), spread > 0, random)
        values, thresholds = np.empty((banks, TAPS, WIDTH), np.float32), np.empty((banks, WIDTH), np.float32)
        drawn = cls(centre.astype(np.float32), scale.astype(np.float32), settings, values, thresholds)

        sources = random.integers(len(lengths), size=(banks, WIDTH))
        others = _of_same_class(sources, np.zeros(len(lengths), np.int64) if classes is None else classes, random)
        spans = (TAPS - 1) * settings[:, DILATION, None]
        starts = offsets[sources] + random.integers(np.maximum(lengths[sources] - spans, 1))
        stops = np.minimum(starts + spans + 1, offsets[sources + 1])
        pieces = np.stack([starts, stops, offsets[others], offsets[others + 1]], axis=2)
        places = np.maximum(lengths[others] - spans, 1)
        ranks = (random.uniform(*_THRESHOLD_QUANTILES, places.shape) * places).astype(np.int64)

        columns, stretches, lanes = drawn._columns(rows), _buffer(offsets), np.arange(WIDTH)
        for bank, (channel, dilation, is_standardised) in enumerate(settings.tolist()):
            distances = np.full((WIDTH, places[bank].max()), np.inf, np.float32)
            _cut_bank(columns[channel], pieces[bank], dilation, is_standardised, stretches, values[bank], distances)
            distances.sort(axis=1)
            # A little above the distance itself, or rounding would decide whether its own place counts.
            thresholds[bank] = distances[lanes, ranks[bank]] + 1e-3
        return drawn

    def transform(self, rows: Floats, offsets: Index) -> Floats:
        """Return a row for each series, which holds its (banks, FEATURES, WIDTH) features."""
        features = np.empty((len(offsets) - 1, self.thresholds.size * FEATURES), np.float32)
        # Writable copies, or the kernel would be compiled again for read-only arrays.
        settings, values, thresholds = np.array(self.settings), np.array(self.values), np.array(self.thresholds)
        _transform(self._columns(rows), np.array(offsets), settings, values, thresholds, _buffer(offsets), features)
        return features

    def _columns(self, rows: Floats) -> Floats:
        return np.ascontiguousarray(((rows - self.centre) / self.scale).T, np.float32)


def _draw_settings(banks: int, length: int, varies: NDArray[np.bool_], random: np.random.Generator) -> Index:
    """The channels that vary take turns. Dilations come from a ladder, so that banks share their stretches."""
    channels = np.resize(random.permutation(np.flatnonzero(varies)) if varies.any() else [0], banks)
    widest = max((length - 1) // (TAPS - 1), 1)
    ladder = np.geomspace(1, widest, 3 * widest.bit_length()).round().astype(np.int64)
    settings = np.c_[channels, random.choice(ladder, banks), random.random(banks) < _STANDARDISED]
    return settings[np.lexsort(settings.T[::-1])]


def _of_same_class(sources: Index, classes: Index, random: np.random.Generator) -> Index:
    """Return for each source another series of its class, or itself if it is the only one."""
    order = np.argsort(classes, kind="stable")
    sizes = np.bincount(classes)
    first, size = (np.cumsum(sizes) - sizes)[classes[sources]], sizes[classes[sources]]
    own_place = np.argsort(order)[sources] - first
    return order[first + (own_place + random.integers(1, np.maximum(size, 2))) % size]


def _buffer(offsets: Index) -> Floats:
    """Return room for the stretches of the longest series. An odd number of cache lines a row spreads the rows out."""
    lines = int(np.diff(offsets).max()) // WIDTH + 1
    return np.empty((TAPS + 2, (lines | 1) * WIDTH), np.float32)


@inner
def _write_stretches(series: Floats, dilation: int, is_standardised: int, stretches: Floats) -> int:
    """Write the values under a shapelet at each place, and their sum, in a column each. Return the number of places.

    A series that is too short repeats its last value.
    """
    places = max(len(series) - (TAPS - 1) * dilation, 1)
    sums, factors = stretches[_SUM], stretches[_FACTOR]
    for place in range(places):
        sums[place] = factors[place] = 0
    for tap in range(TAPS):
        row, shifted = stretches[tap], series[min(tap * dilation, len(series) - 1) :]
        for place in range(places):
            row[place] = shifted[place]
            sums[place] += shifted[place]
    if is_standardised:
        for tap in range(TAPS):
            row = stretches[tap]
            for place in range(places):
                row[place] -= sums[place] * np.float32(1 / TAPS)
                factors[place] += row[place] * row[place]
        for place in range(places):
            sums[place] = 0
            factors[place] = np.float32(1) / (np.sqrt(factors[place] / np.float32(TAPS)) + np.float32(_FLAT))
        for tap in range(TAPS):
            row = stretches[tap]
            for place in range(places):
                row[place] *= factors[place]
                sums[place] += row[place]
    return places


@kernel
def _cut_bank(
    channel: Floats,
    pieces: Index,
    dilation: int,
    is_standardised: int,
    stretches: Floats,
    values: Floats,
    distances: Floats,
) -> None:
    """Write each lane's shapelet to `values`, and its distances along another series to its row of `distances`.

    A lane's row of `pieces` has the start and the stop of the shapelet in `channel`, and then those of that series.
    """
    for lane in range(WIDTH):
        _write_stretches(channel[pieces[lane, 0] : pieces[lane, 1]], dilation, is_standardised, stretches)
        for tap in range(TAPS):
            values[tap, lane] = stretches[tap, 0]
        places = _write_stretches(channel[pieces[lane, 2] : pieces[lane, 3]], dilation, is_standardised, stretches)
        own = distances[lane]
        for place in range(places):
            own[place] = 0
        for tap in range(TAPS):
            row, value = stretches[tap], values[tap, lane]
            for place in range(places):
                own[place] += abs(row[place] - value)


@inner
def _match_bank(stretches: Floats, places: int, values: Floats, thresholds: Floats, features: Floats) -> None:
    """Write one bank's features. As |a − b| = 2·max(a, b) − a − b, a tap takes two operations and not three."""
    own_sum = splat(0.0)
    for tap in range(TAPS):
        own_sum = own_sum + load(values, tap * WIDTH)
    # Until the end, distances have the shapelet's own sum added to them.
    threshold, least = load(thresholds, 0) + own_sum, splat(np.inf)
    here = best = matches = splat(0.0)
    stride = stretches.shape[1]
    for place in range(places):
        larger = maximum(broadcast(stretches, place), load(values, 0))
        for tap in range(1, TAPS):
            larger = larger + maximum(broadcast(stretches, tap * stride + place), load(values, tap * WIDTH))
        distance = fma(larger, 2.0, -broadcast(stretches, _SUM * stride + place))
        best, least = where(distance < least, here, best), minimum(distance, least)
        matches = matches + where(distance < threshold, 1.0, 0.0)
        here = here + 1.0
    store(features, 0, maximum(least - own_sum, 0.0))
    store(features, WIDTH, best / places)
    store(features, 2 * WIDTH, matches / places)


@kernel
def _transform(
    columns: Floats,
    offsets: Index,
    settings: Index,
    values: Floats,
    thresholds: Floats,
    stretches: Floats,
    features: Floats,
) -> None:
    """Fill `features`. Banks with the same settings are neighbours, and share their stretches."""
    for i in range(len(offsets) - 1):
        ready, places = (-1, -1, -1), 0
        for bank in range(len(settings)):
            needed = settings[bank, CHANNEL], settings[bank, DILATION], settings[bank, IS_STANDARDISED]
            if needed != ready:
                series = columns[needed[CHANNEL], offsets[i] : offsets[i + 1]]
                places = _write_stretches(series, needed[DILATION], needed[IS_STANDARDISED], stretches)
                ready = needed
            _match_bank(stretches, places, values[bank], thresholds[bank], features[i, bank * FEATURES * WIDTH :])
