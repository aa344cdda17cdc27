"""Lets a second worker share the compiling that the first latent fit of a fresh install waits for.

That fit compiles its pass over the data, and then its descent on a sketch. They take about as long as each other, and
the second needs no data, so another worker can compile it meanwhile. Once it is cached, this only loads it.
"""

import numpy as np

from lspray.pipeline.adapters.linear import LatentModel
from lspray.pipeline.recipe import Recipe


def descends_on_sketches(recipe: Recipe) -> bool:
    """Only classifiers do. Latent models of numbers and of survival have no sketches."""
    return recipe.model is LatentModel and recipe.hidden


def compile_descent() -> None:
    """Descend for no steps on an empty sketch."""
    from lspray.learners.lbfgs import Curvature, descend_compiled
    from lspray.models.candidates.classification import Classification, Supervision
    from lspray.models.candidates.sketch import Sketch
    from lspray.models.setting import Setting

    problem = Classification(Supervision(np.zeros(0, np.int64), np.zeros(0), np.zeros((2, 2)), np.ones((2, 1), bool)))
    w = np.zeros(problem.size)
    risk = problem.risk_by(Sketch.of(1, 1, 1), Setting(1.0, 1.0, 0.0), w, 0.0)
    descend_compiled(risk, 1.0, w, Curvature.of(problem.size), 0.0, 0)
