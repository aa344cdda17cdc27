"""Hyperparameter search for latent and structured prediction.

Names load on first use, so an estimator imports none of Ray, Optuna and MLflow.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Candidates": "lspray.models.inputs",
    "ChainCRF": "lspray.estimators.chain",
    "GraphCRF": "lspray.estimators.graph",
    "HiddenChainClassifier": "lspray.estimators.hidden_chain",
    "InputError": "lspray.errors",
    "LatentClassifier": "lspray.estimators.latent",
    "LatentRegressor": "lspray.estimators.regressor",
    "LatentSurvival": "lspray.estimators.survival",
    "StructuredSVM": "lspray.estimators.custom",
    "load_model": "lspray.pipeline.model_file",
    "run_sweep": "lspray.sweep.run",
}
__all__ = sorted([*_HOMES, "auto"])
# These need PyTorch, which `import *` should not.
_HOMES |= {
    "NeuralChainCRF": "lspray.estimators.neural.chain",
    "NeuralLatentClassifier": "lspray.estimators.neural.bags",
    "NeuralLatentRegressor": "lspray.estimators.neural.bags",
    "NeuralLatentSurvival": "lspray.estimators.neural.survival",
}


def __getattr__(name: str) -> Any:
    if name == "auto":
        return import_module("lspray.auto")
    if name not in _HOMES:
        raise AttributeError(f"module 'lspray' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
