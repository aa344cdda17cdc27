import numpy as np
import pytest

from lspray.data import DataSpec, load, load_unlabelled


@pytest.fixture
def write(tmp_path):
    """Write text, bytes or a dict of arrays to a file, and give its path."""

    def write(content, name="data.csv"):
        if isinstance(content, dict):
            np.savez(path := (tmp_path / name).with_suffix(".npz"), **content)
        else:
            (path := tmp_path / name).parent.mkdir(exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


@pytest.fixture
def read(write):
    return lambda content, name="data.csv", seed=0, **keys: load(DataSpec(path=write(content, name), **keys), seed)


@pytest.fixture
def read_new(write):
    """Load `training`, then read `new` as a model trained on it would."""

    def read_new(training, new, name="data.csv", new_name=None, **keys):
        spec = DataSpec(path=write(training, name), **keys)
        data = load(spec)
        path = write(new, new_name or f"new-{name}")
        return data, load_unlabelled(spec, path, data.feature_names, data.rows.shape[1], data.reading)

    return read_new
