"""LightGBM's boosted trees on a table, which see its categories and gaps as they are.

A model is saved in LightGBM's own text format, which is no pickle and which its later versions read.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from lspray.errors import InputError
from lspray.pipeline.adapters.foreign import weights_of_classes
from lspray.pipeline.examples import Arrays, Examples
from lspray.pipeline.model import Arguments, Trainable, by_code

if TYPE_CHECKING:
    from lightgbm import Booster

ADVICE = "install it with: pip install 'lspray[boosters]', and on Debian apt install libgomp1"
# One thread and one way of building histograms give the same trees on any machine.
_REPEATABLE = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1}
# LightGBM's own defaults are for large tables. On a few hundred rows they would let it split on no category.
_FOR_ANY_SIZE = {"min_data_per_group": 10, "min_data_in_bin": 1, "bagging_freq": 1}


@dataclass(frozen=True)
class LightGbmModel(Trainable):
    """`classes` are those that training saw, or None for a number."""

    booster: "Booster"
    classes: np.ndarray | None

    @classmethod
    def import_libraries(cls, arguments: Arguments) -> None:
        import_module("lightgbm")

    @classmethod
    def fit(cls, arguments: Arguments, examples: Examples, start: Any = None, threads: int = 1) -> Self:
        import lightgbm

        labels, classes, weights = np.asarray(examples.labels), None, None
        objective: dict[str, Any] = {"objective": "regression"}
        if labels.dtype.kind != "f":
            if (of_classes := weights_of_classes(arguments["class_weight"], labels)) is not None:
                weights = of_classes[labels]
            classes, labels = np.unique(labels, return_inverse=True)
            is_binary = len(classes) == 2
            objective = {"objective": "binary"} if is_binary else {"objective": "multiclass", "num_class": len(classes)}
        settings = _REPEATABLE | _FOR_ANY_SIZE | objective | arguments["settings"]
        rounds = settings.pop("n_estimators")
        table = lightgbm.Dataset(examples.rows, labels, weight=weights, categorical_feature=arguments["categorical"])
        return cls(lightgbm.train(settings, table, rounds), classes)

    def scores(self, examples: Examples) -> np.ndarray:
        if examples.rows.shape[0] > len(examples):
            raise InputError("this model was trained on examples of one row each, and these have several")
        margins = np.asarray(self.booster.predict(examples.rows, raw_score=True, num_threads=1))
        if self.classes is None:
            return margins
        return by_code(np.c_[-margins, margins] / 2 if margins.ndim == 1 else margins, self.classes)

    def to_arrays(self) -> Arrays:
        arrays = {"lightgbm": np.frombuffer(self.booster.model_to_string().encode(), np.uint8)}
        return arrays if self.classes is None else arrays | {"classes": self.classes}

    @classmethod
    def from_arrays(cls, arguments: Arguments, arrays: Arrays) -> Self:
        try:
            import lightgbm
        except (ImportError, OSError) as error:
            raise InputError(f"this model needs LightGBM ({error}); {ADVICE}") from None
        try:
            return cls(lightgbm.Booster(model_str=arrays["lightgbm"].tobytes().decode()), arrays.get("classes"))
        except lightgbm.basic.LightGBMError as error:
            raise ValueError(str(error)) from None
