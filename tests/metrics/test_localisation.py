import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from lspray.data.dataset import Dataset
from lspray.data.marks import Marks
from lspray.errors import InputError
from lspray.metrics import Evidence, Predictions
from lspray.pipeline import payload
from lspray.pipeline.scoring import make_metric

N, H = 30, 5
RNG, EVERYONE = np.random.default_rng(0), np.arange(N)
WITNESS = RNG.integers(H, size=N)
SCORES = (RNG.normal(size=(N, H, 3)) + np.eye(H)[WITNESS][..., None]).astype(np.float32)


def judged(name, labels, marked, scores=SCORES):
    data = Dataset("bags", np.zeros((N * H, 1)), np.arange(N + 1) * H, labels, tuple(range(labels.max() + 1)))
    marks = Marks(data, EVERYONE[marked], WITNESS[marked, None] + 0.0, WITNESS[marked, None] + 1.0)
    predicted = Predictions(labels, evidence=Evidence(scores.reshape(N * H, -1), data.offsets, (1, 0)))
    metric = make_metric(name, data, marks=marks)
    return metric.usual(metric.loss(EVERYONE, payload.decode(payload.encode(predicted))))


def test_pointing_asks_each_marked_example_for_its_own_class():
    labels, marked = EVERYONE % 3, EVERYONE < 20
    hits = SCORES[EVERYONE, :, labels].argmax(axis=1) == WITNESS
    assert judged("pointing", labels, marked) == pytest.approx(hits[marked].mean()) and 0 < hits.mean() < 1


def test_a_model_that_cannot_tell_scores_chance():
    for scores in 0 * SCORES, np.nan * SCORES:
        assert judged("pointing", EVERYONE % 3, EVERYONE >= 0, scores) == pytest.approx(1 / H)
        assert judged("instance_auc", EVERYONE % 3, EVERYONE >= 0, scores) == 0.5


def test_instance_auc_pools_negative_bags_and_leaves_out_unmarked_positive_ones():
    labels = EVERYONE % 2
    marked, used = ((labels == 1) & (EVERYONE > 4)) | (EVERYONE == 0), (labels == 0) | (EVERYONE > 4)
    true = np.eye(H)[WITNESS] * labels[:, None]
    expected = roc_auc_score(true[used].ravel(), SCORES[used, :, 1].ravel())
    assert judged("instance_auc", labels, marked) == pytest.approx(expected)


def test_instance_auc_is_the_mean_over_classes():
    labels = EVERYONE % 3
    each = [
        roc_auc_score((np.eye(H)[WITNESS] * (labels == k)[:, None]).ravel(), SCORES[..., k].ravel()) for k in range(3)
    ]
    assert judged("instance_auc", labels, EVERYONE >= 0) == pytest.approx(np.mean(each))


def test_they_need_truth():
    with pytest.raises(InputError, match=r"needs data\.truth"):
        make_metric("pointing", Dataset("bags", np.zeros((2, 1)), np.arange(3), np.arange(2), (0, 1)))
