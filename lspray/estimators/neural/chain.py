"""A label for each position of a sequence, from a network's scores and learnt transitions."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from lspray.estimators.neural.base import NeuralEstimator

# isort: split
import torch
from torch import Tensor

from lspray.estimators.common import encode_labels
from lspray.estimators.neural.arguments import ChainArguments
from lspray.estimators.neural.inputs import Reader, owned
from lspray.estimators.sequences import flat_labels, pack
from lspray.estimators.weights import loss_weights_of
from lspray.models.base import Vector
from lspray.models.chain.problem import edges_of
from lspray.models.inputs import Index
from lspray.nn import ChainLoss

_COLDEST, _RAREST = 0.25, 1e-12  # marginals at a lower temperature round to 0 and 1


class NeuralChainCRF(ChainArguments, NeuralEstimator):
    """Tag sequences as `ChainCRF` does, with a network for each position's scores. It needs `lspray[torch]`.

    X is a list of (T_i, D) matrices, dense or sparse, and y a list of (T_i,) labels. `epsilon_y` and `loss` are as for
    `ChainCRF`. The second hidden layer sees `neighbours` positions on either side. Training stops by the held-out
    fraction of wrong positions. The other arguments and attributes are as for `NeuralLatentClassifier`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_arguments()
        x = Reader.of(pack(X))
        self.classes_, labels = encode_labels(flat_labels(y, x.offsets))
        weights = loss_weights_of(sample_weight, len(x)) * len(x)

        def loss(block: Index) -> Tensor:
            scores, own = self._row_scores(x, block), labels[owned(x.offsets, block)]
            return self.network_["chain"](scores, own, lengths=x.lengths[block], weight=weights[block])

        def judge(held_out: Index) -> float:
            """The expected fraction, which unlike the count moves while rare labels are still being learnt."""
            own = labels[owned(x.offsets, held_out)]
            right = self._marginals(x, held_out)[np.arange(len(own)), own]
            return 1 - float(np.average(right, weights=np.repeat(weights[held_out], x.lengths[held_out])))

        self._train(x, weights, x.lengths.astype(float), loss, judge)
        return self

    @property
    def transitions_(self) -> Vector:
        """(K from, K to)."""
        return self.network_["chain"].transitions.detach().cpu().numpy().astype(np.float64)

    def predict(self, X: Any) -> list[NDArray[Any]]:
        """The labelling of each example that has the highest S."""
        x = self._reader(X)
        return np.split(self.classes_[self._decoded(x)[0]], x.offsets[1:-1])

    def predict_marginals(self, X: Any) -> list[Vector]:
        """For each example, (T, K) probabilities under P(y) ∝ exp(S(y)/ε_y), at a temperature of at least 0.25."""
        x = self._reader(X)
        return np.split(self._marginals(x), x.offsets[1:-1])

    def position_scores(self, X: Any) -> Vector:
        """(all positions, K) finite log marginals."""
        return np.log(np.maximum(self._marginals(self._reader(X)), _RAREST))

    def output_scores(self, X: Any) -> Vector:
        """(n,) the S of each predicted labelling."""
        x = self._reader(X)
        (labels, unary), rows = self._decoded(x), edges_of(x.offsets)
        scores = unary[np.arange(len(labels)), labels].astype(np.float64)
        scores[rows] += self.transitions_[labels[rows], labels[rows + 1]]
        return np.add.reduceat(scores, x.offsets[:-1])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The fraction of positions that get the right label. A position has its example's weight."""
        x = self._reader(X)
        right = self.classes_[self._decoded(x)[0]] == flat_labels(y, x.offsets)
        return float(np.average(right, weights=np.repeat(loss_weights_of(sample_weight, len(x)), x.lengths)))

    def _network(self) -> torch.nn.ModuleDict:
        chain = ChainLoss(len(self.classes_), self.epsilon_y, self.loss, "sum")
        return torch.nn.ModuleDict({"scorer": self._scorer(chain.n_labels, neighbours=self.neighbours), "chain": chain})

    def _reader(self, X: Any) -> Reader:
        check_is_fitted(self, "network_")
        return Reader.of(pack(X, self.n_features_in_))

    def _decoded(self, x: Reader) -> tuple[Index, Any]:
        """The (R,) best labels, and the (R, K) scores of the positions."""
        unary = self._each_block(x, lambda block: self._row_scores(x, block))
        return self.network_["chain"].decode(torch.from_numpy(unary), lengths=x.lengths).numpy(), unary

    def _marginals(self, x: Reader, chosen: Index | None = None) -> Vector:
        def of(block: Index) -> Tensor:
            temperature = max(float(self.epsilon_y), _COLDEST)
            return self.network_["chain"].marginals(self._row_scores(x, block), None, x.lengths[block], temperature)

        marginals = self._each_block(x, of, chosen).astype(np.float64)
        return marginals / marginals.sum(axis=1, keepdims=True)
