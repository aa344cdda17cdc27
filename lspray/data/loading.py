"""From a spec to a Dataset: read, choose the test set, add noise, compute features, and code the labels."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lspray.data import digits, limits
from lspray.data.dataset import Dataset
from lspray.data.features.grids import add_grid_features
from lspray.data.features.noise import add_noise
from lspray.data.features.skeletons import add_skeleton_features
from lspray.data.findings import DataWarning, warn_of
from lspray.data.labels import code_labels, position, task_of
from lspray.data.precision import find_origins, from_origins
from lspray.data.raw import RawData, Request, align, encode, join
from lspray.data.readers import formats
from lspray.data.readers.files import File
from lspray.data.readers.loader import call_loader
from lspray.data.readers.svmlight import settle_label_lists
from lspray.data.reading import Reading
from lspray.data.sources import DiskSource
from lspray.data.spec import PART_NAMES, DataSpec
from lspray.data.suspects import suspect_columns
from lspray.errors import InputError

_FEW_PLACES = 100_000


def load(spec: DataSpec, seed: int = 0, reading: Reading | None = None) -> Dataset:
    """The data that `spec` describes, with its labels. `seed` fixes the noise and the built-in digits.

    With `reading`, the file is read as that of a trained model was.
    """
    request = Request(spec, reading=reading or Reading())
    if spec.builtin:
        X, y = digits.digit_windows(spec.samples, digits.NOISE if spec.noise is None else spec.noise, seed)
        offsets = np.arange(len(X) + 1) * X.shape[1]
        rows, located = X.reshape(-1, X.shape[2]), digits.window_boxes(len(X))
        return _dataset(RawData("bags", rows, offsets, "the built-in digits", y, locations=located), spec)
    examples = _read(spec.path, request, seed)
    if request.is_later_file:
        examples.reading = request.reading
    elif examples.content == "numbers" and isinstance(examples.rows, np.ndarray) and examples.rows.dtype == np.float64:
        examples.reading = replace(examples.reading, origins=find_origins(examples.rows))
    if spec.test_path:
        later = replace(request, reading=examples.reading)
        examples = join(examples, _read(spec.test_path, later, seed))
    if examples.label_lists:
        settle_label_lists(examples, request)
    if spec.train_folds or spec.test_folds:
        examples = _split_by_folds(examples, spec)
    elif examples.folds is not None and examples.is_test is None:
        _split_by_names(examples, examples.folds)
    if examples.content != "pixels":
        spec.refuse({"neighbourhood", "edge_features"}, f"{examples.source}, which has no grids")
        if examples.content == "numbers":
            spec.refuse({"features"}, f"{examples.source}, which has its own features")
    if examples.structure not in ("bags", "sequences") or len(examples) == examples.rows.shape[0]:
        spec.refuse({"window"}, f"{examples.source}, which has no sequences of frames with one label each")
    _add_features(examples, request, seed)
    data = _dataset(examples, spec)
    for doubt in () if data.reading.bags or data.reading.encoder else suspect_columns(data):
        warnings.warn(doubt, DataWarning, stacklevel=2)
    warn_of(request.findings)
    return replace(data, findings=tuple(request.findings))


def load_unlabelled(
    spec: DataSpec, path: Any, feature_names: Sequence[str] | None, n_features: int, reading: Reading | None = None
) -> Dataset:
    """The examples in `path`, with the features of a model that was trained on `spec`. No noise is added.

    `path` may be a pandas DataFrame laid out like the training table. `n_features` counts the columns of the training
    rows, before windows. Labels are passed over, so `structure` cannot tell bags from tagged sequences: the model
    knows which it takes.
    """
    names = None if feature_names is None else tuple(feature_names)
    request = Request(spec.model_copy(update={"noise": None}), names, n_features, reading or Reading())
    examples = _read(path if hasattr(path, "columns") else str(path), request, 0)
    if examples.content == "vocabulary":
        _align_vocabulary(examples, names, n_features)
    _add_features(examples, request, 0)
    align(examples, names, n_features, "the model")
    examples.reading = request.reading
    warn_of(request.findings)
    return replace(_dataset(examples, spec), findings=tuple(request.findings))


def _read(location: Any, request: Request, seed: int) -> RawData:
    if request.spec.encoder or request.spec.text is not None or request.reading.encoder:
        from lspray.data.encoders.routing import read_encoded

        if (examples := read_encoded(location, request)) is not None:
            return examples
    if request.spec.file is not None or request.reading.format == "files":
        from lspray.data.readers.listing import read_files

        frame = location if hasattr(location, "columns") else None
        return read_files(File(location if frame is None else "DataFrame", request.spec.encoding), request, frame)
    if hasattr(location, "columns"):
        from lspray.data.readers.parquet import read_frame

        return read_frame(location, request)
    if request.spec.loader or location is None:
        return call_loader(location, request, seed)
    return formats.read(location, request)


def _align_vocabulary(examples: RawData, names: tuple[str, ...] | None, width: int) -> None:
    own = examples.feature_names or ()
    if own and own[0].isdecimal():
        # svmlight numbers the features that other formats name or merely count.
        if not (names and names[0].isdecimal()):
            first = int(own[0])
            if len(own) > width:
                raise InputError(f"{examples.source} has {len(own)} features, but the model has {width}")
            align(examples, [str(first + j) for j in range(width)], width, "the model")
            examples.feature_names = names
        elif unseen := sorted(set(own) - set(names), key=int):
            message = f"{examples.source}: left out {len(unseen)} features that the model lacks, from index {unseen[0]}"
            warnings.warn(message, DataWarning, stacklevel=2)
    elif not set(own).intersection(names or ()):
        raise InputError(f"{examples.source} holds tokens, and none of their features is the model's")
    align(examples, names, width, "the model")
    examples.content = "numbers"


def _split_by_folds(examples: RawData, spec: DataSpec) -> RawData:
    """The folds are spent on choosing the test set; the search makes its own splits of the rest."""
    if examples.folds is None:
        raise InputError(f"{examples.source}: train_folds and test_folds need 'fold', to say where the folds are")
    if examples.is_test is not None:
        spec.refuse({"train_folds", "test_folds"}, f"{examples.source}, which has its own test set")
    codes, folds = encode(examples.folds)
    train, test = (
        np.isin(codes, [position(fold, folds, key, examples.source) for fold in getattr(spec, key)])
        for key in ("train_folds", "test_folds")
    )
    if np.any(train & test):
        raise InputError(f"fold {folds[codes[train & test][0]]} is in both train_folds and test_folds")
    train, test = train if spec.train_folds else ~test, test if spec.test_folds else ~train
    if not (train.any() and test.any()):
        raise InputError(f"{examples.source}: no fold is left to {'test' if train.any() else 'train'} on")
    examples.is_test, examples.folds = test, None
    return examples if np.all(train | test) else examples.only(train | test)


def _split_by_names(examples: RawData, folds: Any) -> None:
    """Folds called train, validation and test are no cross-validation: they say which part is the test set."""
    codes, names = encode(folds)
    parts = [PART_NAMES.fullmatch(str(name)) for name in names]
    is_test = np.array([bool(part and part["test"]) for part in parts])
    if all(parts) and is_test.any() and not is_test.all():
        examples.is_test, examples.folds = is_test[codes], None


def _add_features(examples: RawData, request: Request, seed: int) -> None:
    # A stream of its own, so that the noise is independent of splits drawn from the same seed.
    rng = np.random.default_rng([seed, *b"noise"])
    if sparse.issparse(examples.rows):
        if examples.structure in ("tagged", "graphs") and examples.content != "pixels":
            if request.spec.noise:
                request.spec.refuse({"noise"}, f"the sparse features of {examples.source}")
            examples.rows.sum_duplicates()
            return
        limits.check_dense(examples.rows.shape[0], examples.rows.shape[1], f"{examples.source}, as dense rows,")
        examples.rows = examples.rows.toarray()
    if examples.content == "skeletons":
        add_skeleton_features(examples, request.spec, rng)
    elif examples.content == "pixels":
        add_grid_features(examples, request, rng)
    else:
        add_noise(examples.rows, request.spec.noise, rng)


def _dataset(examples: RawData, spec: DataSpec) -> Dataset:
    labels, classes = code_labels(examples, spec)
    rows = examples.rows
    if isinstance(rows, DiskSource):
        rows = rows.loaded_if_small()
    elif not sparse.issparse(rows):
        rows = from_origins(rows, examples.reading.origins)
    fields = {name: value for name, value in vars(examples).items() if name in Dataset.__dataclass_fields__}
    if examples.names is not None:
        fields["names"] = tuple(map(str, examples.names.tolist()))
    if examples.places is not None and (len(examples) <= _FEW_PLACES or isinstance(examples.places, np.ndarray)):
        fields["places"] = tuple(examples.places)  # which lets go of the file's text
    fields |= {key: encode(fields[key])[0] for key in ("groups", "folds") if fields[key] is not None}
    fields |= {"rows": rows, "labels": labels, "classes": classes, "task": task_of(examples, spec)}
    if examples.folds is not None:
        fields["fold_names"] = encode(examples.folds)[1]
    return Dataset(**fields)
