"""Turn images with a label on every pixel into 4-connected graphs with node and edge features."""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.dataset import Index
from lspray.data.features.noise import add_noise
from lspray.data.raw import RawData, Request, running_total
from lspray.errors import InputError

Floats = NDArray[np.float32]

_FEW_COLOURS, _MOST_COLOURS = 32, 256


def add_grid_features(examples: RawData, request: Request, rng: np.random.Generator) -> None:
    """A node sees the pixels around it, zero beyond the border. Edges run right, then down."""
    assert examples.shapes is not None
    spec = request.spec
    pixels, channels = _pixels(examples, request)
    add_noise(pixels, spec.noise, rng)
    side = spec.neighbourhood or 3
    kind = spec.edge_features or "ends"
    limits.check_dense(
        len(pixels), side * side * len(channels) * (9 if kind == "neighbourhoods" else 1), examples.source
    )
    nodes, edges, features = [], [], []
    for (start, end), (height, width) in zip(pairwise(examples.offsets), examples.shapes, strict=True):
        own = pixels[start:end]
        nodes.append(_neighbourhoods(own.reshape(height, width, -1), side))
        right, down = _edges(height, width)
        edges.append(np.concatenate([right, down]))
        features.append(
            _by_direction({"direction": own[:, :0], "ends": own, "neighbourhoods": nodes[-1]}[kind], right, down)
        )
    reach = range(-(side // 2), side // 2 + 1)
    examples.feature_names = tuple(f"[{dy},{dx}] {channel}" for dy in reach for dx in reach for channel in channels)
    examples.rows, examples.content = np.concatenate(nodes), "numbers"
    examples.edges, examples.edge_features = np.concatenate(edges), np.concatenate(features)
    examples.edge_offsets = running_total([len(part) for part in edges])


def _pixels(examples: RawData, request: Request) -> tuple[Floats, list[str]]:
    """Each pixel as an indicator of its colour, or as its own values, and the names of those channels."""
    spec, values = request.spec, examples.rows
    trained = [name.removeprefix("[0,0] ") for name in request.feature_names or () if name.startswith("[0,0] ")]
    chosen = spec.chosen_features(("palette", "values"))
    if len(chosen) > 1:
        raise InputError("a grid's features are either 'palette' or 'values'")
    if trained:
        chosen = ("palette",) if trained[0].startswith("colour ") else ("values",)
    colours, index = np.unique(values, axis=0, return_inverse=True)
    few = len(colours) <= _FEW_COLOURS and np.all(colours == np.round(colours))
    if chosen == ("values",) or not (chosen or few):
        return values, [f"channel {c}" for c in range(values.shape[1])]
    if spec.noise:
        raise InputError(f"{examples.source}: noise cannot be added to a palette of colours; set 'features: values'")
    limits.check(len(colours), _MOST_COLOURS, "colours for a palette", examples.source)
    names = ["colour " + ",".join(f"{value + 0:.9g}" for value in colour) for colour in colours]
    if trained and not set(names) <= set(trained):
        raise InputError(f"{examples.source} has {min(set(names) - set(trained))}, which the model was not trained on")
    palette = trained or names
    limits.check_dense(len(values), len(palette), examples.source)
    return np.equal.outer(names, palette).astype(np.float32)[index.ravel()], palette


def _neighbourhoods(image: Floats, side: int) -> Floats:
    padded = np.pad(image, [(side // 2,) * 2, (side // 2,) * 2, (0, 0)])
    windows = sliding_window_view(padded, (side, side), axis=(0, 1))
    return windows.transpose(0, 1, 3, 4, 2).reshape(image.shape[0] * image.shape[1], -1)


def _edges(height: int, width: int) -> tuple[Index, Index]:
    node = np.arange(height * width).reshape(height, width)
    right = np.column_stack([node[:, :-1].ravel(), node[:, 1:].ravel()])
    return right, np.column_stack([node[:-1].ravel(), node[1:].ravel()])


def _by_direction(seen: Floats, right: Index, down: Index) -> Floats:
    """A block of columns per direction: a constant, then what is `seen` at the edge's first and second end."""
    size = 1 + 2 * seen.shape[1]
    features = np.zeros((len(right) + len(down), 2, size), np.float32)
    for block, edges in ((features[: len(right), 0], right), (features[len(right) :, 1], down)):
        block[:] = np.hstack([np.ones((len(edges), 1)), seen[edges[:, 0]], seen[edges[:, 1]]])
    return features.reshape(-1, 2 * size)
