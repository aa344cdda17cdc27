"""Tags that mark spans, in any of the usual schemes: IO, IOB1, IOB2, IOE, IOBES, BILOU, BMES and BMEWO."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_POSITIONS = dict(zip("BIMELSUW", "BIIEESSS", strict=True))
_PREFIXED = re.compile(r"(?P<position>[BIMELSUW])(?:[-_](?P<type>.*))?", re.IGNORECASE)
_SUFFIXED = re.compile(r"(?P<type>.+)[-_](?P<position>[BIMELSUW])", re.IGNORECASE)
_OUTSIDE = {"O", "o"}


class Tag(NamedTuple):
    """`position` is B, I, E, S (a span of one token), or O with no `type`."""

    position: str = "O"
    type: str = ""


def parse_tags(tags: Iterable[object]) -> list[Tag]:
    """A whole tag set, since one tag cannot show whether it is written `B-PER`, `PER-B` or just `PER`."""
    texts = list(map(str, tags))
    forms = ([pattern.fullmatch(text) for text in texts] for pattern in (_PREFIXED, _SUFFIXED))
    matches = max(forms, key=lambda found: sum(map(bool, found)))
    if not any(matches) and _OUTSIDE.intersection(texts):
        return [Tag() if text in _OUTSIDE else Tag("I", text) for text in texts]
    return [Tag(_POSITIONS[m["position"].upper()], m["type"] or "entity") if m else Tag() for m in matches]


def marks_span(tag: str) -> bool:
    """Whether it is O or has a position, as no ordinary word does."""
    return tag in _OUTSIDE or bool(_PREFIXED.fullmatch(tag) or _SUFFIXED.fullmatch(tag))
