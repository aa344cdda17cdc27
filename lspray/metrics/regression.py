"""The metrics of real-valued targets."""

import numpy as np

from lspray.metrics.base import Floats, Index, Metric, Predictions, linearised


class Mae(Metric):
    label, task, is_fraction = "MAE", "regression", False

    def parts(self, labels: Floats, predicted: Predictions, owner: Index) -> Floats:
        return np.abs(labels - predicted.values)


class Rmse(Metric):
    label, task, is_fraction = "RMSE", "regression", False

    def parts(self, labels: Floats, predicted: Predictions, owner: Index) -> Floats:
        squares = (labels - predicted.values) ** 2
        root = float(np.sqrt(squares.mean()))
        return linearised(root, squares / (2 * len(labels) * (root or 1)), owner)


class R2(Metric):
    label, title, task, is_fraction, higher_is_better = "1 - R²", "R²", "regression", False, True

    def is_defined(self, examples: Index) -> bool:
        return bool(np.ptp(self.truth.of(examples)[0]))

    def parts(self, labels: Floats, predicted: Predictions, owner: Index) -> Floats:
        squares, spread = (labels - predicted.values) ** 2, (labels - labels.mean()) ** 2
        ratio = squares.sum() / spread.sum()
        return linearised(ratio, (squares - ratio * spread) / spread.sum(), owner)
