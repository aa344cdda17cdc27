"""What every command does to a table unasked, so that no score is flattered, and the keys that undo it."""

import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, load
from lspray.data.guess import guess_keys
from lspray.data.splits import k_fold
from lspray.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")
N = 120
RNG = np.random.default_rng(0)
Y = RNG.integers(2, size=N)
BASE = pd.DataFrame({"label": Y, "x": RNG.normal(size=N).round(4)})
PATIENTS = np.array([f"p{i // 4}" for i in range(N)], object)


def text(**columns):
    return BASE.assign(**columns).to_csv(index=False)


def found(data):
    return [(finding.kind, finding.action, finding.columns) for finding in data.findings if finding.columns]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("z", np.arange(N)),
        ("z", RNG.permutation(N) + 1000 * Y),
        ("PatientID", RNG.choice(10**6, N, replace=False)),
        ("ticket", [f"T-{i}" for i in RNG.permutation(N)]),
    ],
)
def test_an_identifier_is_left_out_unless_it_is_kept(read, read_new, name, values):
    data, new = read_new(text(**{name: values}), f"x,{name}\n1,{values[5]}\n")
    assert (data.feature_names, found(data)) == (("x",), [("identifier", "left_out", (name,))])
    assert data.names[5] == new.names[0] == str(values[5])
    assert read(text(**{name: values}), keep=name).feature_names == ("x", name)


@pytest.mark.parametrize("name", ["year", "timestamp"])
def test_a_time_that_never_repeats_is_no_identifier(read, name):
    assert read(text(**{name: 1900 + np.arange(N)})).feature_names == ("x", name)


def test_a_file_without_a_header_is_predicted_with_or_without_its_identifier(read_new):
    training = BASE.assign(z=np.arange(N)).to_csv(index=False, header=False)
    for new in "0.5,7\n", "0.5\n":
        assert read_new(training, new, label=0)[1].rows.tolist() == [[0.5]]


@pytest.mark.parametrize("values", [np.sort(RNG.integers(18, 60, N)), np.sort(RNG.choice(10**6, N, replace=False))])
def test_a_table_that_is_sorted_by_a_measurement_keeps_it(read, values):
    data = read(text(size=values, day=np.arange(N) // 4))
    assert (data.feature_names, data.groups) == (("x", "size", "day"), None)


@pytest.mark.parametrize(
    ("name", "values"),
    [("patient", PATIENTS), ("mouse", PATIENTS), ("subject", np.arange(N) % 30), ("pen", np.arange(N) // 4)],
)
def test_rows_of_one_subject_are_grouped(read, name, values):
    data = read(text(**{name: values}))
    assert (data.feature_names, found(data)) == (("x",), [("repeated_subject", "grouped", (name,))])
    assert np.array_equal(pd.factorize(data.groups)[0], pd.factorize(values)[0])
    free = read(text(**{name: values}), group=False)
    assert (free.groups, free.feature_names) == (None, ("x",))


def test_three_people_fill_three_folds_and_are_never_divided_among_five(read):
    data = read(text(subject=np.arange(N) % 3 + 1))
    assert data.feature_names == ("x",)
    assert [len(set(data.groups[split.held_out])) for split in k_fold(data, np.arange(N), 3, 0)] == [1, 1, 1]
    with pytest.raises(InputError, match="3 groups of 'subject' are too few for 5 folds; use fewer folds, or set"):
        k_fold(data, np.arange(N), 5, 0)


@pytest.mark.parametrize("key", ["ignore", "id", "keep", "categorical"])
def test_people_are_grouped_whatever_else_their_column_is(read, key):
    data = read(text(patient=PATIENTS), **{key: "patient"})
    assert len(set(data.groups)) == 30
    assert ("patient" in data.feature_names) == (key in ("keep", "categorical"))


def test_an_empty_id_is_a_group_of_its_own(write):
    path = write(text(patient=np.where(np.isin(np.arange(N), [0, 9]), "", PATIENTS)))
    assert guess_keys(path).keys["group"] == "patient"
    for keys in {}, {"group": "patient"}:
        assert len(set(load(DataSpec(path=path, **keys)).groups)) == 32


def test_a_person_with_one_row_in_each_file_is_seen(read, write):
    people = [f"p{i}" for i in range(N)]
    with pytest.raises(InputError, match="'p7', is on both sides"):
        read(text(patient=people), test_path=write("label,x,patient\n0,1,p7\n1,2,q\n", "test.csv"))
    assert len(read(text(patient=PATIENTS), test_path=write("label,x\n0,1\n1,2\n", "test.csv"))) == N + 2


def test_guessed_folds_are_adopted_only_if_they_keep_each_group_whole(write):
    whole, dividing = np.arange(N) // 4 % 3, np.arange(N) % 3
    path = write(text(case_id=PATIENTS, fold=whole))
    assert guess_keys(path).keys["fold"] == "fold"
    assert guess_keys(path, {"fold": None}).keys.keys() == {"path", "label", "group", "ignore"}
    guess = guess_keys(path := write(text(case_id=PATIENTS, split0=np.array(["train", "val", "test"])[dividing])))
    assert (guess.keys["group"], "fold" in guess.keys) == ("case_id", False)
    assert ("split_divides_group", "left_out", ("split0",)) in found(guess)
    assert load(DataSpec(**guess.keys)).feature_names == ("x",)
    assert guess_keys(path, {"group": False}).keys["fold"] == "split0"


def test_a_guessed_test_file_is_adopted_only_if_it_shares_no_group(write):
    path, test = write(text(patient=PATIENTS), "train.csv"), write("label,x,patient\n0,1,q\n1,2,r\n", "test.csv")
    assert guess_keys(path).keys["test_path"] == test
    assert "test_path" not in guess_keys(path, {"test_path": None}).keys
    write("label,x,patient\n0,1,q\n1,2,p7\n", "test.csv")
    guess = guess_keys(path)
    assert "test_path" not in guess.keys
    assert "'p7'" in guess.findings[-1].message


def test_splits_and_copies_of_the_label_are_no_features(read):
    data = read(text(fold=np.arange(N) % 5, label_code=Y + 3, repeat1=RNG.integers(20, 40, N)))
    assert data.feature_names == ("x", "repeat1")
    assert found(data) == [("split_column", "left_out", ("fold",)), ("gives_label_away", "left_out", ("label_code",))]


def test_the_only_feature_is_never_left_out(read):
    data = read("label,n\n" + "".join(f"{label},{i}\n" for i, label in enumerate(Y)))
    assert (data.feature_names, found(data)) == (("n",), [("identifier", "kept", ("n",))])
