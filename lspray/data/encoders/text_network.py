"""Run a text encoder. A text longer than the model's reach is read in overlapping windows."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from lspray.data.encoder_spec import Pooling
from lspray.data.encoders.checkpoint import Checkpoint
from lspray.data.encoders.network import SAFELY, as_vectors, explained, load_network
from lspray.data.encoders.work import Vectors
from lspray.errors import InputError

_LONGEST = 512  # sub-words in a window, however far the model reaches
_AT_ONCE = 1024  # sub-words in one pass, padding included


@lru_cache(maxsize=1)
def _tokenizer(checkpoint: Checkpoint) -> Any:
    with explained(checkpoint, "has no tokenizer that can be loaded"):
        tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, **SAFELY)
    # Given no files, the library makes up a tokenizer that knows no word.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError(f"the encoder {checkpoint.name} needs a tokenizer.json; write it with save_pretrained")
    return tokenizer


class TextNetwork:
    """A sub-word's vector is its states in `layers`, side by side; layer 0 is the embedding."""

    def __init__(self, checkpoint: Checkpoint, layers: Sequence[int], is_strict: bool) -> None:
        self._checkpoint, self._layers = checkpoint.fetched(), layers
        self._tokenizer = _tokenizer(self._checkpoint)
        self._model = load_network(self._checkpoint, "text_model", is_strict, max(layers))
        probe = self._tokenizer("a")
        own = [i for i, part in enumerate(probe.sequence_ids()) if part is not None]
        self._before, self._after = probe["input_ids"][: own[0]], probe["input_ids"][own[-1] + 1 :]
        # RoBERTa's positions start at 2.
        positions = getattr(self._model.config, "max_position_embeddings", 0) or _LONGEST + 2
        reach = min(_LONGEST, self._tokenizer.model_max_length, positions - 2)
        self._room = reach - len(self._before) - len(self._after)

    def of_words(self, sentences: list[Sequence[str]]) -> list[Vectors]:
        """For each word, the mean over its sub-words. One that the tokenizer drops gets its sentence's mean."""
        # With a space before it, the first word is spelt as it would be anywhere else.
        split, found = self._split(["".join(f" {word}" for word in words) for words in sentences]), []
        with explained(self._checkpoint, "cannot encode text"), torch.inference_mode():
            for words, spans, states in zip(sentences, split["offset_mapping"], self._states(split), strict=True):
                ends = np.cumsum([len(word) + 1 for word in words])
                owners = torch.from_numpy(np.searchsorted(ends, [stop for _, stop in spans]))
                own = states[len(self._before) :][: len(spans)]
                sums = torch.zeros(len(words), states.shape[1]).index_add_(0, owners, own)
                counts = torch.bincount(owners, minlength=len(words))[:, None]
                found.append(as_vectors(torch.where(counts > 0, sums / counts, states.mean(0))))
        return found

    def of_texts(self, texts: list[str], pooling: Pooling) -> list[Vectors]:
        """Return for each text one vector of a fixed length, pooled as the encoder was trained to pool."""
        with explained(self._checkpoint, "cannot encode text"), torch.inference_mode():
            split = self._split(texts)
            if pooling == "mean":
                pooled = [states.mean(0) for states in self._states(split)]
            elif pooling == "max":
                pooled = [states.amax(0) for states in self._states(split)]
            else:  # each window's first or last state sums up that window only
                place = 0 if pooling == "cls" else -1
                pooled = [torch.stack([states[place] for states in own]).mean(0) for own in self._by_window(split)]
            return [as_vectors(torch.nn.functional.normalize(vector[None]) * len(vector) ** 0.5) for vector in pooled]

    def _split(self, texts: list[str]) -> Any:
        """A text that spells "[SEP]" or "</s>" stays text."""
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self._tokenizer(texts, return_offsets_mapping=True, **options)

    def _by_window(self, split: Any) -> list[list[torch.Tensor]]:
        """Return for each text the states of each of its windows, with those of the opening and closing marks."""
        texts = [ids or [self._tokenizer.unk_token_id or 0] for ids in split["input_ids"]]
        cut = [[ids[start : start + self._room] for start, _, _ in windows(len(ids), self._room)] for ids in texts]
        outputs = iter(self._run([[*self._before, *ids, *self._after] for own in cut for ids in own]))
        return [[next(outputs) for _ in own] for own in cut]

    def _states(self, split: Any) -> list[torch.Tensor]:
        """Return for each text the vectors of its sub-words, between those of the opening and closing marks."""
        found = []
        for ids, outputs in zip(split["input_ids"], self._by_window(split), strict=True):
            length, kept = max(len(ids), 1), []
            for (start, first, last), states in zip(windows(length, self._room), outputs, strict=True):
                shift = len(self._before) - start
                low = first + shift if first > 0 else 0
                high = last + shift if last < length else None
                kept.append(states[low:high])
            found.append(torch.cat(kept))
        return found

    def _run(self, inputs: list[list[int]]) -> list[torch.Tensor]:
        waiting = sorted(range(len(inputs)), key=lambda i: -len(inputs[i]))
        outputs: dict[int, torch.Tensor] = {}
        while waiting:
            longest = len(inputs[waiting[0]])
            # Padding is wasted work, so a much shorter input waits for the next pass.
            chosen = [i for i in waiting[: max(1, _AT_ONCE // longest)] if len(inputs[i]) >= 0.85 * longest - 1]
            waiting, device = waiting[len(chosen) :], self._model.device
            ids = [inputs[i] + [self._tokenizer.pad_token_id or 0] * (longest - len(inputs[i])) for i in chosen]
            mask = torch.arange(longest) < torch.tensor([[len(inputs[i])] for i in chosen])
            layers = self._model(
                input_ids=torch.tensor(ids, device=device),
                attention_mask=mask.to(device).long(),
                output_hidden_states=True,
            ).hidden_states
            states = torch.cat([layers[layer] for layer in self._layers], dim=2).cpu()
            outputs |= {i: own[: len(inputs[i])] for i, own in zip(chosen, states, strict=True)}
        return [outputs[i] for i in range(len(inputs))]


def windows(length: int, room: int) -> Iterator[tuple[int, int, int]]:
    """Each window's start, and the stretch that is taken from it: where it has more context than its neighbours."""
    starts = [*range(0, length - room, max(1, room // 2)), max(0, length - room)]
    borders = [0, *((start + following + room) // 2 for start, following in pairwise(starts)), length]
    return zip(starts, borders[:-1], borders[1:], strict=True)
