"""How much shuffling a condition's test fits do for the importance of its columns."""

from lspray.data.dataset import Dataset
from lspray.data.spec import DataSpec
from lspray.pipeline.shuffles import Shuffles

_MOST_COLUMNS = 200
_MOST_ROWS = 1_000_000  # that one fit predicts unasked
_MOST_SCORES = 2_000_000  # that one fit stores
_MOST_ROUNDS = 5
_LEAST_EXAMPLES = 50
# Predicting a row is much cheaper than training on it, so a fit may predict several times as many as the data has.
_TIMES_THE_DATA = 8
_LEAST_ROWS = 5000


def has_own_columns(data: Dataset, spec: DataSpec) -> bool:
    """Say whether the features are several columns that the user gave, and not lspray's, an encoder's or tokens'."""
    is_derived = spec.builtin or spec.features or data.reading.encoder or data.reading.bags or data.on_disk
    return not is_derived and data.structure not in ("tagged", "graphs") and data.rows.shape[1] > 1


def plan_shuffles(data: Dataset, tested: int, is_asked: bool) -> Shuffles | None:
    """`tested` is the size of the largest test split. Return None where the work would be large, unless it is asked."""
    n_rows, columns = data.rows.shape
    rows_each = n_rows / len(data)
    scores_each = max(1, len(data.classes)) * (data.labels[0].size if data.labels is not None else 1)
    rows = min(max(_TIMES_THE_DATA * n_rows, _LEAST_ROWS), _MOST_ROWS)
    affordable = int(min(rows / rows_each, _MOST_SCORES / scores_each) / columns)  # examples for each column
    examples = min(tested, max(affordable, _LEAST_EXAMPLES))
    is_large = columns > _MOST_COLUMNS or columns * examples * rows_each > _MOST_ROWS
    if tested < 2 or (is_large and not is_asked):
        return None
    return Shuffles(columns, min(max(affordable // examples, 1), _MOST_ROUNDS), examples)
