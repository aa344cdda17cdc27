"""aeon on the series in an .npz. It runs under $AEON_PYTHON, since aeon needs an older numba. QUANT needs PyTorch."""

import json
import sys
import time

import numpy as np
from aeon.transformations.collection.convolution_based import MiniRocket
from aeon.transformations.collection.interval_based import QUANTTransformer
from aeon.transformations.collection.shapelet_based import RandomDilatedShapeletTransform


def series(stored):
    """Return series of one length as aeon takes them: (n, channels, steps)."""
    rows = stored["rows"]
    return rows.reshape(len(stored["lengths"]), -1, rows.shape[1]).transpose(0, 2, 1).copy()


def seconds(stored):
    """For each kind of feature: the seconds to fit, the seconds to transform, and the number of features."""
    X, count = series(stored), int(stored["features"])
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


if __name__ == "__main__":
    print(json.dumps([seconds(dict(np.load(path))) for path in sys.argv[1:]]))
