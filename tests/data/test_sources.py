"""The spec, the built-in digits, and getting at files."""

import gzip
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import fsspec
import numpy as np
import pyarrow
import pytest
from sklearn.datasets import load_digits

from lspray.data import DataSpec, DataWarning, limits, load
from lspray.data.digits import digit_windows
from lspray.errors import InputError

TABLE = "label,x\na,1\nb,2\n"


def test_each_digit_is_one_of_its_windows():
    X, y = digit_windows(noise=0)
    digits = load_digits()
    found = (digits.data[:, None] / 16 == X).all(axis=2)
    assert (X.shape, y.tolist()) == ((1797, 25, 64), digits.target.tolist())
    assert found.any(axis=1).all()
    assert len(set(found.argmax(axis=1))) == 25
    assert (digit_windows()[0] - X).std() == pytest.approx(0.15, rel=0.01)


def test_digits_are_seeded_and_balanced():
    spec = DataSpec(builtin="digits", samples=50)
    assert np.bincount(load(spec).labels).tolist() == [5] * 10
    assert load(spec, 1).digest == load(spec, 1).digest != load(spec, 2).digest
    assert np.array_equal(load(spec, 1).rows, digit_windows(50, 0.15, 1)[0].reshape(-1, 64))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs a path"),
        ({"builtin": "digits", "label": 0}, "'label' does not apply to built-in"),
        ({"path": "a", "samples": 5}, "built-in data only"),
        ({"path": "a", "format": "ts", "header": False}, "'header' does not apply to the ts format"),
        ({"path": "a", "options": {"k": 1}}, "there is none"),
        ({"path": "a", "label": True}, "label"),
        ({"path": "a", "noise": float("nan")}, "finite"),
        ({"path": "a", "encoding": "zlib"}, "not a text encoding"),
        ({"path": "a", "window": {"length": 2, "pool": 3}}, "cannot be pooled"),
        ({"loader": "phi.py:make"}, "module:function"),
    ],
)
def test_a_wrong_spec_is_refused(keys, message):
    with pytest.raises(ValueError, match=message):
        DataSpec(**keys)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (TABLE, {"features": "joints"}),
        (TABLE, {"window": {"length": 2}}),
        ({"X": np.ones((2, 1)), "y": [0, 1]}, {"ignore": 0}),
        ({"X": np.ones((2, 1)), "y": [0, 1]}, {"features": "palette"}),
        ({"X": np.ones((2, 1)), "y": [0, 1]}, {"neighbourhood": 3}),
    ],
)
def test_a_key_that_would_be_ignored_is_an_error(read, content, keys):
    with pytest.raises(InputError, match=f"'{next(iter(keys))}' does not apply"):
        read(content, **keys)


def test_paths_are_anchored(write, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write("", "phi.py")
    spec = DataSpec(path="a.csv", test_path="~/b.csv", loader="phi:make").anchored(tmp_path)
    files = {"path": tmp_path / "a.csv", "test_path": tmp_path / "home/b.csv", "loader": tmp_path / "phi.py"}
    assert spec.local_files() == files
    assert spec.anchored("/elsewhere") == spec == DataSpec(**spec.model_dump(mode="json"))
    remote = DataSpec(path="s3://bucket/a.csv")
    assert (remote.anchored(tmp_path), remote.local_files()) == (remote, {})


def test_urls(write, tmp_path):
    fsspec.filesystem("memory").pipe("/lspray/table.gz", gzip.compress(TABLE.encode()))
    assert (
        load(DataSpec(path="memory://lspray/table.gz")).digest == load(DataSpec(path=f"file://{write(TABLE)}")).digest
    )
    write({"X": [[1], [2]], "y": ["a", "b"]})
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            data = load(DataSpec(path=f"http://ann:secret@127.0.0.1:{server.server_port}/data.npz?token=secret"))
        finally:
            server.shutdown()
    assert (data.rows.tolist(), data.source) == ([[1], [2]], f"http://127.0.0.1:{server.server_port}/data.npz")


@pytest.mark.parametrize(
    "url", ["memory://a:sec/ret@b/c", "memory://b/c?k=secret", "memory://b?k=a@secret", "no://a:secret@b"]
)
def test_messages_hide_credentials(url):
    with pytest.raises(InputError) as caught:
        load(DataSpec(path=url))
    assert "sec" not in str(caught.value)
    assert caught.value.__suppress_context__


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TABLE.encode())[:-10], "cut short"),
        (gzip.compress(bytes(limits.LINE_BYTES + 1), 1), "limit for a line"),
        (b"\xd0\xcf\x11\xe0 workbook", "save the sheet as CSV"),
        (b"version https://git-lfs", "Git LFS"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(99), "not text"),
    ],
    ids=["truncated", "endless line", "xls", "lfs", "image"],
)
def test_a_file_that_is_not_data_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("content", [TABLE, {"X": [[1], [2]], "y": ["a", "b"]}])
def test_any_format_may_be_compressed(read, write, tmp_path, content):
    plain, digest = Path(write(content)), read(TABLE).digest
    assert read(gzip.compress(plain.read_bytes()), "a.gz").digest == digest
    assert read(pyarrow.compress(plain.read_bytes(), "zstd", asbytes=True), "a.zst").digest == digest
    assert read(plain.read_bytes(), "unpacked-by-a-browser.gz").digest == digest
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(plain, plain.name)
        archive.writestr(f"__MACOSX/._{plain.name}", "")
    assert load(DataSpec(path=tmp_path / "a.zip")).digest == digest


@pytest.mark.parametrize("limit", ["TEXT_BYTES", "ROWS", "VALUES", "CLASSES"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read(gzip.compress(TABLE.encode()))


def test_a_guessed_code_page_is_a_finding(read):
    content = TABLE.replace("a,1", "bénin,1").encode("cp1252")
    with pytest.warns(DataWarning, match="is read as cp1252"):
        assert read(content).classes == ("b", "bénin")
    assert not read(content, encoding="cp1252").findings


def test_a_missing_file_suggests_its_neighbour(write):
    with pytest.raises(InputError, match=r"does not exist; did you mean 'data\.csv'"):
        load(DataSpec(path=write(TABLE) + "v"))


def test_reading_a_table_imports_nothing_heavy(write):
    code = (
        "import sys; from lspray.data import DataSpec; assert 'numpy' not in sys.modules; from lspray.data import load;"
        f"load(DataSpec(path={write(TABLE)!r})); load(DataSpec(builtin='digits'));"
        "print(*{'sklearn', 'numba', 'fsspec'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
