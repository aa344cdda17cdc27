"""Keep together the examples that a file which is no table shows to be of one person, query or document."""

from typing import Any

from numpy.typing import NDArray

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request


def group_by_default(examples: RawData, values: NDArray[Any], name: str, request: Request) -> None:
    """Group the examples by `values`, which the file calls `name`, unless the user said how or they never repeat."""
    if not request.labelled or request.spec.group is not None or examples.groups is not None:
        return
    count = len(set(values.tolist()))
    if request.is_later_file:  # one of its examples may belong with a training example
        examples.groups = values
    elif 1 < count < len(examples):
        examples.groups = values
        message = (
            f"{examples.source}: the examples with the same '{name}' stay on one side of every split, in {count:,} "
            "groups. To split them freely, set 'group: false'."
        )
        request.findings.append(Finding(FindingKind.REPEATED_SUBJECT, Action.GROUPED, message, (name,), key="group"))
