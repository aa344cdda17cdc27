"""What the losses over labellings share: their arguments, and the way from tensors to the kernels and back."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from lspray.errors import InputError, check_choice
from lspray.models.inputs import Index, offsets_of
from lspray.models.setting import Setting

Array = NDArray[Any]
_FORBIDDEN = -1e9  # stands for −inf, of which the kernels would take differences


class StructuredLoss(torch.nn.Module):
    """For each example, ε_y log Σ_y exp((Δ(y_i,y) + S(y))/ε_y) − S(y_i)."""

    def __init__(self, n_labels: int, epsilon_y: float, loss: str, reduction: str) -> None:
        super().__init__()
        if not isinstance(n_labels, int | np.integer) or n_labels < 1:
            raise InputError(f"n_labels must be a whole number, 1 or more; got {n_labels!r}")
        check_choice("loss", loss, ("hamming", "none"))
        check_choice("reduction", reduction, ("mean", "sum", "none"))
        self.n_labels, self.loss, self.reduction = int(n_labels), loss, reduction
        self.epsilon_y = Setting.of(epsilon_y, 0, 1, 1).epsilon_y

    def extra_repr(self) -> str:
        return f"{self.n_labels}, epsilon_y={self.epsilon_y}, loss={self.loss!r}, reduction={self.reduction!r}"

    def _check_scores(self, scores: Tensor, axes: str) -> None:
        if not isinstance(scores, Tensor) or not scores.is_floating_point():
            raise InputError("scores must be a floating-point tensor")
        if scores.ndim != axes.count(",") + 2 or scores.shape[-1] != self.n_labels or not scores.numel():
            raise InputError(f"scores must be ({axes}, {self.n_labels}), and not empty; got {tuple(scores.shape)}")

    def _check_labels(self, labels: Index) -> None:
        for wrong in labels[(labels < 0) | (labels >= self.n_labels)][:1]:
            raise InputError(f"labels must be from 0 to {self.n_labels - 1}; got {wrong}")

    def _with_margins(self, unary: Array, labels: Index) -> Array:
        """Add Δ to the (R, K) node scores, in place."""
        if self.loss == "hamming":
            true = np.arange(len(labels)), labels
            kept = unary[true]
            unary += 1
            unary[true] = kept
        return unary

    def _reduced(self, losses: Tensor) -> Tensor:
        return losses if self.reduction == "none" else losses.mean() if self.reduction == "mean" else losses.sum()


def integers(name: str, values: Any, shape: tuple[int, ...] | None = None) -> Index:
    array = values.cpu().numpy() if isinstance(values, Tensor) and not values.requires_grad else np.asarray(values)
    if array.size and array.dtype.kind not in "iub":
        raise InputError(f"{name} must be integers; got {array.dtype}")
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must have shape {shape}; got {array.shape}")
    return array.astype(np.int64)


def offsets_from(lengths: Any, n_rows: int) -> Index:
    sizes = integers("lengths", lengths)
    if sizes.ndim != 1 or sizes.sum() != n_rows or sizes.min() < 1:
        raise InputError(f"lengths must each be 1 or more, and add up to the {n_rows} rows of scores")
    return offsets_of(sizes)


def floats(values: Tensor, dtype: torch.dtype) -> Array:
    """A copy in C order, with a finite score for what is forbidden."""
    array = np.array(values.detach().to("cpu", dtype).numpy(), order="C")
    if array.size and not array.min() > -1e30:
        array[array <= -1e30] = _FORBIDDEN
    return array


def with_gradients(value: Any, slopes: Callable[[Array], tuple[Array, ...]], *inputs: Tensor) -> Tensor:
    """`value` as a function of the inputs. `slopes` gives their gradients from that of the value."""
    return _Known.apply(value, slopes, *inputs)


class _Known(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Any, slopes: Any, *inputs: Tensor) -> Tensor:
        ctx.slopes, ctx.forms = slopes, [(each.device, each.dtype) for each in inputs]
        return torch.tensor(value, dtype=torch.promote_types(inputs[0].dtype, torch.float32), device=inputs[0].device)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        slopes = zip(ctx.slopes(outer.cpu().numpy()), ctx.forms, strict=True)
        return None, None, *(torch.from_numpy(slope).to(*form) for slope, form in slopes)
