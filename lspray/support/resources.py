"""Where `jobs/` and `dashboards/` are: inside the package when installed, beside it in a checkout."""

from pathlib import Path


def resource(*parts: str) -> Path:
    package = Path(__file__).parents[1]
    installed = package / "_resources"
    return (installed if installed.is_dir() else package.parent).joinpath(*parts)
