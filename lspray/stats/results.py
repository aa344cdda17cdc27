"""What `results.json` holds, and `run_sweep` returns. docs/running.md describes each field.

A key marked NotRequired is missing from the files of release 0.1.0, or applies to some methods only.
"""

from typing import Any, Literal, NotRequired, TypedDict

Params = dict[str, Any]
Outcome = Literal["better", "same", "undecided"]


class Entry(TypedDict):
    condition: str


class PairTest(Entry):
    """One test of "a beats b". `difference` is a's loss minus b's, with a 95% interval from `low` to `high`."""

    test: str
    a: str
    b: str
    p: float
    p_holm: float
    difference: NotRequired[float]
    low: NotRequired[float]
    high: NotRequired[float]


class Verdict(Entry):
    """`best` has the lowest loss. By the test named, each other method is in `beats`, `same` or `undecided`.

    `outcome` is the weakest of these that occurs. `detectable` has, for each undecided method, the smallest gap that
    would have been significant; None if none would.
    """

    test: str
    best: str
    beats: list[str]
    sentence: str
    outcome: NotRequired[Outcome]
    same: NotRequired[list[str]]
    undecided: NotRequired[list[str]]
    margin: NotRequired[float | None]
    detectable: NotRequired[dict[str, float | None]]


class Estimate(TypedDict):
    """A metric in its usual sense: the mean over test folds, and its 95% interval."""

    mean: float
    low: float
    high: float


class Member(TypedDict):
    """A part of an ensemble's final model."""

    method: str
    params: Params
    weight: float


class Result(Entry):
    """One method under one condition: a loss per test fold, and a winning setting per outer split.

    `ties` has an entry for each of `params`, then one for `final_params`: the values of each parameter among the
    trials that scored as well as the winner.
    """

    method: str
    test_losses: list[float]
    mean: float
    sem: float
    params: list[Params]
    final_params: Params | None
    validation_losses: list[float]
    space: dict[str, dict[str, Any]]
    model: str | None
    metrics: NotRequired[dict[str, Estimate]]
    members: NotRequired[list[Member]]
    ties: NotRequired[list[dict[str, list[Any]]]]


class Failure(Entry):
    """A method with no usable trial."""

    method: str
    error: str


class Condition(TypedDict):
    """How one condition was scored, and what kind of data it has."""

    metric: str
    protocol: dict[str, Any]
    classes: list[Any]
    task: str
    structure: str


class RankTest(TypedDict):
    """Wilcoxon's signed-rank test of "a beats b" over the conditions, of which a won `wins` and lost `losses`."""

    a: str
    b: str
    p: float
    p_holm: float
    wins: int
    ties: int
    losses: int


class Across(TypedDict):
    """The methods that have a result in all `conditions`, best first. No two in one of `groups` differ by `tests`."""

    conditions: list[str]
    mean_ranks: dict[str, float]
    friedman_p: float
    critical_difference: float
    tests: list[RankTest]
    groups: list[list[str]]
    sentence: str


class Results(TypedDict):
    format: int
    name: str
    metric: str
    protocol: dict[str, Any]
    seed: int
    versions: dict[str, str]
    data: dict[str, dict[str, Any]]
    fits: dict[str, int]
    unconverged: int
    trials: dict[str, int]
    results: list[Result]
    failures: list[Failure]
    tests: list[PairTest]
    verdicts: list[Verdict]
    key: NotRequired[str]
    best: NotRequired[dict[str, str]]
    select_by: NotRequired[str | None]
    conditions: NotRequired[dict[str, Condition]]
    across: NotRequired[Across | None]
