"""The loss of a labelling of a sequence."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lspray.errors import InputError
from lspray.models.chain.passes import decode, forward_backward
from lspray.models.chain.problem import edges_of
from lspray.models.graph.decoding import decoders_for
from lspray.models.inputs import Index, offsets_of
from lspray.models.nodes.rows import frozen
from lspray.nn.graph import graph_losses, own_tables
from lspray.nn.structured import Array, StructuredLoss, floats, integers, offsets_from, with_gradients

IGNORED = -100  # PyTorch's label for a position that is not there


class ChainLoss(StructuredLoss):
    """Compute the loss of `ChainCRF`, with S(y) = Σ_t scores[t, y_t] + Σ_t transitions[y_{t−1}, y_t].

    `epsilon_y=1` with `loss="none"` is a CRF's negative log-likelihood, and `epsilon_y=0` the structured SVM's hinge.
    `reduction` is "mean", "sum" or "none", over the sequences. The one parameter is `transitions`, (K from, K to).

    `scores` is (B, T, K), with a (B, T) `mask` that is true where a position counts; a chain joins those that do. Or
    it is (R, K), with the `lengths` of the sequences that lie end to end.
    """

    def __init__(self, n_labels: int, epsilon_y: float = 1.0, loss: str = "hamming", reduction: str = "mean") -> None:
        super().__init__(n_labels, epsilon_y, loss, reduction)
        self.transitions = torch.nn.Parameter(torch.zeros(n_labels, n_labels))

    def forward(self, scores: Tensor, labels: Any, mask: Any = None, lengths: Any = None, weight: Any = None) -> Tensor:
        """A position labelled −100 does not count. `weight` multiplies each sequence's loss, and is not learnt."""
        kept, sizes = self._layout(scores, mask, lengths, labels)
        labels = integers("labels", labels).ravel()[kept]
        self._check_labels(labels)
        weights = np.ones(len(sizes)) if weight is None else floats(torch.as_tensor(weight), torch.float64)
        if weights.shape != sizes.shape:
            raise InputError(f"weight must have shape {sizes.shape}; got {weights.shape}")
        offsets = offsets_of(sizes[sizes > 0])
        if len(kept) and scores.dtype != torch.float64 and self.reduction != "none":
            loss_weights = weights[sizes > 0] / (len(sizes) if self.reduction == "mean" else 1)
            return self._total(scores, kept, labels, offsets, loss_weights)
        # The chain's own kernels are in single precision, and add the sequences up.
        rows, K = scores.flatten(0, -2)[kept], self.n_labels
        losses = rows.sum(1)
        if len(kept):
            ends = edges_of(offsets)[:, None] + np.arange(2)
            decoders = decoders_for(own_tables(K, offsets, ends), "dp", 1)
            losses = graph_losses(self, decoders, rows, labels, ends, self.transitions.expand(len(ends), K, K))
        places = torch.from_numpy(np.flatnonzero(sizes)).to(scores.device)
        return self._reduced(losses.new_zeros(len(sizes)).index_add(0, places, losses) * losses.new_tensor(weights))

    def decode(self, scores: Tensor, mask: Any = None, lengths: Any = None) -> Tensor:
        """The best labels, in the shape of `scores` less its last axis. A position that does not count has −100."""
        kept, unary, offsets, transitions = self._arrays(scores, mask, lengths)
        labels = np.full(scores.shape[:-1], IGNORED)
        labels.flat[kept] = decode(unary, offsets, transitions) if len(kept) else []
        return torch.from_numpy(labels).to(scores.device)

    def marginals(self, scores: Tensor, mask: Any = None, lengths: Any = None, temperature: float = 1.0) -> Tensor:
        """P(y_t = k) under P(y) ∝ exp(S(y)/temperature), in the shape of `scores`. They carry no gradient."""
        if not temperature > 0:
            raise InputError(f"temperature must be above 0; got {temperature!r}")
        kept, unary, offsets, transitions = self._arrays(scores, mask, lengths)
        if len(kept):
            forward_backward(unary, offsets, frozen(np.ones(len(offsets) - 1), np.float64), transitions, temperature)
        return torch.from_numpy(_spread(unary, kept, scores.shape)).to(scores.device, scores.dtype)

    def _arrays(self, scores: Tensor, mask: Any, lengths: Any) -> tuple[Index, Array, Index, Array]:
        kept, sizes = self._layout(scores, mask, lengths)
        unary, transitions = self._kept(scores, kept), floats(self.transitions, torch.float64)
        if not np.isfinite(unary.sum() + transitions.sum()):
            raise InputError("the scores have NaN or +inf")
        return kept, unary, frozen(offsets_of(sizes[sizes > 0]), np.int64), transitions

    def _layout(self, scores: Tensor, mask: Any, lengths: Any, labels: Any = None) -> tuple[Index, Index]:
        """The flat positions that count, and how many of them each sequence has."""
        self._check_scores(scores, "sequences, positions" if lengths is None else "rows")
        shape = tuple(scores.shape[:-1])
        counts = np.ones(shape, bool) if mask is None else integers("mask", torch.as_tensor(mask) != 0, shape) != 0
        if labels is not None:
            counts &= integers("labels", labels, shape) != IGNORED
        firsts = shape[1] * np.arange(shape[0]) if lengths is None else offsets_from(lengths, shape[0])[:-1]
        return np.flatnonzero(counts), np.add.reduceat(counts.ravel(), firsts, dtype=np.int64)

    def _kept(self, scores: Tensor, kept: Index) -> Array:
        rows = floats(scores, torch.float32).reshape(-1, self.n_labels)
        return rows if len(kept) == len(rows) else rows.take(kept, axis=0)

    def _total(self, scores: Tensor, kept: Index, labels: Index, offsets: Index, loss_weights: Array) -> Tensor:
        K, shape, edges = self.n_labels, scores.shape, edges_of(offsets)
        unary = self._with_margins(self._kept(scores, kept), labels)
        row_loss_weights = np.repeat(loss_weights, np.diff(offsets))
        transitions, offsets = floats(self.transitions, torch.float64), frozen(offsets, np.int64)

        def taken(path: Index) -> tuple[tuple[Index, Index], float, Array]:
            """A labelling's places in `unary`, its weighted score, and its weighted count of each transition."""
            places = np.arange(len(path)), path
            counts = np.bincount(path[edges] * K + path[edges + 1], row_loss_weights[edges], K * K).reshape(K, K)
            return places, row_loss_weights @ unary[places] + np.vdot(counts, transitions), counts

        true, true_score, true_counts = taken(labels)
        if not np.isfinite(unary.max() + transitions.max()):
            value, unary[:], counts = np.nan, np.nan, np.full((K, K), np.nan)
        elif self.epsilon_y > 0:
            value, counts = forward_backward(
                unary, offsets, frozen(loss_weights, np.float64), transitions, self.epsilon_y
            )
        else:
            best, value, counts = taken(decode(unary, offsets, transitions))
            unary[:], unary[best] = 0, row_loss_weights
        unary[true] -= row_loss_weights

        def slopes(outer: Array) -> tuple[Array, Array]:
            return _spread(unary * outer, kept, shape), (counts - true_counts) * outer

        return with_gradients(value - true_score, slopes, scores, self.transitions)


def _spread(rows: Array, kept: Index, shape: Any) -> Array:
    """With zeros at the positions that do not count."""
    if rows.size == np.prod(shape):
        return rows.reshape(shape)
    whole = np.zeros(shape, rows.dtype)
    whole.reshape(-1, shape[-1])[kept] = rows
    return whole
