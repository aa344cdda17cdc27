"""Tables of what was found: metrics and differences with their intervals, ensembles, and ranks over conditions."""

import math

from lspray.report.tables import Cell, Table, ranked
from lspray.report.wording import LossFormat, p_text, setting_text, under
from lspray.stats.results import Across, PairTest, Results, Verdict
from lspray.stats.verdict import LEVEL, TEST_NAMES


def metrics_tables(results: Results, condition: str, columns: int = 99) -> list[Table]:
    """Methods by metrics, at most `columns` of them to a table. The best value of each metric is bold."""
    found = {result["method"]: result.get("metrics", {}) for result in ranked(results, condition)}
    names = list(dict.fromkeys(name for own in found.values() for name in own))

    def cell(method: str, name: str) -> Cell:
        if name not in found[method]:
            return Cell("")
        usual, estimate = LossFormat.usual(name), found[method][name]
        means = [own[name]["mean"] for own in found.values() if name in own]
        best = math.isclose(estimate["mean"], (max if usual.higher_is_better else min)(means))
        return Cell(usual.with_interval(**estimate, size=max(map(abs, means))), best)

    return [
        Table(
            "Held-out metrics: the mean over test folds [95% interval].",
            ["method", *(LossFormat.usual(name).label for name in some)],
            [[Cell(method), *(cell(method, name) for name in some)] for method in found],
        )
        for some in (names[start : start + columns] for start in range(0, len(names), columns))
    ]


def gaps(tests: list[PairTest], verdict: Verdict) -> list[PairTest]:
    """The verdict's tests of each other method against the best, the closest first. Release 0.1.0 gave no gaps."""
    rows = [row for row in tests if (row["test"], row["b"]) == (verdict["test"], verdict["best"]) and "low" in row]
    return sorted(rows, key=lambda row: row["difference"])


def standing(method: str, verdict: Verdict) -> str:
    return "worse" if method in verdict["beats"] else "the same" if method in verdict.get("same", []) else "undecided"


def gaps_table(tests: list[PairTest], verdict: Verdict, metric: LossFormat) -> Table:
    """How far each method is behind the best, what follows from that, and the p-values of the verdict and of Welch."""
    best, test = verdict["best"], verdict["test"]
    found = {(row["test"], row["b"]): row for row in tests if row["a"] == best}
    welch = test != "welch" and any(row["test"] == "welch" for row in tests)
    rows, size = [], max((row["high"] for row in gaps(tests, verdict)), default=0)
    for row in gaps(tests, verdict):
        method, own = row["a"], found[test, row["a"]]
        gap = metric.with_interval(row["difference"], row["low"], row["high"], size)
        p = [own["p"], own["p_holm"], *([found["welch", method]["p"]] if welch else [])]
        said = Cell(standing(method, verdict), method in verdict["beats"])
        rows.append([Cell(method), said, Cell(gap), *(Cell(p_text(x)) for x in p)])
    caption = (
        f"Each method's loss minus that of {best}{', in points' if metric.scale == 100 else ''} [95% interval], "
        f"and p that {best} beats it ({TEST_NAMES[test]}{'; descriptive only: welch' if welch else ''})."
    )
    return Table(caption, ["method", "verdict", "gap", "p", "p, Holm", *["welch"] * welch], rows, labels=2)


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
        f"Mean rank over {len(across['conditions'])} data sets (Friedman's p: {p_text(across['friedman_p'])}); "
        f"how often {best} wins/ties/loses against each method, and Wilcoxon's p that it beats it."
    )
    return Table(caption, ["method", "mean rank", "w/t/l", "p", "p, Holm"], rows)
