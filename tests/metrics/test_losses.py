import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from lspray.data.dataset import Dataset
from lspray.metrics.entities import entity_f1
from lspray.pipeline.scoring import make_metric


def dataset(structure, offsets, labels, classes):
    return Dataset(structure, np.zeros((offsets[-1], 1), np.float32), np.array(offsets), np.array(labels), classes)


def test_losses_of_one_label_each():
    rng = np.random.default_rng(0)
    truth, some = rng.choice(3, 50, p=[0.6, 0.3, 0.1]), np.arange(10, 50)
    data, guess, costs = dataset("bags", range(51), truth, (0, 1, 2)), rng.choice(3, 40), rng.random((3, 3))
    assert make_metric("error", data).loss(some, guess) == pytest.approx(np.mean(truth[10:] != guess))
    balanced = 1 - balanced_accuracy_score(truth[10:], guess)
    assert make_metric("balanced_error", data).loss(some, guess) == pytest.approx(balanced)
    cost = sum(costs[true][found] for true, found in zip(truth[10:], guess, strict=True)) / 40
    assert make_metric("cost", data, costs.tolist()).loss(some, guess) == pytest.approx(cost)


@pytest.mark.parametrize(("name", "loss"), [("hamming", 1 / 7), ("exact_match", 1 / 3), ("entity_f1", 1 / 3)])
def test_losses_of_sequences(name, loss):
    data = dataset("tagged", [0, 4, 6, 7], [0, 1, 2, 0, 2, 2, 0], ("B-x", "I-x", "O"))
    assert make_metric(name, data).loss(np.arange(3), np.array([0, 2, 2, 0, 2, 2, 0])) == pytest.approx(loss)


def test_an_entity_needs_its_type_and_both_ends_and_stops_with_its_sentence():
    truth = [["B-a", "I-a", "B-b"], ["I-b", "O"]]
    assert entity_f1(truth, truth) == 1
    assert entity_f1(truth, [["B-a", "B-a", "B-b"], ["B-b", "O"]]) == pytest.approx(2 * 2 / (3 + 4))
    assert entity_f1(truth, [["B-b", "I-b", "O"], ["O", "O"]]) == 0
