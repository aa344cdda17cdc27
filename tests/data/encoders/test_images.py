import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lspray import load_model
from lspray.data import DataSpec, DataWarning, load, load_unlabelled
from lspray.data.encoders import checkpoint
from lspray.data.encoders.images import ImageJob
from lspray.data.encoders.work import encoding_by
from lspray.errors import InputError
from lspray.support.cache import VARIABLE
from tests.data.encoders.made_up import picture, square_of, write_pictures
from tests.sweep.small import search

QUICK = {"kind": "holdout", "folds": 2, "test_fraction": 0.25}


@pytest.fixture
def keys(tmp_path, vit):
    return write_pictures(tmp_path) | {"encoder": {"name": vit, "size": 32}}


def read(keys, **encoder):
    return load(DataSpec(**keys | {"encoder": keys["encoder"] | encoder}))


@pytest.fixture
def runs(monkeypatch):
    """The images that the network is given."""
    given, call = [], ImageJob.__call__
    monkeypatch.setattr(ImageJob, "__call__", lambda job, payloads: given.extend(payloads) or call(job, payloads))
    return given


def test_patches_are_the_networks_own_and_lie_in_the_originals_pixels(keys, transformers, vit):
    import torch

    data = read(keys, size=64)
    pixels = (np.asarray(picture(1, square_of(1))) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    given = torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32)
    states = transformers.AutoModel.from_pretrained(vit)(given, interpolate_pos_encoding=True)[0][0].detach().numpy()
    assert np.allclose(data.rows[48:96], states[1:], atol=3e-3) and np.allclose(data.whole[1], states[0], atol=3e-3)
    small = read(keys)
    assert small.locations[[0, 1, 4, 11]].tolist() == [
        (0, 0, 16, 16),
        (16, 0, 32, 16),
        (0, 16, 16, 32),
        (48, 32, 64, 48),
    ]
    assert (small.names[1], Path(small.files[1]).name) == ("all/red/01.png", "01.png")


@pytest.mark.parametrize("family", ["ResNet", "Swin", "CLIP", "ViTMAE", "Dinov2WithRegisters"])
def test_other_families_put_each_vector_in_its_place(family, keys, transformers, build):
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    settings = {
        "ResNet": {"depths": [1, 1], "hidden_sizes": [16, 16], "embedding_size": 8},
        "Swin": {"depths": [1, 1], "num_heads": [1, 1], "embed_dim": 8, "window_size": 2},
        "CLIP": {"vision_config": small | {"patch_size": 8, "image_size": 32}, "text_config": small},
    }.get(family, small | {"patch_size": 8, "image_size": 32})
    for i in 0, 1:
        picture(0, (32, 16) if i else None).save(Path(keys["path"]).parent / f"all/{'red' if i else 'plain'}/0{i}.png")
    data = read(keys, name=build(getattr(transformers, f"{family}Config")(**settings)), size=64)
    x0, y0, _, _ = data.locations[np.linalg.norm(data.rows[:48] - data.rows[48:96], axis=1).argmax()]
    assert len(data.rows) == 12 * 48 and 32 <= x0 <= 48 and 16 <= y0 <= 32


def test_windows_tiles_and_boxes(keys, tmp_path):
    patches, windows = read(keys), read(keys, scales=[1, 0.5])
    assert windows.locations[0].tolist() == (0, 0, 64, 48) and np.allclose(
        windows.rows[0], patches.rows[:12].mean(0), atol=1e-6
    )
    assert np.array_equal(read(keys, regions="whole").rows, patches.whole)
    tiles = read(keys, tile=32)
    assert tiles.locations[:4].tolist() == [(0, 0, 32, 32), (32, 0, 64, 32), (0, 16, 32, 48), (32, 16, 64, 48)]
    rows = "".join(f"{i:02}.png;32;0;32;32\n{i:02}.png;50;40;99;99\n" for i in range(12))
    (tmp_path / "boxes.csv").write_text("Image;X;Y;Width;Height\n" + rows)
    own = read(keys, boxes=str(tmp_path / "boxes.csv"))
    assert own.locations[:2].tolist() == [(32, 0, 64, 32), (50, 40, 64, 48)]
    assert np.allclose(own.rows[::2], tiles.rows[1::4], atol=3e-3)
    (tmp_path / "boxes.csv").write_text("file,x0,y0,x1,y1\n00.png,70,0,80,9\n")
    with pytest.raises(InputError, match=r"outside it: all/plain/00.png \(70, 0, 80, 9 in 64×48\)\n.*no box.*01.png"):
        read(keys, boxes=str(tmp_path / "boxes.csv"))


def test_a_bag_of_images_has_a_candidate_for_each(keys, tmp_path):
    table = pd.read_csv(keys["path"]).assign(patient=[0, 1, 0, 1, 0, 1, 2, 3, 2, 3, 2, 3])
    table.to_csv(keys["path"], index=False)
    data = read(keys | {"bag": "patient"})
    assert data.offsets.tolist() == [0, 3, 6, 9, 12] and data.locations["file"][1] == "all/plain/02.png"


def test_class_folders_may_lie_in_train_and_test(keys, tmp_path):
    for part in "train", "Test":
        shutil.copytree(tmp_path / "all", tmp_path / "parts" / part)
    (tmp_path / "parts/train/red/README.txt").write_text("From the garden.")
    data = read({"path": str(tmp_path / "parts"), "encoder": keys["encoder"]})
    assert data.classes == ("plain", "red") and data.is_test.tolist() == [True] * 12 + [False] * 12


def test_an_image_is_encoded_once_whatever_its_name(keys, tmp_path, runs, transformers, build, vit):
    first = read(keys)
    shutil.copytree(tmp_path / "all", tmp_path / "copy")
    by_class = read({"path": str(tmp_path / "copy"), "encoder": keys["encoder"]})
    assert len(runs) == 12 and read(keys, regions="windows") and read(keys).digest == first.digest and len(runs) == 12
    assert by_class.classes == ("plain", "red") and np.array_equal(by_class.whole[:6], first.whole[::2])
    picture(99).save(tmp_path / "all/red/01.png")
    assert read(keys).digest != first.digest and len(runs) == 13
    read(keys, name=build(transformers.AutoConfig.from_pretrained(vit), seed=1))
    assert len(runs) == 25


def test_a_damaged_cache_is_made_again_and_an_unwritable_one_is_done_without(keys, tmp_path, runs, monkeypatch):
    first = read(keys)
    (database,) = (tmp_path / "cache").glob("*/vit*.db")
    content, vector = database.read_bytes(), first.rows[5].astype(np.float16).tobytes()
    database.write_bytes(content.replace(vector, bytes(len(vector))))
    assert (read(keys).digest, len(runs)) == (first.digest, 13)
    database.write_bytes(b"x" * 5000)
    assert (read(keys).digest, read(keys).digest, len(runs)) == (first.digest, first.digest, 25)
    monkeypatch.setenv(VARIABLE, str(database / "below a file"))
    with pytest.warns(DataWarning, match="will be encoded again"):
        assert read(keys).digest == first.digest


def test_deep_images_share_one_range_which_a_model_keeps(keys, tmp_path):
    grey = np.asarray(picture(0).convert("L")).astype(np.uint16)
    for name, values in ("plain/00", grey), ("red/01", grey * 16):
        Image.fromarray(values).save(tmp_path / f"all/{name}.png")
    with pytest.warns(DataWarning, match="4095 for white"):
        data = read(keys)
    assert not np.allclose(data.whole[0], data.whole[1], atol=0.05)
    alone = load_unlabelled(DataSpec(**keys), tmp_path / "all/plain/00.png", None, 16, data.reading)
    assert np.array_equal(alone.whole[0], data.whole[0])


@pytest.mark.parametrize("flips", [False, True])
def test_pixels_are_normalised_as_the_checkpoints_processor_says(keys, tmp_path, vit, transformers, flips):
    import torch

    folder, plain = Path(shutil.copytree(vit, tmp_path / "other")), read(keys, size=64)
    stated = {"image_processor_type": "ViTImageProcessor", "image_mean": [0.1] * 3, "image_std": [0.2] * 3}
    pixels = (np.asarray(picture(1, square_of(1))) / 255 - 0.1) / 0.2
    if flips:
        stated = {"image_processor_type": "MobileViTImageProcessor"}
        pixels = np.asarray(picture(1, square_of(1)))[:, :, ::-1] / 255
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": stated}))
    data = read(keys, name=str(folder), size=64)
    given = torch.tensor(pixels.transpose(2, 0, 1)[None].copy(), dtype=torch.float32)
    states = transformers.AutoModel.from_pretrained(vit)(given, interpolate_pos_encoding=True)[0][0].detach()
    assert np.allclose(data.whole[1], states[0], atol=3e-3)
    first_release = replace(data.reading, image_rules=1)
    assert np.array_equal(
        load_unlabelled(DataSpec(**keys | {"encoder": None}), keys["path"], None, 16, first_release).rows, plain.rows
    )


def test_siglip_may_leave_its_patch_size_to_the_default(keys, transformers, build):
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    folder = Path(build(transformers.SiglipConfig(vision_config=small | {"image_size": 32}, text_config=small)))
    config = json.loads((folder / "config.json").read_text())
    assert config["vision_config"].pop("patch_size") == 16
    (folder / "config.json").write_text(json.dumps(config))
    assert read(keys, name=str(folder), size=64).locations[1].tolist() == (16, 0, 32, 16)


@pytest.mark.parametrize("family", ["resnet10t", "vit_tiny_patch16_224", "swin_tiny_patch4_window7_224"])
def test_a_timm_checkpoint_gives_the_vectors_that_timm_does(keys, tmp_path, family):
    timm = pytest.importorskip("timm", reason="needs timm, and the torchvision that matches PyTorch")
    import torch

    model = timm.create_model(family).eval()
    timm.models._hub.save_for_hf(model, tmp_path / "timm", safe_serialization=True)
    picture(0, (32, 16), (224, 224)).save(tmp_path / "all/plain/00.png")
    data = read(keys, name=str(tmp_path / "timm"), size=224)
    pixels = (np.asarray(picture(0, (32, 16), (224, 224))) / 255 - model.pretrained_cfg["mean"]) / model.pretrained_cfg[
        "std"
    ]
    states = model.forward_features(torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32))[0].detach()
    by_family = {"res": lambda: states.flatten(1).T, "vit": lambda: states[1:], "swi": lambda: states.flatten(0, 1)}
    assert np.allclose(data.rows[: data.offsets[1]], by_family[family[:3]](), atol=5e-3)


def test_weights_that_would_go_unused_are_refused_but_for_a_head(keys, tmp_path, vit, transformers):
    from safetensors.numpy import load_file, save_file

    transformers.ViTForMaskedImageModeling.from_pretrained(vit).save_pretrained(tmp_path / "headed")
    assert read(keys, name=str(tmp_path / "headed")).digest == read(keys).digest
    weights = Path(shutil.copytree(vit, tmp_path / "other"), "model.safetensors")
    save_file(load_file(weights) | {"register_tokens": np.ones(4, np.float32)}, weights, {"format": "pt"})
    with pytest.raises(InputError, match=r"would not use.*register_tokens"):
        read(keys, name=str(weights.parent))


def test_a_check_encodes_one_image_and_leaves_no_made_up_vector(keys, runs):
    with encoding_by("nowhere"), pytest.warns(DataWarning, match="12 images are not encoded yet"):
        checked = read(keys)
    assert len(runs) == 1 and checked.rows.shape == read(keys).rows.shape and len(runs) == 13


def test_all_bad_images_are_named_before_any_is_encoded(keys, tmp_path, runs):
    (tmp_path / "all/red/01.png").write_bytes((tmp_path / "all/red/01.png").read_bytes()[:900])
    (tmp_path / "all/red/03.png").write_bytes(b"")
    (tmp_path / "all/red/05.png").unlink()
    with pytest.raises(InputError, match=r"(?s)3 of 12 .*damaged: all/red/01.png.*empty: all/red/03.png.*05.png"):
        read(keys)
    assert not runs
    with pytest.warns(DataWarning, match="left out 3 of 12"):
        assert len(read(keys | {"skip_bad_files": True})) == 9


def test_unsafe_or_unsuitable_encoders_are_refused(keys, tmp_path, vit, bert, monkeypatch):
    folder = Path(shutil.copytree(vit, tmp_path / "other"))
    config = json.loads((folder / "config.json").read_text())
    for changes, message in (
        (
            {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config", "AutoModel": "mine.Model"}},
            "code of its own",
        ),
        ({"auto_map": {"AutoModel": "mine.Model"}}, "code of its own"),
        ({"num_hidden_layers": 2}, "lacks the weights"),
    ):
        (folder / "config.json").write_text(json.dumps(config | changes))
        with pytest.raises(InputError, match=message):
            read(keys, name=str(folder))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    for changes, message in (
        ({"name": str(folder)}, "has no model.safetensors"),
        ({"name": bert}, r"\(bert\) does not read images"),
        ({"name": str(tmp_path / "gone")}, "gone is not a folder"),
        ({"layers": [1]}, "encoder.layers does not apply to images"),
        ({"regions": "patches", "tile": 32}, "encoder.tile does not apply to patches"),
    ):
        with pytest.raises(InputError, match=message):
            read(keys, **changes)


def test_without_pytorch_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'lspray\[torch\]'"):
        load(DataSpec(**write_pictures(tmp_path)))


def test_a_saved_model_finds_the_square_in_raw_files(tmp_path, vit, monkeypatch):
    shutil.copytree(vit, tmp_path / "mine")
    data = write_pictures(tmp_path, 24) | {"encoder": {"name": str(tmp_path / "mine"), "size": 32}}
    del data["file"]
    methods = {
        "uf": {"C": 10, "background_class": "plain"},
        "logistic": {"C": 1},
        "one": {"method": "uf", "summary": "whole"},
    }
    done = search({"name": "red", "data": data, "protocol": QUICK, "methods": methods}, tmp_path / "store")
    assert [result["mean"] for result in done.results["results"]][:2] == [0, 0]
    model, new = load_model(done.model("uf")), tmp_path / "new"
    assert model.reading.encoder.revision.startswith("sha256:")
    new.mkdir()
    picture(50, (32, 16)).save(new / "a.png")
    picture(51).save(new / "b.tif")
    (new / "list.csv").write_text("image\na.png\nb.tif\n")
    monkeypatch.chdir(new)
    for X in new, "list.csv", ["a.png", new / "b.tif"], pd.DataFrame({"image": ["a.png", "b.tif"]}):
        assert [(found.label, found.latent) for found in model.predict(X)] == [("red", 6), ("plain", -1)]
    assert [found.label for found in load_model(done.model("logistic")).predict("a.png")] == ["red"]

    (tmp_path / "mine").rename(tmp_path / "moved")
    with pytest.raises(InputError, match="--set encoder=FOLDER"):
        model.predict(new)
    assert model.predict(model.read(new, encoder="../moved"))[0].label == "red"
    (tmp_path / "moved/preprocessor_config.json").write_text('{"do_normalize": false}')
    with pytest.raises(InputError, match="has changed"):
        model.read(new, encoder="../moved")


def test_ray_tasks_give_the_same_vectors(keys, tmp_path, runs, monkeypatch, capsys):
    from lspray.sweep.options import RunOptions

    with closing(RunOptions(tmp_path, workers=1)) as options, options.encoding():
        by_ray = read(keys, size=160)
    assert not runs and "encoding images 12/12" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "cache")
    assert np.allclose(read(keys, size=160).rows, by_ray.rows, atol=3e-3) and len(runs) == 12


def test_the_default_encoder_tells_the_square_from_its_ground(tmp_path, pretrained):
    revision = pretrained("facebook/dinov2-small").revision
    data = load(DataSpec(**write_pictures(tmp_path, 4), encoder={"size": 112}))
    assert data.reading.encoder.written() == {
        "name": "facebook/dinov2-small",
        "revision": revision,
        "regions": "patches",
        "size": 112,
    }
    first, other = data.rows[48:96], data.rows[144:]
    # The patches most like the first picture's square are those of the other's.
    alike = other @ (first[[0, 1, 8, 9]].mean(0) - first.mean(0))
    x0, y0, _, _ = data.locations[144 + alike.argmax()]
    assert (x0 // 16 * 16, y0 // 16 * 16) == square_of(3)


def test_auto_takes_a_size_that_its_budget_pays_for(tmp_path, vit):
    from lspray.auto.budget import Budget
    from lspray.auto.encoding import with_encoder
    from lspray.sweep.options import RunOptions

    keys, said = write_pictures(tmp_path, 2) | {"encoder": vit}, []
    for path in tmp_path.glob("all/*/*.png"):
        picture(0, size=(400, 100)).save(path)
    found = [with_encoder(keys, 0, Budget(seconds), RunOptions(tmp_path), said.append, {}) for seconds in (60, 1e-6)]
    assert [each["encoder"]["size"] for each in found] == [256, 128] and found[0]["encoder"]["revision"]
    assert len(said) == 3 and "patches at 128 pixels" in said[1] and "extended" in said[2]
