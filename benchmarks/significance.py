"""`python -m benchmarks.significance [designs] [shuffled] [--sets N]`: the tables of docs/statistics.md.

`designs`: five methods are one learner on five views of the examples, which share some of their noise. The views are
alike, so no method is better, unless the first is given a stronger signal. A method's true loss is its mean over all
the data sets drawn.
`shuffled`: whole sweeps, on labels that say nothing of the features.
"""

import argparse
import tempfile
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lspray import LatentClassifier
from lspray.stats import compare, interval
from tests.stats.simulation import FOLDS, neighbours, outer_fold, ridge, splits
from tests.sweep.small import bag_rows, search, write_bags

METHODS, REPEATS = 5, 5
RATIO = 1 / (FOLDS - 1)


def searched(learner, features):
    """A learner that chooses among three settings inside each training set, on examples that differ by a shift."""
    return f"{learner.__name__}, {features}", (features,), partial(outer_fold, learner)


def latent(features):
    """Bags of four candidates, of which one is shifted by the label."""

    def scores(X, y, queries):
        model = LatentClassifier(C=10, epsilon_y=1, epsilon_h=1, alpha=2, beta=0).fit(X, y)
        return model.decision_function(queries)[None]

    return f"LatentClassifier, {features}", (4, features), partial(outer_fold, scores)


def fold_losses(learner, n, shared, signals, sets):
    """(data sets, methods, repeats × folds, 2): the error and the Brier score."""
    (_, shape, loss), rng, found = learner, np.random.default_rng(0), []
    for _ in range(sets):
        y = rng.choice([-1.0, 1.0], n)
        folds = [split for _ in range(REPEATS) for split in splits(_stratified(rng, y), FOLDS)]
        common, *own = rng.normal(size=(1 + METHODS, n, *shape))
        views = np.sqrt(shared) * common + np.sqrt(1 - shared) * np.array(own)
        for k, X in enumerate(views.reshape(METHODS, n, -1, shape[-1])):
            X[:, 0] += signals[k > 0] * y[:, None] / np.sqrt(shape[-1])
        found.append([[loss(X, y, *split) for split in folds] for X in views])
    return np.array(found)


def _stratified(rng, y):
    """An order in which every k-th example makes a stratified fold."""
    order = rng.permutation(len(y))
    return order[np.argsort(y[order], kind="stable")]


def rates(losses, truth, n, repeats):
    """How often the verdict is false, finds a real gap, finds it in the error itself, and each interval covers."""
    found = []
    for both in losses[:, :, : repeats * FOLDS]:
        own, briers = both[..., 0], both[..., 1]
        design = {"verdict_test": "corrected", "test_train_ratio": RATIO, "repeats": repeats, "examples": n}
        names = list(map(str, range(METHODS)))
        result = compare(dict(zip(names, own, strict=True)), brier=dict(zip(names, briers, strict=True)), **design)
        verdict, best = result.verdict, int(result.verdict["best"])
        beaten = set(map(int, verdict["beats"] + verdict["better_probabilities"]))
        ahead = set(map(int, verdict["worse_probabilities"]))
        rows = [row for row in result.tests if (row["test"], row["metric"], row["a"]) == ("corrected", "loss", "0")]
        ends = [interval(x, RATIO, examples=n)[1:] for x in own]
        found.append(
            [
                any(truth[k] <= truth[best] for k in beaten) or any(truth[k] >= truth[best] for k in ahead),
                (best == 0) * len(beaten) / (METHODS - 1),
                (best == 0) * len(verdict["beats"]) / (METHODS - 1),
                np.mean([row["low"] <= truth[0] - truth[1] <= row["high"] for row in rows]),
                np.mean([low <= true <= high for (low, high), true in zip(ends, truth, strict=True)]),
            ]
        )
    return np.mean(found, axis=0)


def designs(sets, skip):
    print("| learner, features | examples | shared noise | true errors | false alarms | power ", end="")
    print("| on error alone | gap covered | error covered |\n|---|---:|---:|---|---|---|---|---|---|")
    for learner, n, shared, signals, share in [
        (searched(ridge, 5), 200, 0.9, (1.2, 1.2), 1),
        (searched(ridge, 5), 200, 0, (1.2, 1.2), 1),
        (searched(ridge, 30), 100, 0.9, (1.4, 1.4), 1),
        (searched(ridge, 5), 100, 0.9, (2.4, 2.4), 1),
        (searched(neighbours, 5), 100, 0.9, (1.2, 1.2), 0.5),
        (latent(5), 200, 0.9, (2.2, 2.2), 0.25),
        (searched(ridge, 5), 200, 0.9, (1.55, 1.2), 0.5),
        (searched(ridge, 5), 200, 0, (1.55, 1.2), 0.5),
        (searched(ridge, 5), 500, 0.9, (1.55, 1.2), 0.5),
        (latent(5), 200, 0.9, (2.7, 2.2), 0.25),
    ][skip:]:
        losses, equal = fold_losses(learner, n, shared, signals, round(share * sets)), signals[0] == signals[1]
        means = losses[..., 0].mean(axis=(0, 2))
        truth = [means.mean()] * METHODS if equal else [means[0], *[means[1:].mean()] * (METHODS - 1)]
        pairs = np.transpose([rates(losses, truth, n, repeats) for repeats in (1, REPEATS)])
        cells = [f"{once:.1%} → {repeated:.1%}" for once, repeated in pairs]
        if equal:
            cells[1:3] = "", ""
        errors = f"all {truth[0]:.1%}" if equal else f"{truth[0]:.1%} against {truth[1]:.1%}"
        print(f"| {learner[0]} | {n} | {shared:.0%} | {errors} | {' | '.join(cells)} |", flush=True)


def shuffled(sets):
    """How often any method's Holm-adjusted p against `dummy` is under 5%, and the interval of `uf` holds chance."""
    methods = {"dummy": {}, "uf": {"C": [1, 30]}, "logistic": {"C": 1}}
    rows, rng, better, covered = bag_rows(60), np.random.default_rng(0), Counter(), Counter()
    for done in range(1, sets + 1):
        labels = dict(zip(dict.fromkeys(row[0] for row in rows), rng.permutation(["no", "yes"] * 30), strict=True))
        with tempfile.TemporaryDirectory() as store:
            data = write_bags(Path(store, "bags.csv"), [[row[0], labels[row[0]], *row[2:]] for row in rows])
            conditions = {
                f"{metric}, {repeats} × {FOLDS}": {"metric": metric, "protocol": {"repeats": repeats, "inner_folds": 2}}
                for metric in ("error", "auc")
                for repeats in (1, REPEATS)
            }
            sweep = {"name": "shuffled", "seed": done, "data": data, "conditions": conditions, "methods": methods}
            results = search(sweep, store).results
        against = [row for row in results["tests"] if (row["test"], row["b"]) == ("corrected", "dummy")]
        better.update({row["condition"] for row in against if row["p_holm"] < 0.05})
        for result in results["results"]:
            estimate = result["metrics"][conditions[result["condition"]]["metric"]]
            covered[result["condition"]] += result["method"] == "uf" and estimate["low"] <= 0.5 <= estimate["high"]
        if done % 25 == 0 or done == sets:
            print("\n| metric, design | shuffles | `dummy` is beaten | `uf`'s interval holds 50% |\n|---|---|---|---|")
            print(*(f"| {c} | {done} | {better[c]} | {covered[c]} |" for c in conditions), sep="\n", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["designs", "shuffled"])
    parser.add_argument("--sets", type=int, help="data sets to draw; by default 800, and 125 shuffles")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many rows of designs")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if "designs" in arguments.parts:
            designs(arguments.sets or 800, arguments.skip)
        if "shuffled" in arguments.parts:
            shuffled(arguments.sets or 125)
