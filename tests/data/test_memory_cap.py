"""Small files that stand for huge data are refused by a process that could never hold it."""

import subprocess
import sys

import h5py
import numpy as np
import pyarrow
import pytest

from lspray.support.cache import VARIABLE

CAPPED = """
import resource, sys
import h5py, psutil, pyarrow
from lspray.data import DataSpec, load
from lspray.errors import InputError

cap = psutil.Process().memory_info().vms + (700 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        load(DataSpec(path=path))
        print("read")
    except InputError as error:
        print(" ".join(str(error).split()))
"""


def write_bags(folder, features, coords):
    for name in "ab":
        (folder / name).mkdir(parents=True)
        with h5py.File(folder / name / "slide.h5", "w") as file:
            file.create_dataset("features", **features)
            file.create_dataset("coords", coords, "f8", chunks=True)
    return folder


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_is_refused_with_its_reason(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "cache"))
    monkeypatch.setenv("MALLOC_ARENA_MAX", "2")  # each thread's own arena would count against the cap
    block = pyarrow.compress((b"a," + b"1" * 1021 + b"\n") * (1 << 14), "zstd", asbytes=True)
    (tmp_path / "text.csv.zst").write_bytes(block * 130)
    (tmp_path / "wide.svm").write_text("".join(f"{i % 2} 1:{i} 9999999:1\n" for i in range(90)))
    unwritten = {"shape": (40_000_000, 2), "dtype": "f4", "chunks": True}
    reasons = {
        tmp_path / "text.csv.zst": "bytes of text, and the limit is 2,147,483,648",
        tmp_path / "wide.svm": "line 1: the index 9,999,999 is too large",
        write_bags(tmp_path / "coords", {"data": np.ones((3, 2))}, (10**9, 2)): "its coords, of shape (1000000000, 2)",
        write_bags(tmp_path / "both", unwritten, (40_000_000, 2)): "not all of them were written",
    }
    answers = subprocess.check_output([sys.executable, "-c", CAPPED, *map(str, reasons)], text=True).splitlines()
    for answer, reason in zip(answers, reasons.values(), strict=True):
        assert reason in answer
