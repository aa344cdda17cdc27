"""`lspray compare`: significance tests on a table of fold losses."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lspray.errors import InputError

if TYPE_CHECKING:
    from lspray.stats import Comparison
    from lspray.stats.losses_file import FoldLosses

_TEST = "welch is unpaired; paired and corrected (Nadeau-Bengio, for cross-validation) pair the losses by fold."
_RATIO = "Test rows over training rows, for the corrected test. Default: 1/(folds - 1)."


def compare(
    file: Annotated[
        Path, typer.Argument(metavar="LOSSES.csv", help="Columns method, fold, loss; optionally condition.")
    ],
    test: Annotated[Literal["welch", "paired", "corrected"], typer.Option(help=_TEST)] = "welch",
    test_train_ratio: Annotated[float | None, typer.Option(help=_RATIO)] = None,
    decimal: Annotated[
        Literal[".", ","] | None, typer.Option(help="The decimal mark, if the file leaves a doubt.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Test, for each pair of methods in a table of fold losses, whether one beats the other."""
    from lspray.stats.losses_file import read_losses

    if test_train_ratio is not None and test != "corrected":
        raise InputError("--test-train-ratio applies only to --test corrected")
    conditions = read_losses(str(file), decimal)
    comparisons = []
    for condition, losses in conditions.items():
        _check(losses, test, f"{file}" if condition == "default" else f"{file}, condition {condition!r}")
        comparisons.append(_compare(losses, condition, test, test_train_ratio))
    tests = [row for comparison in comparisons for row in comparison.tests if row["test"] == test]
    verdicts = [comparison.verdict for comparison in comparisons]
    if as_json:
        typer.echo(json.dumps({"tests": tests, "verdicts": verdicts}, allow_nan=False))
        return

    from rich.console import Console

    from lspray.report.summary import print_comparison

    for verdict in verdicts:
        losses_by_method = {method: list(folds.values()) for method, folds in conditions[verdict["condition"]].items()}
        print_comparison(losses_by_method, tests, verdict, Console())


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


def _compare(losses: "FoldLosses", condition: str, test: str, ratio: float | None) -> "Comparison":
    from lspray import stats

    in_order = {method: [folds[fold] for fold in sorted(folds)] for method, folds in losses.items()}
    if ratio is None:
        ratio = 1 / (max(map(len, in_order.values())) - 1)
    return stats.compare(in_order, verdict_test=test, condition=condition, test_train_ratio=ratio)
