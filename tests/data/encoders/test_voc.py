import pytest

from lspray import load_model
from lspray.data import DataSpec, DataWarning, load
from lspray.errors import InputError
from lspray.support.resources import resource
from lspray.sweep.config.document import read as read_sweep
from lspray.sweep.plan import make_plan
from tests.data.encoders.made_up import write_voc
from tests.sweep.small import search

DOG, CAT, HARD_DOG = ("dog", None, False), ("cat", None, False), ("dog", None, True)
JUMPS, READS = ("person", "jumping", False), ("person", "reading", False)


@pytest.fixture
def read(tmp_path, vit):
    images = [[DOG], [CAT], [DOG, CAT, CAT], [HARD_DOG, CAT], [JUMPS], [READS], [READS, JUMPS, READS]]
    write_voc(
        tmp_path / "VOCdevkit/VOC2011", images, {"Main/train": [0, 1], "Main/val": [2, 3], "Action/trainval": [4, 5, 6]}
    )
    return lambda **keys: load(DataSpec(**{"path": str(tmp_path), "encoder": {"name": vit, "size": 16}} | keys))


def labels(data):
    return {name[-6:-4]: data.classes[label] for name, label in zip(data.names, data.labels, strict=True)}


def test_an_image_is_labelled_by_what_is_in_it(read):
    assert labels(read(label="Dog")) == {"00": 1, "01": 0, "02": 1}
    assert labels(read(label="jumping")) == {"04": 1, "05": 0, "06": 1}
    assert labels(read(label="action", positive="jumping")) == {"04": "jumping", "05": "rest", "06": "jumping"}
    with pytest.warns(DataWarning, match="1 of 3 images have several kinds of action"):
        assert labels(read(label="action")) == {"04": "jumping", "05": "reading", "06": "reading"}
    both = read(label=["dog", "cat"])
    assert (both.structure, both.labels.tolist(), len(both.rows)) == ("multilabel", [[1, 0], [0, 1], [1, 1]], 3)
    assert read(label="dog", test_folds="val").is_test.tolist() == [False, False, True]


def test_annotated_boxes_can_be_the_candidates(read, tmp_path, vit):
    boxes = str(tmp_path / "VOCdevkit/VOC2011/Annotations")
    data = read(label="jumping", encoder={"name": vit, "size": 16, "boxes": boxes})
    assert data.offsets.tolist() == [0, 1, 2, 5] and data.locations[0].tolist() == (16, 0, 32, 16)


def test_faults_are_named(read, tmp_path):
    with pytest.raises(InputError, match=r"set 'label' .* cat \(in 3\), dog \(in 2\)"):
        read()
    with pytest.raises(InputError, match="no object or action 'dogs'; did you mean 'dog'"):
        read(label="dogs")
    (tmp_path / "VOCdevkit/VOC2011/JPEGImages/im01.jpg").unlink()
    with pytest.raises(InputError, match=r"VOC2011: JPEGImages/im01\.jpg"):
        read(label="dog")
    (tmp_path / "VOCdevkit/VOC2011/Annotations/im00.xml").write_text("<annotation>")
    with pytest.raises(InputError, match=r"im00\.xml is not a readable XML file"):
        read(label="dog")


def test_the_actions_job_starts_from_the_folder(tmp_path, vit):
    job = resource("jobs", "voc-actions.yaml")
    actions = [condition["data"]["positive"] for condition in read_sweep(job).content["conditions"].values()]
    # Only those who jump have a red square.
    images = [[("person", actions[0 if i % 2 else 1 + i // 2 % 9], False)] for i in range(90)]
    write_voc(tmp_path / "VOC2011", images, {"Action/trainval": range(90)})
    settings = [f"data.path={tmp_path / 'VOC2011'}", f"data.encoder.name={vit}", "data.encoder.size=32"]
    assert len(make_plan(job, settings).conditions) == 10
    one = ["methods={lssvm: {C: 10}}", "conditions={jumping: {data: {positive: jumping}}}", "protocol.folds=2"]
    done = search(read_sweep(job, settings + one).content, tmp_path / "store")
    assert done.results["results"][0]["mean"] < 0.1
    with pytest.warns(DataWarning, match="trained on 90"):
        found = load_model(done.model("lssvm", "jumping")).predict(tmp_path / "VOC2011")
    assert [each[:2] for each in found[:2]] == [("JPEGImages/im00.jpg", "rest"), ("JPEGImages/im01.jpg", "jumping")]
