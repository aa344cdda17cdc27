"""Our neural estimators as models. Each call runs on one thread, since a result may not depend on a fit's CPUs."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np

import lspray
from lspray.errors import InputError
from lspray.estimators.arguments import setting_of
from lspray.estimators.neural.arguments import ChainArguments, ClassifierArguments, RegressorArguments
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.adapters import scorers
from lspray.pipeline.adapters.linear import for_present_classes
from lspray.pipeline.examples import Arrays, Examples
from lspray.pipeline.model import Arguments, Decoded, Trainable, Training, by_code
from lspray.support.garbage import collecting_rarely

WEIGHTS = "safetensors"  # the name of their bytes among a model's arrays


@dataclass(frozen=True)
class Network(Trainable):
    estimator_name: ClassVar[str]  # in `lspray`
    constructor: ClassVar[Any]  # the dataclass of the estimator's arguments
    estimator: Any

    @classmethod
    def estimator_class(cls) -> Any:
        try:
            with collecting_rarely():
                return getattr(lspray, cls.estimator_name)
        except ModuleNotFoundError as error:
            raise InputError(str(error)) from None

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        cls.estimator_class()

    @classmethod
    def for_estimator(cls, arguments: Arguments) -> Arguments:
        """Return those of a recipe's arguments that the estimator's constructor takes."""
        return {field.name: arguments[field.name] for field in fields(cls.constructor) if field.name in arguments}

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        own = for_present_classes(cls.for_estimator(arguments), np.asarray(examples.labels))
        estimator = cls.estimator_class()(scorer=scorers.for_training(arguments), **own)
        with _one_thread():
            return cls(estimator.fit(examples.X, examples.labels))

    @property
    def training(self) -> Training:
        return Training(self.estimator.objective_, self.estimator.converged_, self.estimator.n_iter_)

    def to_arrays(self) -> Arrays:
        return {WEIGHTS: np.frombuffer(self.estimator.to_bytes(), np.uint8)}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        scorer = scorers.for_loading(arguments)
        return cls(cls.estimator_class().from_bytes(arrays[WEIGHTS].tobytes(), scorer))


class NeuralClassifier(Network):
    estimator_name = "NeuralLatentClassifier"
    constructor = ClassifierArguments

    def scores(self, examples: Examples) -> np.ndarray:
        with _one_thread():
            return by_code(self.estimator.class_scores(examples.X), self.estimator.classes_)

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        scores = self.scores(examples)
        codes = scores.argmax(axis=1) if codes is None else codes
        return Decoded(codes, scores.max(axis=1), self.estimator.predict_latent(examples.X, codes))

    def evidence(self, examples: Examples) -> Evidence:
        estimator, offsets = self.estimator, examples.X.offsets
        table = np.full((offsets[-1], max(estimator.classes_) + 1), np.nan, np.float32)
        with _one_thread():
            table[:, estimator.classes_] = np.concatenate(estimator.candidate_scores(examples.X))
        return Evidence(table, offsets, None if estimator.pooling == "attention" else setting_of(estimator)[1:])


class NeuralRegressor(Network):
    estimator_name = "NeuralLatentRegressor"
    constructor: ClassVar[Any] = RegressorArguments

    def scores(self, examples: Examples) -> np.ndarray:
        with _one_thread():
            return self.estimator.predict(examples.X)

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        values = self.scores(examples)
        return Decoded(values, values, self.estimator.predict_latent(examples.X))

    def evidence(self, examples: Examples) -> Evidence:
        estimator, X = self.estimator, examples.X
        with _one_thread():
            if estimator.pooling == "attention":
                return Evidence(np.concatenate(estimator.attention_weights(X))[:, None], X.offsets, None)
            scores = np.concatenate(estimator.candidate_scores(X), dtype=np.float32)
        a, b = (temperature / estimator.target_spread_ for temperature in setting_of(estimator)[1:])
        return Evidence(scores[:, None], X.offsets, (a, b))


class NeuralTagger(Network):
    estimator_name = "NeuralChainCRF"
    constructor = ChainArguments

    def scores(self, examples: Examples) -> np.ndarray:
        with _one_thread():
            return by_code(self.estimator.position_scores(examples.X), self.estimator.classes_)

    def predict(self, examples: Examples) -> Predictions:
        with _one_thread():
            return Predictions(np.concatenate(self.estimator.predict(examples.X)))

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        return super().decode(examples)._replace(scores=self.estimator.output_scores(examples.X))


def _one_thread() -> AbstractContextManager[Any]:
    from lspray.nn.training import one_thread

    return one_thread()
