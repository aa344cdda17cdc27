"""How a sentence encoder was trained to be used, as the files of the sentence-transformers library state it."""

import json
import re

from lspray.data.encoder_spec import DEFAULT_NAMES, MULTILINGUAL_NAMES, Encoder, Pooling
from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.findings import Action, Finding, FindingKind
from lspray.errors import InputError, listed

_MODULES, _PROMPTS = "modules.json", "config_sentence_transformers.json"
# The library has written both `pooling_mode: cls` and `pooling_mode_cls_token: true`.
_POOLINGS: dict[str, Pooling] = {"mean": "mean", "cls": "cls", "max": "max", "lasttoken": "last"}
_E5 = re.compile(r"intfloat/(multilingual-)?e5-(small|base|large)(-v2)?")  # only their model cards state the prefix


def as_trained(encoder: Encoder, checkpoint: Checkpoint, findings: list[Finding]) -> Encoder:
    """Return the encoder with the `pooling` and `prefix` that its checkpoint states, unless the user gave others."""
    if checkpoint.name in (DEFAULT_NAMES["documents"], MULTILINGUAL_NAMES["documents"]):
        return encoder  # they take the mean, with no prefix
    is_known = checkpoint.with_settings(_MODULES, _PROMPTS)
    prefix = _stated_prefix(checkpoint) if encoder.prefix is None else encoder.prefix
    pooling = encoder.pooling or _stated_pooling(checkpoint, bool(prefix))
    if not (is_known or pooling) and checkpoint.settings("sentence_bert_config.json"):
        message = (
            f"The hub cannot be reached to learn how {checkpoint.name} pools its tokens, so their mean is taken. "
            "If its model card says otherwise, set 'encoder.pooling'."
        )
        findings.append(Finding(FindingKind.ENCODER_SETTINGS, Action.READ_AS, message, key="encoder.pooling"))
    return encoder.model_copy(update={"pooling": pooling, "prefix": prefix})


def _stated_prefix(checkpoint: Checkpoint) -> str | None:
    stated = checkpoint.settings(_PROMPTS)
    prompts = {name.lower(): prompt for name, prompt in (stated.get("prompts") or {}).items()}
    for name in (str(stated.get("default_prompt_name")).lower(), "classification", "document", "passage"):
        if prompts.get(name):
            return str(prompts[name])
    return "query: " if _E5.fullmatch(checkpoint.name) else None


def _stated_pooling(checkpoint: Checkpoint, has_prefix: bool) -> Pooling | None:
    folders = _module_folders(checkpoint)
    beyond = sorted(folders.keys() - {"Transformer", "Pooling", "Normalize"})
    path = f"{folders.get('Pooling', '1_Pooling')}/config.json"
    if "Pooling" in folders:
        checkpoint.with_settings(path)
    stated = checkpoint.settings(path)
    modes = stated.get("pooling_mode") or [
        re.sub(r"^pooling_mode_|_tokens?$", "", key)
        for key in stated
        if key.startswith("pooling_mode_") and stated[key]
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if len(modes) > 1 or (modes and modes[0] not in _POOLINGS):
        beyond.append(f"pooling by {listed(modes)}")
    elif has_prefix and modes == ["mean"] and stated.get("include_prompt") is False:
        beyond.append("a mean that leaves the prefix out")
    if beyond:
        raise InputError(
            f"the encoder {checkpoint.name} ends in steps that lspray does not run: {listed(beyond)}. Choose another, "
            "or set 'encoder.pooling' to mean, cls, last or max, to use its transformer alone"
        )
    return _POOLINGS[modes[0]] if modes else None


def _module_folders(checkpoint: Checkpoint) -> dict[str, str]:
    """Return the folder of each step, under the name of its class."""
    try:
        modules = json.loads((checkpoint.folder / _MODULES).read_bytes())
        return {module["type"].rpartition(".")[2]: module["path"] for module in modules}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"the encoder {checkpoint.name} has a damaged {_MODULES}: {error}") from None
