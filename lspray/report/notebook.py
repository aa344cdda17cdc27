"""Results that a notebook shows as tables."""

from typing import Any, cast

from lspray.report.advice import warnings
from lspray.report.summary import parts
from lspray.report.templates import filled
from lspray.stats.results import Results


class ShownResults(dict[str, Any]):
    """The content of results.json. It is a dictionary in every other way."""

    def _repr_html_(self) -> str:
        results = cast(Results, self)
        return filled(
            "report_brief.html",
            name=results["name"],
            findings=results["findings"],
            parts=parts(results),
            warnings=warnings(results),
        )


def shown(results: Results) -> Results:
    return cast(Results, ShownResults(results))
