"""What `warm_start` does to the time and the objective of a grid's fits, on data that fits in memory."""

import time
from statistics import geometric_mean

import numpy as np

from benchmarks.bench_shared import fits_of
from benchmarks.harness import Row, data_file
from lspray.pipeline.fit import predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent


def fitted(keys, warm):
    """The CPU seconds of all the fits and their parents, each fit's objective, and the mean held-out error."""
    data, table = fits_of(keys, warm)
    examples, fits = represent(data, table[0][0].recipe.view), np.ravel(np.transpose(table)).tolist()
    Fitter().batch(fits[:8], examples)  # loads the kernels
    start = time.process_time()
    outcomes = Fitter().batch(fits, examples)
    seconds = time.process_time() - start
    wrong = [predictions(o).values != data.labels[fit.split.held_out] for fit, o in zip(fits, outcomes, strict=True)]
    return seconds, np.array([outcome.objective for outcome in outcomes]), np.concatenate(wrong).mean()


def run():
    sets = {
        "600 digits": {"builtin": "digits", "samples": 600},
        "Musk2": {"path": str(data_file("mil", "musk2.csv.gz")), "label": 0, "bag": 1},
        "Elephant": {"path": str(data_file("mil", "elephant_100x100_matlab.mat"))},
    }
    for name, keys in sets.items():
        (seconds, objectives, error), (cold_seconds, cold, cold_error) = fitted(keys, True), fitted(keys, False)
        ratios = objectives / cold
        yield Row(
            f"24 settings × 5 folds on {name}, `warm_start`",
            "the same without",
            f"{cold_seconds / seconds:.1f}×, objective {geometric_mean(ratios) - 1:+.1%}",
            f"objectives {ratios.min() - 1:+.1%} to {ratios.max() - 1:+.1%}, {np.sum(ratios > 1.01)} of {len(ratios)} "
            f"over 1% above and {np.sum(ratios < 0.99)} below; held-out error {error:.1%} against {cold_error:.1%}",
        )
