"""Features of series from random dilated convolutions, pooled over a whole series or over each of its windows.

The ideas are those of MiniRocket (Dempster, Schmidt and Webb, 2021), MultiRocket (Tan et al., 2022) and Hydra
(Dempster, Schmidt and Webb, 2023).

A filter has nine taps, and is used with its mirror image. Its input adds or subtracts one to nine standardised
channels, which may be differenced, or averaged over twice the dilation. Beyond the ends of a series it is zero. Its
dilation is log-uniform, from 1 up to an eighth of the window, or of the length that 90% of the series stay within.

Threshold filters (70%) have three taps of 2 and six of −1, except for a few that only add three taps and so see the
level. The threshold is the filter's output at a random training step. The features describe the steps above it: their
fraction, mean excess, mean position and longest run. Half of these filters count only the steps where they lie wholly
inside the window.

Competing filters (30%) have Gaussian taps that sum to zero, and come in sets of eight. Each gives the square roots of
its mean output where it is the largest, and of how often it is the smallest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.lanes import WIDTH, aligned_zeros
from lspray.data.dataset import Index
from lspray.data.features import convolution_kernels as kernels
from lspray.data.features.convolution_kernels import DIFFERENCES, MEANS, POOLINGS, RIVALS, TAPS, VALUES

Floats = NDArray[np.float32]
_COMPETING = 0.3  # the share of the features that come from competing filters
_SOURCES = (VALUES, DIFFERENCES, MEANS)
_LEVELS = 0.1  # the share of the other filters that do not add up to zero
_MOST_BLOCKS = 32  # of mixtures
_GOLDEN = (5**0.5 - 1) / 2


class Convolutions(NamedTuple):
    """All that is drawn and learnt. Series are `rows` (R, channels), of which `offsets` says where each starts."""

    sizes: Index  # the number of features, then the windows' length and stride; a length of 0 is the whole series
    centre: Floats  # (channels,)
    mixtures: Floats  # (blocks, channels, WIDTH)
    banks: Index  # (banks, 4)
    weights: Floats  # (banks, TAPS, WIDTH)
    thresholds: Floats  # (banks that do not compete, 2, WIDTH)

    @classmethod
    def learn(
        cls, rows: Floats, offsets: Index, count: int, window: tuple[int, int] | None = None, seed: int = 0
    ) -> "Convolutions":
        """Filters for `count` features. They see no labels."""
        rng = np.random.default_rng([seed, *b"convolutions"])
        contests = int(_COMPETING * count) // (2 * RIVALS * WIDTH)
        pooled = -(-(count - contests * 2 * RIVALS * WIDTH) // (2 * POOLINGS * WIDTH))
        longest = int(np.quantile(np.diff(offsets), 0.9))
        span = min(window[0], longest) if window else longest
        mixtures = _mixtures(rows, min(pooled, _MOST_BLOCKS), rng)
        banks = [_banks(pooled, len(mixtures), _SOURCES, span, rng)]
        banks.append(_banks(contests, len(mixtures), (VALUES, DIFFERENCES), span, rng).repeat(RIVALS // 2, axis=0))
        banks[1][:, kernels.INSIDE] = 0
        weights = np.concatenate([_patterns(banks[0], rng), _rivals(len(banks[1]), rng)], dtype=np.float32)
        centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        sizes = np.array([count, *(window or (0, 1))])
        drawn = cls(sizes, centre, mixtures, np.concatenate(banks), weights, np.empty((pooled, 2, WIDTH), np.float32))
        drawn._draw_thresholds(rows, offsets, rng)
        return drawn

    def _draw_thresholds(self, rows: Floats, offsets: Index, rng: np.random.Generator) -> None:
        """An output at a random step of a random series is a random quantile of the filter's outputs."""
        buffers, lanes = aligned_zeros(4, int(np.diff(offsets).max()), WIDTH), np.arange(WIDTH)
        chosen = np.resize(rng.permutation(len(offsets) - 1), len(self.thresholds))
        for bank, i in enumerate(chosen.tolist()):
            series = rows[offsets[i] : offsets[i + 1]] - self.centre
            kernels.respond(series, self.mixtures, self.banks, self.weights, bank, buffers)
            margin = kernels.REACH * self.banks[bank, kernels.DILATION] * self.banks[bank, kernels.INSIDE]
            margin *= len(series) > 2 * margin
            steps = rng.integers(margin, len(series) - margin, (2, WIDTH)) + np.array([[0], [len(series)]])
            self.thresholds[bank] = buffers[2:].reshape(-1, WIDTH)[steps, lanes]
        # Off the value itself, or rounding would decide whether a flat stretch is above it.
        self.thresholds[:] += rng.choice(np.array([-1e-4, 1e-4], np.float32), self.thresholds.shape)

    def transform(self, rows: Floats, offsets: Index) -> tuple[Floats, Index]:
        """A row of features for each window, and the offsets of each series' windows among them."""
        count, length, stride = self.sizes.tolist()
        longest = int(np.diff(offsets).max())
        windows = window_offsets(offsets, length or longest, stride)
        features = np.empty((windows[-1], count), np.float32)
        buffers = aligned_zeros(2 + RIVALS, longest, WIDTH)
        mixtures, banks, weights, thresholds = map(np.array, self[2:])  # writable, or the kernel would compile again
        series = np.ascontiguousarray(rows - self.centre, np.float32)
        cuts = np.array(offsets), windows, length or longest, stride
        kernels.transform(series, *cuts, mixtures, banks, weights, thresholds, buffers, features)
        counts = features[:, self.thresholds.size * POOLINGS :]
        np.sqrt(counts, out=counts)
        return features, windows


def window_offsets(offsets: Index, length: int, stride: int) -> Index:
    """Window h starts at step h·stride. A series shorter than `length` is one window."""
    return np.r_[0, np.cumsum(np.maximum(np.diff(offsets) - length, 0) // stride + 1)]


def _mixtures(rows: Floats, blocks: int, rng: np.random.Generator) -> Floats:
    """Each lane adds or subtracts one to nine standardised channels, and more often few."""
    channels = rows.shape[1]
    scale = np.array([column.std(dtype=np.float64) for column in rows.T])
    if channels == 1:
        return np.full((1, 1, WIDTH), 1 / (scale[0] or 1), np.float32)
    varies = scale > 1e-7 * np.abs(rows[0])
    sizes = (min(max(varies.sum(), 1), 9) + 1) ** rng.random((blocks, 1, WIDTH)) // 1
    ranks = (rng.random((blocks, channels, WIDTH)) + ~varies[:, None]).argsort(axis=1).argsort(axis=1)
    signs = rng.choice([-1, 1], ranks.shape) * (ranks < sizes) * varies[:, None]
    return (signs / np.sqrt(sizes) / np.where(varies, scale, 1)[:, None]).astype(np.float32)


def _banks(count: int, blocks: int, sources: tuple[int, ...], span: int, rng: np.random.Generator) -> Index:
    """Each source gets dilations spread evenly in their logarithm, up to a filter as long as `span`."""
    turn, source = np.divmod(np.arange(count), len(sources))
    largest = max((span - 1) // (TAPS - 1), 1)
    dilations = ((largest + 1) ** ((turn * _GOLDEN + rng.random(len(sources))[source]) % 1)).astype(np.int64)
    mixture = np.resize(rng.permutation(blocks), count)[rng.permutation(count)]
    banks = np.column_stack([mixture, np.take(sources, source), dilations, turn % 2])
    return banks[np.lexsort(banks.T[::-1])]  # so that banks in a row share their work


def _patterns(banks: Index, rng: np.random.Generator) -> NDArray[np.floating]:
    """Three taps of 2 and six of −1, or their opposites. Some add up to 3 and not 0, and so see the signal's level."""
    high = rng.random((len(banks), TAPS, WIDTH)).argsort(axis=1) < 3
    levels = (rng.random((len(banks), 1, WIDTH)) < _LEVELS) & (banks[:, kernels.SOURCE, None, None] != DIFFERENCES)
    return np.where(levels, high, 3.0 * high - 1) * rng.choice([-1, 1], levels.shape)


def _rivals(count: int, rng: np.random.Generator) -> NDArray[np.floating]:
    weights = rng.standard_normal((count, TAPS, WIDTH))
    weights -= weights.mean(axis=1, keepdims=True)
    return weights / np.abs(weights).sum(axis=1, keepdims=True)
