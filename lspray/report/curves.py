"""Figures of held-out predictions: ROC, precision-recall, calibration, and predicted against true.

Each pools the predictions of all test folds and repeats.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.report.chart import PAINT, Chart, chart
from lspray.report.held_out import HeldOut
from lspray.report.wording import shortened

Floats = NDArray[np.float64]
MOST_METHODS = 6
_STEPS, _BINS, _MOST_DOTS = 150, 10, 1500


class Curves(NamedTuple):
    """The three rates of calling positive every score from a threshold up, as the thresholds fall."""

    thresholds: Floats
    false_positive_rate: Floats
    recall: Floats
    precision: Floats


class Calibration(NamedTuple):
    """For each tenth of the range of probabilities that has any: their mean, how often they came true, their number."""

    stated: Floats
    observed: Floats
    counts: NDArray[np.int64]


def curves(held: HeldOut) -> Curves | None:
    """Of the second of two classes; with more, of every class against the rest, pooled. None without both outcomes."""
    assert held.probabilities is not None
    scores, positive = held.probabilities, held.truth[:, None] == np.arange(len(held.classes))
    if len(held.classes) == 2:
        scores, positive = scores[:, 1], positive[:, 1]
    sides = np.sort(scores[positive]), np.sort(scores[~positive])
    if not all(map(len, sides)):
        return None
    # Enough of the exact points that neither rate moves by more than a pixel or two between them.
    steps = [side[np.linspace(0, len(side) - 1, _STEPS).round().astype(int)] for side in sides]
    thresholds = np.unique(steps)[::-1]
    hits, alarms = (len(side) - np.searchsorted(side, thresholds) for side in sides)
    return Curves(thresholds, alarms / len(sides[1]), hits / len(sides[0]), hits / (hits + alarms))


def calibration(held: HeldOut) -> Calibration:
    """Of the second of two classes; with more, of the most probable class."""
    assert held.probabilities is not None
    claimed = np.ones(len(held.truth), int) if len(held.classes) == 2 else held.probabilities.argmax(axis=1)
    stated = held.probabilities[np.arange(len(claimed)), claimed]
    bins = np.searchsorted(np.linspace(0, 1, _BINS + 1)[1:-1], stated)
    counts, total, true = (np.bincount(bins, weights, _BINS) for weights in (None, stated, claimed == held.truth))
    return Calibration(
        total[counts > 0] / counts[counts > 0], true[counts > 0] / counts[counts > 0], counts[counts > 0]
    )


def probability_charts(methods: Mapping[str, HeldOut], colour: Mapping[str, str]) -> list[Chart]:
    """For the first few methods that give probabilities."""
    scored = [(method, held) for method, held in methods.items() if held.probabilities is not None][:MOST_METHODS]
    found = {method: own for method, held in scored if (own := curves(held))}
    if not found:
        return []
    with chart("ROC", "false positive rate", "true positive rate", 290) as roc:
        _unit_square(roc, diagonal=True)
        for method, own in found.items():
            roc.line(np.r_[0, own.false_positive_rate], np.r_[0, own.recall], colour[method], method)
    with chart("Precision and recall", "recall", "precision", 290) as precision:
        _unit_square(precision, diagonal=False)
        for method, own in found.items():
            x, y = np.r_[0, own.recall], np.r_[own.precision[0], own.precision]
            precision.line(x, y, colour[method], method, drawstyle="steps-pre")
    with chart("Calibration", "stated probability", "share that came true", 290) as reliability:
        _unit_square(reliability, diagonal=True)
        for method, held in scored:
            bins = calibration(held)
            reliability.line(bins.stated, bins.observed, colour[method], method, linewidth=1.2)
            for stated, observed, count in zip(*bins, strict=True):
                tip = f"{method}: predicted {stated:.3f}, observed {observed:.3f}, over {count:,} predictions"
                reliability.dot(
                    stated, observed, colour[method], tip, round(1.5 + 5 * (count / len(held.truth)) ** 0.5, 1)
                )
    return [roc, precision, reliability]


def regression_charts(methods: Mapping[str, HeldOut], colour: Mapping[str, str], target: str | None) -> Iterator[Chart]:
    """Predicted against true for the first three methods, on the same axes. Of many rows, an even sample by truth."""
    shown = list(methods.items())[:3]
    values = np.concatenate([side for _, held in shown for side in (held.truth, held.predicted)])
    named = shortened(target or "", 24)
    ends = [values.min(), values.max()]
    for method, held in shown:
        order = np.argsort(held.truth, kind="stable")
        with chart(
            f"{method}: predicted against true", f"true {named}".strip(), f"predicted {named}".strip(), 290
        ) as c:
            c.ax.plot(ends, ends, color=PAINT["frame"], linestyle="--", linewidth=1)
            c.ax.locator_params("x", nbins=4)
            for i in order[np.unique(np.linspace(0, len(order) - 1, _MOST_DOTS).astype(int))]:
                true, predicted = held.truth[i], held.predicted[i]
                tip = f"{held.names[held.example[i]]}: {predicted:.4g} for {true:.4g}"
                c.dot(true, predicted, f"faint {colour[method]}", tip)
        yield c


def _unit_square(c: Chart, diagonal: bool) -> None:
    c.ax.set(xlim=(-0.01, 1.02), ylim=(-0.01, 1.02))
    if diagonal:
        c.ax.plot([0, 1], [0, 1], color=PAINT["frame"], linewidth=0.8)
