"""What the tagging benchmarks share: a data set's two parts, and python-crfsuite on the same features."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

from lspray.models.inputs import Sequences, offsets_of


def parts(data):
    """(sequences, flat tags) for the training part, and for the test part."""
    lengths = np.diff(data.offsets)
    for chosen in ~data.is_test, data.is_test:
        rows = np.repeat(chosen, lengths)
        yield Sequences(data.rows[rows], offsets_of(lengths[chosen])), np.array(data.classes)[data.labels[rows]]


def per_sequence(sequences, flat):
    return [list(part) for part in np.split(flat, sequences.offsets[1:-1])]


def _items(sequences):
    rows = sparse.csr_array(sequences.rows)
    columns, values = (np.split(array, rows.indptr[1:-1]) for array in (rows.indices.astype(str), rows.data))
    items = [
        {"bias": 1.0, **dict(zip(c.tolist(), v.tolist(), strict=True))} for c, v in zip(columns, values, strict=True)
    ]
    return per_sequence(sequences, np.array(items))


class Crfsuite:
    """L-BFGS on Σ −log P + c2·‖w‖², with a bias feature. That is 2·c2 times lspray's J at C = n/(2·c2).

    The data is handed over here, so `train` times the training alone. Without `all_weights`, python-crfsuite keeps
    only the weights of the feature-label pairs and transitions that occur, which is its default.
    """

    def __init__(self, sequences, tags, c2, all_weights):
        import pycrfsuite

        self.library, self.folder = pycrfsuite, tempfile.TemporaryDirectory()
        self.path = str(Path(self.folder.name, "model"))
        self.trainer = pycrfsuite.Trainer(verbose=False)
        self.trainer.set_params(
            {"c2": c2, "feature.possible_states": all_weights, "feature.possible_transitions": all_weights}
        )
        for items, labels in zip(_items(sequences), per_sequence(sequences, tags), strict=True):
            self.trainer.append(items, labels)

    def train(self):
        """Returns the objective after each iteration."""
        self.trainer.train(self.path)
        return [iteration["loss"] for iteration in self.trainer.logparser.iterations]

    def predict(self, sequences):
        """Flat tags."""
        tagger = self.library.Tagger()
        tagger.open(self.path)
        return np.concatenate([tagger.tag(items) for items in _items(sequences)])
