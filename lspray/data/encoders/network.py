"""Load a pretrained network: from safetensors only, and with no code but that of the transformers library."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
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
# The weights of the usual heads, which checkpoints often hold without declaring them, and of what training alone uses.
_HEAD = re.compile(
    r"^(cls|lm_head|classifier|pooler|head|head_dist|fc|qa_outputs|(lm|mask)_predictions)\."
    r"|(mask_token|position_ids|masked_bias|attn\.bias|num_batches_tracked)$"
)
_HALF_MAX = float(np.finfo(np.float16).max)


@lru_cache(maxsize=1)
def load_network(checkpoint: Checkpoint, tower: str, is_strict: bool, layers: int | None = None) -> Any:
    """Return the network or, of one for both images and text such as CLIP, its part named `tower`.

    `layers` says how many of its layers are needed. If `is_strict`, every weight must have a use.
    """
    config = checkpoint.config
    if config.get("model_type") not in transformers.CONFIG_MAPPING:
        checkpoint.refuse_own_code()
    if not str(config.get("transformers_weights", ".safetensors")).endswith(".safetensors"):
        raise InputError(f"the encoder {checkpoint.name} names weights that are not in the safetensors format")
    changes: dict[str, Any] = {}
    if layers and config.get("model_type") in _ENDS_ANYWHERE:
        changes["num_hidden_layers"] = layers
    if checkpoint.is_timm:
        changes["model_args"] = _timm_arguments(checkpoint)
    with explained(checkpoint, "cannot be loaded"):
        model, report = transformers.AutoModel.from_pretrained(
            checkpoint.folder, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **changes, **SAFELY
        )
    # The library fills in missing weights at random. A pooler and a mask token are never used here.
    if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key and "mask_token" not in key):
        raise InputError(f"the encoder {checkpoint.name} lacks the weights {listed(missing, 3)}")
    if is_strict:
        left_out = (
            range(changes["num_hidden_layers"], config.get("num_hidden_layers", 12))
            if "num_hidden_layers" in changes
            else ()
        )
        _check_all_used(checkpoint, model, report["unexpected_keys"], left_out)
    if tower == "text_model" and model.config.is_encoder_decoder:
        model = model.get_encoder()
    return getattr(model, tower, model).eval().to("cuda" if torch.cuda.is_available() else "cpu")


def whole_config(checkpoint: Checkpoint) -> dict[str, Any]:
    """Return its config.json with the library's defaults for all that it leaves out."""
    if checkpoint.config.get("model_type") not in transformers.CONFIG_MAPPING:
        return checkpoint.config
    with explained(checkpoint, "cannot be loaded"):
        return dict(transformers.AutoConfig.from_pretrained(checkpoint.folder, **SAFELY).to_dict())


def _timm_arguments(checkpoint: Checkpoint) -> dict[str, Any]:
    """timm builds its transformers for one size of image, unless it is told otherwise."""
    if not find_spec("timm"):
        raise InputError(f"the encoder {checkpoint.name} is a timm model; install that with: pip install timm")
    arguments, family = dict(checkpoint.config.get("model_args") or {}), checkpoint.config.get("architecture", "")
    arguments.pop("num_classes", None)  # the library builds it without its head
    if family.startswith(("vit_", "deit", "eva")):
        arguments["dynamic_img_size"] = True
    elif family.startswith("swin"):
        arguments["strict_img_size"] = False
    return arguments


def _check_all_used(checkpoint: Checkpoint, model: Any, unexpected: Iterable[str], left_out: Iterable[int]) -> None:
    """Only the head for some task may go unused, and the layers that were `left_out` on purpose."""
    spare = tuple(f"encoder.layer.{layer}." for layer in left_out)
    names = (key.removeprefix(f"{model.base_model_prefix}.") for key in unexpected)
    unused = [name for name in names if not (name.startswith(spare) or _HEAD.search(name))]
    for architecture in checkpoint.config.get("architectures") or () if unused else ():
        if (declared := getattr(transformers, architecture, None)) is not None:
            with explained(checkpoint, "cannot be loaded"), torch.device("meta"):
                heads = {name for name, _ in declared(model.config).named_children()} - {model.base_model_prefix}
            heads -= {name for name, _ in model.named_children()}
            unused = [name for name in unused if name.partition(".")[0] not in heads]
    if unused:
        raise InputError(
            f"the encoder {checkpoint.name} has weights that a {type(model).__name__} would not use, so that is not "
            f"the network that they were trained in: {listed(sorted(unused), 3)}"
        )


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
