import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, DataWarning, load
from lspray.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:.*(is read as a class|labels that training lacks)")

CLEAN = "bag,label,x 1,x2\na,café,0.5,-1.25\na,café,1234.5,2\nb,EU,3,4\nc,007,5,6\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace("x 1", '"x 1"').replace(",", "   "),
    "decimal commas": GERMAN,
    "grouped": GERMAN.replace("1234", "1.234"),
    "quoted groups": CLEAN.replace("1234.5", '"1,234.5"'),
    "sep line": "sep=;\n" + GERMAN,
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "latin-1": GERMAN.encode("latin-1"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\nb", "\n,,,\n\nb") + ",,,\n",
    "title": "Results 2024\n\n" + CLEAN,
    "padded title": "Results;;;\nExported;3;;\n" + GERMAN,
    "title as wide": "one, two, three, four\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": CLEAN.replace("\n", ",\n").replace("x2,", "x2"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "header case": CLEAN.replace("bag,label", " Bag , LABEL"),
    "savetxt header": "# " + CLEAN,
    "bag apart": "bag,label,x 1,x2\na,café,0.5,-1.25\nb,EU,3,4\na,café,1234.5,2\nc,007,5,6",
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    data = read(SAVED[form], label="label", bag="bag")
    assert data.rows.tolist() == [[0.5, -1.25], [1234.5, 2], [3, 4], [5, 6]]
    assert (data.offsets.tolist(), data.names) == ([0, 2, 3, 4], ("a", "b", "c"))
    assert (data.classes, data.labels.tolist()) == (("007", "EU", "café"), [2, 1, 0])
    assert data.feature_names == ("x 1", "x2")
    assert data.digest == read(CLEAN).digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(",3,", ",,"), r"line 4, column 3 \('x 1'\): the cell is empty"),
        (CLEAN.replace(",3,", ",nan,"), "line 4, column 3.*not a finite"),
        (CLEAN.replace(",6", ",-inf"), "line 5, column 4.*not a finite"),
        (CLEAN.replace(",6", ",1e39"), "line 5, column 4.*too large"),
        (CLEAN.replace(",6", ",1_0"), "line 5, column 4.*not a number"),
        (CLEAN.replace(",6", ',"6,5"'), "line 5, column 4.*decimal mark"),
        (CLEAN.replace(",3,4", ",3"), "line 4, column 4: this row has 3 cells"),
        (CLEAN.replace(",3,4", ",3,4,5"), "line 4, column 5: this row has 5 cells"),
        (CLEAN.replace("b,EU", "a,EU"), "line 4, column 2.*two labels, 'EU' here and 'café' at .*line 2"),
        (CLEAN.replace("b,EU", 'b,"NA'), "line 4: .*quotes"),
        (CLEAN.replace("x2", "x 1"), "columns 3 and 4 are both called"),
        ("label,x,note\na,1,big\nb,2,small\n", r"line 2, column 3.*holds text.*ignore: \['note'\]"),
        ("label;x\na;1.234\nb;2\n", "line 2, column 2.*could be 1.234 or 1234"),
        ("label\tx\na\t1,234\nb\t2\n", "line 2, column 2.*could be 1234 or 1.234"),
        ("label,x\na,oops\nb,2\nc,3\n", "line 2, column 2.*'oops'"),
        ("label,x\na,1\na,2\n", "two classes"),
        ("kind,x\na,1\nb,2\n", "which column is the label"),
        ("label,x\n", "no rows"),
        ("\n\n", "is empty"),
    ],
)
def test_a_wrong_table_is_refused_at_its_place(read, text, message):
    with pytest.raises(InputError, match=rf"data\.csv.*{message}"):
        read(text)


@pytest.mark.parametrize("first", ["0,1", "0,1,", "0,,2", "0,x,2", "0,NA,NA", "0,1,2,3", "0"])
def test_a_damaged_first_row_is_neither_title_nor_header(read, first):
    with pytest.raises(InputError, match="line 1, column"):
        read(f"{first}\n1,3,4\n0,5,6\n1,7,8\n", label=0)


def test_lines_are_counted_past_blanks_and_batches(read):
    lines = ["title", "", "label," + ",".join(f"x{j}" for j in range(99))] + ["0" + ",1" * 99] * 2500
    with pytest.raises(InputError, match="line 2504, column 100"):
        read("\n".join([*lines, "1" + ",1" * 98 + ",?"]))


def test_options_settle_what_is_ambiguous(read):
    assert read("label;x\na;1.234\nb;2\n", decimal=",").rows[0, 0] == 1234
    assert read("label;x\na;1.250\nb;2\n", decimal=".").rows[0, 0] == 1.25
    assert read("label,x\nжук,1\nb,2\n".encode("cp1251"), encoding="cp1251").classes == ("b", "жук")
    assert len(read("a:1\nb:2\n", label=0, delimiter=":")) == 2
    spectra = "species,400,410\na,1,2\na,1,2\nb,3,4\nb,3,4\n"
    assert read(spectra, label=0).feature_names == ("400", "410")


def test_numbered_columns_from_pandas_are_a_header(read):
    with pytest.warns(DataWarning, match="read as a header"):
        assert len(read("0,1,2,3,4\n1,5,5,5,5\n0,6,6,6,6\n", label=0)) == 2
    counts = "0,1,2,3,4\n1,0,3,4,4\n0,2,1,2,0\n"
    with pytest.raises(InputError, match=r"line 1: .*'header: false'"):
        read(counts, label=0)
    assert len(read(counts, label=0, header=False)) == 3
    with pytest.warns(DataWarning, match="read as data"):
        read("0,1,2\n1,0.5,0.5\n0,0.25,0.75\n", label=0)
    assert read("label,0,1\na,5,5\nb,6,6\n").feature_names == ("0", "1")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [("10 9", (9, 10)), ("1. 0.", (0, 1)), ("-1 1.0", (-1, 1)), ("8 007", ("007", "8")), ("1.10 1.2", ("1.10", "1.2"))],
)
def test_only_plain_integers_stop_being_text(read, labels, classes):
    assert read("".join(f"{label},1\n" for label in labels.split()), label=0).classes == classes


def test_places_name_the_first_row_of_each_bag(read):
    assert read(SAVED["bag apart"]).place(2).endswith("data.csv, line 5, column 2 ('label')")


ROLES = "s,who,part,label,x\n1,ann,3,a,1\n1,ann,3,a,2\n2,bob,1,b,3\n3,ann,2,b,4\n"


def test_groups_and_folds(read):
    data = read(ROLES.replace("ann,2", "ann,3"), bag="s", group="who", fold=2)
    assert (data.groups.tolist(), data.folds.tolist(), data.feature_names) == ([0, 1, 0], [1, 0, 1], ("x",))
    with pytest.raises(InputError, match=r"line 3, column 2.*two groups"):
        read(ROLES.replace("ann,3,a,2", "cy,3,a,2"), bag="s", group="who", fold=2)


def test_folds_choose_the_test_set(read):
    keys = {"bag": "s", "ignore": "who", "fold": "part"}
    assert read(ROLES, train_folds=[1], **keys).is_test.tolist() == [True, False, True]
    data = read(ROLES, train_folds=[3], test_folds=[2], **keys)
    assert (data.names, data.rows.ravel().tolist(), data.is_test.tolist()) == (("1", "3"), [1, 2, 4], [False, True])
    for wrong, message in [([9], "no '9'"), ([1, 2, 3], "no fold is left")]:
        with pytest.raises(InputError, match=message):
            read(ROLES, test_folds=wrong, **keys)


def test_tagged_and_multilabel_tables(read):
    data = read("s,label,x\n1,a,1\n2,c,2\n1,b,3\n", bag="s", structure="tagged")
    assert (data.structure, data.labels.tolist(), data.rows.ravel().tolist()) == ("tagged", [0, 1, 2], [1, 3, 2])
    data = read("sea,sky,x\n1,0,5\n1,1,6\n", label=["sea", "sky"])
    assert (data.structure, data.labels.tolist()) == ("multilabel", [[1, 0], [1, 1]])


def test_a_test_file_is_matched_by_name(read, write):
    with pytest.warns(DataWarning, match="labels that training lacks.*: 3"):
        data = read("label,u,v\n1,1,2\n2,3,4\n", test_path=write("V;Label;u\n6;3;5\n", "test.csv"))
    assert (data.rows[2].tolist(), data.classes, data.is_test.tolist()) == ([5, 6], (1, 2, 3), [False, False, True])
    with pytest.raises(InputError, match=r"test\.csv lacks the feature 'v'"):
        read("label,u,v\n1,1,2\n2,3,4\n", test_path=write("w,label,u\n6,3,5\n", "test.csv"))


def test_one_against_the_rest(read):
    boxes = "person,action,x1,y1,f\n1,jumping,0,0,1\n1,jumping,5,5,2\n2,rest,0,0,3\n3,007,0,0,4\n"
    keys = {"bag": "person", "label": "action", "ignore": ["x1", "y1"]}
    data = read(boxes, positive="jumping", **keys)
    assert (data.classes, data.labels.tolist(), data.rows.shape) == (("rest", "jumping"), [1, 0, 0], (4, 1))
    data = read(boxes, positive="rest", **keys)
    assert (data.classes, data.labels.tolist()) == (("not rest", "rest"), [0, 1, 0])
    assert read(boxes, positive=7, **keys).classes == ("rest", "007")
    with pytest.raises(InputError, match="did you mean 'jumping'"):
        read(boxes, positive="jump", **keys)


def test_noise_is_seeded_and_in_the_datas_units(read):
    zeros = "0,0,0\n1,0,0\n" * 1000
    rows = read(zeros, label=0, noise=2).rows
    assert rows.std() == pytest.approx(2, rel=0.05)
    assert np.array_equal(rows, read(zeros, label=0, noise=2).rows)
    assert not np.array_equal(rows, read(zeros, label=0, noise=2, seed=1).rows)


@pytest.mark.parametrize("keys", [{}, {"label": 4, "bag": 0, "ignore": [1]}, {"format": "musk"}])
def test_musk(read, keys):
    data = read("M-1,1_1+1,4,-8,1.\nM-1,1_1+2,5,-9,1.\nNON-2,j2_1,6,7,0.\n", "clean.data", **keys)
    assert (data.names, data.classes, data.labels.tolist()) == (("M-1", "NON-2"), (0, 1), [1, 0])
    assert data.rows.tolist() == [[4, -8], [5, -9], [6, 7]]


def test_parquet(read, tmp_path):
    frame = pd.DataFrame({"bag": list("aabc"), "label": ["café", "café", "EU", "007"]}, index=[7, 3, 9, 1])
    frame["x 1"], frame["x2"] = [0.5, 1234.5, 3, 5], [-1.25, 2, 4, 6]
    spec = DataSpec(path=tmp_path / "table.bin")
    frame.to_parquet(spec.path)
    assert load(spec).digest == read(CLEAN).digest
    frame.assign(x2=[1, 2, None, 4]).to_parquet(spec.path)
    with pytest.raises(InputError, match=r"row 3, column 4 \('x2'\): the value is missing"):
        load(spec)
    frame.assign(x2="text").to_parquet(spec.path)
    with pytest.raises(InputError, match=r"column 4.*not numbers"):
        load(spec)


def test_two_normal_forms_are_one_name(read):
    one, two = "\u00e9", "e\u0301"
    text = f"bag,label,who,x\n{one},{one},{one},1\n{two},{two},{two},2\nb,{two},{two},3\nc,o\u0308,z,4\n"
    data = read(text, group="who")
    assert (data.offsets.tolist(), data.groups.tolist()) == ([0, 2, 3, 4], [1, 1, 0])
    assert [data.classes[code] for code in data.labels] == [one, one, "o\u0308"]


@pytest.mark.parametrize(
    ("encoding", "classes", "name"),
    [
        ("cp1252", ("año", "niño"), "cp1252"),
        ("cp1252", ("5 €", "µg"), "cp1252"),
        ("cp1252", ("bénin", "malin"), "cp1252"),
        ("cp1252", ("£5", "£6"), "cp1252"),
        ("cp1252", ("à", "é"), "cp1252"),
        ("utf-16", ("a", "b"), "utf-16"),
        ("utf-8-sig", ("é", "猫"), None),
    ],
)
def test_the_encoding_is_found_and_named(read, encoding, classes, name):
    data = read(("label,x\n" + "{},0.125\n{},0.25\n".format(*classes) * 9).encode(encoding))
    assert (data.classes, data.encoding) == (classes, name)


def test_a_fault_deep_in_a_tall_table_is_placed(read):
    with pytest.raises(InputError, match=r"line 60002, column 2.*not a finite"):
        read("label,x\n" + "a,0.1234567890123456\nb,0.1234567890123456\n" * 30000 + "a,inf\n")


def test_a_cell_may_be_as_long_as_a_line(read):
    assert len(read(f"label,note,x\na,{'z' * 3_000_000},1\nb,z,2\n", ignore="note")) == 2


@pytest.mark.parametrize(
    "text", ["label,x\n{0},1\n{0},2\n", "label,{0}\na,\nb,2\n", "bag,label,x\n{0},a,1\n{0},b,2\n", "{0},x\na,1\nb,2\n"]
)
def test_messages_stay_short(read, text):
    with pytest.raises(InputError) as caught:
        read(text.format("z" * 100_000), label="label")
    assert len(str(caught.value)) < 600
    assert len(str(InputError("z" * 10**6))) <= 3000
