"""An example's boxes as GeoJSON tiles, with the scores and shares as their measurements in QuPath."""

import json
from pathlib import Path

import numpy as np

from lspray.data.locations import BOX
from lspray.pipeline.explanation import Columns, Explanation
from lspray.support.files import write_whole

_TILE = (
    '{"type":"Feature","geometry":{"type":"Polygon","coordinates":[[' + ",".join(["[%.8g,%.8g]"] * 5) + "]]},"
    '"properties":{"objectType":"tile","measurements":{MEASUREMENTS}}}'
)


def write_geojson(path: Path, part: Explanation, i: int, origin: tuple[int, int] = (0, 0)) -> None:
    """Write the tiles of example i, in pixels from `origin`.

    QuPath crops a slide to the region that was scanned, and counts from that region's top left corner.
    """
    measured: Columns = {}
    for code in part.evidence.classes:
        ending = f": {part.classes[code]}" if part.classes else ""
        measured |= {f"score{ending}": part.scores(i, code), f"share{ending}": part.shares(i, code)}
    boxes = np.column_stack([part.places(i)[name] for name in BOX]) - np.tile(origin, 2).astype(np.float32)
    values = np.column_stack([boxes, *measured.values()]).tolist()
    # A pattern is many times faster than json.dumps on a slide's thousands of tiles.
    pairs = (f"{json.dumps(name).replace('%', '%%')}:%.6g" for name in measured)
    pattern = _TILE.replace("MEASUREMENTS", ",".join(pairs))
    tiles = (pattern % (x0, y0, x1, y0, x1, y1, x0, y1, x0, y0, *rest) for x0, y0, x1, y1, *rest in values)
    write_whole(path, '{"type":"FeatureCollection","features":[\n' + ",\n".join(tiles) + "\n]}\n")
