"""Reading 30 MB of CoNLL: the rise in resident memory, beside the file's size."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.harness import Row, data_file, peak_megabytes
from lspray.data import DataSpec, load


def measure(path):
    load(DataSpec(path=data_file("conll", "emerging.dev.conll")))
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before, start = peak_megabytes(), time.process_time()
    data = load(DataSpec(path=path))
    assert data.digest
    return peak_megabytes() - before, time.process_time() - start, data.rows.shape


def run():
    text = data_file("conll", "wnut17train.conll").read_text()
    # A longer text has more words: in some copies, the long ones are new.
    copies = [re.sub(r"(?m)^(\w{6,})\t", rf"\g<1>{k}\t", text) if k < 20 else text for k in range(64)]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "long.conll")).write_text("".join(copies))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rise, seconds, (tokens, features) = process.submit(measure, path).result()
        size = path.stat().st_size / 2**20
    yield Row(
        f"memory to read and hash {size:.0f} MB of CoNLL",
        "the file's size",
        f"{rise / size:.1f}×",
        f"{rise:.0f} MB and {seconds:.1f} s for {tokens:,} tokens and {features:,} features",
    )
