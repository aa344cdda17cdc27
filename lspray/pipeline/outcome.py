"""What a fit leaves behind."""

from typing import NamedTuple


class Outcome(NamedTuple):
    """`payload` is the held-out predictions, or the model if nothing was held out.

    A `transient` error is the machine's and not the fit's, such as a lack of memory: the next run tries again.
    """

    objective: float | None = None
    converged: bool = False
    passes: int = 0
    payload: bytes = b""
    error: str | None = None
    seconds: float = 0.0
    node: str = ""
    transient: bool = False
