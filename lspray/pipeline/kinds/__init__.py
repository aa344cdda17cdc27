"""A file for each kind of model. A new kind is a subclass of `Kind`, and a line in `KINDS`."""

from dataclasses import replace
from typing import Any

from lspray.data.dataset import Dataset
from lspray.data.window_spec import in_frames
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.kinds import baselines, chain, foreign, forests, graph, hidden_chain, latent, lightgbm, neural
from lspray.pipeline.recipe import Kind, Recipe
from lspray.pipeline.steps.arrange import Arrange
from lspray.pipeline.stored import StoredExamples

_ALL: tuple[Kind, ...] = (
    latent.Latent(),
    latent.Cox(),
    chain.Chain(),
    graph.Graph(),
    hidden_chain.HiddenChain(),
    foreign.Foreign(),
    *baselines.BASELINES,
    forests.BagForestKind(),
    forests.InstanceForestKind(),
    forests.SeriesForestKind(),
    lightgbm.LightGbm(),
    neural.NeuralUf(),
    neural.Attention(),
    neural.NeuralCrf(),
)
KINDS = {kind.name: kind for kind in _ALL}
METHODS = {name: named for kind in _ALL for name, named in kind.methods.items()}


def default_kind(structure: str) -> str:
    return next(name for name, kind in KINDS.items() if structure in kind.structures)


def resolve(keys: dict[str, Any], data: Dataset, seed: int) -> Recipe:
    return KINDS[keys["kind"]].resolve(with_window_in_frames(keys, data), data, seed)


def with_window_in_frames(keys: dict[str, Any], data: Dataset) -> dict[str, Any]:
    """A window over recordings may be written in seconds, and a kind knows only frames."""
    if not keys.get("window"):
        return keys
    recordings = data.reading.recordings
    return keys | {"window": in_frames(keys["window"], recordings.frame_rate if recordings else None)}


def represent(data: Dataset, view: View) -> Examples:
    """Return the examples that all fits with this view read."""
    arrange = Arrange(view, KINDS[view.kind].layout)
    if view.covariates_only:
        return replace(Examples.as_read(data.of_covariates()), digest=data.digest)
    if data.on_disk:
        return StoredExamples(data, arrange)
    examples = replace(Examples.as_read(data, view.structure), digest=data.digest)
    if data.categories is not None:  # each fit fills the gaps first, and then arranges its own copy
        return examples
    return arrange.transform(examples)
