import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits, load_iris

from lspray.data import DataSpec, DataWarning, load
from lspray.data.guess import guess_keys
from lspray.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::lspray.data.DataWarning", "ignore:.*(duplicate|one or two examples)")
N = 120
RNG = np.random.default_rng(0)
X = {"u": RNG.normal(size=N).round(3), "v": RNG.normal(size=N).round(3)}
Y = RNG.integers(2, size=N)
UNIT = np.arange(N) // 4
COLOURS = RNG.choice(["red", "light green", "blue"], N)


@pytest.fixture
def guess(write):
    """The guessed keys other than the path, once they have been shown to load without a warning."""

    def guess(content, name="data.csv", has_header=True, **given):
        if isinstance(content, pd.DataFrame):
            content = content.to_parquet() if "parquet" in name else content.to_csv(index=False, header=has_header)
        found = guess_keys(write(content, name), given)
        keys, sentences = found.keys, found.sentences + found.findings
        assert len(sentences) > len(keys.keys() - {"path", "header", "format", "structure", *given})
        load(DataSpec(**keys))
        return {key: value for key, value in keys.items() if key != "path"}

    return guess


@pytest.mark.parametrize("name", ["data.csv", "data.parquet"])
def test_a_table_from_the_real_world(guess, name):
    frame = pd.DataFrame({"PassengerId": RNG.permutation(N), "Target": Y, "target_name": np.array(["no", "yes"])[Y]})
    frame = frame.assign(who=[f"Ms {i}, A." for i in range(N)], colour=COLOURS, age=np.where(UNIT % 7, X["u"], np.nan))
    frame = frame.assign(day=pd.date_range("2024-01-01", periods=N), unit="kg", fare=[*map(str, X["v"][1:]), "<5"])
    with pytest.warns(DataWarning, match="'<5' is not a finite number"):
        keys = guess(frame, name)
    assert keys == {
        "label": "Target",
        "id": "PassengerId",
        "ignore": ["who", "target_name", "unit", "day"],
        "categorical": ["colour"],
        "missing": "fill",
    }


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({"y": Y[UNIT], "molecule": UNIT}, {"bag": "molecule"}),
        ({"y": Y[UNIT], "m": [f"m{i}" for i in UNIT], "k": [f"k{i}" for i in range(N)]}, {"bag": "m", "ignore": ["k"]}),
        ({"y": Y[np.arange(N) % 30], "m": [f"m{i % 30}" for i in range(N)]}, {"bag": "m"}),
        ({"y": Y, "subject": UNIT % 9}, {"group": "subject"}),
        ({"y": Y[UNIT], "patient_id": UNIT}, {"group": "patient_id"}),
        ({"y": Y[UNIT], "slide_id": UNIT, "patient": UNIT // 3}, {"bag": "slide_id", "group": "patient"}),
        (
            {"y": Y[UNIT], "id": UNIT, "time": -np.arange(N) % 4},
            {"bag": "id", "time": "time", "structure": "sequences"},
        ),
        ({"y": Y, "sequence": UNIT}, {"bag": "sequence", "structure": "tagged"}),
        ({"y": Y, "part": np.where(UNIT % 3, "train", "test")}, {"fold": "part"}),
        ({"y": Y, "store_id": np.arange(N) % 6}, {"categorical": ["store_id"]}),
        ({"y": Y, "age": np.sort(RNG.integers(18, 60, N))}, {}),
        ({"y": RNG.integers(18, 80, N)}, {"task": "regression"}),
        ({"y": np.arange(N) % 20}, {"task": "classification"}),
    ],
)
def test_roles(guess, columns, keys):
    assert guess(pd.DataFrame(columns | X)) == {"label": "y"} | keys


def test_a_table_without_a_header(guess):
    assert guess(pd.DataFrame({"y": Y[UNIT], "b": UNIT + 1} | X), has_header=False) == {"label": 0, "bag": 1}
    assert guess(pd.DataFrame({"y": Y, "b": UNIT} | X), has_header=False, label="0", group="1") == {
        "label": 0,
        "group": 1,
    }
    numbered = pd.DataFrame({"n": 1000 + RNG.choice(10**7, N, replace=False), "y": Y} | X)
    assert guess(numbered, has_header=False) == {"label": 1, "id": 0}
    assert guess(load_iris(as_frame=True).frame, has_header=False) == {"label": 4}
    assert guess(load_digits(as_frame=True).frame[:300], has_header=False) == {"label": 64}


def test_a_table_of_words_alone(guess):
    frame = pd.DataFrame({"colour": COLOURS, "shade": COLOURS[::-1], "safe": np.array(["no", "yes"])[Y]})
    with pytest.raises(InputError, match=r"which column is the label\? It could be 'colour', 'shade', 'safe'.*--label"):
        guess(frame)
    assert guess(frame, label=-1) == {"label": -1, "categorical": ["colour", "shade"]}


def test_what_is_given_stands(guess):
    given = {"label": "target", "task": "classification", "ignore": "bp"}
    assert guess(load_diabetes(as_frame=True).frame) == {"label": "target", "task": "regression"}
    assert guess(load_diabetes(as_frame=True).frame, **given) == given


def test_a_test_file_beside_it(guess, write):
    frame = pd.DataFrame({"sold": Y, "new": Y[::-1]} | X)
    write(frame.drop(columns="sold").to_csv(index=False), "test.csv")
    assert guess(frame, "train.csv") == {"label": "sold"}
    test = write(frame.assign(u=None).to_csv(index=False), "test.csv")
    assert guess(frame, "train.csv", label="sold") == {"label": "sold", "missing": "fill", "test_path": test}


@pytest.mark.parametrize("suffix", ["", ".npy"])
def test_a_table_of_files(guess, tmp_path, suffix):
    (tmp_path / "features").mkdir()
    for i in range(12):
        np.save(tmp_path / f"features/s{i}.npy", np.full((2, 3), i))
    frame = pd.DataFrame({"case_id": UNIT[:24:2], "slide_id": [f"s{i}{suffix}" for i in range(12)], "age": X["u"][:12]})
    assert guess(frame.assign(tumour=Y[:12])) == {"file": "slide_id", "label": "tumour", "group": "case_id"}


def test_a_column_of_sentences(write):
    reviews = [f"I gave it {i} of 200, and {'never ' * (i % 3)}came back 2 times" for i in range(N)]
    frame = pd.DataFrame({"review_id": np.arange(N), "review": reviews, "mood": np.array(["sad", "glad"])[Y]})
    keys = guess_keys(path := write(frame.to_csv(index=False))).keys
    assert keys == {"path": path, "id": "review_id", "text": "review", "label": "mood"}
    measured = frame.assign(**{f"x{j}": X["u"] * j for j in range(9)}).to_csv(index=False)
    assert guess_keys(write(measured), {"label": "mood"}).keys["ignore"] == ["review"]


def test_other_formats(guess, write):
    series = "@targetLabel true\n@data\n1,2:0.5\n3,4:0.7\n"
    test = write(series, "SmallTrain_TEST.ts")
    assert guess(series, "SmallTrain_TRAIN.ts") == {"task": "regression", "test_path": test}
    assert guess({"X": X["u"][:, None], "y": X["v"]}) == {"task": "regression"}
    assert guess("1,0.5,2,3,4\n2,1.5,2,NaN,NaN\n" * 3) == {"format": "ucr"}
    assert guess({"X": X["u"][:, None], "y": Y}) == guess("Ann\tB-PER\nran\tO\n\n", "a.conll") == {}
