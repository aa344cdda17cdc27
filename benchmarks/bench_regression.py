"""Real-valued targets: `uf` against ridge and a forest on pooled features, each over its default search space."""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, data_file
from lspray import run_sweep

NOISE = 0.3


def bags(marked, n=300, width=20):
    """The highest instance decides; or one that a feature marks does, though others may score higher."""
    rng = np.random.default_rng(0)
    w = np.append(0, rng.normal(size=width - 1))
    w /= np.linalg.norm(w)
    X = [rng.normal(size=(size, width)) for size in rng.integers(5, 30, n)]
    deciding = [rng.integers(len(bag)) if marked else np.argmax(bag @ w) for bag in X]
    for bag, h in zip(X, deciding, strict=True):
        bag[h, 0] = 6 if marked else bag[h, 0]
    y = np.array([bag[h] @ w for bag, h in zip(X, deciding, strict=True)])
    return {"X": X, "y": y + NOISE * rng.normal(size=n)}


def covid():
    paths = (str(data_file("ucr", f"Covid3Month_{part}.ts")) for part in ("TRAIN", "TEST"))
    return dict(zip(("path", "test_path"), paths, strict=True))


def sweeps():
    """Each problem's name, data and keys of `uf`."""
    yield "bags whose highest instance decides", bags(marked=False), {}
    yield "bags whose marked instance decides", bags(marked=True), {}
    yield "Covid3Month, windows of 14 days", covid(), {"window": {"length": 14, "stride": 2}}


def run():
    for work, data, keys in sweeps():
        sweep = {"name": "regression", "data": data | {"task": "regression"}, "metric": "rmse"}
        sweep |= {
            "search": {"space": "default", "trials": 12},
            "methods": {"uf": keys, "ridge": {}, "forest": {}, "dummy": {}},
        }
        with tempfile.TemporaryDirectory() as store:
            run_sweep(sweep, store=store, workers=1)
            results = json.loads(Path(store, "regression", "results.json").read_text())
        rmse = {result["method"]: result["mean"] for result in results["results"]}
        for rival in ("ridge", "forest"):
            detail = f"{rmse['uf']:.3g} against {rmse[rival]:.3g}; the mean gives {rmse['dummy']:.3g}"
            yield Row(f"RMSE, {work}", f"pooled {rival}", f"{rmse['uf'] / rmse[rival]:.2f}×", detail)
