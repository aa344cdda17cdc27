"""A fit's result as the ledger stores it: the held-out predictions, or the model if nothing was held out.

Predictions are zlib streams, one after another: the labels as int32, then the scores as float32 if they were kept,
then the evidence. Real-valued predictions have no labels, and stand in the scores' place as float64.
A test fit may add two streams: its `Shuffles` as int32, and a payload of its predictions for the shuffled examples.
"""

import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np

from lspray.metrics import Evidence, Predictions
from lspray.pipeline.shuffles import Shuffles

_MODEL = b"PK"


def pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    """Return a model's arrays as the content of `arrays.npz`."""
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    return content.getvalue()


def encode(predicted: Predictions, shuffled: tuple[Shuffles, Predictions] | None = None) -> bytes:
    values, scores, evidence = predicted.values, predicted.scores, predicted.evidence
    if values.dtype.kind == "f":
        parts = [b"", values.astype("<f8").tobytes()]
    else:
        parts = [values.astype("<i4").tobytes(), b"" if scores is None else scores.astype("<f4").tobytes()]
    parts.append(b"" if evidence is None else _packed(evidence))
    if shuffled is not None:
        parts += [np.array(shuffled[0], "<i4").tobytes(), encode(shuffled[1])]
    while not parts[-1]:
        parts.pop()
    return b"".join(zlib.compress(part, 1) for part in parts)


def decode(payload: bytes) -> Predictions:
    """Raises `zlib.error` if the payload is damaged."""
    labels, scores, rest = _streams(payload, 3)
    evidence = _unpacked(rest) if rest else None
    if not labels:
        return Predictions(np.frombuffer(scores, "<f8"), evidence=evidence)
    values = np.frombuffer(labels, "<i4").astype(np.int64)
    table = np.frombuffer(scores, "<f4").reshape(len(values), -1).astype(float) if scores else None
    return Predictions(values, table, evidence=evidence)


def shuffled_part(payload: bytes, shuffles: Shuffles) -> bytes | None:
    """Return the payload of the predictions under these shuffles, or None if the fit did not make them."""
    *_, made, inner = _streams(payload, 5)
    return inner if np.frombuffer(made, "<i4").tolist() == list(shuffles) else None


def _streams(payload: bytes, count: int) -> list[bytes]:
    """Return the content of the first `count` streams. Those that are left out at the end are empty."""
    parts: list[bytes] = []
    while len(parts) < count and (payload or not parts):
        stream = zlib.decompressobj()
        parts.append(stream.decompress(payload))
        if not stream.eof:
            raise zlib.error("the stream is cut short")
        payload = stream.unused_data
    return parts + [b""] * (count - len(parts))


def _packed(evidence: Evidence) -> bytes:
    """Return the number of offsets, the pair, the window and the offsets as float64; then the scores as float32."""
    head = [len(evidence.offsets), *(evidence.pair or (np.nan, np.nan)), *(evidence.window or (0, 0))]
    return np.concatenate([head, evidence.offsets], dtype="<f8").tobytes() + evidence.scores.astype("<f4").tobytes()


def _unpacked(part: bytes) -> Evidence:
    count, a, b, length, stride = np.frombuffer(part, "<f8", 5).tolist()
    offsets = np.frombuffer(part, "<f8", int(count), 40).astype(np.int64)
    scores = np.frombuffer(part, "<f4", offset=40 + offsets.nbytes).reshape(offsets[-1], -1)
    return Evidence(scores, offsets, None if np.isnan(a) else (a, b), (int(length), int(stride)) if length else None)


def is_whole(payload: bytes) -> bool:
    """Say whether the payload is undamaged, by the checksums that zlib and zip files carry."""
    try:
        if payload.startswith(_MODEL):
            return zipfile.ZipFile(io.BytesIO(payload)).testzip() is None
        decode(payload)
    except Exception:  # damaged bytes raise all sorts
        return False
    return True


def holds(payload: bytes, wanted: frozenset[str]) -> bool:
    """Say whether these fields of `Predictions`, or the "shuffles", were kept. A model has all."""
    if not wanted or payload.startswith(_MODEL):
        return True
    if "shuffles" in wanted and not _streams(payload, 4)[3]:
        return False
    predicted = decode(payload)
    fields = wanted - {"shuffles"} if predicted.has_classes else wanted - {"shuffles", "scores"}
    return all(getattr(predicted, name) is not None for name in fields)
