"""Models that take examples as they were read: one fit with its steps, and a weighted mix of such fits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lspray.metrics import Evidence, Predictions
from lspray.metrics.calibration import Calibration
from lspray.metrics.survival import rescaled
from lspray.pipeline.adapters.only_class import ONLY_CLASS, OnlyClass
from lspray.pipeline.examples import Arrays, Examples, View, prefixed, under
from lspray.pipeline.kinds import KINDS
from lspray.pipeline.model import Arguments, Decoded, Model
from lspray.pipeline.steps import Steps
from lspray.pipeline.steps.arrange import Arrange

STEPS_PREFIX = "features/"


@dataclass(frozen=True)
class Pipeline(Model):
    """A fit's steps, then its model, then the calibration of its scores if it has one."""

    view: View
    steps: Steps
    model: Model
    calibration: Calibration | None = None

    def prepared(self, examples: Examples) -> Examples:
        """Return a copy of the examples as `model` takes them."""
        if self.view.covariates_only:
            assert examples.covariates is not None
            examples = examples.covariates
        return self.steps.transform(examples.copy())

    @property
    def risk_factor(self) -> float | None:
        """What turns a survival model's risks into the logs of hazard ratios. Any other model has None."""
        if self.calibration is None or self.calibration.bias:
            return None
        return self.calibration.slope

    def scores(self, examples: Examples) -> np.ndarray:
        scores = self.model.scores(self.prepared(examples))
        return scores * self.risk_factor if self.risk_factor else scores

    def probabilities(self, examples: Examples) -> np.ndarray:
        assert self.calibration is not None
        return self.calibration.probabilities(self.scores(examples))

    def predict(self, examples: Examples) -> Predictions:
        if self.risk_factor:
            return Predictions(self.scores(examples))
        return self.model.predict(self.prepared(examples))

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        decoded = self.model.decode(self.prepared(examples), codes)
        if self.risk_factor:
            risks = np.asarray(decoded.codes) * self.risk_factor
            return Decoded(risks, risks, decoded.latent)
        return decoded

    def evidence(self, examples: Examples) -> Evidence | None:
        if self.view.summary or self.view.covariates_only:
            return None
        found = self.model.evidence(self.prepared(examples))
        if self.risk_factor:
            found = rescaled(found, self.risk_factor)
        return None if found is None else found.through(self.view.window)

    def to_arrays(self) -> Arrays:
        return prefixed(STEPS_PREFIX, self.steps.to_arrays()) | self.model.to_arrays()

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        """`arguments` has the `view`, the model's own `arguments` and the `calibration`, as `model.json` does."""
        view = View(**arguments["view"])
        kind = KINDS[view.kind]
        steps = Steps.from_arrays(Arrange(view, kind.layout), under(STEPS_PREFIX, arrays))
        model_class = OnlyClass if ONLY_CLASS in arrays else kind.model(arguments["arguments"])
        model = model_class.from_arrays(arguments["arguments"], arrays)
        calibration = arguments.get("calibration")
        return cls(view, steps, model, Calibration(**calibration) if calibration else None)


@dataclass(frozen=True)
class Ensemble(Model):
    """The weighted mean of the members' probabilities, numbers or risks. The weights add up to 1.

    The hidden value and the evidence are those of the member at position `locator`.
    """

    members: tuple[Pipeline, ...]
    weights: tuple[float, ...]
    locator: int

    @property
    def has_classes(self) -> bool:
        return self.members[0].calibration is not None and not self.members[0].risk_factor

    def scores(self, examples: Examples) -> np.ndarray:
        if self.has_classes:
            return np.log(self.probabilities(examples))
        return self._mixed([member.scores(examples) for member in self.members])

    def probabilities(self, examples: Examples) -> np.ndarray:
        return self._mixed([member.probabilities(examples) for member in self.members])

    def decode(self, examples: Examples, codes: Any = None) -> Decoded:
        mixed = super().decode(examples)
        if codes is None and self.has_classes:
            codes = mixed.codes
        return mixed._replace(latent=self.members[self.locator].decode(examples, codes).latent)

    def evidence(self, examples: Examples) -> Evidence | None:
        return self.members[self.locator].evidence(examples)

    def to_arrays(self) -> Arrays:
        arrays = Arrays()
        for i, member in enumerate(self.members):
            arrays |= prefixed(f"members/{i}/", member.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        """`arguments` has the `weights`, the `locator`, and under `members` the arguments of each."""
        members = [
            Pipeline.from_arrays(own, under(f"members/{i}/", arrays)) for i, own in enumerate(arguments["members"])
        ]
        return cls(tuple(members), tuple(arguments["weights"]), arguments["locator"])

    def _mixed(self, tables: list[np.ndarray]) -> np.ndarray:
        return np.sum([weight * table for weight, table in zip(self.weights, tables, strict=True)], axis=0)
