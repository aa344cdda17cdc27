"""Examples that are files: named by a column of a table, or lying in a folder for each class."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from lspray.data.findings import DataWarning
from lspray.data.raw import RawData, Request, gather, objects, plain
from lspray.data.readers.files import File
from lspray.data.readers.folders import Folder, Located, parent
from lspray.data.readers.named_columns import read_named_columns
from lspray.data.reading import FileLayout
from lspray.data.registry import FILE_KEYS, FILE_KINDS, FileKind
from lspray.data.spec import PART_NAMES, DataSpec, is_url, local_path
from lspray.errors import InputError, listed

_SUFFIXES = tuple(suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes)
_SHOWN = 12  # files named for each fault


@dataclass
class Listing:
    """Each row of `examples` stands for a file, and holds its position in `names` and `files`.

    An example has one file, unless `bag` brings several together. `files` has None where `faults` says why.
    """

    examples: RawData
    names: list[str]
    files: list[Located | None]
    spec: DataSpec
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)

    def found(self) -> Iterator[tuple[int, Located]]:
        return ((i, file) for i, file in enumerate(self.files) if file is not None)

    def reject(self, i: int, fault: str, detail: str = "") -> None:
        """Files with one `fault`, such as "empty", are listed together."""
        self.faults[i] = fault, detail

    def sound(self) -> tuple[RawData, list[int]]:
        """The examples, and their files' positions in order. Raises all faults at once, unless they are to be skipped.

        `offsets` of the examples counts files.
        """
        examples, order = self.examples, self.examples.rows[:, 0]
        if self.faults:
            good = ~np.isin(order, list(self.faults))
            count = f"{len(self.faults):,} of {len(order):,} files"
            if not (self.spec.skip_bad_files and good.any()):
                advice = "\nMend them, or set 'skip_bad_files: true' to leave them out" if good.any() else ""
                raise InputError(f"{examples.source}: {count} cannot be used:{self._faults()}{advice}")
            warnings.warn(f"{examples.source}: left out {count}:{self._faults()}", DataWarning, stacklevel=2)
            examples.rows, examples.offsets = examples.rows[good], np.append(0, np.cumsum(good))[examples.offsets]
            examples = examples.only(np.diff(examples.offsets) > 0)
        return examples, examples.rows[:, 0].tolist()

    def _faults(self) -> str:
        named = defaultdict(list)
        for i, (fault, detail) in sorted(self.faults.items()):
            named[fault].append(self.names[i] + (f" ({detail})" if detail else ""))
        rest = {fault: f" and {len(own) - _SHOWN:,} more" * (len(own) > _SHOWN) for fault, own in named.items()}
        return "".join(f"\n  {fault}: {', '.join(own[:_SHOWN])}{rest[fault]}" for fault, own in named.items())


def is_files(folder: File, request: Request) -> bool:
    """Whether a folder holds a folder of files for each class."""
    return len({name.split("/")[0] for name in _in_classes(Folder(folder.location), _SUFFIXES)}) > 1


def read_files(file: File, request: Request, frame: Any = None) -> RawData:
    """If the table is a DataFrame, `frame`, then `file` only says where it is taken to lie."""
    spec, trained = request.spec, request.reading.files
    kinds = {name: kind for name, kind in FILE_KINDS.items() if trained is None or trained.kind == name}
    suffixes = tuple(suffix for kind in kinds.values() for suffix in kind.suffixes)
    if frame is None and (file.is_folder or not (request.labelled or _is_table(file, spec, suffixes))):
        examples, names, folders = _without_table(file, request, suffixes)
    else:
        examples, names, folders = _with_table(file, frame, request, trained)
    if request.labelled:
        spec.check_keys("files", f"{file.name}: ")
    name, folder = _best_match(names, folders, kinds)
    if request.labelled:
        spec.refuse(FILE_KEYS - FILE_KINDS[name].keys, f"files of {name}", f"{file.name}: ")
    listing = Listing(examples, names, [], spec)
    for i, matches in enumerate(folder.locate(names, FILE_KINDS[name].suffixes)):
        listing.files.append(matches[0] if len(matches) == 1 else None)
        if not matches:
            listing.reject(i, f"not in {folder.name}")
        elif len(matches) > 1:
            listing.reject(i, "found more than once; set 'root' to one folder", listed([m.name for m in matches], 2))
    module, function = FILE_KINDS[name].reader.split(":")
    read: Callable[[Listing, Request], RawData] = getattr(import_module(module), function)
    examples = read(listing, request)
    layout = trained or FileLayout(name, _roots(file, folder))
    examples.reading = replace(examples.reading, format="files", files=layout)
    return examples


def named_files(spec: DataSpec) -> Iterator[str]:
    """Where the files are that the table, and the test table, name."""
    trained = None
    for location in filter(None, (spec.path, spec.test_path)):
        table = File(location, spec.encoding)
        _, names, folders = _with_table(table, None, Request(spec), trained)
        kind, folder = _best_match(names, folders, FILE_KINDS)
        trained = FileLayout(kind, _roots(table, folder))
        yield from (match.location for matches in folder.locate(names, FILE_KINDS[kind].suffixes) for match in matches)


def _best_match(names: list[str], folders: list[Folder], kinds: dict[str, FileKind]) -> tuple[str, Folder]:
    for deep in False, True:
        counts = {(k, f): f.count(names[:100], kinds[k].suffixes, deep) for f in folders for k in kinds}
        if any(counts.values()):
            break
    return max(counts, key=counts.__getitem__)


def _is_table(file: File, spec: DataSpec, suffixes: Sequence[str]) -> bool:
    """What is to be predicted may be a table like the training one, or a single example's file."""
    if file.suffix not in suffixes or spec.file is None:
        return spec.file is not None
    if file.suffix not in (".csv", ".txt"):
        return False
    return isinstance(spec.file, int) or any(plain(spec.file) in plain(line) for line in file.head[:5])


def _with_table(
    file: File, frame: Any, request: Request, trained: FileLayout | None
) -> tuple[RawData, list[str], list[Folder]]:
    spec = request.spec
    if spec.file is None:
        raise InputError(f"{file.name}: which column names each example's file? Set 'file'")
    examples, names = read_named_columns(file if frame is None else frame, request, "file")
    if examples.names is None:
        examples.names = names
    beside = parent(file.location)
    # A later table's files lie as the training table's did, or beside it, or among the training files.
    relative, absolute = trained.roots if trained and trained.roots else (".", beside)
    roots = (
        [spec.root]
        if spec.root
        else dict.fromkeys([beside if relative == "." else f"{beside}/{relative}", beside, absolute])
    )
    folders = [Folder(root, but=file.location) for root in roots]
    if spec.root and not is_url(spec.root) and not File(spec.root).is_folder:
        raise InputError(f"'root' is {folders[0].name}, which is not a folder")
    return examples, names.tolist(), folders


def _without_table(file: File, request: Request, suffixes: Sequence[str]) -> tuple[RawData, list[str], list[Folder]]:
    folder = Folder(file.location if file.is_folder else parent(file.location))
    if request.labelled:
        request.spec.refuse({"file", "root", "label", "bag", "group", "fold", "id"}, f"the folder {file.name}")
        # A stray file of another kind, such as a README, is no example.
        names = max((_in_classes(folder, kind.suffixes) for kind in FILE_KINDS.values()), key=len)
    else:
        names = folder.with_suffix(suffixes) if file.is_folder else [file.location.rsplit("/", 1)[-1]]
    if not names:
        raise InputError(f"{file.name} holds no file that ends in {listed(suffixes)}")
    columns = {"id": objects(names)}
    if request.labelled:
        paths = [name.split("/") for name in names]
        has_parts = all(len(path) > 2 and PART_NAMES.fullmatch(path[0]) for path in paths)  # as in train/cat/1.jpg
        columns["label"] = objects(path[has_parts] for path in paths)
        if has_parts and any(path[0].lower().startswith("test") for path in paths):
            columns["fold"] = objects(path[0] for path in paths)
    rows = np.arange(len(names))[:, None]
    return gather(rows, columns, None, file.name, lambda row, _: f"{file.name}/{names[row]}"), names, [folder]


def _in_classes(folder: Folder, suffixes: Sequence[str]) -> list[str]:
    return [name for name in folder.with_suffix(suffixes) if "/" in name]


def _roots(table: File, folder: Folder) -> list[str]:
    """Where the files of a later table are looked for. A URL may hold a password, and is not kept."""
    if is_url(folder.location) or is_url(table.location):
        return []
    return [os.path.relpath(folder.name, parent(table.name)), str(local_path(folder.name).absolute())]
