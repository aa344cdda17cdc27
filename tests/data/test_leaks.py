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


def findings(read, frame, **keys):
    with warnings.catch_warnings(action="ignore"):
        return read(frame.to_csv(index=False, header="label" not in keys), **keys).findings


@pytest.mark.parametrize("values", [Y + RNG.normal(0, 0.05, N), 1 - Y])
def test_a_column_that_gives_the_label_away_is_named(read, values):
    frame = pd.DataFrame({"label": Y, "x": np.sin(np.arange(N)), "z": values})
    [named], [numbered] = findings(read, frame), findings(read, frame, label=0)
    assert (named.kind, named.action, named.columns) == ("gives_label_away", "kept", ("z",))
    assert "ignore: [2]" in numbered.message


def test_an_identifier_in_an_array_is_named(read):
    X = np.column_stack([np.arange(N), np.arange(N) // 4, np.sin(np.arange(N))])
    with pytest.warns(UserWarning, match="looks like an identifier"):
        [finding] = read({"X": X, "y": Y, "feature_names": ["n", "patient", "x"]}).findings
    assert finding.columns == ("n", "patient")


@pytest.mark.parametrize("source", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_honest_columns_raise_no_doubt(read, source):
    found = findings(read, source(as_frame=True).frame.rename(columns={"target": "label"}))
    assert [finding for finding in found if finding.columns] == []
