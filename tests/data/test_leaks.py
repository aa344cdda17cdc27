import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

from lspray.data import Dataset
from lspray.data.leaks import example_hashes

N = 120
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=N)


def hashes(structure, *examples, form=np.asarray):
    offsets = np.cumsum([0, *map(len, examples)])
    return example_hashes(Dataset(structure, form(np.concatenate(examples, dtype=np.float32)), offsets, None, ()))


def test_hashes_tell_examples_apart():
    a, b = [1, 0], [0, 1]
    bags = hashes("bags", [a, b], [b, a], [a], [b], [a, a], [[1, -0.0]], [[0, 0]], [[0, 0], [0, 0]])
    assert np.unique(bags, return_counts=True)[1].tolist().count(1) == 4
    assert (bags[0], bags[2]) == (bags[1], bags[5])
    ordered = hashes("tagged", [a, b], [b, a], [a])
    assert (len(set(ordered)), ordered[2]) == (3, bags[2])
    assert np.array_equal(hashes("tagged", [a, b], [b, a], [a], form=sparse.csr_matrix), ordered)


def doubts(read, frame, **keys):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read(frame.to_csv(index=False, header="label" not in keys), **keys)
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    ("name", "values", "doubt"),
    [
        ("z", np.arange(N), "an identifier;"),
        ("z", RNG.permutation(N) + 1000 * Y, "an identifier, and alone predicts"),
        ("PatientID", RNG.choice(10**6, N, replace=False), "an identifier;"),
        ("subject", RNG.integers(12, size=N), "belong together"),
        ("z", np.arange(N) // 10, "belong together"),
        ("z", RNG.permutation(40).reshape(2, 20)[Y, RNG.integers(20, size=N)], "belong together"),
        ("z", Y + RNG.normal(0, 0.05, N), "alone predicts the label"),
        ("z", 1 - Y, "alone predicts the label"),
    ],
)
def test_a_suspect_column_is_named(read, name, values, doubt):
    frame = pd.DataFrame({"label": Y, "x": np.sin(np.arange(N)), name: values})
    [named], [numbered] = doubts(read, frame), doubts(read, frame, label=0) or [""]
    assert doubt in named
    assert f"ignore: ['{name}']" in named
    assert name != "z" or "ignore: [2]" in numbered


@pytest.mark.parametrize("source", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_honest_columns_raise_no_doubt(read, source):
    assert doubts(read, source(as_frame=True).frame.rename(columns={"target": "label"})) == []
