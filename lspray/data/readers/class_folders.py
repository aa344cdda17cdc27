"""Examples with no table: the folders that their files lie in say their classes, their parts and their groups.

class/file        class/slide/file        train/class/file        class/train/file
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, gather, objects
from lspray.data.readers.folders import Folder, suffix_of
from lspray.data.registry import FILE_KINDS, SCAN_SUFFIXES, FileKind
from lspray.data.spec import PART_NAMES
from lspray.errors import InputError, listed

# What people keep beside their examples. A file of any other type is taken for an example that cannot be read.
_NOTES = ("", ".txt", ".md", ".rst", ".json", ".xml", ".yaml", ".yml", ".csv", ".tsv", ".log", ".html", ".pdf", ".py")
_OF_A_TABLE = {"file", "root", "label", "fold", "id", "site", "covariates", "survival", "join", "categorical", "sheet"}


class _Place(NamedTuple):
    """`part` is train, val or test, if the data has such parts. `below` are the folders between class and file."""

    part: str | None
    label: str
    below: list[str]


def has_class_folders(folder: Folder) -> bool:
    suffixes = [*SCAN_SUFFIXES, *(suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes)]
    paths = [path for path in folder.with_suffix(suffixes) if "/" in path]
    tops = {path.split("/")[0] for path in paths}
    return len(tops) > 1 or len({place.label for place in _places(paths).values()}) > 1


def labelled_files(folder: Folder, kinds: Sequence[FileKind], request: Request) -> tuple[RawData, list[str]]:
    """Return the examples, each of whose rows holds a position in the list of paths, and that list.

    The list has the files that lspray cannot read too, so that they are reported as faulty.
    """
    request.spec.refuse(_OF_A_TABLE, f"the folder {folder.name}")
    in_folders = [path for path in folder.paths if "/" in path]
    kind = max(kinds, key=lambda kind: sum(suffix_of(path) in kind.suffixes for path in in_folders))
    readable, others = _sorted_out(folder, kind, request)
    places = _places(sorted(readable + [path for path in others if suffix_of(path) not in _NOTES]))
    if not places:
        raise InputError(f"{folder.name} has no folder for each class; name a table of the files and their labels")
    if unlabelled := [path for path in readable if path not in places]:
        message = (
            f"{folder.name}: left out {len(unlabelled):,} files that lie in no class's folder and so have no label: "
            f"{listed(unlabelled, 3)}. lspray predict can label them."
        )
        request.findings.append(Finding(FindingKind.UNLABELLED, Action.LEFT_OUT, message, examples=tuple(unlabelled)))
    _note_passed_over(folder, [path for path in others if "/" in path and path not in places], request)

    paths = list(places)
    columns = {"id": objects(paths), "label": objects(place.label for place in places.values())}
    parts = [place.part for place in places.values()]
    if "test" in parts:
        columns["fold"] = objects(parts)
    subfolders = _subfolders(places)
    if _names_the_subfolders(request.spec.bag, "bag", subfolders, folder):
        named = zip(places.values(), subfolders or (), strict=True)
        columns["id"] = columns["bag"] = objects("/".join(filter(None, (p.part, p.label, sub))) for p, sub in named)
    if subfolders and request.spec.group is None:
        message = (
            f"{folder.name}: the files lie in {len(set(subfolders)):,} subfolders of their classes, such as "
            f"'{subfolders[0]}'. Each is taken for one slide or person, and stays on one side of every split. "
            "'bag: folder' makes each one example, and 'group: false' splits them freely."
        )
        request.findings.append(Finding(FindingKind.REPEATED_SUBJECT, Action.GROUPED, message, key="group"))
        columns["group"] = objects(subfolders)
    elif _names_the_subfolders(request.spec.group, "group", subfolders, folder):
        columns["group"] = objects(subfolders or ())
    rows = np.arange(len(paths))[:, None]
    return gather(rows, columns, None, folder.name, lambda row, _: f"{folder.name}/{paths[row]}"), paths


def unlabelled_files(folder: Folder, kind: FileKind, request: Request) -> list[str]:
    """Return the paths of the files that a model of this kind of file is to predict."""
    readable, others = _sorted_out(folder, kind, request)
    if not readable:
        held = f"; it has {listed(folder.paths, 3)}" if folder.paths else ""
        raise InputError(f"{folder.name} holds no file that ends in {listed(kind.suffixes)}{held}")
    _note_passed_over(folder, others, request)
    return readable


def _sorted_out(folder: Folder, kind: FileKind, request: Request) -> tuple[list[str], list[str]]:
    """Return the files of this kind, and those of other types, apart from any that accompany one of the first."""
    by_stem = defaultdict(list)
    for path in folder.with_suffix(kind.suffixes):
        by_stem[posixpath.splitext(path)[0]].append(path)
    others = [path for path in folder.paths if posixpath.splitext(path)[0] not in by_stem]
    if not kind.namesakes_are_copies:
        return folder.with_suffix(kind.suffixes), others
    ranked = [sorted(paths, key=lambda path: kind.suffixes.index(suffix_of(path))) for paths in by_stem.values()]
    if copies := [path for paths in ranked for path in paths[1:]]:
        message = f"{folder.name}: passed over {len(copies):,} files that are there in another format too: "
        request.findings.append(Finding(FindingKind.OTHER_FILES, Action.LEFT_OUT, f"{message}{listed(copies, 3)}."))
    return sorted(paths[0] for paths in ranked), others


def _note_passed_over(folder: Folder, paths: list[str], request: Request) -> None:
    if paths:
        message = f"{folder.name}: passed over {len(paths):,} files of another type: {listed(paths, 5)}."
        request.findings.append(Finding(FindingKind.OTHER_FILES, Action.LEFT_OUT, message, examples=tuple(paths)))


def _part(name: str) -> str | None:
    """Return the part that a folder such as Training, seg_test or val2017 holds."""
    for word in re.split(r"[\W\d_]+", name.lower()):
        if found := PART_NAMES.fullmatch(word):
            return "test" if found["test"] else "train" if word.startswith("train") else "val"
    return None


def _places(paths: Sequence[str]) -> dict[str, _Place]:
    """Return the place of each file that lies in the folder of a class."""
    folders = {path: path.split("/")[:-1] for path in paths if "/" in path}
    tops = {own[0] for own in folders.values()}
    is_divided = len(tops) == 1 or len({_part(top) for top in tops} - {None}) > 1
    has_training_part = any(_part(own[0]) == "train" and len(own) > 1 for own in folders.values())
    # A class may be called train, but not beside one that is called test, or beside one flat folder only.
    nested_tops = {own[0] for own in folders.values() if len(own) > 1}
    if has_training_part and (is_divided or len(nested_tops) == 1):
        in_parts = {path: own for path, own in folders.items() if _part(own[0]) and len(own) > 1}
        return {path: _Place(_part(own[0]), own[1], own[2:]) for path, own in in_parts.items()}
    if all(PART_NAMES.fullmatch(top) for top in tops):
        return {}
    if all(len(own) > 1 and PART_NAMES.fullmatch(own[1]) for own in folders.values()):
        return {path: _Place(_part(own[1]), own[0], own[2:]) for path, own in folders.items()}
    return {path: _Place(None, own[0], own[1:]) for path, own in folders.items()}


def _subfolders(places: dict[str, _Place]) -> list[str] | None:
    """Return for each file the name of the subfolder of its class that holds it, or None if there are no subfolders.

    A folder that all files lie in, such as class/images, says nothing. A name that two classes have is one slide.
    """
    below = [place.below for place in places.values()]
    while all(below) and len({own[0] for own in below}) == 1:
        below = [own[1:] for own in below]
    if not any(below):
        return None
    return [own[0] if own else path for path, own in zip(places, below, strict=True)]


def _names_the_subfolders(value: object, key: str, subfolders: list[str] | None, folder: Folder) -> bool:
    if value is None or value is False:
        return False
    if value != "folder" or not subfolders:
        raise InputError(f"{folder.name}: a folder offers only '{key}: folder', where its classes have subfolders")
    return True
