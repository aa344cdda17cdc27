"""Reading a CSV file, tall and wide: all of `load` against pyarrow's parser alone, on one core."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row, side_by_side
from lspray.data import DataSpec, load

SHAPES = (1_000_000, 5), (100_000, 50), (2_000, 2_000), (100, 20_000)


def write(path, n_rows, n_features):
    rng = np.random.default_rng(0)
    columns = {f"x{j}": column for j, column in enumerate(rng.normal(size=(n_features, n_rows)).round(4))}
    csv.write_csv(pa.table({"label": rng.choice(["cat", "dog"], n_rows)} | columns), path)


def with_pyarrow(path):
    table = csv.read_csv(path, csv.ReadOptions(use_threads=False))
    return np.array([column.to_numpy() for column in table.columns[1:]], np.float32).T


def run():
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "table.csv"))
        for shape in SHAPES:
            write(path, *shape)
            (ours, data), (theirs, rows) = side_by_side(partial(load, DataSpec(path=path)), partial(with_pyarrow, path))
            assert np.array_equal(data.rows, rows)
            work = "reading {:,} rows × {:,} features".format(*shape)
            yield Row(work, "pyarrow", f"{ours / theirs:.2f}×", f"{ours:.2f} s against {theirs:.2f} s")
