"""Forests: of trees that split whole bags, that score rows which are then pooled, and that split whole series."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from lspray.metrics import Evidence
from lspray.pipeline.adapters.foreign import weights_of_classes
from lspray.pipeline.adapters.plain import PlainEstimator
from lspray.pipeline.examples import Arrays, Examples, prefixed, under
from lspray.pipeline.model import Arguments, Decoded, Trainable, by_code

if TYPE_CHECKING:
    from lspray.estimators.bag_trees import BagTrees

# These are imported late, because they load numba.
_BAG_TREES, _WIDE_TREES = "lspray.estimators.bag_trees", "lspray.estimators.wide_trees"
_SMOOTHING = 0.01  # of probabilities, as a forest's are often exactly 0


@dataclass(frozen=True)
class BagForest(Trainable):
    """`classes` are those that training saw, or None for a number."""

    trees: "BagTrees"
    classes: np.ndarray | None

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        import_module(_BAG_TREES)

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        from lspray.estimators.bag_trees import BagTrees

        targets, weights = np.asarray(examples.labels), _bag_weights(arguments, examples)
        bags = examples.X
        if not weights.all():
            bags, targets, weights = (
                examples.take(np.flatnonzero(weights)).X,
                targets[weights > 0],
                weights[weights > 0],
            )
        classes, targets = _coded(targets)
        trees = BagTrees.grow(bags.dense(), bags.offsets, targets, weights, **_growth_settings(arguments))
        return cls(trees, classes)

    def scores(self, examples: Examples) -> np.ndarray:
        means = self.trees.predict(examples.X.dense(), examples.X.offsets)
        if self.classes is None:
            return means[:, 0]
        return by_code(np.log(means + _SMOOTHING / len(self.classes)), self.classes)

    def to_arrays(self) -> Arrays:
        values = self.trees.values
        arrays = self.trees._asdict() | {"values": values.data, "outputs": values.indices, "pointers": values.indptr}
        return arrays if self.classes is None else arrays | {"classes": self.classes}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        from lspray.estimators.bag_trees import LEAF, BagTrees

        classes, left = arrays.get("classes"), arrays["left"]
        shape = len(left), 1 if classes is None else len(classes)
        values = sparse.csr_matrix((arrays["values"], arrays["outputs"], arrays["pointers"]), shape)
        values.check_format(full_check=True)
        inner = np.flatnonzero(arrays["feature"] != LEAF)
        if (left[inner] <= inner).any():
            raise ValueError("a tree has a node that comes before its parent")
        trees = BagTrees(arrays["roots"], arrays["feature"], arrays["level"], arrays["threshold"], left, values)
        return cls(trees, classes)


@dataclass(frozen=True)
class InstanceForest(Trainable):
    """Extra trees learn each row's bag's label, with every bag counting alike. A row's score s is their probability.

    A bag's score for a class is log(mean exp(a·s)) / a over its rows, where a is the `sharpness`: the mean of s at
    a = 0, and close to the top scores for a large a. That is the latent models' S with the pair (a, 0).
    """

    forest: PlainEstimator
    sharpness: float

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        import_module(_WIDE_TREES)

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        labels, bags = np.asarray(examples.labels), examples.X
        chosen, owners = _sample_rows(bags.offsets, arguments["max_rows"], arguments["random_state"])
        weights = _bag_weights(arguments, examples) / np.bincount(owners)
        forest = _extra_trees(arguments, bags.dense(chosen), labels[owners], weights[owners])
        return cls(forest, arguments["sharpness"])

    def scores(self, examples: Examples) -> np.ndarray:
        return self._bag_scores(self._row_scores(examples), examples.X.offsets)

    def evidence(self, examples: Examples) -> Evidence:
        return self._evidence(self._row_scores(examples), examples.X.offsets)

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        """The hidden value is the row with the highest score for the example's class."""
        of_rows, offsets = self._row_scores(examples), examples.X.offsets
        scores, evidence = self._bag_scores(of_rows, offsets), self._evidence(of_rows, offsets)
        if self.forest.classes_ is None:
            answers, best, columns = scores, scores, np.zeros(len(examples), np.int64)
        else:
            answers, best = scores.argmax(axis=1), scores.max(axis=1)
            columns = np.minimum(answers if codes is None else codes, evidence.scores.shape[1] - 1)
        return Decoded(answers, best, np.array([evidence.of(i)[:, k].argmax() for i, k in enumerate(columns)]))

    def to_arrays(self) -> Arrays:
        return self.forest.to_arrays()

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        own = {name: array for name, array in arrays.items() if "/" not in name}
        return cls(PlainEstimator.from_arrays(own), arguments["sharpness"])

    def _row_scores(self, examples: Examples) -> np.ndarray:
        answer = self.forest.answer(examples.X.dense())
        return answer.predicted[:, None] if answer.probabilities is None else answer.probabilities

    def _bag_scores(self, of_rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        pooled = self._pooled(of_rows, offsets)
        return pooled[:, 0] if self.forest.classes_ is None else by_code(pooled, self.forest.classes_)

    def _evidence(self, of_rows: np.ndarray, offsets: np.ndarray) -> Evidence:
        if self.forest.classes_ is not None:
            of_rows = np.nan_to_num(by_code(of_rows, self.forest.classes_), neginf=np.nan)
        return Evidence(of_rows.astype(np.float32), offsets, (self.sharpness, 0.0))

    def _pooled(self, scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        starts, sizes = offsets[:-1], np.diff(offsets)
        if not self.sharpness:
            return np.add.reduceat(scores, starts) / sizes[:, None]
        tops = np.maximum.reduceat(scores, starts)
        sums = np.add.reduceat(np.exp(self.sharpness * (scores - np.repeat(tops, sizes, axis=0))), starts)
        return tops + np.log(sums / sizes[:, None]) / self.sharpness


@dataclass(frozen=True)
class SeriesForest(Trainable):
    """Extra trees on the one row of features that each series has been turned into."""

    forest: PlainEstimator

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        import_module(_WIDE_TREES)

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        weights = _bag_weights(arguments, examples)
        return cls(_extra_trees(arguments, examples.rows, np.asarray(examples.labels), weights))

    def scores(self, examples: Examples) -> np.ndarray:
        answer, classes = self.forest.answer(examples.rows), self.forest.classes_
        if answer.probabilities is None:
            return answer.predicted
        return by_code(np.log(answer.probabilities + _SMOOTHING / len(classes)), classes)

    def to_arrays(self) -> Arrays:
        return prefixed("forest/", self.forest.to_arrays())

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        return cls(PlainEstimator.from_arrays(under("forest/", arrays)))


def _extra_trees(arguments: Arguments, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> PlainEstimator:
    from lspray.estimators.wide_trees import WideTrees

    if not weights.all():
        rows, targets, weights = rows[weights > 0], targets[weights > 0], weights[weights > 0]
    classes, targets = _coded(targets)
    trees = WideTrees.grow(rows, targets, weights, **_growth_settings(arguments))
    return PlainEstimator(
        "number" if classes is None else "probabilities",
        trees.values,
        np.zeros(trees.values.shape[1]),
        classes,
        roots=trees.roots,
        feature=trees.feature.astype(np.int32),
        threshold=trees.threshold,
        left=trees.left.astype(np.int32),
        right=trees.left.astype(np.int32) + 1,
    )


def _coded(targets: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the classes that occur and each target's place among them, or None and the targets if they are numbers."""
    if targets.dtype.kind == "f":
        return None, targets
    return np.unique(targets, return_inverse=True)


def _growth_settings(arguments: Arguments) -> dict[str, int]:
    """Return a forest's settings under the names that both kinds of trees take."""
    return {
        "trees": arguments["n_estimators"],
        "tries": arguments["tries"],
        "least_leaf": arguments["min_samples_leaf"],
        "seed": arguments["random_state"],
    }


def _bag_weights(arguments: Arguments, examples: Examples) -> np.ndarray:
    labels = np.asarray(examples.labels)
    of_classes = weights_of_classes(arguments.get("class_weight"), labels)
    return np.ones(len(labels)) if of_classes is None else of_classes[labels]


def _sample_rows(offsets: np.ndarray, most: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return at most `most` rows, but one of each bag at least, and their bags. Only the largest bags lose any."""
    sizes = np.diff(offsets)
    owners = np.repeat(np.arange(len(sizes)), sizes)
    # Each bag's rows get their turns in a random order, and all first turns come before any second.
    shuffled = np.lexsort((np.random.default_rng(seed).random(len(owners)), owners))
    turns = np.arange(len(owners)) - offsets[owners]
    chosen = np.sort(shuffled[np.argsort(turns, kind="stable")[: max(most, len(sizes))]])
    return chosen, owners[chosen]
