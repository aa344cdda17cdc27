"""`lspray.auto`: from examples, or a file, to a model and an honest estimate of it."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

from lspray.auto import findings
from lspray.auto.budget import Budget, seconds_of
from lspray.auto.draft import draft_sweep, read_draft
from lspray.auto.encoding import with_encoder
from lspray.auto.rounds import START_UP, RoundWatcher, spend
from lspray.data.encoders.work import encoding_by
from lspray.data.guess import guess_keys
from lspray.pipeline.model_file import load_model
from lspray.pipeline.predictor import Predictor
from lspray.report import shown
from lspray.stats.results import Results
from lspray.support.files import model_folder
from lspray.sweep.config import document
from lspray.sweep.plan import Loaded
from lspray.sweep.run import RunOptions, stored_data
from lspray.sweep.store.record import describe_data

_SECONDS_A_VALUE = 2e-7  # a rough cost of the smallest round, for budgets too small even to measure it


@dataclass(frozen=True, repr=False)
class AutoResult:
    """`results` is the content of `results.json`, and `folder` holds that, the report and `sweep.yaml`."""

    results: Results
    folder: Path

    @property
    def model_path(self) -> Path:
        return self.folder / model_folder(*next(iter(self.results["best"].items())))

    @cached_property
    def model(self) -> Predictor:
        return load_model(self.model_path)

    @cached_property
    def leaderboard(self) -> Any:
        """A DataFrame with a row for each method, best first."""
        import pandas as pd

        return pd.DataFrame(findings.leaderboard(self.results))

    def __repr__(self) -> str:
        return "\n".join(findings.sentences(self.results))

    def _repr_html_(self) -> str:
        from html import escape

        return f"<p>{escape(repr(self))}</p>{self.leaderboard.to_html(index=False, float_format='{:.4g}'.format)}"


def auto(
    X: Any,
    y: Any = None,
    budget: str | float | timedelta = "5m",
    groups: Any = None,
    store: str | Path = "lspray-runs",
    workers: int | None = None,
    *,
    name: str | None = None,
    address: str | None = None,
    tracking_uri: str | None = None,
    ledger: str | None = None,
    overrides: Sequence[str] = (),
    **data_keys: Any,
) -> AutoResult:
    """Find the best model for the data within `budget`, as `lspray auto` does.

    `X` is a path, a DataFrame, an array, or a list of arrays, one for each bag or series. `y` and `groups` have an
    entry for each example, or name columns. `data_keys` are the sweep file's, such as `bag="molecule"` or
    `task="regression"`, and `overrides` are KEY=VALUE texts, as for `--set`.
    """
    allowed = Budget(seconds_of(budget))
    options = RunOptions(Path(store), workers, address, tracking_uri, ledger)
    default_name = name_of(X) if isinstance(X, str | Path) else "auto"
    keys: dict[str, Any] = {"path": str(X)} if isinstance(X, str | Path) else {"X": X}
    for value, as_column, as_values in (y, "label", "y"), (groups, "group", "groups"):
        keys |= {} if value is None else {as_column if isinstance(value, str | int) else as_values: value}
    watcher, loaded = RoundWatcher(), Loaded()
    keys = stored_data(keys | data_keys, options.store)
    with closing(options):
        content = drafted(name or default_name, keys, overrides, watcher, loaded, allowed, options)
        return run_within(content, allowed, options, watcher, loaded)


def drafted(
    name: str,
    keys: dict[str, Any],
    overrides: Sequence[str],
    watcher: RoundWatcher,
    loaded: Loaded,
    budget: Budget,
    options: RunOptions | None,
) -> dict[str, Any]:
    """The fullest sweep for these data keys, with the missing ones guessed. No `options`: it is run elsewhere."""
    given = document.read({"data": keys}, [text for text in overrides if text.startswith("data.")]).content["data"]
    keys, said = guess_keys(given["path"], given)
    for sentence in said:
        watcher.say(sentence)
    others = [text for text in overrides if not text.startswith("data.")]
    if options is None:
        with encoding_by("nowhere"):
            return draft_sweep(name, keys, others, loaded, budget.seconds)
    seed = document.read({"seed": 0}, others).content["seed"]
    keys = with_encoder(keys, seed, budget, options, watcher.say, loaded)
    return draft_sweep(name, keys, others, loaded, budget.seconds)


def run_within(
    content: dict[str, Any],
    budget: Budget,
    options: RunOptions,
    watcher: RoundWatcher,
    loaded: Loaded | None = None,
    original: dict[str, Any] | None = None,
) -> AutoResult:
    """Run as much of the sweep as the budget allows."""
    with options.encoding():
        draft = read_draft(content, Loaded() if loaded is None else loaded)
    watcher.say(f"{content['name']}: {describe_data(draft.data)}")
    if budget.left < START_UP:
        raise budget.too_small(budget.used + 2 * START_UP + math.prod(draft.data.rows.shape) * _SECONDS_A_VALUE)
    return AutoResult(shown(spend(draft, budget, options, watcher, original)), options.folder(content["name"]))


def name_of(path: str | Path) -> str:
    """musk2.csv.gz gives musk2-auto, which no sweep file of the user's is likely to be called."""
    return f"{Path(path).absolute().name.partition('.')[0] or 'data'}-auto"
