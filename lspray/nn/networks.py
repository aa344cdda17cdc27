"""The networks of the neural estimators. Each takes the rows of several examples end to end, with their lengths."""

import inspect
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lspray.errors import InputError
from lspray.models.inputs import Index

_GATE = 64  # units


class SparseRows(NamedTuple):
    """A CSR matrix."""

    columns: Tensor
    pointers: Tensor
    values: Tensor


class Perceptron(nn.Module):
    """Layers of rectified units. The second sees the first's units at `neighbours` positions on either side too."""

    def __init__(
        self, n_features: int, units: int, layers: int, dropout: float, input_dropout: float, neighbours: int = 0
    ) -> None:
        super().__init__()
        self.dropout, self.input_dropout, self.neighbours = dropout, input_dropout, neighbours
        # A row for each feature, so that sparse rows can look theirs up.
        self.weight = nn.Parameter(torch.empty(n_features, units).uniform_(-1, 1) / math.sqrt(n_features))
        self.bias = nn.Parameter(torch.zeros(units))
        widths = [units * (2 * neighbours + 1), *[units] * layers][: layers - 1]
        self.later = nn.ModuleList(nn.Linear(width, units) for width in widths)

    def forward(self, rows: Tensor | SparseRows, lengths: Tensor) -> Tensor:
        if isinstance(rows, SparseRows):
            values = self._dropped(rows.values, self.input_dropout)
            z = self.bias + functional.embedding_bag(
                rows.columns, self.weight, rows.pointers[:-1], mode="sum", per_sample_weights=values
            )
        else:
            z = torch.addmm(self.bias, self._dropped(rows, self.input_dropout), self.weight)
        z = self._dropped(z.relu_(), self.dropout)
        if self.neighbours:
            z = _with_neighbours(z, lengths.cpu().numpy(), self.neighbours)
        for layer in self.later:
            z = self._dropped(layer(z).relu_(), self.dropout)
        return z

    def _dropped(self, values: Tensor, fraction: float) -> Tensor:
        if not (self.training and fraction):
            return values
        # A random byte for each value. PyTorch's own dropout draws a double, which takes longer than the layer.
        draws = torch.empty((values.numel() + 7) // 8, dtype=torch.int64, device=values.device).random_(-(2**63), None)
        lost = min(round(256 * fraction), 255)
        kept = draws.view(torch.uint8)[: values.numel()].view(values.shape).to(values.dtype)
        return values * kept.sub_(lost - 1).clamp_(0, 1).mul_(256 / (256 - lost))


def _with_neighbours(z: Tensor, lengths: Index, reach: int) -> Tensor:
    """Each row among those around it in its own sequence, with zeros past the ends."""
    ends = np.repeat(np.cumsum(lengths), lengths)[:, None]
    around = np.arange(len(z))[:, None] + np.arange(-reach, reach + 1)
    around[(around < ends - np.repeat(lengths, lengths)[:, None]) | (around >= ends)] = len(z)
    chosen = torch.from_numpy(around.ravel()).to(z.device)
    return functional.pad(z, (0, 0, 0, 1)).index_select(0, chosen).view(len(z), -1)


class Scorer(nn.Module):
    """`n_outputs` scores for each row: those of `body`, or if it gives another number, a linear layer's on top.

    With `gated`, one more column has the row's logit of gated attention (Ilse, Tomczak and Welling, 2018). The layer
    that follows their pooling is linear, so it is applied before it, which gives each candidate its part in the result.
    """

    def __init__(self, body: nn.Module, n_features: int, n_outputs: int, gated: bool) -> None:
        super().__init__()
        self.body, self._takes_lengths = body, "lengths" in inspect.signature(body.forward).parameters
        is_ours = isinstance(body, Perceptron)
        width = len(body.bias) if isinstance(body, Perceptron) else self._width(n_features)
        self.head = nn.Linear(width, n_outputs) if is_ours or width != n_outputs else nn.Identity()
        self.gate = nn.Sequential(nn.Linear(width, 2 * _GATE), _Gate(), nn.Linear(_GATE, 1, False)) if gated else None

    def forward(self, rows: Any, lengths: Tensor) -> Tensor:
        z = self._embedded(rows, lengths)
        return self.head(z) if self.gate is None else torch.cat([self.head(z), self.gate(z)], dim=1)

    def _embedded(self, rows: Any, lengths: Tensor) -> Tensor:
        z = self.body(rows, lengths=lengths) if self._takes_lengths else self.body(rows)
        return z[:, None] if isinstance(z, Tensor) and z.ndim == 1 else z

    def _width(self, n_features: int) -> int:
        wanted = f"scorer must map float32 rows (R, {n_features}) to a tensor (R, any width)"
        try:
            with torch.no_grad():
                z = self.eval()._embedded(torch.zeros(3, n_features), torch.tensor([3]))
        except (RuntimeError, TypeError, ValueError, IndexError) as error:
            raise InputError(f"{wanted}; on 3 rows it raises {type(error).__name__}: {error}") from error
        if not isinstance(z, Tensor) or z.ndim != 2 or len(z) != 3:
            raise InputError(f"{wanted}; for 3 rows it gives {tuple(z.shape) if isinstance(z, Tensor) else type(z)}")
        return z.shape[1]


class _Gate(nn.Module):
    def forward(self, z: Tensor) -> Tensor:
        # tanh(x) = 2·sigmoid(2x) − 1, so one pass serves both halves. The layer before learns the inner 2.
        first, second = z.sigmoid().chunk(2, dim=1)
        return (2 * first - 1) * second


def padded(scores: Tensor, lengths: Index) -> tuple[Tensor, Tensor]:
    """From (R, K): the scores as (bags, K, longest), and (bags, 1, longest), which is true past a bag's end."""
    absent = np.arange(lengths.max()) >= lengths[:, None]
    if absent.size > len(scores):
        places = torch.from_numpy(np.flatnonzero(~absent)).to(scores.device)
        scores = scores.new_zeros(absent.size, scores.shape[1]).index_copy(0, places, scores)
    table = scores.reshape(*absent.shape, -1).transpose(1, 2).contiguous()
    return table, torch.from_numpy(absent[:, None]).to(scores.device)
