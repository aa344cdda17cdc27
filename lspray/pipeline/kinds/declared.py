"""Parameters that an estimator of ours declares as the fields of a dataclass."""

from dataclasses import Field
from numbers import Real
from typing import Any

from lspray.errors import BadKey
from lspray.models.setting import rounded
from lspray.pipeline.parameters import Parameter
from lspray.pipeline.recipe import TEMPERATURES


def parameter_of(field: Field[Any]) -> Parameter:
    """Return the parameter that the field's annotation and default describe."""
    if field.type is float:
        return Parameter(field.default, "real")
    if field.type is int:
        return Parameter(field.default, "whole")
    return Parameter(field.default, "plain")


def canonical_real(name: str, value: object) -> float:
    """Return one float for all the ways to write a value, such as 10 and 10.0. `Setting` rounds the temperatures."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise BadKey(name, f"{name} must be a number; got {value!r}")
    return float(value) if name in TEMPERATURES else rounded(float(value))


def check_arguments(constructor: Any, arguments: dict[str, Any]) -> None:
    """Raise what the estimator would. Class weights are still in the sweep's own form, in which they were checked."""
    if "class_weight" in arguments:
        arguments = arguments | {"class_weight": None}
    constructor(**arguments).check_arguments()
