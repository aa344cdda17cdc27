"""Text as examples: a vector for each token of a sentence, or for each sentence of a document."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np

from lspray.data import limits, locations
from lspray.data.dataset import Index
from lspray.data.encoder_spec import Encoder, Pooling, encoder_for
from lspray.data.encoders.checkpoint import Checkpoint, checkpoint_for
from lspray.data.encoders.language import is_foreign
from lspray.data.encoders.pooling import as_trained
from lspray.data.encoders.sentences import sentence_spans
from lspray.data.encoders.work import Item, Job, Vectors, encoded, is_affordable, stacked
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.files import File, guessed_code_page
from lspray.data.readers.formats import read_listed_table
from lspray.data.readers.listing import Listing
from lspray.data.tables.roles import Role
from lspray.errors import InputError, listed

# The depths of the layers that make a token's vector; the very last serves pretraining. The second set halves the cost.
_TOKEN_DEPTHS = (1 / 3, 1 / 2, 2 / 3, 5 / 6), (1 / 3, 1 / 2)
_COMFORTABLE = 150_000  # tokens, past which the second is taken
_SUB_WORDS = 1.5  # to a token, roughly
_LONGEST_WORD = 100  # characters that are read of a token, such as an address
_BETWEEN = "\n\n"  # the texts of one bag


@dataclass(frozen=True)
class TextJob(Job):
    """It gives a vector for each text or, with no `pooling`, for each word."""

    layers: tuple[int, ...]
    pooling: Pooling | None

    def identity(self) -> list[object]:
        return ["text", self.layers, self.pooling]

    def __call__(self, payloads: list[Any]) -> list[Vectors]:
        from lspray.data.encoders.text_network import TextNetwork

        network = TextNetwork(self.checkpoint, self.layers, self.is_strict)
        return network.of_texts(payloads, self.pooling) if self.pooling else network.of_words(payloads)


def read_text_column(source: Any, request: Request) -> RawData:
    """From a `File` or a DataFrame. A row is a document or, with `structure: tagged`, a token of its bag."""
    if request.labelled:
        request.spec.check_keys("text", f"{source.name}: " if isinstance(source, File) else "")
    if request.spec.structure == "sequences":
        request.spec.refuse({"structure"}, "documents, whose sentences are a bag")
    examples, cells = read_listed_table(source, request, Role.TEXT)
    texts = cells[examples.rows[:, 0]].tolist()
    if examples.structure == "tagged":
        return with_token_vectors(examples, texts, request)
    return with_sentence_vectors(examples, texts, request)


def read_text_files(listing: Listing, request: Request) -> RawData:
    texts, guessed = {}, defaultdict(list)
    for i, found in listing.found():
        file = File(found.location, request.spec.encoding)
        try:
            texts[i] = "".join(file.lines()) if found.size else ""
        except InputError as error:
            listing.reject(i, "cannot be read", str(error).removeprefix(found.name).strip())
            continue
        if not texts[i].strip():
            listing.reject(i, "empty")
        elif file.has_guessed_code_page:
            guessed[file.encoding].append(listing.names[i])
    for encoding, names in guessed.items():
        request.findings.append(guessed_code_page(f"The text of {listed(names, 3)}", encoding))
    examples, order = listing.sound()
    if len(order) == len(examples):
        located = dict(listing.found())
        examples.files = objects(located[i].location for i in order)
    return with_sentence_vectors(examples, [texts[i] for i in order], request)


def with_token_vectors(examples: RawData, tokens: Sequence[str], request: Request) -> RawData:
    """`tokens` has an entry for each row of the examples, which are sentences."""
    encoder, job = _job("tokens", request, tokens, np.diff(examples.offsets))
    limits.check_dense(len(tokens), len(job.layers) * _width(job.checkpoint), f"{examples.source}, once encoded,")
    sentences = [
        [normalize("NFC", token[:_LONGEST_WORD]) for token in tokens[a:b]] for a, b in pairwise(examples.offsets)
    ]
    items = [Item(words, len(words), len(words), partial(list, words)) for words in sentences]
    examples.rows = stacked(
        encoded(job, items, "sentences", examples.source, request.findings), len(tokens), examples.source
    )
    examples.reading = replace(examples.reading, encoder=encoder)
    return examples


def can_afford_tokens(lengths: Index) -> bool:
    """Whether the default encoders, of 12 layers of 768, can be run at all on sentences of these lengths."""
    return is_affordable(_SUB_WORDS * lengths, round(12 * _TOKEN_DEPTHS[-1][-1]), 768)


def with_sentence_vectors(examples: RawData, texts: Sequence[str], request: Request) -> RawData:
    """`texts` has an entry for each row of the examples. An example's rows are the paragraphs of one document."""
    encoder, job = _job("documents", request, texts)
    regions = encoder.regions or ("whole" if examples.structure == "multilabel" else "sentences")
    if examples.structure == "multilabel" and regions != "whole":
        raise InputError(f"{examples.source}: with several labels a text is one vector; set encoder.regions: whole")
    documents = [_BETWEEN.join(texts[a:b]) for a, b in pairwise(examples.offsets)]
    spans = [_spans(text, regions) for text in documents]
    sentences = [text[start:stop] for text, own in zip(documents, spans, strict=True) for start, stop in own]
    limits.check_dense(len(sentences), len(job.layers) * _width(job.checkpoint), f"{examples.source}, once encoded,")
    words = ((encoder.prefix or "") + normalize("NFC", " ".join(sentence.split())) for sentence in sentences)
    items = [Item(text, 1, 2 + len(text) // 5, partial(str, text)) for text in words]
    vectors = encoded(job, items, "sentences" if regions == "sentences" else "texts", examples.source, request.findings)
    examples.rows, examples.offsets = (
        stacked(vectors, len(items), examples.source),
        running_total(list(map(len, spans))),
    )
    starts, stops = np.concatenate(spans).T
    examples.locations = locations.sentences(starts, stops, sentences)
    examples.reading = replace(examples.reading, encoder=encoder.model_copy(update={"regions": regions}))
    return examples


def _spans(text: str, regions: str) -> list[tuple[int, int]]:
    """Return where each of a document's candidates starts and stops. One with no words is a single candidate."""
    spans = sentence_spans(text) if regions == "sentences" else []
    return spans or [(0, len(text))]


def _job(inputs: str, request: Request, texts: Sequence[str], lengths: Index | None = None) -> tuple[Encoder, TextJob]:
    """Return the encoder with all its keys settled, and its job. For tokens, `lengths` are those of their sentences."""
    encoder = encoder_for(inputs, request.spec.encoder, request.reading.encoder, not is_foreign(texts))
    checkpoint = checkpoint_for(encoder, request)
    config = checkpoint.config.get("text_config") or checkpoint.config
    depth = _first(config, "num_hidden_layers", "n_layers", "n_layer", "encoder_layers", "num_layers")
    if not depth or "vocab_size" not in config:
        raise InputError(f"the data is text, and {checkpoint.name} ({config.get('model_type')}) does not read text")
    if inputs == "documents" and not request.reading.encoder:
        encoder = as_trained(encoder, checkpoint, request.findings)
    usual = [depth]
    if lengths is not None:
        full, half = (sorted({max(1, round(share * depth)) for share in shares}) for shares in _TOKEN_DEPTHS)
        fits = len(texts) <= _COMFORTABLE and is_affordable(_SUB_WORDS * lengths, full[-1], _width(checkpoint))
        usual = full if fits else half
    for layer in encoder.layers or ():
        if not -depth - 1 <= layer <= depth:
            raise InputError(f"encoder.layers has {layer}, but those of {checkpoint.name} run from 0 to {depth}")
    layers = tuple(layer % (depth + 1) for layer in encoder.layers or usual)
    encoder = encoder.model_copy(update={"name": checkpoint.name, "revision": checkpoint.revision, "layers": layers})
    pooling = None if inputs == "tokens" else encoder.pooling or "mean"
    return encoder, TextJob(checkpoint, not request.reading.encoder, layers, pooling)


def _width(checkpoint: Checkpoint) -> int:
    return _first(checkpoint.config.get("text_config") or checkpoint.config, "hidden_size", "dim", "n_embd", "d_model")


def _first(config: dict[str, Any], *keys: str) -> int:
    """Families of models name the same setting differently."""
    return next((config[key] for key in keys if key in config), 0)
