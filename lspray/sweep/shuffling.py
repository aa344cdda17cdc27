"""How much shuffling a condition's test fits do for the importance of its columns."""

from lspray.data.dataset import Dataset
from lspray.data.spec import DataSpec
from lspray.pipeline.shuffles import Shuffles

_MOST_COLUMNS = 200
_MOST_ROWS = 1_000_000  # that one fit predicts unasked
_MOST_SCORES = 2_000_000  # that one fit stores
_MOST_VALUES_FROM_DISK = 50_000_000  # in the sample, which is held in memory
_MOST_ROUNDS = 5
_LEAST_EXAMPLES = 50
# Predicting a row is cheaper than training on it, so a fit may predict more rows than the data has. It aims at the
# first of each pair. Where even the smallest sample of examples would pass the second, nothing is shuffled unasked.
_TIMES_THE_DATA, _MOST_TIMES_THE_DATA = 2, 8
_LEAST_ROWS, _ALWAYS_AFFORDABLE_ROWS = 5000, 30_000


def plan_shuffles(data: Dataset, spec: DataSpec, tested: int, is_asked: bool) -> Shuffles | None:
    """`tested` is the size of the largest test split. Where the work would be large, unless it is asked for, only the
    covariates are shuffled, or nothing."""
    n_rows, width = data.rows.shape
    rows_each = n_rows / len(data)
    scores_each = max(1, len(data.classes)) * (data.labels[0].size if data.labels is not None else 1)
    rows = min(max(_TIMES_THE_DATA * n_rows, _LEAST_ROWS), _MOST_ROWS)
    most_rows = min(max(_MOST_TIMES_THE_DATA * n_rows, _ALWAYS_AFFORDABLE_ROWS), _MOST_ROWS)
    covariates = len(data.reading.covariates)
    for features in (width, 0) if _has_own_features(data, spec) else (0,):
        columns = features + covariates
        if not columns or tested < 2:
            return None
        affordable = int(min(rows / rows_each, _MOST_SCORES / scores_each) / columns)  # examples for each column
        examples = min(tested, max(affordable, _LEAST_EXAMPLES))
        if data.on_disk and examples * rows_each * width > _MOST_VALUES_FROM_DISK:
            return None
        if is_asked or (columns <= _MOST_COLUMNS and columns * examples * rows_each <= most_rows):
            return Shuffles(features, covariates, min(max(affordable // examples, 1), _MOST_ROUNDS), examples)
    return None


def _has_own_features(data: Dataset, spec: DataSpec) -> bool:
    """Say whether the features are columns that the user gave, with some other column to be compared with."""
    is_computed = spec.builtin or spec.features or data.reading.encoder or data.reading.bags or data.on_disk
    if is_computed or data.structure in ("tagged", "graphs"):
        return False
    return data.rows.shape[1] + len(data.reading.covariates) > 1
