"""What the name of a column suggests about it."""

import re

PEOPLE = {
    *("subject", "subj", "patient", "participant", "person", "individual", "volunteer", "donor", "animal"),
    *("user", "customer", "speaker", "writer", "pid", "ptid", "mrn", "usubjid"),
    *("respondent", "signer", "mouse", "rat", "monkey"),
}
# Things that have several rows in a table.
UNITS = PEOPLE | {
    *("case", "session", "recording", "record", "clip", "video"),
    *("molecule", "mol", "slide", "sample", "bag", "instance"),
}
SEQUENCES = {"sequence", "seq", "sentence", "series"}
TIMES = {"t", "time", "timestamp", "timestep", "timepoint", "step", "frame", "date", "datetime", "position", "pos"}
PERIODS = {"second", "minute", "hour", "day", "week", "month", "year", "age", "period", "epoch"}
SITES = {"site", "hospital", "centre", "center", "institution", "clinic", "lab", "scanner", "cohort", "tss"}
LABELS = {"label", "labels", "class", "target"}

_NAMING = {
    *("id", "ids", "idx", "index", "uid", "uuid", "key", "no", "nr", "nbr", "number", "num"),
    *("row", "unnamed", "serial", "name", "code", "barcode", "source"),
}
_SPLIT = re.compile(r"(?P<fold>(k|cv)?folds?(id)?|cv)|(fold|split|repeat|cv)\d+")


def words(name: str) -> list[str]:
    """Return the words of a name: PatientID and patient_id are both ["patient", "id"]."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def is_id_name(name: str) -> bool:
    """Return whether a column of this name would be expected to name things, rather than to measure them."""
    if not name or name[-1].isdecimal() or "=" in name:
        return False
    parts = words(name)
    if parts in ([], ["code"], ["source"]):
        return False
    if parts[-1] in ("id", "uid", "uuid") or parts[0] == "id" or _unit(parts) in UNITS:
        return True
    is_a_count = len(parts) > 1 and parts[0] in ("no", "nr", "number", "num")  # num_user counts; user_num names
    return set(parts) <= _NAMING | UNITS and not is_a_count


def names_people(name: str) -> bool:
    """Return whether a column of this name would say whose each row is. In medicine, a case is a patient."""
    return is_id_name(name) and bool({*words(name), _unit(words(name))} & {*PEOPLE, "case"})


def names_units(name: str) -> bool:
    """Return whether a column of this name would name people, slides, sessions or the like."""
    parts = words(name)
    return _unit(parts) in ("group", "groups") or (is_id_name(name) and bool({*parts, _unit(parts)} & UNITS))


def names_sites(name: str) -> bool:
    """Return whether a column of this name would say where each example comes from, as tissue_source_site does."""
    parts = [word for word in words(name) if word not in _NAMING]
    return bool(parts) and parts[-1] in SITES


def is_fold_name(name: str) -> bool:
    """Return whether this is a usual name for the one column of folds."""
    found = _SPLIT.fullmatch(re.sub(r"[\W_]", "", name.lower()))
    return bool(found and found["fold"])


def is_split_name(name: str) -> bool:
    """Return whether this is a name for folds, or for one of several rounds of them, such as repeat2."""
    return bool(_SPLIT.fullmatch(re.sub(r"[\W_]", "", name.lower())))


def _unit(parts: list[str]) -> str:
    """Return what is named, so that PATIENTID is "patient" too."""
    whole = "".join(parts)
    return whole if whole in UNITS else whole.removesuffix("id")
