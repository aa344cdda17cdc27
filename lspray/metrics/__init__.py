"""Predictions and truth in, losses out. A new metric is a subclass of `Metric`, and a line in `METRICS`."""

from lspray.metrics import entities, labels, probabilities, regression
from lspray.metrics.base import Metric, Predictions, Truth

METRICS: dict[str, type[Metric]] = {
    "error": labels.Error,
    "balanced_error": labels.BalancedError,
    "cost": labels.Cost,
    "hamming": labels.Hamming,
    "exact_match": labels.ExactMatch,
    "entity_f1": entities.EntityF1,
    "f1": labels.F1,
    "mcc": labels.Mcc,
    "auc": probabilities.Auc,
    "average_precision": probabilities.AveragePrecision,
    "log_loss": probabilities.LogLoss,
    "brier": probabilities.Brier,
    "rmse": regression.Rmse,
    "mae": regression.Mae,
    "r2": regression.R2,
}
__all__ = ["METRICS", "Metric", "Predictions", "Truth"]
