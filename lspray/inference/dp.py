"""Dynamic programming on forests: exact, in time linear in the size of the tables. Factors may be of any order."""

import numpy as np

from lspray.compile.jit import allocating, inner, kernel
from lspray.inference.factors import Factors, Index, Links, Scores, best_of, n_states
from lspray.inference.messages import complete, gather, pin, reduce, send, softmax, workspace


@kernel
def walk(g: Factors, links: Links) -> tuple[Index, Index, int]:
    """Search breadth first. Returns the roots; for each factor in turn, the slot that it was reached by; and a factor
    that closes a cycle, or -1 in a forest."""
    n = len(g.state_offsets) - 1
    roots, queue, order = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(len(g.table_of), np.int64)
    reached_by = np.full(n, -2, np.int64)
    n_roots = n_factors = head = tail = 0
    for root in range(n):
        if reached_by[root] != -2:
            continue
        roots[n_roots], queue[tail], reached_by[root] = root, root, -1
        n_roots, tail = n_roots + 1, tail + 1
        while head < tail:
            i = queue[head]
            head += 1
            for parent in links.slots[links.offsets[i] : links.offsets[i + 1]]:
                if parent == reached_by[i]:
                    continue
                f = links.factor_of[parent]
                order[n_factors] = parent
                n_factors += 1
                for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
                    if slot == parent:
                        continue
                    if reached_by[g.scopes[slot]] != -2:
                        return roots, order, f
                    reached_by[g.scopes[slot]], queue[tail] = slot, g.scopes[slot]
                    tail += 1
    return roots[:n_roots], order, -1


@inner
def _post(g: Factors, links: Links, totals: Scores, slot: int, inbox: Scores) -> None:
    """inbox[slot] = the totals of the slot's variable, one for each state."""
    i = g.scopes[slot]
    for k in range(n_states(g, i)):
        inbox[links.message_offsets[slot] + k] = totals[g.state_offsets[i] + k]


@inner
def _add(g: Factors, i: int, message: Scores, totals: Scores) -> None:
    """totals[variable i] += message."""
    for k in range(n_states(g, i)):
        totals[g.state_offsets[i] + k] += message[k]


@allocating
def _upward(g: Factors, links: Links, roots: Index, order: Index, temperature: float) -> tuple[float, Scores, Scores]:
    """From the leaves. Returns the reduction of all labellings, each subtree's scores by state, and the messages.

    A factor's parent slot holds the message that it sent up.
    """
    totals, inbox, work = g.unary.copy(), np.empty(links.message_offsets[-1]), workspace(g)
    value = 0.0
    for parent in order[::-1]:
        f = links.factor_of[parent]
        for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
            _post(g, links, totals, slot, inbox)
        message = inbox[links.message_offsets[parent] : links.message_offsets[parent + 1]]
        send(g, links, inbox, parent, temperature, work, message)
        # Taking out the peak keeps the marginals of a long chain as accurate as those of a short one.
        peak = message[best_of(message, 0, len(message))]
        value += peak
        if peak > -np.inf:
            for k in range(len(message)):
                message[k] -= peak
        _add(g, g.scopes[parent], message, totals)
    for i in roots:
        value += reduce(totals, g.state_offsets[i], n_states(g, i), temperature)
    return value, totals, inbox


@kernel
def tree_map(g: Factors, links: Links, labels: Index) -> None:
    """Overwrite `labels` with the best labelling of a forest."""
    roots, order, _ = walk(g, links)
    _, totals, inbox = _upward(g, links, roots, order, 0.0)
    work = workspace(g)
    for i in roots:
        labels[i] = best_of(totals, g.state_offsets[i], n_states(g, i))
    for parent in order:
        pin(g, links, inbox, parent, labels[g.scopes[parent]])
        complete(g, links, inbox, links.factor_of[parent], work, labels)


@kernel
def tree_marginals(g: Factors, links: Links, temperature: float, beliefs: Scores, factor_beliefs: Scores) -> float:
    """T·log Σ_y exp(score(y)/T) on a forest. Unless that is -inf, overwrites both arrays with the marginals."""
    roots, order, _ = walk(g, links)
    value, totals, inbox = _upward(g, links, roots, order, temperature)
    if value == -np.inf:
        return value
    work, message = workspace(g), workspace(g)
    for parent in order:
        f, i = links.factor_of[parent], g.scopes[parent]
        peak = reduce(totals, g.state_offsets[i], n_states(g, i), 0.0)
        for k in range(n_states(g, i)):
            total, place = totals[g.state_offsets[i] + k], links.message_offsets[parent] + k
            inbox[place] = total - peak - inbox[place] if total > -np.inf else -np.inf
        for slot in range(g.scope_offsets[f], g.scope_offsets[f + 1]):
            if slot != parent:
                send(g, links, inbox, slot, temperature, work, message)
                _add(g, g.scopes[slot], message, totals)
        belief = factor_beliefs[links.entry_offsets[f] :]
        softmax(belief, 0, gather(g, links, inbox, f, -1, belief), temperature)
    for i in range(len(g.state_offsets) - 1):
        softmax(totals, g.state_offsets[i], n_states(g, i), temperature)
    for k in range(len(totals)):
        beliefs[k] = totals[k]
    return value
