"""Named entities of WNUT 2017: a chain CRF against python-crfsuite, on the same sparse features."""

from functools import partial

from benchmarks.harness import Row, data_file, peak_megabytes, side_by_side
from benchmarks.tagging import Crfsuite, parts, per_sequence
from lspray import ChainCRF
from lspray.data import DataSpec, load
from lspray.metrics.entities import entity_f1

C2 = 1.0  # python-crfsuite's default


def run():
    files = [str(data_file("conll", name)) for name in ("wnut17train.conll", "emerging.test.annotated")]
    train, (X, tags) = parts(load(DataSpec(path=files[0], test_path=files[1])))
    crf, truth = ChainCRF(len(train[0]) / (2 * C2), loss="none"), per_sequence(X, tags)
    [(seconds, _)] = side_by_side(partial(crf.fit, *train), repeats=1)
    f1 = entity_f1(truth, crf.predict(X))
    shape = "{:,} tokens, {:,} features".format(*train[0].rows.shape)
    yield Row("peak memory, from reading to predicting", "", f"{peak_megabytes():.0f} MB", shape)
    for all_weights, against in (False, "python-crfsuite"), (True, "python-crfsuite with all weights"):
        theirs = Crfsuite(*train, C2, all_weights)
        [(their_time, objectives)] = side_by_side(theirs.train, repeats=1, warm=False)
        their_f1 = entity_f1(truth, per_sequence(X, theirs.predict(X)))
        yield Row(
            "entity F1",
            against,
            f"{100 * (f1 - their_f1):+.2f} points",
            f"{f1:.2%} against {their_f1:.2%}; objective {2 * C2 * crf.objective_:.1f} against {objectives[-1]:.1f}",
        )
        yield Row(
            "training time",
            against,
            f"{seconds / their_time:.2f}×",
            f"{seconds:.1f} s against {their_time:.1f} s",
        )
