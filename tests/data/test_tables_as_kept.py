"""Tables as people keep them: signs beside numbers, stray words, dates, quotes, totals, and series in long form."""

import numpy as np
import pandas as pd
import pytest

from lspray.data import DataSpec, load, load_unlabelled
from lspray.data.guess import guess_keys
from lspray.data.numerals import number
from lspray.data.raw import Request
from lspray.data.readers.files import File
from lspray.data.readers.formats import read_table
from lspray.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.DataWarning")
N = 60
RNG = np.random.default_rng(0)
X = RNG.normal(size=N).round(3)
BAGS = pd.DataFrame({"molecule": [f"m{i // 3}" for i in range(N)], "x": X, "label": ["on"] * 30 + ["off"] * 30})


@pytest.fixture
def auto(write):
    def auto(content, name="data.csv", **given):
        content = content if isinstance(content, str) else content.to_csv(index=False)
        return load(DataSpec(**guess_keys(write(content, name), given).keys))

    return auto


def changed(frame, column, row, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("$6,059.39", 6059.39), ("-£5", -5), ("$-5", -5), ("($1,200)", -1200), ("12.5 €", 12.5), ("75%", 0.75)],
        *[("(1.09)", -1.09), ("1.09-", -1.09), ("５．５", 5.5), ("\u22122", -2)],
        *[("1-2", None), ("5$5", None), ("-5-", None), ("()", None), ("$", None), ("$5%", None), ("2²", None)],
    ],
)
def test_numbers_with_signs(cell, value):
    assert number(cell, ".") == value


def test_a_column_has_one_unit(read):
    assert read('label,x\na,"$1,200.50"\nb,3\n').rows.ravel().tolist() == [1200.5, 3]
    for cells in ("5%", "7%", "6"), ("$5", "$7", "€6"):
        with pytest.raises(InputError, match=r"line 4, column 2.*unit"):
            read("label,x\na,{}\nb,{}\na,{}\n".format(*cells), missing="fill")


@pytest.mark.parametrize("odd", ["inf", "about 5.00"])
def test_an_odd_cell_never_drops_its_column(auto, read, odd):
    frame = changed(BAGS, "x", 0, odd)
    data = auto(frame)
    assert (len(data), data.feature_names, np.isnan(data.rows).sum()) == (20, ("x",), 1)
    assert [finding.kind for finding in data.findings] == ["odd_cells"]
    with pytest.raises(InputError, match=rf"line 2, column 2 \('x'\): '{odd}'"):
        read(frame.to_csv(index=False), bag="molecule")


def test_a_slip_in_a_bag_never_changes_the_task(auto):
    with pytest.raises(InputError, match=r"^\S+, line 2, column 3.*two labels, 'on\.' here"):
        auto(changed(BAGS, "label", 0, "on."))
    with pytest.raises(InputError, match=r"line 6, column 1.*the bag is empty"):
        auto(changed(BAGS, "molecule", 4, ""))
    assert auto(changed(BAGS, "label", 0, "")).digest == auto(BAGS).digest


@pytest.mark.parametrize(
    ("name", "labels", "n_classes"),
    [
        ("class", [*np.arange(118) % 6 + 1, 7, 7], 7),
        ("y", [*np.arange(367) % 36 + 1, 37], 37),
        ("target", [*np.arange(119) % 12, ""], 12),
        ("target", [*np.arange(119) % 12, 2.5], 13),
        ("target", [*np.arange(119) % 12, 110], 13),
        ("class", 100 + 7 * (np.arange(120) % 20), 20),
        ("y", RNG.integers(18, 80, 120), 0),
        ("y", RNG.poisson(6, 2000), 0),
        ("y", [*RNG.normal(size=119).round(2), ""], 0),
    ],
)
def test_codes_are_classes_and_quantities_are_numbers(auto, name, labels, n_classes):
    frame = pd.DataFrame({"u": RNG.normal(size=len(labels)), name: pd.Series(labels, dtype=object)})
    assert len(auto(frame).classes) == n_classes


def test_it_asks_where_numbers_could_be_either(auto):
    frame = pd.DataFrame({"u": RNG.normal(size=400), "y": 20 + np.arange(400) % 20})
    with pytest.raises(InputError, match=r"classes, or a quantity\? Set data\.task"):
        auto(frame)
    assert auto(frame, task="regression").is_regression


def test_a_ucr_file_with_a_rare_class_has_classes(auto):
    series = np.cumsum(RNG.normal(size=(112, 60)), axis=1).round(3)
    rows = np.column_stack([[*np.arange(111) % 36 + 1, 37], series])
    assert (
        len(auto("".join(f"{row[0]:.0f}\t" + "\t".join(map(str, row[1:])) + "\n" for row in rows), "a.tsv").classes)
        == 37
    )


@pytest.mark.parametrize("form", ["%d-%b-%Y", "%b %d, %Y %I:%M %p", "%a %b %d %H:%M:%S %Y", "%d/%m/%Y"])
def test_dates_are_known_however_they_are_spelt(auto, write, form):
    frame = BAGS.drop(columns="molecule").assign(opened=pd.date_range("2021-09-14", periods=N).strftime(form))
    guess = guess_keys(write(frame.to_csv(index=False)))
    assert [(finding.kind, finding.columns) for finding in guess.findings] == [("dates", ("opened",))]
    assert auto(frame, keep="opened").rows[:, 1].tolist() == list(range(44453, 44453 + N))


def test_a_kept_date_is_never_guessed_at(read_new):
    with pytest.raises(InputError, match=r"line 2, column 1.*'01/02/2024' is not a date"):
        read_new("label,day\na,2024-01-01\nb,2024-01-05\n", "day\n01/02/2024\n", keep="day")


@pytest.mark.parametrize("texts", [['"Best ever" they said', "so so", "bad"], ['"one', "two", 'three"']])
def test_texts_between_tabs_are_as_typed(write, texts):
    path = write("text\tlabel\n" + "".join(f"{text}\ta\n" for text in texts), "t.tsv")
    assert read_table(File(path), Request(DataSpec(path=path))).texts(0).tolist() == texts


@pytest.mark.parametrize("separator", ",\t")
def test_quoted_cells_may_hold_anything(read, write, separator):
    frame = pd.DataFrame({"note": ['say "hi", then\nleave', "a\tb", "c"], "x": [1, 2, "?"], "label": list("aba")})
    path = write(content := frame.to_csv(index=False, sep=separator))
    assert read_table(File(path), Request(DataSpec(path=path))).texts(0).tolist() == frame["note"].tolist()
    with pytest.raises(InputError, match="line 5, column 2"):
        read(content, ignore="note")


@pytest.mark.parametrize("header", ["text,label", "review;mood", "the text\tlabel"])
def test_sentences_do_not_hide_the_separator(write, header):
    separator = next(mark for mark in ",;\t" if mark in header)
    texts = ["it was good " * 40 + "fun", "not 1 bit of it" + ", no" * 50 * (separator != ",")]
    path = write(f"{header}\n{texts[0]}{separator}a\n{texts[1]}{separator}b\n")
    assert read_table(File(path), Request(DataSpec(path=path, header=True))).texts(0).tolist() == texts


def test_stray_quotes_never_swallow_rows(read):
    with pytest.raises(InputError, match=r"line 2: .*quotes"):
        read('label,x,note\na,1,"up\nb,2,down\na,3,left"\nb,4,right\n', ignore="note")


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [lines[0], ",-,", *lines[1:]],
        lambda lines: [lines[0], ",mm,", *lines[1:]],
        lambda lines: [*lines, "Total,12.5,"],
        lambda lines: ["```csv", *lines, "```"],
        lambda lines: [*lines[:5], lines[5] + ",,", "  ", lines[6] + "\0", *lines[7:]],
    ],
)
def test_what_is_no_data_is_passed_over(auto, change):
    assert auto("\n".join(change(BAGS.to_csv(index=False).splitlines()))).digest == auto(BAGS).digest


def test_a_padded_code_is_known_when_pandas_reads_it_as_a_number(write):
    spec = DataSpec(path=write("label,shop\na,01\nb,02\na,X9\n"), categorical="shop")
    data = load(spec)
    new = load_unlabelled(spec, pd.DataFrame({"shop": [2]}), data.feature_names, 1, data.reading)
    assert new.rows.tolist() == data.rows[1:2].tolist()


def test_series_in_long_form(auto, read_new):
    values = RNG.normal(size=(12, 2, 5)).round(2)
    index = pd.MultiIndex.from_product(map(range, values.shape), names=["case_id", "dim_id", "reading_id"])
    frame = pd.DataFrame({"value": values.ravel()}, index).reset_index().assign(label=lambda f: f["case_id"] % 2)
    data = auto(frame)
    assert (data.structure, data.feature_names) == ("sequences", ("value 0", "value 1"))
    np.testing.assert_allclose(data.rows.reshape(12, 5, 2), values.transpose(0, 2, 1), rtol=1e-6)
    assert np.isnan(auto(frame.drop(index=3)).rows).sum() == 1

    keys = {"bag": "case_id", "time": "reading_id", "channel": "dim_id", "structure": "sequences"}
    training = frame.to_csv(index=False)
    assert np.array_equal(read_new(training, frame[9::-1].to_csv(index=False), **keys)[1].rows, data.rows[:5])
    for rows, message in ([0, 0, 5], "already have a row"), ([0, 1, 5], "no row for the channel '1'"):
        with pytest.raises(InputError, match=message):
            read_new(training, frame.loc[rows].to_csv(index=False), **keys)
