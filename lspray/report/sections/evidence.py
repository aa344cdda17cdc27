"""The first examples of the held-out evidence page, from the `preview.json` beside it."""

import json
import os
from pathlib import Path
from urllib.parse import quote

from lspray.report.folder import reading
from lspray.report.layout import Included, Section
from lspray.report.view import View
from lspray.support.files import file_name


def section(view: View) -> Section | None:
    path = next((view.folder / "evidence" / file_name(view.condition)).glob("*/preview.json"), None)
    if path is None:
        return None
    page = Path(os.path.relpath(path.with_name("evidence.html"), view.out)).as_posix()
    with reading(path):
        preview = {"page": page, "address": quote(page)} | json.loads(path.read_bytes())
    return Section("Where the evidence is", [Included("evidence_preview.html", preview)])
