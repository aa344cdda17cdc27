import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lspray import load_model
from lspray.data import DataSpec, encoder_spec, load
from lspray.data.encoders.language import is_foreign
from lspray.data.encoders.sentences import sentence_spans
from lspray.errors import InputError
from tests.sweep.small import search

QUICK = {"kind": "holdout", "folds": 2, "test_fraction": 0.25}
FILLER = [
    "The cat sat on the mat.",
    "A dog ran in the park.",
    "Anna met Bob in Paris.",
    "Bob saw a film, a cat, a dog.",
]


def conll(sentences):
    tags = {"Anna": "B-PER", "Bob": "B-PER", "Paris": "B-LOC"}
    return "".join("".join(f"{word}\t{tags.get(word, 'O')}\n" for word in words) + "\n" for words in sentences)


def reviews(count=24):
    rng, rows = np.random.default_rng(0), []
    for i in range(count):
        sentences = list(rng.permutation(FILLER)[: 2 + i % 3])
        sentences.insert(i % 3, f"{'Good good' if i % 2 else 'Bad bad'} film!")
        rows.append((f"r{i}", " ".join(sentences), "good" if i % 2 else "bad"))
    return pd.DataFrame(rows, columns=["id", "review", "verdict"])


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee paid $3.50, e.g. for No. 7, in the U.S. office.", "Did J. Smith?", "yes!", "so did I.", "Fine"],
        ['He said "Stop."', "Then... nothing.", '"Why?" she asked.'],
        ["1. Mix it.", "2. Bake it."],
        ["A line of prose that an editor has broken at its margin, as\nMost of them do."],
        ["你好。", "再见！"],
    ],
)
def test_sentences_are_found_with_their_places(sentences):
    for between in " ", "\n", "\r\n\r\n", " <br /><br />":
        text = f" {between.join(sentences)}\n"
        assert [text[start:stop] for start, stop in sentence_spans(text)] == sentences


def test_text_with_no_punctuation_is_cut_and_nothing_is_lost():
    parts = [text[start:stop] for text in ["word " * 900] for start, stop in sentence_spans(text)]
    assert max(map(len, parts)) <= 1000 and " ".join(parts) == " ".join(["word"] * 900)
    assert sentence_spans("Title\nShort line") == [(0, 5), (6, 16)] and sentence_spans(" \n") == []


def test_a_token_is_the_mean_of_its_own_sub_words(read, bert, transformers):
    words = ["Anna", "saw", "a", "unbelievable", "\u200d", "[SEP]", "film"]
    data = read(conll([["Bob"], words]), "a.conll", encoder={"name": bert, "layers": [1, -1]})
    given = transformers.AutoTokenizer.from_pretrained(bert)(
        words, is_split_into_words=True, split_special_tokens=True, return_tensors="pt"
    )
    layers = transformers.AutoModel.from_pretrained(bert)(**given, output_hidden_states=True).hidden_states
    states, owners = np.hstack([layer[0].detach() for layer in layers[1:]]), np.array(given.word_ids())
    assert (owners == 3).sum() == (owners == 5).sum() == 3 and 4 not in owners
    expected = [states[owners == j].mean(0) if j != 4 else states.mean(0) for j in range(7)]
    assert np.allclose(data.rows[1:], expected, atol=3e-3) and data.reading.encoder.layers == (1, 2)


def test_a_sentence_past_the_models_reach_is_read_in_windows(read, bert):
    words = [str(word) for word in np.random.default_rng(0).choice(["cat", "dog", "Bob", "sat", "mat"], 40)]
    starts = [0, 7, 14, 21, 26]
    data = read(conll([words, *(words[start : start + 14] for start in starts)]), "a.conll", encoder=bert)
    windows = data.rows[40:].reshape(5, 14, -1)
    for j in range(40):
        k = np.argmin([abs(j + 0.6 - start - 7) for start in starts])
        assert np.allclose(data.rows[j], windows[k, j - starts[k]], atol=3e-3)


def test_a_tagger_labels_new_files_and_lists(tmp_path, bert, write):
    rng, words = np.random.default_rng(0), ["Anna", "Bob", "Paris", "saw", "in", "the", "unbelievable"]
    data = {"path": write(conll(rng.choice(words, (80, 5))), "train.conll"), "encoder": bert}
    done = search({"name": "tags", "data": data, "protocol": QUICK, "methods": {"crf": {"C": 100}}}, tmp_path)
    model, new = load_model(done.model("crf")), ["unbelievable", "Bob", "in", "Paris"]
    for X in [new], [" ".join(new)], write("\n".join(new), "new.txt"):
        assert [found.label for found in model.predict(X)] == [["O", "B-PER", "O", "B-LOC"]]


def test_a_table_of_tokens_is_read_like_conll(read, bert):
    table = read(
        'sentence,word,tag\n1,Anna,B-PER\n1,",",O\n2,Paris,B-LOC\n',
        text="word",
        bag="sentence",
        label="tag",
        structure="tagged",
        encoder=bert,
    )
    assert table.digest == read(conll([["Anna", ","], ["Paris"]]), "a.conll", encoder=bert).digest


@pytest.mark.parametrize("form", ["column", "tabs", "parquet", "files", "folders"])
def test_documents_give_the_same_sentences_however_they_are_stored(form, tmp_path, bert):
    table, keys = reviews(6).sort_values("verdict", kind="stable"), {"label": "verdict", "encoder": bert}
    table.to_csv(tmp_path / "plain.csv", index=False)
    expected = load(DataSpec(path=str(tmp_path / "plain.csv"), text="review", id="id", **keys))
    assert expected.locations[0].tolist() == (0, 13, "Bad bad film!") and expected.offsets[1] == 3
    path = tmp_path / ("a.parquet" if form == "parquet" else "a.csv")
    if form in ("files", "folders"):
        for name, text, verdict in table.to_numpy():
            (tmp_path / "texts" / verdict).mkdir(parents=True, exist_ok=True)
            (tmp_path / "texts" / verdict / f"{name}.txt").write_text(text, "utf-16" if name == "r1" else "utf-8")
        table = table.assign(review="texts/" + table.verdict + "/" + table.id + ".txt")
    table.to_parquet(path) if form == "parquet" else table.to_csv(
        path, index=False, sep="\t" if form == "tabs" else ","
    )
    given = {"path": str(tmp_path / "texts"), "encoder": bert} if form == "folders" else {"path": str(path), **keys}
    assert load(DataSpec(**given)).digest == expected.digest


def test_a_model_of_documents_points_at_the_sentence(tmp_path, bert, write):
    data = {
        "path": write(reviews().to_csv(index=False)),
        "text": "review",
        "label": "verdict",
        "id": "id",
        "encoder": bert,
    }
    methods = {"uf": {"C": 10, "background_class": "bad"}}
    model = load_model(
        search({"name": "films", "data": data, "protocol": QUICK, "methods": methods}, tmp_path).model("uf")
    )
    texts = [f"{FILLER[0]} {FILLER[0]} Good good film!", f"Bad bad film! {FILLER[1]} {FILLER[1]}"]
    files = [write(text, f"new/{i}.txt") for i, text in enumerate(texts)]
    frame = pd.DataFrame({"review": texts})
    for X in texts, frame.review, frame, files, tmp_path / "new", write(frame.to_csv(index=False), "new.csv"):
        assert [(found.label, found.latent) for found in model.predict(X)] == [("good", 2), ("bad", -1)]
    assert model.predict(files[0])[0].label == "good"


@pytest.mark.parametrize(
    "stated", [{"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"pooling_mode": "cls"}]
)
def test_a_sentence_encoder_is_pooled_and_prompted_as_it_states(read, bert, transformers, tmp_path, stated):
    folder, table = Path(shutil.copytree(bert, tmp_path / "stated")), "text,label\nthe cat sat,x\na dog ran,y\n"
    modules = [{"type": "models.Transformer", "path": ""}, {"type": "models.Pooling", "path": "1_Pooling"}]
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps(stated))
    (folder / "modules.json").write_text(json.dumps(modules))
    prompts = {"prompts": {"film": "good film "}, "default_prompt_name": "film"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    data = read(table, text="text", encoder=str(folder))
    given = transformers.AutoTokenizer.from_pretrained(bert)("good film the cat sat", return_tensors="pt")
    first = transformers.AutoModel.from_pretrained(bert)(**given)[0][0, 0].detach().numpy()
    assert np.allclose(data.rows[0], first / np.linalg.norm(first) * 32**0.5, atol=3e-3)
    assert (data.reading.encoder.pooling, data.reading.encoder.prefix) == ("cls", "good film ")
    (folder / "modules.json").write_text(json.dumps([*modules, {"type": "models.Dense", "path": "2_Dense"}]))
    with pytest.raises(InputError, match="does not run: Dense"):
        read(table, text="text", encoder=str(folder))
    own = {"name": str(folder), "pooling": "mean", "prefix": ""}
    assert read(table, text="text", encoder=own).digest == read(table, text="text", encoder=bert).digest


def test_bad_text_input_is_named(read, bert, vit):
    table = "a,b,label\nthe cat sat,a dog ran,x\nthe dog sat,a cat ran,y\n"
    for keys, message in (
        ({"encoder": bert}, "which column is the encoder to read"),
        ({"text": "a", "encoder": vit}, r"\(vit\) does not read text"),
        ({"text": "a", "encoder": {"name": bert, "layers": 3}}, "run from 0 to 2"),
        ({"text": "a", "encoder": {"name": bert, "regions": "tiles"}}, "choose from sentences, whole"),
        ({"text": "a", "noise": 1}, "'noise' does not apply to a column of texts"),
    ):
        with pytest.raises(InputError, match=message):
            read(table, **keys)


def test_the_default_encoder_puts_like_sentences_together(read, pretrained):
    pretrained("sentence-transformers/all-MiniLM-L6-v2")
    table = "text,label\nThe parcel came late. I love this phone.,a\nA wonderful handset! Delivery was delayed.,b\n"
    rows = read(table, text="text").rows
    assert (rows[:2] @ rows[2:].T).argmax(1).tolist() == [1, 0]


def test_auto_encodes_tokens_only_of_a_language_and_within_its_budget(tmp_path, write, bert, monkeypatch):
    from lspray.auto.budget import Budget
    from lspray.auto.encoding import with_encoder
    from lspray.sweep.options import RunOptions

    def encoder(sentence, seconds):
        keys = {"path": write(conll([sentence.split()] * 3), "a.conll")}
        return with_encoder(keys, 0, Budget(seconds), RunOptions(tmp_path), said.append, {}).get("encoder")

    said = []
    monkeypatch.setitem(encoder_spec.DEFAULT_NAMES, "tokens", bert)
    assert encoder("Anna saw the cat", 60)["name"] == bert
    assert encoder("Anna GLY ALA SER", 60) is None and len(said) == 1
    assert encoder("Anna saw the cat", 1e-4) is None and "a larger budget" in said[1]


def test_other_languages_are_told_from_english():
    assert is_foreign(["Der Film war schön, aber viel zu lang."]) and is_foreign(["这部电影很好"])
    assert not is_foreign(["The café was shut."]) and not is_foreign(["Blue cotton shirt", "Steel kettle"])
