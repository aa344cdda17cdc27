"""The training sets and methods that single fits are timed on."""

import numpy as np

from benchmarks.harness import data_file
from lspray.data.digits import digit_windows
from lspray.estimators.latent_input import as_candidates
from lspray.models.candidates.classification import Supervision
from lspray.models.candidates.problem import CandidateProblem
from lspray.models.inputs import Candidates, offsets_of

METHODS = {
    "lssvm": {"epsilon_h": 0},
    "m3e": {"epsilon_h": 1, "alpha": 0.1, "beta": 1},
    "mssvm": {"epsilon_h": 1, "alpha": 2, "beta": 0},
    "uf": {"epsilon_h": 1, "alpha": 2, "beta": 0.5},
}


def standardised(rows):
    return ((rows - rows.mean(axis=0)) / np.maximum(rows.std(axis=0), 1e-9)).astype(np.float32)


def digits():
    """Every third digit, not standardised: X, y and C."""
    X, y = digit_windows()
    return X[::3].copy(), y[::3], 100


def musk2():
    table = np.loadtxt(data_file("mil", "musk2.csv.gz"), delimiter=",")
    _, firsts, sizes = np.unique(table[:, 1], return_index=True, return_counts=True)
    return Candidates.listed(standardised(table[:, 2:]), offsets_of(sizes)), table[firsts, 0], 100


def msrc12(stride=25, pool=5):
    """Windows of 35 frames of standardised, hip-centred joints."""
    with np.load(data_file("msrc12", "msrc12_subjects01-20.npz")) as file:
        joints, offsets, y = file["joints_mm"].astype(np.float32), file["offsets"], file["gesture"]
    frames = standardised((joints - joints[:, :1]).reshape(len(joints), -1))
    return Candidates.windows(np.split(frames, offsets[1:-1]), 35, stride, pool), y, 10


def problem_of(X, y):
    """What `LatentClassifier` trains on by default."""
    x, (classes, labels) = as_candidates(X), np.unique(y, return_inverse=True)
    learnt = np.ones((len(classes), x.n_features + 1), bool)
    return CandidateProblem(x, Supervision(labels, np.full(len(y), 1 / len(y)), 1 - np.eye(len(classes)), learnt))


PROBLEMS = {"digits": digits, "Musk2": musk2, "MSRC-12": msrc12}
