"""What `model.json` holds, and the checks that it must pass before a model is built from it."""

import json
import math
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, model_validator

from lspray.metrics.threshold import Threshold
from lspray.support.files import digest, strict


class Description(BaseModel):
    """`files` has the SHA-256 of each other file of the model, and `checksum` is of the rest of this record.

    They find damage and edits. They are no signature: whoever can write the folder can compute them again.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    format: int
    lspray: str
    files: dict[str, str | None]
    checksum: str | None = None
    classes: list[Any]
    costs: list[list[float]] | None = None
    threshold: Threshold | None = None

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        size = len(self.classes)
        if self.costs is not None and [len(row) for row in self.costs] != [size] * size:
            raise ValueError("costs must have a row and a column for each class")
        return self


class CalibrationDescription(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    slope: PositiveFloat
    bias: list[float]


class PipelineDescription(Description):
    view: dict[str, Any]
    arguments: dict[str, Any]
    n_features: PositiveInt
    feature_names: list[str] | None
    layout: dict[str, Any]
    reading: dict[str, Any]
    calibration: CalibrationDescription | None = None

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.feature_names is not None and len(self.feature_names) != self.n_features:
            raise ValueError("feature_names must name each of the n_features")
        if self.calibration is not None and len(self.calibration.bias) != len(self.classes):
            raise ValueError("the calibration must have a bias for each class")
        if self.costs is not None and self.calibration is None:
            raise ValueError("costs need a calibration")
        return self


class EnsembleDescription(Description):
    weights: list[PositiveFloat]
    locator: int

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        if not math.isclose(sum(self.weights), 1, abs_tol=1e-6):
            raise ValueError("the weights must add up to 1")
        if self.locator not in range(len(self.weights)):
            raise ValueError("the locator must be one of the members")
        return self


def checksum_of(written: dict[str, Any]) -> str:
    """Return the checksum of a description. It is the same before and after a trip through JSON."""
    content = {key: value for key, value in written.items() if key != "checksum"}
    return digest(json.loads(json.dumps(strict(content))))
