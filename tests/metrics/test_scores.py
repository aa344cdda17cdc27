"""The metrics of scores and of real targets against scikit-learn's, and calibration."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

from lspray.metrics import METRICS, Predictions, Truth
from lspray.metrics.calibration import calibrate
from lspray.metrics.sampling import even_sample


def one_against_rest(score):
    def mean(y, _, p, w):
        return np.mean([score(y == k, p[:, k], sample_weight=w) for k in range(p.shape[1] == 2, p.shape[1])])

    return mean


REFERENCES = {
    "auc": one_against_rest(sk.roc_auc_score),
    "average_precision": one_against_rest(sk.average_precision_score),
    "log_loss": lambda y, _, p, w: sk.log_loss(y, p, sample_weight=w),
    "brier": lambda y, _, p, w: sk.brier_score_loss(y, p, sample_weight=w),
    "f1": lambda y, z, p, w: sk.f1_score(y, z, average="binary" if p.shape[1] == 2 else "macro", sample_weight=w),
    "mcc": lambda y, z, _, w: sk.matthews_corrcoef(y, z, sample_weight=w),
    "rmse": lambda y, z, _, w: sk.root_mean_squared_error(y, z, sample_weight=w),
    "mae": lambda y, z, _, w: sk.mean_absolute_error(y, z, sample_weight=w),
    "r2": lambda y, z, _, w: sk.r2_score(y, z, sample_weight=w),
}


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", REFERENCES)
def test_value_and_each_examples_influence(name, classes):
    rng, n = np.random.default_rng(classes), 40
    y = np.arange(n) % classes
    p = softmax(np.round(rng.normal(size=(n, classes)) + np.eye(classes)[y]), axis=1)  # with ties
    z = p.argmax(axis=1)
    if METRICS[name].task == "regression":
        y, z = y + 0.5, y + rng.normal(size=n)
    metric = METRICS[name](Truth(y, np.ones(n, int), tuple(range(classes)), "bags"))
    parts = metric.example_losses(np.arange(n), Predictions(z, probabilities=p))

    def loss(weights):
        return metric.usual(REFERENCES[name](y, z, p, weights))

    assert parts.mean() == pytest.approx(loss(np.ones(n)))
    for i in 0, 1, 7:
        step = 1e-6 * np.eye(n)[i]
        assert parts[i] - parts.mean() == pytest.approx(n * (loss(1 + step) - loss(1 - step)) / 2e-6, abs=1e-5)


def test_calibration_recovers_the_true_probabilities_at_any_scale():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 3))
    true = softmax(2 * scores + [1, 0, -1], axis=1)
    labels = (true.cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    for scale in 1e-4, 1, 1e5:
        given = scale * (scores + np.array([30, 0, 0]))
        assert np.abs(calibrate(given, labels, 3).probabilities(given) - true).mean() < 0.01


def test_calibration_stays_modest_and_keeps_the_order():
    labels = np.arange(10) % 2
    scores = np.c_[np.zeros(10), labels + np.arange(10) / 100]
    assert 0.8 < calibrate(scores, labels, 2).probabilities(scores).max() < 0.99
    against = calibrate(-scores, labels, 2).probabilities(-scores)[:, 1]
    assert (np.argsort(against) == np.argsort(-scores[:, 1])).all() and np.abs(against - 0.5).max() < 0.01
    unseen = calibrate(scores, labels, 3).probabilities(scores)
    assert unseen.shape == (10, 3) and unseen[:, 2].max() < 0.2


@pytest.mark.parametrize("columns", [2, 6, 14, 60])
def test_a_sample_of_many_labels_takes_from_every_label_column_alike(columns):
    for examples in 10, 20_000, 100_000:
        sample = even_sample(examples * columns, 20_000)
        counts = np.bincount(sample % columns, minlength=columns)
        assert len(sample) <= 20_000 and np.ptp(counts) <= 1


def test_calibration_of_many_labels_sees_every_label_column():
    labels = np.tile([0, 1], 20_000)  # the first of two labels is never present, and the second always
    scores = np.zeros((len(labels), 2))
    assert calibrate(scores, labels, 2).probabilities(scores[:1])[0] == pytest.approx([0.5, 0.5], abs=0.01)
