"""A trained model with its preprocessing, applied to new data."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray.data.blocks import in_blocks
from lspray.data.dataset import Dataset, Label
from lspray.data.encoders.lists import as_table
from lspray.data.findings import DataWarning
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.metrics import Predictions
from lspray.metrics.calibration import Calibration, decide
from lspray.pipeline import features
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import represent
from lspray.pipeline.kinds.base import Trained
from lspray.pipeline.unpacked import as_dataset


class Prediction(NamedTuple):
    """`score` is S of the label, or its log-probability where probabilities chose it.

    A structured output has a list of labels; a hidden path or layer, a list too.
    """

    example: str
    label: Label | float | list[Label]
    score: float
    latent: int | list[int]


@dataclass(frozen=True)
class Model:
    """What `load_model` returns. `layout` holds the data keys that say how the training file was laid out, and
    `reading` what reading it decided.

    With `costs`, the label is the one of least expected cost under the probabilities, and not the one of highest
    score. An ensemble has `mix`; its own `view`, `learnt` and `trained` are those of the member that says where the
    evidence is. `seen` has a hash of each training example.
    """

    view: View
    learnt: Arrays
    trained: Trained
    classes: tuple[Label, ...]
    n_features: int
    feature_names: tuple[str, ...] | None
    layout: dict[str, Any]
    reading: Reading
    calibration: Calibration | None = None
    costs: list[list[float]] | None = None
    mix: tuple[tuple[float, "Model"], ...] = ()
    seen: Any = None

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.classes)

    @property
    def has_probabilities(self) -> bool:
        return bool(self.classes and (self.calibration or self.mix))

    @property
    def members(self) -> list[Any]:
        """The estimators of a linear model: one, or one for each class or pair of classes."""
        return getattr(self.trained, "members", [])

    def read(self, path: Any, **data_keys: Any) -> Dataset:
        """A file or DataFrame laid out like the training data, labelled or not. `data_keys` change how it is read."""
        return self._read(path, data_keys, self.reading)

    def _read(self, path: Any, data_keys: dict[str, Any], reading: Reading) -> Dataset:
        from lspray.data import load_unlabelled

        spec = self.spec_for(path, **data_keys)
        source = path if hasattr(path, "iloc") else spec.path
        return load_unlabelled(spec, source, self.feature_names, self.n_features, reading)

    def spec_for(self, path: Any, **data_keys: Any) -> DataSpec:
        kept = ("features",) if "loader" in data_keys else self.layout
        layout = {key: value for key, value in self.layout.items() if key in kept}
        frame = hasattr(path, "iloc")
        spec = DataSpec.model_validate(layout | data_keys | {"path": "DataFrame" if frame else str(path)})
        return spec.anchored(Path.cwd())

    def predict(self, X: Any) -> list[Prediction]:
        """`X` is a path, a DataFrame laid out like the training table, or examples as the estimator takes them.

        Give the data as it was read for training: windows and preprocessing are applied here.
        """
        data = self.dataset(X)
        self._warn_if_seen(data)
        return [prediction for block in in_blocks(data) for prediction in self._predict(block)]

    def _predict(self, data: Dataset) -> list[Prediction]:
        examples = self.prepared(data)
        codes, scores, latent = self.trained.decode(examples)
        if self.mix and not self.classes:
            codes = scores = sum(weight * part.trained.predict(part.prepared(data)).values for weight, part in self.mix)
        elif self.costs:
            p = self._probabilities(data, examples)
            decided = decide(p, self.costs)
            codes = examples.by_example(decided)
            scores = list(map(np.sum, examples.by_example(np.log(p[np.arange(len(p)), decided]))))
            latent = self.trained.locate(examples, codes)
        labels = [np.array(self.classes, object)[code] for code in codes] if self.classes else codes
        return [
            Prediction(name, np.asarray(label, object).tolist(), float(score), np.asarray(hidden).tolist())
            for name, label, score, hidden in zip(
                data.names or map(str, range(len(data))), labels, scores, latent, strict=True
            )
        ]

    def predict_proba(self, X: Any) -> Any:
        """(examples, classes), in the order of `classes`. For structured labels, a table for each example."""
        if not self.has_probabilities:
            advice = "; add metrics: [log_loss] to its sweep, and run that again" * bool(self.classes)
            raise InputError(f"this model has no calibrated probabilities{advice}")
        data = self.dataset(X)
        if data.on_disk:
            return np.concatenate([self.predict_proba(block) for block in in_blocks(data)])
        examples = self.prepared(data)
        return examples.by_example(self._probabilities(data, examples))

    def explain(self, X: Any) -> Any:
        """A DataFrame with every candidate's score, share and place, for each class: the rows of evidence.csv."""
        from lspray.pipeline.explanation import explain

        return explain(self, self.dataset(X)).frame()

    def predictions(self, data: Dataset, examples: Examples) -> Predictions:
        """What `predict` answers, as arrays. `examples` are the data, prepared."""
        predicted = self.trained.predict(examples)
        if self.mix and not self.classes:
            each = [weight * part.trained.predict(part.prepared(data)).values for weight, part in self.mix]
            return Predictions(np.sum(each, axis=0))
        if not self.has_probabilities:
            return predicted
        p = self._probabilities(data, examples)
        return predicted._replace(values=decide(p, self.costs) if self.costs else predicted.values, probabilities=p)

    def dataset(self, X: Any) -> Dataset:
        """Whatever `predict` takes, read and checked."""
        if listed := as_table(X, self.reading, self.view.structure):
            X = self._read(*listed)
        if self.reading.coding and isinstance(X, list | np.ndarray) and len(X) and np.ndim(X[0]) == 1:
            import pandas as pd

            X = pd.DataFrame(X)  # its categories and gaps are coded as a table's
        if isinstance(X, str | Path) or hasattr(X, "iloc"):
            X = self.read(X)
        data = X if isinstance(X, Dataset) else as_dataset(X, self.view.structure, self.reading.origins)
        if data.rows.shape[1] != self.n_features:
            raise InputError(f"{data.source} has {data.rows.shape[1]} features; the model takes {self.n_features}")
        return data

    def prepared(self, data: Dataset) -> Examples:
        """A copy of the examples as `trained` takes them. Of data on disk, pass each of `in_blocks` in turn."""
        return features.apply(self.learnt, represent(data, self.view).take(np.arange(len(data))))

    def _probabilities(self, data: Dataset, examples: Examples | None = None) -> Any:
        if self.mix:
            return sum(
                weight * part._probabilities(data, examples if part.trained is self.trained else None)
                for weight, part in self.mix
            )
        assert self.calibration
        return self.calibration.probabilities(self.trained.scores(examples or self.prepared(data)))

    def count_seen(self, data: Dataset) -> int:
        """How many of these examples the model was trained on."""
        from lspray.data.leaks import example_hashes

        return 0 if self.seen is None else int(np.isin(example_hashes(data), self.seen).sum())

    def _warn_if_seen(self, data: Dataset) -> None:
        if count := self.count_seen(data):
            message = (
                f"the model was trained on {count:,} of these {len(data):,} examples, so its answers to them say "
                "nothing of its accuracy. predictions.csv has held-out answers, and protocol: {final: train} keeps a "
                "test set out of the final model"
            )
            warnings.warn(message, DataWarning, stacklevel=3)
