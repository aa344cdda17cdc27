"""Where the held-out predictions go wrong: by class, by pair of classes, and by example.

Counts are summed over all test folds and repeats.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lspray.metrics.entities import entity_scores, has_entities
from lspray.report.held_out import HeldOut, Index
from lspray.report.tables import Cell, Table
from lspray.report.wording import counted

_MOST_ROWS, _MOST_CLASSES = 15, 30
_LEVELS = {
    "entity": "entity type, where an entity may start with I-, as in conlleval",
    "entity_strict": "entity type, strictly: an entity needs its B-",
    "label": "label, numbered from 0",
    "class": "class",
}


class ClassScore(NamedTuple):
    """`level` is a key of `_LEVELS`. An empty name stands for all types of entity together."""

    level: str
    name: str
    precision: float
    recall: float
    f1: float
    support: int


class Miss(NamedTuple):
    """`predicted` is the commonest answer, or the mean one; `probability` the mean given to the true class."""

    example: str
    position: int
    label: Any
    predicted: Any
    probability: float | None


class Mistakes(NamedTuple):
    """Of one condition. `methods` has the best first; `scores` is empty for regression."""

    methods: Mapping[str, HeldOut]
    scores: dict[str, list[ClassScore]]
    misses: list[Miss]


def find(methods: Mapping[str, HeldOut], structure: str) -> Mistakes:
    scores = {method: list(class_scores(held, structure)) for method, held in methods.items() if held.classes}
    has_risks = any(held.events is not None for held in methods.values())
    return Mistakes(methods, scores, [] if has_risks else missed(methods))


def confusions(held: HeldOut) -> list[tuple[int, int, int]]:
    """(true class, predicted class, count), for the pairs that occur."""
    pairs, counts = np.unique(held.truth * len(held.classes) + held.predicted, return_counts=True)
    return [(*divmod(pair, len(held.classes)), n) for pair, n in zip(pairs.tolist(), counts.tolist(), strict=True)]


def class_scores(held: HeldOut, structure: str) -> Iterator[ClassScore]:
    """A ratio with nothing to count is 0."""
    if structure == "tagged" and has_entities(held.classes):
        for level in "entity", "entity_strict":
            types, whole = entity_scores(held.classes, held.truth, held.predicted, held.owner, level != "entity")
            yield from (ClassScore(level, name, *scores) for name, scores in (*types.items(), ("", whole)))
    right = held.truth == held.predicted
    if structure == "multilabel":
        level, names = "label", list(map(str, range(held.position.max() + 1)))
        sides = [held.position[rows] for rows in (right & (held.truth > 0), held.predicted > 0, held.truth > 0)]
    else:
        level, names, sides = "class", held.classes, [held.truth[right], held.predicted, held.truth]
    counts = (np.bincount(side, minlength=len(names)).tolist() for side in sides)
    for name, hits, found, true in zip(names, *counts, strict=True):
        yield ClassScore(level, name, hits / max(found, 1), hits / max(true, 1), 2 * hits / max(found + true, 1), true)


class _Answers(NamedTuple):
    """The methods' predictions side by side, sorted so that the tests of one label are neighbours.

    Column j is a test of the label numbered `label[j]`, and `first_test[i]` is the first column of label i.
    """

    label: Index
    first_test: Index
    truth: np.ndarray
    predicted: np.ndarray  # (methods, tests)
    probability: np.ndarray | None  # of the true class, averaged over the methods that give one
    examples: list[str]  # for each label
    positions: list[int]

    def mean_by_label(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.label, values) / np.bincount(self.label)


def missed(methods: Mapping[str, HeldOut]) -> list[Miss]:
    """Return the labels that every method gets wrong each time they are tested, the least probable first.

    A method with one answer for a whole test set, as `dummy`, has no say: it would hide all the examples of one class.
    For regression these are the examples whose closest prediction is farthest off.
    """
    voters = [held for held in methods.values() if _varies(held)] or list(methods.values())
    answers, classes = _side_by_side(voters), voters[0].classes
    return _always_wrong(answers, classes) if classes else _farthest_off(answers)


def _side_by_side(voters: list[HeldOut]) -> _Answers:
    first, width = voters[0], voters[0].position.max() + 1
    keys = [held.example * width + held.position for held in voters]
    orders = [np.argsort(key, kind="stable") for key in keys]
    _, first_test, label = np.unique(keys[0][orders[0]], return_index=True, return_inverse=True)
    truth, rows = first.truth[orders[0]], orders[0][first_test]
    in_order = list(zip(voters, orders, strict=True))
    stated = [held.probabilities[order, truth] for held, order in in_order if held.probabilities is not None]
    return _Answers(
        label,
        first_test,
        truth,
        np.array([held.predicted[order] for held, order in in_order]),
        np.mean(stated, axis=0) if stated else None,
        [first.names[example] for example in first.example[rows].tolist()],
        first.position[rows].tolist(),
    )


def _always_wrong(answers: _Answers, classes: list[str]) -> list[Miss]:
    is_missed = np.logical_and.reduceat((answers.predicted != answers.truth).all(axis=0), answers.first_test)
    truth, usual = answers.truth[answers.first_test], _commonest(answers.predicted, answers.label, is_missed)
    belief = None if answers.probability is None else answers.mean_by_label(answers.probability)
    misses = [
        Miss(
            answers.examples[i],
            answers.positions[i],
            classes[truth[i]],
            classes[usual[i]],
            None if belief is None else float(belief[i]),
        )
        for i in np.flatnonzero(is_missed)
    ]
    return sorted(misses, key=lambda miss: miss.probability or 0)


def _farthest_off(answers: _Answers) -> list[Miss]:
    closest = np.minimum.reduceat(np.abs(answers.predicted - answers.truth).min(axis=0), answers.first_test)
    truth, usual = answers.truth[answers.first_test], answers.mean_by_label(answers.predicted.mean(axis=0))
    return [
        Miss(answers.examples[i], answers.positions[i], float(truth[i]), float(usual[i]), None)
        for i in np.argsort(-closest, kind="stable")[:_MOST_ROWS]
        if closest[i] > 0
    ]


def _varies(held: HeldOut) -> bool:
    return bool(np.any((np.diff(held.predicted) != 0) & (np.diff(held.test_set) == 0)))


def _commonest(answers: Index, place: Index, wanted: np.ndarray) -> Index:
    """For each wanted place, the answer given most often in its columns."""
    size, columns = answers.max() + 1, wanted[place]
    pairs, counts = np.unique(place[columns] * size + answers[:, columns], return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    places, first = np.unique(pairs // size, return_index=True)
    found = np.zeros(len(wanted), np.int64)
    found[places] = pairs[first] % size
    return found


def confusion_table(method: str, held: HeldOut) -> Table:
    """A matrix, shaded by each count's share of its row. With many classes, a list of the commonest mistakes."""
    found, names = confusions(held), held.classes
    if len(names) > _MOST_CLASSES:
        worst = sorted((pair for pair in found if pair[0] != pair[1]), key=lambda pair: -pair[2])[:_MOST_ROWS]
        rows = [[Cell(names[true]), Cell(names[predicted]), Cell(f"{n:,}")] for true, predicted, n in worst]
        return Table(f"The commonest mistakes of {method}.", ["true", "predicted", "count"], rows, labels=2)
    rows, totals = [[Cell(name), *[Cell("0", shade=0.0)] * len(names)] for name in names], np.bincount(held.truth)
    for true, predicted, n in found:
        rows[true][1 + predicted] = Cell(f"{n:,}", true == predicted, n / totals[true])
    return Table(
        f"Confusion matrix of {method}: a row is the true class, a column the prediction.",
        ["", *names],
        rows,
        kind="confusion",
    )


def score_tables(method: str, scores: list[ClassScore]) -> Iterator[Table]:
    """A table per level. Of many classes, those with the lowest F1."""
    for level in dict.fromkeys(score.level for score in scores):
        own = [score for score in scores if score.level == level]
        caption = f"Scores of {method}, in %, by {_LEVELS[level]}."
        if len(own) > 2 * _MOST_CLASSES:
            own = sorted((score for score in own if score.support), key=lambda score: score.f1)[:_MOST_ROWS]
            caption += " These have the lowest F1."
        rows = [
            [Cell(name or "all types"), *(Cell(f"{100 * x:.2f}", not name) for x in ratios), Cell(f"{support:,}")]
            for _, name, *ratios, support in own
        ]
        yield Table(caption, ["", "precision", "recall", "F1", "support"], rows)


def f1_table(scores: Mapping[str, list[ClassScore]]) -> Table | None:
    """Every method's F1 at the first level; the highest in each column is bold."""
    level = next(iter(scores.values()))[0].level
    f1 = {method: {s.name: s.f1 for s in own if s.level == level} for method, own in scores.items()}
    names = list(dict.fromkeys(name for own in f1.values() for name in own))
    if len(f1) < 2 or len(names) > _MOST_CLASSES:
        return None
    top = {name: max(own.get(name, 0) for own in f1.values()) for name in names}
    rows = [
        [Cell(method), *(Cell(f"{100 * own.get(name, 0):.1f}", own.get(name, 0) == top[name] > 0) for name in names)]
        for method, own in f1.items()
    ]
    return Table(f"F1, in %, by {_LEVELS[level]}.", ["method", *(name or "all types" for name in names)], rows)


def missed_table(misses: list[Miss], held: HeldOut) -> Table:
    positions, scored = bool(held.position.any()), any(miss.probability is not None for miss in misses)
    header = ["example", *["position"] * positions, "label", "predicted", *["P(label)"] * scored]
    rows = []
    for example, position, *values, probability in misses[:_MOST_ROWS]:
        texts = [value if held.classes else f"{value:.4g}" for value in values]
        texts += [f"{probability:.3f}"] if scored else []
        rows.append([Cell(text) for text in (example, *[str(position)] * positions, *texts)])
    if not held.classes:
        return Table("The examples whose closest prediction is farthest off, with the mean prediction.", header, rows)
    total = len(np.unique(held.example * (held.position.max() + 1) + held.position))
    among = counted(total, "label" if positions else "example")
    caption = f"Every method that does more than guess misses {len(misses):,} of {among}, "
    caption += "each time they are tested. Check their labels; tables/missed.csv has them all."
    return Table(caption, header, rows, labels=len(header) - scored)
