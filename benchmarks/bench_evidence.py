"""Writing the evidence of many slides: `evidence.csv` against pyarrow writing the same table, and `evidence.html`.

The slides have 4,900 patches each, and the model has evidence for one class. Each size runs in a fresh process.
`python -m benchmarks.bench_evidence SLIDES...` runs other sizes.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import Row, peak_megabytes, resident_megabytes, side_by_side
from lspray.data.dataset import Dataset
from lspray.data.locations import BOX, boxes
from lspray.metrics import Evidence, Predictions
from lspray.pipeline.explanation import Explanation
from lspray.report.evidence.cards import Cards
from lspray.report.evidence.page import MOST, write_page
from lspray.report.evidence.table import write_table

SIDE, PATCH = 70, 256  # patches along a slide's side, and pixels along a patch's


def explained(n_slides):
    rng, n_patches = np.random.default_rng(0), n_slides * SIDE**2
    corners = PATCH * np.indices((SIDE, SIDE), np.float32).reshape(2, -1).T
    data = Dataset(
        "bags",
        np.zeros((n_patches, 1), np.float32),
        np.arange(n_slides + 1) * SIDE**2,
        None,
        (),
        names=tuple(f"slide-{i:04}-01Z-00-DX1" for i in range(n_slides)),
        locations=boxes(np.tile(np.hstack([corners, corners + PATCH]), (n_slides, 1))),
    )
    scores = np.full((n_patches, 2), np.nan, np.float32)
    scores[:, 1] = rng.standard_normal(n_patches, np.float32)
    probabilities = rng.dirichlet([1, 1], n_slides)
    predicted = Predictions(probabilities.argmax(axis=1), None, probabilities, Evidence(scores, data.offsets, (2, 0.5)))
    return Explanation(data, np.arange(n_slides), predicted, ("normal", "tumour"))


def measure(n_slides):
    part, work = explained(n_slides), f"of {n_slides:,} slides"
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "evidence.csv"), Path(folder, "pyarrow.csv")
        write_table(ours, explained(1).tables())  # imports
        before, start = resident_megabytes(), time.process_time()
        write_table(ours, part.tables())
        seconds, added = time.process_time() - start, peak_megabytes() - before

        # pyarrow gets the finished table, with its shares computed and its columns in the types that it writes fastest.
        types = {"score": pa.float32(), "share": pa.float32()} | dict.fromkeys(BOX, pa.int32())
        table = csv.read_csv(ours, csv.ReadOptions(use_threads=False), None, csv.ConvertOptions(column_types=types))
        [(peer, _)] = side_by_side(lambda: csv.write_csv(table, theirs), repeats=1, warm=False)
        detail = f"{seconds:.2f} s against {peer:.2f} s; {ours.stat().st_size / 1e6:.0f} MB; {added:.0f} MB more memory"
        rows = [Row(f"`evidence.csv` {work}", "pyarrow", f"{seconds / peer:.2f}×", detail)]

        cards, start = Cards([part], None, None), time.process_time()
        page = write_page(Path(folder), "slides", [], cards, cards.groups(MOST))
        seconds = time.process_time() - start
        return [*rows, Row(f"`evidence.html` {work}", "", f"{seconds:.2f} s", f"{page.stat().st_size / 1e6:.1f} MB")]


def run(sizes=(100, 1000)):
    for n_slides in sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield from process.submit(measure, n_slides).result()


if __name__ == "__main__":
    for row in run(map(int, sys.argv[1:])):
        print(*row, sep=" | ")
