"""The time budget of a command."""

import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lspray.auto.budget import Budget


def started_budget(text: str) -> "Budget":
    """Return the budget that `text` states, counted from the start of this process."""
    import psutil

    from lspray.auto.budget import Budget, seconds_of

    age = time.time() - psutil.Process().create_time()
    return Budget(seconds_of(text), spent=min(max(age, 0), 5))
