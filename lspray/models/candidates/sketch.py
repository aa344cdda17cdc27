"""A small stand-in for the data near one point: the pairs of example and class that lie near the margin.

A pair's S is its tangent there, one row for all its candidates. Where a few candidates hold all the weight, S has
kinks that a tangent would miss, and the pair keeps a row for each of those leaders.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lspray.compile.lanes import WIDTH, aligned_zeros, inner, load_first, padded, store_first
from lspray.models.candidates.products import CandidateRows, mix_rows
from lspray.models.candidates.softmax import temperatures
from lspray.models.inputs import Index
from lspray.models.setting import Setting

MOST_ROWS = 28
"""The most rows of one pair. A seventh of them are for candidates that do not lead yet."""

_KINKED = 20  # up to this a, tangents alone stand for S well enough

EXAMPLE, CLASS, COUNT = range(3)


class Sketch(NamedTuple):
    """Each shard's rows, pair by pair. An example's true class comes last."""

    rows: Any  # (shards, room, lanes) float32: features and then the intercept's
    heights: Any  # (shards, room) float32: the rows' scores at the point
    pairs: Index  # (shards, room, 3): a row's example and class, and the number of rows in its pair
    used: Index  # (shards,) of rows, or −1 if they did not fit

    @classmethod
    def of(cls, n_shards: int, room: int, n_weights: int) -> "Sketch":
        rows, heights = aligned_zeros(n_shards, room, padded(n_weights)), aligned_zeros(n_shards, room)
        return cls(rows, heights, np.zeros((n_shards, room, 3), np.int64), np.zeros(n_shards, np.int64))


class Screen(NamedTuple):
    """Which classes and candidates go into a sketch."""

    class_reach: float  # a rival class counts if its margin is this near the worst
    most_rows: int  # of one pair; 0 for tangents only
    leader_reach: float  # a candidate leads if it is this near the best
    slack: float  # and may come to lead if it is this much further
    mean_temperature: float  # 1/a where S is a log-mean-exp, to which the number of candidates matters; otherwise 0

    @classmethod
    def of(cls, setting: Setting, move: float, negligible: float, most_rows: int) -> "Screen":
        """Keep what could add more than `negligible` to a loss after the scores have changed by about `move`."""
        a, b = temperatures(setting)
        slack = 3 * move
        class_reach = _reach(float(setting.epsilon_y), negligible) + slack
        if a <= _KINKED or b < 0:
            return cls(class_reach, 0, 0.0, 0.0, 0.0)
        if b == 0:
            return cls(class_reach, most_rows, _reach(1 / a, negligible), slack, 1 / a)
        return cls(class_reach, most_rows, _reach(1 / b, negligible), slack, 0.0)


def _reach(temperature: float, negligible: float) -> float:
    """Return how far below the top of a soft max a term adds less than `negligible` to it."""
    return temperature * math.log1p(temperature / max(negligible, 1e-300))


@inner
def mark_pair(sketch: Sketch, shard: int, first: int, count: int, i: int, k: int) -> None:
    """Record that `count` rows of the shard, from `first` on, stand for example i and class k."""
    for row in range(first, first + count):
        sketch.pairs[shard, row, EXAMPLE] = i
        sketch.pairs[shard, row, CLASS] = k
        sketch.pairs[shard, row, COUNT] = count


@inner
def list_leaders(s: Any, reach: float, slack: float, most: int, places: Index) -> int:
    """List the scores within `reach` of the top, and a few within `slack` more. Returns 0 if there are too many."""
    top, leaders, count, followers = s[0], 0, 0, most // 7
    for h in range(len(s)):
        top = s[h] if s[h] > top else top
    for h in range(len(s)):
        places[count] = h
        count += s[h] >= top - reach - slack
        leaders += s[h] >= top - reach
    if leaders + followers > most:
        return 0
    while count > leaders + followers:
        slack, listed, count = slack * 0.6, count, 0
        for j in range(listed):
            places[count] = places[j]
            count += s[places[j]] >= top - reach - slack
    return count


@inner
def draw_example(
    x: CandidateRows,
    i: int,
    first: int,
    size: int,
    label: int,
    S: Any,
    costs: Any,
    tables: Any,
    start: int,
    places: Index,
    screen: Screen,
    sketch: Sketch,
    shard: int,
) -> None:
    """Add example i's pairs. From row `start` on, `tables[0]` has its scores and `tables[5]` their slopes in S."""
    rows, heights, _, used = sketch
    n_classes, room, width = len(costs), rows.shape[1], rows.shape[2]
    capacity, before, worst = tables.shape[2], used[shard], S[i, label]
    if before < 0:
        return
    for k in range(n_classes):
        if S[i, k] + costs[label, k] > worst:
            worst = S[i, k] + costs[label, k]
    at, k, waiting, lanes_of, rows_of = before, label, 0, (i, i, i, i), (i, i, i, i)
    for _ in range(n_classes):
        k = k + 1 if k + 1 < n_classes else 0
        if k == label:
            if at == before:  # no rival is near, so the example has no loss
                continue
        elif S[i, k] + costs[label, k] < worst - screen.class_reach:
            continue
        s = tables[0, k // WIDTH, start : start + size, k % WIDTH]
        count = 0
        if screen.most_rows:
            count = list_leaders(s, screen.leader_reach, screen.slack, screen.most_rows, places)
        if at + count >= room:
            used[shard] = -1
            return
        out = (shard * room + at) * width
        for j in range(count):
            for part in range(x.parts):
                source, target = x.starts[first + places[j]] + part * x.hop, out + j * width + part * x.run
                for d in range(0, x.run, WIDTH):
                    store_first(rows, target + d, x.run - d, load_first(x.values, source + d, x.run - d))
            heights[shard, at + j] = s[places[j]] + screen.mean_temperature * math.log(count / size)
        if not count:
            lane = ((5 * tables.shape[1] + k // WIDTH) * capacity + start) * WIDTH + k % WIDTH
            if waiting:
                lanes_of = lane, lanes_of[0], lanes_of[1], lanes_of[2]
                rows_of = out, rows_of[0], rows_of[1], rows_of[2]
            else:
                lanes_of, rows_of = (lane, lane, lane, lane), (out, out, out, out)
            heights[shard, at], count, waiting = S[i, k], 1, (waiting + 1) % 4
            if not waiting:
                mix_rows(x, first, size, tables, lanes_of, rows, rows_of)
        mark_pair(sketch, shard, at, count, i, k)
        for j in range(at, at + count):
            rows[shard, j, x.parts * x.run] = 1
        at += count
    if waiting:
        mix_rows(x, first, size, tables, lanes_of, rows, rows_of)
    used[shard] = at
