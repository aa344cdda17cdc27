"""Cut a document into sentences, by its punctuation and line breaks.

Sentences end at `.`, `!` and `?`, at their Chinese, Arabic and Hindi forms, at `<br>` and `<p>`, and at line breaks.
They do not end after initials or common English abbreviations, or where a line of 50 characters or more runs on.
"""

import re
from collections.abc import Iterator

_BREAK = re.compile(
    r"""(?P<stop>[.!?…؟।]+["'”’»)\]]*)(?P<space>\s+)  # unless it is an abbreviation's
      | [。！？]+[」』”’）]*
      | (?P<markup>(?:<br\s*/?>\s*|</?p>\s*)+)
      | (?P<lines>\n\s*)""",
    re.VERBOSE | re.IGNORECASE,
)
_ABBREVIATION = re.compile(
    r"(?:^|[\s(\[])(?:[A-HJ-Z]|(?:[^\W\d]\.)+[^\W\d]|(?i:mrs?|ms|dr|prof|st|sr|jr|vs|cf|ca|figs?|eq|approx|al))$"
)
_NUMBERED = re.compile(r"(?i)\b(?:no|nr|vol|pp?|art|sec|jan|feb|mar|apr|aug|sept?|oct|nov|dec)$")
_WRAPPED = 50  # a line that is at least this long may have been broken for its width
_LONGEST = 1000  # characters, past which a stretch with no punctuation is cut at a space


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each sentence starts and stops, without the space around it. A text with no words has none."""
    spans: list[tuple[int, int]] = []
    start = 0
    for found in _BREAK.finditer(text):
        if _ends_sentence(text, start, found):
            spans += _trimmed(text, start, found.start() if found["markup"] else found.end())
            start = found.end()
    return [*spans, *_trimmed(text, start, len(text))]


def _ends_sentence(text: str, start: int, found: re.Match[str]) -> bool:
    before, following = text[max(start, found.start() - _WRAPPED) : found.start()], text[found.end() : found.end() + 1]
    if found[0].count("\n") > 1:
        return True
    if found["lines"]:
        return "\n" in before or len(before) < _WRAPPED or not following.isalnum()
    if found["stop"] == ".":
        is_item = before.strip().isdecimal()
        return not (is_item or _ABBREVIATION.search(before) or (following.isdecimal() and _NUMBERED.search(before)))
    # After an ellipsis or a quotation, a sentence may go on.
    return not (found["stop"] and found["stop"][-1] not in "!?" and following.islower())


def _trimmed(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    while start < stop:
        end = stop
        if stop - start > _LONGEST:
            end = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST) + 1 or start + _LONGEST
        if (part := text[start:end]).strip():
            yield end - len(part.lstrip()), start + len(part.rstrip())
        start = end
