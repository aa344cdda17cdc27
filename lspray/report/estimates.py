"""Tables of what was found: metrics and differences with their intervals, ensembles, and ranks over conditions."""

import math
from itertools import combinations

from lspray.report.tables import Cell, Table
from lspray.report.wording import LossFormat, loss_format, p_text, ranked, setting_text, tests_of, under
from lspray.stats.results import Across, PairTest, Results, Verdict
from lspray.stats.verdict import LEVEL, PROBABILITY_METRIC, TEST_NAMES


def metrics_tables(results: Results, condition: str, columns: int = 99) -> list[Table]:
    """Return methods by metrics, at most `columns` of them to a table. The best value of each metric is bold."""
    entries = ranked(results, condition)
    names = list(dict.fromkeys(name for result in entries for name in result["metrics"]))

    def column(name: str) -> list[Cell]:
        usual = LossFormat.usual(name)
        means = [result["metrics"][name]["mean"] for result in entries if name in result["metrics"]]
        best, size = max(means) if usual.higher_is_better else min(means), max(map(abs, means))
        cells = []
        for result in entries:
            if (estimate := result["metrics"].get(name)) is None:
                cells.append(Cell(""))
                continue
            text = usual.with_interval(**estimate, size=size)
            if name in result.get("chance", {}):
                text += f" (chance {usual.text(result['chance'][name])})"
            cells.append(Cell(text, math.isclose(estimate["mean"], best)))
        return cells

    methods = [Cell(result["method"]) for result in entries]
    return [
        Table(
            "Every held-out metric, with its 95% interval in brackets.",
            ["method", *(LossFormat.usual(name).label for name in some)],
            [list(row) for row in zip(methods, *map(column, some), strict=True)],
        )
        for some in (names[start : start + columns] for start in range(0, len(names), columns))
    ]


def gaps(results: Results, verdict: Verdict, metric: str | None = None) -> list[PairTest]:
    """Return the verdict's tests of each other method against the best, the closest first."""
    tests = tests_of(results, verdict["condition"], verdict["test"], metric)
    return sorted((row for row in tests if row["b"] == verdict["best"]), key=lambda row: row["difference"])


def standing(method: str, verdict: Verdict) -> str:
    """Say in a word or two how a method compares with the best."""
    if method in verdict["beats"]:
        return "worse"
    word = "the same" if method in verdict["same"] else "undecided"
    if method in verdict["better_probabilities"]:
        return f"{word}; worse probabilities"
    if method in verdict["worse_probabilities"]:
        return f"{word}; better probabilities"
    return word


def gap_texts(rows: list[PairTest], metric: LossFormat) -> list[str]:
    """Write each difference with its interval, all to the same decimals."""
    size = max((abs(x) for row in rows for x in (row["difference"], row["high"]) if math.isfinite(x)), default=0)
    return [metric.with_interval(row["difference"], row["low"], row["high"], size) for row in rows]


def gaps_table(results: Results, verdict: Verdict) -> Table:
    """Return how far each method is behind the best, what follows from that, and the verdict's and Welch's p."""
    condition, best, test = verdict["condition"], verdict["best"], verdict["test"]
    metric, behind = loss_format(results, condition), gaps(results, verdict)
    deciding = {row["b"]: row for row in tests_of(results, condition, test) if row["a"] == best}
    welch = {row["b"]: row for row in tests_of(results, condition, "welch") if row["a"] == best and test != "welch"}
    rows = []
    for row, gap in zip(behind, gap_texts(behind, metric), strict=True):
        method = row["a"]
        p_values = [deciding[method]["p"], deciding[method]["p_holm"]]
        if welch:
            p_values.append(welch[method]["p"])
        said = Cell(standing(method, verdict), method in verdict["beats"])
        rows.append([Cell(method), said, Cell(gap), *(Cell(p_text(p)) for p in p_values)])
    caption = (
        f"Each method's loss minus that of {best}{metric.gap_unit} [95% interval], "
        f"and the p-value for {best} beating it ({TEST_NAMES[test]}), before and after Holm's adjustment."
    )
    if welch:
        caption += " Welch's p is only for comparison with papers."
    header = ["method", "verdict", "gap", "p", "adjusted p"]
    return Table(caption, [*header, "Welch's p"] if welch else header, rows, labels=2)


def probability_gaps_table(results: Results, verdict: Verdict) -> Table | None:
    """Return the same for the Brier score, if probabilities were tested beside the metric."""
    condition, best = verdict["condition"], verdict["best"]
    behind = gaps(results, verdict, PROBABILITY_METRIC)
    if not behind or results["conditions"][condition]["metric"] == PROBABILITY_METRIC:
        return None
    tests = tests_of(results, condition, verdict["test"], PROBABILITY_METRIC)
    of_best = {row["b"]: row for row in tests if row["a"] == best}
    said = dict.fromkeys(verdict["better_probabilities"], "worse") | dict.fromkeys(
        verdict["worse_probabilities"], "better"
    )
    rows = []
    for row, gap in zip(behind, gap_texts(behind, LossFormat.named(PROBABILITY_METRIC)), strict=True):
        method = row["a"]
        p_values = [Cell(p_text(of_best[method]["p"])), Cell(p_text(of_best[method]["p_holm"]))]
        rows.append([Cell(method), Cell(said.get(method, "undecided"), method in said), Cell(gap), *p_values])
    caption = (
        f"Each method's Brier score minus that of {best} [95% interval], and p that {best} gives better probabilities. "
        "Holm's adjustment covers these tests and those of the loss together."
    )
    return Table(caption, ["method", "its probabilities", "gap", "p", "adjusted p"], rows, labels=2)


def differences_table(results: Results, verdict: Verdict) -> Table:
    """Return a row for each pair of methods, with the one of lower loss first."""
    condition = verdict["condition"]
    metric = loss_format(results, condition)
    tests = {(row["a"], row["b"]): row for row in tests_of(results, condition, verdict["test"])}
    pairs = list(combinations([result["method"] for result in ranked(results, condition)], 2))
    rows = [
        [Cell(ahead), Cell(behind), Cell(gap), Cell(p_text(p := tests[ahead, behind]["p_holm"]), p < LEVEL)]
        for (ahead, behind), gap in zip(pairs, gap_texts([tests[b, a] for a, b in pairs], metric), strict=True)
    ]
    caption = (
        f"By how much one method's loss is below another's{metric.gap_unit} [95% interval], and the adjusted p that "
        f"it is really lower ({TEST_NAMES[verdict['test']]})."
    )
    return Table(caption, ["ahead", "behind", "by", "adjusted p"], rows, labels=2)


def members_tables(results: Results, condition: str) -> list[Table]:
    return [
        Table(
            f"The members of {result['method']}'s final model. Each test fold had a mix of its own.",
            ["method", "setting", "weight"],
            [
                [Cell(member["method"]), Cell(setting_text(member["params"])), Cell(f"{member['weight']:.3f}")]
                for member in sorted(result["members"], key=lambda member: -member["weight"])
            ],
            labels=2,
        )
        for result in under(condition, results["results"])
        if result.get("members")
    ]


def ranks_table(across: Across) -> Table:
    best = next(iter(across["mean_ranks"]))
    found = {row["b"]: row for row in across["tests"] if row["a"] == best}
    rows = []
    for method, rank in across["mean_ranks"].items():
        cells = [Cell("")] * 3
        if row := found.get(method):
            adjusted = Cell(p_text(row["p_holm"]), row["p_holm"] < LEVEL)
            cells = [Cell(f"{row['wins']}/{row['ties']}/{row['losses']}"), Cell(p_text(row["p"])), adjusted]
        rows.append([Cell(method), Cell(f"{rank:.2f}", method == best), *cells])
    caption = (
        f"Mean rank over {across['data_sets']} data sets (Friedman's p: {p_text(across['friedman_p'])}); "
        f"how often {best} wins/ties/loses against each method, and Wilcoxon's p that it beats it."
    )
    return Table(caption, ["method", "mean rank", "wins/ties/losses", "p", "adjusted p"], rows)
