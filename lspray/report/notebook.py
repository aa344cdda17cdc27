"""Results that a notebook shows as tables."""

from typing import Any, cast

from lspray.stats.results import Results


class ShownResults(dict[str, Any]):
    """The content of results.json. It is a dictionary in every other way."""

    def _repr_html_(self) -> str:
        from lspray.report.page import render_brief

        return render_brief(cast(Results, self))


def shown(results: Results) -> Results:
    return cast(Results, ShownResults(results))
