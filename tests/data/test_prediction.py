import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, load_unlabelled
from lspray.errors import InputError

NAMED = "label,mol,who,u,v\na,m,p,1,2\nb,n,q,3,4\n"
BARE = "a,m,p,1,2\nb,n,q,3,4\n"
BY_NAME = {"label": "label", "bag": "mol", "group": "who"}
BY_INDEX = {"label": 0, "bag": 1, "group": 2}


@pytest.mark.parametrize(
    ("training", "keys", "new"),
    [
        (NAMED, BY_NAME, "label,mol,who,u,v\n,k,,5,6\n?,k,r,7,8\n"),
        (NAMED, BY_NAME, "V;note;MOL;u\n6;x;k;5\n8;y;k;7\n"),
        (NAMED, BY_INDEX, "label,mol,who,u,v\na,k,r,5,6\nb,k,r,7,8\n"),
        (NAMED, BY_INDEX, "mol,who,v,u\nk,r,6,5\nk,r,8,7\n"),
        (NAMED, BY_INDEX, "v,u,mol\n6,5,k\n8,7,k\n"),
        (BARE, BY_INDEX, "a,k,r,5,6\nb,k,r,7,8\n"),
        (BARE, BY_INDEX, "k,r,5,6\nk,r,7,8\n"),
        (BARE, BY_INDEX, "k,5,6\nk,7,8\n"),
        (BARE, BY_INDEX, "id,p,q\nk,5,6\nk,7,8\n"),
        ("m,c1,1,2,1.\nn,c2,3,4,0.\n", {"format": "musk"}, "k,c3,5,6\nk,c4,7,8\n"),
        (NAMED, BY_NAME, {"X": [[6, 5], [8, 7]], "bag": ["k", "k"], "feature_names": ["v", "u"]}),
    ],
)
def test_new_data_may_lack_the_label_and_the_group(read_new, training, keys, new):
    data = read_new(training, new, noise=1, **keys)[1]
    assert (data.rows.tolist(), data.names, data.labels) == ([[5, 6], [7, 8]], ("k",), None)


@pytest.mark.parametrize(
    ("training", "keys", "new", "message"),
    [
        (NAMED, BY_NAME, "mol,u\nk,5\n", "no column 'v'"),
        (NAMED, BY_NAME, "u,v\n5,6\n", "no column 'mol'"),
        (BARE, BY_INDEX, "k,5\n", "2 columns do not fit the model, which takes 2"),
        (BARE, BY_INDEX, {"X": np.ones((1, 3))}, "3 features, but the model has 2"),
    ],
)
def test_new_data_of_another_shape_is_refused(read_new, training, keys, new, message):
    with pytest.raises(InputError, match=message):
        read_new(training, new, **keys)


def test_a_model_of_the_digits_reads_a_table_of_candidates(write):
    header = ",".join(f"p{j}" for j in range(64))
    path = write(f"example,label,{header}\n" + "".join(f"{name},3{',0.5' * 64}\n" for name in "xxy"))
    data = load_unlabelled(DataSpec(builtin="digits"), path, None, 64)
    assert (data.names, data.offsets.tolist(), data.rows.shape) == (("x", "y"), [0, 2, 3], (3, 64))


def test_a_table_of_equal_values_is_not_taken_for_linked_letters(write):
    assert len(load_unlabelled(DataSpec(builtin="digits"), write(("0," * 63 + "0\n") * 3), None, 64)) == 3


@pytest.mark.parametrize(
    ("keys", "names", "columns"),
    [
        (BY_NAME, ("u", "v"), {"V": [6, 8], "note": [[1], "x"], "mol": ["k", " k"], "u": [5.0, 7.0]}),
        (
            BY_NAME,
            ("u", "v"),
            {"label": [None, 1], "mol": pd.Categorical(["k", "k"]), "u": ["5", 7], "v": pd.Categorical([6, 8])},
        ),
        (BY_INDEX, None, {0: ["a", "b"], 1: "k", 2: "r", 3: pd.array([5, 7], "Int64"), 4: [6, 8]}),
        (BY_INDEX, None, {0: "k", 1: [5, 7], 2: ["6", "8e0"]}),
    ],
)
def test_a_dataframe_reads_like_the_training_table(keys, names, columns):
    data = load_unlabelled(DataSpec(path="gone.csv", **keys), pd.DataFrame(columns, index=[9, 3]), names, 2)
    assert (data.rows.tolist(), data.names, data.labels) == ([[5, 6], [7, 8]], ("k",), None)


@pytest.mark.parametrize(("u", "message"), [([1, None], "missing"), (["1", "x"], "'x' is not a number")])
def test_a_wrong_dataframe_is_refused_at_its_place(u, message):
    with pytest.raises(InputError, match=rf"the DataFrame, row 2, column 1 \('u'\): .*{message}"):
        load_unlabelled(DataSpec(path="gone.csv"), pd.DataFrame({"u": u}), ("u",), 1)
