"""Predictions and truth in, losses out. A new metric is a subclass of `Metric`, and a line in `METRICS`."""

from lspray.metrics import entities, labels, localisation, probabilities, rates, regression, survival
from lspray.metrics.base import Evidence, Metric, Predictions, Truth

METRICS: dict[str, type[Metric]] = {
    "error": labels.Error,
    "balanced_error": labels.BalancedError,
    "cost": labels.Cost,
    "hamming": labels.Hamming,
    "exact_match": labels.ExactMatch,
    "entity_f1": entities.EntityF1,
    "f1": labels.F1,
    "mcc": labels.Mcc,
    "sensitivity": rates.Sensitivity,
    "specificity": rates.Specificity,
    "ppv": rates.PositivePredictiveValue,
    "npv": rates.NegativePredictiveValue,
    "auc": probabilities.Auc,
    "average_precision": probabilities.AveragePrecision,
    "log_loss": probabilities.LogLoss,
    "brier": probabilities.Brier,
    "pointing": localisation.Pointing,
    "instance_auc": localisation.InstanceAuc,
    "rmse": regression.Rmse,
    "mae": regression.Mae,
    "r2": regression.R2,
    "c_index": survival.CIndex,
}
__all__ = ["METRICS", "Evidence", "Metric", "Predictions", "Truth"]
