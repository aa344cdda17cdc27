import json
from xml.etree import ElementTree

import pytest
import typer
from scipy import stats
from typer.testing import CliRunner

from lspray.cli.compare import compare
from lspray.errors import InputError

X, Y = [0.1, 0.25, 0.2], [0.3, 0.35, 0.45]
ROWS = "x,0,0.1\ny,2,0.45\nx,1,0.25\ny,0,0.3\nx,2,0.2\ny,1,0.35\n"
TABLE = "method,fold,loss\n" + ROWS


@pytest.fixture
def run(tmp_path):
    app = typer.Typer()
    app.command()(compare)

    def invoke(text, *options, encoding="utf-8", key="tests"):
        (tmp_path / "losses.csv").write_bytes(text.encode(encoding))
        output = CliRunner().invoke(app, [str(tmp_path / "losses.csv"), *options], catch_exceptions=False).stdout
        if "--json" not in options:
            return output
        return json.loads(output)[key] if key else json.loads(output)

    return invoke


def test_each_test_with_rows_paired_by_fold(run):
    welch, plain = stats.ttest_ind(X, Y, equal_var=False, alternative="less"), stats.ttest_rel(X, Y, alternative="less")
    p, twice = pytest.approx(welch.pvalue), pytest.approx(2 * welch.pvalue)
    forward, backward = run(TABLE, "--json", "--test", "welch")
    interval = stats.ttest_ind(X, Y, equal_var=False).confidence_interval()
    assert [forward.pop(key) for key in ("difference", "low", "high")] == pytest.approx([-0.55 / 3, *interval])
    assert forward.pop("metric") == "loss"
    assert forward == {"condition": "default", "test": "welch", "a": "x", "b": "y", "p": p, "p_holm": twice}
    assert 1 - backward["p"] == p
    assert run(TABLE, "--json", "--test", "paired")[0]["p"] == pytest.approx(plain.pvalue)
    for options, ratio in [((), 0.5), (("--test-train-ratio", "1"), 1)]:
        expected = stats.t.cdf(plain.statistic / (1 + 3 * ratio) ** 0.5, 2)
        assert run(TABLE, "--json", "--test", "corrected", *options)[0]["p"] == pytest.approx(expected)


def test_the_default_is_corrected_where_folds_match_and_else_welchs_as_description(run):
    assert run(TABLE, "--json") == run(TABLE, "--json", "--test", "corrected")
    assert "descriptive" not in run(TABLE)
    for text in run(TABLE + "x,3,0.1\n"), run(TABLE.replace("x,2", "x,7")), run(TABLE, "--test", "welch"):
        assert "Welch's t-test, descriptive only" in text


def test_conditions_of_one_data_set_count_once(run):
    rows = [f"d{i // 4},c{i},{method},{loss}" for i in range(8) for method, loss in [("x", 0.1), ("y", 0.2 + i)]]
    across = run("\n".join(["dataset,condition,method,loss", *rows]), "--json", key="across")
    assert across["data_sets"] == 2 and min(row["p"] for row in across["tests"]) == 1 / 4


def test_a_spreadsheet_file_gives_the_same_answer(run):
    saved = "Résultats;;\r\n\r\n" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;\r\n"
    saved = saved.replace("method;fold;loss", "Method;Fold;Loss ").replace("0,25", "25%")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        with pytest.warns(UserWarning, match="'0,45' has no % sign.*read as 45%"):
            assert run(saved, "--json", encoding=encoding) == run(TABLE, "--json")


def test_an_accent_is_one_name_however_it_is_stored(run):
    assert run(TABLE.replace("x", "e\u0301", 1).replace("x", "é"), "--json")[0]["a"] == "é"


def test_a_constant_difference_survives_reading(run):
    table = "method,fold,loss\nx,0,0.1\nx,1,0.2\nx,2,0.7\ny,0,0.2\ny,1,0.3\ny,2,0.8\n"
    assert run(table, "--json", "--test", "paired")[0]["p"] == 1 / 8


def test_conditions_are_compared_apart_and_printed(run):
    rows = [f"{row},clean" for row in ROWS.split()] + [f"{row},[noisy]" for row in ROWS.replace("x", "z").split()]
    table = "\n".join(["method,fold,loss,condition", *rows])
    tests, text = run(table, "--json"), run(table)
    assert [(t["condition"], t["a"]) for t in tests[::2]] == [("clean", "x"), ("[noisy]", "z")]
    assert "Condition: [noisy]" in text and "Verdict: z has the lowest loss" in text
    gap = ["-0.1833", f"[{tests[0]['low']:.3f},", f"{tests[0]['high']:.3f}]"]
    assert ["x", "y", *gap, f"{tests[0]['p']:.4f}", f"{tests[0]['p_holm']:.4f}"] in map(str.split, text.splitlines())


def test_data_sets_are_ranked_with_or_without_folds(run, tmp_path):
    means = [(f"set {i}", method, k + i * k / 10) for i in range(8) for k, method in enumerate(["<x>", "y", "z"])]
    single = "Data set,method,loss\n" + "".join(f"{d},{m},{loss}\n" for d, m, loss in means)
    folds = "dataset,method,fold,loss\n" + "".join(f"{d},{m},{k},{x + k - 1}\n" for d, m, x in means for k in (0, 2))
    found = run(single, "--json", key=None)
    assert found["tests"] == [] and found["across"]["mean_ranks"] == {"<x>": 1, "y": 2, "z": 3}
    assert run(folds, "--json", key="across") == found["across"]
    assert len(run(folds, "--json", key="verdicts")) == 8
    assert "<x> beats y and z" in run(single, "--diagram", str(tmp_path / "cd.svg"))
    drawn = (tmp_path / "cd.svg").read_text()
    assert "<x>  1.00" in ElementTree.fromstring(drawn).itertext() and "var(" not in drawn


def test_repeats_set_the_ratio_and_a_margin_allows_the_same(run):
    rows = [f"{row},{repeat}" for repeat in (1, 2) for row in ROWS.split()]
    table, options = "\n".join(["method,fold,loss,repeat", *rows]), ("--json", "--test", "corrected")
    statistic = stats.ttest_rel(X * 2, Y * 2).statistic
    assert run(table, *options)[0]["p"] == pytest.approx(stats.t.cdf(statistic / (1 + 6 / 2) ** 0.5, 5))
    assert run(TABLE, *options, "--margin", "1", key="verdicts")[0]["outcome"] == "same"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "is empty"),
        (ROWS, [], "line 1: no column 'method'"),
        (TABLE.replace("loss", "accuracy"), [], "no column 'loss'"),
        (TABLE.replace("0.45", "nan"), [], "line 3, column 3.*not a finite number"),
        ("method,fold,loss\nx,0,10%\nx,1,30%\ny,0,20\ny,1,5\n", [], "line 4.*'20' has no % sign, but line 2"),
        ("method,fold,loss\nx,0,0.8%\nx,1,0.9%\ny,0,0.5\ny,1,0.6\n", [], "line 5.*write every loss with it"),
        ("dataset,method,loss\na,x,1\nb,x,1\na,x,2\n", [], "line 4.*add a column 'fold'"),
        (TABLE, ["--diagram", "cd.svg"], "needs a dataset column"),
        (TABLE + ",3,0.1\n", [], "line 8.*the method is empty"),
        (TABLE + "x,1.0,0.1\n", [], "line 8: 'x' already has a loss for fold 1"),
        (TABLE + "x,mean,0.18\n", [], "line 8.*row of totals or means"),
        (TABLE + "z,0,0.1\n", [], "'z' has only one fold"),
        (TABLE + "x,3,0.1\n", ["--test", "paired"], "'y' has no loss for fold 3"),
        (TABLE, ["--test", "welch", "--test-train-ratio", "1"], "only to --test corrected"),
    ],
)
def test_bad_input(run, text, options, message):
    with pytest.raises(InputError, match=message):
        run(text, *options)
