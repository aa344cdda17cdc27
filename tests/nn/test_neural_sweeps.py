"""The neural methods in a sweep, from the file to the saved model."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from lspray import InputError, load_model
from lspray.auto.draft import draft_sweep, read_draft
from lspray.cluster.pool import RayPool
from lspray.cluster.workers import Workers
from lspray.data import limits
from lspray.data.bags import rows
from lspray.data.saving import save_data
from lspray.pipeline.fit import Fit
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import neural, represent
from lspray.pipeline.stored import StoredExamples
from lspray.support.devices import RESERVED
from lspray.sweep.plan import make_plan
from tests.data.slides import make_bags, write_slides
from tests.sweep.small import bag_rows, search, sweep_of, wait_for, write_bags, write_sweep

torch = pytest.importorskip("torch", reason="needs the torch extra")
safetensors = pytest.importorskip("safetensors.numpy", reason="needs the torch extra")
pytestmark = pytest.mark.filterwarnings("ignore:the model was trained on")

BRIEF = {"learning_rate": 0.03, "max_epochs": 8, "patience": 3, "batch_size": 16}
QUICK = BRIEF | {"hidden_units": 16}
BOTH = {"neural_uf": QUICK, "attention": QUICK}
HOLDOUT = {"kind": "holdout", "folds": 2}
NETWORK = """
import torch

class Net(torch.nn.Sequential):
    def __init__(self, n_features, n_outputs, width):
        super().__init__(torch.nn.Linear(n_features, width), torch.nn.Tanh(), torch.nn.Linear(width, n_outputs))
"""


@pytest.fixture
def bags(tmp_path):
    return write_bags(tmp_path / "bags.csv", bag_rows(90))


def losses(done):
    return {result["method"]: result["mean"] for result in done.results["results"]}


def test_bags_with_an_ensemble_and_evidence(bags, tmp_path):
    done = search(sweep_of(bags, methods=BOTH | {"ensemble": {}}, protocol=HOLDOUT, metrics=["auc"]), tmp_path)
    assert max(losses(done).values()) < 0.25
    for method in *BOTH, "ensemble":
        model = load_model(done.model(method))
        predictions, evidence = model.predict(bags["path"]), model.explain(bags["path"])
        assert evidence.groupby(["example", "class"])["share"].sum().to_numpy() == pytest.approx(1, abs=1e-5)
        best = evidence.loc[evidence.groupby(["example", "class"])["score"].idxmax()].set_index(["example", "class"])
        assert [p.latent for p in predictions] == [best["candidate"][p.example, p.label] for p in predictions]
        assert model.predict_proba(bags["path"]).shape == (90, 3)
    weights = done.model("attention") / "weights.safetensors"
    assert safetensors.load_file(weights)["scorer.head.weight"].shape == (3, 16)
    weights.write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(InputError, match="damaged"):
        load_model(done.model("attention"))


def test_regression(tmp_path):
    rng = np.random.default_rng(0)
    X = [rng.normal(size=(size, 2)) for size in rng.integers(2, 5, 120)]
    y = np.array([1000 + 10 * bag[:, 0].max() for bag in X])
    data = save_data({"X": X, "y": y, "task": "regression"}, tmp_path)
    done = search(sweep_of(data, methods=BOTH, protocol=HOLDOUT), tmp_path)
    assert max(losses(done).values()) < 0.7 * y.std()
    for method in BOTH:
        model = load_model(done.model(method))
        assert np.mean([p.latent == bag[:, 0].argmax() for p, bag in zip(model.predict(X), X, strict=True)]) > 0.7
        assert model.explain(X)["share"].sum() == pytest.approx(120)
    model = load_model(done.model("neural_uf"))
    assert model.explain(X[:1]).eval("score * share").sum() == pytest.approx(model.predict(X[:1])[0].label)


def test_tagged_words(tmp_path):
    text = "".join(f"see O\n{name} B-PER\n{i} O\n\n" for i, name in enumerate(["Ada", "Bo", "Cy"] * 12))
    (path := tmp_path / "words.conll").write_text(text)
    methods = {"neural_crf": QUICK, "ensemble": {}}
    done = search(sweep_of({"path": str(path)}, methods=methods, protocol=HOLDOUT), tmp_path)
    assert losses(done) == {"neural_crf": 0, "ensemble": 0}
    assert load_model(done.model("neural_crf")).predict(path)[0].label == ["O", "B-PER", "O"]


def test_bags_on_disk_are_read_a_batch_at_a_time(tmp_path, monkeypatch):
    keys, taken, take = write_slides(tmp_path, make_bags(24)), [], StoredExamples.take
    sweep = sweep_of(keys, methods={"attention": QUICK | {"batch_size": 4, "standardize": "clip"}}, protocol=HOLDOUT)
    held = search(sweep, tmp_path / "held")
    monkeypatch.setattr(rows, "IN_MEMORY", 0)
    monkeypatch.setattr(limits, "VALUES", 500)
    monkeypatch.setattr(StoredExamples, "take", lambda self, chosen: taken.append(len(chosen)) or take(self, chosen))
    stored = search(sweep, tmp_path / "stored")
    assert np.median(taken) <= 4
    assert max(taken) <= 12
    first, second = (
        [p.score for p in load_model(own.model("attention")).predict(keys["path"])] for own in (held, stored)
    )
    assert first == pytest.approx(second, abs=1e-3)


def test_a_user_s_network_is_loaded_only_if_trusted(bags, tmp_path, monkeypatch):
    (tmp_path / "own_network.py").write_text(NETWORK)
    monkeypatch.setattr(sys, "path", list(sys.path))
    mine = BRIEF | {"method": "neural_uf", "scorer": "own_network.Net", "scorer_arguments": {"width": 7}}
    done = search(write_sweep(tmp_path / "s.yaml", sweep_of(bags, methods={"mine": mine}, protocol=HOLDOUT)), tmp_path)
    assert losses(done)["mine"] < 0.3
    with pytest.raises(InputError, match="set LSPRAY_TRUST=own_network"):
        load_model(done.model("mine"))
    monkeypatch.setenv("LSPRAY_TRUST", "own_network")
    assert load_model(done.model("mine")).model.model.estimator.network_["scorer"].body[0].out_features == 7


def test_default_spaces_are_planned_without_importing_torch(bags, tmp_path):
    path = write_sweep(tmp_path / "s.yaml", sweep_of(bags, methods={"neural_uf": {}, "attention": {}}))
    code = "import sys, lspray.sweep.plan as p; print([len(a.method.start) for a in p.make_plan(sys.argv[1]).arms])"
    command = [sys.executable, "-c", f"{code}; print('torch' in sys.modules)", path]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "[4, 4]\nFalse\n"


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"attention": {"dropout": [0, 1]}}, "dropout must be 0 or more, and below 1"),
        ({"attention": {"huber_delta": 2}}, "does not apply to task: classification"),
        ({"attention": {"alpha": 2}}, "alpha does not apply to kind 'attention'"),
        ({"neural_uf": {"scorer": "nowhere.Net"}}, "cannot import nowhere.Net"),
        ({"neural_uf": {"scorer": "torch.nn.Bilinear"}}, r"cannot call torch.nn.Bilinear\(n_features, n_outputs\)"),
        ({"neural_crf": {}}, "kind 'neural_crf' cannot learn"),
    ],
)
def test_bad_keys(bags, methods, message):
    with pytest.raises(InputError, match=message):
        make_plan(sweep_of(bags, methods=methods))


def test_auto_takes_them_given_time_and_the_extra(bags, monkeypatch):
    def drafted(seconds):
        return set(read_draft(draft_sweep("x", bags, [], loaded := {}, seconds), loaded).methods)

    without = drafted(60)
    assert drafted(300) - without == set(BOTH)
    monkeypatch.setattr(neural, "torch_version", lambda: None)
    assert drafted(300) == without


def test_without_the_extra(bags, monkeypatch):
    monkeypatch.setattr(neural, "torch_version", lambda: None)
    with pytest.raises(InputError, match=r"attention needs PyTorch; install it with: pip install 'lspray\[torch\]'"):
        make_plan(sweep_of(bags, methods={"attention": {}}))


def test_a_worker_with_a_share_of_a_gpu_that_pytorch_cannot_see_gives_the_cpu_s_result(bags, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    if torch.cuda.is_available():
        pytest.skip("needs a machine without a GPU")
    plan = make_plan(sweep_of(bags, methods={"attention": QUICK}, resources={"gpus": 0.5, "cpus": 1}))
    [arm], data = plan.arms, plan.conditions[0].data
    fit = Fit(data.digest, arm.condition.outers[0].inner[0], arm.recipe({key: QUICK[key] for key in arm.method.space}))
    with closing(RayPool(Workers(limit=1), dict(plan.sweep.resources), print)) as pool:
        pool.submit([fit], data)
        [[(_, remote)]] = wait_for(lambda: pool.collect(1))
    assert (remote.error, remote.payload) == (None, Fitter()(fit, represent(data, fit.recipe.view)).payload)


def test_the_device_follows_the_reservation(monkeypatch):
    from lspray.nn.training import device_for

    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert str(device_for(None)) == "cpu"
    monkeypatch.setenv(RESERVED, "1")
    assert [str(device_for(asked)) for asked in (None, "cpu")] == ["cuda:0", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="runs on the CPU"):
        assert str(device_for(None)) == "cpu"
