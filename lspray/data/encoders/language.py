"""Just enough of a text's language to choose between an English encoder and a multilingual one."""

from collections.abc import Sequence

# Frequent in English, and not in its neighbours.
_ENGLISH = {"the", "and", "of", "to", "that", "it", "for", "you", "with", "this", "was", "are", "have", "from", "my"}
_SAMPLE = 20_000  # characters


def is_english(texts: Sequence[str]) -> bool:
    """`texts` may be single tokens. In English prose a fifth of the words are of the list, and in tweets a tenth."""
    words = _start(texts).lower().split()
    return sum(word in _ENGLISH for word in words) > 0.04 * len(words)


def is_foreign(texts: Sequence[str]) -> bool:
    """Titles and keywords have few such words in any language, so there must also be letters that English lacks."""
    letters = [letter for letter in _start(texts) if letter.isalpha()]
    return not is_english(texts) and sum(not letter.isascii() for letter in letters) > 0.002 * len(letters)


def _start(texts: Sequence[str]) -> str:
    return " ".join(text[: _SAMPLE // 50] for text in texts[: _SAMPLE // 4])[:_SAMPLE]
