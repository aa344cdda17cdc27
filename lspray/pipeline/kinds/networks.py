"""A trained neural estimator as a sweep's model, and the fold of one that reads its bags from disk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np

import lspray
from lspray.data.dataset import Index
from lspray.data.splits import Split
from lspray.errors import InputError
from lspray.estimators.arguments import setting_of
from lspray.estimators.neural.inputs import Reader
from lspray.metrics import Evidence, Predictions
from lspray.models.inputs import offsets_of
from lspray.pipeline import features
from lspray.pipeline.examples import Examples
from lspray.pipeline.features import Arrays, Preprocessing
from lspray.pipeline.kinds.base import Decoded, Trained, Training, by_code
from lspray.support.garbage import collecting_rarely

WEIGHTS = "safetensors"  # the name of their bytes among a model's arrays


def estimator_class(name: str) -> Any:
    try:
        with collecting_rarely():
            return getattr(lspray, name)
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None


def _on_one_thread(function: Callable[..., Any]) -> Any:
    """A fit's result may not depend on the CPUs that it was given."""

    @wraps(function)
    def limited(*arguments: Any) -> Any:
        from lspray.nn.training import one_thread

        with one_thread():
            return function(*arguments)

    return limited


@dataclass(frozen=True)
class Network(Trained):
    estimator: Any

    @property
    def training(self) -> Training:
        return Training(self.estimator.objective_, self.estimator.converged_, self.estimator.n_iter_)

    def arrays(self) -> Arrays:
        return {WEIGHTS: np.frombuffer(self.estimator.to_bytes(), np.uint8)}


class _Classifier(Network):
    @_on_one_thread
    def predict(self, examples: Examples) -> Predictions:
        scores = by_code(self.estimator.class_scores(examples.X), self.estimator.classes_)
        return Predictions(scores.argmax(axis=1), scores)

    def decode(self, examples: Examples) -> Decoded:
        codes, scores, *_ = self.predict(examples)
        return Decoded(codes, scores.max(axis=1), self.locate(examples, codes))

    def locate(self, examples: Examples, codes: Any) -> Any:
        return self.estimator.predict_latent(examples.X, codes)

    @_on_one_thread
    def evidence(self, examples: Examples) -> Evidence:
        estimator, offsets = self.estimator, examples.X.offsets
        table = np.full((offsets[-1], max(estimator.classes_) + 1), np.nan, np.float32)
        table[:, estimator.classes_] = np.concatenate(estimator.candidate_scores(examples.X))
        return Evidence(table, offsets, None if estimator.pooling == "attention" else setting_of(estimator)[1:])


class _Regressor(Network):
    @_on_one_thread
    def predict(self, examples: Examples) -> Predictions:
        return Predictions(self.estimator.predict(examples.X))

    def decode(self, examples: Examples) -> Decoded:
        values = self.predict(examples).values
        return Decoded(values, values, self.estimator.predict_latent(examples.X))

    @_on_one_thread
    def evidence(self, examples: Examples) -> Evidence:
        estimator, X = self.estimator, examples.X
        if estimator.pooling == "attention":
            return Evidence(np.concatenate(estimator.attention_weights(X))[:, None], X.offsets, None)
        a, b = (t / estimator.target_spread_ for t in setting_of(estimator)[1:])
        return Evidence(np.concatenate(estimator.candidate_scores(X), dtype=np.float32)[:, None], X.offsets, (a, b))


class _Tagger(Network):
    @_on_one_thread
    def predict(self, examples: Examples) -> Predictions:
        return Predictions(np.concatenate(self.estimator.predict(examples.X)))

    @_on_one_thread
    def scores(self, examples: Examples) -> Any:
        return by_code(self.estimator.position_scores(examples.X), self.estimator.classes_)

    def decode(self, examples: Examples) -> Decoded:
        return super().decode(examples)._replace(scores=self.estimator.output_scores(examples.X))


_TRAINED: dict[str, Any] = {
    "NeuralLatentClassifier": _Classifier,
    "NeuralLatentRegressor": _Regressor,
    "NeuralChainCRF": _Tagger,
}


@_on_one_thread
def train(estimator: Any, examples: Examples) -> Network:
    return _TRAINED[type(estimator).__name__](estimator.fit(examples.X, examples.labels))


def restore(name: str, arrays: Arrays, scorer: Any) -> Network:
    return _TRAINED[name](estimator_class(name).from_bytes(arrays[WEIGHTS].tobytes(), scorer))


def fold_on_disk(steps: Preprocessing, stored: Any, split: Split) -> tuple[Arrays, Examples, Examples | None]:
    """The scaler, and examples that apply it to each block as it is read."""
    from lspray.models.streamed.bags import Bags

    offsets = stored.X.offsets
    scaler = features.scaler_of(*Bags(stored.rows, offsets).moments(split.train)) if steps.standardize else {}
    scaler |= features.CLIPPED if steps.standardize == "clip" else {}

    def examples(chosen: Index) -> Examples:
        def read(block: Index) -> Any:
            return features.apply(scaler, stored.take(chosen[block])).rows

        x = Reader(offsets_of(np.diff(offsets)[chosen]), stored.rows.shape[1], read)
        return Examples(x, stored.labels[chosen], False)

    return scaler, examples(split.train), examples(split.held_out) if len(split.held_out) else None
