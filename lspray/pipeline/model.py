"""A trained model with its preprocessing, applied to new data."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset, Label
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.pipeline import features
from lspray.pipeline.examples import View
from lspray.pipeline.features import Arrays
from lspray.pipeline.kinds import represent
from lspray.pipeline.kinds.base import Trained
from lspray.pipeline.unpacked import as_dataset


class Prediction(NamedTuple):
    """`score` is S of the label. A structured output has a list of labels; a hidden path or layer, a list too."""

    example: str
    label: Label | list[Label]
    score: float
    latent: int | list[int]


@dataclass(frozen=True)
class Model:
    """What `load_model` returns. `layout` holds the data keys that say how the training file was read."""

    view: View
    learnt: Arrays
    trained: Trained
    classes: tuple[Label, ...]
    n_features: int
    feature_names: tuple[str, ...] | None
    layout: dict[str, Any]

    @property
    def members(self) -> list[Any]:
        """The estimators of a linear model: one, or one for each class or pair of classes."""
        return getattr(self.trained, "members", [])

    def read(self, path: Any, **data_keys: Any) -> Dataset:
        """A file or DataFrame laid out like the training data, labelled or not. `data_keys` change how it is read."""
        from lspray.data import load_unlabelled

        kept = ("features", "settled") if "loader" in data_keys else self.layout
        layout = {key: value for key, value in self.layout.items() if key in kept}
        frame = hasattr(path, "iloc")
        spec = DataSpec.model_validate(layout | data_keys | {"path": "DataFrame" if frame else str(path)})
        spec = spec.anchored(Path.cwd())
        return load_unlabelled(spec, path if frame else spec.path, self.feature_names, self.n_features)

    def predict(self, X: Any) -> list[Prediction]:
        """`X` is a path, a DataFrame laid out like the training table, or examples as the estimator takes them.

        Give the data as it was read for training: windows and preprocessing are applied here.
        """
        if isinstance(X, str | Path) or hasattr(X, "iloc"):
            X = self.read(X)
        origins = self.layout.get("settled", {}).get("origins")
        data = X if isinstance(X, Dataset) else as_dataset(X, self.view.structure, origins)
        if data.rows.shape[1] != self.n_features:
            raise InputError(f"{data.source} has {data.rows.shape[1]} features; the model takes {self.n_features}")
        examples = features.apply(self.learnt, represent(data, self.view).take(np.arange(len(data))))
        codes, scores, latent = self.trained.decode(examples)
        classes = np.array(self.classes, object)
        return [
            Prediction(name, np.asarray(classes[code], object).tolist(), float(score), np.asarray(hidden).tolist())
            for name, code, score, hidden in zip(
                data.names or map(str, range(len(data))), codes, scores, latent, strict=True
            )
        ]
