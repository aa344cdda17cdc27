"""The tests' names, and the sentences that say who won."""

from collections.abc import Sequence

LEVEL = 0.05
PROBABILITY_METRIC = "brier"  # by which probabilities are tested

TEST_NAMES = {
    "corrected": "Nadeau-Bengio corrected t-test",
    "examples": "paired t-test over test examples and training sets",
    "paired": "paired t-test over folds",
    "welch": "Welch's t-test",
}
_MOST_NAMES = 6


def sentence(test: str, lowest: Sequence[str], beats: Sequence[str], others: Sequence[str]) -> str:
    """`lowest` tie for the lowest loss; the first of them beats `beats`; `others` are all the rest."""
    best = lowest[0]
    if len(lowest) == 1 and not beats and not others:
        return f"{best} is the only method, so there is nothing to compare."
    leaders = f"{best} has" if len(lowest) == 1 else f"{listed(lowest)} tie for"
    if not beats:
        rest = listed([*lowest[1:], *others], "or")
        claim = f"{leaders} the lowest loss, but there is no significant difference between {best} and {rest}"
    else:
        claim = f"{leaders} the lowest loss{' and' if len(lowest) == 1 else f'; {best}'} beats {listed(beats)}"
        if others:
            claim += f", with no significant difference from {listed(others, 'or')}"
    descriptive = ", descriptive only" if test == "welch" else ""
    return f"{claim} ({TEST_NAMES[test]}{descriptive}, Holm-adjusted, {LEVEL:.0%} level)."


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else names[0]
