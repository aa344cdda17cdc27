from itertools import groupby, pairwise

import numpy as np
import pytest

from lspray.data.features.convolutions import Convolutions


def outputs(filters, series, bank, mirrored):
    """(T, 16), by the definition."""
    block, source, dilation, _ = filters.banks[bank]
    x = (series - filters.centre).astype(float) @ filters.mixtures[block]
    if source == 1:
        x = np.diff(x, axis=0, append=x[-1:])
    if source == 2:
        x = np.array([x[max(t - dilation, 0) : t + dilation + 1].sum(0) for t in range(len(x))]) / (2 * dilation + 1)
    padded = np.pad(x, [(4 * dilation, 4 * dilation), (0, 0)])
    return sum(filters.weights[bank, 8 - j if mirrored else j] * padded[j * dilation :][: len(x)] for j in range(9))


def pooled(y):
    above = np.flatnonzero(y > 0)
    if not len(above):
        return 0, 0, 0, 0
    longest = max(len(list(run)) for positive, run in groupby(y > 0) if positive)
    return len(above) / len(y), y[above].mean(), (2 * above.mean() + 1) / len(y) - 1, longest


def slow_features(filters, series, start, stop):
    features = []
    for bank, side in np.ndindex(filters.thresholds.shape[:2]):
        y = outputs(filters, series, bank, side)[start:stop] - filters.thresholds[bank, side]
        _, _, dilation, inside = filters.banks[bank]
        y = y[4 * dilation : -4 * dilation] if inside and len(y) > 8 * dilation else y
        features += list(np.transpose([pooled(lane) for lane in y.T]))
    for first in range(len(filters.thresholds), len(filters.banks), 4):
        y = np.array([outputs(filters, series, first + k // 2, k % 2)[start:stop] for k in range(8)])
        for k in range(8):
            features.append(np.sqrt(np.mean((y[k] == y.max(0)) * np.maximum(y[k], 0), axis=0)))
            features.append(np.sqrt(np.mean((y[k] == y.min(0)) & (y[k] <= -1e-4), axis=0)))
    return np.concatenate(features)[: filters.sizes[0]]


def random_series(channels, lengths):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((sum(lengths), channels)).cumsum(axis=0) * 10.0 ** np.arange(channels) + 50
    return rows.astype(np.float32), np.r_[0, np.cumsum(lengths)]


@pytest.mark.parametrize(("channels", "count", "window"), [(1, 1000, None), (3, 900, (30, 17)), (2, 37, None)])
def test_the_kernel_matches_the_definition(channels, count, window):
    rows, offsets = random_series(channels, [70, 1, 5, 48])
    filters = Convolutions.learn(rows, offsets, count, window)
    features, windows = filters.transform(rows, offsets)
    length, stride = window or (70, 1)
    expected = [
        slow_features(filters, rows[first:last], start, start + length)
        for first, last in pairwise(offsets)
        for start in range(0, max(last - first - length, 0) + 1, stride)
    ]
    assert windows.tolist() == ([0, 3, 4, 5, 7] if window else [0, 1, 2, 3, 4])
    np.testing.assert_allclose(features, expected, atol=2e-3)


def test_features_depend_on_neither_units_nor_other_series():
    rows, offsets = random_series(3, [40, 60, 25])
    rows[:, 1] = 7
    filters = Convolutions.learn(rows, offsets, 1000)
    features = filters.transform(rows, offsets)[0]
    assert np.array_equal(filters.transform(rows[100:], np.array([0, 25]))[0], features[2:])
    scaled = rows * np.float32([1024, 2, 0.125])
    assert np.array_equal(Convolutions.learn(scaled, offsets, 1000).transform(scaled, offsets)[0], features)
