"""Which folder holds the files that a table names.

A name belongs to its own table. Cameras and scripts give the same names again and again, so the 1.png of a test table
is not the 1.png that the model was trained on.

The files of a new table, or of a test table, all come from the first of these places that holds any of them:

- the folder that lies beside it as `root` lay beside the training table, if that is another folder;
- the table's own folder, or one with its name, such as test/ for test.csv;
- the subfolders of those, unless the table lies beside the training table;
- the training files' folder. If another folder next to it has all the names too, the user is asked which is meant.
"""

import os
import posixpath
import re
from collections.abc import Sequence

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.paths import is_url, local_path
from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.readers.folders import Folder, parent
from lspray.data.registry import FILE_KINDS
from lspray.errors import InputError, listed


def folder_of(table: File, names: Sequence[str], suffixes: Sequence[str], request: Request) -> Folder:
    spec, trained = request.spec, request.reading.files
    beside = Folder(parent(table.location), but=table.location)
    root = Folder(spec.root, but=table.location) if spec.root else None
    if root and not is_url(root.location) and not File(root.location).is_folder:
        raise InputError(f"'root' is {root.name}, which is not a folder")
    is_test_table = _is_test_table(table, request)
    if root and not (is_test_table and trained and trained.roots):
        return root
    if not (trained and trained.roots):
        own = [beside, *(folder for folder in beside.subfolders() if _is_named_after(folder, table))]
        return next((folder for folder in own if folder.count(names, suffixes, deep=False)), beside)

    relative, absolute = trained.roots
    training = Folder(absolute, but=table.location)
    like_training = Folder(f"{beside.location}/{relative}", but=table.location) if relative != "." else beside
    has_moved = like_training.location != training.location
    named_alike = [folder for folder in _neighbours(beside, like_training) if _is_named_after(folder, table)]
    for folder in [like_training, beside, *named_alike] if has_moved else [*named_alike, beside]:
        if folder.count(names, suffixes, deep=False):
            return folder
    if not has_moved:
        if not is_test_table:
            _check_no_namesakes(table, training, names, suffixes)
        return training
    # A DataFrame lies nowhere, and all that is below the working folder may be a whole disk.
    may_search = table.name != "DataFrame" or not training.count(names, suffixes, deep=False)
    for folder in (like_training, beside) if may_search else ():
        if folder.count(names, suffixes, deep=True):
            return folder
    if not any(training.count(names, suffixes, deep) for deep in (False, True)):
        return beside
    if not root:
        message = (
            f"{table.name}: none of its files lies beside it, so they were taken from the training files' folder, "
            f"{training.name}. If they lie elsewhere, set 'root'."
        )
        request.findings.append(Finding(FindingKind.TRAINING_FOLDER, Action.READ_AS, message, key="root"))
    return training


def roots_to_keep(table: File, folder: Folder) -> list[str]:
    """Return the training files' folder, from their table and in full. A URL may hold a password, and is not kept."""
    if is_url(folder.location) or is_url(table.location):
        return []
    return [os.path.relpath(folder.name, parent(table.name)), os.path.normpath(local_path(folder.name).absolute())]


def is_test_table_in_training_folder(table: File, folder: Folder, request: Request) -> bool:
    trained = request.reading.files
    if not (_is_test_table(table, request) and trained and trained.roots):
        return False
    return roots_to_keep(table, folder)[1:] == trained.roots[1:]


def refuse_training_files(
    table: File, names: Sequence[str], training_table: File, training_names: Sequence[str], folder: Folder, kind: str
) -> None:
    """Refuse a test table whose names lead to the training examples' files, because its own files are then missing.

    A test table may share the training folder. If it also lies beside the training table, a few files in both are
    duplicates like any others. A full path is always taken at its word.
    """
    suffixes = FILE_KINDS[kind].suffixes
    in_training = {file.location for files in folder.locate(training_names, suffixes) for file in files}
    found = {name: files[0] for name, files in zip(names, folder.locate(names, suffixes), strict=True) if files}
    shared = [name for name, file in found.items() if file.location in in_training and not posixpath.isabs(name)]
    lie_together = parent(table.location) == parent(training_table.location)
    if len(shared) > (len(found) / 2 if lie_together else 0):
        raise InputError(
            f"{table.name}: {len(shared):,} of its {len(names):,} names ({listed(shared, 3)}) lead to training "
            f"examples' files in {folder.name}, which would be scored as test files. Put the test table and its files "
            "in a folder of their own, or give the files' full paths"
        )


def _is_test_table(table: File, request: Request) -> bool:
    return request.is_later_file and table.location == request.spec.test_path


def _neighbours(beside: Folder, like_training: Folder) -> list[Folder]:
    """Return the subfolders of the table's folder, and the folders next to the one that is like the training one."""
    if like_training is beside:
        return beside.subfolders()
    return beside.subfolders() + Folder(parent(like_training.location)).subfolders()


def _is_named_after(folder: Folder, table: File) -> bool:
    """Whether they are a pair such as test.csv and test_images, or Test_labels.csv and test."""
    own, tables = (set(re.split(r"[\W_]+", name.lower())) for name in (posixpath.basename(folder.name), table.stem))
    telling = tables - {"labels", "label", "images", "files", "slides", "features", "data", "meta", "metadata", ""}
    return bool(telling) and telling <= own


def _check_no_namesakes(table: File, training: Folder, names: Sequence[str], suffixes: Sequence[str]) -> None:
    """A neighbour that has all the training folder's names, such as masks or other features, is no rival to it."""
    if not training.count(names, suffixes, deep=False) or all(map(posixpath.isabs, names)):
        return
    for other in Folder(parent(training.location)).subfolders():
        if other.count(names, suffixes, deep=False) == len(names) and not training.own_names() <= other.own_names():
            raise InputError(
                f"{table.name}: its names are those of files in {other.name}, and of training files in "
                f"{training.name}; say which are meant, with --set root=FOLDER"
            )
