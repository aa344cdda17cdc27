"""Which examples a page shows, in what order, and for which class. A card is plain data, ready for the template."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.marks import Marks
from lspray.data.truth import NO
from lspray.pipeline.explanation import Explanation
from lspray.report.evidence.panels import Card, draw
from lspray.report.evidence.pictures import LONGEST

_NEGATIVE = NO | {"none", "other", "background", "normal", "benign", "healthy", "control", "neg", "absent"}
_TITLES = {
    "classes": ("Most confident hits", "Most confident mistakes"),
    "numbers": ("Closest predictions", "Largest errors"),
}
_DETAIL = [(200, LONGEST), (2000, 256), (math.inf, 128)]  # (examples at most, pixels along the longer side of each)


class Pick(NamedTuple):
    """An example, as a position in one of the explanations. The higher `rank`, the earlier it is shown."""

    part: int
    position: int
    predicted: Any
    true: Any
    rank: float


@dataclass(frozen=True)
class Cards:
    """`parts` explain different examples, each by a model of its own, which `models` may name.

    `labels` has the user's own, for all the data.
    """

    parts: Sequence[Explanation]
    labels: Sequence[Any] | None
    marks: Marks | None
    models: Sequence[str] = ()
    _scales: dict[tuple[int, int], tuple[float, float]] = field(default_factory=dict)

    @cached_property
    def classes(self) -> list[str]:
        return [str(name) for name in self.parts[0].classes]

    @property
    def has_outcomes(self) -> bool:
        """Whether the labels are survival outcomes, which `own_labels` puts into words."""
        return not self.classes and self.labels is not None and isinstance(self.labels[0], str)

    @property
    def filter_labels(self) -> list[str]:
        """The classes that a page can filter by: the true ones or, without labels, the predicted ones."""
        if not self.classes or self.labels is None:
            return self.classes
        return sorted({str(self.labels[example]) for part in self.parts for example in part.examples})

    def every(self) -> Iterator[Card]:
        """Yield the card of each example, the most confident first. The more there are, the coarser they are drawn."""
        picks = sorted(self._picks(), key=lambda pick: -pick.rank)
        detail = next(pixels for most, pixels in _DETAIL if len(picks) <= most)
        return (self._card(pick, detail) for pick in picks)

    def groups(self, most: int) -> list[Card]:
        """Hits and mistakes, or without labels all predictions, with at most `most` cards in each."""
        picks = sorted(self._picks(), key=lambda pick: -pick.rank)
        if self.labels is None:
            found = {"Most confident predictions" if self.classes else "Highest predictions": picks}
        elif self.has_outcomes:
            half = len(picks) // 2
            found = {"Highest risks": picks[:half], "Lowest risks": picks[half:][::-1]}
        elif self.classes:
            sides = [[p for p in picks if (self.classes[p.predicted] == str(p.true)) == hit] for hit in (True, False)]
            found = dict(zip(_TITLES["classes"], sides, strict=True))
        else:
            half = len(picks) // 2
            found = dict(zip(_TITLES["numbers"], (picks[half:][::-1], picks[:half]), strict=True))
        return [
            {
                "title": title,
                "count": len(own),
                "cards": [self._card(pick, LONGEST) for pick in self._chosen(own, most)],
            }
            for title, own in found.items()
        ]

    def _picks(self) -> Iterator[Pick]:
        for number, part in enumerate(self.parts):
            values = part.predicted.values
            true: Any = [None if self.labels is None else self.labels[example] for example in part.examples]
            if self.classes:
                ranks = _confidence(part)
            elif self.labels is None or self.has_outcomes:
                ranks = values
            else:
                ranks = np.abs(values - true)
            yield from (Pick(number, i, *each) for i, each in enumerate(zip(values.tolist(), true, ranks, strict=True)))

    def _chosen(self, picks: list[Pick], most: int) -> list[Pick]:
        """The predicted classes take turns, or one easy class would fill the page. A positive class has two turns."""
        if not self.classes:
            return picks[:most]
        queues = {code: [p for p in picks if p.predicted == code] for code in dict.fromkeys(p.predicted for p in picks)}
        own = queues.pop(self._positive, [])
        turns = [pick for pick in chain(*zip_longest(own[::2], own[1::2], *queues.values())) if pick]
        return sorted(turns[:most], key=lambda pick: -pick.rank)

    @cached_property
    def _positive(self) -> Any:
        """The one class whose evidence is sought, if there is such a one."""
        if len(self.classes) != 2:
            return None
        sought = [
            set(self.parts[0].evidence.classes),
            {k for k, name in enumerate(self.classes) if name.lower() not in _NEGATIVE},
        ]
        if self.marks:
            names = {str(self.marks.data.classes[code]) for code in set(self.marks.codes[self.marks.counts])}
            sought.insert(1, {k for k, name in enumerate(self.classes) if name in names})
        return next((codes.pop() for codes in sought if len(codes) == 1), None)

    def _card(self, pick: Pick, detail: int) -> Card:
        part, i = self.parts[pick.part], pick.position
        name, true = part.name(i), None if pick.true is None else str(pick.true)
        card: Card = {
            "name": name,
            "title": f"example {name}" if name.isdecimal() else name,
            "model": self.models[pick.part] if self.models else None,
            "chance": None,
        }
        if not self.classes:
            if self.has_outcomes:
                card |= {"predicted": f"a risk of {pick.predicted:.3g}", "true": None, "outcome": true}
            else:
                card |= {"predicted": f"{pick.predicted:.4g}", "true": None if true is None else f"{pick.true:.4g}"}
            return card | {"wrong": False, "panels": [self._panel(pick, 0, detail) | {"class": None}]}
        # A model's own rule, or a threshold, may choose a class that the calibrated probabilities put second.
        probabilities = part.predicted.probabilities
        if probabilities is not None and probabilities[i, pick.predicted] == probabilities[i].max():
            card["chance"] = float(probabilities[i, pick.predicted])
        wanted = [self._positive]
        if self._positive is None:
            wanted = [pick.predicted, *(code for code, label in enumerate(self.classes) if label == true)]
        known = part.evidence.classes
        codes = [k for k in dict.fromkeys(wanted) if k in known] or [max(known, key=lambda k: part.scores(i, k).max())]
        predicted = self.classes[pick.predicted]
        panels = [self._panel(pick, code, detail) | {"class": self.classes[code]} for code in codes]
        return card | {"predicted": predicted, "true": true, "wrong": true not in (None, predicted), "panels": panels}

    def _panel(self, pick: Pick, code: int, detail: int) -> Card:
        part = self.parts[pick.part]
        if (pick.part, code) not in self._scales:
            self._scales[pick.part, code] = heat_scale(part, code)
        return draw(part, pick.position, code, self._scales[pick.part, code], self.marks, detail)


def heat_scale(part: Explanation, code: int) -> tuple[float, float]:
    """The scores of no colour and of full colour: of a usual candidate, and of the usual best one in this class.

    They are the same for all examples, so that one with no evidence stays plain.
    """
    scores, offsets = part.evidence.scores[:, code], part.evidence.offsets
    peaks = np.maximum.reduceat(scores, offsets[:-1])
    chosen = part.predicted.values == code if part.classes else np.ones(len(peaks), bool)
    own = scores[np.repeat(chosen, np.diff(offsets))] if chosen.any() else scores
    low, high = max(np.median(scores), np.median(own)), np.median(peaks[chosen]) if chosen.any() else peaks.max()
    if high <= low:
        low, high = scores.min(), scores.max()
    return float(low), float(high) if high > low else float(low) + 1


def _confidence(part: Explanation) -> Any:
    """The predicted class's lead over the next, in log-probability if there is one."""
    predicted, everyone = part.predicted, np.arange(len(part.examples))
    table = predicted.scores if predicted.probabilities is None else np.log(predicted.probabilities + 1e-300)
    if table is None:
        return np.zeros(len(everyone))
    others = table.copy()
    others[everyone, predicted.values] = -np.inf
    return table[everyone, predicted.values] - others.max(axis=1)


def own_labels(data: Dataset) -> list[Any] | None:
    """Each example's label as the user wrote it."""
    if data.labels is None:
        return None
    if data.labels.dtype.names:
        return [f"{'the event' if event else 'censored'} at {time:g}" for event, time in data.labels.tolist()]
    return list((np.array(data.classes, object)[data.labels] if data.classes else data.labels).tolist())
