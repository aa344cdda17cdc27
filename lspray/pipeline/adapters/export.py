"""Copy what scikit-learn's estimators have learnt into a `PlainEstimator`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lspray.pipeline.adapters.plain import LEAF, PlainEstimator


class _Tree(NamedTuple):
    """An entry for each node. `values` is (nodes, outputs), and is 0 but at the leaves."""

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    values: sparse.csr_matrix


def export(estimator: Any) -> PlainEstimator | None:
    """Return None for a class, or a setting of it, that has no plain form."""
    exporter = _EXPORTERS.get(type(estimator).__name__)
    if exporter is None or not type(estimator).__module__.startswith("sklearn."):
        return None
    try:
        return exporter(estimator)
    except AttributeError:  # boosting and SVC show some of their state only privately, and a release may rename it
        return None


def _classes(estimator: Any) -> np.ndarray | None:
    return np.asarray(estimator.classes_) if hasattr(estimator, "classes_") else None


def _dummy(estimator: Any) -> PlainEstimator | None:
    width = estimator.n_features_in_
    if not hasattr(estimator, "classes_"):
        return PlainEstimator("number", sparse.csr_matrix((width, 1)), np.ravel(estimator.constant_))
    if estimator.strategy in ("stratified", "uniform"):  # they answer at random
        return None
    shares = np.asarray(estimator.predict_proba(np.zeros((1, width)))[0], float)
    return PlainEstimator("probabilities", sparse.csr_matrix((width, len(shares))), shares, _classes(estimator))


def _linear(estimator: Any) -> PlainEstimator:
    weights, classes = np.atleast_2d(estimator.coef_).T, _classes(estimator)
    base = np.broadcast_to(estimator.intercept_, weights.shape[1]).astype(weights.dtype)
    return PlainEstimator("number" if classes is None else "margins", weights, base, classes)


def _kernel_machine(estimator: Any) -> PlainEstimator | None:
    if estimator.kernel not in ("linear", "poly", "rbf", "sigmoid") or sparse.issparse(estimator.support_vectors_):
        return None
    classes, weights = _classes(estimator), estimator.dual_coef_.T
    if classes is not None and len(classes) > 2:
        if estimator.break_ties or estimator.decision_function_shape != "ovr":
            return None
        weights = _weights_of_pairs(estimator)
    return PlainEstimator(
        "number" if classes is None else "pairs",
        weights,
        estimator.intercept_,
        classes,
        kernel=estimator.kernel,
        kernel_settings=np.array([estimator._gamma, estimator.degree, estimator.coef0], float),
        support_vectors=estimator.support_vectors_,
    )


def _weights_of_pairs(estimator: Any) -> sparse.csr_matrix:
    """A support vector of one class has a row of `dual_coef_` for each of the other classes, in their order."""
    ends = np.r_[0, np.cumsum(estimator.n_support_)]
    columns = []
    for first, second in combinations(range(len(estimator.classes_)), 2):
        column = np.zeros(ends[-1])
        for own, row in (first, second - 1), (second, first):
            column[ends[own] : ends[own + 1]] = estimator.dual_coef_[row, ends[own] : ends[own + 1]]
        columns.append(sparse.csr_matrix(column))
    return sparse.vstack(columns).T.tocsr()


def _forest(estimator: Any) -> PlainEstimator:
    classes, trees = _classes(estimator), []
    for member in estimator.estimators_:
        tree = member.tree_
        is_leaf = tree.children_left < 0
        values = sparse.csr_matrix(tree.value[:, 0] * is_leaf[:, None] / len(estimator.estimators_))
        feature = np.where(is_leaf, LEAF, tree.feature)
        trees.append(_Tree(feature, tree.threshold, tree.children_left, tree.children_right, values))
    base = np.zeros(1 if classes is None else len(classes))
    return _of_trees("number" if classes is None else "probabilities", trees, base, classes)


def _boosting(estimator: Any) -> PlainEstimator | None:
    if estimator.is_categorical_ is not None:
        return None
    base, trees = np.ravel(estimator._baseline_prediction), []
    for iteration in estimator._predictors:
        for output, predictor in enumerate(iteration):
            nodes = predictor.nodes
            leaves = np.flatnonzero(nodes["is_leaf"])
            places = leaves, np.full(len(leaves), output)
            values = sparse.csr_matrix((nodes["value"][leaves], places), (len(nodes), len(base)))
            feature = np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"])
            trees.append(_Tree(feature, nodes["num_threshold"], nodes["left"], nodes["right"], values))
    if estimator.loss in ("poisson", "gamma"):
        return _of_trees("log", trees, base, None)
    classes = _classes(estimator)
    return _of_trees("number" if classes is None else "margins", trees, base, classes)


def _of_trees(output: str, trees: list[_Tree], base: np.ndarray, classes: np.ndarray | None) -> PlainEstimator:
    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    own_root = np.repeat(roots, sizes)
    return PlainEstimator(
        output,
        sparse.vstack([tree.values for tree in trees], format="csr"),
        base,
        classes,
        roots=roots,
        feature=np.concatenate([tree.feature for tree in trees]).astype(np.int32),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        left=(np.concatenate([tree.left for tree in trees]) + own_root).astype(np.int32),
        right=(np.concatenate([tree.right for tree in trees]) + own_root).astype(np.int32),
    )


def _after_projection(pipeline: Any) -> PlainEstimator | None:
    if [type(step).__name__ for step in pipeline[:-1]] != ["TruncatedSVD"]:
        return None
    last = export(pipeline[-1])
    return None if last is None else replace(last, projection=pipeline[0].components_.T)


def _on_standardised_target(estimator: Any) -> PlainEstimator | None:
    inner, scaler = export(estimator.regressor_), estimator.transformer_
    if inner is None or type(scaler).__name__ != "StandardScaler":
        return None
    spread, centre = scaler.scale_[0], scaler.mean_[0]
    return replace(inner, weights=inner.weights * spread, base=inner.base * spread + centre)


_EXPORTERS: dict[str, Callable[[Any], PlainEstimator | None]] = {
    "DummyClassifier": _dummy,
    "DummyRegressor": _dummy,
    "LogisticRegression": _linear,
    "RidgeClassifier": _linear,
    "Ridge": _linear,
    "LinearSVC": _linear,
    "SVC": _kernel_machine,
    "SVR": _kernel_machine,
    "ExtraTreesClassifier": _forest,
    "ExtraTreesRegressor": _forest,
    "RandomForestClassifier": _forest,
    "RandomForestRegressor": _forest,
    "HistGradientBoostingClassifier": _boosting,
    "HistGradientBoostingRegressor": _boosting,
    "Pipeline": _after_projection,
    "TransformedTargetRegressor": _on_standardised_target,
}
