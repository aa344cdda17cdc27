"""The table of formats. A new one is a module in `readers/` and a line in READERS.

The module has `read_<format>(file, request)`, which returns a `Table` or else `RawData`. If content or name can give
the format away, it also has `is_<format>(file, request) -> bool`. It is imported only when one of them is needed.
"""

from typing import NamedTuple

TEXT, FOLDER, ZIP = "text", "folder", rb"PK(\x03\x04|\x05\x06)"

_SPLIT = {"group", "fold", "train_folds", "test_folds"}
ARRAY_KEYS = _SPLIT | {"site", "label", "bag", "structure", "window", "noise"}
GRID_KEYS = {"features", "neighbourhood", "edge_features"}
_TAGGED = {"label", "token", "group", "features", "encoding", "encoder"}
_OF_FEATURES = {"ignore", "keep", "categorical", "missing"}
_OF_ANY_TABLE = {"join", "covariates", "survival"}
TABLE_KEYS = ARRAY_KEYS | _OF_FEATURES | _OF_ANY_TABLE | {"id", "row_id", "time", "channel"}
_DELIMITED = {"header", "delimiter", "decimal", "encoding"}
_TEXT_TABLE = TABLE_KEYS | _DELIMITED
_ANY_TABLE = _SPLIT | _DELIMITED | _OF_ANY_TABLE | {"sheet", "site", "categorical", "label", "bag", "id", "ignore"}
LISTING_KEYS = _ANY_TABLE | {"file", "root", "skip_bad_files"}
TEXT_COLUMN_KEYS = _ANY_TABLE | {"text", "encoder", "structure"}
_IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".ppm", ".pgm", ".jp2", ".avif", ".jfif")

SCAN_SUFFIXES = (".svs", ".ndpi", ".mrxs", ".scn", ".bif", ".czi", ".vsi", ".vms", ".isyntax", ".qptiff")
RAW_SLIDE = (
    "a scanned slide, and lspray reads only the features of its patches; make those with TRIDENT (python "
    "run_batch_of_slides.py --task all --wsi_dir SLIDES --job_dir OUT --patch_encoder resnet50), CLAM or STAMP, and "
    "set 'root' to the folder of .h5 files"
)


class FileKind(NamedTuple):
    """What a table may name in its `file` column. `reader` is a function from a `Listing` and a `Request` to `RawData`.

    `keys` are the data keys that it reads, besides the table's. If `namesakes_are_copies`, files that differ only in
    their suffix hold one example, and the first of `suffixes` is read. `companions` are the suffixes of further files
    that the reader opens under an example's name.
    """

    reader: str
    suffixes: tuple[str, ...]
    keys: frozenset[str] = frozenset()
    namesakes_are_copies: bool = False
    companions: tuple[str, ...] = ()


# The files are of the kind that most names are found as, and of equals the first.
FILE_KINDS = {
    "bags": FileKind(
        "lspray.data.bags.reader:read_bags", (".h5", ".hdf5", ".npy", ".pt", ".pth", ".csv"), namesakes_are_copies=True
    ),
    "images": FileKind("lspray.data.encoders.images:read_images", _IMAGES, frozenset({"encoder"})),
    "recordings": FileKind(
        "lspray.data.recordings.reader:read_recordings",
        (".hea", ".wav", ".flac", ".ogg", ".opus", ".mp3", ".aiff", ".aif"),
        frozenset({"rate", "front_end", "window", "noise"}),
        companions=(".dat", ".mat"),
    ),
    "texts": FileKind("lspray.data.encoders.texts:read_text_files", (".txt", ".text", ".md"), frozenset({"encoder"})),
}
FILE_KEYS = {key for kind in FILE_KINDS.values() for key in kind.keys}


class Reader(NamedTuple):
    """`keys` are the data keys that it reads, besides the paths; any other is an error.

    `suffixes` settle the format of a text file. `forms` are how it is stored: TEXT, FOLDER, or a pattern that a
    binary file's first bytes match. If it `is_table`, its reader returns a `Table`, and knows nothing of labels.
    """

    module: str
    keys: set[str]
    suffixes: str = ""
    forms: tuple[str | bytes, ...] = (TEXT,)
    is_table: bool = False


# A file has the first format that recognises it.
READERS = {
    "voc": Reader("voc", {"label", "train_folds", "test_folds", "encoder", "skip_bad_files"}, forms=(FOLDER,)),
    "parquet": Reader("parquet", TABLE_KEYS, ".parquet", (rb"PAR1\x15", FOLDER), is_table=True),
    "xlsx": Reader("workbook", TABLE_KEYS | {"sheet", "header", "decimal"}, ".xlsx", (ZIP,), is_table=True),
    "arff": Reader("arff", TABLE_KEYS | {"encoding"}, ".arff", is_table=True),
    "ts": Reader("timeseries", {"window", "noise", "encoding"}, ".ts"),
    "svmlight": Reader("svmlight", ARRAY_KEYS - {"label", "site"} | {"encoding"}, ".svmlight .libsvm .svm"),
    "msrc12": Reader("msrc12", _SPLIT | {"window", "noise", "features"}, forms=(TEXT, FOLDER, ZIP)),
    "conllu": Reader("conll", _TAGGED, ".conllu"),
    "ocr": Reader("ocr", _SPLIT | {"noise", "encoding"}),
    "musk": Reader("musk", _TEXT_TABLE - {"join"}),
    "conll": Reader("conll", _TAGGED | {"ignore", "keep"}, ".conll .iob .iob2 .iobes .bio .bioes .bilou .bmes"),
    "ucr": Reader("timeseries", {"window", "noise", "encoding"}),
    "csv": Reader("delimited", _TEXT_TABLE, is_table=True),
    "npz": Reader("archives", ARRAY_KEYS | GRID_KEYS | {"channels"}, ".npz", (ZIP,)),
    "mat": Reader("matlab", ARRAY_KEYS | {"channels"}, ".mat", (b"MATLAB ",)),
    "files": Reader("listing", LISTING_KEYS | FILE_KEYS, forms=(FOLDER,)),
}
