"""The PASCAL VOC layout: JPEGImages, Annotations and ImageSets. An image is labelled by what is in it, not where."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, gather, objects, plain
from lspray.data.readers.files import File
from lspray.data.readers.folders import Folder, suffix_of
from lspray.data.readers.listing import read_listed
from lspray.data.reading import FileLayout
from lspray.data.registry import FILE_KINDS
from lspray.data.spec import DataSpec
from lspray.errors import InputError, listed, shown, suggest

_DEEPEST = 3  # as in TrainVal/VOCdevkit/VOC2011
_TASKS = {"object": "Main", "action": "Action"}  # and their folders in ImageSets
_PARTS = ("train", "val", "test", "trainval")


class Thing(NamedTuple):
    name: str
    actions: list[str]
    box: list[float] | None
    is_difficult: bool


def is_voc(folder: File, _: Request) -> bool:
    return bool(_roots(folder))


def read_voc(folder: File, request: Request) -> RawData:
    if len(roots := _roots(folder)) != 1:
        held = f"holds several data sets; name one: {listed([File(root).name for root in roots])}"
        raise InputError(f"{folder.name} {held if roots else 'is not a folder with JPEGImages and Annotations'}")
    images, suffixes = Folder(f"{roots[0]}/JPEGImages"), FILE_KINDS["images"].suffixes
    # An annotation names no suffix, so of two images with one name it is taken to mean the JPEG.
    paths = sorted(images.with_suffix(suffixes), key=lambda path: (path.rpartition(".")[0], suffix_of(path) == ".jpg"))
    file_of = {path.rpartition(".")[0]: path for path in paths}
    stems, columns = _labelled(roots[0], request) if request.labelled else (list(file_of), {})
    if not stems:
        raise InputError(f"{images.name} holds no image")
    own = [file_of.get(stem, f"{stem}.jpg") for stem in stems]
    names, source = [f"JPEGImages/{name}" for name in own], File(roots[0]).name
    labels = columns.pop("labels", None)
    rows, columns["id"] = np.arange(len(names))[:, None], objects(names)
    examples = gather(rows, columns, None, source, lambda row, _: f"{source}/Annotations/{stems[row]}.xml")
    if request.labelled and labels is not None:
        examples.structure, examples.labels = "multilabel", labels
    elif isinstance(request.spec.label, tuple) and len(request.spec.label) > 1:
        examples.structure = "multilabel"
    examples = read_listed(examples, names, Folder(roots[0]), "images", request)
    examples.reading = replace(examples.reading, files=FileLayout("images"))
    return examples


def read_annotation(file: File) -> list[Thing]:
    """Boxes are moved from VOC's pixels, counted from 1, to edges counted from 0."""
    with file.opened_as("XML") as stream:
        things = []
        for element in ElementTree.parse(stream).getroot().findall("object"):
            corners = [element.findtext(f"bndbox/{key}") for key in ("xmin", "ymin", "xmax", "ymax")]
            box = [float(value) - (j < 2) for j, value in enumerate(corners) if value] if all(corners) else None
            actions = [action.tag for action in element.findall("actions/*") if (action.text or "").strip() == "1"]
            is_difficult = element.findtext("difficult", "").strip() == "1"
            things.append(Thing(element.findtext("name", "").strip(), actions, box, is_difficult))
        return things


def _roots(folder: File) -> list[str]:
    if not folder.is_folder:
        return []
    system, top = folder.on_system
    with folder.explaining_failures():
        for depth in range(_DEEPEST + 1):
            tops = _below(system, top, depth)
            found = [
                path for path in tops if all(system.isdir(f"{path}/{name}") for name in ("JPEGImages", "Annotations"))
            ]
            if found:
                return [folder.location.rstrip("/") + path.removeprefix(top.rstrip("/")) for path in found]
    return []


def _below(system: Any, top: str, depth: int) -> list[str]:
    paths = [top.rstrip("/")]
    for _ in range(depth):
        entries = [entry for path in paths for entry in system.ls(path, detail=True)]
        paths = sorted(entry["name"].rstrip("/") for entry in entries if entry["type"] == "directory")
        if len(paths) > 10:
            return []
    return paths


def _labelled(root: str, request: Request) -> tuple[list[str], dict[str, Any]]:
    """The images of the task, with their "label", or several "labels", and their "fold" if the split is asked for."""
    spec, source = request.spec, File(root).name
    files = [file for file in File(f"{root}/Annotations").children() if file.suffix == ".xml"]
    things = {file.name.removeprefix(f"{source}/Annotations/")[:-4]: read_annotation(file) for file in files}
    known = {name: "action" for own in things.values() for thing in own for name in thing.actions}
    known |= {thing.name: "object" for own in things.values() for thing in own if thing.name}
    if not known:
        raise InputError(f"{source}/Annotations names no object")
    task, wanted = _wanted(spec, known, source)
    part_of = _parts(f"{root}/ImageSets/{_TASKS[task]}")
    held: dict[str, Counter[str]] = {}
    for stem, own in things.items():
        sure, unsure = (_count(task, [thing for thing in own if thing.is_difficult == hard]) for hard in (False, True))
        # As in the challenge, an image whose only instances are marked difficult is neither positive nor negative.
        is_clear = all(sure[name] or not unsure[name] for name in wanted) if wanted else bool(sure)
        if is_clear and (task == "object" or sure or unsure) and (stem in part_of or not part_of):
            held[stem] = sure
    if not held:
        raise InputError(f"{source}: no image that ImageSets/{_TASKS[task]} lists has an annotation")
    columns = _labels(list(held.values()), wanted, request, task, source)
    if spec.train_folds or spec.test_folds:
        if not part_of:
            raise InputError(
                f"{source}: train_folds and test_folds name lists in ImageSets/{_TASKS[task]}; it has none"
            )
        columns["fold"] = objects(part_of[stem] for stem in held)
    return list(held), columns


def _count(task: str, things: list[Thing]) -> Counter[str]:
    return Counter(name for thing in things for name in (thing.actions if task == "action" else [thing.name]))


def _wanted(spec: DataSpec, known: dict[str, str], source: str) -> tuple[str, list[str]]:
    """The task, and the classes whose presence is the label; none if the label is the image's class."""
    given = spec.label if isinstance(spec.label, tuple) else () if spec.label is None else (spec.label,)
    by_plain = {plain(name): name for name in known}
    task = next((plain(str(name)) for name in given if plain(str(name)) in _TASKS.keys() - by_plain.keys()), None)
    if task and task not in known.values():
        raise InputError(f"{source} has no {task}s; it has {listed(sorted(known))}")
    if task or not given:
        given = () if spec.positive is None else (spec.positive,)
    for name in given:
        if plain(str(name)) not in by_plain:
            raise InputError(f"{source} has no object or action {shown(name)}; {suggest(str(name), sorted(known))}")
    wanted = [str(name) if str(name) in known else by_plain[plain(str(name))] for name in given]
    return task or (known[wanted[0]] if wanted else "object"), wanted


def _labels(held: list[Counter[str]], wanted: list[str], request: Request, task: str, source: str) -> dict[str, Any]:
    spec = request.spec
    if len(wanted) > 1:
        return {"labels": np.array([[int(name in own) for name in wanted] for own in held])}
    if wanted:
        names = (0, 1) if spec.positive in (None, 0, 1) else ("rest", spec.positive)
        return {"label": objects(names[wanted[0] in own] for own in held)}
    if mixed := sum(len(own) > 1 for own in held):
        fact = f"{source}: {mixed:,} of {len(held):,} images have several kinds of {task}"
        if spec.label is None:
            counts = Counter(name for own in held for name in own)
            choices = [f"{name} (in {count:,})" for name, count in sorted(counts.items())]
            raise InputError(f"{fact}; set 'label' to the one to look for, or to a list of them: {listed(choices)}")
        message = f"{fact}, and each is labelled by its most frequent."
        request.findings.append(Finding(FindingKind.SEVERAL_OBJECTS, Action.READ_AS, message, key="label"))
    return {"label": objects(own.most_common(1)[0][0] for own in held)}


def _parts(location: str) -> dict[str, str]:
    """The first list that each image is in."""
    lists = Folder(location).locate([f"{part}.txt" for part in _PARTS], [".txt"])
    part_of: dict[str, str] = {}
    for part, found in zip(_PARTS, lists, strict=True):
        for line in found[0].file.lines() if found and found[0].size else ():
            part_of.setdefault(line.strip(), part)
    part_of.pop("", None)
    return part_of
