"""The compiled features of series, each against a slow twin that shares no code with it."""

import numpy as np
import pytest

from lspray.data.features.intervals import count_features, interval_quantiles, plan_cuts
from lspray.data.features.shapelets import Shapelets

LENGTHS = 1, 2, 7, 33, 40, 40, 64


def packed(lengths=LENGTHS, channels=2):
    rng = np.random.default_rng(0)
    series = [(5 + rng.normal(size=(length, channels)).cumsum(axis=0)).astype(np.float32) for length in lengths]
    return series, np.vstack(series), np.r_[0, np.cumsum(lengths)]


def slow_form(values, form):
    values = np.r_[values, [values[-1]] * max(0, 3 - len(values))].astype(float)
    steps = values[1:] - values[:-1]
    smoothed = np.convolve(np.r_[steps[0], steps[0], steps, steps[-1], steps[-1]], np.ones(5) / 5, "valid")
    spectrum = np.abs(np.fft.fft(values))[: len(values) // 2 + 1] / np.sqrt(len(values))
    return [values, smoothed, steps[1:] - steps[:-1], spectrum][form]


def slow_quantiles(series, cuts):
    features = []
    for form in range(4):
        for channel in series.T:
            values = slow_form(channel, form)
            for _, parts, is_shifted, count in cuts[cuts[:, 0] == form]:
                edges = np.floor((np.arange(parts + 1 - is_shifted) + is_shifted / 2) / parts * len(values)).astype(int)
                for start, stop in zip(edges, edges[1:], strict=False):  # noqa: RUF007
                    interval = values[start : max(stop, start + 1)]
                    quantiles = np.quantile(interval, np.linspace(0, 1, count) if count > 1 else [0.5])
                    quantiles[1::2] -= interval.mean()
                    features += list(quantiles)
    return features


def test_interval_quantiles_match_their_twin_at_any_length():
    series, rows, offsets = packed()
    cuts = plan_cuts(40, 2, 10_000)
    expected = [slow_quantiles(each, cuts) for each in series]
    np.testing.assert_allclose(interval_quantiles(rows, offsets, cuts), expected, atol=1e-4)


@pytest.mark.parametrize(("length", "channels", "most"), [(9000, 1, 5000), (1000, 60, 5000), (300, 3, 100), (1, 1, 9)])
def test_the_cuts_keep_to_the_features_asked_for_and_use_many_of_them(length, channels, most):
    assert most / 3 < channels * count_features(plan_cuts(length, channels, most)) <= most


def test_every_channel_keeps_a_feature_of_each_form():
    assert count_features(plan_cuts(100, 50, 1)) == 4


def slow_distances(values, shapelet, dilation, is_standardised):
    span = (len(shapelet) - 1) * dilation + 1
    values = np.r_[values, [values[-1]] * max(0, span - len(values))]
    stretches = [values[start : start + span : dilation] for start in range(len(values) - span + 1)]
    if is_standardised:
        stretches = [(stretch - stretch.mean()) / (stretch.std() + 1e-3) for stretch in stretches]
    return np.array([np.abs(stretch - shapelet).sum() for stretch in stretches])


def test_shapelet_features_match_their_twin_at_any_length():
    series, rows, offsets = packed()
    drawn = Shapelets.learn(rows, offsets, 12 * 48, np.arange(len(series)) % 3)
    assert 5 < len({tuple(row) for row in drawn.settings}) < 12
    for each, features in zip(series, drawn.transform(rows, offsets).reshape(len(series), 12, 3, 16), strict=True):
        scaled = (each - rows.mean(axis=0, dtype=float)) / rows.std(axis=0, dtype=float)
        for bank, (channel, dilation, is_standardised) in enumerate(drawn.settings):
            for lane in (0, 7, 15):
                distances = slow_distances(scaled[:, channel], drawn.values[bank, :, lane], dilation, is_standardised)
                least, place, share = features[bank, :, lane]
                assert least == pytest.approx(distances.min(), abs=3e-3)
                assert distances[round(place * len(distances))] == pytest.approx(distances.min(), abs=1e-4)
                assert share == pytest.approx(np.mean(distances < drawn.thresholds[bank, lane]))


def test_each_shapelet_comes_from_a_series_and_matches_a_few_places_of_another_of_its_class():
    _, rows, offsets = packed([200] * 6, channels=1)
    features = Shapelets.learn(rows, offsets, 240, np.arange(6) // 2).transform(rows, offsets).reshape(6, 5, 3, 16)
    least, shares = features[:, :, 0].reshape(6, 80), features[:, :, 2].reshape(6, 80)
    sources, shapelets = least.argmin(axis=0), np.arange(80)
    assert least[sources, shapelets].max() < 1e-4
    assert 0.05 <= np.median(shares[sources ^ 1, shapelets]) <= 0.11
    assert shares[sources ^ 1, shapelets].min() >= 0.05
