"""What `results.json` holds, and `run_sweep` returns. docs/store.md describes each field.

A key marked NotRequired applies to some methods only. `formats.results` brings older files to this form.
"""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict

Params = dict[str, Any]
Outcome = Literal["better", "same", "undecided"]


class Entry(TypedDict):
    condition: str


class PairTest(Entry):
    """One test of "a beats b". `difference` is a's loss minus b's, with a 95% interval from `low` to `high`.

    `metric` names the loss: it is the condition's own, or "brier" where the probabilities are tested.
    """

    test: str
    a: str
    b: str
    p: float
    p_holm: float
    difference: float
    low: float
    high: float
    metric: str


class Verdict(Entry):
    """`best` has the lowest loss. By the test named, each other method is in `beats`, `same` or `undecided`.

    `outcome` is the weakest of these that occurs. `detectable` has, for each undecided method, the smallest gap that
    would have been significant; None if none would. Its probabilities are significantly better than those of the
    methods in `better_probabilities`, and worse than those in `worse_probabilities`. `sentence` is the whole text:
    the `sentences` about the tests, and then the `remarks`.
    """

    test: str
    best: str
    beats: list[str]
    sentence: str
    sentences: list[str]
    remarks: list[str]
    outcome: Outcome
    same: list[str]
    undecided: list[str]
    margin: float | None
    detectable: dict[str, float | None]
    better_probabilities: list[str]
    worse_probabilities: list[str]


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


class SearchDesign(TypedDict):
    """How each search of a method drew its settings. `method` is the name that lspray has for the method."""

    method: str
    sampler: str
    trials: int


class WithoutDuplicates(TypedDict):
    """The loss on the `examples` of the user's test set that have no copy in training; None if they are too few."""

    examples: int
    duplicates: int
    loss: float | None


class ChosenThreshold(TypedDict):
    """The final model calls an example `positive` above `probability`, which was chosen for `rate` to be `target`.

    `cases` counts the examples that the rate was a fraction of there. `tested` has the cut of each outer split.
    """

    rate: str
    target: float
    positive: Any
    probability: float
    cases: int
    tested: list[float]


class SiteLoss(TypedDict):
    """The held-out loss on one site's examples: as the protocol splits them, and with the whole site held out.

    A loss is None where it has no value, as the AUC of a site with one class has none. Classes also have the error.
    """

    examples: int
    loss: float | None
    loss_as_new: float | None
    error: NotRequired[float | None]
    error_as_new: NotRequired[float | None]


class Result(Entry):
    """One method under one condition: a loss per test fold, and a winning setting per outer split.

    `ties` has an entry for each of `params`, then one for `final_params`: the values of each parameter among the
    trials that scored as well as the winner. `trends` names, for a parameter, the end of its range at which the loss
    was still falling. `chance` has what guessing would score, for the metrics of where the evidence is.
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
    metrics: dict[str, Estimate]
    ties: list[dict[str, list[Any]]]
    trends: Mapping[str, str]
    search: NotRequired[SearchDesign]
    members: NotRequired[list[Member]]
    chance: NotRequired[dict[str, float]]
    threshold: NotRequired[ChosenThreshold]
    importance: NotRequired[dict[str, Estimate]]  # the rise in loss when a column is shuffled, the largest first
    without_duplicates: NotRequired[WithoutDuplicates]
    covariates_only: NotRequired[bool]
    by_site: NotRequired[dict[str, SiteLoss]]
    new_sites: NotRequired[dict[str, Estimate]]  # `metrics`, with whole sites held out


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
    target: str | None  # the column of the label, if it has a name
    splitting: list[str]  # "grouped" if groups were kept whole, and "given" if the folds are the user's
    covariates: NotRequired[list[str]]
    counts_training: bool  # whether the verdict's test allows for the variation from training


class StoredFinding(TypedDict):
    """A `data.findings.Finding` as plain data. `examples` holds only the first few."""

    kind: str
    columns: list[str]
    action: str
    message: str
    examples: list[str]
    key: str | None


class RankTest(TypedDict):
    """Wilcoxon's signed-rank test of "a beats b" over the data sets, of which a won `wins` and lost `losses`."""

    a: str
    b: str
    p: float
    p_holm: float
    wins: int
    ties: int
    losses: int


class Across(TypedDict):
    """The methods that have a result in all `conditions`, best first. No two in one of `groups` differ by `tests`.

    Conditions that share their examples count as one of the `data_sets`.
    """

    conditions: list[str]
    data_sets: int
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
    key: str | None
    best: dict[str, str]
    select_by: str | None
    conditions: dict[str, Condition]
    across: Across | None
    findings: list[StoredFinding]
    notes: list[str]  # doubts about the sweep itself
    parameter_importance: dict[str, dict[str, dict[str, float]]]  # by condition, method and parameter
