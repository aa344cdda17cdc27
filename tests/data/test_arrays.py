import io
import pickle
import zipfile

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from lspray.errors import InputError

X = np.arange(12.0).reshape(6, 2)
GRAPH = {"X": X, "y": [0, 1, 0, 1, 1, 0], "offsets": [0, 2, 6], "edges": [[0, 1], [0, 3]], "edge_offsets": [0, 1, 2]}


@pytest.mark.parametrize(
    ("arrays", "structure", "offsets", "labels"),
    [
        ({"X": X, "y": list("ababab")}, "bags", [0, 1, 2, 3, 4, 5, 6], [0, 1, 0, 1, 0, 1]),
        ({"X": X.reshape(2, 3, 2), "y": [5.0, 3.0]}, "bags", [0, 3, 6], [1, 0]),
        ({"X": X, "y": [b"a", b"b"], "offsets": [0, 2, 6]}, "bags", [0, 2, 6], [0, 1]),
        ({"X": X, "y": [0, 0, 1, 1, 1, 1], "bag": list("zzaaaa")}, "bags", [0, 2, 6], [0, 1]),
        ({"X": X, "y": [0, 1, 0, 1, 1, 0], "lengths": [2, 4]}, "tagged", [0, 2, 6], [0, 1, 0, 1, 1, 0]),
        ({"X": X.reshape(2, 3, 2), "y": [[0, 1, 0], [1, 1, 0]]}, "tagged", [0, 3, 6], [0, 1, 0, 1, 1, 0]),
        ({"X": X, "y": [[0, 1]] * 6}, "multilabel", [0, 1, 2, 3, 4, 5, 6], [[0, 1]] * 6),
        (GRAPH, "graphs", [0, 2, 6], [0, 1, 0, 1, 1, 0]),
    ],
)
def test_layouts(read, read_new, arrays, structure, offsets, labels):
    data = read(arrays)
    assert (data.structure, data.offsets.tolist(), data.labels.tolist()) == (structure, offsets, labels)
    assert np.array_equal(data.rows, X)
    new = read_new(arrays, {key: value for key, value in arrays.items() if key != "y"})[1]
    assert (new.offsets.tolist(), new.labels) == (offsets, None)


def test_train_and_test_graphs_are_joined(read):
    graph = GRAPH | {"edge_features": [[1], [2]]}
    data = read({f"{key}_{part}": value for key, value in graph.items() for part in ("train", "test")})
    assert (data.offsets.tolist(), data.edge_offsets.tolist()) == ([0, 2, 6, 8, 12], [0, 1, 2, 3, 4])
    assert (data.edges[3].tolist(), data.edge_features.ravel().tolist()) == ([0, 3], [1, 2, 1, 2])
    assert data.is_test.tolist() == [False, False, True, True]


def test_graphs_outside_the_chosen_folds_are_dropped(read):
    arrays = {"lengths": [2, 2, 2], "edges": [[0, 1], [0, 1], [1, 0]], "edge_offsets": [0, 1, 2, 3], "fold": [0, 1, 2]}
    data = read({"X": X, "y": [0, 1, 0, 0, 1, 1], **arrays}, train_folds=0, test_folds=2)
    assert (data.edges.tolist(), data.labels.tolist()) == ([[0, 1], [1, 0]], [0, 1, 1, 1])


def test_arrays_can_be_named_for_their_roles(read):
    arrays = {"X": X.reshape(3, 2, 2), "kind": [1, 2, 1], "who": list("bab"), "names": list("pqr")}
    data = read(arrays | {"feature_names": ["u", "v"]}, label="kind", group="who", structure="sequences")
    assert (data.structure, data.groups.tolist()) == ("sequences", [1, 0, 1])
    assert (data.names, data.feature_names) == (("p", "q", "r"), ("u", "v"))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"Z": X}, "no array 'X'"),
        ({"X": X}, "no array 'y'"),
        ({"X": X, "y": [0, 1]}, "'y'.*6 values"),
        ({"X": X, "y": X[:, 0] / 4}, r"0.5 at \[1\]"),
        ({"X": np.where(X == 5, np.nan, X), "y": [0, 1] * 3}, r"\[2, 1\] is not finite"),
        ({"X": X.astype(str), "y": [0, 1] * 3}, "not real numbers"),
        ({"X": X, "y": [0, 1], "offsets": [0, 0, 6]}, "'offsets'.*rise"),
        ({"X": X, "y": [0, 1], "lengths": [2, 3]}, "'lengths'.*add up"),
        ({"X": X, "y": [0, 1] * 3, "bag": [1] * 6}, r"y\[1\]: bag '1' has two labels"),
        (GRAPH | {"edges": [[0, 2], [0, 3]]}, r"edge 0, \[0, 2\]"),
        (GRAPH | {"edge_features": [[1]]}, "'edge_features'"),
        (GRAPH | {"edge_offsets": [0, 2]}, "among the 2 graphs"),
    ],
)
def test_wrong_arrays_are_named(read, arrays, message):
    with pytest.raises(InputError, match=message):
        read(arrays)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(read, tmp_path):
    marker = tmp_path / "unpickled"
    for content in ({"X": np.array([Touch(marker)]), "y": [0]}, pickle.dumps(Touch(marker))):
        with pytest.raises(InputError, match="never loads"):
            read(content)
    assert not marker.exists()


def test_an_oversized_archive_is_refused_from_its_header(read):
    stored = io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with pytest.raises(InputError, match="too large"):
        read(stored.getvalue())
    with pytest.raises(InputError, match=r"not a readable \.npz"):
        read(stored.getvalue()[:-30])


def test_multiple_instance_mat(read):
    stored = io.BytesIO()
    labels = sparse.csc_matrix([[1.0, -1, 1, -1, -1, -1]])
    savemat(stored, {"features": sparse.csc_matrix(X), "labels": labels, "bag_ids": np.uint8([[2, 1, 2, 1, 1, 1]])})
    data = read(stored.getvalue(), "bags.mat")
    assert (data.names, data.classes, data.labels.tolist()) == (("2", "1"), (-1, 1), [1, 0])
    assert np.array_equal(data.rows, X[[0, 2, 1, 3, 4, 5]])
    with pytest.raises(InputError, match="not a readable MATLAB"):
        read(stored.getvalue()[:200], "bags.mat")


RED, BLUE = (255, 0, 0), (0, 0, 255)
IMAGE = np.array([[RED, BLUE, BLUE], [BLUE, RED, RED]])
GRID = {"X": IMAGE.reshape(-1, 3), "y": [0, 1, 1, 1, 0, 0], "shape": [[2, 3]]}


def test_grid_features_match_a_loop_over_pixels(read):
    data = read(GRID)
    colour = {(i, j): [float(tuple(IMAGE[i, j]) == c) for c in (BLUE, RED)] for i in range(2) for j in range(3)}
    for i, j in colour:
        around = [colour.get((i + di, j + dj), [0, 0]) for di in (-1, 0, 1) for dj in (-1, 0, 1)]
        assert data.rows[3 * i + j].tolist() == np.ravel(around).tolist()
    assert sorted(data.edges.tolist()) == [[0, 1], [0, 3], [1, 2], [1, 4], [2, 5], [3, 4], [4, 5]]
    for (a, b), features in zip(data.edges.tolist(), data.edge_features.tolist(), strict=True):
        block = [1, *colour[divmod(a, 3)], *colour[divmod(b, 3)]]
        assert features == (block + [0] * 5 if b == a + 1 else [0] * 5 + block)
    assert data.digest == read({"X": IMAGE[None], "y": np.reshape(GRID["y"], (1, 2, 3))}).digest


def test_grid_options(read):
    assert read(GRID, edge_features="direction").edge_features.sum(axis=0).tolist() == [4, 3]
    data = read(GRID, edge_features="neighbourhoods")
    assert np.array_equal(data.edge_features[0, 1:37], data.rows[data.edges[0]].ravel())
    assert np.array_equal(read(GRID, features="values", neighbourhood=1).rows, GRID["X"])
    with pytest.raises(InputError, match="palette"):
        read(GRID, noise=1)


def test_new_grids_keep_the_training_palette(read_new):
    new = read_new(GRID, {"X": [RED, RED], "shape": [[1, 2]]}, neighbourhood=1)[1]
    assert (new.rows.tolist(), new.edge_features.shape) == ([[0, 1], [0, 1]], (1, 10))
    with pytest.raises(InputError, match="colour 1,2,3"):
        read_new(GRID, {"X": [[1, 2, 3]], "shape": [[1, 1]]})
