"""The scanned slide that a file of features was made from, if it lies beside them. OpenSlide reads it."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lspray.data import limits
from lspray.data.paths import is_url
from lspray.data.registry import SCAN_SUFFIXES

if TYPE_CHECKING:
    from PIL.Image import Image

ADVICE = "put the scanned slides, or a link to their folder, beside the features, and install lspray[slides]"


@dataclass(frozen=True)
class Scan:
    """Sizes and places are in pixels of the finest level. `origin` is where the scanned region starts in it."""

    path: Path
    size: tuple[int, int]
    origin: tuple[int, int]
    micrometres_per_pixel: float | None

    def thumbnail(self, longest: int) -> "Image | None":
        """Return None if the slide is damaged, or has no level small enough to hold in memory."""
        from openslide import OpenSlide, OpenSlideError

        with suppress(OpenSlideError, OSError), OpenSlide(self.path) as slide:
            width, height = slide.level_dimensions[-1]
            if width * height <= limits.PIXELS:
                return slide.get_thumbnail((longest, longest))
        return None


class Scans:
    """Finds a scan by its features' name: in their folder, in the one above, and in that one's other subfolders."""

    def __init__(self) -> None:
        self._near: dict[Path, dict[str, list[Path]]] = {}

    def path_for(self, features: str) -> Path | None:
        """Return None unless there is exactly one such file."""
        if is_url(features):
            return None
        path = Path(features)
        if path.parent not in self._near:
            self._near[path.parent] = _scans_by_stem(path.parent.parent)
        found = self._near[path.parent].get(path.stem, [])
        return found[0] if len(found) == 1 else None

    def scan_for(self, features: str) -> Scan | None:
        """Return None if there is no such file, if it cannot be read, or if OpenSlide is not installed."""
        path = self.path_for(features)
        if path is None or not find_spec("openslide"):
            return None
        from openslide import OpenSlide, OpenSlideError

        with suppress(OpenSlideError, OSError), OpenSlide(path) as slide:
            stated = slide.properties
            origin = int(stated.get("openslide.bounds-x", 0)), int(stated.get("openslide.bounds-y", 0))
            return Scan(path, slide.dimensions, origin, float(stated.get("openslide.mpp-x", 0)) or None)
        return None


def _scans_by_stem(top: Path) -> dict[str, list[Path]]:
    found = defaultdict(list)
    entries = _entries(top)
    for path in [*entries, *(inner for entry in entries for inner in _entries(entry))]:
        if path.suffix.lower() in (*SCAN_SUFFIXES, ".tif", ".tiff"):
            found[path.stem].append(path)
    return found


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError:  # it is a file, or is not ours to list
        return []
