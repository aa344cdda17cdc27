from dataclasses import replace

import numpy as np
import pytest

from lspray.data import DataSpec, load
from lspray.data.dataset import Dataset
from lspray.data.locations import boxes, sentences
from lspray.data.truth import read_truth
from lspray.errors import InputError

GRID = [(x, y, x + 10, y + 10) for y in (0, 10) for x in (0, 10, 20)]
IMAGES = Dataset(
    "bags",
    np.zeros((18, 1), np.float32),
    np.arange(4) * 6,
    np.array([1, 0, 1]),
    ("no", "yes"),
    ("img/a.jpg", "img/b.jpg", "img/c.jpg"),
    locations=boxes(GRID * 3),
)


@pytest.fixture
def marks_of(tmp_path):
    def marks_of(text, data=IMAGES, **keys):
        (tmp_path / "truth.csv").write_text(text)
        return read_truth(DataSpec(path="x", truth={"path": str(tmp_path / "truth.csv"), **keys}), data)

    return marks_of


def marked(marks, window=None):
    return [np.flatnonzero(marks.on(i, window)).tolist() for i in range(len(marks.data))]


@pytest.mark.parametrize(
    "text",
    [
        "image,x0,y0,x1,y1\nimg/a.jpg,11,1,18,8\nimg/c.jpg,21,12,29,19\n",
        "Boxes by a model\n\nXMin;YMin;XMax;YMax;File Name\n11,0;1;18;8,5;A.JPG\n;;;;b\n21;12;29;19;img\\c\n",
        "name\tx\ty\twidth\theight\n/data/img/a.jpg\t11\t1\t7\t7\nc.png\t21\t12\t8\t7\n",
        "image,x,y\na,10,0\nc,25.5,15\n",
        "image,candidate,label\na,1,1\na,2,0\nb,0,0\nc,5,1.0\n",
        "image,label\n" + "".join(f"{e},{i == k}\n" for e, k in (("a", 1), ("b", 9), ("c", 5)) for i in range(6)),
    ],
)
def test_every_form_marks_the_same_patches(marks_of, text):
    marks = marks_of(text)
    assert marked(marks) == [[1], [], [5]] and marks.counts.tolist() == [True, False, True]


def test_voc_annotations(tmp_path):
    box = "<bndbox><xmin>{}</xmin><ymin>1</ymin><xmax>20</xmax><ymax>10</ymax></bndbox>"
    found = f"<object><name>Cat</name>{box.format(11)}</object><object><name>dog</name>{box.format(1)}</object>"
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/c.xml").write_text(f"<annotation>{found}</annotation>")
    marks = read_truth(DataSpec(path=str(tmp_path), truth={"label": "cat"}), IMAGES)
    assert np.hstack(marks.of(2)).tolist() == [[10, 0, 20, 10]]
    (tmp_path / "Annotations/a.xml").write_text("<annotation>")
    with pytest.raises(InputError, match=r"a\.xml is not a readable XML"):
        read_truth(DataSpec(path=str(tmp_path), truth={"label": "cat"}), IMAGES)


def test_pointing_reaches_half_the_smallest_candidate_unless_told(marks_of):
    text, everyone = "image,x0,y0,x1,y1\na,8,2,10,4\n", np.arange(6)
    assert np.flatnonzero(marks_of(text).near(0, None, everyone)).tolist() == [0]
    assert not marks_of(text, tolerance=0).near(0, None, everyone).any()
    assert np.flatnonzero(marks_of(text, tolerance=6).near(0, None, everyone)).tolist() == [0, 1]
    whole = replace(IMAGES, locations=boxes([*GRID[:5], (0, 0, 30, 20)] * 3))
    assert not marks_of(text, whole).near(0, None, np.array([5]))[0]


def test_labels_that_name_classes_count_in_their_own_class_and_not_as_background(marks_of):
    rows = [(e, i, "yes" if (e, i) in (("a", 0), ("c", 2)) else "normal") for e in "abc" for i in range(6)]
    text = "example,candidate,class\n" + "".join("{},{},{}\n".format(*row) for row in rows)
    assert marked(marks_of(text, replace(IMAGES, classes=("normal", "yes")))) == [[0], [], [2]]


def test_spans_in_frames_and_in_characters(marks_of):
    series = replace(IMAGES, structure="sequences", locations=None)
    assert marked(marks_of("example,start,stop\na,4,9\n", series), (2, 2)) == [[2], [], []]
    documents = replace(IMAGES, locations=sentences(np.arange(18) % 6 * 20, np.arange(18) % 6 * 20 + 19, "x" * 18))
    assert marked(marks_of("example,start,end\nc,25,45\n", documents)) == [[], [], [1, 2]]


def test_a_tables_own_times_ids_and_instance_labels(tmp_path, marks_of):
    rows = [(bag, f"r{bag}{i}", f"2024-03-01 10:0{i}", int((bag, i) == ("p", 2))) for i in (2, 0, 1) for bag in "pq"]
    lines = "".join("{},{},{},{},{label},1\n".format(*row, label=row[0] == "p") for row in rows)
    (tmp_path / "t.csv").write_text("bag,name,at,witness,label,f\n" + lines)
    spec = DataSpec(path=str(tmp_path / "t.csv"), row_id="name", time="at", truth={"column": "witness"})
    data = load(spec)
    assert data.feature_names == ("f",) and data.locations["row"].tolist() == [2, 4, 0, 3, 5, 1]
    assert data.digest == load(DataSpec(path=spec.path, time="at", ignore=["name", "witness"])).digest
    assert marked(read_truth(spec, data)) == marked(marks_of("bag,row_id\np,rp2\n", data)) == [[2], []]
    assert marked(marks_of("bag,start,stop\np,2024-03-01 10:00:30,2024-03-01 10:02\n", data)) == [[1, 2], []]
    with pytest.raises(InputError, match="write times as"):
        marks_of("bag,start,stop\np,0,1\n", data)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("image,a,b\na,1,2\n", {}, "give no place"),
        ("image,x,y\nz,5,5\n", {}, "'z' is not an example"),
        ("image,x,y\nother/a.jpg,5,5\n", {}, "is not an example"),
        ("image,x,y\na,5,left\n", {}, "line 2: 'left' is not a number"),
        ("image,x,y\na,0.5,0.25\n", {}, "fractions of the image"),
        ("image,x0,y0,x1,y1\na,1,1,2,2\na,9,9,3,3\n", {}, "line 3: the box ends before"),
        ("image,label,x,y\na,cat,5,5\na,dog,5,5\n", {}, "cat, dog; choose with truth.label"),
        ("image,label,x,y\na,cats,5,5\n", {"label": "cat"}, "did you mean 'cats'"),
        ("image,candidate\na,6\n", {}, "line 2: this place is not among the 6 rows"),
        ("image,label\na,1\n", {}, "has 6 candidates, but 1 here"),
        ("image,candidate,label\na,1,0\n", {}, "marks nothing"),
    ],
)
def test_bad_truth(marks_of, text, keys, message):
    with pytest.raises(InputError, match=message):
        marks_of(text, **keys)


def test_marks_of_unknown_examples_are_passed_over_aloud(marks_of):
    marks = marks_of("image,x,y\na,5,5\nz,5,5\n")
    assert marked(marks) == [[0], [], []] and "lacks: z" in marks.findings[0].message
