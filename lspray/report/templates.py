"""The page templates of dashboards/, which escape all that is put into them."""

from functools import cache
from typing import Any

from lspray.report.wording import printable
from lspray.support.resources import resource


def filled(template: str, **values: Any) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    made = Environment(
        loader=FileSystemLoader(resource("dashboards")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    made.filters["class_name"] = lambda value: type(value).__name__
    return made
