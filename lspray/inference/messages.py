"""What one factor tells its variables. The tree pass and the dual ascent share these steps.

`inbox` holds, for each slot, what the variable adds to the factor's table. At temperature T > 0 the reduction is
T·log Σ exp(·/T); at 0 it is the maximum.
"""

import math

import numpy as np

from lspray.compile.jit import allocating, inlined, inner
from lspray.inference.factors import Factors, Index, Links, Scores, best_of, n_states, stride_of

NEGLIGIBLE = -700.0  # exp of less is 0 to us; computing it would pass through denormals


@inlined
def exp(x: float) -> float:
    """Also 0 for NaN, which is what -inf less -inf gives."""
    return math.exp(x) if x > NEGLIGIBLE else 0.0


@inner
def reduce(values: Scores, start: int, count: int, temperature: float) -> float:
    """T·log Σ exp(values[start:start + count]/T), or their maximum at T = 0."""
    peak = values[start + best_of(values, start, count)]
    if temperature == 0 or peak == -np.inf:
        return peak
    total = 0.0
    for k in range(start, start + count):
        total += exp((values[k] - peak) / temperature)
    return peak + temperature * math.log(total)


@inner
def softmax(values: Scores, start: int, count: int, temperature: float) -> None:
    """Overwrite scores with probabilities. At least one score must be finite."""
    peak, total = values[start + best_of(values, start, count)], 0.0
    for k in range(start, start + count):
        values[k] = exp((values[k] - peak) / temperature)
        total += values[k]
    for k in range(start, start + count):
        values[k] /= total


@allocating
def workspace(g: Factors) -> Scores:
    """Room for any one table, or for any one variable's states."""
    size = 1
    for t in range(len(g.table_offsets) - 1):
        size = max(size, g.table_offsets[t + 1] - g.table_offsets[t])
    for i in range(len(g.state_offsets) - 1):
        size = max(size, n_states(g, i))
    return np.empty(size)


@inner
def gather(g: Factors, links: Links, inbox: Scores, f: int, without: int, out: Scores) -> int:
    """Write f's table plus the messages of all its slots but `without` into `out`. Returns the table's size."""
    start, size = g.table_offsets[g.table_of[f]], links.entry_offsets[f + 1] - links.entry_offsets[f]
    for entry in range(size):
        out[entry] = g.tables[start + entry]
    stride = size
    for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
        states = n_states(g, g.scopes[slot])
        stride //= states
        if slot != without:
            for block in range(0, size, stride * states):
                for k in range(states):
                    message = inbox[links.message_offsets[slot] + k]
                    for entry in range(block + k * stride, block + (k + 1) * stride):
                        out[entry] += message
    return size


@inner
def send(g: Factors, links: Links, inbox: Scores, slot: int, temperature: float, work: Scores, out: Scores) -> None:
    """out[k] = the reduction of table + the other slots' messages, over the entries where `slot` has state k."""
    f = links.factor_of[slot]
    size = gather(g, links, inbox, f, slot, work)
    states, stride = n_states(g, g.scopes[slot]), stride_of(g, f, slot)
    for k in range(states):
        peak, total = -np.inf, 0.0
        for block in range(k * stride, size, stride * states):
            for entry in range(block, block + stride):
                peak = max(peak, work[entry])
        if temperature > 0 and peak > -np.inf:
            for block in range(k * stride, size, stride * states):
                for entry in range(block, block + stride):
                    total += exp((work[entry] - peak) / temperature)
            peak += temperature * math.log(total)
        out[k] = peak


@inner
def pin(g: Factors, links: Links, inbox: Scores, slot: int, label: int) -> None:
    """Overwrite the slot's message with one that allows `label` alone."""
    for k in range(n_states(g, g.scopes[slot])):
        inbox[links.message_offsets[slot] + k] = 0.0 if k == label else -np.inf


@inner
def complete(g: Factors, links: Links, inbox: Scores, f: int, work: Scores, labels: Index) -> None:
    """Overwrite the labels of f's variables with the best entry of its table plus messages."""
    entry = best_of(work, 0, gather(g, links, inbox, f, -1, work))
    for slot in range(g.scope_offsets[f + 1] - 1, g.scope_offsets[f] - 1, -1):
        states = n_states(g, g.scopes[slot])
        labels[g.scopes[slot]] = entry % states
        entry //= states
