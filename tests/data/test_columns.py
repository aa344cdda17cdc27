"""Ids, times, several columns for one role, categories and gaps; and that later files are read as the first was."""

import json

import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, DataWarning, load, load_unlabelled
from lspray.data.reading import Reading
from lspray.errors import InputError


def test_ids_name_the_examples(read, read_new):
    data, new = read_new("key,label,x\nk7,a,1\nk3,b,2\n", "x,KEY\n5,k9\n", id=0)
    assert (data.names, data.feature_names, new.names) == (("k7", "k3"), ("x",), ("k9",))
    assert read_new("k7,a,1\nk3,b,2\n", "k9,5\n", id=0, label=1)[1].names == ("k9",)
    assert read_new("key,label,x\nk7,a,1\nk3,b,2\n", "x\n5\n", id="key")[1].names is None
    assert read('"","label","x"\n"Fiat","a",1\n"Volvo","b",2\n').names == ("Fiat", "Volvo")
    with pytest.raises(InputError, match=r"line 3.*two ids"):
        read("key,bag,label,x\nk,1,a,1\nm,1,a,1\nn,2,b,2\n", id="key")


def test_a_bag_or_a_group_of_several_columns(read_new):
    text = "site,who,take,label,x\nn,1,1,a,1\nn,1,2,b,2\ns,1,1,a,3\nn,1.0,1,a,4\nn/1,1,1,b,5\n"
    data, new = read_new(text, "take,who,site,x\n1,1,w,7\n1,1,w,8\n", bag=["site", "who", 2], group=["site", "who"])
    assert (data.names, data.rows.ravel().tolist()) == (("n/1/1", "n/1/2", "s/1/1", "n\\/1/1/1"), [1, 4, 2, 3, 5])
    assert data.groups.tolist() == [0, 0, 2, 1]
    assert (new.names, new.offsets.tolist()) == (("w/1/1",), [0, 2])


@pytest.mark.parametrize(
    "times",
    [
        ("9", "10", "100"),
        ("-1.5", "0", "2e1"),
        ("1700000000000000001", "1700000000000000002", "1700000000000000003"),
        ("2023-12-31", "2024-01-01 09:00", "2024-01-01T08:30:00-01:00"),
        ("02.03.2024", "15.03.2024", "01.04.2024"),
        ("12/31/2023", "1/2/2024", "2/1/2024"),
        ("9:05", "10:00:01", "10:00:01.5"),
    ],
)
def test_time_orders_the_rows(read_new, times):
    text = "bag,t,label,x\ns,{2},c,3\nr,{0},a,9\ns,{0},a,1\ns,{1},b,2\n".format(*times)
    data, new = read_new(text, text, time="t", structure="tagged")
    assert data.rows.ravel().tolist() == new.rows.ravel().tolist() == [1, 2, 3, 9]
    assert data.labels.tolist() == [0, 1, 2, 0]


def test_time_is_never_guessed_at(read, read_new):
    with pytest.raises(InputError, match=r"line 2, column 2.*'01/02/2024' is not a time"):
        read("bag,t,label,x\ns,01/02/2024,a,1\nr,02/01/2024,b,2\n", time="t")
    with pytest.raises(InputError, match="needs 'bag'"):
        read("t,label,x\n1,a,1\n2,b,2\n", time="t")
    with pytest.raises(InputError, match="no column 't'"):
        read_new("bag,t,label,x\ns,1,a,1\nr,2,b,2\n", "bag,x\ns,1\n", time=1)


def test_folds_may_have_names(read):
    text = "part,label,x\n{},a,1\n{},b,2\n{},a,3\n"
    data = read(text.format("south", "north", "south"), fold="part")
    assert (data.folds.tolist(), data.fold_names, data.is_test) == ([1, 0, 1], ("north", "south"), None)
    data = read(text.format("Test", "train", "val"), fold="part")
    assert (data.is_test.tolist(), data.folds) == ([True, False, False], None)


def test_a_test_file_has_the_training_files_roles(read, write):
    def test_part(training, test, **keys):
        data = read(training, test_path=write(test, "test.csv"), **keys)
        return data.rows[data.offsets[2] :].tolist(), [data.classes[code] for code in data.labels[2:]]

    assert test_part("y,u,v\n0,1,2\n1,3,4\n", "v,y,u\n6,1,5\n", label=0) == ([[5, 6]], [1])
    assert test_part("u,label,v\n1,0,2\n3,1,4\n", "5,1,6\n") == ([[5, 6]], [1])
    assert test_part("class,label\n1,a\n2,b\n", "class,label\n3,b\n") == ([[3]], ["b"])
    assert test_part("label\tx\na\t1,5\nb\t2\n", "label\tx\nb\t1.234\n") == ([[1234]], ["b"])
    with pytest.raises(InputError, match=r"test\.csv.*no column 'bag'"):
        test_part("bag,label,x\n1,a,1\n1,a,2\n2,b,3\n", "label,x\na,1\n")


def test_a_file_to_predict_has_the_training_files_roles(read_new):
    assert len(read_new("label,x\na,1\nb,2\n", "example,x\n1,5\n1,6\n")[1]) == 2
    assert read_new("bag,label,x\n1,a,1\n2,b,2\n", "example,bag,x\n1,7,5\n2,7,6\n")[1].names == ("7",)
    assert read_new("label,mol,x\na,m,1\nb,n,2\n", "k,5\nk,6\n", bag="mol")[1].names == ("k",)
    with pytest.raises(InputError, match="no column 'bag'"):
        read_new("bag,label,x\n1,a,1\n2,b,2\n", "x\n5\n6\n")


MIXED = "age,colour,label,size,doors\n30,red,a,1,2\n,blue,b,2,4.0\n50,?,a,6,4\n"
CODED = {"categorical": ["colour", "doors"], "missing": "fill"}


def test_categories_and_gaps(read_new):
    with pytest.warns(DataWarning, match="'colour' that training never saw, such as 'green'"):
        data, new = read_new(MIXED, "doors,size,colour,age\n4,NA,green,7\n2,3,red,\n", **CODED)
    assert data.feature_names == new.feature_names == ("age", "size", "colour", "doors")
    assert data.categories == (None, None, ("blue", "red"), ("2", "4"))
    np.testing.assert_array_equal(data.rows, [[30, 1, 1, 0], [np.nan, 2, 0, 1], [50, 6, np.nan, 1]])
    np.testing.assert_array_equal(new.rows, [[7, np.nan, -1, 1], [np.nan, 3, 1, 0]])


def test_categories_and_gaps_read_alike_in_every_kind_of_table(read, write, tmp_path):
    data = read(MIXED, **CODED)
    frame = pd.read_csv(data.source, na_values="?").astype({"colour": "category"})
    frame.to_parquet(tmp_path / "t.parquet")
    assert load(DataSpec(path=tmp_path / "t.parquet", **CODED)).digest == data.digest
    assert read(MIXED.partition("\n")[2], label=2, categorical=[1, 4], missing="fill").digest == data.digest
    spec, stored = DataSpec(path="gone", **CODED), Reading.from_json(json.loads(json.dumps(data.reading.to_json())))
    assert stored == data.reading
    np.testing.assert_array_equal(load_unlabelled(spec, frame, data.feature_names, 4, stored).rows, data.rows)
    both = read(MIXED, test_path=write("doors,label,age,size,colour\n2,a,900,,red\n", "test.csv"), **CODED)
    np.testing.assert_array_equal(both.rows, [*data.rows, [900, np.nan, 1, 0]])


def test_a_table_of_categories_alone(read):
    assert read("label,c\na,red\nb,tan\na,Red.\n", categorical="c").rows.tolist() == [[0], [1], [0]]


def test_timestamps_keep_their_differences(read_new, write):
    text = "label,t,x\n" + "".join(f"{i % 2},{1700000001 + i},0.1\n" for i in range(4))
    data, new = read_new(text, "x,t\n0.1,1700000011\n", test_path=write("label,x,t\n0,0.1,1700000008\n", "test.csv"))
    assert (data.rows[:, 0].tolist(), new.rows[0, 0], data.rows.dtype) == ([0, 1, 2, 3, 7], 10, np.float32)
    assert np.all(data.rows[:, 1] == np.float32(0.1))


@pytest.mark.parametrize(
    "values", [(1600000001, 1600000002, 1700000003), (0.3, 0.1 + 0.2, 0.3), (1.0000001, 0.99999994, 1)]
)
def test_a_column_that_float32_holds_well_is_left_alone(read, values):
    data = read("".join(f"{i % 2},{value}\n" for i, value in enumerate(values)), label=0)
    assert np.array_equal(data.rows[:, 0], np.float32(values))


def test_the_index_of_pandas_gives_ids(tmp_path):
    def saved(index, **keys):
        pd.DataFrame({"x": [1, 2, 3], "label": list("aab")}, index=index).to_parquet(tmp_path / "t.parquet")
        data = load(DataSpec(path=tmp_path / "t.parquet", **keys))
        assert data.feature_names == ("x",)
        return data

    assert saved(pd.Index([7, 3, 9], name="sample_id"), label=-1).names == ("7", "3", "9")
    assert saved(pd.RangeIndex(10, 16, 2, name="n")).names == ("10", "12", "14")
    assert (saved(["p", "q", "r"]).names, saved([7, 3, 9]).names) == (("p", "q", "r"), None)
    levels = pd.MultiIndex.from_arrays([[5, 5, 6], [0, 1, 2]], names=["patient", "visit"])
    assert saved(levels, bag="patient").offsets.tolist() == [0, 2, 3]
    assert saved(levels, group="patient").groups.tolist() == [0, 0, 1]
    with pytest.warns(DataWarning, match="share a value of .*'patient'"):
        assert saved(levels).names == ("5/0", "5/1", "6/2")


def test_a_folder_of_parquet_parts(tmp_path):
    pd.DataFrame({"x": [1, 2, 3], "label": ["b c", "a", "b c"]}).to_parquet(tmp_path / "t", partition_cols=["label"])
    (tmp_path / "t/_SUCCESS").touch()
    data = load(DataSpec(path=tmp_path / "t"))
    assert (data.rows.ravel().tolist(), data.labels.tolist(), data.classes) == ([2, 1, 3], [0, 1, 1], ("a", "b c"))


def test_real_valued_targets(read):
    data = read("bag;label;x\nm;1,50;1\nm;1,5;2\nn;-2;3\n", task="regression")
    assert (data.is_regression, data.labels.tolist(), data.labels.dtype, data.classes) == (True, [1.5, -2], float, ())
    with pytest.raises(InputError, match=r"line 3, column 1.*'high' is not a number, as 'task: regression' needs"):
        read("label,x\n1,1\nhigh,2\n", task="regression")
    for scale in (0.25, 3):
        text = "label,x\n" + "".join(f"{i * scale},1\n" for i in range(12))
        with pytest.raises(InputError, match="set 'task: regression'"):
            read(text)
        assert not read(text, task="classification").is_regression
