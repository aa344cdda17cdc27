"""The compiled part of `convolutions`. Each vector lane follows a filter of its own along the series.

A *bank* is 16 filters of nine taps that share a dilation, a block of 16 mixtures of the channels, and a source.
Buffers hold one vector for each time step.
"""

from typing import Any

import numpy as np

from lspray.compile.jit import inner, kernel
from lspray.compile.lanes import WIDTH, fma, load, maximum, minimum, splat, store, store_first, where

TAPS, REACH = 9, 4
VALUES, DIFFERENCES, MEANS = range(3)  # the sources
MIXTURE, SOURCE, DILATION, INSIDE = range(4)  # the columns of `banks`
POOLINGS, RIVALS = 4, 8


@inner
def _mix(series: Any, mixtures: Any, block: int, mixed: Any) -> None:
    channels = series.shape[1]
    for t in range(len(series)):
        total = splat(0.0)
        for c in range(channels):
            total = fma(series[t, c], load(mixtures, (block * channels + c) * WIDTH), total)
        store(mixed, t * WIDTH, total)


@inner
def _derive(mixed: Any, steps: int, source: int, dilation: int, derived: Any) -> None:
    """x[t+1] − x[t], and 0 at the end; or the mean of the 2·dilation + 1 steps around t, with zeros beyond the ends."""
    if source == DIFFERENCES:
        for t in range(steps):
            store(derived, t * WIDTH, load(mixed, min(t + 1, steps - 1) * WIDTH) - load(mixed, t * WIDTH))
    elif source == MEANS:
        total, share = splat(0.0), 1 / (2 * dilation + 1)
        for t in range(-dilation, steps):
            entering = load(mixed, (t + dilation) * WIDTH) if t + dilation < steps else splat(0.0)
            total = total + (entering - load(mixed, (t - dilation - 1) * WIDTH) if t > dilation else entering)
            if t >= 0:
                store(derived, t * WIDTH, total * share)


@inner
def _convolve(signal: Any, steps: int, weights: Any, bank: int, dilation: int, out: Any, at: int) -> None:
    """out[at + t] = Σ_j weights[bank, j]·signal[t + (j − 4)·dilation], with zeros beyond the ends.

    Steps that are `dilation` apart are taken in turn, so each is loaded once and added to the nine sums that it is in.
    """
    first = bank * TAPS * WIDTH
    w0, w1, w2 = load(weights, first), load(weights, first + WIDTH), load(weights, first + 2 * WIDTH)
    w3, w4, w5 = load(weights, first + 3 * WIDTH), load(weights, first + 4 * WIDTH), load(weights, first + 5 * WIDTH)
    w6, w7, w8 = load(weights, first + 6 * WIDTH), load(weights, first + 7 * WIDTH), load(weights, first + 8 * WIDTH)
    lag = REACH * dilation
    for phase in range(min(dilation, steps)):
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0.0)
        t = phase
        while t < steps + lag:
            x = load(signal, t * WIDTH) if t < steps else splat(0.0)
            if t >= lag:
                store(out, (at + t - lag) * WIDTH, fma(w8, x, s7))
            s7, s6, s5, s4 = fma(w7, x, s6), fma(w6, x, s5), fma(w5, x, s4), fma(w4, x, s3)
            s3, s2, s1, s0 = fma(w3, x, s2), fma(w2, x, s1), fma(w1, x, s0), w0 * x
            t += dilation


@inner
def _put(features: Any, row: int, column: int, x: Any) -> None:
    """The last bank may be cut short."""
    store_first(features, row * features.shape[1] + column, features.shape[1] - column, x)


@inner
def _pool(out: Any, start: int, stop: int, threshold: Any, features: Any, row: int, column: int) -> None:
    """Of the steps above the threshold: their share, mean excess, mean place from −1 to 1, and longest run."""
    count = excess = places = run = longest = place = splat(0.0)
    for t in range(start, stop):
        over = load(out, t * WIDTH) - load(threshold, 0)
        above = where(over > 0.0, 1.0, 0.0)
        count, excess, places = count + above, fma(above, over, excess), fma(above, place, places)
        run = fma(run, above, above)
        longest, place = maximum(run, longest), place + 1.0
    steps, some = stop - start, maximum(count, 1.0)
    _put(features, row, column, count / steps)
    _put(features, row, column + WIDTH, excess / some)
    _put(features, row, column + 2 * WIDTH, (places * 2.0 - count * (steps - 1)) / (some * steps))
    _put(features, row, column + 3 * WIDTH, longest)


@inner
def _extremes(out: Any, steps: int) -> None:
    """Below the rivals' outputs go the largest and the smallest of each step."""
    for t in range(steps):
        top = bottom = load(out, t * WIDTH)
        for k in range(1, RIVALS):
            y = load(out, (k * steps + t) * WIDTH)
            top, bottom = maximum(y, top), minimum(y, bottom)
        store(out, (RIVALS * steps + t) * WIDTH, top)
        store(out, ((RIVALS + 1) * steps + t) * WIDTH, bottom)


@inner
def _count_wins(out: Any, steps: int, start: int, stop: int, features: Any, row: int, column: int) -> None:
    """For each rival, per step: its output where that is the largest and above 0, and how often it is the smallest."""
    for k in range(RIVALS):
        won = lost = splat(0.0)
        for t in range(start, stop):
            y = load(out, (k * steps + t) * WIDTH)
            won = won + where(y >= maximum(load(out, (RIVALS * steps + t) * WIDTH), 0.0), y, 0.0)
            lost = lost + where(y <= minimum(load(out, ((RIVALS + 1) * steps + t) * WIDTH), -1e-4), 1.0, 0.0)
        _put(features, row, column + 2 * k * WIDTH, won / (stop - start))
        _put(features, row, column + (2 * k + 1) * WIDTH, lost / (stop - start))


@kernel
def respond(series: Any, mixtures: Any, banks: Any, weights: Any, bank: int, buffers: Any) -> None:
    """One bank's outputs, into `buffers[2]`."""
    _mix(series, mixtures, banks[bank, MIXTURE], buffers[0])
    _derive(buffers[0], len(series), banks[bank, SOURCE], banks[bank, DILATION], buffers[1])
    signal = buffers[0] if banks[bank, SOURCE] == VALUES else buffers[1]
    _convolve(signal, len(series), weights, bank, banks[bank, DILATION], buffers[2], np.int64(0))


@kernel
def transform(
    rows: Any,
    offsets: Any,
    window_offsets: Any,
    length: int,
    stride: int,
    mixtures: Any,
    banks: Any,
    weights: Any,
    thresholds: Any,
    buffers: Any,
    features: Any,
) -> None:
    """A row of `features` for each window. The banks after those with `thresholds` compete, `RIVALS` at a time.

    `buffers` is (2 + RIVALS + 2, longest series, WIDTH).
    """
    mixed, derived, out = buffers[0], buffers[1], buffers[2:]
    pooled = len(thresholds)
    for i in range(len(offsets) - 1):
        series, steps = rows[offsets[i] : offsets[i + 1]], offsets[i + 1] - offsets[i]
        bank, column, ready = 0, 0, (-1, -1, -1)
        while bank < len(banks):
            block, source, dilation = banks[bank, MIXTURE], banks[bank, SOURCE], banks[bank, DILATION]
            needed = block, source, dilation if source == MEANS else 0
            if block != ready[0]:
                _mix(series, mixtures, block, mixed)
            if needed != ready:
                _derive(mixed, steps, source, dilation, derived)
            ready, together = needed, 1 if bank < pooled else RIVALS
            for k in range(together):
                _convolve(mixed if source == VALUES else derived, steps, weights, bank + k, dilation, out, k * steps)
            if bank >= pooled:
                _extremes(out, steps)
            for row in range(window_offsets[i], window_offsets[i + 1]):
                start = (row - window_offsets[i]) * stride
                stop = min(start + length, steps)
                if banks[bank, INSIDE] and stop - start > 2 * REACH * dilation:
                    start, stop = start + REACH * dilation, stop - REACH * dilation
                if bank < pooled:
                    _pool(out, start, stop, thresholds[bank], features, row, column)
                else:
                    _count_wins(out, steps, start, stop, features, row, column)
            column += WIDTH * (POOLINGS if bank < pooled else 2 * RIVALS)
            bank += together
