"""An example's boxes as GeoJSON tiles, with the scores and shares as their measurements in QuPath."""

import json
from pathlib import Path

import numpy as np

from lspray.data.locations import BOX
from lspray.pipeline.explanation import Explanation
from lspray.support.files import write_whole


def write_geojson(path: Path, part: Explanation, i: int) -> None:
    """Coordinates are pixels from the top left corner, as QuPath has them."""
    measured = {}
    for code in part.evidence.classes:
        ending = f": {part.classes[code]}" if part.classes else ""
        measured |= {f"score{ending}": part.scores(i, code), f"share{ending}": part.shares(i, code)}
    boxes = np.column_stack([part.places(i)[name] for name in BOX]).astype(float).round(2).tolist()
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]]},
            "properties": {
                "objectType": "tile",
                "measurements": {name: float(f"{value:.6g}") for name, value in zip(measured, values, strict=True)},
            },
        }
        for (x0, y0, x1, y1), *values in zip(boxes, *measured.values(), strict=True)
    ]
    write_whole(path, json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":")))
