"""The records in which a kind of model declares its parameters, its methods and its default space."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple


class Parameter(NamedTuple):
    """A `real` or `whole` number may be searched over a range, and a `plain` value over a list.

    A `mapping` is plain, or else keys and values that are held fixed. A `fixed` one is never searched.
    Under `names` a list of texts is one value; under `any`, a list within the list is.
    """

    default: Any = None
    type: Literal["real", "whole", "plain", "mapping", "fixed", "names", "any"] = "plain"
    choices: tuple[Any, ...] = ()
    optional: bool = False  # a number that may be null
    ordered: bool = True  # a sampler takes neighbours in a list of these numbers to be alike
    needs: tuple[str, Any] | None = None  # it has an effect only where that parameter has that value

    @property
    def is_number(self) -> bool:
        return self.type in ("real", "whole")


class NamedMethod(NamedTuple):
    """What a name under `methods` holds fixed, the parameters that it alone has, and its own defaults."""

    fixed: Mapping[str, Any] = {}
    parameters: Mapping[str, Parameter] = {}
    defaults: Mapping[str, Any] = {}


class DefaultSpace(NamedTuple):
    """Lists and ranges as a sweep file writes them, and the settings to try first: sound and cheap ones ahead."""

    axes: Mapping[str, Any] = {}
    portfolio: Sequence[Mapping[str, Any]] = ()
