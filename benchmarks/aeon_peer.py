"""aeon on the series in an .npz. It runs under $AEON_PYTHON, since aeon needs an older numba. QUANT needs PyTorch."""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.interval_based import QUANTTransformer
from aeon.transformations.collection.shapelet_based import RandomDilatedShapeletTransform


def series(stored, part):
    """(n, channels, T). MiniRocket takes one length, so shorter series are padded with zeros, as aeon's Padder does."""
    X = np.zeros((len(stored["lengths"]), stored["rows"].shape[1], stored["lengths"].max()), np.float32)
    for i, frames in enumerate(np.split(stored["rows"], np.cumsum(stored["lengths"])[:-1])):
        X[i, :, : len(frames)] = frames.T
    return X[part]


def seconds(stored):
    """For each kind of feature: the seconds to fit, the seconds to transform, and the number of features."""
    X, count = series(stored, slice(None)), int(stored["features"])
    makers = {
        "convolutions": lambda: MiniRocket(count, n_jobs=1, random_state=0),
        "intervals": QUANTTransformer,
        "shapelets": lambda: RandomDilatedShapeletTransform(count // 3, n_jobs=1, random_state=0),
    }
    return {kind: timed(makers[kind], X) for kind in stored["kinds"].tolist()}


def timed(make, X):
    make().fit(X[:2, :, :24].copy()).transform(X[:2, :, :24].copy())  # compiles
    times = []
    while len(times) < 3 and np.sum(times) < 2:
        start = time.process_time()
        transform = make().fit(X)
        learnt = time.process_time()
        features = transform.transform(X)
        times.append([learnt - start, time.process_time() - learnt])
    return [*np.median(times, axis=0).tolist(), features.shape[1]]


def errors(stored):
    test, y = stored["is_test"], stored["labels"]
    models = (MiniRocketClassifier(random_state=seed).fit(series(stored, ~test), y[~test]) for seed in range(5))
    return [1 - model.score(series(stored, test), y[test]) for model in models]


if __name__ == "__main__":
    measure = {"seconds": seconds, "errors": errors}[sys.argv[1]]
    print(json.dumps([measure(dict(np.load(path))) for path in sys.argv[2:]]))
