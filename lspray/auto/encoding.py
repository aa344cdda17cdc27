"""Encode images and text for a sweep with a budget: as finely as half of that budget pays for."""

from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import cpu_count

from lspray.auto.budget import Budget, duration
from lspray.data.dataset import Dataset
from lspray.data.encoders.checkpoint import has_torch
from lspray.data.encoders.language import is_english, is_foreign
from lspray.data.encoders.texts import can_afford_tokens
from lspray.data.encoders.work import encoding_within
from lspray.errors import InputError
from lspray.sweep.config import document
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.options import RunOptions
from lspray.sweep.plan import Loaded, load_once

_SHARE = 0.5


def with_encoder(
    keys: dict[str, Any], seed: int, budget: Budget, options: RunOptions, say: Callable[[str], None], loaded: Loaded
) -> dict[str, Any]:
    """The data keys, with `encoder` written out in full if the data has one. All is then in the cache."""

    def read(keys: dict[str, Any]) -> Dataset:
        sweep = read_sweep(document.read({"name": "auto", "seed": seed, "data": keys, "methods": {"dummy": {}}}))
        return load_once(sweep.conditions[0].data, sweep.heading.seed, loaded)

    before = budget.used
    with options.encoding(), encoding_within(_SHARE * budget.seconds * (options.workers or cpu_count())):
        data = read(keys)
        if "features" not in keys and _holds_words(data):
            try:
                _check_tokens_can_be_encoded(data)
                data = read(keys | {"encoder": {}})
            except InputError as error:
                say(f"Tokens are described by their spelling alone. An encoder usually does far better, but {error}.")
    if not (encoder := data.reading.encoder):
        return keys
    loaded.clear()  # it would be held twice, as the keys change
    size = f" at {encoder.size} pixels" if encoder.size else ""
    say(f"Encoded with {encoder.name}: {encoder.regions or 'tokens'}{size}.")
    if (excess := budget.used - before - _SHARE * budget.seconds) > 0:
        budget.seconds += excess
        say(f"That took over half of the budget, which is extended by {duration(excess)}; it is not needed again.")
    return keys | {"encoder": encoder.written()}


def _holds_words(data: Dataset) -> bool:
    """Tagged text in a language, and not in codes or amino acids."""
    names = data.feature_names or ()
    if data.reading.format not in ("conll", "conllu") or not names:
        return False
    counts = np.bincount(data.rows.indices[:500_000], minlength=len(names))
    words = [
        name[5:] for name, count in zip(names, counts, strict=True) if name.startswith("word=") for _ in range(count)
    ]
    words = [words[i] for i in np.random.default_rng(0).permutation(len(words))]
    return is_english(words) or is_foreign(words)


def _check_tokens_can_be_encoded(data: Dataset) -> None:
    if not has_torch():
        raise InputError("it needs pip install 'lspray[torch]'")
    if not can_afford_tokens(np.diff(data.offsets)):
        raise InputError("it needs a larger budget, or --set 'data.encoder={}'")
