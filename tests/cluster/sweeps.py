"""Two tiny sweeps, and their files."""

import numpy as np

# A window of 2 makes the fits come in rounds, so that a sweep has a middle at which to hold it.
_COMMON = """
protocol: {folds: 2, inner_folds: 2}
search: {trials: 8, window: 2, startup_trials: 2}
methods:
  lssvm: {C: {low: 0.1, high: 100, log: true}}
  mssvm: {C: [1, 10]}
"""
_LOADER = """
import numpy as np
from shapes import BAG


def load(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, 2:].reshape(-1, BAG, 2), table[::BAG, 0].astype(int)
"""
ESTIMATOR = """
from sklearn.neighbors import KNeighborsClassifier


class Nearest(KNeighborsClassifier):
    pass
"""


def write(folder):
    """`table.yaml` reads a file that git ignores; `loaded.yaml` has a loader, which imports a module beside it."""
    (folder / "data").mkdir()
    for seed, name in enumerate(("table", "loaded")):
        rows = np.random.default_rng(seed).normal(size=(40, 3, 2))
        rows[1::2, 0, 0] += 3
        lines = [f"{i % 2},{i},{x:.3f},{y:.3f}\n" for i, bag in enumerate(rows) for x, y in bag]
        (folder / "data" / f"{name}.csv").write_text("label,bag,x,y\n" + "".join(lines))
    (folder / ".gitignore").write_text("data/\n*.csv\n")
    (folder / "mine.py").write_text(_LOADER)
    (folder / "shapes.py").write_text("BAG = 3\n")
    (folder / "table.yaml").write_text("data: {path: data/table.csv, label: label, bag: bag}" + _COMMON)
    (folder / "loaded.yaml").write_text("data: {path: data/loaded.csv, loader: 'mine:load'}" + _COMMON)
