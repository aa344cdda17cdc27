"""The neural estimators' constructors and the checks of their arguments. The estimators say what they mean."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

from lspray.errors import InputError, check_choice
from lspray.estimators.arguments import check_count, check_positive, generator_of, setting_of
from lspray.estimators.weights import check_weights
from lspray.models.setting import Setting


def _check_below(name: str, value: Any, limit: float) -> None:
    if not isinstance(value, Real) or isinstance(value, bool) or not 0 <= float(value) < limit:
        wanted = "a finite number, 0 or more" if limit == math.inf else f"0 or more, and below {limit}"
        raise InputError(f"{name} must be {wanted}; got {value!r}")


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkArguments:
    scorer: Any = None
    hidden_units: int = 128
    hidden_layers: int = 1
    dropout: float = 0.25
    input_dropout: float = 0.0
    learning_rate: float = 2e-3
    weight_decay: float = 0.1
    batch_size: int | None = None
    max_epochs: int = 200
    patience: int = 15
    validation_fraction: float = 0.15
    device: Any = None
    random_state: Any = 0

    def check_arguments(self) -> None:
        """Raise `InputError` for a constructor argument that is wrong whatever the data."""
        if self.scorer is not None and not callable(self.scorer):
            raise InputError(f"scorer must be a torch.nn.Module, or a function that makes one; got {self.scorer!r}")
        for name in "hidden_units", "hidden_layers", "max_epochs", "patience":
            check_count(name, getattr(self, name))
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        for name in "dropout", "input_dropout", "validation_fraction":
            _check_below(name, getattr(self, name), 1)
        check_positive("learning_rate", self.learning_rate)
        _check_below("weight_decay", self.weight_decay, math.inf)
        generator_of(self.random_state if isinstance(self.random_state, Real | str) else None)


@dataclass(repr=False, eq=False, kw_only=True)
class BagArguments(NetworkArguments):
    pooling: str = "entropy"
    epsilon_h: float = 1.0
    alpha: float = 2.0
    beta: float = 0.5

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("pooling", self.pooling, ("entropy", "attention"))
        setting_of(self)


@dataclass(repr=False, eq=False, kw_only=True)
class ClassifierArguments(BagArguments):
    """Those of `NeuralLatentClassifier`."""

    epsilon_y: float = 1.0
    loss: str = "none"
    cost_matrix: Any = None
    class_weight: Any = None
    background_class: Any = None

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("loss", self.loss, ("zero_one", "none"))
        check_weights(self.class_weight, "zero_one", self.cost_matrix)


@dataclass(repr=False, eq=False, kw_only=True)
class RegressorArguments(BagArguments):
    """Those of `NeuralLatentRegressor`."""

    epsilon_h: float = 0.3
    dropout: float = 0.0
    loss: str = "squared"
    huber_delta: float = 1.0

    epsilon_y: ClassVar[float] = 1.0

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("loss", self.loss, ("squared", "huber"))
        check_positive("huber_delta", self.huber_delta)


@dataclass(repr=False, eq=False, kw_only=True)
class SurvivalArguments(BagArguments):
    """Those of `NeuralLatentSurvival`."""

    epsilon_h: float = 0.3

    epsilon_y: ClassVar[float] = 1.0


@dataclass(repr=False, eq=False, kw_only=True)
class ChainArguments(NetworkArguments):
    """Those of `NeuralChainCRF`."""

    hidden_layers: int = 2
    input_dropout: float = 0.1
    neighbours: int = 0
    epsilon_y: float = 1.0
    loss: str = "none"

    def check_arguments(self) -> None:
        super().check_arguments()
        check_choice("loss", self.loss, ("hamming", "none"))
        if not isinstance(self.neighbours, Integral) or int(self.neighbours) < 0:
            raise InputError(f"neighbours must be a whole number, 0 or more; got {self.neighbours!r}")
        if self.neighbours and self.hidden_layers < 2 and self.scorer is None:
            raise InputError(
                "hidden_layers must be 2 or more, as the second sees the neighbours; or set neighbours to 0"
            )
        Setting.of(self.epsilon_y, 0, 1, 1)
