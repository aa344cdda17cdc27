"""Run a vision transformer or a convolutional network on images."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image

from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.encoders.network import as_vectors, explained, load_network
from lspray.data.encoders.normalisation import normaliser
from lspray.data.encoders.pictures import Rendering, open_picture
from lspray.data.encoders.work import Vectors

_CROPS_AT_ONCE = 16


class ImageNetwork:
    """Each image is run by itself, so that its vectors do not depend on the others of its batch."""

    def __init__(self, checkpoint: Checkpoint, rendering: Rendering, is_strict: bool) -> None:
        self._checkpoint, self._rendering = checkpoint.fetched(), rendering
        self._model = load_network(self._checkpoint, "vision_model", is_strict)
        self._is_grey = getattr(self._model.config, "num_channels", 3) == 1
        self._normalise = normaliser(self._checkpoint, rendering.rules, self._is_grey)
        self._takes = inspect.signature(self._model.forward).parameters

    def of_patches(self, content: bytes, grid: tuple[int, int], stride: int) -> Vectors:
        """The whole image's vector, then those of the `grid` of columns and rows, row by row."""
        size = grid[0] * stride, grid[1] * stride
        picture = open_picture(content, self._rendering, max(size)).resize(size, Image.Resampling.BICUBIC)
        with explained(self._checkpoint, f"cannot encode an image of {size[0]}×{size[1]}"), torch.inference_mode():
            whole, patches = self._run([picture], grid)
            return as_vectors(torch.cat([whole, patches[0]]))

    def of_crops(self, content: bytes, boxes: Sequence[Sequence[int]], side: int, stride: int) -> Vectors:
        """A vector for each box, which is stretched to a square of `side` patches."""
        picture, size, parts = open_picture(content, self._rendering), (side * stride,) * 2, []
        for start in range(0, len(boxes), _CROPS_AT_ONCE):
            chosen = boxes[start : start + _CROPS_AT_ONCE]
            crops = [picture.crop((x0, y0, x1, y1)).resize(size, Image.Resampling.BICUBIC) for x0, y0, x1, y1 in chosen]
            with explained(self._checkpoint, f"cannot encode an image of {size[0]}×{size[1]}"), torch.inference_mode():
                parts.append(as_vectors(self._run(crops, (side, side))[0]))
        return np.concatenate(parts)

    def _run(self, pictures: list[Image.Image], grid: tuple[int, int]) -> tuple[torch.Tensor, torch.Tensor]:
        """Return (images, D), which is the class token or else the mean, and (images, patches, D)."""
        count = grid[0] * grid[1]
        options: dict[str, Any] = {}
        if "interpolate_pos_encoding" in self._takes:
            options["interpolate_pos_encoding"] = True
        if "noise" in self._takes:  # a masked autoencoder would drop some patches and shuffle the rest
            self._model.config.mask_ratio = 0.0
            options["noise"] = torch.arange(count, device=self._model.device).expand(len(pictures), -1)
        states = self._model(pixel_values=self._pixels(pictures), **options).last_hidden_state
        if states.ndim == 4:
            if self._checkpoint.is_timm and getattr(self._model.timm_model, "output_fmt", None) == "NHWC":
                states = states.permute(0, 3, 1, 2)
            states = torch.nn.functional.adaptive_avg_pool2d(states, grid[::-1]).flatten(2).transpose(1, 2)
        if not count <= states.shape[1] <= count + 16:  # class, distillation and register tokens come first
            raise ValueError(f"it gives {states.shape[1]} vectors for {count} patches")
        return states[:, 0] if states.shape[1] > count else states.mean(1), states[:, -count:]

    def _pixels(self, pictures: list[Image.Image]) -> torch.Tensor:
        pixels = np.stack(
            [np.atleast_3d(np.asarray(each.convert("L") if self._is_grey else each)) for each in pictures]
        )
        return torch.from_numpy(self._normalise(pixels)).contiguous().to(self._model.device)
