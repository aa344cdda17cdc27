"""From data and a budget to an ordinary sweep, and its results. This package is also the function `lspray.auto`."""

import sys
from types import ModuleType
from typing import Any


class _Callable(ModuleType):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """See `lspray.auto.run.auto`."""
        from lspray.auto.run import auto

        return auto(*arguments, **options)


sys.modules[__name__].__class__ = _Callable
