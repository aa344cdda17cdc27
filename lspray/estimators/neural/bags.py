"""A class or a number for each bag, from a network's scores of its candidates."""

import math
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lspray.estimators.neural.base import NeuralEstimator

# isort: split
import torch
from torch import Tensor

from lspray.errors import InputError
from lspray.estimators.arguments import setting_of
from lspray.estimators.common import ScoringClassifier, encode_labels
from lspray.estimators.latent_input import checked_candidates, one_label_each
from lspray.estimators.neural.arguments import BagArguments, ClassifierArguments, RegressorArguments
from lspray.estimators.neural.inputs import Reader
from lspray.estimators.regressor import numbers
from lspray.estimators.weights import class_weights, costs_of, loss_weights_of
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.nn.networks import padded
from lspray.nn.pooling import secant

_COLDEST = 0.25  # at a lower temperature, probabilities round to 0 and 1
_WARMER = 2.0 ** np.arange(0, 4.5, 0.5)


class _BagEstimator(BagArguments, NeuralEstimator):
    def _reader(self, X: Any, reset: bool = False) -> Reader:
        if not reset:
            check_is_fitted(self, "network_")
        return X if isinstance(X, Reader) else Reader.of(checked_candidates(self, X, reset))

    def _with_outputs(self, count: int) -> torch.nn.ModuleDict:
        return torch.nn.ModuleDict({"scorer": self._scorer(count, gated=self.pooling == "attention")})

    def _pooled(self, x: Reader, block: Index) -> Tensor:
        """(bags, outputs)."""
        scores, gated = self._row_scores(x, block), self.pooling == "attention"
        if len(scores) == len(block):
            return scores[:, :-1] if gated else scores
        table, absent = padded(scores, x.lengths[block])
        if gated:
            return (table[:, :-1] * table[:, -1:].masked_fill(absent, -math.inf).softmax(-1)).sum(-1)
        return secant(table, absent, setting_of(self))

    def _candidates(self, x: Reader) -> tuple[Any, Any]:
        """Every candidate's (R, outputs) scores and, under attention, its (R,) weight."""
        scores = self._each_block(x, lambda block: self._row_scores(x, block))
        if self.pooling != "attention":
            return scores, None
        return scores[:, :-1], np.concatenate([softmax(own) for own in np.split(scores[:, -1], x.offsets[1:-1])])

    def attention_weights(self, X: Any) -> list[Vector]:
        """For each example, the weights of its candidates. They sum to 1."""
        if self.pooling != "attention":
            raise InputError("attention_weights needs pooling='attention'; see candidate_scores")
        x = self._reader(X)
        return np.split(self._candidates(x)[1], x.offsets[1:-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class NeuralLatentClassifier(ClassifierArguments, ScoringClassifier, _BagEstimator):
    """Classify as `LatentClassifier` does, with a network for the scores s(y,h). It needs `lspray[torch]`.

    X is (n, D), (n, H, D), a list of (H_i, D) or `Candidates`, and is not rescaled. AdamW lowers the mean of
    ε_y log Σ_y exp((Δ(y_i,y) + S_i(y))/ε_y) − S_i(y_i), which by default is the cross-entropy.

    Parameters
    ----------
    pooling : "entropy" or "attention"
        S is `entropy_pool` of a class's scores, or their mean under gated attention.
    epsilon_h, alpha, beta, epsilon_y, loss, class_weight, background_class
        As for `LatentClassifier`. Attention has no use for the first three.
    cost_matrix : (K, K), optional
        The margin Δ for each pair of classes, whatever `loss` is.
    scorer : torch.nn.Module, or a function from (D, K) to one, optional
        In place of the built-in layers. It maps rows (R, D) to (R, K) scores, or to any other width, which a linear
        layer then follows. If its `forward` has an argument `lengths`, that counts each example's rows. A module is
        copied, and training starts from its weights.
    hidden_units, hidden_layers : int
        The width and the number of the built-in layers.
    dropout, input_dropout : float
        The fractions of the hidden units and of the features that each step leaves out.
    learning_rate, weight_decay : float
        The settings of AdamW.
    batch_size : int, optional
        The number of examples in a step. By default it is a 32nd of them, but at least 8 and at most 256.
    validation_fraction : float
        The fraction of X that is held out to choose the number of epochs, and that trains only in the last of them.
        With 0, there are `max_epochs`.
    max_epochs, patience : int
        The search for the number of epochs ends at `max_epochs`, or after `patience` epochs without gain.
    device : str, optional
        By default the CPU, or in a sweep the GPU that was reserved.
    random_state : int
        On a CPU, with one number of threads, it decides the result.

    Attributes
    ----------
    classes_ : (K,) array
        The labels of the classes, in sorted order.
    network_ : torch.nn.Module
        The trained network.
    history_ : list of float
        The training loss of each epoch.
    validation_history_ : list of float
        The loss on the held-out examples after each epoch in which they were held out.
    objective_ : float
        The training loss of the last epoch.
    n_iter_ : int
        The number of epochs.
    converged_ : bool
        Whether `patience` ended the search for the number of epochs before `max_epochs` did.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_arguments()
        x = self._reader(X, reset=True)
        self.classes_, labels = encode_labels(one_label_each(y, len(x)))
        if self.background_class is not None and not self._is_background().any():
            among = f"is not among the classes {self.classes_.tolist()}"
            raise InputError(f"background_class {self.background_class!r} {among}")
        loss_weights = loss_weights_of(sample_weight, len(x))
        weights = loss_weights * class_weights(self.class_weight, self.classes_, labels, loss_weights)[labels] * len(x)
        costs = costs_of(self.loss if self.cost_matrix is None else "zero_one", self.cost_matrix, len(self.classes_))
        epsilon = float(self.epsilon_y)

        def loss(block: Index) -> Tensor:
            S = self._class_scores(x, block)
            rivals = S + self._tensor(costs[labels[block]])
            top = epsilon * (rivals / epsilon).logsumexp(1) if epsilon else rivals.amax(1)
            true = S.gather(1, torch.as_tensor(labels[block, None], device=S.device))[:, 0]
            return (top - true) @ self._tensor(weights[block])

        def judge(held_out: Index) -> float:
            """The log loss at the best of some temperatures: a network grows too sure well before it ranks worse."""
            S = self._each_block(x, lambda block: self._class_scores(x, block), held_out) / max(epsilon, _COLDEST)
            logs = log_softmax(S / _WARMER[:, None, None], axis=2)[:, np.arange(len(S)), labels[held_out]]
            return float(np.average(-logs, 1, weights[held_out]).min())

        self._train(x, weights, labels, loss, judge)
        return self

    def class_scores(self, X: Any) -> Vector:
        """S, (n, K)."""
        x = self._reader(X)
        return self._each_block(x, lambda block: self._class_scores(x, block)).astype(np.float64)

    def predict_proba(self, X: Any) -> Vector:
        """(n, K) softmax(S/ε_y), at a temperature of at least 0.25. They are not calibrated."""
        return softmax(self.class_scores(X) / max(self.epsilon_y, _COLDEST), axis=1)

    def candidate_scores(self, X: Any) -> list[Vector]:
        """For each example, (H_i, K): s(y,h), or under attention h's term in S(y) less the other classes' mean.

        The background class has NaN.
        """
        x = self._reader(X)
        scores, weights = self._candidates(x)
        scores = scores * ~self._is_background()
        if weights is not None:
            scores = weights[:, None] * (scores - (scores.sum(axis=1, keepdims=True) - scores) / (scores.shape[1] - 1))
        return np.split(np.where(self._is_background(), np.nan, scores), x.offsets[1:-1])

    def predict_latent(self, X: Any, y: Any = None) -> Index:
        """(n,) the best candidate of the class `y`, by default the predicted one, or −1 for the background."""
        x = self._reader(X)
        codes = self.class_scores(x).argmax(axis=1) if y is None else self._codes(one_label_each(y, len(x)))
        best = [scores[:, code].argmax() for scores, code in zip(self.candidate_scores(x), codes, strict=True)]
        return np.where(self._is_background()[codes], -1, best)

    def _network(self) -> torch.nn.ModuleDict:
        return self._with_outputs(len(self.classes_))

    def _class_scores(self, x: Reader, block: Index) -> Tensor:
        S = self._pooled(x, block)
        return S if self.background_class is None else S * self._tensor(~self._is_background())

    def _is_background(self) -> Any:
        return np.array([label == self.background_class for label in self.classes_.tolist()])


class PooledNetwork(_BagEstimator):
    """Predicts S of a single class. The network's scores are in units of `target_spread_` from `target_centre_`."""

    target_centre_: float
    target_spread_: float

    def predict(self, X: Any) -> Vector:
        """S, (n,)."""
        x = self._reader(X)
        return self._in_own_units(self._each_block(x, lambda block: self._pooled(x, block))[:, 0])

    def candidate_scores(self, X: Any) -> list[Vector]:
        """For each example, (H_i,) s(h) in the units of y. S pools them."""
        x = self._reader(X)
        return np.split(self._in_own_units(self._candidates(x)[0][:, 0]), x.offsets[1:-1])

    def predict_latent(self, X: Any) -> Index:
        """(n,) the deciding candidate: that of the most attention, or as for `LatentRegressor`."""
        if self.pooling == "attention":
            return np.array([weights.argmax() for weights in self.attention_weights(X)])
        sign = -1 if sum(setting_of(self)[1:]) < 0 else 1
        return np.array([(sign * scores).argmax() for scores in self.candidate_scores(X)])

    def _network(self) -> torch.nn.ModuleDict:
        return self._with_outputs(1)

    def _in_own_units(self, scores: Any) -> Vector:
        return scores.astype(np.float64) * self.target_spread_ + self.target_centre_


class NeuralLatentRegressor(RegressorArguments, RegressorMixin, PooledNetwork):
    """Predict a number as `LatentRegressor` does, with a network for the scores s(h). It needs `lspray[torch]`.

    `loss` and `huber_delta` are as for `LatentRegressor`, and the rest as for `NeuralLatentClassifier`. The network
    learns y standardised, so `epsilon_h` and `huber_delta` are in standard deviations of y.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.check_arguments()
        x = self._reader(X, reset=True)
        targets, loss_weights = numbers(one_label_each(y, len(x))), loss_weights_of(sample_weight, len(x))
        self.target_centre_ = float(loss_weights @ targets)
        self.target_spread_ = math.sqrt(loss_weights @ (targets - self.target_centre_) ** 2) or 1.0
        targets, weights = (targets - self.target_centre_) / self.target_spread_, loss_weights * len(x)

        def losses(block: Index) -> Tensor:
            S, wanted = self._pooled(x, block)[:, 0], self._tensor(targets[block])
            if self.loss == "huber":
                return torch.nn.functional.huber_loss(S, wanted, reduction="none", delta=float(self.huber_delta))
            return (S - wanted).square() / 2

        def judge(held_out: Index) -> float:
            return float(np.average(self._each_block(x, losses, held_out), weights=weights[held_out]))

        self._train(x, weights, targets, lambda block: losses(block) @ self._tensor(weights[block]), judge)
        return self
