"""What a sweep looks like in MLflow: a run for the sweep, under it one for each method, under those the trials."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lspray.support.files import digest, strict

DESCRIPTION = "mlflow.note.content"
_LONGEST_TAG, _LONGEST_PARAM, _LONGEST_NAME = 7900, 6000, 250


@dataclass(frozen=True)
class Entry:
    """The state that a run should have. `key` finds the run again; metrics have a value for each step."""

    key: str
    parent: str | None
    name: str
    status: str
    tags: dict[str, Any]
    params: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, list[float]] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    model: Path | None = None

    @property
    def content(self) -> str:
        return digest([self.status, self.tags, self.params, self.metrics])

    @property
    def title(self) -> str:
        return self.name[:_LONGEST_NAME]

    @property
    def tag_texts(self) -> dict[str, str]:
        return {key: str(value)[:_LONGEST_TAG] for key, value in self.tags.items()}

    @property
    def param_texts(self) -> dict[str, str]:
        return {key: str(value)[:_LONGEST_PARAM] for key, value in self.params.items()}

    @property
    def points(self) -> list[tuple[str, int, float]]:
        """(metric, step, value), with each metric's steps rising."""
        return [
            (key, step, v) for key, values in self.metrics.items() for step, v in enumerate(values) if v is not None
        ]


def metric_key(*parts: str) -> str:
    """MLflow allows few characters in a key. A part that had others gets a hash, so that no two parts merge."""
    safe = (re.sub(r"[^A-Za-z0-9_ -]", "_", part)[:40] for part in parts)
    return "/".join(s if s == part else f"{s}-{digest(part)[:6]}" for s, part in zip(safe, parts, strict=True))


@dataclass(frozen=True)
class Entries:
    """For the sweep whose `record` this is, and whose files are in `folder`."""

    record: dict[str, Any]
    folder: Path

    @property
    def key(self) -> str:
        return str(self.record["key"])

    def sweep(self, results: Mapping[str, Any] | None = None, description: str = "") -> Entry:
        record, written = self.record, self.record["sweep"]
        params = {"seed": written["seed"], "metric": written["metric"]}
        params |= {f"protocol.{key}": value for key, value in record["protocol"].items()}
        tags = {"level": "sweep"} | {f"version.{name}": version for name, version in record["versions"].items()}
        tags |= {metric_key("data_hash", name): data["digest"] for name, data in record["data"].items()}
        files = [self.folder / name for name in ("sweep.yaml", "record.json")]
        if results is None:
            return Entry(self.key, None, written["name"], "RUNNING", tags, params, files=files)
        metrics = {
            metric_key(p, test["condition"], test["test"], test["a"], "beats", test["b"]): [test[p]]
            for test in results["tests"]
            for p in ("p", "p_holm")
        }
        metrics["unconverged_fits"] = [results["unconverged"]]
        tags |= {metric_key("verdict", verdict["condition"]): verdict["sentence"] for verdict in results["verdicts"]}
        files += [self.folder / name for name in ("results.json", "fits.csv", "report.html", "tables")]
        status = "FINISHED" if results["results"] else "FAILED"
        return Entry(self.key, None, written["name"], status, tags | {DESCRIPTION: description}, params, metrics, files)

    def method(self, condition: str, method: str, result: Mapping[str, Any] | None = None) -> Entry:
        """`result` is an entry of the results' `results` or `failures`."""
        key, tags = self._method_key(condition, method), {"level": "method", "condition": condition, "method": method}
        name = f"{condition} / {method}" if len(self.record["data"]) > 1 else method
        if result is None:
            return Entry(key, self.key, name, "RUNNING", tags)
        if "error" in result:
            return Entry(key, self.key, name, "FAILED", tags | {"error": result["error"]})
        tags |= {name: json.dumps(strict(result[name]), ensure_ascii=False) for name in ("params", "final_params")}
        metrics = {"test_fold_loss": result["test_losses"], "test_loss": [result["mean"]], "test_sem": [result["sem"]]}
        return Entry(
            key, self.key, name, "FINISHED", tags | {"error": ""}, {}, metrics, model=self.folder / result["model"]
        )

    def trial(self, condition: str, method: str, trial: Any) -> Entry:
        parent = self._method_key(condition, method)
        tags = {"level": "trial", "condition": condition, "method": method, "state": trial.state}
        tags |= {"outer": trial.outer, "trial": trial.number} | ({"error": trial.error} if trial.error else {})
        metrics = {"fold_loss": [fold.loss for fold in trial.folds]}
        if trial.state == "complete":
            metrics |= {
                "validation_loss": [trial.loss],
                "unconverged_fits": [sum(not f.converged for f in trial.folds)],
            }
        name = f"{method} {'final' if trial.outer < 0 else trial.outer}.{trial.number}"
        status = "FAILED" if trial.state == "failed" else "FINISHED"
        return Entry(f"{parent}.{trial.outer}.{trial.number}", parent, name, status, tags, trial.params, metrics)

    def _method_key(self, condition: str, method: str) -> str:
        return digest([self.key, condition, method])[:16]
