import math
from decimal import Decimal, localcontext
from functools import partial

import pytest

from lspray import InputError

torch = pytest.importorskip("torch", reason="needs the torch extra")
from lspray.nn import entropy_pool  # noqa: E402

SMOOTH = [(1, 2, 0), (1, 2, 0.5), (0.3, 0.1, 0.5), (1, 1, 1), (1, 1, 0), (1, 1 + 1e-9, 1), (1e6, 2, 1), (0.1, 0, 0)]
SETTINGS = [*SMOOTH, (0, 2, 1), (1, math.inf, 1), (1e-4, 2, 1), (1e-3, 1 - 1e-6, 1), (1, 1e4, 1)]


def exact(scores, epsilon_h, alpha, beta):
    if epsilon_h == 0 or alpha == math.inf:
        return max(scores)
    with localcontext(prec=80, Emax=10**15, Emin=-(10**15)):
        a, b = (Decimal(alpha) + Decimal(beta) - 1) / Decimal(epsilon_h), Decimal(beta) / Decimal(epsilon_h)
        a += Decimal("1e-30") * (a == b)
        first, second = (sum((t * Decimal(s)).exp() for s in scores).ln() for t in (a, b))
        return float((first - second) / (a - b))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_values_are_the_definition_s_and_gradients_sum_to_1(setting, scale):
    scores = (scale * torch.randn(3, 7, generator=torch.Generator().manual_seed(0))).requires_grad_()
    expected = [exact(row, *setting) for row in scores.tolist()]
    assert entropy_pool(scores.double(), *setting).tolist() == pytest.approx(expected, abs=1e-9 * scale)
    pooled = entropy_pool(scores, *setting)
    assert pooled.tolist() == pytest.approx(expected, abs=3e-6 * scale)
    assert torch.autograd.grad(pooled.sum(), scores)[0].sum(1).tolist() == pytest.approx([1] * 3, abs=1e-3)


@pytest.mark.parametrize("setting", [*SMOOTH, (0, 2, 1)])
def test_first_and_second_derivatives(setting):
    scores = torch.randn(2, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(1), requires_grad=True)
    pool = partial(entropy_pool, mask=[[1, 1, 0, 1], [1] * 4])
    assert torch.autograd.gradcheck(lambda s: pool(s, *setting), scores)
    assert torch.autograd.gradgradcheck(lambda s: pool(s, *setting), scores)


@pytest.mark.parametrize("setting", SETTINGS)
def test_what_is_masked_has_no_effect(setting):
    scores = torch.tensor([[1, math.nan, -0.5, -math.inf, math.inf], [math.nan] * 5], requires_grad=True)
    pooled = entropy_pool(scores, *setting, mask=torch.tensor([[True, False, True, True, False], [False] * 5]))
    assert pooled.tolist() == pytest.approx([exact([1, -0.5], *setting), 0], abs=1e-6)
    [gradient] = torch.autograd.grad(pooled.sum(), scores)
    assert gradient[0, [0, 2]].sum().item() == pytest.approx(1, abs=1e-3)
    assert gradient[1].tolist() + gradient[0, [1, 3, 4]].tolist() == [0] * 8


def test_half_precision_and_bad_input():
    pooled = entropy_pool(torch.tensor([1, 0.25, -0.5], dtype=torch.bfloat16))
    assert (pooled.dtype, pooled.item()) == (torch.bfloat16, pytest.approx(exact([1, 0.25, -0.5], 1, 2, 0.5), rel=0.01))
    with pytest.raises(InputError, match="does not broadcast"):
        entropy_pool(torch.zeros(2, 3), mask=torch.ones(2))
    with pytest.raises(InputError, match="needs alpha \\+ beta of 1"):
        entropy_pool(torch.zeros(3), 0, 0.1, 0.5)
