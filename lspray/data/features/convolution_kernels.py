"""The compiled part of `convolutions`. Each vector lane follows a filter of its own along the series.

A *bank* is 16 filters of nine taps and their mirror images, which share a dilation, a block of 16 mixtures of the
channels, and a source. Buffers hold one vector for each time step.
"""

from typing import Any

import numpy as np

from lspray.compile.jit import inner, kernel
from lspray.compile.lanes import (
    MANY_REGISTERS,
    WIDTH,
    fma,
    inlined,
    load,
    load_first,
    maximum,
    minimum,
    splat,
    store,
    store_first,
    where,
)

TAPS, REACH = 9, 4
VALUES, DIFFERENCES, MEANS = range(3)  # the sources
MIXTURE, SOURCE, DILATION, INSIDE = range(4)  # the columns of `banks`
POOLINGS, RIVALS = 4, 8
_LANES = WIDTH if MANY_REGISTERS else WIDTH // 2  # that are convolved at a time, so that nine steps fit in registers
_FAINT = 1e-4  # an output that rounding alone could give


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


@inlined
def _halves(weights: Any, bank: int, tap: int, lane: int) -> tuple[Any, Any]:
    """A tap's weight in the even and in the odd part of the filters from `lane` on."""
    own = load_first(weights, (bank * TAPS + tap) * WIDTH + lane, _LANES)
    opposite = load_first(weights, (bank * TAPS + TAPS - 1 - tap) * WIDTH + lane, _LANES)
    return (own + opposite) * 0.5, (own - opposite) * 0.5


@inlined
def _at(signal: Any, t: int, steps: int, lane: int) -> Any:
    return load_first(signal, t * WIDTH + lane, _LANES) if t < steps else splat(0.0)


@inner
def _convolve(signal: Any, steps: int, weights: Any, bank: int, dilation: int, out: Any, at: Any) -> None:
    """out[at + t] = Σ_j weights[bank, j]·signal[t + (j − 4)·dilation], with zeros beyond the ends.

    The mirror images' outputs follow, from `at + steps`. The two are the sum and the difference of an even and an odd
    part, so together they take nine products. Steps `dilation` apart are taken in turn, so each is loaded once.
    """
    for lane in range(0, WIDTH, _LANES):
        (e0, o0), (e1, o1) = _halves(weights, bank, 0, lane), _halves(weights, bank, 1, lane)
        (e2, o2), (e3, o3) = _halves(weights, bank, 2, lane), _halves(weights, bank, 3, lane)
        e4 = _halves(weights, bank, 4, lane)[0]
        for phase in range(min(dilation, steps)):
            x0 = x1 = x2 = x3 = splat(0.0)
            x4, x5 = _at(signal, phase, steps, lane), _at(signal, phase + dilation, steps, lane)
            x6, x7 = _at(signal, phase + 2 * dilation, steps, lane), _at(signal, phase + 3 * dilation, steps, lane)
            t = phase
            while t < steps:
                x8 = _at(signal, t + REACH * dilation, steps, lane)
                even = fma(e0, x0 + x8, fma(e1, x1 + x7, fma(e2, x2 + x6, fma(e3, x3 + x5, e4 * x4))))
                odd = fma(o0, x0 - x8, fma(o1, x1 - x7, fma(o2, x2 - x6, o3 * (x3 - x5))))
                store_first(out, (at + t) * WIDTH + lane, _LANES, even + odd)
                store_first(out, (at + steps + t) * WIDTH + lane, _LANES, even - odd)
                x0, x1, x2, x3, x4, x5, x6, x7 = x1, x2, x3, x4, x5, x6, x7, x8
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


@inlined
def _tally(tally: Any, y: Any, top: Any, bottom: Any) -> tuple[Any, Any]:
    won, lost = tally
    return where(y >= top, won + y, won), where(y <= bottom, lost + 1.0, lost)


@inner
def _count_wins(out: Any, steps: int, start: int, stop: int, features: Any, row: int, column: int) -> None:
    """For each rival, per step: its output where that is the largest and above 0, and how often it is the smallest."""
    a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = splat(0.0), splat(0.0)
    gap = steps * WIDTH
    for t in range(start, stop):
        i = t * WIDTH
        y0, y1, y2, y3 = load(out, i), load(out, i + gap), load(out, i + 2 * gap), load(out, i + 3 * gap)
        y4, y5, y6, y7 = load(out, i + 4 * gap), load(out, i + 5 * gap), load(out, i + 6 * gap), load(out, i + 7 * gap)
        top = maximum(maximum(maximum(y0, y1), maximum(y2, y3)), maximum(maximum(y4, y5), maximum(y6, y7)))
        low = minimum(minimum(minimum(y0, y1), minimum(y2, y3)), minimum(minimum(y4, y5), minimum(y6, y7)))
        top, low = maximum(top, 0.0), minimum(low, -_FAINT)
        a0, a1, a2 = _tally(a0, y0, top, low), _tally(a1, y1, top, low), _tally(a2, y2, top, low)
        a3, a4, a5 = _tally(a3, y3, top, low), _tally(a4, y4, top, low), _tally(a5, y5, top, low)
        a6, a7 = _tally(a6, y6, top, low), _tally(a7, y7, top, low)
    for k, tally in enumerate((a0, a1, a2, a3, a4, a5, a6, a7)):
        _put(features, row, column + 2 * k * WIDTH, tally[0] / (stop - start))
        _put(features, row, column + (2 * k + 1) * WIDTH, tally[1] / (stop - start))


@kernel
def respond(series: Any, mixtures: Any, banks: Any, weights: Any, bank: int, buffers: Any) -> None:
    """One bank's outputs, from `buffers[2]` on: those of the filters, and then those of their mirror images."""
    _mix(series, mixtures, banks[bank, MIXTURE], buffers[0])
    _derive(buffers[0], len(series), banks[bank, SOURCE], banks[bank, DILATION], buffers[1])
    signal = buffers[0] if banks[bank, SOURCE] == VALUES else buffers[1]
    _convolve(signal, len(series), weights, bank, banks[bank, DILATION], buffers[2:], np.int64(0))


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
    """A row of `features` for each window. The banks after those with `thresholds` compete, in sets of `RIVALS` / 2.

    `buffers` is (2 + RIVALS, longest series, WIDTH).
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
            ready, together = needed, 1 if bank < pooled else RIVALS // 2
            signal = mixed if source == VALUES else derived
            for k in range(together):
                _convolve(signal, steps, weights, bank + k, dilation, out, 2 * k * steps)
            for row in range(window_offsets[i], window_offsets[i + 1]):
                start = (row - window_offsets[i]) * stride
                stop = min(start + length, steps)
                if banks[bank, INSIDE] and stop - start > 2 * REACH * dilation:
                    start, stop = start + REACH * dilation, stop - REACH * dilation
                if bank < pooled:
                    for side in range(2):
                        at, place = side * steps, column + side * POOLINGS * WIDTH
                        _pool(out, at + start, at + stop, thresholds[bank, side], features, row, place)
                else:
                    _count_wins(out, steps, start, stop, features, row, column)
            column += 2 * WIDTH * (POOLINGS if bank < pooled else RIVALS)
            bank += together
