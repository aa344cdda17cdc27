"""The loss of a labelling of any graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lspray.errors import InputError, check_choice
from lspray.models.graph.batch import Batch
from lspray.models.graph.decoding import Decoders, decode, decoders_for, expect
from lspray.models.inputs import Index, offsets_of
from lspray.nn.structured import Array, StructuredLoss, floats, integers, offsets_from, with_gradients
from lspray.support.algorithms import CUTS, DECODERS


class GraphLoss(StructuredLoss):
    """Compute the loss of `GraphCRF`, with S(y) = Σ_t scores[t, y_t] + Σ_{edges e = (i,j)} pairwise[e, y_i, y_j].

    `epsilon_y`, `loss` and `inference` are as for `GraphCRF`, without the cuts. `inference_iter` bounds message
    passing, which starts anew in each call. `reduction` is "mean", "sum" or "none", over the graphs.
    The module's own parameter `pairwise`, (K, K), serves every edge unless a call brings tables of its own.
    """

    def __init__(
        self,
        n_labels: int,
        epsilon_y: float = 1.0,
        loss: str = "hamming",
        reduction: str = "mean",
        inference: str = "auto",
        inference_iter: int = 200,
    ) -> None:
        super().__init__(n_labels, epsilon_y, loss, reduction)
        check_choice("inference", inference, [name for name in DECODERS if name not in CUTS])
        if not isinstance(inference_iter, int) or inference_iter < 1:
            raise InputError(f"inference_iter must be a whole number, 1 or more; got {inference_iter!r}")
        self.inference, self.inference_iter = inference, inference_iter
        self.pairwise = torch.nn.Parameter(torch.zeros(n_labels, n_labels))

    def forward(
        self, scores: Tensor, labels: Any, edges: Any, pairwise: Tensor | None = None, lengths: Any = None
    ) -> Tensor:
        """`scores` is (N, K), `labels` (N,), `edges` (E, 2), and `pairwise` (K, K) or (E, K, K).

        Several graphs are laid end to end, with their nodes numbered through; `lengths` counts the nodes of each.
        """
        decoders, ends, tables = self._posed(scores, edges, pairwise, lengths)
        labels = integers("labels", labels, (len(scores),))
        self._check_labels(labels)
        return self._reduced(graph_losses(self, decoders, scores, labels, ends, tables))

    def decode(self, scores: Tensor, edges: Any, pairwise: Tensor | None = None, lengths: Any = None) -> Tensor:
        """(N,) the best labels that the decoder finds."""
        decoders, _, tables = self._posed(scores, edges, pairwise, lengths)
        unary, weights = floats(scores, torch.float64), floats(tables, torch.float64)
        if not np.isfinite(unary.sum() + weights.sum()):
            raise InputError("the scores have NaN or +inf")
        return torch.from_numpy(decode(decoders, unary, weights)[0]).to(scores.device)

    def _posed(self, scores: Tensor, edges: Any, pairwise: Any, lengths: Any) -> tuple[Decoders, Index, Tensor]:
        """With the edges, and a table for each, in the order of their graphs."""
        self._check_scores(scores, "nodes")
        N, K = scores.shape
        offsets, ends = offsets_from([N] if lengths is None else lengths, N), integers("edges", edges)
        ends = ends if ends.size else ends.reshape(0, 2)
        if ends.shape[1:] != (2,):
            raise InputError(f"edges must be (E, 2); got {ends.shape}")
        owners = np.searchsorted(offsets, ends, "right")
        wrong = ((ends < 0) | (ends >= N)).any(axis=1) | (ends[:, 0] == ends[:, 1]) | (owners[:, 0] != owners[:, 1])
        for e in np.flatnonzero(wrong)[:1]:
            raise InputError(f"edge {e} {tuple(ends[e].tolist())} must join two nodes of one graph, from 0 to {N - 1}")
        tables = self.pairwise if pairwise is None else torch.as_tensor(pairwise)
        if tables.shape not in ((K, K), (len(ends), K, K)):
            raise InputError(f"pairwise must be {(K, K)} or {(len(ends), K, K)}; got {tuple(tables.shape)}")
        order = np.argsort(owners[:, 0], kind="stable")
        decoders = decoders_for(own_tables(K, offsets, ends[order]), self.inference, self.inference_iter)
        return decoders, ends[order], tables.expand(len(ends), K, K)[order]


def own_tables(n_labels: int, offsets: Index, ends: Index) -> Batch:
    """Graphs whose every edge has weights of its own. `ends` is in their order, and numbers the nodes through."""
    owners, steps = np.searchsorted(offsets, ends[:, 0], "right") - 1, np.arange(len(ends) + 1)
    firsts = offsets_of(np.bincount(owners, minlength=len(offsets) - 1))
    edges = firsts, (ends - offsets[owners, None]).ravel(), steps[:-1] - firsts[owners]
    kinds: Any = firsts, steps, steps[:-1], np.ones(len(ends))
    return Batch(n_labels, False, len(ends), offsets, np.arange(len(offsets) - 1), *edges, *kinds)


def graph_losses(
    module: StructuredLoss, decoders: Decoders, scores: Tensor, labels: Index, ends: Index, tables: Tensor
) -> Tensor:
    """(n,) in double precision, for a batch from `own_tables`. NaN among the scores makes every loss NaN."""
    batch, n = decoders.batch, len(decoders.sharp)
    of_node, of_edge = (np.repeat(np.arange(n), np.diff(own)) for own in (batch.offsets, batch.edge_offsets))
    unary, weights = module._with_margins(floats(scores, torch.float64), labels), floats(tables, torch.float64)
    nodes, pairs = (np.arange(len(labels)), labels), (np.arange(len(ends)), *labels[ends].T)
    if np.isfinite(unary.sum() + weights.sum()):
        losses, marginals, counts = expect(decoders, unary, weights, module.epsilon_y, np.ones(n))
    else:
        losses, marginals, counts = np.full(n, np.nan), np.full_like(unary, np.nan), np.full_like(weights, np.nan)
    losses = losses - np.bincount(of_node, unary[nodes], n) - np.bincount(of_edge, weights[pairs], n)
    counts = counts.reshape(weights.shape)
    marginals[nodes] -= 1
    counts[pairs] -= 1
    # An approximate decoder may do worse than the truth, which is then the best labelling known.
    counted = ~((losses < 0) & (module.epsilon_y == 0))

    def slopes(outer: Array) -> tuple[Array, Array]:
        return marginals * (outer * counted)[of_node, None], counts * (outer * counted)[of_edge, None, None]

    return with_gradients(losses * counted, slopes, scores, tables)
