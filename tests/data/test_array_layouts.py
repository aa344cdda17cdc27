import io
import struct

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from lspray.data import DataWarning
from lspray.data.guess import guess_keys
from lspray.data.readers.arrays import as_trained
from lspray.errors import InputError

X = np.arange(1.0, 13).reshape(6, 2)
BAGS, Y = [X[:3], X[3:4], X[4:]], [1, 0, 1]
CLEAN = {"X": X, "y": Y, "lengths": [3, 1, 2]}
IDS, ROW_Y = [1, 1, 1, 2, 3, 3], [1, 1, 1, 0, 1, 1]
REAL = np.arange(3) < np.array([[3], [1], [2]])


def mat(variables):
    scipy.io.savemat(stored := io.BytesIO(), variables, do_compression=True)
    return stored.getvalue()


def cells(*columns):
    return np.column_stack([np.fromiter(column, object) for column in columns])


def padded(filler, real=REAL):
    result = np.full((3, 3, 2), float(filler))
    result[real] = X
    return result


@pytest.mark.parametrize(
    "variables",
    [
        CLEAN,
        {"X": X, "y": Y, "offsets": [[0.0], [3], [4], [6]]},
        {"X": X, "y": Y, "offsets": [1, 4, 5, 7]},
        {"features": X, "labels": cells(ROW_Y), "bag_ids": cells(["ash"] * 3 + ["b", "yew", "yew"])},
        {"Features": X, "bag_labels": Y, "BagID": IDS},
        {"bags": cells(BAGS), "labels": Y},
        {"data": cells(BAGS, Y)},
        {"x": {"data": X, "nlab": ROW_Y, "ident": {"milbag": IDS}}},
        {"bags": np.array(list(zip(BAGS, Y, strict=True)), [("instances", object), ("label", object)])},
        CLEAN | {"X": sparse.csc_matrix(X), "notes": cells(["a", X]), "names": cells("uv"), "options": {"fold": 5}},
    ],
)
def test_matlab_bags(read, variables):
    assert read(mat(variables), "a.mat").digest == read(CLEAN).digest


def test_matlab_words(read):
    data = read(mat(CLEAN | {"y": ["no ", "yes", "no "], "groups": cells(["west", "east", "west"])}), "a.mat")
    assert (data.classes, data.groups.tolist()) == (("no", "yes"), [1, 0, 1])
    with pytest.raises(InputError, match="'groups': cell 2 is empty"):
        read(mat(CLEAN | {"groups": cells(["west", "", "west"])}), "a.mat")
    with pytest.raises(InputError, match="transpose"):
        read(mat({"X": X.T, "y": ROW_Y}), "a.mat")


def test_matlab_objects_do_not_hide_the_other_variables(read):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    names = b"".join(element(1, name) for name in (b"who", b"MCOS", b"categorical"))
    scipy.io.savemat(inner := io.BytesIO(), {"v": np.uint32([1])})
    content = mat(CLEAN) + element(14, element(6, struct.pack("<II", 17, 0)) + names + inner.getvalue()[128:])
    assert read(content, "a.mat").digest == read(CLEAN).digest
    with pytest.raises(InputError, match="cellstr"):
        read(content, "a.mat", group="who")


def test_matlab_7_3(read):
    def put(group, name, value, kind):
        dataset = group.create_dataset(name, data=np.atleast_2d(value).T)
        dataset.attrs["MATLAB_class"] = np.bytes_(kind)
        return dataset

    with h5py.File(stored := io.BytesIO(), "w", userblock_size=512) as root:
        matrix, parts = sparse.csc_matrix(X), root.create_group("features")
        parts.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=6)
        parts.update(data=matrix.data, ir=matrix.indices.astype("u8"), jc=matrix.indptr.astype("u8"))
        put(root, "labels", ROW_Y, "int64")
        words = [put(root, f"#refs#/{i}", np.uint16([98, 96 + bag]), "char").ref for i, bag in enumerate(IDS)]
        put(root, "bag_ids", np.array(words, h5py.ref_dtype), "cell")
        put(root, "when", np.uint32([1]), "datetime")
    content = b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + stored.getvalue()[128:]
    data = read(content, "a.mat")
    assert (data.digest, data.names) == (read(CLEAN).digest, ("ba", "bb", "bc"))


def test_instance_labels_are_not_a_feature(read):
    marked = [np.c_[bag, np.arange(len(bag)) < label] for bag, label in zip(BAGS, Y, strict=True)]
    with pytest.warns(DataWarning, match="rows' own labels"):
        assert read(mat({"data": cells(marked, Y)}), "a.mat").digest == read(CLEAN).digest


@pytest.mark.parametrize(
    "arrays",
    [
        {"X": padded(0), "lengths": [3, 1, 2]},
        {"X": padded(0, REAL[:, ::-1]), "seq_lens": [3, 1, 2]},
        {"X": padded(-1), "mask": REAL},
        {"X": padded(np.nan)},
        {"X": X, "bag_id": IDS},
    ],
)
def test_padding_is_dropped(read, arrays):
    assert read(arrays | {"y": Y}).digest == read(CLEAN).digest


def test_padded_tags_and_series(read):
    tags = np.where(REAL, [0, 1, 0], -100)
    assert read({"X": padded(0), "y": tags}).digest == read(CLEAN | {"y": tags[REAL]}).digest
    series = read({"X": padded(np.nan)[..., 0], "y": Y}, structure="sequences")
    assert series.digest == read(CLEAN | {"X": X[:, :1]}, structure="sequences").digest


def test_doubtful_arrays_are_named(read):
    with pytest.warns(DataWarning, match="left out as padding"):
        assert read({"X": padded(0), "y": Y}).digest == read(CLEAN).digest
    assert len(read({"X": padded(0), "y": Y, "lengths": [3, 3, 3]}).rows) == 9
    with pytest.warns(DataWarning, match="same 'patient_id' stay on one side"):
        assert read(CLEAN | {"patient_id": [4, 4, 5]}).groups.tolist() == [0, 0, 1]
    assert read(CLEAN | {"patient_id": [4, 4, 5]}, group=False).groups is None
    with pytest.warns(DataWarning, match="read as bags"):
        assert read(CLEAN | {"y": ROW_Y}).digest == read(CLEAN).digest
    with pytest.raises(InputError, match="marks the padding"):
        read({"X": padded(0), "y": Y, "mask": ~REAL})
    with pytest.raises(InputError, match="order is not clear"):
        read({"X": X, "y": Y, "bag": IDS[::-1]})


def test_values_repeated_for_each_row(read):
    data = read(CLEAN | {"y": ROW_Y, "group_ids": list("aaabaa")}, structure="bags")
    assert (data.digest, data.groups.tolist()) == (read(CLEAN).digest, [0, 1, 0])


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
@pytest.mark.parametrize("start", ["", "X_"])
def test_sparse_matrices_as_scipy_saves_them(read, layout, start):
    sparse.save_npz(stored := io.BytesIO(), sparse.coo_array(X).asformat(layout))
    parts = {start + key: value for key, value in np.load(io.BytesIO(stored.getvalue())).items()}
    assert read(parts | {"y": Y, "lengths": [3, 1, 2]}).digest == read(CLEAN).digest
    with pytest.raises(InputError, match="sparse matrix 'X'"):
        read(parts | {"y": Y, f"{start}shape": [2, 1]})


def test_real_targets(read):
    assert read(CLEAN | {"y": [0.5, 2, 3]}, task="regression").labels.tolist() == [0.5, 2, 3]


def walks(channels, steps):
    """(6, channels, steps), as aeon holds series."""
    return np.random.default_rng(0).normal(size=(6, channels, steps)).cumsum(axis=2).astype(np.float32)


@pytest.mark.parametrize("first", [walks(3, 100), walks(1, 20), walks(6, 30), np.diff(walks(3, 100))])
def test_series_may_have_their_channels_first(read, read_new, first):
    y, last = [0, 1] * 3, first.transpose(0, 2, 1)
    with pytest.warns(DataWarning, match=f"{first.shape[2]} steps and {first.shape[1]} channels"):
        data, new = read_new({"X": first, "y": y}, {"X": first[:1]}, structure="sequences")
    assert data.digest == read({"X": last, "y": y}, structure="sequences").digest
    assert np.array_equal(new.rows, last[0]) and np.array_equal(as_trained(first, data.reading), last)
    as_list = {"X": first.reshape(-1, first.shape[2]), "lengths": [first.shape[1]] * 6, "y": y}
    assert read(as_list, structure="sequences", channels="first").digest == data.digest
    assert len(read({"X": first, "y": y}, structure="sequences", channels="last").rows) == 6 * first.shape[1]


def test_auto_takes_a_few_smooth_rows_for_channels(write):
    assert guess_keys(write({"X": walks(3, 100), "y": [0, 1] * 3})).keys["structure"] == "sequences"
    assert "structure" not in guess_keys(write({"X": np.diff(walks(3, 100)), "y": [0, 1] * 3})).keys


def test_few_steps_of_many_channels_stay_so_unless_it_is_unclear(read):
    assert read({"X": walks(200, 10).transpose(0, 2, 1), "y": [0, 1] * 3}, structure="sequences").rows.shape[1] == 200
    with pytest.raises(InputError, match="set 'channels: first' if there are 24 channels"):
        read({"X": walks(24, 51), "y": [0, 1] * 3}, structure="sequences")
