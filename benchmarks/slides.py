"""Made-up slides in CLAM's layout, and what a command costs: time, and the memory of all its processes."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import psutil

_TISSUES = 20


def write_slides(folder, count, patches=2000, width=512, dtype=np.float32, distance=4):
    """Each slide mixes 20 tissues in its own shares, under its own stain. Every second has 0.5-10% tumour.

    Tumour lies `distance` standard deviations of the noise from its tissue; at 512 features, tissues lie 16 apart.
    A larger set begins with the smaller one.
    """
    rng = np.random.default_rng(0)
    tissues, tumour = rng.normal(0, 0.5, (_TISSUES, width)).astype(np.float32), rng.normal(size=width)
    Path(folder).mkdir(parents=True, exist_ok=True)
    for i in range(count):
        if (path := Path(folder, f"slide{i}.h5")).exists():
            continue
        rng = np.random.default_rng([1, i])
        bag = rng.standard_normal((patches, width), np.float32)
        bag += tissues[rng.choice(_TISSUES, patches, p=rng.dirichlet(np.ones(_TISSUES)))]
        bag += rng.normal(0, 0.1, width)
        sick = rng.choice(patches, i % 2 * round(patches * 0.005 * 20 ** rng.random()), replace=False)
        bag[sick] += distance * tumour / np.linalg.norm(tumour)
        with h5py.File(path, "w") as file:
            file["features"], file["coords"] = bag.astype(dtype), 256 * np.c_[np.divmod(np.arange(patches), 50)]
    table = Path(folder, f"slides{count}.csv")
    table.write_text("slide_id,label,fold\n" + "".join(f"slide{i},{i % 2},{i // 2 % 5}\n" for i in range(count)))
    return {"path": str(table), "file": "slide_id", "fold": "fold"}


class Usage(NamedTuple):
    """`private` is the peak, in bytes, of what no file backs: heaps and shared memory, summed over the processes."""

    seconds: float
    cpu_seconds: float
    private: float
    processes: int


def usage_of(command, cache, pause=0.25):
    """Linux only. Sampled, so a process's last moments go uncounted."""
    start, cpu, peak = time.perf_counter(), {}, (0, 0)
    top = psutil.Popen(command, env=os.environ | {"LSPRAY_DATA_CACHE": str(cache)}, stdout=subprocess.DEVNULL)
    while top.poll() is None:
        sizes = []
        with suppress(psutil.Error):
            for process in top, *top.children(recursive=True):
                with suppress(psutil.Error, OSError):
                    cpu[process.pid] = sum(process.cpu_times()[:2])
                    sizes.append(_private(process.pid))
        peak = max(peak, (sum(sizes), len(sizes)))
        time.sleep(pause)
    assert top.returncode == 0, command
    return Usage(time.perf_counter() - start, sum(cpu.values()), *peak)


def _private(pid):
    """From `status`, as `smaps` would walk the whole mapped cache. Pages that a fork shares count for each process."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "RssShmem")))
