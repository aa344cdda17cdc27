"""Classification with a hidden choice among candidates."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from lspray.errors import InputError
from lspray.estimators import common
from lspray.estimators.arguments import LatentArguments, setting_of
from lspray.estimators.latent_input import checked_candidates, one_label_each
from lspray.estimators.weights import class_weights, costs_of, loss_weights_of
from lspray.learners.cccp import Path, stages
from lspray.models.base import Problem, Vector
from lspray.models.candidates.classification import Supervision
from lspray.models.candidates.problem import CandidateProblem, score
from lspray.models.candidates.shared_passes import ChosenBags
from lspray.models.candidates.standardised import standardised_bags, standardised_candidates
from lspray.models.candidates.streamed import StreamedProblem, as_chosen_bags
from lspray.models.inputs import Candidates, Index
from lspray.models.rescaled import Rescaled
from lspray.models.setting import Setting


class LatentClassifier(LatentArguments, common.ScoringClassifier):
    """Classify examples that each have several candidate feature vectors, where the deciding candidate is hidden.

    Each candidate h gets a linear score s(y,h) = w_y·x_h for each class y. An entropy of order (α, β), at temperature
    ε_h, pools those scores into the class's score S. The latent SVM, M3E, the marginal SVM, the hidden CRF, logistic
    regression and the Crammer-Singer SVM are all settings of this model.

    X is an array (n, D) of plain rows, an array (n, H, D) of bags of one size, a list of arrays (H_i, D), or
    `Candidates`. It is not rescaled, so standardise it first. With a = (α+β−1)/ε_h, b = β/ε_h and A_y(t) = log Σ_h
    exp(t·s(y,h)), training minimises J:

        S(y) = (A_y(a) − A_y(b)) / (a − b)
        J = ½‖w‖² + (C/n) Σ_i c_i [ε_y log Σ_y exp((Δ(y_i,y) + S_i(y))/ε_y) − S_i(y_i)]

    Parameters
    ----------
    C : float
        The weight of the mean loss against ½‖w‖².
    epsilon_y : float
        The temperature over classes. 0 is the hinge loss.
    epsilon_h, alpha, beta : float
        The temperature over candidates and the orders of the entropy. `epsilon_h=0` or `alpha=inf` is the max.
    loss : "zero_one" or "none"
        The margin Δ asked of a wrong class.
    cost_matrix : (K, K), optional
        Δ in place of 0/1: true class by row, in the order of `classes_`.
    class_weight : "balanced" or a mapping from label to weight, optional
        The weight c_i of each example in the loss, by its class.
    background_class : label, optional
        A class with nothing hidden and S = 0, such as the negatives of multiple-instance learning.
    fit_intercept : bool
        The intercept is penalised like the other weights.
    solver : "cccp", "paper" or "streamed"
        The algorithm that minimises J. "streamed" reads the bags where they lie, and takes no step of the
        concave-convex procedure (CCCP). It ignores `learner` and `n_jobs`. In a sweep, its fits share their passes.
    learner : "frank_wolfe", "cutting_plane" or "subgradient"
        What solves the convex problems at `epsilon_y=0`, when there is one candidate or S is the max.
    tol : float
        Training ends when quasi-Newton steps have stalled and a CCCP step gains less than C·tol.
    max_iter : int
        The most steps at each of the settings through which training moves towards the one that was asked for.
    n_jobs : int, optional
        The number of threads for a large fit, where −1 means all cores. The result does not depend on it.
    random_state : int, optional
        Seeds the order in which `learner` visits examples. None is 0.

    Attributes
    ----------
    classes_ : (K,) array
        The labels of the classes, in sorted order.
    coef_ : (K, D) array
        The weights, with a row for each class. Unlike scikit-learn's linear models, it has two rows for two classes.
    intercept_ : (K,) array
        The intercept of each class.
    objective_ : float
        The value of J at the end of training.
    history_ : list of float
        The value of J after each step, leaving out the softer problems with which training starts. It never rises.
    converged_ : bool
        Whether training met `tol` before it reached `max_iter`.
    n_iter_ : int
        The number of steps in `history_`.
    n_passes_ : int
        The number of passes over the data in the whole fit.
    """

    objective_: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, start: "LatentClassifier | None" = None) -> Self:
        """`start` is a model fitted to the same data at a lower C or a softer setting, whose weights to begin from."""
        self.check_arguments()
        setting, n_threads = setting_of(self), self._n_threads()
        x = checked_candidates(self, X, reset=True)
        self.classes_, labels = common.encode_labels(one_label_each(y, len(x)))
        loss_weights = loss_weights_of(sample_weight, len(x))
        loss_weights *= class_weights(self.class_weight, self.classes_, labels, loss_weights)[labels]
        costs = costs_of(self.loss, self.cost_matrix, len(self.classes_))
        learnt = np.outer(~self._is_background(), [True] * x.n_features + [self.fit_intercept])
        first, path = (None, None) if start is None else self._warm(start, setting, learnt)
        supervision = Supervision(labels, loss_weights, costs, learnt)
        with ThreadPoolExecutor(n_threads) as pool:
            problem: Problem
            if self.solver == "streamed":
                x = as_chosen_bags(x, len(learnt))
                problem = StreamedProblem(x, supervision)
            else:
                problem = CandidateProblem(x, supervision, (pool, n_threads))
            retry = self._retry(x, supervision)
            w = common.train(self, problem, setting, first, problem.convex, retry, path).reshape(learnt.shape)
        self.coef_, self.intercept_ = w[:, :-1].copy(), w[:, -1].copy()
        return self

    def _warm(self, start: "LatentClassifier", setting: Setting, learnt: NDArray[np.bool_]) -> tuple[Vector, Path]:
        """The first weights, and what is left of the continuation."""
        check_is_fitted(start, "coef_")
        w = np.column_stack([start.coef_, start.intercept_])
        if w.shape != learnt.shape or not np.array_equal(start.classes_, self.classes_):
            raise InputError("start must have been fitted to the same classes and features")
        # Where the loss was most of its J, the weights have far to go, and need the soft settings again but the first.
        far = start.objective_ > np.vdot(w, w) and setting == setting_of(start)
        path = stages(setting, convex=False)
        return (w * learnt).ravel(), (path[1:] or path) if far else [each for each in path if each.epsilon_y <= 0.01]

    def _retry(self, x: Candidates | ChosenBags, supervision: Supervision) -> common.Retry | None:
        """Return the same problem in standardised coordinates, if the features are ill scaled."""
        problem: Problem
        if isinstance(x, ChosenBags) and (bags := standardised_bags(x)):
            problem, scaling = StreamedProblem(bags[0], supervision.with_intercepts()), bags[1]
        elif isinstance(x, Candidates) and (copy := standardised_candidates(x)):
            problem, scaling = CandidateProblem(copy[0], supervision.with_intercepts()), copy[1]
        else:
            return None
        places = np.arange(problem.size).reshape(supervision.learnt.shape)
        rescaled = Rescaled(problem, scaling, places, self.fit_intercept, float(self.C))
        return common.Retry(rescaled, np.zeros(problem.size))

    def class_scores(self, X: Any) -> Vector:
        """S, (n, K)."""
        return self._score(X)[0]

    def predict_latent(self, X: Any, y: Any = None) -> Index:
        """(n,) the best candidate of the class `y`, by default the predicted one, or −1 for the background."""
        S, chosen = self._score(X, choose=True)
        codes = S.argmax(axis=1) if y is None else self._codes(one_label_each(y, len(S)))
        return np.where(self._is_background()[codes], -1, chosen[np.arange(len(codes)), codes])

    def _score(self, X: Any, choose: bool = False) -> tuple[Vector, Index]:
        check_is_fitted(self, "coef_")
        x, intercept = common.centred(self, checked_candidates(self, X, reset=False))
        return score(x, np.column_stack([self.coef_, intercept]), setting_of(self), choose)

    def _is_background(self) -> NDArray[np.bool_]:
        labels = self.classes_.tolist()
        if self.background_class is not None and self.background_class not in labels:
            raise InputError(f"background_class {self.background_class!r} is not among the classes {labels}")
        return np.array([label == self.background_class for label in labels])

    def _n_threads(self) -> int:
        if self.n_jobs is None:
            return 1
        return int(self.n_jobs if self.n_jobs > 0 else max(joblib.cpu_count() + 1 + self.n_jobs, 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
