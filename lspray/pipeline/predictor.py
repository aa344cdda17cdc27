"""A saved model as its user meets it: it reads new data as the training data was read, and answers in their terms."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lspray.data.blocks import in_blocks
from lspray.data.dataset import Dataset, Label
from lspray.data.encoders.lists import as_table
from lspray.data.findings import DataWarning, FindingKind
from lspray.data.leaks import example_hashes
from lspray.data.readers.arrays import as_trained
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.errors import InputError, listed
from lspray.metrics import Predictions
from lspray.metrics.calibration import decide
from lspray.metrics.threshold import Threshold
from lspray.pipeline.composite import Ensemble, Pipeline
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.explanation import NOTHING_HIDDEN, Explanation
from lspray.pipeline.model import Decoded
from lspray.pipeline.records import frame_of, is_records
from lspray.pipeline.unpacked import as_dataset


class Prediction(NamedTuple):
    """`score` is S of the label, or its log-probability where probabilities chose it.

    A structured output has a list of labels; a hidden path or layer, a list too.
    """

    example: str
    label: Label | float | list[Label]
    score: float
    latent: int | list[int]


class Risk(NamedTuple):
    """A survival model's answer. A higher risk means an earlier event, and 0 is the training examples' median."""

    example: str
    risk: float
    latent: int


@dataclass(frozen=True)
class Predictor:
    """This is a saved model, as `load_model` returns it. It reads new data as its training data was read."""

    model: Pipeline | Ensemble
    classes: tuple[Label, ...]
    n_features: int
    feature_names: tuple[str, ...] | None
    layout: dict[str, Any]  # the data keys that say how the training file was laid out
    reading: Reading  # what was decided while reading the training file
    # With costs, the label is the one of least expected cost, and not of highest score. A threshold acts through them.
    costs: list[list[float]] | None = None
    threshold: Threshold | None = None
    seen: np.ndarray | None = None  # a hash of each training example

    @property
    def classes_(self) -> np.ndarray:
        """These are the classes, in the order of the columns of `predict_proba`. A model of numbers has none."""
        return np.array(self.classes)

    @property
    def pipeline(self) -> Pipeline:
        """The one fit, or the member of an ensemble that says where the evidence is."""
        if isinstance(self.model, Ensemble):
            return self.model.members[self.model.locator]
        return self.model

    @property
    def view(self) -> View:
        return self.pipeline.view

    @property
    def has_probabilities(self) -> bool:
        return bool(self.classes) and self.pipeline.calibration is not None

    @property
    def is_survival(self) -> bool:
        return "survival" in self.layout

    def read(self, path: Any, **data_keys: Any) -> Dataset:
        """Read a file or a DataFrame that is laid out like the training data, and return what `predict` can take.

        The labels may be there or not. `data_keys` change how it is read, as in `bag="id"`.
        """
        return self._read(path, data_keys, self.reading)

    def spec_for(self, path: Any, **data_keys: Any) -> DataSpec:
        """Return the data keys with which `read` reads `path`."""
        kept = ("features",) if "loader" in data_keys else self.layout
        layout = {key: value for key, value in self.layout.items() if key in kept}
        source = "DataFrame" if _is_frame(path) else str(path)
        return DataSpec.model_validate(layout | data_keys | {"path": source}).anchored(Path.cwd())

    def dataset(self, X: Any) -> Dataset:
        """Read and check whatever `predict` takes."""
        if is_records(X):
            X = frame_of(X)
        if table := as_table(X, self.reading, self.view.structure):
            X = self._read(*table)
        if isinstance(X, list | np.ndarray) and len(X) and self._takes_as_table(X[0]):
            import pandas as pd

            X = pd.DataFrame(X)
        if isinstance(X, str | Path) or _is_frame(X):
            X = self.read(X)
        elif not isinstance(X, Dataset) and self.reading.columns and self.reading.columns.categories:
            raise InputError("this model's examples have categorical columns, so give them as a file or a DataFrame")
        X = as_trained(X, self.reading)
        data = X if isinstance(X, Dataset) else as_dataset(X, self.view.structure, self.reading.origins)
        if data.rows.shape[1] != self.n_features:
            raise InputError(f"{data.source} has {data.rows.shape[1]} features; the model takes {self.n_features}")
        if self.reading.covariates and data.covariates is None:
            names = listed([column.name for column in self.reading.covariates])
            raise InputError(f"the model needs the covariates {names}; give a table or DataFrame with those columns")
        return data

    def _takes_as_table(self, example: Any) -> bool:
        """Whether this is a table's row that has categories or gaps, or columns that training left out."""
        columns = self.reading.columns
        if columns is None or self.view.structure == "graphs" or np.ndim(example) != 1:
            return False
        return bool(self.reading.coding) or columns.categories is not None or len(example) > columns.count

    def predict(self, X: Any) -> list[Prediction] | list[Risk]:
        """Return a list with a named tuple for each example: its name `example`, `label`, `score` and `latent`.

        `latent` is the candidate, or the hidden states, that the model chose. A survival model gives `example`, `risk`
        and `latent`.

        `X` is a path, a DataFrame that is laid out like the training table, or examples as the estimator takes them.
        Give the raw data, because the model applies its own windows and preprocessing.
        """
        return [answer for answer, _ in self.answers(self.dataset(X), with_probabilities=False)]

    def answers(self, data: Dataset, with_probabilities: bool = True) -> Iterator[tuple[Any, Any]]:
        """Give each example's part of `predict` and, if the model has them, of `predict_proba`, in one pass."""
        self._warn_if_seen(data)
        return chain.from_iterable(self._answers(block, with_probabilities) for block in in_blocks(data))

    def predict_proba(self, X: Any) -> Any:
        """Return the calibrated probabilities, with a row for each example and a column for each of `classes_`.

        `X` is as for `predict`. Structured labels get such a table for each example. A model that has no probabilities
        raises `InputError`.
        """
        if not self.classes:
            raise InputError("this model has no calibrated probabilities, as it predicts numbers")
        if not self.has_probabilities:
            raise InputError(
                "this model has no calibrated probabilities; add metrics: [log_loss] to its sweep, and run that again"
            )
        blocks = map(self.examples, in_blocks(self.dataset(X)))
        tables = [examples.by_example(self.model.probabilities(examples)) for examples in blocks]
        return tables[0] if len(tables) == 1 else np.concatenate(tables)

    def explain(self, X: Any) -> Any:
        """Return a DataFrame with every candidate's score, share and place, for each class.

        `X` is as for `predict`, and the rows are those that `lspray explain` writes to `evidence.csv`.
        """
        return self.explanation(self.dataset(X)).frame()

    def explanation(self, data: Dataset) -> Explanation:
        """An ensemble predicts as a whole, and has the evidence of the member that locates."""
        if not self.view.window and data.rows.shape[0] == len(data):
            raise InputError(f"each example of {data.source} is one row, so there is no place in it to point to")
        predicted = Predictions.joined([self._explained(block) for block in in_blocks(data)])
        return Explanation(data, np.arange(len(data)), predicted, self.classes)

    def examples(self, data: Dataset) -> Examples:
        """Return the examples as `model` takes them. Of large data, pass each of `in_blocks` in turn."""
        return Examples.as_read(data, self.view.structure)

    def count_seen(self, data: Dataset) -> int:
        """Return how many of these examples the model was trained on."""
        return 0 if self.seen is None else int(np.isin(example_hashes(data), self.seen).sum())

    def _read(self, path: Any, data_keys: dict[str, Any], reading: Reading) -> Dataset:
        from lspray.data import load_unlabelled

        spec = self.spec_for(path, **data_keys)
        if _is_frame(path):
            return load_unlabelled(spec, path, self.feature_names, self.n_features, reading)
        data = load_unlabelled(spec, spec.path, self.feature_names, self.n_features, reading)
        is_from_training_folder = any(finding.kind is FindingKind.TRAINING_FOLDER for finding in data.findings)
        if is_from_training_folder and (count := self.count_seen(data)):
            raise InputError(
                f"{data.source}: none of its files lies beside it, and {count:,} of its {len(data):,} examples have "
                "the names of files that the model was trained on; say where its files are, with --set root=FOLDER"
            )
        return data

    @property
    def _decides_by_probabilities(self) -> bool:
        return bool(self.costs) or (isinstance(self.model, Ensemble) and self.model.has_classes)

    def _answers(self, data: Dataset, with_probabilities: bool) -> Iterator[tuple[Any, Any]]:
        examples, probabilities = self.examples(data), None
        if self._decides_by_probabilities or (with_probabilities and self.has_probabilities):
            probabilities = self.model.probabilities(examples)
        of_each = [None] * len(data) if probabilities is None else examples.by_example(probabilities)
        return zip(self._named(data, self._decoded(examples, probabilities)), of_each, strict=True)

    def _decoded(self, examples: Examples, probabilities: np.ndarray | None) -> Decoded:
        if probabilities is None or not self._decides_by_probabilities:
            return self.model.decode(examples)
        decided = decide(probabilities, self.costs) if self.costs else probabilities.argmax(axis=1)
        codes = examples.by_example(decided)
        log_chances = np.log(probabilities[np.arange(len(decided)), decided])
        scores = [own.sum() for own in examples.by_example(log_chances)]
        if self.view.structure == "bags" and (self.view.summary or examples.rows.shape[0] == len(examples)):
            return Decoded(codes, scores, [0] * len(examples))  # there are no candidates to choose from
        return Decoded(codes, scores, self.pipeline.decode(examples, codes).latent)

    def _named(self, data: Dataset, decoded: Decoded) -> Iterator[Prediction | Risk]:
        classes, names = np.array(self.classes, object), data.names or map(str, range(len(data)))
        for name, code, score, hidden in zip(names, *decoded, strict=True):
            if self.is_survival:
                yield Risk(name, float(score), int(hidden))
            else:
                label = np.asarray(classes[code] if self.classes else code, object).tolist()
                yield Prediction(name, label, float(score), np.asarray(hidden).tolist())

    def _explained(self, data: Dataset) -> Predictions:
        examples = self.examples(data)
        evidence = self.model.evidence(examples)
        if evidence is None:
            raise InputError(f"this model has no evidence to show: {NOTHING_HIDDEN}")
        probabilities = self.model.probabilities(examples) if self.has_probabilities else None
        if self.costs and probabilities is not None:
            return Predictions(decide(probabilities, self.costs), None, probabilities, evidence)
        return self.model.predict(examples)._replace(probabilities=probabilities, evidence=evidence)

    def _warn_if_seen(self, data: Dataset) -> None:
        if count := self.count_seen(data):
            message = (
                f"the model was trained on {count:,} of these {len(data):,} examples, so its answers to them say "
                "nothing of its accuracy; predictions.csv has held-out answers"
            )
            warnings.warn(message, DataWarning, stacklevel=4)


def _is_frame(source: Any) -> bool:
    """Say whether this is a pandas DataFrame, without importing pandas."""
    return hasattr(source, "iloc")
