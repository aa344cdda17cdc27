"""Examples that are files: named by a column of a table, or lying in a folder for each class."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, gather, objects, plain
from lspray.data.readers.class_folders import has_class_folders, labelled_files, unlabelled_files
from lspray.data.readers.files import File
from lspray.data.readers.folders import Folder, Located, parent, suffix_of
from lspray.data.readers.formats import read_listed_table
from lspray.data.readers.roots import folder_of, is_test_table_in_training_folder, refuse_training_files, roots_to_keep
from lspray.data.reading import FileLayout, Reading
from lspray.data.registry import FILE_KEYS, FILE_KINDS, RAW_SLIDE, SCAN_SUFFIXES
from lspray.data.spec import DataSpec
from lspray.data.tables.roles import Role
from lspray.errors import InputError, listed

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN = 12  # files named for each fault
_SAMPLE = 100  # names that the kind of the files is judged by


@dataclass
class Listing:
    """Each row of `examples` stands for a file, and holds its position in `names` and `files`.

    An example has one file, unless `bag` brings several together. `files` has None where `faults` says why.
    """

    examples: RawData
    names: list[str]
    request: Request
    files: list[Located | None] = field(default_factory=list)
    faults: dict[int, tuple[str, str]] = field(default_factory=dict)

    def found(self) -> Iterator[tuple[int, Located]]:
        return ((i, file) for i, file in enumerate(self.files) if file is not None)

    def reject(self, i: int, fault: str, detail: str = "") -> None:
        """Note that a file cannot be used. Files with the same `fault`, such as "empty", are reported together."""
        self.faults[i] = fault, detail

    def sound(self) -> tuple[RawData, list[int]]:
        """Return the examples, whose `offsets` count files, and the positions of their files in order.

        All faults are raised at once, unless `skip_bad_files` is set.
        """
        examples = self.examples
        if self.faults:
            good = ~np.isin(examples.rows[:, 0], list(self.faults))
            count = f"{len(self.faults):,} of {len(good):,} files"
            if not (self.request.spec.skip_bad_files and good.any()):
                advice = "\nMend them, or set 'skip_bad_files: true' to leave them out" if good.any() else ""
                raise InputError(f"{examples.source}: {count} cannot be used:{self._described()}{advice}")
            message = f"{examples.source}: left out {count}:{self._described()}"
            names = tuple(self.names[i] for i in sorted(self.faults))
            finding = Finding(FindingKind.BAD_FILES, Action.LEFT_OUT, message, examples=names, key="skip_bad_files")
            self.request.findings.append(finding)
            examples.rows, examples.offsets = examples.rows[good], np.append(0, np.cumsum(good))[examples.offsets]
            examples = examples.only(np.diff(examples.offsets) > 0)
        return examples, examples.rows[:, 0].tolist()

    def _described(self) -> str:
        """Return a line for each kind of fault."""
        named = defaultdict(list)
        for i, (fault, detail) in sorted(self.faults.items()):
            named[fault].append(f"{self.names[i]} ({detail})" if detail else self.names[i])
        lines = ""
        for fault, names in named.items():
            lines += f"\n  {fault}: {', '.join(names[:_SHOWN])}"
            if len(names) > _SHOWN:
                lines += f" and {len(names) - _SHOWN:,} more"
        return lines


def is_files(folder: File, _: Request) -> bool:
    return has_class_folders(Folder(folder.location))


def read_files(file: File, request: Request, frame: "DataFrame | None" = None) -> RawData:
    """Read a table, a folder or, for a model, one example's file. A `frame` is taken to lie where `file` does."""
    spec, trained = request.spec, request.reading.files
    kinds = [trained.kind] if trained else list(FILE_KINDS)
    suffixes = [suffix for kind in kinds for suffix in FILE_KINDS[kind].suffixes]
    if frame is None and (file.is_folder or not (request.labelled or _is_table(file, spec, suffixes))):
        examples, names, folder = _without_table(file, kinds, request)
    else:
        examples, names = _with_table(file, frame, request)
        folder = folder_of(file, names, suffixes, request)
    kind = _kind_of(names, folder, kinds)
    if spec.path and spec.file is not None and is_test_table_in_training_folder(file, folder, request):
        _check_test_names(file, names, File(spec.path, spec.encoding), folder, kind, spec)
    if request.labelled:
        spec.check_keys("files", f"{file.name}: ")
        spec.refuse(FILE_KEYS - FILE_KINDS[kind].keys, f"files of {kind}", f"{file.name}: ")
    examples = read_listed(examples, names, folder, kind, request)
    layout = trained or FileLayout(kind, roots_to_keep(file, folder))
    examples.reading = replace(examples.reading, format="files", files=layout)
    return examples


def read_listed(examples: RawData, names: list[str], folder: Folder, kind: str, request: Request) -> RawData:
    """Find the files with these names, and give them to the reader of their `kind`, a key of FILE_KINDS."""
    listing, files = Listing(examples, names, request), FILE_KINDS[kind]
    for i, matches in enumerate(folder.locate(_main_names(names, kind), files.suffixes, files.namesakes_are_copies)):
        listing.files.append(matches[0] if len(matches) == 1 else None)
        if len(matches) > 1:
            in_one_folder = len({parent(match.location) for match in matches}) == 1
            advice = "give the name with its suffix" if in_one_folder else "set 'root' to one folder"
            listing.reject(i, f"found more than once; {advice}", listed([match.name for match in matches], 2))
        elif not matches:
            listing.reject(i, *_why_unfound(names[i], folder, kind))
    module, function = files.reader.split(":")
    read: Callable[[Listing, Request], RawData] = getattr(import_module(module), function)
    return read(listing, request)


def named_files(spec: DataSpec) -> Iterator[str]:
    """Yield the location of each file that the table or the test table names, and of any that accompanies one."""
    request = Request(spec)
    suffixes = [suffix for kind in FILE_KINDS.values() for suffix in kind.suffixes]
    for location in filter(None, (spec.path, spec.test_path)):
        table = File(location, spec.encoding)
        _, names = _with_table(table, None, request)
        folder = folder_of(table, names, suffixes, request)
        kind = _kind_of(names, folder, list(FILE_KINDS))
        files, names = FILE_KINDS[kind], _main_names(names, kind)
        found = list(folder.locate(names, files.suffixes, files.namesakes_are_copies))
        if files.companions:
            found += folder.locate([_without_suffix(name, files.suffixes) for name in names], files.companions)
        yield from (match.location for matches in found for match in matches)
        request = Request(spec, reading=Reading(files=FileLayout(kind, roots_to_keep(table, folder))))


def _check_test_names(table: File, names: list[str], training: File, folder: Folder, kind: str, spec: DataSpec) -> None:
    if not training.is_folder:
        training_names = _main_names(_with_table(training, None, Request(spec))[1], kind)
        refuse_training_files(table, _main_names(names, kind), training, training_names, folder, kind)


def _without_suffix(name: str, suffixes: Sequence[str]) -> str:
    return name.rpartition(".")[0] if suffix_of(name) in suffixes else name


def _main_names(names: list[str], kind: str) -> list[str]:
    """A table may name a WFDB record by its file of samples, where the reader starts from its header."""
    return [_without_suffix(name, FILE_KINDS[kind].companions) for name in names]


def _why_unfound(name: str, folder: Folder, kind: str) -> tuple[str, str]:
    """Return the fault and its detail."""
    other_types = [path for path in folder.namesakes(name) if suffix_of(path) not in FILE_KINDS[kind].suffixes]
    if not other_types:
        return f"not in {folder.name}", ""
    suffix = suffix_of(other_types[0])
    if suffix in SCAN_SUFFIXES:
        return RAW_SLIDE, ""
    detail = "" if suffix_of(name) == suffix else suffix or "no suffix"
    if any(suffix in other.suffixes for other in FILE_KINDS.values()):
        return f"of another type than the others, which are {kind}", detail
    return "of a type that lspray cannot read; convert them to one that its documentation lists", detail


def _kind_of(names: list[str], folder: Folder, kinds: list[str]) -> str:
    """Return the kind of file that most names are found as, and of equals the first."""
    for deep in (False, True):
        counts = {
            kind: folder.count(_main_names(names[:_SAMPLE], kind), FILE_KINDS[kind].suffixes, deep) for kind in kinds
        }
        if any(counts.values()):
            break
    return max(counts, key=counts.__getitem__)


def _is_table(file: File, spec: DataSpec, suffixes: Sequence[str]) -> bool:
    """What is to be predicted may be a table like the training one, or a single example's file."""
    if spec.file is None or file.suffix in SCAN_SUFFIXES:
        return False
    if file.suffix not in suffixes:
        return True
    if file.suffix not in (".csv", ".txt"):
        return False
    return isinstance(spec.file, int) or any(plain(spec.file) in plain(line) for line in file.head[:5])


def _with_table(file: File, frame: "DataFrame | None", request: Request) -> tuple[RawData, list[str]]:
    if request.spec.file is None:
        raise InputError(f"{file.name}: which column names each example's file? Set 'file'")
    examples, names = read_listed_table(file if frame is None else frame, request, Role.FILE)
    if examples.names is None:
        examples.names = names
    return examples, names.tolist()


def _without_table(file: File, kinds: list[str], request: Request) -> tuple[RawData, list[str], Folder]:
    folder = Folder(file.location if file.is_folder else parent(file.location))
    if request.labelled:
        return *labelled_files(folder, [FILE_KINDS[kind] for kind in kinds], request), folder
    if file.is_folder:
        kind = max(kinds, key=lambda kind: len(folder.with_suffix(FILE_KINDS[kind].suffixes)))
        names = unlabelled_files(folder, FILE_KINDS[kind], request)
    else:
        names = [file.location.rsplit("/", 1)[-1]]
    rows = np.arange(len(names))[:, None]
    return gather(rows, {"id": objects(names)}, None, file.name, lambda row, _: names[row]), names, folder
