"""Sequential tree-reweighted message passing (TRW-S), for factors of any order and at any temperature.

The factors are strung into chains that run from low variables to high ones. A sweep visits the variables in order. Each
takes in the messages of its factors that have an earlier variable, and hands a portion of its total to those with a
later one. That is exact block descent on the dual, so the bound never rises from one sweep to the next.

At temperature 0 a variable on m chains hands out portions of 1/m, and the dual is that of the local polytope. At T > 0
every chain has the weight ρ = 1/max m, and by Hölder's inequality the dual bounds T·log Σ_y exp(score(y)/T). Its
minimum is smooth and convex in the scores, and the beliefs are its gradient.

`inbox` is the dual point: what each variable has moved from its own scores into each factor's. Zeros are a cold start,
and any finite values are a valid warm one. A state found to be impossible has -inf in all its messages.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.compile.jit import REORDER, allocating, inlined, inner, kernel
from lspray.inference import factors
from lspray.inference.factors import Factors, Index, Links, Scores, add_given_others, best_of, evaluate, n_states
from lspray.inference.messages import exp, gather, pin, reduce, send, softmax, workspace

EARLIER, LATER = 1, 2
PATIENCE = 5  # sweeps there and back between two tests of progress
UNDERFLOW = 1e-250


class Ascent(NamedTuple):
    """What the sweeps over one graph share."""

    temperature: float
    sides: NDArray[np.uint8]  # by slot: whether the factor has an EARLIER variable, a LATER one, or both
    portions: Scores  # by variable
    totals: Scores  # as `unary`: each variable's scores with all its messages, less their reduction
    gibbs: Scores  # as `tables`, at T > 0: exp((table − peak)/ρT)
    peaks: Scores  # by table
    work: Scores
    message: Scores


@allocating
def _prepare(g: Factors, links: Links, temperature: float) -> Ascent:
    """What the sweeps need. portions[i] = 1/(the chains through variable i), or at T > 0 the least of those, ρ."""
    n = len(g.state_offsets) - 1
    sides, portions, rho = np.zeros(len(g.scopes), np.uint8), np.empty(n), 1.0
    for i in range(n):
        arriving = leaving = 0
        for place in range(links.offsets[i], links.offsets[i + 1]):
            slot = links.slots[place]
            f = links.factor_of[slot]
            for other in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
                if other != slot:
                    sides[slot] |= EARLIER if g.scopes[other] < i else LATER
            arriving += sides[slot] & EARLIER != 0
            leaving += sides[slot] & LATER != 0
        portions[i] = 1 / max(arriving, leaving, 1)
        rho = min(rho, portions[i])
    gibbs, peaks = np.empty(len(g.tables) if temperature > 0 else 0), np.empty(len(g.table_offsets) - 1)
    if temperature > 0:
        portions[:] = rho
        for t in range(len(peaks)):
            start, stop = g.table_offsets[t], g.table_offsets[t + 1]
            peaks[t] = reduce(g.tables, start, stop - start, 0.0)
            for entry in range(start, stop):
                gibbs[entry] = exp((g.tables[entry] - peaks[t]) / (rho * temperature))
    return Ascent(temperature, sides, portions, g.unary.copy(), gibbs, peaks, workspace(g), workspace(g))


@inlined
def _larger(this: float, that: float) -> float:
    """One instruction, where `max` also looks for NaN."""
    return this if this > that else that


@inlined
def _maxima(table: Scores, row_step: np.uint64, column_step: np.uint64, incoming: Scores, out: Scores) -> None:
    """out[k] = max_j table[k, j] + incoming[j]. Four rows at a time, so that no maximum waits for the one before."""
    last = len(out) - 1
    for k in range(0, len(out), 4):
        k0, k1 = np.uint64(k), np.uint64(min(k + 1, last))
        k2, k3 = np.uint64(min(k + 2, last)), np.uint64(min(k + 3, last))
        peak0 = peak1 = peak2 = peak3 = -np.inf
        for j in range(np.uint64(len(incoming))):
            value, column = incoming[j], j * column_step
            peak0 = _larger(peak0, table[k0 * row_step + column] + value)
            peak1 = _larger(peak1, table[k1 * row_step + column] + value)
            peak2 = _larger(peak2, table[k2 * row_step + column] + value)
            peak3 = _larger(peak3, table[k3 * row_step + column] + value)
        out[k0], out[k1], out[k2], out[k3] = peak0, peak1, peak2, peak3


@inlined(fastmath=REORDER)
def _send_pair(g: Factors, links: Links, a: Ascent, inbox: Scores, slot: int, temperature: float) -> bool:
    """`send` for a factor of two variables, with no exp per entry. False if that would lose accuracy."""
    f = links.factor_of[slot]
    first, table = g.scope_offsets[f], g.table_of[f]
    other = 2 * first + 1 - slot
    incoming = inbox[links.message_offsets[other] : links.message_offsets[other + 1]]
    mine, theirs = np.uint64(n_states(g, g.scopes[slot])), np.uint64(len(incoming))
    my_step, their_step = (theirs, np.uint64(1)) if slot == first else (np.uint64(1), mine)
    start = np.uint64(g.table_offsets[table])
    if temperature == 0:
        _maxima(g.tables[start:], my_step, their_step, incoming, a.message[:mine])
        return True
    peak = incoming[best_of(incoming, 0, len(incoming))]
    for j in range(theirs):
        a.work[j] = exp((incoming[j] - peak) / temperature)
    for k in range(mine):
        total = 0.0
        for j in range(theirs):
            total += a.gibbs[start + k * my_step + j * their_step] * a.work[j]
        if total < UNDERFLOW:
            return False
        a.message[k] = a.peaks[table] + peak + temperature * math.log(total)
    return True


@inlined
def _is_pair(g: Factors, f: int) -> bool:
    """Whether factor f has two variables."""
    return g.scope_offsets[f + 1] - g.scope_offsets[f] == 2


@inner
def _sweep(g: Factors, links: Links, a: Ascent, inbox: Scores, forward: bool | np.bool_) -> float:
    """Visit every variable once, overwriting `inbox` and `a.totals`. Returns the bound."""
    n, bound = len(a.portions), 0.0
    behind, ahead = (EARLIER, LATER) if forward else (LATER, EARLIER)
    for step in range(n):
        i = step if forward else n - 1 - step
        totals = a.totals[g.state_offsets[i] : g.state_offsets[i + 1]]
        slots = links.slots[links.offsets[i] : links.offsets[i + 1]]
        for k in range(len(totals)):
            if totals[k] > -np.inf:
                totals[k] = g.unary[g.state_offsets[i] + k]
        for slot in slots:
            moved = inbox[links.message_offsets[slot] :]
            if a.sides[slot] & behind:
                heat = a.portions[i] * a.temperature
                if not (_is_pair(g, links.factor_of[slot]) and _send_pair(g, links, a, inbox, slot, heat)):
                    send(g, links, inbox, slot, heat, a.work, a.message)
                for k in range(len(totals)):
                    moved[k] = -a.message[k]
            for k in range(len(totals)):
                totals[k] = totals[k] - moved[k] if moved[k] > -np.inf else -np.inf
        value = reduce(totals, 0, len(totals), a.temperature)
        if value == -np.inf:
            return value
        bound += value
        for k in range(len(totals)):
            totals[k] -= value
        for slot in slots:
            moved, portion = inbox[links.message_offsets[slot] :], a.portions[i] if a.sides[slot] & ahead else 0.0
            for k in range(len(totals)):
                moved[k] = moved[k] + portion * totals[k] if totals[k] > -np.inf else -np.inf
    return bound


@inner
def _round(g: Factors, links: Links, a: Ascent, pinned: Scores, scores: Scores, labels: Index) -> None:
    """After a backward sweep, label the variables in order, each given those before it. `pinned` copies the inbox."""
    for i in range(len(labels)):
        states = n_states(g, i)
        for k in range(states):
            place = g.state_offsets[i] + k
            scores[k] = g.unary[place] if a.totals[place] > -np.inf else -np.inf
        for place in range(links.offsets[i], links.offsets[i + 1]):
            slot = links.slots[place]
            f = links.factor_of[slot]
            if not a.sides[slot] & LATER:
                add_given_others(g, f, slot, labels, scores)
                continue
            if not (_is_pair(g, f) and _send_pair(g, links, a, pinned, slot, 0.0)):
                send(g, links, pinned, slot, 0.0, a.work, a.message)
            for k in range(states):
                scores[k] += a.message[k]
        labels[i] = best_of(scores, 0, states)
        for place in range(links.offsets[i], links.offsets[i + 1]):
            pin(g, links, pinned, links.slots[place], labels[i])


@kernel
def ascend(g: Factors, links: Links, inbox: Scores, max_iter: int, tol: float, labels: Index) -> tuple[float, bool]:
    """Lower the bound on the best score, overwriting `inbox`, and replace `labels` by any better labelling found.

    Returns the bound, and whether it has met the score or PATIENCE iterations closed less than `tol` of the gap.
    """
    a, trial = _prepare(g, links, 0.0), labels.copy()
    score, rounding = evaluate(g, labels)
    bound = checked = np.inf
    for iteration in range(max_iter):
        # A bare True or False is a type of its own to numba, and would compile the sweep again.
        if _sweep(g, links, a, inbox, np.bool_(True)) == -np.inf:
            return -np.inf, True
        bound = _sweep(g, links, a, inbox, np.bool_(False))
        if bound <= score + rounding:
            return bound, True
        if iteration % PATIENCE and iteration < max_iter - 1:
            continue
        _round(g, links, a, inbox.copy(), workspace(g), trial)
        factors.polish(g, links, a.work, trial)
        found, found_rounding = evaluate(g, trial)
        if found > score:
            score, rounding = found, found_rounding
            for i in range(len(labels)):
                labels[i] = trial[i]
        gap = bound - score if score > -np.inf else abs(bound)
        if bound <= score + rounding or (iteration % PATIENCE == 0 and checked - bound < tol * gap):
            return bound, True
        checked = bound
    return bound, False


@kernel
def smooth(
    g: Factors,
    links: Links,
    inbox: Scores,
    temperature: float,
    max_iter: int,
    tol: float,
    beliefs: Scores,
    factor_beliefs: Scores,
) -> tuple[float, bool]:
    """Lower the bound on T·log Σ_y exp(score(y)/T), overwriting `inbox` and, unless the bound is -inf, the beliefs.

    Returns the bound, and whether the last two sweeps agreed on every variable's belief to within `tol`.
    """
    a, bound, change = _prepare(g, links, temperature), np.inf, np.inf
    for sweep in range(2 * max_iter):
        bound = _sweep(g, links, a, inbox, sweep % 2 == 0)
        if bound == -np.inf:
            return bound, True
        change = 0.0 if sweep else np.inf
        for k in range(len(beliefs)):
            belief = exp(a.totals[k] / temperature)
            change, beliefs[k] = max(change, abs(belief - beliefs[k])), belief
        if sweep % 2 and change <= tol:
            break
    for slot in range(len(g.scopes)):
        if not a.sides[slot] & EARLIER:
            _factor_belief(g, links, a, inbox, slot, factor_beliefs)
    return bound, change <= tol


@inner
def _pair_belief(g: Factors, links: Links, a: Ascent, inbox: Scores, f: int, temperature: float, out: Scores) -> bool:
    """The belief of a factor of two variables, with no exp per entry. False if that would lose accuracy."""
    starts, gibbs = links.message_offsets[g.scope_offsets[f] :], a.gibbs[g.table_offsets[g.table_of[f]] :]
    rows, columns = inbox[starts[0] : starts[1]], inbox[starts[1] : starts[2]]
    row_peak, column_peak = rows[best_of(rows, 0, len(rows))], columns[best_of(columns, 0, len(columns))]
    for j in range(len(columns)):
        a.work[j] = exp((columns[j] - column_peak) / temperature)
    total = 0.0
    for k in range(len(rows)):
        weight, subtotal = exp((rows[k] - row_peak) / temperature), 0.0
        for j in range(len(columns)):
            entry = np.uint64(k * len(columns) + j)
            out[entry] = weight * gibbs[entry] * a.work[j]
            subtotal += out[entry]
        total += subtotal
    if total < UNDERFLOW:
        return False
    scale = 1 / total
    for place in range(len(rows) * len(columns)):
        out[place] *= scale
    return True


@inner
def _factor_belief(g: Factors, links: Links, a: Ascent, inbox: Scores, slot: int, factor_beliefs: Scores) -> None:
    """After a backward sweep, a factor holds its belief given its lowest variable, the one in `slot`."""
    f, i = links.factor_of[slot], g.scopes[slot]
    moved, belief = inbox[links.message_offsets[slot] :], factor_beliefs[links.entry_offsets[f] :]
    for k in range(n_states(g, i)):
        a.message[k] = moved[k]
        moved[k] += a.portions[i] * a.totals[g.state_offsets[i] + k]
    heat = a.portions[i] * a.temperature
    if not (_is_pair(g, f) and _pair_belief(g, links, a, inbox, f, heat, belief)):
        softmax(belief, 0, gather(g, links, inbox, f, -1, belief), heat)
    for k in range(n_states(g, i)):
        moved[k] = a.message[k]
