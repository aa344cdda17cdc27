"""What `results.json` holds, and `run_sweep` returns. docs/running.md describes each field."""

from typing import Any, TypedDict

Params = dict[str, Any]


class Entry(TypedDict):
    condition: str


class PairTest(Entry):
    """One test of "a beats b"."""

    test: str
    a: str
    b: str
    p: float
    p_holm: float


class Verdict(Entry):
    """`best` has the lowest loss, and `beats` those methods by the test named."""

    test: str
    best: str
    beats: list[str]
    sentence: str


class Result(Entry):
    """One method under one condition: a loss per test fold, and a winning setting per outer split."""

    method: str
    test_losses: list[float]
    mean: float
    sem: float
    params: list[Params]
    final_params: Params | None
    validation_losses: list[float]
    space: dict[str, dict[str, Any]]
    model: str | None


class Failure(Entry):
    """A method with no usable trial."""

    method: str
    error: str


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
