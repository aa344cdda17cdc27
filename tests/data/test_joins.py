"""Columns from other tables: clinical data beside the examples, and a paper's folds."""

import numpy as np
import pytest

from lspray.data import DataSpec, load, load_unlabelled
from lspray.data.guess import guess_keys
from lspray.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")
MAIN = "case,label,x\n7,a,0.5\n7,b,1.5\n8,a,2.5\n9,b,3.5\n"


def test_rows_match_on_the_columns_that_the_tables_share(read, write):
    data = read(MAIN, join=write("Case;dose\n9;2,25\n7.0;1,5\n8;4\n7;1,5\n10;0\n", "more.csv"), ignore="case")
    assert data.feature_names == ("x", "dose")
    assert data.rows[:, 1].tolist() == [1.5, 1.5, 4, 2.25]


def test_by_names_the_columns_to_match_on(read, write):
    other = write("case,x,dose\n7,0,1\n8,0,2\n9,0,3\n", "more.csv")
    with pytest.raises(InputError, match=r"more\.csv: none of its rows matches.*case, x.*Set 'by'"):
        read(MAIN, join=other)
    data = read(MAIN, join={"path": other, "by": "case"}, ignore="case")
    assert data.rows.tolist() == [[0.5, 1], [1.5, 1], [2.5, 2], [3.5, 3]]


def test_a_row_that_matches_nothing_is_named(read, write):
    keys = {"join": write("case,dose\n7,1\n9,3\n", "more.csv"), "ignore": "case"}
    with pytest.raises(InputError, match=r"data\.csv, line 4, which has no row in \S+more\.csv"):
        read(MAIN, **keys)
    data = read(MAIN, missing="fill", **keys)
    np.testing.assert_array_equal(data.rows[:, 1], [1, 1, np.nan, 3])
    assert (data.findings[0].kind, data.findings[0].examples) == ("unmatched_rows", ("8",))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("case,dose\n7,1\n8,2\n9,3\n8,5\n", r"more\.csv, line 5, column 2.*'8' has two rows.*line 3"),
        ("case,dose\n7,1\n8,high\n9,3\n", r"more\.csv, line 3, column 2 \('dose'\): 'high'"),
        ("who,dose\n7,1\n", "no column in common"),
    ],
)
def test_a_fault_is_placed_in_the_joined_table(read, write, other, message):
    with pytest.raises(InputError, match=message):
        read(MAIN, join=write(other, "more.csv"), ignore="case")


def test_folds_may_come_from_another_file(write):
    path = write("bag,label,x\n" + "".join(f"b{i // 2},{i // 2 % 2},{i / 7}\n" for i in range(24)))
    folds = write("bag,repeat1,repeat2\n" + "".join(f"b{i},{i % 3 + 1},{i // 4 + 1}\n" for i in range(12)), "folds.csv")
    keys = guess_keys(path, {"join": folds}).keys
    assert keys["fold"] == ["repeat1", "repeat2"]
    data = load(DataSpec(path=path, join=folds, fold="repeat2", test_path=write("bag,label,x\nc,1,9\n", "test.csv")))
    assert (data.feature_names, data.folds[:12].tolist()) == (("x",), [i // 4 for i in range(12)])


def test_a_table_to_predict_is_joined_with_the_one_beside_it(write):
    spec = DataSpec(path=write(MAIN), join=write("case,dose\n7,1\n8,2\n9,3\n", "more.csv"), ignore="case")
    data, saved = load(spec), spec.model_copy(update={"join": ()})

    def predicted(text):
        return load_unlabelled(saved, write(text, "later/new.csv"), data.feature_names, 2, data.reading).rows.tolist()

    assert predicted("x,dose\n1,5\n") == [[1, 5]]
    with pytest.raises(InputError, match="no column 'dose'"):
        predicted("case,x\n7,1\n")
    write("case,dose\n7,6\n", "later/more.csv")
    assert predicted("case,x\n7,1\n") == [[1, 6]]


def test_joined_tables_are_found_from_the_sweeps_folder(tmp_path):
    spec = DataSpec(path="a.csv", join=["b.csv", {"path": "s3://c/d.csv", "by": "id"}]).anchored(tmp_path)
    assert [(join.path, join.by) for join in spec.join] == [(str(tmp_path / "b.csv"), ()), ("s3://c/d.csv", ("id",))]
    assert set(spec.local_files().values()) == {tmp_path / "a.csv", tmp_path / "b.csv"}
