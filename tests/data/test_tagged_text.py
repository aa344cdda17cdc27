import pickle

import numpy as np
import pytest

from lspray.data import DataWarning
from lspray.data.features import tokens
from lspray.errors import InputError

SENTENCES = [[("Ines", "B-PER"), ("rows", "O"), ("#", "O")], [("#tide", "O"), ("at", "O"), ("Holm", "B-LOC")]]


def written(line="{word}\t{tag}", above=""):
    parts = (
        above.format(s=s) + "".join(line.format(s=s, i=i, word=w, tag=t) + "\n" for i, (w, t) in enumerate(words, 1))
        for s, words in enumerate(SENTENCES)
    )
    return "\n".join(parts)


def words(data):
    names = [[data.feature_names[j] for j in row.indices] for row in data.rows]
    return [name[5:] for row in names for name in row if name.startswith("word=")]


@pytest.mark.parametrize(
    "text",
    [
        written("{i} {word} {tag}"),
        written("{i}\t{word}\t{tag}", "#\tnote-{s}\t[2001]\n"),
        written("s{s} 0 {i} {word} {tag}"),
        written("sentence-{s}\t{word}\t{tag}"),
        written("{word} {tag}", "# newdoc\n#sent_id={s}\n"),
        written(above="# id {s}\tdomain=en\n# text = a b\n#checked\ttwice\tover\n"),
        written('"{i}"\t"{word}"\t"{tag}"'),
        written("  {word}   {tag} "),
        "token\tlabel\n" + written(),
        written("{i}\t{word}\t_\t{tag}\t_\t_\t0\tdep\t_\t_", "# sent_id = {s}\n1-2\tjoined" + "\t_" * 8 + "\n"),
    ],
)
def test_numbers_comments_and_headers_change_nothing(read, text):
    assert read(text, "a.conll").digest == read(written(), "b.conll").digest


def test_numbered_tokens_are_recognised_without_the_suffix(read):
    assert words(read(written("{i}\t{word}\t{tag}"), "a.tsv")) == ["ines", "rows", "#", "#tide", "at", "holm"]


def test_a_model_reads_text_with_or_without_numbers(read_new):
    plain, numbered = "{word} N{i} {tag}", "{i} {word} N{i} {tag}"
    for training, new in (plain, numbered), (numbered, plain), (numbered, "{i} {word} N{i}"):
        data, other = read_new(written(training), written(new), "a.conll")
        assert (data.rows != other.rows).nnz == 0


def test_the_token_column_can_be_named(read):
    assert words(read(written("{i} {word} {tag}"), "a.conll", token=0)) == list("123123")


@pytest.mark.parametrize("blank", [" \tO", "\tO", "  O"])
def test_a_blank_token_is_a_token(read, blank):
    data = read(f"a\tB-x\n{blank}\nb\tO\n\t\nc\tO\n", "a.conll")
    assert (data.offsets.tolist(), words(data)) == ([0, 3, 4], ["a", " ", "b", "c"])


def test_nested_entities_are_not_features(read):
    text = written("{i}\t{word}\t{tag}\tO").replace("B-LOC\tO", "B-LOC\tB-PER")
    assert read(text, "a.conll", label=2).digest == read(written(), "b.conll").digest
    with pytest.warns(DataWarning, match="label: 2"):
        assert read(text, "a.conll").classes == ("B-PER", "O")
    with pytest.warns(DataWarning, match=r"keep: \[1\]"):
        assert read(written("{word} {tag} {tag}"), "a.conll").digest == read(written(), "b.conll").digest
    assert read(written("{word} {tag} {tag}"), "a.conll", keep=[1]).digest != read(written(), "b.conll").digest


def test_the_tag_may_come_first(read, read_new):
    text, expected = written("{tag}\t{word}"), read(written(), "b.conll")
    for keys in {"label": 0}, {"token": 1}:
        assert read(text, "a.conll", **keys).digest == expected.digest
    for new in text, written("{word}"):
        with pytest.warns(DataWarning, match="column 1 is read as the tags"):
            data, predicted = read_new(text, new, "a.conll")
        assert data.digest == expected.digest and (predicted.rows != expected.rows).nnz == 0
    speech = "".join(f"DET {a}\nNOUN {b}\n\n" for a in ("the", "a") for b in ("cat", "dog", "hen"))
    with pytest.warns(DataWarning, match="read as the tags"):
        assert read(speech, "a.conll").classes == ("DET", "NOUN")


def test_documents_as_groups(read):
    text = "\n".join(written(name + " {i} {word} {tag}") for name in "ba")
    for many in [written(name + " {i} {word} {tag}") for name in "abcde"], [f"-DOCSTART- O\n\n{written()}"] * 5:
        with pytest.warns(DataWarning, match="stay on one side"):
            assert read("\n".join(many), "a.conll").groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert read(text, "a.conll", group=0).groups.tolist() == [1, 1, 0, 0]
    assert read(f"-DOCSTART- O\n\n{written()}\n" * 2, "a.conll", group="document").groups.tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="needs -DOCSTART-"):
        read(written(), "a.conll", group="document")


def test_features_match_a_loop_over_tokens(monkeypatch):
    monkeypatch.setattr(tokens, "_BLOCK", 7)
    text, offsets = np.random.default_rng(0).choice(list("abcdefg"), 40).tolist(), np.array([0, 1, 8, 14, 40])
    rows, names = tokens.token_features(text, {}, offsets, ("word", "context"))
    expected = [
        [
            f"word={word}",
            "-1:edge=1" if j in offsets else f"-1:word={text[j - 1]}",
            "+1:edge=1" if j + 1 in offsets else f"+1:word={text[j + 1]}",
        ]
        for j, word in enumerate(text)
    ]
    assert names == tuple(dict.fromkeys(name for row in expected for name in row))
    dense = np.array([[name in row for name in names] for row in expected])
    for key in (slice(None), slice(3, 9), slice(9, 3), slice(0, 40, 3), [5, 2]):
        assert np.array_equal(rows[key].toarray(), dense[key])
    assert np.array_equal(pickle.loads(pickle.dumps(rows))[-1].toarray()[0], dense[-1])


def test_a_test_file_is_the_rest_of_one_file(read, write):
    more = "Oda\tB-PER\nrows\tO\n"
    data = read(written(), "a.conll", test_path=write(more, "b.conll"))
    assert data.digest == read(f"{written()}\n{more}", "c.conll").digest
