"""What a sweep looks like in MLflow: a run for the sweep, under it one for each method, under those the trials."""

import hashlib
import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from lspray.support.files import digest, strict
from lspray.support.redact import redact_values

DESCRIPTION = "mlflow.note.content"
INFINITY = 1e9  # MLflow's plots drop a run whose parameter is no finite number
SPACE, TRIALS, TRIALS_A_SEARCH = "space.", "trials", "trials_a_search"  # the parameters of a method's run
ORDER, BOUNDED_ALPHA = "order", "setting/alpha_over_1_plus_alpha"  # metrics of a trial's run
_LONGEST_TAG, _LONGEST_PARAM, _LONGEST_NAME = 7900, 6000, 250
_RECORD = ("sweep.yaml", "record.json")
_RESULTS = ("results.json", "fits.csv", "predictions.csv", "report.html", "tables", "evidence", "evidence.html")
_FOR_A_PAPER = ("importance.csv", "methods.md", "figures")


@dataclass(frozen=True)
class Entry:
    """The state that a run should have. `key` finds the run again; metrics have a value for each step.

    `notes` (tags), `counts` (metrics at `step`) and the times are no part of its content: a replay leaves them be.
    `winners` are the keys of the chosen trials, and `stamp` a hash of the model's files.
    """

    key: str
    parent: str | None
    name: str
    status: str
    tags: dict[str, Any]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, list[float]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    model: Path | None = None
    notes: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, float] = field(default_factory=dict)
    step: int = 0
    seconds: float = 0
    at: float = field(default_factory=time.time)
    winners: tuple[str, ...] = ()
    stamp: str = ""

    @cached_property
    def content(self) -> str:
        names = [file.name for file in self.files]
        return digest([self.status, self.tags, self.params, self.metrics, self.winners, self.stamp, names])

    @property
    def title(self) -> str:
        return self.name[:_LONGEST_NAME]

    @property
    def times(self) -> tuple[int, int]:
        """Start and end, in milliseconds."""
        end = int(self.at * 1000)
        return end - math.ceil(self.seconds * 1000), end

    @property
    def tag_texts(self) -> dict[str, str]:
        return {key: str(value)[:_LONGEST_TAG] for key, value in (self.tags | self.notes).items()}

    @property
    def param_texts(self) -> dict[str, str]:
        return param_texts({key: f"{v:g}" if v in (INFINITY, -INFINITY) else v for key, v in self.params.items()})

    @property
    def points(self) -> list[tuple[str, int, float]]:
        """(metric, step, value), with each metric's steps rising."""
        series = [(key, step, value) for key, values in self.metrics.items() for step, value in enumerate(values)]
        counts = [(key, self.step, value) for key, value in self.counts.items()]
        return [(key, step, float(value)) for key, step, value in series + counts if value is not None]


def metric_key(*parts: str) -> str:
    """MLflow allows few characters in a key. A part that had others gets a hash, so that no two parts merge."""
    safe = (re.sub(r"[^A-Za-z0-9_ -]", "_", part)[:40] for part in parts)
    return "/".join(s if s == part else f"{s}-{digest(part)[:6]}" for s, part in zip(safe, parts, strict=True))


def log_metric(parameter: str) -> str:
    """Return the name of the trial's metric that holds the logarithm of this parameter."""
    return f"setting/log10_{parameter}"


def method_params(base: str, space: Mapping[str, Any], trials: int, searches: int) -> dict[str, Any]:
    """Return the parameters of a method's run: what it searches, as a sweep file says it, and its budget."""
    described = {SPACE + _param_key(name): _json(axis) for name, axis in space.items()}
    return {"method": base, TRIALS: trials * searches, TRIALS_A_SEARCH: trials} | described


def param_texts(params: Mapping[str, Any]) -> dict[str, str]:
    return {key: str(value)[:_LONGEST_PARAM] for key, value in params.items()}


def code(text: object) -> str:
    """Markdown that shows `text` as it is."""
    text = " ".join(str(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"


@dataclass(frozen=True)
class Entries:
    """For the sweep whose `record` this is, and whose files are in `folder`.

    `reading` is a hash of what else tells two sweeps apart, though their fits are the same.
    """

    record: dict[str, Any]
    folder: Path
    reading: str = ""

    @cached_property
    def key(self) -> str:
        return digest([self.record["key"], self.reading]) if self.reading else str(self.record["key"])

    def sweep(
        self, results: Mapping[str, Any] | None = None, description: str = "", methods: Iterable[Entry] = ()
    ) -> Entry:
        record, written = self.record, self.record["sweep"]
        params = {"seed": written["seed"], "metric": written["metric"]}
        params |= {f"protocol.{key}": value for key, value in record["protocol"].items()}
        tags = {"level": "sweep"}
        tags |= {metric_key("data_hash", name): data["digest"] for name, data in record["data"].items()}
        notes = {f"version.{name}": version for name, version in record["versions"].items()}
        files = [self.folder / name for name in _RECORD]
        entry = Entry(self.key, None, written["name"], "RUNNING", tags, params, files=files, notes=notes)
        if results is None:
            return entry
        tags |= {metric_key("verdict", verdict["condition"]): verdict["sentence"] for verdict in results["verdicts"]}
        tags |= {metric_key("best", condition): method for condition, method in results.get("best", {}).items()}
        tags |= _findings(results)
        fits = results["fits"]
        return replace(
            entry,
            status="FINISHED" if results["results"] else "FAILED",
            tags=tags,
            metrics=_tests(results) | {"unconverged_fits": [results["unconverged"]]},
            files=files + [path for name in _RESULTS + _FOR_A_PAPER if (path := self.folder / name).exists()],
            notes=notes | {DESCRIPTION: description},
            counts={"progress": 1} | {f"fits/{name}": count for name, count in fits.items()},
            step=fits["run"] + fits["reused"],
            stamp=digest([method.content for method in methods]),
        )

    def progress(self, done: int, total: int, best: tuple[float, str] | None) -> Entry:
        counts, text = {"progress": done / max(total, 1)}, f"{done:,} of at most {total:,} fits are done."
        if best:
            counts["best_validation_loss"] = best[0]
            text += f" The best validation loss so far is {best[0]:.4f}, of {code(best[1])}."
        return Entry(self.key, None, "", "RUNNING", {}, notes={DESCRIPTION: text}, counts=counts, step=done)

    def method(
        self,
        condition: str,
        method: str,
        params: dict[str, Any],
        result: Mapping[str, Any] | None = None,
        winners: Iterable[tuple[int, int]] = (),
        best: bool = False,
        rank: int = 1,
    ) -> Entry:
        """`params` are from `method_params`, and `result` is an entry of the results' `results` or `failures`.

        `winners` are (outer, number), and `rank` is the method's place on the leaderboard.
        """
        key, tags = self._method_key(condition, method), {"level": "method", "condition": condition, "method": method}
        name = f"{condition} / {method}" if len(self.record["data"]) > 1 else method
        if result is None:
            return Entry(key, self.key, name, "RUNNING", tags, params)
        if "error" in result:
            notes = {DESCRIPTION: f"**Failed:** {code(result['error'])}"}
            return Entry(key, self.key, name, "FAILED", tags | {"error": result["error"]}, params, notes=notes)
        tags |= {name: _json(result[name]) for name in ("params", "final_params")} | {"best": str(best).lower()}
        metrics = {"test_fold_loss": result["test_losses"], "test_loss": [result["mean"]], "test_sem": [result["sem"]]}
        for prefix, estimates in ("test", result.get("metrics")), ("new_sites", result.get("new_sites")):
            for metric, figures in (estimates or {}).items():
                ends = {"": figures["mean"], "_low": figures.get("low"), "_high": figures.get("high")}
                metrics |= {metric_key(prefix, metric + end): [value] for end, value in ends.items()}
        model = self.folder / result["model"] if result["model"] else None
        metrics["rank"] = [rank]
        return Entry(
            *(key, self.key, name, "FINISHED", tags, params, metrics),
            model=model,
            notes={DESCRIPTION: f"Final setting: {code(tags['final_params'])}"},
            winners=tuple(f"{key}.{outer}.{number}" for outer, number in winners),
            stamp=_folder_digest(model) if model else "",
        )

    def trial(self, condition: str, method: str, trial: Any, order: int = 0) -> Entry:
        """`order` is the trial's place among all that its method plans, search by search."""
        parent = self._method_key(condition, method)
        tags = {"level": "trial", "condition": condition, "method": method, "state": trial.state}
        tags |= {"outer": trial.outer, "trial": trial.number, "setting": _json(trial.params)}
        tags |= {"error": trial.error} if trial.error else {}
        params = {_param_key(key): _finite(value) for key, value in redact_values(trial.params).items()}
        metrics = {"fold_loss": [fold.loss for fold in trial.folds]} | _numbers(params)
        if trial.state == "complete":
            metrics |= {
                "validation_loss": [trial.loss],
                "unconverged_fits": [sum(not f.converged for f in trial.folds)],
            }
        name = f"{method} {'final' if trial.outer < 0 else trial.outer}.{trial.number}"
        status = "FAILED" if trial.state == "failed" else "FINISHED"
        key, seconds = f"{parent}.{trial.outer}.{trial.number}", trial.seconds
        for_views = {ORDER: order} | _axes(params)
        return Entry(key, parent, name, status, tags, params, metrics, counts=for_views, seconds=seconds)

    def _method_key(self, condition: str, method: str) -> str:
        return digest([self.key, condition, method])[:16]


def _findings(results: Mapping[str, Any]) -> dict[str, str]:
    """Return a tag for each kind of finding, which holds the messages of that kind."""
    messages: dict[str, list[str]] = {}
    for finding in results["findings"]:
        messages.setdefault(finding["kind"], []).append(finding["message"])
    return {metric_key("finding", kind): " ".join(own) for kind, own in messages.items()}


def _tests(results: Mapping[str, Any]) -> dict[str, list[float]]:
    """Every test's p, and the differences by the test that the verdict rests on."""
    deciding = {(verdict["condition"], verdict["test"]) for verdict in results["verdicts"]}
    metrics: dict[str, list[float]] = {}
    for test in results["tests"]:
        condition, name, a, b = test["condition"], test["test"], test["a"], test["b"]
        if test["metric"] != results["conditions"][condition]["metric"]:
            name += f"_{test['metric']}"
        metrics |= {metric_key(p, condition, name, a, "beats", b): [test[p]] for p in ("p", "p_holm")}
        if (condition, name) in deciding:
            ends = {"difference": "difference", "difference_low": "low", "difference_high": "high"}
            metrics |= {metric_key(key, condition, a, "minus", b): [test[end]] for key, end in ends.items()}
    return metrics


def _numbers(params: Mapping[str, Any]) -> dict[str, list[float]]:
    """MLflow compares parameters only as text, so numbers are metrics too. 1/alpha spreads out what inf squeezes."""
    numbers = {
        key: value for key, value in params.items() if type(value) is not bool and isinstance(value, int | float)
    }
    if (alpha := numbers.get("alpha")) is not None:
        numbers["inverse_alpha"] = 0 if alpha == INFINITY else 1 / max(alpha, 1 / INFINITY)
    return {f"setting/{key}": [value] for key, value in numbers.items()}


def _axes(params: Mapping[str, Any]) -> dict[str, float]:
    """Return the parameters on the scales that charts draw them on, since MLflow's own axes are all linear."""
    numbers = {name: value for name, value in params.items() if isinstance(value, int | float)}
    axes = {log_metric(name): math.log10(value) for name, value in numbers.items() if 0 < value < INFINITY}
    if (alpha := numbers.get("alpha", -1)) >= 0:
        axes[BOUNDED_ALPHA] = 1 if alpha == INFINITY else alpha / (1 + alpha)
    return axes


def _param_key(name: str) -> str:
    return name if re.fullmatch(r"\w+(\.\w+)*", name, re.ASCII) and len(name) < 200 else metric_key(name)


def _finite(value: Any) -> Any:
    return math.copysign(INFINITY, value) if isinstance(value, float) and math.isinf(value) else value


def _json(value: Any) -> str:
    return json.dumps(strict(redact_values(value)), ensure_ascii=False)


def _folder_digest(folder: Path) -> str:
    hashes = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            hashes[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)
