"""GraphCRF on three of PyStruct's examples, at their published C. That multiplies a sum, so ours is n times it."""

import numpy as np
from sklearn.datasets import load_digits

from benchmarks.harness import Row, data_file, side_by_side
from lspray import GraphCRF
from lspray.data import DataSpec, load
from lspray.pipeline.examples import View
from lspray.pipeline.kinds import represent


def parts(name, **keys):
    """(X, y) for the training part, and for the test part."""
    data = load(DataSpec(path=str(data_file(name, f"{name}.npz")), **keys))
    examples = represent(data, View("graph", data.structure))
    taken = (examples.take(np.flatnonzero(chosen)) for chosen in (~data.is_test, data.is_test))
    return [(part.X, part.labels) for part in taken]


def measure(train, test, their_C, **arguments):
    """A structured SVM's test accuracy, and how its fit went."""
    model = GraphCRF(C=their_C * len(train[0]), epsilon_y=0, epsilon_h=0, **arguments)
    ((seconds, _),) = side_by_side(lambda: model.fit(*train), repeats=1)
    ending = "" if model.converged_ else ", not converged"
    return model.score(*test), f"C = {model.C:g}; {seconds:.2f} s, {model.n_passes_} passes{ending}"


def digits():
    X, y = load_digits(return_X_y=True)
    train, test = (([(x[None] / 16, []) for x in X[first::2]], list(y[first::2, None] % 2)) for first in (0, 1))
    accuracy, detail = measure(train, test, 1, hidden_states=5, fit_intercept=False)
    detail += f"; with nothing hidden {measure(train, test, 1, fit_intercept=False)[0]:.3f}"
    return Row("digits, odd or even, 5 hidden states", "PyStruct: 0.980", f"{accuracy:.4f}", detail)


def scene():
    accuracy, detail = measure(*parts("scene"), 0.1)
    return Row("Scene, all pairs of labels", "an SVM per label: 10.42%", f"{1 - accuracy:.2%}", detail)


def snakes():
    for edges, published in (
        ("neighbourhoods", "PyStruct: 0.997"),
        ("ends", ""),
        ("direction", "PyStruct: 0.829"),
    ):
        accuracy, detail = measure(*parts("snakes", edge_features=edges), 0.1, tol=0.1, inference_iter=2)
        yield Row(
            f"Snakes, edge features: {edges}",
            published,
            f"{accuracy:.4f}",
            f"tol = 0.1, inference_iter = 2, {detail}",
        )


def run():
    yield digits()
    yield scene()
    yield from snakes()
