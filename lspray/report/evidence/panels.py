"""One example's evidence for one class, as plain data: a heat map, a shaded signal, marked sentences, or bars."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lspray.data.locations import has
from lspray.data.marks import Marks, extents, has_boxes, row_ranges
from lspray.pipeline.explanation import Columns, Explanation, places
from lspray.report.evidence import pictures
from lspray.report.wording import shortened

Card = dict[str, Any]
WIDTH = 600  # of a signal's drawing; its height is 100
_CHANNELS, _BARS, _SENTENCES, _CHARACTERS, _MARKS = 4, 6, 15, 400, 300


class _Subject(NamedTuple):
    part: Explanation
    example: int
    scores: NDArray[Any]
    shares: NDArray[Any]
    heat: NDArray[Any]  # from 0 to 1
    places: Columns
    marks: Marks | None
    detail: int  # pixels along the longer side of a picture, or points of a line


def draw(part: Explanation, i: int, code: int, scale: tuple[float, float], marks: Marks | None, detail: int) -> Card:
    data, window, example, scores = part.data, part.evidence.window, int(part.examples[i]), part.scores(i, code)
    heat = np.clip((scores - scale[0]) / (scale[1] - scale[0]), 0, 1)
    subject = _Subject(part, example, scores, part.shares(i, code), heat, part.places(i), marks, detail)
    if has_boxes(data, window):
        panel = _map(subject)
    elif "text" in subject.places:
        panel = _sentences(subject)
    else:
        panel = (
            _signal(subject)
            if window or data.structure == "sequences" or has(data.locations, "time")
            else _bars(subject)
        )
    best = int(scores.argmax())
    found = bool(marks.near(example, window, np.array([best]))[0]) if marks and marks.counts[example] else None
    return panel | {"best": _candidate(subject, best), "candidates": len(scores), "found": found}


def _candidate(subject: _Subject, h: int) -> Card:
    at = {name: column[h] for name, column in subject.places.items()}
    if "x0" in at:
        name = f"x {at['x0']:.0f}–{at['x1']:.0f}, y {at['y0']:.0f}–{at['y1']:.0f}"
        name = f"{at['file']}, {name}" if "file" in at else name
    elif "text" in at:
        name = f"sentence {h + 1}"
    elif "row_id" in at:
        name = str(at["row_id"])
    elif "start" in at:
        name = " to ".join(dict.fromkeys([str(at["start"]), str(at["stop"])]))
    else:
        name = f"candidate {h}"
    numbers = {"score": subject.scores[h], "share": subject.shares[h], "heat": subject.heat[h]}
    return {"name": name} | {key: round(float(value), 4) for key, value in numbers.items()}


def _true_rows(subject: _Subject) -> Any:
    if subject.marks is None:
        return np.zeros(len(subject.scores), bool)
    return subject.marks.on(subject.example, None)


def _map(subject: _Subject) -> Card:
    data, example = subject.part.data, subject.example
    low, high = extents(data, example, None, True)
    picture, size, note = pictures.background(data, example, low, high, subject.detail)
    corner = np.zeros(2) if picture else low.min(axis=0)
    size = size or np.maximum(high.max(axis=0) - corner, 1).tolist()
    true = np.empty((0, 4))
    if subject.marks:
        true = np.hstack(subject.marks.of(example) if subject.marks.in_pixels else (low, high))
        true = true if subject.marks.in_pixels else true[_true_rows(subject)]
    best = np.hstack([low, high])[subject.scores.argmax()]
    shapes = (np.vstack([best, true[:_MARKS]]) - np.tile(corner, 2)).round(1).tolist()
    layer = pictures.heat_layer(low - corner, high - corner, subject.heat, size, not picture, subject.detail)
    return {"kind": "map", "size": size, "picture": picture, "heat": layer, "note": note, "shapes": shapes}


def _signal(subject: _Subject) -> Card:
    data, example = subject.part.data, subject.example
    rows = np.asarray(data.rows[data.offsets[example] : data.offsets[example + 1]], np.float64)
    first, stop = row_ranges(len(rows), subject.part.evidence.window)
    whole = places(data, example, (len(rows), 1))
    channels = np.sort(np.argsort(-rows.std(axis=0), kind="stable")[:_CHANNELS])
    best = subject.scores.argmax()
    true: Any = np.hstack(subject.marks.of(example))[:_MARKS] if subject.marks and not subject.marks.in_pixels else []
    return {
        "kind": "signal",
        "lines": [_line(rows[:, j], lane, len(channels), subject.detail) for lane, j in enumerate(channels)],
        "channels": [shortened(data.feature_names[j], 20) if data.feature_names else str(j) for j in channels],
        "all_channels": rows.shape[1],
        "heat": pictures.heat_strip(first, stop, subject.heat, len(rows), WIDTH),
        "spans": (np.array([(first[best], stop[best]), *true]) * (WIDTH / len(rows))).round(1).tolist(),
        "ends": [str(whole["start"][0]), str(whole["stop"][0])],
    }


def _line(values: NDArray[Any], lane: int, lanes: int, points: int) -> str:
    """A polyline's points. A long signal keeps the lowest and the highest value of each stretch."""
    x = np.arange(len(values)) + 0.5
    y = (lane + 0.94 - 0.88 * (values - values.min()) / (np.ptp(values) or 1)) * (100 / lanes)
    if len(values) > points:
        starts = np.arange(points // 2) * len(values) // (points // 2)
        x, y = np.repeat(starts, 2), np.column_stack([f.reduceat(y, starts) for f in (np.minimum, np.maximum)]).ravel()
    return " ".join(f"{a:.0f},{b:.1f}" for a, b in zip((x * (WIDTH / len(values))).tolist(), y.tolist(), strict=True))


def _sentences(subject: _Subject) -> Card:
    """A long document shows its best sentences and their neighbours."""
    count, true = len(subject.scores), _true_rows(subject)
    best = np.argsort(-subject.scores, kind="stable")[: _SENTENCES // 3]
    shown = np.arange(count) if count <= _SENTENCES else np.unique(np.clip(best[:, None] + [-1, 0, 1], 0, count - 1))
    sentences = [
        _candidate(subject, h)
        | {"text": shortened(subject.places["text"][h], _CHARACTERS), "true": bool(true[h]), "best": bool(h == best[0])}
        | {"gap": bool(h > before + 1)}
        for before, h in pairwise([-1, *shown.tolist()])
    ]
    return {"kind": "text", "sentences": sentences, "more": bool(shown[-1] < count - 1)}


def _bars(subject: _Subject) -> Card:
    true, order = _true_rows(subject), np.argsort(-subject.scores, kind="stable")[:_BARS]
    return {"kind": "bars", "bars": [_candidate(subject, h) | {"true": bool(true[h])} for h in order]}
