"""A model that was damaged or edited is refused, and every kind of model meets one protocol."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from lspray import InputError, load_model
from tests.sweep.small import search, sweep_of, write_bags

pytestmark = pytest.mark.filterwarnings("ignore:the model was trained on")

RELEASED = Path(__file__).parent.parent / "fixtures" / "store-2"
QUICK = {"kind": "holdout", "folds": 2}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    store = tmp_path_factory.mktemp("models")
    methods = {"uf": {"C": 10}, "logistic": {"C": 1}, "ensemble": {}}
    return search(sweep_of(write_bags(store / "bags.csv"), methods=methods, protocol=QUICK), store)


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-5] ^= 1
    file.write_bytes(content)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize("name", ["seen.npy", "members/1/arrays.npz"])
@pytest.mark.parametrize(("harm", "said"), [(flip_a_bit, "has changed"), (Path.unlink, "is missing")])
def test_a_changed_or_missing_file_is_named(finished, tmp_path, name, harm, said):
    folder = shutil.copytree(finished.model("ensemble"), tmp_path / "model")
    harm(folder / name)
    with pytest.raises(InputError, match=f"damaged \\({Path(name).name} {said}"):
        load_model(folder)


@pytest.mark.parametrize(
    ("method", "changes"),
    [
        ("ensemble", {"weights": [0.25, 0.75]}),
        ("ensemble", {"format": 1}),
        ("uf", {"classes": ["NA", "007", "=sum"]}),
        ("uf", {"layout": []}),
        ("uf", {"checksum": None}),
    ],
)
def test_an_edited_description_is_refused(finished, tmp_path, method, changes):
    folder = shutil.copytree(finished.model(method), tmp_path / "model")
    edit(folder / "model.json")
    load_model(folder)  # its spacing is free
    edit(folder / "model.json", **changes)
    with pytest.raises(InputError, match=r"model\.json has changed"):
        load_model(folder)


def test_a_member_from_elsewhere_is_refused(finished, tmp_path):
    folder = shutil.copytree(finished.model("ensemble"), tmp_path / "model")
    shutil.copytree(folder / "members/0", folder / "members/1", dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"members/1/model\.json has changed"):
        load_model(folder)


@pytest.mark.slow
def test_changed_weights_of_a_network_are_refused(tmp_path):
    pytest.importorskip("torch", reason="neural models need the torch extra")
    sweep = sweep_of(write_bags(tmp_path / "bags.csv"), methods={"attention": {"max_epochs": 1}}, protocol=QUICK)
    folder = search(sweep, tmp_path).model("attention")
    flip_a_bit(folder / "weights.safetensors")
    with pytest.raises(InputError, match=r"weights\.safetensors has changed"):
        load_model(folder)


@pytest.mark.parametrize(
    ("method", "changes", "said"),
    [
        ("logistic", {"layout": []}, "layout: Input should be a valid dictionary"),
        ("logistic", {"layout": {"lable": "y"}}, "lable"),
        ("logistic", {"n_features": 99}, "feature_names must name each"),
        ("logistic", {"costs": [[0]]}, "costs must have"),
        ("ensemble", {"weights": [5, 1]}, "add up to 1"),
        ("ensemble", {"locator": -1}, "locator must be"),
    ],
)
def test_a_model_without_checksums_is_still_checked_for_sense(tmp_path, method, changes, said):
    folder = shutil.copytree(RELEASED / "rivals/models/default" / method, tmp_path / "model")
    edit(folder / "model.json", **changes)
    with pytest.raises(InputError, match=f"damaged .*{said}"):
        load_model(folder)


@pytest.mark.parametrize("method", ["uf", "logistic", "ensemble"])
def test_every_model_scores_the_same_after_a_trip_through_its_arrays(finished, method):
    folder = finished.model(method)
    saved, description = load_model(folder), json.loads((folder / "model.json").read_text())
    description["members"] = [json.loads(file.read_text()) for file in sorted(folder.glob("members/*/model.json"))]
    model, examples = saved.model, saved.examples(saved.read(finished.folder.parent / "bags.csv"))
    again = type(model).from_arrays(description, model.to_arrays())
    assert np.array_equal(again.scores(examples), model.scores(examples))
    assert np.array_equal(model.decode(examples).codes, model.scores(examples).argmax(axis=1))
    assert (model.evidence(examples) is None) == (method == "logistic")


@pytest.mark.parametrize("method", ["uf", "ensemble"])
def test_many_examples_get_the_answers_that_each_gets_among_few(finished, method):
    model, rng = load_model(finished.model(method)), np.random.default_rng(0)
    bags = [rng.normal(size=(size, 4)) for size in rng.integers(1, 5, 2100)]  # three blocks
    answers, probabilities = zip(*model.answers(model.dataset(bags)), strict=True)
    assert [answer.example for answer in answers] == list(map(str, range(2100)))
    assert list(answers) == model.predict(bags)
    for start in 0, 1020, 2090:
        few = slice(start, start + 10)
        alone = model.predict(bags[few])
        assert [(each.label, each.latent) for each in answers[few]] == [(each.label, each.latent) for each in alone]
        np.testing.assert_allclose(probabilities[few], model.predict_proba(bags[few]), atol=1e-5)
