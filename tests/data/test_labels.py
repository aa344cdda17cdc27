"""Labels that are missing, ambiguous, mistyped or rare."""

import numpy as np
import pytest

from lspray import InputError
from lspray.data import DataSpec, load
from lspray.data.findings import FindingKind
from lspray.data.saving import save_data
from lspray.data.task import Task

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")


def arrays(labels):
    return {"X": np.random.default_rng(0).normal(size=(len(labels), 2)), "y": np.array(labels)}


def findings(data, kind):
    return [finding for finding in data.findings if finding.kind is kind]


@pytest.mark.parametrize(
    ("classes", "gap"), [("ab", "?"), ("ab", "#N/A"), ("ab", ""), ("12", "NA"), ("12", "nan"), ("12", "?")]
)
def test_examples_without_a_label_are_left_out_and_counted(read, classes, gap):
    data = read(arrays([classes[0], gap, classes[1], classes[0], gap]))
    assert list(map(str, data.classes)) == list(classes) and data.labels.tolist() == [0, 1, 0]
    assert data.names == ("0", "2", "3")
    [finding] = findings(data, FindingKind.UNLABELLED)
    assert finding.examples == ("1", "4") and "2 of 5" in finding.message


@pytest.mark.parametrize(
    ("labels", "keys", "classes"),
    [
        (["a", None, "b", "a"], {}, ("a", "b")),
        ([True, None, False, True], {}, (False, True)),
        (np.array([1, np.nan, 0, 1]), {}, (0, 1)),
        (np.array([1.5, np.nan, 0.5, 2.5]), {"task": "regression"}, ()),
    ],
)
def test_none_and_nan_are_no_labels(tmp_path, labels, keys, classes):
    data = load(DataSpec(**save_data({"X": np.eye(4), "y": labels, **keys}, tmp_path)))
    assert (data.names, data.classes) == (("0", "2", "3"), classes)


def test_a_gap_changes_neither_the_task_nor_the_type_of_the_classes(read):
    assert read(arrays(["1", "1.0", "?", "2"])).classes == (1, 2)
    data = read(arrays(["1.5", "NA", "2.5", "?"]), task="regression")
    assert (data.task, data.labels.tolist()) == (Task.NUMBERS, [1.5, 2.5])


@pytest.mark.parametrize(
    ("labels", "relabel", "merged"),
    [
        (["EU", "NA", "AS", "EU"], {"NA": None}, ("AS", "EU")),
        (["cat", "Cat", "dog", "cat"], {"Cat": "cat"}, ("cat", "dog")),
        (["cat", "ｃａｔ", "dog", "cat"], {"ｃａｔ": "cat"}, ("cat", "dog")),
        (["1", "01", "2", "1"], {"01": 1}, (1, 2)),
        (["yes", "yes.", "no", "yes"], {"yes.": "yes"}, ("no", "yes")),
    ],
)
def test_ambiguous_labels_are_refused_with_the_key_for_either_reading(read, labels, relabel, merged):
    with pytest.raises(InputError, match=f"'{labels[1]}'") as refusal:
        read(arrays(labels))
    assert "label_type: text" in str(refusal.value) and "relabel: {" in str(refusal.value)
    assert read(arrays(labels), label_type="text").classes == tuple(sorted(set(labels)))
    assert read(arrays(labels), relabel=relabel).classes == merged


def test_a_test_file_whose_labels_end_in_a_full_stop(read, write):
    train, test = "x,label\n1,<=50K\n2,>50K\n", write("x,label\n3,<=50K.\n4,>50K.\n5,>50K.\n", "test.csv")
    with pytest.raises(InputError, match=r'test\.csv, line 2.*relabel: {"<=50K\.": "<=50K", ">50K\.": ">50K"}'):
        read(train, test_path=test)
    data = read(train, test_path=test, relabel={"<=50K.": "<=50K", ">50K.": ">50K"})
    assert data.labels.tolist() == [0, 1, 0, 1, 1]
    assert data.names == ("train 0", "train 1", "0", "1", "2")


def test_words_and_marks_that_are_classes(read):
    assert read(arrays(["none", "mild", "-", "+"])).classes == ("+", "-", "mild", "none")
    assert read(arrays(["?", "!"]), relabel={"?": "?"}).classes == ("!", "?")
    assert read("Why WRB\n? ?\n\nNo DT\n. .\n", "a.conll").classes == (".", "?", "DT", "WRB")
    with pytest.raises(InputError, match="no label 'dgo', for 'relabel'"):
        read(arrays(["cat", "dog"]), relabel={"dgo": "cat"})


def test_a_mistyped_number_does_not_make_measurements_classes(read):
    with pytest.raises(InputError, match="task: regression"):
        read(arrays([f"{i % 30}.5" for i in range(90)] + ["about 5"]))
    with pytest.raises(InputError, match="a label that no other has"):
        read(arrays([f"name {i}" for i in range(40)]))


def test_a_rare_class_is_kept_and_named(read):
    [finding] = findings(read(arrays(["a", "b"] * 10 + ["c"])), FindingKind.RARE_CLASSES)
    assert "one or two examples: c" in finding.message


def test_the_only_other_class_keeps_its_name_and_the_data_its_hash(read):
    named = read(arrays(["benign", "malignant", "benign", "malignant"]), positive="benign")
    pooled = read(arrays(["benign", "malignant", "benign", "unsure"]), positive="benign")
    assert (named.classes, pooled.classes) == (("malignant", "benign"), ("rest", "benign"))
    assert named.digest == pooled.digest
