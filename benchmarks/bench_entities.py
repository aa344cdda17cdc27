"""Named entities of WNUT 2017: a chain CRF on the default encoder's vectors, against the same on spelling alone.

Each is trained on the whole training set, and C is chosen on the development set.
"""

from itertools import pairwise

import numpy as np

from benchmarks.harness import Row, data_file
from lspray import ChainCRF
from lspray.data import DataSpec, load
from lspray.metrics.entities import entity_f1

FILES = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")


def with_training(path, encoder):
    """The training sentences and tags, then those of `path`. Vectors are standardised by the training set's."""
    data = load(DataSpec(path=str(data_file("conll", FILES[0])), test_path=str(path), encoder=encoder))
    rows, tags, count = data.rows, np.array(data.classes)[data.labels], int((~data.is_test).sum())
    if encoder is not None:
        rows -= rows[: data.offsets[count]].mean(0, np.float64).astype(np.float32)
        rows /= rows[: data.offsets[count]].std(0)
    X, y = ([values[a:b] for a, b in pairwise(data.offsets)] for values in (rows, tags))
    return (X[:count], y[:count]), (X[count:], y[count:])


def score(C, train, held_out):
    X, y = held_out
    return entity_f1(y, ChainCRF(C, loss="hamming", tol=1e-3).fit(*train).predict(X))


def chosen_and_tested(encoder, grid):
    parts = with_training(data_file("conll", FILES[1]), encoder)
    on_dev, C = max((score(C, *parts), C) for C in grid)
    del parts
    return score(C, *with_training(data_file("conll", FILES[2]), encoder)), f"C = {C}, {on_dev:.1%} on development"


def run():
    ours, how = chosen_and_tested({}, (10, 40))
    plain, plain_how = chosen_and_tested(None, (2000, 20_000))
    detail = f"roberta-base: {how}. Spelling: {plain_how}"
    yield Row("entity F1 on the test set", "spelling alone", "> 42%", f"{ours:.1%} against {plain:.1%}", detail)
