"""Load a pretrained network: from safetensors only, and with no code but that of the transformers library."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
import torch
import transformers

from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.encoders.work import Vectors
from lspray.errors import InputError, RunError, listed, shortened

SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
# These do nothing after their last layer, so leaving out the later layers changes none of the others' states.
_ENDS_ANYWHERE = ("bert", "roberta", "xlm-roberta", "camembert", "electra", "mpnet")
_HALF_MAX = float(np.finfo(np.float16).max)


@lru_cache(maxsize=1)
def load_network(checkpoint: Checkpoint, tower: str, layers: int | None = None) -> Any:
    """Of a model of both images and text, such as CLIP, only the part named `tower`. `layers` are enough."""
    config = checkpoint.config
    if config.get("auto_map") and config.get("model_type") not in transformers.CONFIG_MAPPING:
        raise InputError(f"the encoder {checkpoint.name} comes with code of its own, which lspray never runs")
    if not str(config.get("transformers_weights", ".safetensors")).endswith(".safetensors"):
        raise InputError(f"the encoder {checkpoint.name} names weights that are not in the safetensors format")
    can_end_early = layers and config.get("model_type") in _ENDS_ANYWHERE
    shorter: dict[str, Any] = {"num_hidden_layers": layers} if can_end_early else {}
    with explained(checkpoint, "cannot be loaded"):
        model, report = transformers.AutoModel.from_pretrained(
            checkpoint.folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **shorter, **SAFELY
        )
    # The library fills in missing weights at random. A pooler and a mask token are never used here.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key and "mask_token" not in key):
        raise InputError(f"the encoder {checkpoint.name} lacks the weights {listed(missing, 3)}")
    if tower == "text_model" and model.config.is_encoder_decoder:
        model = model.get_encoder()
    return getattr(model, tower, model).eval().to("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def explained(checkpoint: Checkpoint, fault: str) -> Iterator[None]:
    """With the library's reports and bars silenced."""
    log = transformers.utils.logging
    level, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except (MemoryError, torch.OutOfMemoryError):
        raise RunError(f"the encoder {checkpoint.name} ran out of memory; use a smaller model or size") from None
    except Exception as error:
        cause = shortened(" ".join(str(error).split()), 400)
        raise InputError(f"the encoder {checkpoint.name} {fault}: {type(error).__name__}: {cause}") from None
    finally:
        log.set_verbosity(level)
        if had_bars:
            log.enable_progress_bar()


def as_vectors(values: torch.Tensor) -> Vectors:
    """Half precision halves the cache. Fresh vectors are rounded too, so a result does not depend on what it holds."""
    if not values.isfinite().all():
        raise ValueError("its output is not finite")
    return values.clamp(-_HALF_MAX, _HALF_MAX).half().cpu().numpy()
