"""From located recordings to series that share their sampling rate, their leads and their units."""

from collections import Counter
from dataclasses import replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from lspray.data import limits, locations
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import RawData, Request, objects, running_total
from lspray.data.readers.listing import Listing
from lspray.data.reading import RecordingLayout
from lspray.data.recordings import mel
from lspray.data.recordings.files import Header, check_libraries, read_header, read_samples
from lspray.data.spec import DataSpec
from lspray.errors import InputError, listed

Frames = NDArray[np.float32]
_VOLTS = {"v": 1.0, "mv": 1e-3, "uv": 1e-6, "µv": 1e-6, "μv": 1e-6, "nv": 1e-9}
_RARE = 0.1  # a share of the files that is too small to set the rate for all


def read_recordings(listing: Listing, request: Request) -> RawData:
    check_libraries()
    source, files = listing.examples.source, dict(listing.found())
    if len(listing.examples) < len(listing.names):
        request.spec.refuse({"bag"}, "recordings, each of which is one series; keep a person's together with 'group'")
    headers = {}
    for i, found in files.items():
        try:
            headers[i] = read_header(found.file)
        except InputError as error:
            listing.reject(i, "unreadable", str(error).replace(found.name, "it"))
    if not headers:
        listing.sound()  # which raises
    layout = request.reading.recordings or _layout_for(list(headers.values()), request.spec)
    _check_size(list(headers.values()), layout, source)

    series, with_gaps = {}, set()
    for i, header in headers.items():
        if fault := _why_unlike(header, layout):
            listing.reject(i, *fault)
            continue
        try:
            samples = _in_leads(read_samples(files[i].file), header, layout)
            if not np.isfinite(samples).all():
                samples = _bridged(samples)
                with_gaps.add(i)
        except InputError as error:
            listing.reject(i, "unreadable", str(error).replace(files[i].name, "it"))
        else:
            series[i] = _frames(_resampled(samples, header.rate, layout.rate), layout)
    examples, order = listing.sound()
    resampled = {listing.names[i]: headers[i].rate for i in order if headers[i].rate != layout.rate}
    request.findings.extend(_findings(resampled, [listing.names[i] for i in order if i in with_gaps], layout, source))

    lengths = [len(series[i]) for i in order]
    steps = np.concatenate([np.arange(length) for length in lengths])
    examples.structure, examples.offsets = "sequences", running_total(lengths)
    examples.rows = np.concatenate([series.pop(i) for i in order])
    examples.locations = locations.spans(steps / layout.frame_rate, (steps + 1) / layout.frame_rate)
    examples.files = objects(files[i].name for i in order)
    examples.feature_names = _feature_names(layout)
    examples.reading = replace(examples.reading, recordings=layout)
    return examples


def _layout_for(headers: list[Header], spec: DataSpec) -> RecordingLayout:
    """Take the commonest leads, and the lowest rate that is not rare.

    Raising a rate leaves the upper frequencies empty, from which a model could tell which device made a file.
    """
    leads = Counter(header.leads for header in headers).most_common(1)[0][0]
    alike = [header for header in headers if header.leads == leads]
    units = Counter(header.units for header in alike).most_common(1)[0][0]
    rate = spec.rate or float(np.quantile([header.rate for header in alike], _RARE, method="lower"))
    is_mel = spec.front_end == "log_mel" if spec.front_end else not leads
    return RecordingLayout(rate, rate / mel.hop(rate) if is_mel else rate, is_mel, list(leads), list(units))


def _check_size(headers: list[Header], layout: RecordingLayout, source: str) -> None:
    count = round(sum(header.length / header.rate for header in headers) * layout.frame_rate)
    limits.check_dense(count, len(_feature_names(layout)), f"{source}, unless 'rate' is lower than {layout.rate:g},")
    longest = max(header.length / header.rate for header in headers)
    limits.check(round(longest * layout.rate), limits.VALUES, "samples in one recording", source)


def _why_unlike(header: Header, layout: RecordingLayout) -> tuple[str, str] | None:
    """Return the fault of a file that cannot be read as the others are, with its detail."""
    if header.is_sound != (not layout.leads):
        return "a sound among WFDB records" if header.is_sound else "a WFDB record among sounds", ""
    unit_of = dict(zip(header.leads, header.units, strict=True))
    for lead, unit in zip(layout.leads, layout.units, strict=True):
        own = _same_lead(lead, header)
        if own is None:
            return f"without the lead {lead}", f"it has {listed(header.leads, 5)}"
        if _factor(unit_of[own], unit) is None:
            return f"with the lead {lead} in a unit other than {unit}", unit_of[own]
    return None


def _same_lead(lead: str, header: Header) -> str | None:
    """Databases write both aVR and AVR."""
    if lead in header.leads:
        return lead
    return next((own for own in header.leads if own.casefold() == lead.casefold()), None)


def _factor(unit: str, wanted: str) -> float | None:
    unit, wanted = unit.lower(), wanted.lower()
    if unit == wanted:
        return 1
    return _VOLTS[unit] / _VOLTS[wanted] if unit in _VOLTS and wanted in _VOLTS else None


def _in_leads(samples: Frames, header: Header, layout: RecordingLayout) -> Frames:
    """Return the layout's leads, in its order and its units."""
    if header.is_sound:
        return samples
    columns = [header.leads.index(str(_same_lead(lead, header))) for lead in layout.leads]
    factors = [_factor(header.units[column], unit) for column, unit in zip(columns, layout.units, strict=True)]
    return samples[:, columns] * np.array(factors, np.float32)


def _bridged(samples: Frames) -> Frames:
    """Fill each gap with a straight line between its neighbours."""
    steps, filled = np.arange(len(samples)), []
    for lead in samples.T:
        known = np.isfinite(lead)
        if not known.any():
            raise InputError("one of its leads has no valid sample")
        filled.append(np.interp(steps, steps[known], lead[known]))
    return np.column_stack(filled).astype(np.float32)


def _resampled(samples: Frames, rate: float, wanted: float) -> Frames:
    """A low-pass filter removes what the new rate cannot hold."""
    if rate == wanted:
        return samples
    from scipy.signal import resample_poly

    ratio = max(Fraction(wanted / rate).limit_denominator(10_000), Fraction(1, 10_000))
    return np.asarray(resample_poly(samples, ratio.numerator, ratio.denominator, padtype="edge"), np.float32)


def _frames(samples: Frames, layout: RecordingLayout) -> Frames:
    if not layout.is_log_mel:
        return samples
    return np.hstack([mel.log_mel(lead, layout.rate) for lead in samples.T])


def _feature_names(layout: RecordingLayout) -> tuple[str, ...]:
    if not layout.is_log_mel:
        return tuple(layout.leads) or ("sound",)
    bands = [f"{centre:.4g} Hz" if centre < 1000 else f"{centre:.0f} Hz" for centre in mel.band_centres(layout.rate)]
    return tuple(f"{lead} {band}".strip() for lead in layout.leads or [""] for band in bands)


def _findings(resampled: dict[str, float], with_gaps: list[str], layout: RecordingLayout, source: str) -> list[Finding]:
    """`resampled` has the rate that each of those files had."""
    findings = []
    if resampled:
        rates = listed([f"{rate:g}" for rate in sorted(set(resampled.values()))], 5)
        message = f"{source}: {len(resampled):,} recordings at {rates} Hz were resampled to {layout.rate:g} Hz."
        findings.append(Finding(FindingKind.TIME_STEPS, Action.READ_AS, message, examples=tuple(resampled), key="rate"))
    if with_gaps:
        message = (
            f"{source}: interpolated the invalid samples of {len(with_gaps):,} recordings: {listed(with_gaps, 5)}."
        )
        findings.append(Finding(FindingKind.SERIES_GAPS, Action.FILLED, message, examples=tuple(with_gaps)))
    return findings
