"""Every kind of model and option goes through the same sweep, model file and prediction."""

import json

import numpy as np
import pytest

from lspray import InputError, load_model
from lspray.support.resources import resource
from lspray.sweep.config.document import read
from lspray.sweep.plan import make_plan
from tests.sweep.small import CLASSES, search, sweep_of

QUICK = {"kind": "holdout", "folds": 2, "test_fraction": 0.25}


def trained(tmp_path, data, method, **more):
    """The test loss, and the saved model."""
    finished = search(sweep_of(data, methods={"m": method}, protocol=QUICK, **more), tmp_path)
    assert finished.results["failures"] == []
    return finished.results["results"][0]["mean"], load_model(finished.model("m"))


def arrays(tmp_path, **content):
    np.savez(tmp_path / "data.npz", **content)
    return {"path": str(tmp_path / "data.npz")}


@pytest.mark.parametrize(
    "options",
    [
        {"multiclass": "ovr"},
        {"multiclass": "ovr", "background_class": "rest", "class_weight": "positive_ratio"},
        {"multiclass": "ovo"},
        {"class_weight": {"NA": 2}},
        {"cost_matrix": {"NA": {"007": 2}}},
    ],
)
def test_class_options(tmp_path, bags, options):
    loss, model = trained(tmp_path, bags, {"method": "m3e", "C": 30} | options)
    found = model.predict(bags["path"])
    assert loss < 0.3
    assert np.mean([p.label == CLASSES[i % 3] for i, p in enumerate(found)]) > 0.85
    bag = np.zeros((4, 4))
    bag[2, 1] = 5
    assert model.predict([bag])[0][1::2] == ("NA", 2)


def test_a_kernel_map_learns_rings_and_is_saved_with_the_model(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    data = arrays(tmp_path, X=X, y=np.where(np.hypot(*X.T) < 1.2, "in", "out"))
    linear, _ = trained(tmp_path, data, {"method": "lssvm", "C": 100})
    mapped = {"method": "lssvm", "C": 100, "feature_map": "nystroem", "components": 30, "gamma": [1e-6, 0.5]}
    loss, model = trained(tmp_path, data, mapped)
    assert loss < 0.12 < 0.25 < linear
    assert [p.label for p in model.predict(np.array([[0, 0], [2, 0], [0, -2]]))] == ["in", "out", "out"]


def test_windows_find_an_event_in_time_and_lengths_are_conditions(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    series = [0.1 * rng.normal(size=(length, 1)) for length in [3, *rng.integers(12, 30, 39)]]
    for frames, label in zip(series, y, strict=True):
        start = rng.integers(len(frames) - 2)
        frames[start : start + 3, 0] += [[1, 2, 3], [3, 2, 1]][label]
    data = arrays(tmp_path, X=np.concatenate(series), lengths=list(map(len, series)), y=y)
    conditions = {f"w{n}": {"data": {"window": {"length": n, "stride": 1}}} for n in (1, 4)}
    methods = {"mssvm": {"C": 100}, "plain": {"method": "lssvm", "summary": True}}
    finished = search(sweep_of(data, conditions=conditions, methods=methods), tmp_path)
    loss = {(r["condition"], r["method"]): r["mean"] for r in finished.results["results"]}
    assert loss["w4", "mssvm"] < 0.1 < 0.25 < min(loss["w1", "mssvm"], loss["w4", "plain"])
    new = np.zeros((20, 1))
    new[10:13, 0] = 3, 2, 1
    (found,) = load_model(finished.model("mssvm", "w4")).predict([new])
    assert found.label == 1 and 7 <= found.latent <= 12


@pytest.mark.parametrize(
    "method",
    [
        {"method": "crf"},
        {"method": "ssvm"},
        {"method": "softmax_margin", "epsilon_y": [0.1, 1]},
        {"method": "mssvm", "hidden_states": 2},
        {"method": "ssvm", "kind": "graph"},
    ],
)
def test_tagged_text(tmp_path, method):
    rng, file = np.random.default_rng(0), tmp_path / "text.conll"
    phrases = ["in\tO\nNew\tB-place\nYork\tI-place\n", "the\tO\nnew\tO\n", "at\tO\nOslo\tB-place\n", "rain\tO\n"]
    file.write_text("\n".join("".join(rng.choice(phrases, 3)) for _ in range(40)))
    loss, model = trained(tmp_path, {"path": str(file)}, method | {"C": 100}, metric="entity_f1")
    file.write_text("unseen\nin\nNew\nYork\n")
    assert loss < 0.05
    assert model.predict(file)[0].label[1:] == ["O", "B-place", "I-place"]


def test_several_labels_for_each_example(tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 3))
    data = arrays(tmp_path, X=X, y=(X > 0).astype(int))
    loss, model = trained(tmp_path, data, {"method": "ssvm", "C": 100}, metric="exact_match")
    assert loss < 0.3
    assert model.predict(np.array([[2, -2, 2]]))[0].label == [1, 0, 1]


def test_a_hidden_chain_tells_order(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = np.array([np.repeat(np.eye(2)[[label, 1 - label]], 3, axis=0) for label in y])
    data = arrays(tmp_path, X=X + 0.1 * rng.normal(size=X.shape), y=y)
    loss, model = trained(tmp_path, data, {"method": "hcrf", "kind": "hidden_chain", "hidden_states": 2, "C": 100})
    assert loss < 0.1
    assert [(p.label, len(p.latent)) for p in model.predict(X[:2])] == [(0, 6), (1, 6)]


def test_the_voc_job_on_a_table_of_boxes(tmp_path):
    rng, job = np.random.default_rng(0), resource("jobs", "voc-boxes.yaml")
    actions = [c["data"]["positive"] for c in read(job).content["conditions"].values()]
    lines = ["person,action,x1,y1,x2,y2," + ",".join(f"f{j}" for j in range(10))]
    for person in range(60):
        boxes = 0.2 * rng.normal(size=(3, 10))
        boxes[person // 10 % 3, person % 10] += 3
        lines += [f"p{person},{actions[person % 10]},0,0,9,9," + ",".join(map(str, box)) for box in boxes]
    (tmp_path / "boxes.csv").write_text("\n".join(lines))
    assert len(make_plan(job, [f"data.path={tmp_path / 'boxes.csv'}"]).conditions) == 10
    sweep = read(job, [f"data.path={tmp_path / 'boxes.csv'}", "methods={lssvm: {C: 10}}"]).content
    results = search(sweep, tmp_path).results["results"]
    assert len(results) == 10 and np.mean([result["mean"] for result in results]) < 0.1


def test_a_damaged_or_newer_model_is_refused(tmp_path, bags):
    folder = search(sweep_of(bags, methods={"lssvm": {}}, protocol=QUICK), tmp_path).model("lssvm")
    with pytest.raises(InputError, match="has 3 features; the model takes 4"):
        load_model(folder).predict(np.zeros((1, 3)))
    np.savez(folder / "arrays.npz", members=np.array([{"pickled": 1}]))
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)
    (folder / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="newer lspray"):
        load_model(folder)


@pytest.mark.parametrize("keys", [{"standardize": "rank"}, {"standardize": "clip", "context": True}])
def test_robust_scaling_and_context_are_saved_with_the_model(bags, tmp_path, keys):
    finished = search(sweep_of(bags, methods={"uf": {"C": 30, **keys}}), tmp_path)
    model = load_model(finished.model("uf"))
    assert finished.results["results"][0]["mean"] < 0.3
    assert model.pipeline.model.estimator.coef_.shape[1] == 4 * (1 + keys.get("context", 0))
    near, far = (model.predict([[[0, 0, 0, 0], [size, 0, 0, 0]]])[0] for size in (1e3, 1e9))
    assert near == far and (near.label, near.latent) == ("007", 1)
