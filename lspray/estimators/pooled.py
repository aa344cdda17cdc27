"""What the estimators have in common whose prediction is the pooled score S of a single class."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lspray.estimators import common
from lspray.estimators.arguments import setting_of
from lspray.estimators.latent_input import checked_candidates
from lspray.models.base import Vector
from lspray.models.candidates.problem import score
from lspray.models.inputs import Index


class PooledScorer(BaseEstimator):
    """Predicts S from the scores s(h) = `coef_`·x_h + `intercept_` of an example's candidates."""

    coef_: Vector
    intercept_: float

    def predict(self, X: Any) -> Vector:
        """Return S, (n,)."""
        return self._score(X)[0]

    def predict_latent(self, X: Any) -> Index:
        """Return each example's deciding candidate: its highest, or its lowest if S leans towards the minimum."""
        return self._score(X, choose=True)[1]

    def _score(self, X: Any, choose: bool = False) -> tuple[Vector, Index]:
        check_is_fitted(self, "coef_")
        x, intercept = common.centred(self, checked_candidates(self, X, reset=False))
        setting = setting_of(self)
        sign = -1.0 if choose and setting.a + setting.b < 0 else 1.0
        # S moves with the intercept, which is added afterwards to keep its digits.
        S, chosen = score(x, sign * np.append(self.coef_, 0.0)[None], setting, choose)
        return S[:, 0] + intercept, chosen.ravel()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
