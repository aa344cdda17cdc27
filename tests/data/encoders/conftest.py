"""Tiny networks with random weights, saved as a user's would be."""

import pytest

from lspray.data.encoders.checkpoint import find_checkpoint, has_torch
from lspray.errors import InputError
from lspray.support.cache import VARIABLE

WORDS = [
    "the",
    "a",
    "cat",
    "dog",
    "sat",
    "ran",
    "on",
    "in",
    "mat",
    "park",
    "good",
    "bad",
    "film",
    "paris",
    "anna",
    "bob",
    "saw",
    "met",
    ".",
    ",",
    "!",
    "un",
    "believ",
    "able",
]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def transformers():
    if not has_torch():
        pytest.skip("needs the extra lspray[torch]")
    import transformers

    return transformers


@pytest.fixture(scope="session")
def build(transformers, tmp_path_factory):
    def build(config, seed=0):
        transformers.set_seed(seed)
        transformers.AutoModel.from_config(config).save_pretrained(folder := tmp_path_factory.mktemp("encoder"))
        return str(folder)

    return build


@pytest.fixture(scope="session")
def vit(transformers, build):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    return build(transformers.ViTConfig(image_size=32, patch_size=8, **sizes))


@pytest.fixture(scope="session")
def bert(transformers, build):
    """It reaches 14 sub-words, and spells "unbelievable" in three."""
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS[:-2], *(f"##{word}" for word in WORDS[-2:])]
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    folder = build(transformers.BertConfig(vocab_size=len(words), max_position_embeddings=18, **sizes))
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    return folder


@pytest.fixture
def pretrained(transformers):
    def pretrained(name):
        try:
            return find_checkpoint(name, None).fetched()
        except InputError as error:
            pytest.skip(str(error))

    return pretrained
