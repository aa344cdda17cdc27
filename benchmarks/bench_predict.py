"""`lspray predict` with an ensemble of the methods that `auto` tries, against its members' own `predict`.

The command's CPU time counts everything: imports, loading the model, reading a CSV file and writing another.
The members get their rows in memory, with their libraries loaded. Each applies its steps, and its library's `predict`.
The detail also has the time of the members as they are saved, where trees and kernel machines are plain arrays.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row
from lspray import load_model
from lspray.data.blocks import part
from lspray.data.leaks import example_hashes
from lspray.metrics.calibration import Calibration
from lspray.pipeline import model_file, payload
from lspray.pipeline.adapters.foreign import ForeignModel, inputs_of
from lspray.pipeline.composite import Pipeline
from lspray.pipeline.examples import Examples
from lspray.pipeline.steps import Steps
from lspray.sweep.plan import make_plan

CLIPPED = {"model": {"standardize": "clip"}}
RIVALS = {"logistic": CLIPPED, "svm": CLIPPED, "forest": {}, "boosting": {}}
METHODS = {
    "table": RIVALS | {"lightgbm": {}, "uf": {"model": {"standardize": "rank"}}},
    "bags": RIVALS | {"uf": CLIPPED, "instance_forest": {}, "bag_forest": {}},
    "series": {
        "ridge_convolved": {"method": "ridge", "model": {"convolutions": 20_000}},
        "ridge_shapelets": {"method": "ridge", "model": {"shapelets": 15_000}},
        "forest_intervals": {"method": "series_forest", "model": {"intervals": 5000}},
        "uf": {"model": {"convolutions": 2000}, "window": {"length": 50, "stride": 16}},
    },
}
# The rows of one example, their features, and the examples to train on.
SHAPES = {"table": (1, 20, 2000), "bags": (5, 20, 400), "series": (100, 1, 100)}
ROWS = {"table": (100_000, 400_000), "bags": (100_000,), "series": (2_000_000,)}  # to predict
COMMAND = """
import atexit, time
from benchmarks.harness import peak_megabytes
from lspray.cli import main
atexit.register(lambda: print(time.process_time(), peak_megabytes()))
main()
"""


def write(path, kind, n_examples, seed):
    """The label follows from the largest value of the first feature, with noise."""
    (size, n_features, _), rng = SHAPES[kind], np.random.default_rng(seed)
    rows = rng.normal(size=(n_examples, size, n_features)).round(4)
    signal = rows[:, :, 0].max(axis=1) + rng.normal(size=n_examples) / 2
    columns = {"label": np.where(signal > np.median(signal), "yes", "no").repeat(size)}
    if kind != "table":
        columns["bag"] = np.arange(n_examples).repeat(size)
    csv.write_csv(pa.table(columns | {f"x{j}": rows[:, :, j].ravel() for j in range(n_features)}), path)


def train(folder, kind):
    """Save an ensemble with equal weights in `folder`/model, and return its members as they were trained."""
    write(folder / "train.csv", kind, SHAPES[kind][2], seed=0)
    methods = {name: keys | {"search": {"trials": 1}} for name, keys in METHODS[kind].items()}
    data = {"path": str(folder / "train.csv")} | ({"structure": "sequences"} if kind == "series" else {})
    plan = make_plan({"name": kind, "data": data, "methods": methods})
    condition, members, parts = plan.conditions[0], [], []
    for recipe in (arm.recipe({}) for arm in plan.arms):
        steps, prepared = Steps.fit(recipe.preprocessing, recipe.arrange, Examples.as_read(condition.data).copy())
        members.append(Pipeline(recipe.view, steps, recipe.model.fit(recipe.model_arguments, prepared)))
        packed = payload.pack(members[-1].to_arrays())
        parts.append(model_file.Part(packed, recipe, Calibration(1.0, (0.0, 0.0)), 1 / len(methods)))
    seen = example_hashes(condition.data)
    model_file.save_parts(folder / "model", parts, condition.data, condition.written.data, seen=seen)
    return members


def bare_predict(member, examples):
    prepared = member.prepared(examples)
    if isinstance(member.model, ForeignModel):
        return member.model.estimators[0].predict(inputs_of(member.model.arguments, prepared))
    return member.model.predict(prepared)


def seconds_of(predict, members, examples):
    start = time.process_time()
    for member in members:
        predict(member, examples)
    return time.process_time() - start


def command(*arguments):
    """Return the command's CPU seconds and its peak memory."""
    done = subprocess.run([sys.executable, "-c", COMMAND, *arguments], check=True, stdout=subprocess.PIPE, text=True)
    return map(float, done.stdout.splitlines()[-1].split())


def measure(folder, kind, sizes):
    members, saved, path = train(folder, kind), load_model(folder / "model"), folder / "new.csv"
    for n_rows in sizes:
        write(path, kind, n_rows // SHAPES[kind][0], seed=1)
        data = saved.read(path)
        examples = saved.examples(data)
        seconds_of(Pipeline.predict, saved.model.members, saved.examples(part(data, 0, len(data) // 10)))  # compiles
        theirs = seconds_of(bare_predict, members, examples)
        as_saved = seconds_of(Pipeline.predict, saved.model.members, examples)
        ours, peak = command("predict", folder / "model", path, "--out", folder / "predicted.csv")
        yield Row(
            f"`lspray predict`, {kind}, {len(members)} members, {n_rows:,} rows ({path.stat().st_size / 1e6:.0f} MB)",
            "the members' `predict`",
            f"{ours / theirs:.2f}×",
            f"{ours:.1f} s against {theirs:.1f} s ({as_saved:.1f} s as saved); peak {peak:.0f} MB",
        )


def run():
    for kind, sizes in ROWS.items():
        with tempfile.TemporaryDirectory() as folder:
            yield from measure(Path(folder), kind, sizes)
