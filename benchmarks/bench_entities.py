"""Named entities of WNUT 2017: a chain CRF on the default encoder's vectors, against the same on spelling alone.

Each is trained on the whole training set. The settings are those that did best on the development set.
"""

from itertools import pairwise

import numpy as np

from benchmarks.harness import Row, data_file
from lspray import ChainCRF
from lspray.data import DataSpec, load
from lspray.metrics.entities import entity_f1

FILES = ("wnut17train.conll", "emerging.dev.conll", "emerging.test.annotated")
ENCODER_C, SPELLING_CS = 20, (2000, 20_000)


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


def run():
    development, test = (data_file("conll", name) for name in FILES[1:])
    ours = score(ENCODER_C, *with_training(test, {}))
    parts = with_training(development, None)
    C = max(SPELLING_CS, key=lambda C: score(C, *parts))
    plain = score(C, *with_training(test, None))
    detail = f"roberta-base at C = {ENCODER_C}; spelling at C = {C}"
    yield Row("entity F1 on the test set", "spelling alone", f"{ours:.1%} against {plain:.1%}", detail)
