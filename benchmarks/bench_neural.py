"""The neural models at their defaults, and ChainLoss. Nothing is searched. One rival needs `pip install torchmil`."""

import tempfile
import time
from functools import partial

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.harness import Row, data_file, side_by_side
from benchmarks.slides import write_slides
from benchmarks.tagging import parts
from lspray import ChainCRF, LatentClassifier, NeuralChainCRF, NeuralLatentClassifier
from lspray.data import DataSpec, load
from lspray.nn import ChainLoss

CLASSIC = {
    "Musk1": ("clean1.data", {}, 0.892),
    "Musk2": ("musk2.csv.gz", {"label": 0, "bag": 1}, 0.858),
    "Elephant": ("elephant_100x100_matlab.mat", {}, 0.868),
}
Attention = partial(NeuralLatentClassifier, pooling="attention")
# The third setting that the default space tries.
THIRD = {"hidden_layers": 2, "learning_rate": 1e-2, "weight_decay": 1, "dropout": 0, "epsilon_h": 0.1, "patience": 40}
OUR_EPOCHS, THEIR_EPOCHS, NEAR = (1, 2, 3, 5, 8, 12), 25, 0.005


def bags_of(**keys):
    data = load(DataSpec(**keys))
    return np.split(np.array(data.rows[:], np.float32), data.offsets[1:-1]), data.labels


def classic(name):
    file, keys, _ = CLASSIC[name]
    return bags_of(path=str(data_file("mil", file)), **keys)


def folds(bags, y, count, seed=0):
    """(bags, labels) to train and to test, standardised by the former."""
    for train, test in StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y):
        rows = np.concatenate([bags[i] for i in train])
        mean, scale = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1)
        yield [([(bags[i] - mean) / scale for i in part], y[part]) for part in (train, test)]


def timed(model, *data):
    start = time.process_time()
    return model.fit(*data), time.process_time() - start


def accuracy(rounds=1):
    gaps = []
    for name, (*_, published) in CLASSIC.items():
        data, found = classic(name), []
        for train, test in (fold for seed in range(rounds) for fold in folds(*data, 10, seed)):
            model, seconds = timed(Attention(), *train)
            found.append((model.score(*test), seconds))
        (mean, seconds), error = np.mean(found, axis=0), np.std(found, axis=0, ddof=1)[0] / np.sqrt(10)
        gaps.append(mean - published)
        detail = f"± {error:.3f}; {seconds:.1f} s a fit"
        yield Row(f"`attention`, 10-fold accuracy, {name}", f"published {published}", f"{mean:.3f}", detail)
    yield Row("the mean of those", "published", f"{100 * np.mean(gaps):+.1f} points")


def their_curve(train, test):
    """(CPU seconds, test AUC) after each epoch of gated ABMIL, with Adam at 1e-3 on padded batches of 8."""
    from torchmil.models import ABMIL

    def padded(bags):
        X = torch.nn.utils.rnn.pad_sequence(bags, batch_first=True)
        return X, torch.arange(X.shape[1]) < torch.tensor([[len(bag)] for bag in bags])

    torch.manual_seed(0)
    bags, held = ([torch.from_numpy(bag) for bag in own] for own, _ in (train, test))
    model, rng, seconds = ABMIL(in_shape=(bags[0].shape[1],), gated=True), np.random.default_rng(0), 0.0
    optimiser = torch.optim.Adam(model.parameters(), lr=1e-3)
    for _ in range(THEIR_EPOCHS):
        start = time.process_time()
        for batch in np.array_split(rng.permutation(len(bags)), -(-len(bags) // 8)):
            optimiser.zero_grad()
            _, losses = model.compute_loss(torch.from_numpy(train[1][batch]), *padded([bags[i] for i in batch]))
            sum(losses.values()).backward()
            optimiser.step()
        seconds += time.process_time() - start
        with torch.no_grad():
            yield seconds, roc_auc_score(test[1], [model(bag[None]).item() for bag in held])


def our_curve(train, test):
    for epochs in OUR_EPOCHS:
        model, seconds = timed(Attention(max_epochs=epochs, validation_fraction=0), *train)
        yield seconds, roc_auc_score(test[1], model.decision_function(test[0]))


def made_up_slides():
    with tempfile.TemporaryDirectory() as folder:
        return bags_of(**write_slides(folder, 200, patches=200, width=128, distance=8))


def time_to_auc(sets):
    """Each side's first time within 0.005 of the lower of the two best AUCs, which are means over the folds."""
    for name, read in sets.items():
        splits = list(folds(*read(), 4))
        for curve in our_curve, their_curve:
            next(curve(*splits[0]))
        ours, theirs = (np.mean([list(curve(*split)) for split in splits], 0) for curve in (our_curve, their_curve))
        goal = min(ours[:, 1].max(), theirs[:, 1].max()) - NEAR
        our_time, their_time = (curve[curve[:, 1] >= goal, 0][0] for curve in (ours, theirs))
        detail = f"AUC {goal:.3f} in {our_time:.3f} s against {their_time:.3f} s; at best {ours[:, 1].max():.3f}"
        yield Row(
            f"`attention`, time to the same AUC, {name}",
            "torchmil",
            f"{their_time / our_time:.1f}×",
            f"{detail} against {theirs[:, 1].max():.3f}",
        )


def chain_loss():
    from torchcrf import CRF

    torch.manual_seed(0)
    for B, T, K in (32, 14, 26), (32, 50, 9), (64, 128, 17), (16, 100, 100):
        scores, labels = torch.randn(B, T, K, requires_grad=True), torch.randint(K, (B, T))
        mask = torch.arange(T) < torch.randint(T // 2, T + 1, (B, 1))
        ours, theirs = ChainLoss(K, loss="none"), CRF(K, batch_first=True)
        with torch.no_grad():
            theirs.start_transitions.zero_(), theirs.end_transitions.zero_()
            ours.transitions.copy_(theirs.transitions.normal_())

        def both_ways(loss, scores=scores):
            scores.grad = None
            loss().backward()
            return scores.grad

        losses = partial(ours, scores, labels, mask), partial(theirs, scores, labels, mask, "mean")
        timings = side_by_side(*(partial(both_ways, loss) for loss in losses), repeats=15)
        (our_time, our_slope), (their_time, their_slope) = timings
        torch.testing.assert_close(our_slope, -their_slope, atol=1e-4, rtol=0)
        yield Row(
            f"`ChainLoss`, forward and backward, {B} × {T} × {K} labels",
            "pytorch-crf",
            f"{their_time / our_time:.1f}×",
            f"{1e3 * our_time:.2f} ms against {1e3 * their_time:.1f} ms; the gradients agree",
        )


def letters():
    train, test = parts(load(DataSpec(path=str(data_file("ocr", "letter.data.gz")), fold="fold", train_folds=[1])))
    linear = 1 - ChainCRF(len(train[0]) / 2, loss="none").fit(*train).score(*test)
    for words, neighbours in ("", 0), (" with `neighbours: 1`", 1):
        model, seconds = timed(NeuralChainCRF(neighbours=neighbours), *train)
        error = 1 - model.score(*test)
        yield Row(
            f"`neural_crf`{words}, error on the OCR letters",
            "the linear CRF",
            f"{1 - error / linear:.0%} lower",
            f"{error:.2%} against {linear:.2%}; trained on fold 1 in {seconds:.1f} s",
        )


def crossed_bags(n, rng, width=10):
    """One of 5 to 20 instances is marked by its first feature. The label is whether its next two agree in sign."""
    bags = [rng.normal(size=(size, width)) for size in rng.integers(5, 21, n)]
    for bag in bags:
        bag[0, 0] += 5
    return bags, np.array([bag[0, 1] * bag[0, 2] > 0 for bag in bags], int)


def ringed_bags(n, rng, width=10):
    """A bag is positive if one of its 5 to 20 instances is within 0.33 of 0 in the first two features."""
    bags = [rng.normal(size=(size, width)) for size in rng.integers(5, 21, n)]
    return bags, np.array([np.hypot(*bag[:, :2].T).min() < 0.33 for bag in bags], int)


def non_linear(settings=(("the defaults", {}), ("the third setting", THIRD))):
    for words, make in ("two signs of a marked instance agree", crossed_bags), ("one is near 0", ringed_bags):
        rng = np.random.default_rng(0)
        train, test = make(1000, rng), make(2000, rng)
        linear = max(LatentClassifier(C).fit(*train).score(*test) for C in (10, 100, 1000, 10_000))
        for setting, keys in settings:
            ours = [NeuralLatentClassifier(pooling=pooling, **keys).fit(*train) for pooling in ("entropy", "attention")]
            yield Row(
                f"`neural_uf` at {setting}, accuracy on 1,000 bags: {words}",
                "linear `uf`, at the best of four C on the test bags",
                f"{ours[0].score(*test):.3f}",
                f"against {linear:.3f}; `attention` {ours[1].score(*test):.3f}",
            )


def run():
    torch.set_num_threads(1)
    sets = {name: partial(classic, name) for name in CLASSIC} | {"200 made-up slides of 200 × 128": made_up_slides}
    for part in accuracy, partial(time_to_auc, sets), chain_loss, letters, non_linear:
        yield from part()
