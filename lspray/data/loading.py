"""From a spec to a Dataset: read, choose the test set, add noise, compute features, and code the labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lspray.data import digits, limits
from lspray.data.assembly import assemble, made_safe_to_split, originals_as_read
from lspray.data.dataset import Dataset
from lspray.data.duplicates import find_originals
from lspray.data.features.grids import add_grid_features
from lspray.data.features.noise import add_noise
from lspray.data.features.skeletons import add_skeleton_features
from lspray.data.findings import Action, Finding, FindingKind, warn_of
from lspray.data.joining import align, join
from lspray.data.own_splits import with_test_set
from lspray.data.precision import find_origins
from lspray.data.raw import RawData, Request
from lspray.data.readers import formats
from lspray.data.readers.files import File
from lspray.data.readers.loader import call_loader
from lspray.data.readers.svmlight import settle_label_lists
from lspray.data.reading import Reading
from lspray.data.spec import DataSpec
from lspray.data.suspects import suspect_features
from lspray.data.written_labels import labelled_examples
from lspray.errors import InputError


def load(spec: DataSpec, seed: int = 0, reading: Reading | None = None) -> Dataset:
    """Read the data that a `DataSpec` describes, and return it as a `Dataset` with its labels.

    `seed` fixes the noise and the built-in digits. `reading` is what a trained model decided about its training file.
    If it is given, this file is read in the same way, and is not prepared for splitting.

    For example, `data = load(DataSpec(path="molecules.csv", label="active", bag="molecule"))` has its first bag in
    `data.rows[data.offsets[0] : data.offsets[1]]`, with the label `data.classes[data.labels[0]]`. In `rows`, a gap is
    NaN, and a category is its position in `data.categories`. Faults raise `InputError`, and findings warn with
    `DataWarning`.
    """
    request = Request(spec, reading=reading or Reading())
    if spec.builtin:
        return assemble(_digits(spec, seed), request)
    examples = labelled_examples(with_test_set(_read_with_test_file(request, seed), spec), request)
    _refuse_unsuited_keys(examples, spec)
    has_noise = bool(spec.noise)
    originals = originals_as_read(examples) if has_noise else None
    _add_features(examples, request, seed)
    data = assemble(examples, request)
    if not request.is_later_file:
        data = made_safe_to_split(data, originals if has_noise else find_originals(data), examples.site_column, request)
    request.findings.extend(suspect_features(data))
    warn_of(request.findings)
    return replace(data, findings=tuple(request.findings))


def load_unlabelled(
    spec: DataSpec, path: Any, feature_names: Sequence[str] | None, n_features: int, reading: Reading | None = None
) -> Dataset:
    """Return the examples in `path`, with the features of a model that was trained on `spec`. No noise is added.

    `path` may be a pandas DataFrame laid out like the training table. `n_features` counts the columns of the training
    rows, before windows. Labels are passed over, so `structure` cannot tell bags from tagged sequences: the model
    knows which it takes.
    """
    names = None if feature_names is None else tuple(feature_names)
    request = Request(spec.model_copy(update={"noise": None}), names, n_features, reading or Reading())
    examples = _read(path if hasattr(path, "columns") else str(path), request, 0)
    if examples.content == "vocabulary":
        _align_vocabulary(examples, request, n_features)
    _add_features(examples, request, 0)
    align(examples, names, n_features, "the model")
    examples.reading = request.reading
    warn_of(request.findings)
    return replace(assemble(examples, request), findings=tuple(request.findings))


def _digits(spec: DataSpec, seed: int) -> RawData:
    X, y = digits.digit_windows(spec.samples, digits.NOISE if spec.noise is None else spec.noise, seed)
    n_digits, n_windows, n_pixels = X.shape
    offsets, boxes = np.arange(n_digits + 1) * n_windows, digits.window_boxes(n_digits)
    return RawData("bags", X.reshape(-1, n_pixels), offsets, "the built-in digits", y, locations=boxes)


def _read_with_test_file(request: Request, seed: int) -> RawData:
    """Read `path`, and then `test_path` in the way that reading the first decided."""
    examples = _read(request.spec.path, request, seed)
    if request.is_later_file:
        examples.reading = request.reading
    elif examples.content == "numbers" and isinstance(examples.rows, np.ndarray) and examples.rows.dtype == np.float64:
        examples.reading = replace(examples.reading, origins=find_origins(examples.rows))
    if request.spec.test_path:
        examples = join(examples, _read(request.spec.test_path, replace(request, reading=examples.reading), seed))
    if examples.label_lists:
        settle_label_lists(examples, request)
    return examples


def _refuse_unsuited_keys(examples: RawData, spec: DataSpec) -> None:
    """Refuse the keys that the format allows, but that would do nothing to what this file turned out to hold."""
    source, has_one_label = examples.source, examples.structure in ("bags", "sequences")
    if examples.content != "pixels":
        spec.refuse({"neighbourhood", "edge_features"}, f"{source}, which has no grids")
    if examples.content == "numbers":
        spec.refuse({"features"}, f"{source}, which has its own features")
    if not has_one_label or len(examples) == examples.rows.shape[0]:
        spec.refuse({"window"}, f"{source}, which has no sequences of frames with one label each")
    if not has_one_label:
        spec.refuse({"covariates"}, f"{source}, whose examples have several labels each")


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
        return formats.read_frame(location, request)
    if request.spec.loader or location is None:
        return call_loader(location, request, seed)
    return formats.read(location, request)


def _align_vocabulary(examples: RawData, request: Request, width: int) -> None:
    own, names = examples.feature_names or (), request.feature_names
    if own and own[0].isdecimal():
        # svmlight numbers the features that other formats name or merely count.
        if not (names and names[0].isdecimal()):
            first = int(own[0])
            if (count := int(own[-1]) - first + 1) > width:
                raise InputError(f"{examples.source} has {count} features, but the model has {width}")
            align(examples, [str(first + j) for j in range(width)], width, "the model")
            examples.feature_names = names
        elif unseen := sorted(set(own) - set(names), key=int):
            message = f"{examples.source}: left out {len(unseen)} features that the model lacks, from index {unseen[0]}"
            request.findings.append(Finding(FindingKind.UNKNOWN_FEATURES, Action.LEFT_OUT, message))
    elif not set(own).intersection(names or ()):
        raise InputError(f"{examples.source} holds tokens, and none of their features is the model's")
    align(examples, names, width, "the model")
    examples.content = "numbers"


def _add_features(examples: RawData, request: Request, seed: int) -> None:
    """Add the noise, and replace the rows by their features. Only structured labels keep sparse rows."""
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
