"""A file for each kind of model. A new kind is a subclass of `Kind`, and a line in `KINDS`."""

from typing import Any

from lspray.data.dataset import Dataset
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.kinds import baselines, chain, foreign, graph, hidden_chain, latent, neural
from lspray.pipeline.kinds.base import Kind
from lspray.pipeline.recipe import Recipe

_ALL: tuple[Kind, ...] = (
    latent.Latent(),
    chain.Chain(),
    graph.Graph(),
    hidden_chain.HiddenChain(),
    foreign.Foreign(),
    *baselines.BASELINES,
    neural.NeuralUf(),
    neural.Attention(),
    neural.NeuralCrf(),
)
KINDS = {kind.name: kind for kind in _ALL}
METHODS = {name: named for kind in _ALL for name, named in kind.methods.items()}


def default_kind(structure: str) -> str:
    return next(name for name, kind in KINDS.items() if structure in kind.structures)


def resolve(keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
    return KINDS[keys["kind"]].resolve(keys, data, seed)


def represent(data: Dataset, view: View) -> Examples:
    """The data as the view's kind of model takes it."""
    if data.on_disk:
        from lspray.pipeline.stored import StoredExamples

        return StoredExamples(data, view)
    X = KINDS[view.kind].container(data, View(view.kind, view.structure) if view.convolved else view)
    return Examples(X, data.labels, view.structure in ("tagged", "graphs"), data.digest)
