import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import lspray
from lspray import InputError, LatentClassifier
from lspray.estimators.neural import inputs

torch = pytest.importorskip("torch", reason="needs the torch extra")
from lspray import NeuralChainCRF, NeuralLatentClassifier, NeuralLatentRegressor  # noqa: E402
from lspray.nn import entropy_pool  # noqa: E402
from lspray.nn.networks import Perceptron  # noqa: E402

POOLINGS = ["entropy", "attention"]
QUICK = {"hidden_units": 16, "learning_rate": 0.02, "batch_size": 32, "patience": 5, "max_epochs": 30}


def crossed_bags(n, seed=0):
    """The first row has two large features, and the label says whether their signs agree."""
    rng = np.random.default_rng(seed)
    bags, signs = [rng.normal(0, 0.4, (size, 3)) for size in rng.integers(2, 7, n)], rng.choice([-2, 2], (n, 2))
    for bag, own in zip(bags, signs, strict=True):
        bag[0, :2] += own
    return [bag[::-1] for bag in bags], np.where(signs[:, 0] == signs[:, 1], "same", "crossed")


X, Y = crossed_bags(150)
NEW, TRUTH = crossed_bags(100, seed=1)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_it_learns_what_no_linear_score_can_and_says_where(pooling, tmp_path):
    model = NeuralLatentClassifier(pooling=pooling, **QUICK).fit(X, Y)
    assert model.score(NEW, TRUTH) > 0.97 > 0.8 > LatentClassifier(100).fit(X, Y).score(NEW, TRUTH)
    assert np.mean(model.predict_latent(NEW) == [len(bag) - 1 for bag in NEW]) > 0.9
    scores = model.class_scores(NEW)
    assert model.class_scores(NEW[3:4]) == pytest.approx(scores[3:4], abs=1e-4)
    own = torch.from_numpy(model.candidate_scores(NEW)[3].T)
    if pooling == "entropy":
        assert entropy_pool(own).numpy() == pytest.approx(scores[3], abs=1e-4)
    else:
        assert own[1].sum().item() == pytest.approx(model.decision_function(NEW)[3], abs=1e-4)
    model.save(tmp_path / "m.safetensors")
    for again in NeuralLatentClassifier.load(tmp_path / "m.safetensors"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(again.class_scores(NEW), scores)
        assert np.array_equal(again.predict(NEW), model.predict(NEW))


def test_the_seed_decides_and_the_caller_s_random_numbers_are_left_alone():
    model, state = NeuralLatentClassifier(max_epochs=1), torch.get_rng_state()
    first = model.fit(X, Y).class_scores(NEW)
    assert torch.equal(torch.get_rng_state(), state)
    torch.rand(1)
    assert np.array_equal(clone(model).fit(X, Y).class_scores(NEW), first)
    assert not np.allclose(model.set_params(random_state=1).fit(X, Y).class_scores(NEW), first)


def test_it_stops_early_on_labels_that_are_noise():
    model = NeuralLatentClassifier(**QUICK | {"max_epochs": 200}).fit(X, np.random.default_rng(0).permutation(Y))
    assert model.converged_
    best_epoch = len(model.validation_history_) - QUICK["patience"]
    assert model.validation_history_[best_epoch - 1] == pytest.approx(min(model.validation_history_), abs=1e-3)
    assert model.n_iter_ == len(model.validation_history_) + (best_epoch + 1) // 2 < 60


def test_a_batch_read_in_blocks_takes_the_same_step(monkeypatch):
    model = NeuralLatentClassifier(**QUICK | {"max_epochs": 1, "dropout": 0})
    whole = model.fit(X, Y).class_scores(NEW)
    monkeypatch.setattr(inputs, "_VALUES", 16 * 20)
    assert max(map(len, model._blocks(model._reader(X)))) < 10
    assert model.fit(X, Y).class_scores(NEW) == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize("arguments", [{}, {"epsilon_y": 0.1, "loss": "zero_one", "background_class": "same"}])
def test_the_loss_is_that_of_the_linear_classifier(arguments):
    arguments = {"epsilon_y": 1, "loss": "none", "class_weight": {"same": 3}} | arguments
    linear, layer = LatentClassifier(10, **arguments).fit(X, Y), torch.nn.Linear(3, 2)
    layer.load_state_dict({"weight": torch.tensor(linear.coef_), "bias": torch.tensor(linear.intercept_)})
    still = {"learning_rate": 1e-12, "max_epochs": 1, "validation_fraction": 0}
    model = NeuralLatentClassifier(scorer=layer, **still, **arguments).fit(X, Y)
    penalty = (np.sum(linear.coef_**2) + np.sum(linear.intercept_**2)) / 2
    assert penalty + 10 * model.objective_ == pytest.approx(linear.objective_, rel=1e-5)
    assert np.array_equal(model.predict_latent(NEW), linear.predict_latent(NEW))


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_user_s_network_is_copied_and_must_be_given_again_to_load(pooling):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        scorer = torch.nn.Sequential(torch.nn.Linear(3, 12), torch.nn.GELU())
    before = scorer[0].weight.clone()
    model = NeuralLatentClassifier(scorer=scorer, pooling=pooling, **QUICK).fit(X, Y)
    assert model.score(NEW, TRUTH) > 0.95
    assert torch.equal(scorer[0].weight, before)
    assert np.array_equal(model.from_bytes(model.to_bytes(), scorer).class_scores(NEW), model.class_scores(NEW))
    with pytest.raises(InputError, match="trained with a scorer"):
        model.from_bytes(model.to_bytes())
    with pytest.raises(InputError, match="damaged"):
        model.from_bytes(model.to_bytes()[:-9], scorer)


@pytest.mark.parametrize("pooling", POOLINGS)
def test_regression_in_the_target_s_own_units(pooling):
    y, truth = (np.array([5000 + 100 * abs(bag[-1, 0] + bag[-1, 1]) for bag in bags]) for bags in (X, NEW))
    assert NeuralLatentRegressor(pooling=pooling, **QUICK).fit(X, y).score(NEW, truth) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_tag_that_depends_on_the_position_before(form):
    symbols = [np.random.default_rng(i).integers(3, size=1 + i % 7) for i in range(200)]
    rows = [form(np.eye(3)[own]) for own in symbols]
    tags = [np.where(own == np.r_[-1, own[:-1]], "again", "new") for own in symbols]
    model = NeuralChainCRF(**QUICK | {"neighbours": 1, "input_dropout": 0, "max_epochs": 12}).fit(
        rows[:150], tags[:150]
    )
    assert model.score(rows[150:], tags[150:]) == 1
    again = NeuralChainCRF.from_bytes(model.to_bytes())
    assert again.predict(rows[6:7])[0].tolist() == tags[6].tolist()
    assert again.predict_marginals(rows)[6] == pytest.approx(model.predict_marginals(rows[6:7])[0], abs=1e-5)


def test_dropout_leaves_out_its_share_and_keeps_the_mean():
    dropped = Perceptron(1, 1, 1, 0, 0)._dropped(torch.ones(100_001, 3), 0.25)
    assert [(dropped == 0).float().mean().item(), dropped.mean().item()] == pytest.approx([0.25, 1], abs=0.01)


def test_every_class_keeps_an_example_to_learn_from():
    labels = np.repeat([0, 1, 2], [40, 1, 20])
    learning, held_out = inputs.held_apart(np.arange(61), labels, 0.5, np.random.default_rng(0))
    assert sorted([*learning, *held_out]) == list(range(61))
    assert np.bincount(labels[learning]).tolist() == pytest.approx([20, 1, 10], abs=1)
    assert 1 in labels[learning]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pooling": "attn"}, "pooling cannot be 'attn'"),
        ({"dropout": 1}, "dropout must be 0 or more, and below 1"),
        ({"device": "abacus"}, "device cannot be 'abacus'"),
        ({"background_class": "none"}, "not among the classes"),
        ({"scorer": torch.nn.Linear(5, 2)}, r"must map float32 rows \(R, 3\)"),
        ({"learning_rate": 1e30}, "the loss is not finite"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        lspray.NeuralLatentClassifier(**arguments).fit(X, Y)
