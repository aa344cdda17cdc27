"""Handwritten words, trained on fold 1 and tested on the other nine: chains against python-crfsuite."""

from functools import partial

from benchmarks.harness import Row, data_file, side_by_side
from benchmarks.tagging import Crfsuite, parts
from lspray import ChainCRF
from lspray.data import DataSpec, load

C2 = 1.0  # python-crfsuite's default
SVM_C = 0.1  # per word, as in PyStruct's example


def run():
    train, test = parts(load(DataSpec(path=str(data_file("ocr", "letter.data.gz")), fold="fold", train_folds=[1])))
    n, theirs = len(train[0]), Crfsuite(*train, C2, all_weights=True)
    crf, svm = ChainCRF(n / (2 * C2), loss="none"), ChainCRF(n * SVM_C, epsilon_y=0)
    (their_time, objectives), (crf_time, _), (svm_time, _) = side_by_side(
        theirs.train, partial(crf.fit, *train), partial(svm.fit, *train)
    )
    their_error = (theirs.predict(test[0]) != test[1]).mean()
    error, objective = 1 - crf.score(*test), 2 * C2 * crf.objective_
    yield Row("CRF, letter error", "python-crfsuite", f"{error:.2%}", f"theirs {their_error:.2%}")
    yield Row(
        "CRF, objective",
        "python-crfsuite",
        f"{objective / objectives[-1] - 1:+.3%}",
        f"{objective:.2f} against {objectives[-1]:.2f}",
    )
    yield Row(
        "CRF, training time",
        "python-crfsuite",
        f"{crf_time / their_time:.2f}×",
        f"{crf_time:.2f} s, {crf.n_passes_} passes, against {their_time:.2f} s, {len(objectives)} iterations",
    )
    yield Row("structured SVM, letter error", "PyStruct's published 21.22%", f"{1 - svm.score(*test):.2%}")
    yield Row(
        "structured SVM, training time",
        "python-crfsuite's CRF",
        f"{svm_time / their_time:.2f}×",
        f"{svm_time:.2f} s, {svm.n_passes_} passes, to a duality gap of {svm.C * svm.tol / svm.objective_:.3%} of J",
    )
    for states in 2, 3, 5:
        hidden = ChainCRF(crf.C, loss="none", hidden_states=states, epsilon_h=1, alpha=2, beta=0)
        [(seconds, _)] = side_by_side(partial(hidden.fit, *train), repeats=1)
        lower = 1 - hidden.score(*test)
        yield Row(
            f"CRF with {states} hidden states, letter error",
            "one state, at the same C",
            f"{lower:.2%}",
            f"{100 * (lower - error):+.2f} points; {seconds:.1f} s",
        )
