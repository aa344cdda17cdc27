from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lspray.data import DataSpec, load
from lspray.data.saving import is_in_memory, save_data
from lspray.errors import InputError

ROWS = np.arange(8.0).reshape(4, 2)
BAGS = [ROWS[:3], ROWS[3:]]


@pytest.fixture
def saved(tmp_path):
    def saved(**section):
        assert is_in_memory(section)
        keys = save_data(section, tmp_path / "data")
        assert not is_in_memory(keys)
        return load(DataSpec(**keys))

    return saved


@pytest.mark.parametrize(
    ("X", "y", "structure", "offsets"),
    [
        (ROWS, [0, 1, 0, 1], "bags", [0, 1, 2, 3, 4]),
        (ROWS.tolist(), pd.Series([0, 1, 0, 1], index=[9, 8, 7, 6]), "bags", [0, 1, 2, 3, 4]),
        (sparse.csc_matrix(ROWS), [0, 1, 0, 1], "bags", [0, 1, 2, 3, 4]),
        (pd.DataFrame(ROWS, index=[3, 2, 1, 0]), pd.Series([0, 1, 0, 1]), "bags", [0, 1, 2, 3, 4]),
        (ROWS.reshape(2, 2, 2), [0, 1], "bags", [0, 2, 4]),
        (BAGS, [0, 1], "bags", [0, 3, 4]),
        ([np.arange(5), [5, 6, 7]], [0, 1], "sequences", [0, 5, 8]),
        (BAGS, [[0, 0, 0], [1]], "tagged", [0, 3, 4]),
        (list(map(sparse.csr_matrix, BAGS)), [[0, 1, 0], [1]], "tagged", [0, 3, 4]),
        ([(BAGS[0], [[0, 2]]), (BAGS[1], [])], [[0, 1, 0], [1]], "graphs", [0, 3, 4]),
        (ROWS, [[0, 1], [1, 1], [0, 0], [1, 0]], "multilabel", [0, 1, 2, 3, 4]),
        (pd.DataFrame(ROWS), np.array([[0, 1], [1, 1], [0, 0], [1, 0]]), "multilabel", [0, 1, 2, 3, 4]),
    ],
)
def test_examples_come_back_as_they_were(saved, X, y, structure, offsets):
    data = saved(X=X, y=y)
    rows = data.rows.toarray() if sparse.issparse(data.rows) else data.rows
    assert (data.structure, data.offsets.tolist(), rows.ravel().tolist()) == (structure, offsets, list(range(8)))
    assert data.labels.ravel().tolist() == np.hstack(list(y)).tolist()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("pair", [(False, True), ("1", "2"), (0.5, 10.0), (0.0, 1.0), (-1, 1), ("a", "b")])
def test_labels_keep_their_type(saved, form, pair):
    data = saved(X=form(ROWS), y=pair * 2)
    assert [(label, type(label)) for label in data.classes] == [(label, type(label)) for label in pair]
    assert data.labels.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_groups_ids_and_a_test_set(saved, form):
    test = {"X_test": form(ROWS[:1]), "y_test": [3.5], "groups_test": ["r"], "ids_test": ["e"]}
    data = saved(X=form(ROWS), y=[1.5, 2, 3, 4], groups=list("ppqq"), ids=list("abcd"), task="regression", **test)
    assert (data.groups.tolist(), data.names, data.is_test.sum()) == ([0, 0, 1, 1, 2], tuple("abcde"), 1)
    assert data.labels.tolist() == [1.5, 2, 3, 4, 3.5]


def test_a_dataframe_may_be_joined(saved):
    frame = pd.DataFrame({"case": [7, 8], "label": ["a", "b"], "x": [0.5, 1.5]})
    doses = pd.DataFrame({"case": [8, 7], "dose": [2.5, 3.5]}).set_index("case")
    assert saved(path=frame, join=doses, ignore="case").rows.tolist() == [[0.5, 3.5], [1.5, 2.5]]


def test_a_dataframe_in_place_of_a_path(saved):
    frame = pd.DataFrame({"mol": list("mmn"), "on": [True, True, False], "x": [1, None, 3], "c": ["u", 5, "u"]})
    data = saved(path=frame.set_index("mol"), label="on", bag="mol", categorical="c", missing="fill")
    assert (data.names, data.classes) == (("m", "n"), (False, True))
    np.testing.assert_array_equal(data.rows, [[1, 1], [np.nan, 0], [3, 1]])


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_the_name_follows_the_content(tmp_path, form):
    names = [save_data({"X": form(X), "y": [0, 1, 0, 1]}, tmp_path)["path"] for X in (ROWS, ROWS.copy(), ROWS + 1)]
    assert names[0] == names[1] != names[2]
    assert set(tmp_path.iterdir()) == set(map(Path, names))


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"X": ROWS}, "no labels"),
        ({"X": BAGS, "y": [0, 1, 0]}, "2 examples, but y has 3"),
        ({"X": pd.DataFrame(ROWS), "y": [0, 1]}, "4 rows, but there are 2 labels"),
        ({"X": [ROWS, ROWS.T], "y": [0, 1]}, "do not fit together"),
        ({"X": ROWS, "y": list("abab"), "groups": [1, None, 2, 2]}, r"group\[1\] is missing"),
        ({"X": "a.csv", "y": [0]}, "set 'path'"),
        ({"X": ROWS, "path": "a.csv"}, "keep one"),
    ],
)
def test_wrong_data_is_refused(saved, section, message):
    with pytest.raises(InputError, match=message):
        saved(**section)
