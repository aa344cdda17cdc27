import os
import pickle
import shutil
import sqlite3
import time
import zipfile
from contextlib import closing

import h5py
import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, DataWarning, cache, load, load_unlabelled
from lspray.data.bags import files, rows, store
from lspray.data.blocks import in_blocks
from lspray.data.leaks import example_hashes
from lspray.errors import InputError, RunError
from lspray.support.cache import VARIABLE, cache_folder
from tests.data.slides import corners, make_bags, write_h5, write_slides

BAGS = make_bags()


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path / ".cache"))


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(rows, "IN_MEMORY", 0)
    monkeypatch.setattr(files, "_BLOCK", 20)


@pytest.fixture
def opened(monkeypatch):
    """The names of the bags' files, as they are opened."""
    names = []
    monkeypatch.setattr(files, "File", lambda path, real=files.File: names.append(path.rsplit("/")[-1]) or real(path))
    return names


def read(keys, **more):
    return load(DataSpec(**keys | more))


def save_torch(convert, **options):
    def write(path, bag):
        torch = pytest.importorskip("torch", reason="needs the torch extra")
        torch.save(convert(torch.from_numpy(bag), torch), path, **options)

    return write


def write_batch(path, bag):
    with h5py.File(path, "w") as file:
        file.create_dataset("feats", data=bag[None], compression="gzip")


WRITERS = {
    "h5": (".h5", write_h5),
    "h5, a compressed batch of one": (".H5", write_batch),
    "npy": (".npy", np.save),
    "npy, by columns, big-endian": (".npy", lambda path, bag: np.save(path, np.asfortranarray(bag, ">f8"))),
    "csv": (".csv", lambda path, bag: np.savetxt(path, bag, delimiter=",")),
    "csv, as DSMIL": (".csv", lambda path, bag: pd.DataFrame(bag).to_csv(path, index=False)),
    "csv, with an index": (".csv", lambda path, bag: pd.DataFrame(bag).to_csv(path)),
    "csv, German": (".csv", lambda p, bag: pd.DataFrame(bag, columns=list("abcdef")).to_csv(p, sep=";", decimal=",")),
    "pt": (".pt", save_torch(lambda tensor, _: tensor)),
    "pt, a view": (
        ".pt",
        save_torch(lambda tensor, torch: torch.cat([tensor, tensor]).T.contiguous().T[len(tensor) :]),
    ),
    "pt, named": (".pt", save_torch(lambda tensor, torch: {"features": torch.nn.Parameter(tensor), "slide": "a"})),
    "pt, before zip": (".pt", save_torch(lambda tensor, _: tensor, _use_new_zipfile_serialization=False)),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_format_gives_the_same_bags(tmp_path, on_disk, writer):
    data = read(write_slides(tmp_path, BAGS, *WRITERS[writer]))
    assert np.array_equal(data.rows[:], np.concatenate(BAGS))
    assert np.array_equal(data.rows.mapped(), np.concatenate(BAGS))
    assert np.diff(data.offsets).tolist() == list(map(len, BAGS))
    assert (data.names[3], data.classes, data.labels[:4].tolist()) == ("S-3.A1", ("normal", "tumor"), [0, 1, 0, 1])
    assert data.groups[:6].tolist() == [0, 1, 0, 1, 2, 3]
    assert data.digest == read(write_slides(tmp_path / "other", BAGS)).digest


def test_half_precision_stays_half_on_disk(tmp_path, on_disk):
    halves = make_bags(dtype=np.float16)
    keys = write_slides(tmp_path, halves)
    assert read(keys).rows.mapped().dtype == np.float16
    write_h5(tmp_path / "features/S-0.A1.h5", BAGS[0])
    assert np.array_equal(read(keys).rows.mapped(), np.concatenate([BAGS[0], *halves[1:]]))


def test_bfloat16(tmp_path):
    data = read(write_slides(tmp_path, BAGS, ".pt", save_torch(lambda tensor, _: tensor.bfloat16())))
    assert 0 < np.abs(data.rows / np.concatenate(BAGS) - 1).max() < 2**-8


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_no_file_runs_code(tmp_path):
    keys, payload = write_slides(tmp_path, BAGS, ".npy", np.save), Payload(tmp_path / "ran")
    folder = tmp_path / "features"
    np.save(folder / "S-0.A1.npy", np.array([payload]))
    (folder / "S-1.A1.npy").write_bytes(pickle.dumps(payload))
    (folder / "S-2.A1.npy").rename(folder / "S-2.A1.pt").write_bytes(pickle.dumps(payload))
    with zipfile.ZipFile((folder / "S-3.A1.npy").rename(folder / "S-3.A1.pt"), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(payload))
    with pytest.raises(InputError, match=r"(?s)4 of 12 files.*never loaded.*only tensors are read"):
        read(keys)
    assert not (tmp_path / "ran").exists()


def test_all_faults_are_reported_together_or_skipped(tmp_path):
    bags = [*BAGS[:6], np.zeros((0, 6)), np.zeros(0), BAGS[8][:, :5], BAGS[9].copy(), *BAGS[10:]]
    bags[9][2, 1] = np.nan
    keys = write_slides(tmp_path, bags)
    (tmp_path / "features/S-0.A1.h5").unlink()
    os.truncate(tmp_path / "features/S-10.A1.h5", 900)
    with pytest.raises(InputError) as caught:
        read(keys)
    for part in (
        *("6 of 12 files", "features: S-0.A1\n", "empty: S-6.A1, S-7.A1\n", "other than 6: S-8.A1 (5)"),
        *("NaN or infinite values: S-9.A1 (row 3)", "unreadable: S-10.A1", "skip_bad_files"),
    ):
        assert part in str(caught.value)
    with pytest.warns(DataWarning, match=r"(?s)left out 6 of 12.*S-9"):
        data = read(keys, skip_bad_files=True)
    assert data.names == tuple(f"S-{i}.A1" for i in (1, 2, 3, 4, 5, 11))
    assert np.array_equal(data.rows, np.concatenate([*BAGS[1:6], BAGS[11]]))
    assert data.labels.tolist() == [1, 0, 1, 0, 1, 1]


def test_names_as_tables_write_them(tmp_path):
    for name, bag in zip(["007", "b", "Cé", "d.1", "sub/e", "f"], BAGS, strict=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", bag)
    names = ["7", "b.npy", "cE\u0301", "d.1.svs", "sub\\e", str(tmp_path / "f.npy")]
    lines = "".join(f"{name};x, {i};{'ab'[i % 2]}\n\n" for i, name in enumerate(names))
    (tmp_path / "t.csv").write_text(f"Our slides\nSlide ID;notes;Label\n{lines}", "utf-8-sig")
    assert np.array_equal(read({"path": tmp_path / "t.csv", "file": "slide_id"}).rows, np.concatenate(BAGS[:6]))


def test_subfolders_are_searched_unless_a_name_is_ambiguous(tmp_path):
    keys = write_slides(tmp_path, BAGS) | {"root": None}
    assert len(read(keys)) == 12
    shutil.copytree(tmp_path / "features", tmp_path / "patches")
    with pytest.raises(InputError, match="found more than once; set 'root'"):
        read(keys)


def test_a_folder_for_each_class(tmp_path):
    for i, bag in enumerate(BAGS[:4]):
        (tmp_path / "ab"[i // 2]).mkdir(exist_ok=True)
        pd.DataFrame(bag).to_csv(tmp_path / "ab"[i // 2] / f"{i}.csv", index=False)
    (tmp_path / "a.csv").write_text("0,label\na/0.csv,0\n")
    data = read({"path": tmp_path})
    assert (data.names[2], data.classes, data.labels.tolist()) == ("b/2.csv", ("a", "b"), [0, 0, 1, 1])
    assert np.array_equal(data.rows, np.concatenate(BAGS[:4]))


def test_a_bag_may_have_several_files(tmp_path, on_disk):
    keys = write_slides(tmp_path, BAGS) | {"group": None}
    with pytest.warns(DataWarning, match="share a value of 'case_id' stay on one side"):
        assert len(set(read(keys).groups)) == 6
    data = read(keys, bag="case_id")
    assert data.names[:3] == ("p00", "p01", "p10")
    assert np.array_equal(data.rows[: data.offsets[1]], np.concatenate([BAGS[0], BAGS[2]]))


def test_test_sets(tmp_path, on_disk):
    keys, later = write_slides(tmp_path / "a", BAGS), write_slides(tmp_path / "b", other := make_bags(4, seed=1))
    data = read(keys, root=None, test_path=later["path"], group=False)
    assert np.array_equal(data.rows.mapped(), np.concatenate(BAGS + other))
    assert data.is_test.sum() == 4
    data = read(keys, fold="case_id", train_folds=["p00", "p01"], test_folds="p21")
    assert np.array_equal(data.rows.mapped(), np.concatenate([*BAGS[:4], BAGS[9], BAGS[11]]))
    assert len(data.locations) == len(data.rows)


@pytest.mark.parametrize(
    ("about", "size"),
    [
        ({"patch_size": 256, "patch_size_level0": 1024}, 1024),
        ({"patch_size": 256, "patch_level": 0}, 256),
        ({"patch_size": 100, "patch_level": 1, "downsample": [4.0, 4.0]}, 400),
        ({"patch_size": 100, "patch_level": 1}, 512),
        ({}, 512),
    ],
)
def test_coordinates_become_boxes(tmp_path, about, size):
    data = read(write_slides(tmp_path, BAGS, write=lambda path, bag: write_h5(path, bag, **about)))
    expected = np.concatenate([corners(len(bag)) for bag in BAGS])
    assert np.array_equal(data.locations.tolist(), np.c_[expected, expected + size])
    assert data.files[2] == str(tmp_path / "features/S-2.A1.h5")


def test_a_rerun_reads_only_what_changed(tmp_path, opened):
    keys = write_slides(tmp_path, BAGS)
    first = read(keys)
    opened.clear()
    assert read(keys).digest == first.digest
    assert opened == []
    path = tmp_path / "features/S-4.A1.h5"
    before = path.stat()
    write_h5(path, BAGS[4])
    assert (read(keys).digest, opened) == (first.digest, [path.name])
    write_h5(path, BAGS[4] + 1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert np.array_equal(read(keys).rows[first.offsets[4] : first.offsets[5]], BAGS[4] + 1)


def test_a_damaged_cache_is_made_again(tmp_path):
    keys = write_slides(tmp_path, BAGS)
    first = read(keys)
    boxes = first.locations.copy()
    for path in (tmp_path / ".cache").glob("*/*"):
        os.truncate(path, min(7, path.stat().st_size))
    again = read(keys)
    assert again.digest == first.digest
    assert np.array_equal(again.locations, boxes)


@pytest.mark.parametrize("small_bytes", [1 << 26, 0])
def test_one_damaged_block_of_the_cache_is_never_trusted(tmp_path, on_disk, monkeypatch, small_bytes):
    monkeypatch.setattr(store, "_SMALL_BYTES", small_bytes)
    stored = read(write_slides(tmp_path, BAGS)).rows
    stored.mapped()
    time.sleep(0.02)  # longer than a tick of the file system's clock
    with (store.folder() / stored.key).open("r+b") as file:
        file.seek(100)
        file.write(bytes(64))
    assert not stored.is_cached
    assert np.array_equal(stored.mapped(), np.concatenate(BAGS))
    assert stored.is_cached


def test_a_cache_that_cannot_be_written_stops_no_prediction(tmp_path, monkeypatch):
    keys = write_slides(tmp_path, BAGS)
    first = read(keys)
    monkeypatch.setenv(VARIABLE, f"{keys['path']}/below a file")
    predicted = load_unlabelled(DataSpec(**keys), keys["path"], None, 6, first.reading)
    assert np.array_equal(predicted.rows, first.rows) and np.array_equal(predicted.locations, first.locations)
    assert read(keys).digest == first.digest


def test_a_file_that_changes_after_its_check_is_never_cached(tmp_path, on_disk):
    data = read(write_slides(tmp_path, BAGS))
    write_h5(tmp_path / "features/S-4.A1.h5", BAGS[4] + 1)
    with pytest.raises(RunError, match=r"S-4.A1.h5 is not what it was"):
        data.rows.mapped()
    assert not data.rows.is_cached
    assert not list(store.folder().glob("*.partial"))


def test_old_arrays_make_way_and_a_full_disk_is_explained(tmp_path, on_disk, monkeypatch):
    old, new, third = (read(write_slides(tmp_path / str(seed), make_bags(seed=seed))).rows for seed in range(3))
    old.mapped()
    os.utime(store.folder() / f".{old.key}.receipt", (time.time() - 31 * 86400,) * 2)
    new.mapped()
    assert (old.is_cached, new.is_cached) == (False, True)
    monkeypatch.setattr(store, "_SPARE_BYTES", 1 << 60)
    with pytest.raises(RunError, match=f"the cache needs .* set {VARIABLE}"):
        third.mapped()
    assert new.is_cached


def test_blocks_and_hashes_are_those_of_the_rows_in_memory(tmp_path, monkeypatch):
    keys = write_slides(tmp_path, BAGS)
    held = read(keys)
    monkeypatch.setattr(rows, "IN_MEMORY", 0)
    monkeypatch.setattr("lspray.data.blocks._VALUES", 120)
    stored = read(keys)
    blocks = list(in_blocks(stored))
    assert (stored.on_disk, held.on_disk, len(blocks) > 3) == (True, False, True)
    assert np.array_equal(example_hashes(stored), example_hashes(held))
    assert np.array_equal(np.concatenate([example_hashes(block) for block in blocks]), example_hashes(held))
    assert sum((block.names for block in blocks), ()) == held.names
    assert np.array_equal(np.concatenate([block.locations for block in blocks]), held.locations)


def test_what_can_be_predicted(tmp_path):
    keys, later = write_slides(tmp_path / "a", BAGS), write_slides(tmp_path / "b", other := make_bags(4, seed=1))
    spec, reading = DataSpec(**keys | {"root": None}), read(keys).reading
    (tmp_path / "few.csv").write_text("slide_id\nS-7.A1\n")
    for given, bags in (
        (later["path"], other),
        (later["root"], other),
        (f"{later['root']}/S-2.A1.h5", other[2:3]),
        (tmp_path / "few.csv", BAGS[7:8]),
        (pd.DataFrame({"slide_id": ["S-7.A1"]}), BAGS[7:8]),
    ):
        assert np.array_equal(load_unlabelled(spec, given, None, 6, reading).rows, np.concatenate(bags))
    narrow = write_slides(tmp_path / "c", make_bags(2, width=5))
    with pytest.raises(InputError, match=r"a width other than 6: S-0.A1 \(5\), S-1.A1"):
        load_unlabelled(spec, narrow["path"], None, 6, reading)


def test_a_cache_that_another_process_holds_is_done_without(monkeypatch):
    monkeypatch.setattr(cache, "_PATIENCE", 0.01)
    with cache.Cache("some", "entries") as first:
        first.add([("a", b"1")])
        with closing(sqlite3.connect(cache_folder("some") / "entries.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            first.add([("b", b"2")])
            assert (first["a"], first["b"], first.is_saved) == (b"1", b"2", False)
