"""A trained model with its preprocessing, applied to new data."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset, Label
from lspray.data.spec import DataSpec
from lspray.errors import InputError
from lspray.pipeline import features
from lspray.pipeline.examples import Examples, View, represent
from lspray.pipeline.features import Arrays
from lspray.pipeline.training import REST, Member, pair_scores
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
    members: list[Member]
    classes: tuple[Label, ...]
    n_features: int
    feature_names: tuple[str, ...] | None
    layout: dict[str, Any]

    def read(self, path: str | Path, **data_keys: Any) -> Dataset:
        """A file laid out like the training data, with or without labels. `data_keys` change how it is read."""
        from lspray.data import load_unlabelled

        layout = {key: value for key, value in self.layout.items() if "loader" not in data_keys or key == "features"}
        spec = DataSpec.model_validate(layout | data_keys | {"path": str(path)}).anchored(Path.cwd())
        return load_unlabelled(spec, spec.path, self.feature_names, self.n_features)

    def predict(self, X: Any) -> list[Prediction]:
        """`X` is a path, a DataFrame laid out like the training table, or examples as the estimator takes them.

        Give the data as it was read for training: windows and preprocessing are applied here.
        """
        if hasattr(X, "to_csv"):
            with tempfile.TemporaryDirectory() as folder:
                table = Path(folder, "DataFrame.csv")
                named = any(isinstance(column, str) for column in X.columns)
                X.to_csv(table, index=False, header=named)
                X = self.read(table, format="csv", header=named, delimiter=",", decimal=".", encoding="utf-8")
        if isinstance(X, str | Path):
            X = self.read(X)
        data = X if isinstance(X, Dataset) else as_dataset(X, self.view.structure)
        if data.rows.shape[1] != self.n_features:
            raise InputError(f"{data.source} has {data.rows.shape[1]} features; the model takes {self.n_features}")
        examples = features.apply(self.learnt, represent(data, self.view).take(np.arange(len(data))))
        codes, scores, latent = self._decode(examples)
        classes = np.array(self.classes, object)
        return [
            Prediction(name, np.asarray(classes[code], object).tolist(), float(score), np.asarray(hidden).tolist())
            for name, code, score, hidden in zip(
                data.names or map(str, range(len(data))), codes, scores, latent, strict=True
            )
        ]

    def _decode(self, examples: Examples) -> tuple[Any, Any, Any]:
        (estimator, pair), X = self.members[0], examples.X
        if pair is None:
            structured = self.view.kind in ("chain", "graph")
            scores = estimator.output_scores(X) if structured else estimator.class_scores(X).max(axis=1)
            return estimator.predict(X), scores, estimator.predict_latent(X)
        table = pair_scores(self.members, examples)
        codes = table.argmax(axis=1)
        # The hidden value comes from the last binary model that has the predicted class on one side.
        latent: list[Any] = [None] * len(codes)
        for estimator, pair in self.members:
            for side, code in enumerate(pair or ()):
                if code != REST and (codes == code).any():
                    found = estimator.predict_latent(X, np.full(len(codes), side))
                    for i in np.flatnonzero(codes == code):
                        latent[i] = found[i]
        return codes.tolist(), table.max(axis=1).tolist(), latent
