"""How losses, p-values, settings and counts are written, wherever they appear."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from rich.cells import cell_len, set_cell_size

from lspray.metrics import METRICS
from lspray.stats.results import Entry, Failure, PairTest, Result, Results

Record = Mapping[str, Any]
_Entry = TypeVar("_Entry", bound=Entry)

# Control characters, and the direction overrides that would let a name reorder the text after it.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class LossFormat(NamedTuple):
    """A loss as the reader sees it: `scale` times the stored value."""

    label: str
    scale: float
    higher_is_better: bool = False

    @classmethod
    def named(cls, name: str) -> "LossFormat":
        label, is_fraction = (METRICS[name].label, METRICS[name].is_fraction) if name in METRICS else (name, True)
        return cls(f"{label}, %", 100) if is_fraction else cls(label, 1)

    @classmethod
    def usual(cls, name: str) -> "LossFormat":
        """The metric in its usual sense: AUC, where the loss is 1 − AUC."""
        if (metric := METRICS.get(name)) is None:
            return cls(name, 1)
        label, scale = (f"{metric.title}, %", 100) if metric.is_fraction else (metric.title, 1)
        return cls(label, scale, metric.higher_is_better)

    @property
    def name(self) -> str:
        return self.label.removesuffix(", %")

    @property
    def gap_unit(self) -> str:
        return ", in points" if self.scale == 100 else ""

    def of_loss(self, loss: float) -> float:
        """Return the metric in its usual sense, given its loss."""
        return 1 - loss if self.higher_is_better else loss

    def amount(self, value: float) -> str:
        """Write a value for use in a sentence."""
        return f"{value:.4g}" if self.scale == 1 else f"{value:.1%}"

    def text(self, loss: float) -> str:
        return f"{loss:.4g}" if self.scale == 1 else f"{loss * self.scale:.2f}"

    def with_sem(self, result: Result) -> str:
        mean, sem, decimals = self.scale * result["mean"], self.scale * result["sem"], self._decimals(result["mean"])
        alone = len(result.get("test_losses", ())) == 1
        return f"{mean:.{decimals}f}" + ("" if alone else f" ± {sem:.{decimals}f}")

    def with_interval(self, mean: float, low: float, high: float, size: float | None = None) -> str:
        """`size`, the largest figure in a column, gives all its rows the same decimals."""
        if not math.isfinite(high - low):
            return f"{self.scale * mean:z.{self._decimals(size or abs(mean))}f}"
        decimals = self._decimals(size or max(abs(low), abs(high)))
        ends = (f"{self.scale * end:z.{max(decimals - 1, 0)}f}" for end in (low, high))
        return f"{self.scale * mean:z.{decimals}f} [{', '.join(ends)}]"

    def _decimals(self, size: float) -> int:
        return max(3 - math.floor(math.log10(size)), 0) if self.scale == 1 and size > 0 else 2


def metric_of(results: Results, condition: str) -> str:
    return results["conditions"][condition]["metric"]


def loss_format(results: Results, condition: str) -> LossFormat:
    return LossFormat.named(metric_of(results, condition))


def tuning_format(results: Results, condition: str) -> LossFormat:
    """The loss that settings were chosen by."""
    return LossFormat.named(results["select_by"] or metric_of(results, condition))


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(" ", text)


def shortened(text: str, width: int) -> str:
    """At most `width` columns, keeping both ends: long names often differ only in their last part."""
    if cell_len(text := printable(text)) <= width:
        return text
    tail = set_cell_size(text[::-1], width // 3).rstrip()[::-1]
    return f"{set_cell_size(text, width - width // 3 - 1).rstrip()}…{tail}"


def told_apart(names: Sequence[str], width: int) -> list[str]:
    """Shorten names to about `width` columns. Names that would then look alike keep the part in which they differ."""
    short = [shortened(name, width) for name in names]
    for text in set(short):
        alike = [i for i, other in enumerate(short) if other == text]
        if len({names[i] for i in alike}) > 1:
            columns = zip_longest(*(names[i] for i in alike))
            first_difference = next(j for j, characters in enumerate(columns) if len(set(characters)) > 1)
            start = max(first_difference - width // 3, 0)
            for i in alike:
                short[i] = f"…{set_cell_size(printable(names[i][start:]), width - 2).rstrip()}…"
    if len(set(short)) < len(set(names)):
        return [shortened(text, width - 3) + f" {i + 1}" for i, text in enumerate(short)]
    return short


def p_text(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def value_text(value: Any) -> str:
    """A parameter's value as a sweep file would spell it, to four digits."""
    if value is None:
        return "none"
    if isinstance(value, float):
        return f"{float(f'{value:.4g}'):g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def setting_text(params: Record) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in params.items()) or "defaults"


def counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def protocol_text(protocol: Record) -> str:
    if protocol["kind"] == "nested":
        repeats = protocol.get("repeats") or 1
        return (
            f"Nested cross-validation{f', repeated {repeats} times' if repeats > 1 else ''}: each of "
            f"{protocol['folds']} test folds has its own search, "
            f"on {protocol['inner_folds']} splits of the other examples."
        )
    tested = "is refitted on them all, and" if protocol.get("refit") else "has a model for each split, which is"
    return (
        f"Holdout: one search on {protocol['folds']} splits of the training examples; "
        f"the winner {tested} scored on the one test set."
    )


def work_text(results: Results) -> str:
    fits, trials = results["fits"], results["trials"]
    return (
        f"Fits: {fits['run']:,} run, {fits['reused']:,} reused, {fits['failed']:,} failed, "
        f"{results['unconverged']:,} unconverged. "
        f"Trials: {trials['complete']:,} complete, {trials['pruned']:,} pruned, {trials['failed']:,} failed."
    )


def _attempts(results: Results) -> list[Result | Failure]:
    return [*results["results"], *results["failures"]]


def conditions(results: Results) -> list[str]:
    return list(dict.fromkeys(entry["condition"] for entry in _attempts(results)))


def methods(results: Results) -> list[str]:
    return list(dict.fromkeys(entry["method"] for entry in _attempts(results)))


def has_conditions(results: Results) -> bool:
    return conditions(results) != ["default"]


def under(condition: str, entries: Iterable[_Entry]) -> list[_Entry]:
    return [entry for entry in entries if entry["condition"] == condition]


def ranked(results: Results, condition: str) -> list[Result]:
    """Return the results of one condition, from the lowest loss up."""
    return sorted(under(condition, results["results"]), key=lambda result: result["mean"])


def result_of(results: Results, condition: str, method: str) -> Result:
    return next(result for result in under(condition, results["results"]) if result["method"] == method)


def tests_of(results: Results, condition: str, test: str, metric: str | None = None) -> list[PairTest]:
    """Return the rows of one test on one metric, which by default is the condition's own."""
    wanted = test, metric or metric_of(results, condition)
    return [row for row in under(condition, results["tests"]) if (row["test"], row["metric"]) == wanted]
