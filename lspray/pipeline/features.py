"""Preprocessing that is learnt, from a fit's training rows only: convolutions, standardisation, a kernel map."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lspray.data.features.ranks import learn_knots, to_ranks
from lspray.formats.identity import by_position
from lspray.models.inputs import Candidates, Sequences
from lspray.pipeline.examples import Examples

Arrays = dict[str, np.ndarray]
_BLOCK = 4096  # candidates mapped at a time, so that windows are never all copied out
_CONVOLUTIONS = "convolutions/"
_FARTHEST = 3  # deviations; a filter that hardly fires in training would otherwise outweigh the rest when it does
CLIPPED = {"farthest": np.array(_FARTHEST, np.float32)}


class Preprocessing(NamedTuple):
    standardize: bool | str = True  # or clip, or rank
    components: int = 0  # of the Nystroem map; 0 for no map
    gamma: float | None = None
    seed: int = 0
    convolutions: int = 0  # how many features they give; 0 for none
    window: tuple[int, int] | None = None  # length and stride of the stretches that they are pooled over
    context: bool = False  # each candidate is followed by its example's mean

    def identity(self) -> list[Any]:
        return by_position(self, 4)


def learn(steps: Preprocessing, examples: Examples) -> tuple[Arrays, Examples]:
    """What the steps learn, and the examples after them. Overwrites the examples' rows."""
    filters = _learn_filters(steps, examples) if steps.convolutions else {}
    examples = apply(filters, examples)
    is_scaled = steps.standardize and not sparse.issparse(examples.rows)
    ranks = {"knots": learn_knots(examples.rows)} if is_scaled and steps.standardize == "rank" else {}
    examples = apply(ranks, examples)
    scaler = _learn_scaler(examples) if is_scaled else {}
    if scaler and (filters or steps.standardize == "clip"):
        scaler |= CLIPPED
    examples = apply(scaler, examples)
    kernel_map = _learn_map(steps, examples) if steps.components else {}
    last = kernel_map | ({"context": np.array(True)} if steps.context else {})
    return filters | ranks | scaler | last, apply(last, examples)


def apply(learnt: Arrays, examples: Examples) -> Examples:
    """Overwrites the examples' rows."""
    if f"{_CONVOLUTIONS}sizes" in learnt:
        examples = replace(examples, X=_convolved(learnt, examples.X))
    if "knots" in learnt:
        to_ranks(examples.rows, learnt["knots"])
    if "mean" in learnt:
        rows = examples.rows
        rows -= learnt["mean"]
        rows /= learnt["scale"]
        if "farthest" in learnt:
            np.clip(rows, -learnt["farthest"], learnt["farthest"], out=rows)
    if "landmarks" in learnt:
        examples = replace(examples, X=_mapped(learnt, examples))
    return replace(examples, X=_in_context(examples.X)) if "context" in learnt else examples


def _in_context(x: Candidates) -> Candidates:
    """S(s + c) = S(s) + c, so the weights of the mean make a whole-bag term beside the candidates' scores."""
    rows, sizes = x.dense(), np.diff(x.offsets)
    means = (np.add.reduceat(rows, x.offsets[:-1], dtype=np.float64) / sizes[:, None]).astype(np.float32)
    return Candidates.listed(np.hstack([rows, np.repeat(means, sizes, axis=0)]), x.offsets)


def _learn_filters(steps: Preprocessing, examples: Examples) -> Arrays:
    from lspray.data.features.convolutions import Convolutions

    filters = Convolutions.learn(examples.rows, examples.X.offsets, steps.convolutions, steps.window, steps.seed)
    return {_CONVOLUTIONS + name: array for name, array in filters._asdict().items()}


def _convolved(learnt: Arrays, X: Candidates | Sequences) -> Candidates | Sequences:
    from lspray.data.features.convolutions import Convolutions

    filters = Convolutions(*(learnt[_CONVOLUTIONS + name] for name in Convolutions._fields))
    rows, offsets = filters.transform(X.rows, X.offsets)
    return Candidates.listed(rows, offsets) if isinstance(X, Candidates) else Sequences(rows, offsets)


def _learn_scaler(examples: Examples) -> Arrays:
    # In blocks, since StandardScaler and np.std would each make a float64 copy of all the rows.
    mean = examples.rows.mean(axis=0, dtype=np.float64)
    squares = np.zeros_like(mean)
    for block in examples.blocks(_BLOCK // 8):
        centred = block - mean
        squares += np.einsum("ij,ij->j", centred, centred)
    return scaler_of(mean, np.sqrt(squares / len(examples.rows)))


def scaler_of(mean: np.ndarray, scale: np.ndarray) -> Arrays:
    # A column that varies by no more than float32's rounding is constant.
    scale[scale <= np.maximum(1e-7 * np.abs(mean), 1e-30)] = 1
    return {"mean": mean.astype(np.float32), "scale": scale.astype(np.float32)}


def _vectors(examples: Examples) -> Candidates:
    if isinstance(examples.X, Candidates):
        return examples.X
    return Candidates.listed(examples.rows, np.array([0, len(examples.rows)]))


def _learn_map(steps: Preprocessing, examples: Examples) -> Arrays:
    from sklearn.kernel_approximation import Nystroem

    vectors = _vectors(examples)
    count = min(steps.components, len(vectors.starts))
    # Every example has the same chance, or a few large bags would supply all the landmarks.
    chances = None
    if isinstance(examples.X, Candidates):
        sizes = np.diff(vectors.offsets)
        chances = np.repeat(1 / (sizes * len(sizes)), sizes)
    chosen = np.random.default_rng(steps.seed).choice(len(vectors.starts), count, replace=False, p=chances)
    gamma = 1 / vectors.n_features if steps.gamma is None else steps.gamma
    fitted = Nystroem(gamma=gamma, n_components=count, random_state=0).fit(vectors.dense(chosen).astype(np.float64))
    return {"landmarks": fitted.components_, "normalization": fitted.normalization_, "gamma": np.array(gamma)}


def _mapped(learnt: Arrays, examples: Examples) -> Any:
    from sklearn.metrics.pairwise import rbf_kernel

    vectors, X = _vectors(examples), examples.X
    rows = np.empty((len(vectors.starts), len(learnt["landmarks"])), np.float32)
    for start in range(0, len(rows), _BLOCK):
        block = slice(start, start + _BLOCK)
        similarities = rbf_kernel(vectors.dense(block), learnt["landmarks"], float(learnt["gamma"]))
        rows[block] = similarities @ learnt["normalization"].T
    if isinstance(X, np.ndarray):
        return rows
    return Candidates.listed(rows, X.offsets) if isinstance(X, Candidates) else replace(X, rows=rows)
