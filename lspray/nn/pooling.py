"""S, the score of an example, from the scores of its candidates."""

import math
from typing import Any

import torch
from torch import Tensor

from lspray.errors import InputError
from lspray.models.setting import Setting


def entropy_pool(scores: Tensor, epsilon_h: float = 1, alpha: float = 2, beta: float = 0.5, mask: Any = None) -> Tensor:
    """Pool the candidates' scores over the last axis, as `LatentClassifier` does, and return S.

    S = (A(a) − A(b))/(a − b), with A(t) = log Σ exp(t·scores), a = (α+β−1)/ε_h and b = β/ε_h.

    `alpha=1` gives the mean under softmax(b·scores), and `alpha=inf` or `epsilon_h=0` the max. `mask` broadcasts to
    `scores`, and is true for the candidates that count. The others, and those that score −inf, get no gradient. An
    example with no candidate has S = 0, as a background class has.
    """
    setting = Setting.of(1, epsilon_h, alpha, beta)
    if not (isinstance(scores, Tensor) and scores.is_floating_point() and scores.ndim and scores.shape[-1]):
        raise InputError("scores must be a floating-point tensor, with the candidates along its last axis")
    absent = scores.isneginf()
    if mask is not None:
        mask = torch.as_tensor(mask, device=scores.device)
        try:
            absent = absent | (mask == 0).expand_as(scores)
        except RuntimeError:
            shapes = f"{tuple(mask.shape)} does not broadcast to the scores' {tuple(scores.shape)}"
            raise InputError(f"the mask's shape {shapes}") from None
    wide = scores.to(torch.promote_types(scores.dtype, torch.float32)).masked_fill(absent, 0)
    return secant(wide, absent & ~absent.all(-1, keepdim=True), setting).to(scores.dtype)


def secant(scores: Tensor, absent: Tensor, setting: Setting) -> Tensor:
    """`entropy_pool` of finite scores, of which each example has one that is not `absent`."""
    _, a, b = setting
    top = scores.masked_fill(absent, -math.inf).amax(-1, keepdim=True)
    if setting.is_max:
        return top.squeeze(-1)
    top, lowest = top.detach(), torch.finfo(scores.dtype).min / (4 * max(1, a, -b))
    below = (scores - top).clamp(min=lowest).masked_fill(absent, 0)
    at_b = (b * below).masked_fill(absent, -math.inf)
    if a == b:
        return top.squeeze(-1) + (at_b.softmax(-1) * below).sum(-1)
    # A(a) − A(b) = log(1 + excess). That form keeps its digits as a nears b; the plain one, as the excess nears −1.
    excess = (at_b.softmax(-1) * torch.expm1((a - b) * below)).sum(-1)
    plain = (a * below).masked_fill(absent, -math.inf).logsumexp(-1) - at_b.logsumexp(-1)
    return top.squeeze(-1) + torch.where(excess > -0.5, excess.clamp(min=-0.75).log1p(), plain) / (a - b)
