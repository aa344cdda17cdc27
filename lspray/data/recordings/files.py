"""One recording's file. The libraries wfdb and soundfile read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits
from lspray.data.paths import is_url
from lspray.data.readers.files import File
from lspray.errors import InputError, shortened

_HEADER = ".hea"


@dataclass(frozen=True)
class Header:
    """What a file says of itself. A sound's channels are mixed into one, so it has no `leads` and no `units`."""

    rate: float
    length: int
    leads: tuple[str, ...] = ()
    units: tuple[str, ...] = ()

    @property
    def is_sound(self) -> bool:
        return not self.leads


def check_libraries() -> None:
    if not (find_spec("wfdb") and find_spec("soundfile")):
        raise InputError(
            "reading WFDB records and sounds needs an extra; install it with: pip install 'lspray[recordings]'"
        )


def read_header(file: File) -> Header:
    header = _record_header(file) if file.suffix == _HEADER else _sound_header(file)
    if header.length < 1 or not header.rate > 0:
        raise InputError("it has no samples")
    return header


def read_samples(file: File) -> NDArray[np.float32]:
    """Return (samples, leads) in the leads' physical units, with NaN for a gap; or (samples, 1) from -1 to 1."""
    if file.suffix == _HEADER:
        import wfdb

        with _explained(file) as record:
            return np.asarray(wfdb.rdrecord(record, return_res=32).p_signal, np.float32)
    import soundfile

    with file.opened_as("sound") as stream:
        samples, _ = soundfile.read(stream, dtype="float32", always_2d=True)
    return np.asarray(samples.mean(axis=1, keepdims=True), np.float32)


def _record_header(file: File) -> Header:
    import wfdb

    with _explained(file) as name:
        record = wfdb.rdheader(name)
        limits.check((record.sig_len or 0) * record.n_sig, limits.VALUES, "values", "it")
        if isinstance(record, wfdb.MultiRecord) or not record.sig_len:  # only the whole of it shows its leads or length
            record = wfdb.rdrecord(name, return_res=32)
        leads = [lead or str(i) for i, lead in enumerate(record.sig_name or ())]
        if not leads:
            raise InputError("it has no signals")
        # Two leads of one name, such as ECG, are told apart by their order.
        leads = [
            f"{lead} {leads[:i].count(lead) + 1}" if leads.count(lead) > 1 else lead for i, lead in enumerate(leads)
        ]
        return Header(float(record.fs), int(record.sig_len), tuple(leads), tuple(record.units))


def _sound_header(file: File) -> Header:
    import soundfile

    with file.opened_as("sound") as stream:
        try:
            stated = soundfile.info(stream)
        except soundfile.LibsndfileError as error:
            raise InputError(error.error_string) from None
    limits.check(stated.frames * stated.channels, limits.VALUES, "values", "it")
    return Header(float(stated.samplerate), int(stated.frames))


@contextmanager
def _explained(header: File) -> Iterator[str]:
    """Give the record's name as wfdb takes it. On a damaged record, wfdb raises many kinds of error."""
    if is_url(header.location):
        raise InputError("a WFDB record must be on a disk, and not at a URL")
    try:
        yield header.name.removesuffix(_HEADER)
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"it needs {File(str(error.filename)).name.rpartition('/')[2]}, which is missing") from None
    except Exception as error:
        raise InputError(shortened(f"it is damaged or cut short: {error}", 120)) from None
