"""ChainLoss and GraphLoss against enumeration, finite differences, and the linear estimators."""

import math
from itertools import pairwise, product

import numpy as np
import pytest

from lspray import ChainCRF, GraphCRF, InputError

torch = pytest.importorskip("torch", reason="needs the torch extra")
from lspray.nn import ChainLoss, GraphLoss  # noqa: E402

CASES = [(1, "none"), (1, "hamming"), (0.05, "hamming"), (0, "hamming")]
MASK = torch.tensor([[1, 1, 1, 1], [1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 0, 0]]).bool()
LABELS = torch.tensor([[0, 2, 1, 1], [2, 9, 0, 1], [9, 9, 9, 9], [9, 1, 9, 9]])
EDGES = [(4, 5), (0, 1), (2, 1), (2, 0), (3, 2)]  # a graph with a cycle, one with an edge, and a lone node


def normal(*shape, dtype=torch.float64):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype).requires_grad_()


def enumerated(scores, labels, edges, tables, epsilon, loss):
    """The loss and the best labelling."""
    every = torch.tensor(list(product(range(scores.shape[1]), repeat=len(scores))))
    S = scores[torch.arange(len(scores)), every].sum(1)
    S = S + sum(table[every[:, i], every[:, j]] for (i, j), table in zip(edges, tables, strict=True))
    wrong = (every != labels).sum(1)
    rivals = S + wrong * (loss == "hamming")
    top = epsilon * (rivals / epsilon).logsumexp(0) if epsilon else rivals.max()
    return top - S[wrong == 0][0], every[S.argmax()]


def assert_same_function(found, expected, inputs, tolerance):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)
    gradients = (torch.autograd.grad(3 * value, inputs) for value in (found, expected))
    torch.testing.assert_close(*gradients, atol=10 * tolerance, rtol=0)


@pytest.mark.parametrize(("epsilon", "loss"), CASES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.float64, 1e-10)])
def test_chains_against_enumeration(epsilon, loss, dtype, tolerance):
    module, scores, weight = ChainLoss(3, epsilon, loss), normal(4, 4, 3, dtype=dtype), [1, 2, 3, 0.5]
    module.transitions = torch.nn.Parameter(normal(3, 3, dtype=dtype))
    losses, best = [], torch.full((4, 4), -100)
    for i in 0, 1, 3:
        edges = list(pairwise(range(MASK[i].sum())))
        tables = [module.transitions] * len(edges)
        own, best[i, MASK[i]] = enumerated(scores[i, MASK[i]], LABELS[i, MASK[i]], edges, tables, epsilon, loss)
        losses.append(weight[i] * own)
    found = module(scores.masked_fill(~MASK[..., None], math.nan), LABELS, MASK, weight=weight)
    assert_same_function(found, sum(losses) / 4, [scores, module.transitions], tolerance)
    assert torch.equal(module(scores, LABELS.masked_fill(~MASK, -100), weight=weight), found)
    assert torch.equal(module.decode(scores, MASK), best)
    module.reduction = "none"
    each = module(scores[MASK], LABELS[MASK], lengths=[4, 3, 1], weight=[1, 2, 0.5])
    torch.testing.assert_close(each, torch.stack(losses))


@pytest.mark.parametrize(("epsilon", "loss"), CASES)
def test_graphs_against_enumeration(epsilon, loss):
    module, scores, tables = GraphLoss(3, epsilon, loss, "sum"), normal(7, 3), normal(5, 3, 3)
    labels = torch.tensor([0, 2, 1, 1, 0, 0, 2])
    expected, best = enumerated(scores, labels, EDGES, tables, epsilon, loss)
    assert_same_function(module(scores, labels, EDGES, tables, [4, 2, 1]), expected, [scores, tables], 1e-9)
    assert torch.equal(module.decode(scores, EDGES, tables, [4, 2, 1]), best)
    alone = enumerated(scores, labels, [], [], epsilon, loss)[0]
    torch.testing.assert_close(module(scores, labels, []), alone)


@pytest.mark.parametrize(("epsilon", "loss"), CASES)
def test_gradcheck(epsilon, loss):
    chain, graph = ChainLoss(3, epsilon, loss, "none"), GraphLoss(3, epsilon, loss, "none")

    def of_chains(scores, transitions):
        return torch.func.functional_call(chain, {"transitions": transitions}, (scores, LABELS, MASK))

    assert torch.autograd.gradcheck(of_chains, (normal(4, 4, 3), normal(3, 3)))
    assert torch.autograd.gradcheck(lambda s, p: graph(s, [1] * 6, EDGES, p, [4, 2]), (normal(6, 3), normal(3, 3)))


def test_marginals_forbidden_transitions_and_nan():
    module, scores = ChainLoss(3, loss="none", reduction="sum"), normal(1, 4, 3, dtype=torch.float32)
    module.transitions.data[1, 0] = module.transitions.data[0, 1] = -math.inf
    expected = enumerated(scores[0], LABELS[0], list(pairwise(range(4))), [module.transitions] * 3, 1, "none")[0]
    marginals = torch.autograd.grad(expected, scores, retain_graph=True)[0] + torch.eye(3)[LABELS[:1]]
    torch.testing.assert_close(module.marginals(scores), marginals)
    assert_same_function(module(scores, LABELS[:1]), expected, [scores, module.transitions], 1e-5)
    assert module(scores * math.nan, LABELS[:1]).isnan()
    assert module(scores, LABELS[:1], mask=[[0] * 4]) == 0


@pytest.mark.parametrize("epsilon", [1, 0.1, 0])
@pytest.mark.parametrize("is_chain", [True, False])
def test_a_linear_scorer_reaches_the_linear_estimator_s_objective(is_chain, epsilon):
    rng, C = np.random.default_rng(0), 3.0
    y = rng.integers(3, size=(12, 4))
    X = (np.eye(3, 4)[y] + rng.normal(size=(12, 4, 4))).astype(np.float32)
    edges, rows = np.array(EDGES[1:]), torch.from_numpy(X)
    estimator = (ChainCRF if is_chain else GraphCRF)(C, epsilon_y=epsilon, fit_intercept=False, tol=1e-5)
    estimator.fit(list(X) if is_chain else [(x, edges) for x in X], list(y))
    module, w = (ChainLoss if is_chain else GraphLoss)(3, epsilon), torch.zeros(3, 4, requires_grad=True)
    weights, through = [w, *module.parameters()], np.concatenate([edges + 4 * i for i in range(12)])
    lowest = math.inf
    for step in range(400):  # J is strongly convex, so steps that shrink as 1/t converge on the hinge too
        scores = rows @ w.T
        risk = module(scores, y) if is_chain else module(scores.flatten(0, 1), y.ravel(), through, lengths=[4] * 12)
        J = sum(each.square().sum() for each in weights) / 2 + C * risk
        lowest = min(lowest, J.item())
        for each, slope in zip(weights, torch.autograd.grad(J, weights), strict=True):
            each.data -= slope / (step + 5)
    assert lowest == pytest.approx(estimator.objective_, rel=1e-4 if epsilon else 2e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ChainLoss(3)(torch.zeros(4, 4, 3), LABELS), "labels must be from 0 to 2; got 9"),
        (lambda: ChainLoss(2)(torch.zeros(4, 4, 3), LABELS), r"must be \(sequences, positions, 2\)"),
        (lambda: ChainLoss(3)(torch.zeros(4, 3), [0] * 4, lengths=[2, 3]), "add up to the 4 rows"),
        (lambda: GraphLoss(3)(torch.zeros(6, 3), [0] * 6, EDGES, lengths=[3, 3]), r"edge 4 \(3, 2\) must join"),
        (lambda: GraphLoss(3)(torch.zeros(5, 3), [0] * 5, EDGES), r"edge 0 \(4, 5\) must join"),
        (lambda: GraphLoss(3, epsilon_y=-1), "epsilon_y must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
