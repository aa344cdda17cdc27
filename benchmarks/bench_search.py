"""What pruning saves, and how a long sweep holds up."""

import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import Row
from benchmarks.sweeps import LSPRAY, digits_sweep, sweep_file
from lspray import run_sweep

UF = {
    "C": {"low": 1, "high": 1e3, "log": True},
    "epsilon_h": {"low": 0.01, "high": 3, "log": True},
    "alpha": [0.1, 0.5, 2, 10, "inf"],
    "beta": [0, 0.5, 1],
}


def searched(seed, prune):
    with tempfile.TemporaryDirectory() as store:
        results = run_sweep(digits_sweep(600, {"uf": UF}, seed=seed, search={"trials": 100, "prune": prune}), store)
    return results["fits"]["run"], results["results"][0]["mean"], results["results"][0]["sem"]


def pruning(seeds=10):
    few, pruned, _ = np.transpose([searched(seed, True) for seed in range(seeds)])
    many, whole, sem = np.transpose([searched(seed, False) for seed in range(seeds)])
    excess = (pruned - whole) / sem
    return Row(
        f"100 uf trials on 600 digits, 5 folds, pruned; mean of {seeds} seeds",
        "the same, not pruned",
        f"{1 - few.sum() / many.sum():.0%} fewer; {(pruned - whole).mean() / sem.mean():+.1f} SEM",
        f"{few.mean():.0f} against {many.mean():.0f} fits; test loss {pruned.mean():.1%} against {whole.mean():.1%} "
        f"± {sem.mean():.1%}; single seeds {excess.min():+.1f} to {excess.max():+.1f} SEM, {sum(excess > 1)} above +1",
    )


def long_sweep():
    """Its fits, the peak MB of the driver and of it with its helpers, and the ms a fit in each fifth."""
    methods = {"uf": {"C": {"low": 1, "high": 2, "points": 2000}}}
    with tempfile.TemporaryDirectory() as store:
        file, peaks = sweep_file(store, digits_sweep(70, methods, search={"sampler": "grid"})), {}
        driver = psutil.Popen([*LSPRAY, "run", file, "--store", store], stdout=subprocess.DEVNULL)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for process in driver, *driver.children():
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 2**20)
            time.sleep(0.5)
        assert driver.returncode == 0
        with closing(sqlite3.connect(Path(store, "ledger.db"))) as ledger:
            times = np.sort(np.ravel(ledger.execute("SELECT finished FROM lspray_fits").fetchall()))
    return len(times), peaks[driver.pid], sum(peaks.values()), *np.diff(times[:10_001:2000]) / 2


def ten_thousand_fits():
    fits, driver, total, *fifths = np.median([long_sweep() for _ in range(3)], axis=0)
    return Row(
        f"{fits:,.0f} small fits in one sweep",
        "its own second fifth",
        f"{total:.0f} MB; last fifth {fifths[-1] / fifths[1]:.2f}×",
        f"driver {driver:.0f} MB, the rest its Ray and MLflow helpers; "
        f"ms a fit by fifths: {', '.join(f'{ms:.1f}' for ms in fifths)}",
    )


def run():
    yield pruning()
    yield ten_thousand_fits()
