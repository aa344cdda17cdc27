import gzip

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from lspray.data import DataSpec, DataWarning, load
from lspray.errors import InputError

OCR = "1\to\t2\t1\t1\t0\t0\t1\t\n2\tn\t-1\t1\t2\t0\t1\t1\t\n3\ta\t-1\t2\t1\t1\t1\t0\t\n"
OCR += "4\to\t5\t3\t1\t2\t0\t0\t\n5\tn\t-1\t3\t2\t2\t1\t0\t\n"
CONLL = 'Zoë\tB-per\nsings\tO\n\t\n#\tO\n"\tO\nNew York\tB-loc\n'
TS = "# note\n@problemName p\n@classLabel true a b\n@data\n1,2,3:4,5,6:b\n7,?:8,NaN:a\n"


def active(data, row):
    return {data.feature_names[j] for j in data.rows[row].indices}


def test_ocr(read):
    data = read(gzip.compress(OCR.encode()), "letter.data.gz")
    assert (data.structure, data.offsets.tolist(), data.labels.tolist()) == ("tagged", [0, 2, 3, 5], [2, 1, 0, 2, 1])
    assert data.rows[:2].tolist() == [[0, 1], [1, 1]]
    assert data.folds is None
    assert read(OCR, fold="fold").folds.tolist() == [0, 1, 2]
    assert read(OCR, group="word").groups.tolist() == [1, 0, 1]
    assert read(OCR, train_folds=[1]).is_test.tolist() == [True, False, True]
    with pytest.raises(InputError, match="line 4, column 3: the next letter"):
        read(OCR.rsplit("5\tn")[0], format="ocr")


def test_ocr_without_letters(read_new):
    cut = "".join(line[:2] + line[4:] for line in OCR.splitlines(keepends=True))
    data, new = read_new(OCR, cut, train_folds=[1])
    assert np.array_equal(new.rows, data.rows)
    assert new.names == ("1", "2", "3")


@pytest.mark.parametrize("name", ["a.conll", "a.annotated", "a.tsv"])
def test_conll(read, name):
    data = read(CONLL, name)
    assert (data.structure, data.offsets.tolist(), data.classes) == ("tagged", [0, 2, 5], ("B-loc", "B-per", "O"))
    assert (data.rows.format, data.rows.dtype, set(data.rows.data)) == ("csr", np.float32, {1})
    own = {"word=zoë", "shape=Xx", "prefix=zo", "prefix=zoë", "suffix=oë", "suffix=zoë"}
    assert active(data, 0) == own | {"-1:edge=1", "+1:word=sings", "+1:shape=x"}
    assert "-1:edge=1" in active(data, 2)
    assert active(read(CONLL, name, features="word"), 4) == {"word=new york"}


def test_conll_2003_columns(read):
    text = "-DOCSTART- -X- -X- O\n\n# id = 1 of 2\nEU NNP B-NP B-ORG\nsays VBZ B-VP O\n"
    assert active(read(text, "eng.train", features="word"), 0) == {"word=eu", "column1=NNP", "column2=B-NP"}
    data = read(text, "eng.train", features="word", label=2, ignore=3)
    assert (data.classes, active(data, 0)) == (("B-NP", "B-VP"), {"word=eu", "column1=NNP"})


def test_conllu(read):
    words = [("1-2", "du", "_"), ("1", "de", "ADP"), ("2", "le", "DET")]
    text = "# text = du\n" + "".join(f"{i}\t{form}\t_\t{tag}\t_\t_\t0\tdep\t_\t_\n" for i, form, tag in words)
    data = read(text, "fr.txt", features="word")
    assert (data.classes, data.feature_names) == (("ADP", "DET"), ("word=de", "word=le"))


def test_conll_files_share_one_vocabulary(read, write, read_new):
    data = read(CONLL, "a.conll", test_path=write("Bo\tO\nsings\tO\n", "b.conll"), features="word")
    assert [active(data, row) for row in (1, 5, 6)] == [{"word=sings"}, {"word=bo"}, {"word=sings"}]
    for text in ("Bo\nsings\n", "Bo\tX\nsings\tY\n"):
        data, new = read_new(CONLL, text, "a.conll", "new.txt", features="word")
        assert (new.rows.shape[1], active(new, 0), active(new, 1)) == (data.rows.shape[1], set(), {"word=sings"})


def test_ts(read, write):
    data = read(TS, "x.txt", test_path=write(TS, "y.ts"))
    assert (data.structure, data.offsets.tolist(), data.labels.tolist()) == ("sequences", [0, 3, 4, 7, 8], [1, 0, 1, 0])
    assert data.rows[:4].tolist() == [[1, 4], [2, 5], [3, 6], [7, 8]]
    assert data.place(1).endswith("line 6, column 3")
    stamped = "@classLabel true a b\n@data\n(2007-01-01 00:00:00,1.5),(2007-01-01 00:01:00,2):a\n(0,3):b\n"
    assert read(stamped, "x.ts").rows.ravel().tolist() == [1.5, 2, 3]


@pytest.mark.parametrize("new", [TS, "@classLabel false\n@data\n1,2,3:4,5,6\n7:8\n", TS.replace(":b", "")])
def test_ts_with_or_without_labels(read_new, new):
    data, new = read_new(TS, new, "x.ts")
    assert np.array_equal(new.rows, data.rows)


@pytest.mark.parametrize("zero_based", [False, True])
def test_svmlight_as_scikit_learn_writes_it(tmp_path, zero_based):
    X = np.random.default_rng(0).integers(-2, 3, (9, 4)) / 4
    path = str(tmp_path / "data.txt")
    dump_svmlight_file(X, np.arange(9) // 3 - 1, path, zero_based=zero_based, query_id=np.arange(9) // 3, comment="c")
    data = load(DataSpec(path=path, bag="qid"))
    assert np.array_equal(data.rows, X)
    assert (data.offsets.tolist(), data.classes) == ([0, 3, 6, 9], (-1, 0, 1))
    assert load(DataSpec(path=path, bag="qid", structure="tagged")).rows.format == "csr"


def test_svmlight_files_may_stop_at_different_features(read, write, read_new):
    text = "+1 1:1 3:2\n-1 2:3\n"
    assert read(text, test_path=write("1 4:5\n", "t")).rows.tolist() == [[1, 0, 2, 0], [0, 3, 0, 0], [0, 0, 0, 5]]
    assert read_new(text, "2:7\n")[1].rows.tolist() == [[0, 7, 0]]
    assert read_new("label,a,b,c\n0,1,1,1\n1,1,1,1\n", "2:7\n")[1].rows.tolist() == [[0, 7, 0]]
    with pytest.warns(DataWarning, match="from index 4"):
        assert read_new(text, "0 1:7 4:1\n")[1].rows.tolist() == [[7, 0, 0]]
    assert read("0,2 1:1\n1 1:2\n").labels.tolist() == [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.conll", CONLL + "alone\n", "line 7, column 2: this line has 1 columns"),
        ("a.conll", "a\nb\n", "line 1, column 2: the token has no tag"),
        ("a.conll", "", "no tokens"),
        ("a.ts", TS.replace("2,3", "?,3"), "line 5, column 1, value 2"),
        ("a.ts", TS.replace("5,6", "5"), "line 5, column 2: 2 values"),
        ("a.ts", TS.replace(":b", ":c"), "line 5, column 3: the label 'c'"),
        ("a.ts", TS.replace(":b", ""), "line 5: the series must end"),
        ("a.ts", TS.replace("7,?:", ""), "line 6: 1 dimensions"),
        ("a.ts", TS.replace("true a b", "false"), "no classes"),
        ("a.svm", "1 1:2\n0 1:nan\n", "line 2, column 2.*not a finite"),
        ("a.svm", "1 1:2\n0 1:2 x\n", "line 2, column 3.*not index:value"),
        ("a.svm", "1 1:2 1:3\n", "line 1, column 2: feature 1 is given twice"),
        ("a.svm", "1 99999999999:2\n", "too large"),
        ("a.svm", "1 9999999:2\n0 1:1\n" * 100, "too large"),
    ],
)
def test_wrong_text_is_refused_at_its_place(read, name, text, message):
    with pytest.raises(InputError, match=message):
        read(text, name)


def test_a_title_or_a_damaged_cell_does_not_hide_the_format(read):
    assert read("Letters, 2004\n" + OCR.replace("-1", "-1.0")).digest == read(OCR).digest
    with pytest.raises(InputError, match="line 1, column 8: 'x' is not a number"):
        read(OCR.replace("0\t1\t\n", "0\tx\t\n", 1))
    musk = "M 1,c1,4,1.\nM 1,c2,5,1.\nM 2,c3,6,0.\n"
    assert read("Molecules\n,,,\n" + musk, "a.data").names == ("M 1", "M 2")
    assert len(read(musk, "a.data", label=-1, ignore=[0, 1])) == 3
