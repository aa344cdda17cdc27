"""`lspray compare`: significance tests on a table of fold losses, and ranks over data sets."""

import json
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lspray.errors import InputError

if TYPE_CHECKING:
    from lspray.stats import Across, Comparison
    from lspray.stats.losses_file import FoldLosses

_FILE = "A table with the columns method, fold and loss. It may also have repeat, and dataset or condition."
_TEST = (
    "The test to use. corrected is Nadeau and Bengio's test for cross-validation. Like paired, it pairs the losses by "
    "fold; welch is only descriptive. The default is corrected if the methods have the same folds, and welch if not."
)
_RATIO = (
    "The number of test rows divided by the number of training rows, for the corrected test. By "
    "default it is 1/(k - 1), for k folds in a repeat."
)
_MARGIN = "The largest gap, in the losses' units, at which two methods count as the same."


def compare(
    file: Annotated[Path, typer.Argument(metavar="LOSSES.csv", help=_FILE)],
    test: Annotated[Literal["welch", "paired", "corrected"] | None, typer.Option(help=_TEST)] = None,
    test_train_ratio: Annotated[float | None, typer.Option(help=_RATIO)] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark. It is needed only if the file leaves a doubt.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as one JSON object.")] = False,
    margin: Annotated[float | None, typer.Option(help=_MARGIN)] = None,
    diagram: Annotated[
        Path | None,
        typer.Option(metavar="FILE.svg", help="Draw the critical-difference diagram of the data sets in this file."),
    ] = None,
) -> None:
    """Test which methods beat which, from a table of fold losses.

    The losses may come from any program. If they cover several data sets, the methods are also ranked across those.

    A repeat column tells repeats apart. Each dataset or condition is compared separately, and with a dataset column,
    fold may be left out. For random splits, or for repeats with no repeat column, give --test-train-ratio.
    """
    from lspray.stats.losses_file import read_losses

    if test_train_ratio is not None and test not in (None, "corrected"):
        raise InputError("--test-train-ratio applies only to --test corrected")
    conditions, data_sets = read_losses(str(file), decimal)
    across, comparisons = _across(conditions, data_sets), []
    for condition, losses in conditions.items():
        if across and all(len(folds) == 1 for folds in losses.values()):
            continue  # one figure for each method can be ranked, but not tested
        chosen = test or ("corrected" if test_train_ratio is not None else _default_test(losses))
        _check(losses, chosen, f"{file}" if condition == "default" else f"{file}, condition {condition!r}")
        comparisons.append(_compare(losses, condition, chosen, test_train_ratio, margin))
    tests = [row for each in comparisons for row in each.tests if row["test"] == each.verdict["test"]]
    verdicts = [comparison.verdict for comparison in comparisons]
    if diagram:
        _draw(across, diagram)
    if as_json:
        typer.echo(json.dumps({"tests": tests, "verdicts": verdicts, "across": across}, allow_nan=False))
        return

    from rich.console import Console

    from lspray.report.summary import print_across, print_comparison

    for verdict in verdicts:
        losses_by_method = {method: list(folds.values()) for method, folds in conditions[verdict["condition"]].items()}
        print_comparison(losses_by_method, tests, verdict, Console())
    if across:
        print_across(across, Console())


def _default_test(losses: "FoldLosses") -> str:
    """Return "corrected" if the losses are those of one cross-validation, and "welch" if they cannot be paired so."""
    from lspray.stats.losses_file import count_repeats

    first, *others = losses.values()
    have_same_folds = all(folds.keys() == first.keys() for folds in others)
    return "corrected" if have_same_folds and len(first) > count_repeats(losses) else "welch"


def _check(losses: "FoldLosses", test: str, where: str) -> None:
    every_fold = dict.fromkeys(fold for folds in losses.values() for fold in folds)
    for method, folds in losses.items():
        if len(folds) < 2:
            raise InputError(f"{where}: {method!r} has only one fold, and a test needs two or more")
        missing = [fold for fold in every_fold if fold not in folds]
        if missing and test != "welch":
            raise InputError(
                f"{where}: {method!r} has no loss for fold {missing[0]}, and the {test} test needs the same folds "
                "for every method; add it, or use --test welch"
            )


def _compare(
    losses: "FoldLosses", condition: str, test: str, ratio: float | None, margin: float | None
) -> "Comparison":
    from lspray import stats
    from lspray.stats.losses_file import count_repeats

    in_order = {method: [folds[fold] for fold in sorted(folds)] for method, folds in losses.items()}
    repeats = count_repeats(losses)
    per_repeat = max(map(len, in_order.values())) / repeats
    if ratio is None and per_repeat > 1:
        ratio = 1 / (per_repeat - 1)
    elif ratio is None and test == "corrected":
        raise InputError("with one fold in each repeat, the corrected test needs --test-train-ratio")
    return stats.compare(
        in_order, verdict_test=test, condition=condition, test_train_ratio=ratio, margin=margin, repeats=repeats
    )


def _across(conditions: dict[str, "FoldLosses"], data_sets: dict[str, str]) -> "Across | None":
    from lspray.stats import compare_across

    means = {c: {m: fmean(x.values()) for m, x in losses.items()} for c, losses in conditions.items()}
    return compare_across(means, data_sets=data_sets)


def _draw(across: "Across | None", path: Path) -> None:
    from lspray.report.startup import keep_to_cache
    from lspray.support.files import write_whole

    if across is None:
        raise InputError("--diagram needs a dataset column, and two or more methods on the same two or more data sets")
    if path.suffix.lower() != ".svg":
        raise InputError(f"--diagram writes SVG; name the file {path.stem}.svg")
    keep_to_cache()
    from lspray.report.chart import standalone
    from lspray.report.ranks import critical_difference

    write_whole(path, standalone(critical_difference(across)))
