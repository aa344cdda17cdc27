"""Tell a file's format from its content and name, and hand it to that reader."""

import re
from collections.abc import Callable, Iterable
from itertools import islice

from lspray.data.features.tokens import is_token_feature
from lspray.data.raw import RawData, Request
from lspray.data.readers.archives import member_names, read_mat, read_npz
from lspray.data.readers.conll import read_conll, read_conllu
from lspray.data.readers.files import File
from lspray.data.readers.msrc12 import RECORDING, is_frame, read_msrc12
from lspray.data.readers.numerals import is_number, is_word, number
from lspray.data.readers.ocr import read_ocr
from lspray.data.readers.parquet import read_parquet
from lspray.data.readers.svmlight import read_svmlight
from lspray.data.readers.table import read_csv, read_musk
from lspray.data.readers.timeseries import read_ts
from lspray.data.spec import KEYS, DataSpec
from lspray.errors import InputError

_READERS: dict[str, Callable[[File, Request], RawData]] = {
    "csv": read_csv,
    "parquet": read_parquet,
    "musk": read_musk,
    "npz": read_npz,
    "mat": read_mat,
    "svmlight": read_svmlight,
    "ts": read_ts,
    "msrc12": read_msrc12,
    "ocr": read_ocr,
    "conll": read_conll,
    "conllu": read_conllu,
}
_SUFFIXES = {
    **{f".{name}": name for name in ("parquet", "npz", "mat", "svmlight", "ts", "conll", "conllu")},
    **dict.fromkeys((".libsvm", ".svm"), "svmlight"),
    **dict.fromkeys((".iob", ".iob2", ".bio"), "conll"),
}
_ENOUGH = 4000  # characters of a line to judge it by
_TS = re.compile(r"@(problemname|timestamps|univariate|classlabel)\s+\S", re.IGNORECASE)
_SVMLIGHT = re.compile(r"([^\s:]+\s+)?(qid:\S+\s+)?\d+:[-+.\deE]+(\s+\d+:|\s*(#|$))")
_CONLLU = re.compile(r"[\d.-]+(\t[^\t]+){2}\t[A-Z_]+(\t[^\t]+){2}\t[\d_]+\t[a-z_:]+(\t[^\t]+){2}")
_WORKBOOK = "is a spreadsheet's workbook; save the sheet as CSV"
_REFUSED = {
    rb"\x80[\x02-\x05]": "is a pickle, which lspray never loads; save the arrays with numpy.savez",
    rb"\x93NUMPY": "is a single array; save X and y together with numpy.savez",
    rb"\x89HDF": "is an HDF5 file; save the arrays with numpy.savez, or write a loader",
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"version https://": "is a Git LFS pointer; fetch the data with git lfs pull",
}


def read(location: str, request: Request) -> RawData:
    spec = request.spec
    file = File(location, spec.encoding)
    stored = _stored_format(file)
    given = spec.format if request.labelled else None if stored else _text_override(spec)
    name = given or stored or _text_format(file, request)
    if stored and name != stored:
        raise InputError(f"{file.name} is in the {stored} format, not {name}; remove 'format'")
    if request.labelled:
        try:
            spec.check_keys(name)
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from None
    return _READERS[name](file, request)


def _text_override(spec: DataSpec) -> str | None:
    """The training data's `format`, if a text file can have it."""
    return None if spec.format in ("parquet", "npz", "mat") else spec.format


def _stored_format(file: File) -> str | None:
    """The format of a folder or a binary file; None for text."""
    if file.children() is not None:
        return "msrc12"
    for magic, problem in _REFUSED.items():
        if re.match(magic, file.magic):
            raise InputError(f"{file.name} {problem}")
    if file.magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        members = member_names(file)
        if not any(name.endswith(".npy") for name in members):
            workbook = "[Content_Types].xml" in members or "mimetype" in members
            raise InputError(f"{file.name} {_WORKBOOK if workbook else 'is a zip archive with no arrays; unpack it'}")
        return "msrc12" if "joints_mm.npy" in members else "npz"
    return "parquet" if file.magic.startswith(b"PAR1\x15") else "mat" if file.magic.startswith(b"MATLAB ") else None


def _text_format(file: File, request: Request) -> str:
    if file.suffix in _SUFFIXES:
        return _SUFFIXES[file.suffix]
    if file.suffix == ".tagstream":
        raise InputError(f"{file.name} holds only a recording's action points; name its folder")
    head = [line[:_ENOUGH].strip() for line in islice(file.lines(), 500)]
    lines = [line for line in head if line and not line.startswith(("#", "%"))][:20]
    if not lines:
        return "csv"
    if lines[0].lower().startswith("@relation"):
        raise InputError(f"{file.name} is in the ARFF format; use the .ts or CSV copy of this data")
    if _TS.match(lines[0]):
        return "ts"
    if _most(map(_SVMLIGHT.match, lines)):
        return "svmlight"
    if RECORDING.fullmatch(file.stem) or all(map(is_frame, lines[:3])):
        return "msrc12"
    if all(map(_CONLLU.fullmatch, lines)):
        return "conllu"
    spec = request.spec
    rows = [re.split(r" *[,;\t|] *" if re.search("[,;\t|]", line) else " +", line.replace('"', "")) for line in lines]
    rows = [cells for cells in rows if any(map(is_number, cells))]
    named = bool(re.search(r"\b(label|class)\b", lines[0], re.IGNORECASE))
    if spec.label is None and spec.bag is None and not named and _is_ocr(rows, request.labelled):
        return "ocr"
    own_layout = isinstance(spec.label, str) or spec.label in (0, 1) or 0 in spec.ignore
    if not own_layout and _most(map(_is_musk, rows)) and (file.suffix == ".data" or "MUSK-" in rows[0][0]):
        return "musk"
    if any(map(is_token_feature, (request.feature_names or ())[:1])):
        return "conll"
    as_table = any(getattr(spec, key) not in (None, ()) for key in KEYS["csv"] - KEYS["conll"])
    as_table |= not isinstance(spec.label, int | None) or (file.suffix in (".csv", ".tsv") and "" not in head)
    return "conll" if not as_table and _most(map(_is_tagged_token, lines)) else "csv"


def _most(votes: Iterable[object]) -> bool:
    """A few damaged lines must not hide the format, or its reader could not say what is wrong with them."""
    counted = list(map(bool, votes))
    return 2 * sum(counted) > len(counted)


def _is_ocr(rows: list[list[str]], labelled: bool) -> bool:
    """Each row's third cell is the id of the next row, or -1; the second, when the letters are left out."""
    rows = [cells for cells in rows if len(cells) > 6 and is_number(cells[0])]
    following = 2 if labelled or not _most(is_number(cells[1]) for cells in rows) else 1
    ids, links = ([number(cells[j], ".") for cells in rows] for j in (0, following))
    chained = (link == below != own for own, link, below in zip(ids, links, ids[1:], strict=False) if link != -1)
    return -1 in links and _most(chained)


def _is_musk(cells: list[str]) -> bool:
    return len(cells) > 3 and is_word(cells[0]) and is_word(cells[1]) and is_number(cells[2])


def _is_tagged_token(line: str) -> bool:
    """Words in columns. A table of features has numbers."""
    cells = line.split()
    return len(cells) > 1 and not re.search("[,;|]", line) and not any(map(is_number, cells))
