import sys

import numpy as np
import pytest

from lspray.data import DataSpec, load, load_unlabelled
from lspray.errors import InputError


@pytest.fixture
def call(write, tmp_path):
    def call(body, parameters="", seed=0, **keys):
        write(f"import numpy as np\nfrom scipy import sparse\ndef make({parameters}):\n    {body}\n", "phi.py")
        return load(DataSpec(**{"loader": "phi:make"} | keys).anchored(tmp_path), seed)

    return call


@pytest.mark.parametrize(
    ("result", "structure", "offsets"),
    [
        ("np.ones((2, 3)), ['a', 'b']", "bags", [0, 1, 2]),
        ("np.ones((2, 4, 3)), [0, 1]", "bags", [0, 4, 8]),
        ("[np.ones((1, 3)), np.ones((2, 3))], [0, 1]", "bags", [0, 1, 3]),
        ("[sparse.csr_array(np.ones((n, 3))) for n in (1, 2)], [['a'], ['b', 'a']]", "tagged", [0, 1, 3]),
        ("[(np.ones((1, 3)), []), (np.ones((2, 3)), [[0, 1]])], [[0], [1, 0]]", "graphs", [0, 1, 3]),
        ("{'X': np.ones((3, 3)), 'y': [0, 1], 'offsets': [0, 2, 3]}", "bags", [0, 2, 3]),
    ],
)
def test_a_loader_returns_what_the_estimators_take(call, result, structure, offsets):
    data = call(f"return {result}")
    assert (data.structure, data.offsets.tolist(), data.rows.shape) == (structure, offsets, (offsets[-1], 3))


def test_a_loader_gets_path_options_and_seed(call, write, tmp_path):
    write("1", "a"), write("2", "b")
    keys = {"path": "a", "test_path": "b", "options": {"scale": 3}}
    data = call("return [[np.loadtxt(path), scale, seed]] * 2, [0, 1]", "path, scale, seed", seed=7, **keys)
    assert (data.rows[[0, 2]].tolist(), data.is_test.sum()) == ([[1, 3, 7], [2, 3, 7]], 2)
    assert "phi" not in sys.modules
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize(
    ("body", "keys", "message"),
    [
        ("return 1 / 0", {}, r"phi\.py, line 4: ZeroDivisionError"),
        ("import absent_module", {}, r"phi\.py, line 4: ModuleNotFoundError"),
        ("return (", {}, "SyntaxError"),
        ("return 3", {}, r"must return \(X, y\)"),
        ("return [np.ones((1, 2)), np.ones((1, 3))], [0, 1]", {}, "do not fit together"),
        ("return [np.ones((1, 2)), np.ones((2, 2))], [[0, 1], [1]]", {}, "example 0 has 1 rows but 2 labels"),
        ("return np.ones((3, 2)), [None, None, None]", {}, "no example has a label"),
        ("pass", {"options": {"k": 1}}, "is given k"),
        ("pass", {"loader": "phi:mak"}, "did you mean 'make'"),
        ("pass", {"loader": "psi:make"}, "no module 'psi'"),
    ],
)
def test_a_failing_loader_is_explained(call, body, keys, message):
    with pytest.raises(InputError, match=message):
        call(body, **keys)


def test_prediction_imports_no_loader_once_it_is_stripped(write, tmp_path):
    write("raise SystemExit('imported')", "phi.py")
    spec = DataSpec(loader="phi:make", options={"k": 1}).anchored(tmp_path).model_copy(update={"loader": None})
    assert load_unlabelled(spec, write({"X": np.ones((2, 4, 3))}), None, 3).offsets.tolist() == [0, 4, 8]
