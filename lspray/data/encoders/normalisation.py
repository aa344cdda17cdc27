"""Turn 8-bit pixels into the values that a network was trained on."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np
import transformers
from numpy.typing import NDArray

from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.encoders.network import SAFELY, explained
from lspray.data.encoders.pictures import RULES

Pixels = NDArray[np.uint8]  # (images, height, width, channels)
Values = NDArray[np.float32]  # (images, channels, height, width)

_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
# The caller has chosen the size, so that each patch has a known place in the original.
_GEOMETRY = ("do_resize", "do_center_crop", "do_pad")


@lru_cache(maxsize=1)
def normaliser(checkpoint: Checkpoint, rules: int, is_grey: bool) -> Callable[[Pixels], Values]:
    """The library's own processor for the checkpoint decides. One that names none gets ImageNet's mean and spread."""
    alone = checkpoint.settings("preprocessor_config.json")
    if rules < RULES:
        return partial(_rescaled, alone)
    if checkpoint.is_timm:
        stated = checkpoint.config["pretrained_cfg"]
        return partial(_rescaled, {f"image_{key}": stated[key] for key in ("mean", "std") if key in stated})
    settings = checkpoint.settings("processor_config.json").get("image_processor") or alone
    plain = partial(_rescaled, settings)
    if not settings:
        return plain
    with explained(checkpoint, "has an image processor that cannot be used"):
        try:
            processor = transformers.AutoImageProcessor.from_pretrained(checkpoint.folder, backend="pil", **SAFELY)
        except ImportError:  # some need torchvision, for their resizing
            return plain
        own = partial(_processed, processor)
        probe = np.random.default_rng(0).integers(0, 256, (1, 32, 32, 1 if is_grey else 3), np.uint8)
        # Most only rescale. Doing that here is quicker, and no version of the library then changes a fit's hash.
        return plain if np.allclose(own(probe), plain(probe), atol=1e-4) else own


def _processed(processor: Any, pixels: Pixels) -> Values:
    options: dict[str, Any] = {key: False for key in (*_GEOMETRY, "do_convert_rgb") if getattr(processor, key, False)}
    processed = processor(list(pixels), input_data_format="channels_last", return_tensors="np", **options)
    return np.asarray(processed["pixel_values"], np.float32)


def _rescaled(settings: Mapping[str, Any], pixels: Pixels) -> Values:
    values = pixels.astype(np.float32)
    if settings.get("do_rescale", True):
        values *= float(settings.get("rescale_factor", 1 / 255))
    if settings.get("do_normalize", True):
        stated = (settings.get(key, usual) for key, usual in _IMAGENET.items())
        mean, spread = (np.array(each, np.float32, ndmin=1)[: pixels.shape[3]] for each in stated)
        values = (values - mean) / spread
    return values.transpose(0, 3, 1, 2)
