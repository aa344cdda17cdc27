"""Which files are found, and what their folders say."""

import numpy as np
import pytest

from lspray.data import DataSpec, load, load_unlabelled
from lspray.data.findings import FindingKind
from lspray.data.raw import Request
from lspray.data.readers.class_folders import labelled_files
from lspray.data.readers.folders import Folder
from lspray.data.registry import FILE_KINDS
from lspray.errors import InputError
from lspray.support.cache import VARIABLE

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(tmp_path_factory.mktemp("cache")))


def put(folder, paths, start=0):
    """Each is a bag of one row, whose value is its number."""
    for i, path in enumerate(paths.split(), start):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / path).open("wb") as file:
            np.save(file, [[float(i)]])


def table(path, names):
    path.parent.mkdir(exist_ok=True)
    path.write_text("file,label\n" + "".join(f"{name},{'ab'[i % 2]}\n" for i, name in enumerate(names.split())))
    return str(path)


def kinds(data):
    return [finding.kind for finding in data.findings]


def test_a_class_may_be_a_link_and_a_loop_is_not_followed(tmp_path):
    put(tmp_path, "data/a/1.npy data/b/1.npy elsewhere/1.npy")
    (tmp_path / "data/c").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/a/back").symlink_to(tmp_path / "data")
    assert load(DataSpec(path=tmp_path / "data")).names == ("a/1.npy", "b/1.npy", "c/1.npy")


def test_images_that_differ_only_in_suffix_are_two(tmp_path):
    put(tmp_path, "a/1.png a/1.jpg b/1.png")
    _, paths = labelled_files(Folder(str(tmp_path)), list(FILE_KINDS.values()), Request(DataSpec(path=tmp_path)))
    assert paths == ["a/1.jpg", "a/1.png", "b/1.png"]
    assert [len(found) for found in Folder(str(tmp_path)).locate(["a/1", "a/1.png"], (".jpg", ".png"))] == [2, 1]


def test_no_file_is_dropped_without_a_word(tmp_path):
    put(tmp_path, "a/1.npy a/2.npz a/README.txt a/Thumbs.db b/1.npy b/1.jpg")
    with pytest.raises(InputError, match=r"(?s)1 of 3 files.*type that lspray cannot read.*a/2.npz"):
        load(DataSpec(path=tmp_path))
    data = load(DataSpec(path=tmp_path, skip_bad_files=True))
    assert [(found.kind, found.examples) for found in data.findings] == [
        (FindingKind.OTHER_FILES, ("a/README.txt",)),
        (FindingKind.BAD_FILES, ("a/2.npz",)),
    ]
    with pytest.raises(InputError, match=r"cannot read.*: a/2 \(.npz\), a/2.npz\n  not in .*: a/3\n"):
        load(DataSpec(path=table(tmp_path / "t.csv", "a/1 a/2 a/2.npz a/3"), file="file"))


@pytest.mark.parametrize(
    ("paths", "is_test"),
    [
        ("train/a/1.npy train/b/2.npy test/3.npy test/4.npy", None),
        ("train/a/1.npy train/b/2.npy", None),
        ("seg_train/a/1.npy seg_train/b/2.npy seg_test/a/3.npy seg_pred/4.npy", [True, False, False]),
        ("a/train/1.npy b/train/2.npy b/test/3.npy", [False, True, False]),
    ],
)
def test_parts_are_no_classes(tmp_path, paths, is_test):
    put(tmp_path, paths)
    data = load(DataSpec(path=tmp_path))
    assert data.classes == ("a", "b")
    assert (None if data.is_test is None else data.is_test.tolist()) == is_test
    assert (FindingKind.UNLABELLED in kinds(data)) == ("4.npy" in paths)


def test_a_class_may_be_called_train(tmp_path):
    put(tmp_path, "train/1.npy bus/2.npy")
    assert load(DataSpec(path=tmp_path)).classes == ("bus", "train")


def test_tiles_in_a_slides_folder_stay_together(tmp_path):
    put(tmp_path / "x", "a/s1/1.npy a/s1/2.npy a/s2/1.npy b/s2/1.npy b/s3/1.npy")
    data = load(DataSpec(path=tmp_path / "x"))
    assert data.groups.tolist() == [0, 0, 1, 1, 2] and FindingKind.REPEATED_SUBJECT in kinds(data)
    assert load(DataSpec(path=tmp_path / "x", group=False)).groups is None
    assert load(DataSpec(path=tmp_path / "x", bag="folder")).names == ("a/s1", "a/s2", "b/s2", "b/s3")
    put(tmp_path / "y", "a/images/1.npy a/images/2.npy b/images/1.npy")
    assert load(DataSpec(path=tmp_path / "y")).groups is None


@pytest.mark.parametrize("has_root", [False, True])
@pytest.mark.parametrize(
    ("later_table", "later_files"),
    [
        ("new/labels.csv", "new/files"),
        ("new/labels.csv", "new"),
        ("new/labels.csv", "new/some/where"),
        ("old/test.csv", "old/test_files"),
    ],
)
def test_a_name_belongs_to_its_own_table(tmp_path, has_root, later_table, later_files):
    put(tmp_path / "old/files", "1.npy 2.npy")
    keys = {"path": table(tmp_path / "old/labels.csv", "1 2"), "file": "file"}
    trained = load(DataSpec(**keys)).reading
    put(tmp_path / later_files, "1.npy 2.npy", start=10)
    later = table(tmp_path / later_table, "1 2")
    assert load_unlabelled(DataSpec(**keys), later, None, 1, trained).rows.ravel().tolist() == [10, 11]
    if has_root or later_table.startswith("new"):
        both = load(DataSpec(**keys, test_path=later, root=tmp_path / "old/files" if has_root else None))
        assert both.rows.ravel().tolist() == [0, 1, 10, 11]
    (tmp_path / later_files / "2.npy").unlink()
    with pytest.raises(InputError, match="1 of 2 files"):
        load_unlabelled(DataSpec(**keys), later, None, 1, trained)


def test_two_tables_in_one_folder_each_take_the_subfolder_of_their_name(tmp_path):
    put(tmp_path, "train/1.npy train/2.npy test/1.npy test/2.npy")
    tables = {"path": table(tmp_path / "train.csv", "1 2"), "test_path": table(tmp_path / "test_labels.csv", "1 2")}
    assert load(DataSpec(**tables, file="file")).rows.ravel().tolist() == [0, 1, 2, 3]


def test_names_that_could_be_of_either_folder_are_refused(tmp_path):
    put(tmp_path, "files/1.npy files/2.npy files/3.npy")
    spec = DataSpec(path=table(tmp_path / "labels.csv", "1 2 3"), file="file")
    trained, later = (
        load(spec.model_copy(update={"root": str(tmp_path / "files")})).reading,
        table(tmp_path / "new.csv", "1 2"),
    )
    put(tmp_path, "copies/1.pt copies/2.pt copies/3.pt")
    assert load_unlabelled(spec, later, None, 1, trained).rows.ravel().tolist() == [0, 1]
    put(tmp_path, "others/1.npy others/2.npy")
    with pytest.raises(InputError, match=r"others, and of training files.*--set root"):
        load_unlabelled(spec, later, None, 1, trained)


@pytest.mark.parametrize("has_root", [False, True])
def test_a_test_table_may_share_the_training_folder_but_not_its_examples(tmp_path, has_root):
    put(tmp_path / "old/files", "1.npy 2.npy 3.npy 4.npy")
    keys = {"path": table(tmp_path / "old/labels.csv", "1 2"), "file": "file"}
    keys["root"] = tmp_path / "old/files" if has_root else None

    def tested(place, names):
        data = load(DataSpec(**keys, test_path=table(tmp_path / place, names)))
        return data.rows.ravel()[data.is_test].tolist()

    assert tested("old/later.csv", "3 4") == tested("new/later.csv", "3 4") == [2, 3]
    assert tested("old/later.csv", "3 4 1") == [2, 3, 0]
    assert tested("new/later.csv", f"{tmp_path}/old/files/1.npy {tmp_path}/old/files/2.npy") == [0, 1]
    for place, names in ("old/later.csv", "01 02"), ("new/later.csv", "1 2"), ("new/later.csv", "3 4 1"):
        with pytest.raises(InputError, match="lead to training examples' files"):
            tested(place, names)
