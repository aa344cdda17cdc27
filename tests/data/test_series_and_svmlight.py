import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from lspray.data import DataSpec, DataWarning, load
from lspray.errors import InputError

TS = "@classLabel true 1 10\n@data\n0.5,1,2,4:10\n3,2.5,1:1\n"


@pytest.mark.parametrize(
    "text",
    [
        "10\t0.5\t1\t2\t4\n1\t3\t2.5\t1\tNaN\n",
        "10,0.5,1,2,4\n1,3,2.5,1\n",
        "class;t1;t2;t3;t4\n10;0,5;1;2;4\n1;3;2,5;1;\n;;;;\n",
        "   1.0000000e+01   5.0e-01  1  2  4\n   1.0000000e+00   3  2.5  1  NaN\n",
    ],
)
def test_the_ucr_layout(read, text):
    assert read(text, "a.txt", format="ucr").digest == read(TS, "a.ts").digest


def test_ucr_files_are_known_by_their_names(read, read_new):
    text = "10\t0.5\t1\t2\t4\n1\t3\t2.5\t1\t0\n"
    assert read(text, "Tide_TRAIN.tsv", label=0).structure == "bags"
    for new in (text, "0.5\t1\t2\t4\n3\t2.5\t1\t0\n"):
        data, other = read_new(text, new, "Tide_TRAIN.tsv", "new.tsv")
        assert (data.structure, other.rows.tolist()) == ("sequences", data.rows.tolist())


def test_gaps_are_interpolated_with_a_warning(read):
    with pytest.warns(DataWarning, match="gaps of 1 series, from line 2"):
        assert read("1\t1\t1\n2\t1\tNaN\t\t4\n", format="ucr").rows.ravel().tolist() == [1, 1, 1, 2, 3, 4]
    text = "@classLabel true a b\n@data\n1,?,3:?,5,?:a\n1:2:b\n"
    with pytest.warns(DataWarning, match="gaps"):
        assert read("@missing true\n" + text, "a.ts").rows[:3].tolist() == [[1, 5], [2, 5], [3, 5]]
    with pytest.warns(DataWarning, match="line 3: the time stamps are uneven"):
        uneven = read("@classLabel true a b\n@data\n(0,1),(1,2),(2,3),(4,7):a\n(0,3):b\n", "a.ts")
    assert uneven.rows.ravel().tolist() == [1, 2, 3, 5, 7, 3]


def test_real_targets(read):
    text = "@targetLabel true\n@data\n1,2:0.25\n3,4:7\n"
    assert read(text, "a.ts", task="regression").labels.tolist() == [0.25, 7]
    with pytest.raises(InputError, match="task: regression"):
        read(text, "a.ts")


def test_instance_bag_label(read_new):
    text = "1:7:1 1:1\n2:7:1 2:1\n3:8:-1 1:2\n4:7:1\n"
    data, new = read_new(text, text, "a.txt")
    assert (data.names, data.classes, data.labels.tolist()) == (("7", "8"), (-1, 1), [1, 0])
    assert data.offsets.tolist() == new.offsets.tolist() == [0, 3, 4]


@pytest.mark.parametrize("test_labels", [[[0, 1, 1], [0, 0, 1]], [[0, 1, 0], [0, 0, 0]], [[1, 1, 0], [1, 0, 0]]])
def test_label_sets_mean_the_same_in_both_files(tmp_path, test_labels):
    X, Y = np.array([[1, 0], [0, 0], [0, 2], [3, 0], [0, 4]]), np.array([[1, 0, 1], [0, 0, 0], [0, 0, 0], *test_labels])
    paths = {"path": str(tmp_path / "a.svm"), "test_path": str(tmp_path / "b.svm")}
    for path, part in zip(paths.values(), (slice(3), slice(3, 5)), strict=True):
        dump_svmlight_file(X[part], Y[part], path, multilabel=True)
    data = load(DataSpec(**paths))
    assert (data.rows.tolist(), data.labels.tolist()) == (X.tolist(), Y.tolist())


def test_svmlight_doubts(read):
    assert read("2 2 3\n0, 2 0:1\n 1:1\n", "a.svm").labels.tolist() == [[1, 0, 1], [0, 0, 0]]
    with pytest.raises(InputError, match="line 2, column 1: the label is missing"):
        read("1 1:1\n 1:2\n0 1:3\n", "a.svm")
    with pytest.warns(DataWarning, match="same 'qid' stay on one side"):
        assert read("1 qid:1 1:1\n0 qid:1 1:2\n0 qid:2 1:3\n", "a.svm").groups.tolist() == [0, 0, 1]


def test_only_a_folder_of_recordings_is_msrc12(write, tmp_path):
    write("label,a\n0,1\n1,2\n", "tables/a.csv")
    with pytest.raises(InputError, match="folder") as raised:
        load(DataSpec(path=str(tmp_path / "tables")))
    assert "gesture" not in str(raised.value)


def test_a_gap_or_a_title_does_not_hide_the_ucr_layout(read):
    text = "1\tNaN\t2\t3\t4\n2\t1\t2\t3\t5\n1\t1\t2\t3\t6\n"
    with pytest.warns(DataWarning, match="gaps of 1 series"):
        assert read(f"Tides\n{text}", "Tide_TRAIN.tsv").rows[:4].ravel().tolist() == [2, 2, 3, 4]
