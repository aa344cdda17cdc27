"""aeon's MiniRocket on the series in an .npz. It runs under $AEON_PYTHON, since aeon needs an older numba."""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket


def series(stored, part):
    """(n, channels, T). MiniRocket takes one length, so shorter series are padded with zeros, as aeon's Padder does."""
    X = np.zeros((len(stored["lengths"]), stored["rows"].shape[1], stored["lengths"].max()), np.float32)
    for i, frames in enumerate(np.split(stored["rows"], np.cumsum(stored["lengths"])[:-1])):
        X[i, :, : len(frames)] = frames.T
    return X[part]


def seconds(stored):
    X, times = series(stored, slice(None)), []
    for _ in range(4):  # the first compiles
        start = time.process_time()
        transform = MiniRocket(10_000, n_jobs=1, random_state=0).fit(X)
        learnt = time.process_time()
        transform.transform(X)
        times.append([learnt - start, time.process_time() - learnt])
    return np.median(times[1:], axis=0).tolist()


def errors(stored):
    test, y = stored["is_test"], stored["labels"]
    models = (MiniRocketClassifier(random_state=seed).fit(series(stored, ~test), y[~test]) for seed in range(5))
    return [1 - model.score(series(stored, test), y[test]) for model in models]


if __name__ == "__main__":
    measure = {"seconds": seconds, "errors": errors}[sys.argv[1]]
    print(json.dumps([measure(dict(np.load(path))) for path in sys.argv[2:]]))
