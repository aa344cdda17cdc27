"""The methods worth trying on a data set, by its structure and shape, each with the most trials that are of use."""

import math
from typing import Any

import numpy as np

from lspray.data.dataset import Dataset
from lspray.data.task import Task
from lspray.data.truth import NO
from lspray.metrics import METRICS, Truth
from lspray.pipeline.kinds.spaces import linear_space, log_range

Methods = dict[str, dict[str, Any]]
_MAPPED: dict[str, Any] = {"method": "uf", "feature_map": "nystroem", "standardize": ["rank", "clip"]}
_MOST_FOR_EXACT_KERNELS = 5000  # rows of a table; `svm` is slow on more, and a kernel map stands in for it
_MOST_COPIED = 2**24  # values
_MOST_FOR_FORESTS = 2**26  # values, of which a fit holds three copies
_SERIES_VALUES = 100_000_000  # features of all series, that a worker is to hold
_WINDOW_FEATURES = 2000
_LONG_SERIES = 200  # steps
_FOR_NETWORKS, _FOR_LARGE_NETWORKS = 180, 1800  # seconds of budget
_RARE = 0.1  # of the largest class: with a smaller class than that, plain error hides how it fares


def methods_for(data: Dataset) -> Methods:
    """Return the methods, led by the one that a tight budget should keep. Planning drops any that do not suit."""
    if data.task is Task.SURVIVAL:
        return _for_survival(data)
    if data.reading.encoder and data.rows.shape[0] > len(data):
        return _for_encoded(data)
    if data.structure in ("tagged", "graphs"):
        own = {"crf": _up_to(8), "ssvm": _up_to(4)}
        return own | _baselines(data, ("logistic",) if hasattr(data.rows, "nnz") else ("logistic", "forest"))
    rivals = _baselines(data, ("logistic" if data.classes else "ridge", "svm", "forest", "boosting"))
    if data.structure == "multilabel":
        return {"crf": _up_to(8, _scaled(data)), "crf_kernel": _up_to(12, _MAPPED | {"method": "crf"})} | rivals
    if data.rows.shape[0] == len(data):
        return _for_tables(data, rivals)
    if data.structure == "sequences":
        return _for_series(data)
    return _for_bags(data, rivals)


def neural_methods_for(data: Dataset, seconds: float) -> Methods:
    """A network's fit costs tens of linear ones, and each worker has to load PyTorch. Without it they are dropped."""
    is_light = not hasattr(data.rows, "nnz") and math.prod(data.rows.shape) < _MOST_COPIED
    if seconds < (_FOR_NETWORKS if is_light else _FOR_LARGE_NETWORKS) or data.rows.shape[0] == len(data):
        return {}
    names = {"tagged": ["neural_crf"], "bags": ["attention", "neural_uf"]}.get(data.structure, [])
    return {name: _up_to(4) for name in names}


def covariate_methods_for(data: Dataset) -> Methods:
    """Return the linear model of the covariates alone. The others are tested against it, so it is never raced out."""
    if data.covariates is None:
        return {}
    linear = {Task.CLASSES: "logistic", Task.NUMBERS: "ridge"}.get(data.task, "cox")
    return {"covariates_only": {"method": linear, "search": {"trials": 8, "race": False}}}


def scoring_for(data: Dataset) -> dict[str, Any]:
    if data.task is Task.SURVIVAL:
        return {"metric": "c_index", "metrics": []}
    if not data.classes:
        return {"metric": "rmse", "metrics": ["mae", "r2"]}
    assert data.labels is not None
    if data.structure not in ("bags", "sequences"):
        return {"metric": "entity_f1" if _has_entities(data) else "hamming", "metrics": ["exact_match"]}
    metrics, counts = ["auc", "log_loss"], np.bincount(data.labels)
    if counts[counts > 0].min() < _RARE * counts.max():
        metrics.append("balanced_error")
    return {"metric": "error", "select_by": "log_loss", "metrics": metrics}


def _has_entities(data: Dataset) -> bool:
    try:
        METRICS["entity_f1"](Truth(np.asarray(data.labels), np.diff(data.offsets), data.classes, data.structure))
    except ValueError:
        return False
    return "O" in data.classes


def _up_to(trials: int, keys: dict[str, Any] | None = None) -> dict[str, Any]:
    return (keys or {}) | {"search": {"trials": trials}}


def _baselines(data: Dataset, names: tuple[str, ...]) -> Methods:
    trials = {"logistic": 8, "ridge": 8, "svm": 24, "forest": 4, "boosting": 24}
    scaled = () if hasattr(data.rows, "nnz") else ("logistic", "ridge", "svm")
    # The columns of a bag's rows usually share a unit, and those of a table seldom do.
    is_table = data.rows.shape[0] == len(data)
    scales = {"standardize": ["clip", "rank", "common"] if is_table else ["clip", "common", "rank"]}
    return {name: _up_to(trials[name], scales if name in scaled else {}) for name in names} | {"dummy": _up_to(1)}


def _scaled(data: Dataset) -> dict[str, Any]:
    """Large bags are read where they lie, which only plain standardising allows."""
    return {"standardize": ["clip", "rank"]} if math.prod(data.rows.shape) < _MOST_COPIED else {}


def _for_tables(data: Dataset, rivals: Methods) -> Methods:
    """With one row for each example `uf` is a linear SVM, which on a dense table adds nothing to the baselines."""
    mapped = {"uf_kernel": _up_to(16, _MAPPED)}
    if hasattr(data.rows, "nnz"):
        return {"uf": _up_to(6, _scaled(data))} | mapped | rivals
    methods = {"lightgbm": _up_to(24), "boosting": rivals["boosting"]} | rivals
    return methods | mapped if len(data) > _MOST_FOR_EXACT_KERNELS else methods


def _for_bags(data: Dataset, rivals: Methods) -> Methods:
    if math.prod(data.rows.shape) < _MOST_FOR_FORESTS:
        rivals = {"bag_forest": _up_to(3), "instance_forest": _up_to(4)} | rivals
        if data.classes:  # `bag_forest` finds what a forest finds in the summaries
            del rivals["forest"]
    if data.on_disk:  # a kernel map would copy every row for each fold
        return {"uf": _up_to(16), "lssvm": _up_to(6)} | rivals
    uf_kernel = _MAPPED | {"model": {"context": True, "components": 500}}
    set_kernel = _MAPPED | {"method": "logistic" if data.classes else "ridge", "summary": ["mean"]}
    if data.classes:
        # Both kernels do best when they are narrow, and a tight budget has time for only one setting of each.
        default = linear_space("uf", _MAPPED, data, hidden=True)
        narrow = {key: default.portfolio[1][key] for key in default.axes} | {"standardize": "clip"}
        uf_kernel |= {**default.axes, "start": [narrow]}
        set_kernel |= {"C": log_range(30, 300), "gamma": default.axes["gamma"]}
        set_kernel["start"] = [{"standardize": "clip", "C": 300, "gamma": narrow["gamma"]}]
    own = {
        "uf": _up_to(16, _uf_for_classes_of_bags(data) if data.classes else _scaled(data)),
        "uf_kernel": _up_to(16, uf_kernel),
        "set_kernel": _up_to(6, set_kernel),
    }
    return own | rivals


def _uf_for_classes_of_bags(data: Dataset) -> dict[str, Any]:
    """Return the keys of `uf`: its default space and settings, and further settings for labels that few rows decide.

    Those have a background class, and one scale for all columns, since scaling each on its own magnifies rare words.
    """
    default = linear_space("uf", {}, data, hidden=True)
    axes = dict(default.axes)
    if math.prod(data.rows.shape) < _MOST_COPIED:
        axes["standardize"] = ["clip", "rank", "common"]
    # Which of two classes is the background is searched too, unless its name says so.
    backgrounds: list[Any] = list(data.classes) if len(data.classes) == 2 else []
    if backgrounds and str(backgrounds[0]).lower() in NO:
        backgrounds.pop()
    if backgrounds:
        axes["background_class"] = [None, *backgrounds]
    usual, smooth, loose, sharp = (dict(point, background_class=None) for point in default.portfolio)
    settings = [
        usual | {"standardize": "clip"},
        *(smooth | {"standardize": "common", "background_class": name} for name in backgrounds or [None]),
        smooth | {"standardize": "rank"},
        loose | {"standardize": "clip"},
        sharp | {"standardize": "rank"},
        *(sharp | {"standardize": "common", "background_class": name} for name in backgrounds),
    ]
    return axes | {"start": [{key: setting[key] for key in axes} for setting in settings]}


def _for_survival(data: Dataset) -> Methods:
    trees = _baselines(data, ("forest", "boosting"))
    kernel = _MAPPED | {"method": "cox"}
    if data.rows.shape[0] == len(data):
        return {"cox": _up_to(8, {"standardize": [True, "rank"]}), "cox_kernel": _up_to(10, kernel)} | trees
    if data.structure == "sequences":
        whole = {"method": "cox", "model": {"convolutions": 2000}}
        return {"cox_convolved": _up_to(4, whole), "uf": _for_series(data)["uf"], "cox": _up_to(4)} | trees
    return {"uf": _up_to(12), "cox": _up_to(6)} | trees


def _for_encoded(data: Dataset) -> Methods:
    """A pretrained encoder's vectors are many and wide, and linear models get most of what is in them."""
    if data.structure == "tagged":
        loose = {"model": {"tol": 1e-3}}
        return {"softmax_margin": _up_to(4, loose), "crf": _up_to(4, loose)} | _baselines(data, ("logistic",))
    linear = "logistic" if data.classes else "ridge"
    whole = {"method": linear, "summary": ["mean" if data.whole is None else "whole"]}
    return {"uf": _up_to(12), "whole": _up_to(4, whole)} | _baselines(data, (linear, "svm", "forest"))


def _for_series(data: Dataset) -> Methods:
    """Three kinds of features, which err differently. `uf` has convolutions of each window, so that it can say when."""
    lengths = np.diff(data.offsets)
    usual_length = int(np.median(lengths))
    most = min(20_000, max(2000, _SERIES_VALUES // len(data)))
    for_trees = min(most, 5000)
    methods = {
        "ridge_convolved": _up_to(3, {"method": "ridge", "model": {"convolutions": most}}),
        "ridge_shapelets": _up_to(3, {"method": "ridge", "model": {"shapelets": min(most, 15_000)}}),
        "forest_intervals": _up_to(1, {"method": "series_forest", "model": {"intervals": for_trees}}),
        "forest_convolved": _up_to(1, {"method": "series_forest", "model": {"convolutions": for_trees}, "tries": 100}),
        "uf": _up_to(4, _on_windows(max(9, usual_length // 2))),
    }
    # A brief event is lost in the features of a long window. A series has about 22 windows of an eighth of its length.
    if usual_length >= _LONG_SERIES and 22 * _WINDOW_FEATURES * len(data) <= _SERIES_VALUES:
        methods["uf_brief"] = _up_to(2, _on_windows(usual_length // 8) | {"method": "uf"})
    # One method needs nothing compiled, and so gives the first result.
    if data.rows.shape[1] == 1 and not np.ptp(lengths):  # series of one length are also a plain table
        methods["svm_raw"] = _up_to(6, {"method": "svm", "summary": False})
    else:
        methods["svm"] = _up_to(4, {"summary": ["min", "max", "mean", "std"]})
    return methods | {"dummy": _up_to(1)}


def _on_windows(length: int) -> dict[str, Any]:
    return {"model": {"convolutions": _WINDOW_FEATURES}, "window": {"length": length, "stride": length // 3}}
