"""What the neural estimators share: making the network, training it, and its file."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import lspray.nn  # noqa: F401  (it says how to get PyTorch)

# isort: split
import safetensors.torch
import torch
from torch import Tensor

from lspray.errors import InputError
from lspray.estimators.arguments import generator_of
from lspray.estimators.neural.arguments import NetworkArguments
from lspray.estimators.neural.inputs import Reader, held_apart
from lspray.models.base import Vector
from lspray.models.inputs import Index
from lspray.nn.networks import Perceptron, Scorer, SparseRows
from lspray.nn.training import Schedule, device_for, seeded, train
from lspray.support.files import write_whole

_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH = 32, 8, 256  # in an epoch, where batch_size is not given
_NOT_SAVED = ("scorer", "device", "random_state", "class_weight", "cost_matrix")


class NeuralEstimator(NetworkArguments, BaseEstimator, ABC):
    network_: Any
    n_features_in_: int

    @abstractmethod
    def _network(self) -> torch.nn.ModuleDict:
        """All that is learnt, untrained. Its "scorer" is from `_scorer`."""

    def _scorer(self, n_outputs: int, gated: bool = False, neighbours: int = 0) -> Scorer:
        if self.scorer is None:
            sizes = self.n_features_in_, int(self.hidden_units), int(self.hidden_layers)
            body: Any = Perceptron(*sizes, float(self.dropout), float(self.input_dropout), neighbours)
        elif isinstance(self.scorer, torch.nn.Module):
            body = deepcopy(self.scorer)
        elif not isinstance(body := self.scorer(self.n_features_in_, n_outputs), torch.nn.Module):
            raise InputError(f"scorer must make a torch.nn.Module; it makes {type(body).__name__}")
        return Scorer(body.to("cpu", torch.float32), self.n_features_in_, n_outputs, gated)

    def _train(
        self, x: Reader, weights: Vector, strata: Any, loss: Callable[[Index], Tensor], judge: Callable[[Index], float]
    ) -> None:
        """`loss` is the weighted sum over a block of examples, and `judge` the loss that decides when to stop."""
        rng, self.n_features_in_ = generator_of(self.random_state), x.n_features
        device = device_for(self.device)
        parts = held_apart(np.flatnonzero(weights), strata, self.validation_fraction, rng)
        size = self.batch_size or int(np.clip(len(parts[0]) // _BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH))
        schedule = Schedule(float(self.learning_rate), float(self.weight_decay), size, self.max_epochs, self.patience)
        with seeded(int(rng.integers(2**63)), device), torch.enable_grad():
            self.network_ = self._network().to(device)
            course = train(self.network_, lambda batch: map(loss, self._blocks(x, batch)), judge, parts, schedule, rng)
        self.history_, self.validation_history_, self.converged_ = course
        self.objective_, self.n_iter_ = course.losses[-1], len(course.losses)

    @property
    def _device(self) -> torch.device:
        return next(self.network_.parameters()).device

    def _blocks(self, x: Reader, chosen: Index | None = None) -> Iterator[Index]:
        stays_sparse = self.scorer is None and x.is_sparse
        width = max(0 if stays_sparse else x.n_features, self.hidden_units)
        return x.blocks(np.arange(len(x)) if chosen is None else chosen, width)

    def _row_scores(self, x: Reader, block: Index) -> Tensor:
        rows = x.read(block)
        if sparse.issparse(rows) and self.scorer is None:
            indices = (torch.as_tensor(each, dtype=torch.int64) for each in (rows.indices, rows.indptr))
            rows = SparseRows(*(each.to(self._device) for each in (*indices, torch.as_tensor(rows.data).float())))
        else:
            rows = self._tensor(rows.toarray() if sparse.issparse(rows) else rows)
        return self.network_["scorer"](rows, torch.from_numpy(x.lengths[block]))

    def _tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._device)

    def _each_block(self, x: Reader, function: Callable[[Index], Tensor], chosen: Index | None = None) -> Any:
        """Its results end to end, without gradients."""
        with torch.no_grad():
            return np.concatenate([function(block).cpu().numpy() for block in self._blocks(x, chosen)])

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        check_is_fitted(self, "network_")
        arguments = {name: value for name, value in self.get_params(deep=False).items() if name not in _NOT_SAVED}
        fitted = {name: value for name, value in vars(self).items() if name[-1] == "_" and name != "network_"}
        description = {"class": type(self).__name__, "arguments": arguments, "fitted": fitted}
        text = json.dumps(description | {"own_scorer": self.scorer is not None}, default=lambda value: value.tolist())
        tensors = {name: value.cpu().contiguous().clone() for name, value in self.network_.state_dict().items()}
        return safetensors.torch.save(tensors, {"lspray": text})

    def save(self, path: str | Path) -> None:
        """As one safetensors file. It holds the weights of a `scorer`, but none of its code."""
        write_whole(Path(path), self.to_bytes())

    @classmethod
    def from_bytes(cls, content: bytes, scorer: Any = None) -> Self:
        try:
            tensors = safetensors.torch.load(content)
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            saved = json.loads(header["__metadata__"]["lspray"])
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise InputError(f"these are not the weights of a {cls.__name__}, or they are damaged ({error})") from None
        if saved["class"] != cls.__name__:
            raise InputError(f"these are the weights of a {saved['class']}, not of a {cls.__name__}")
        if saved["own_scorer"] != (scorer is not None):
            raise InputError(f"these weights were trained with {'a' if scorer is None else 'no'} scorer; pass the same")
        estimator = cls(**saved["arguments"] | {"scorer": scorer})
        for name, value in saved["fitted"].items():
            if name[-1] == "_" != name[0]:
                types = {"classes_": None, "feature_names_in_": object}
                setattr(estimator, name, np.array(value, types[name]) if name in types else value)
        with seeded(0, torch.device("cpu")):
            estimator.network_ = estimator._network().eval()
        try:
            estimator.network_.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(f"these weights do not fit the network: {error}") from None
        return estimator

    @classmethod
    def load(cls, path: str | Path, scorer: Any = None) -> Self:
        """On the CPU. Give the `scorer` that it was trained with, if any: nothing that the file names is imported."""
        return cls.from_bytes(Path(path).read_bytes(), scorer)
