import json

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

    def invoke(text, *options, encoding="utf-8"):
        (tmp_path / "losses.csv").write_bytes(text.encode(encoding))
        output = CliRunner().invoke(app, [str(tmp_path / "losses.csv"), *options], catch_exceptions=False).stdout
        return json.loads(output)["tests"] if "--json" in options else output

    return invoke


def test_each_test_with_rows_paired_by_fold(run):
    welch, plain = stats.ttest_ind(X, Y, equal_var=False, alternative="less"), stats.ttest_rel(X, Y, alternative="less")
    p, twice = pytest.approx(welch.pvalue), pytest.approx(2 * welch.pvalue)
    forward, backward = run(TABLE, "--json")
    interval = stats.ttest_ind(X, Y, equal_var=False).confidence_interval()
    assert [forward.pop(key) for key in ("difference", "low", "high")] == pytest.approx([-0.55 / 3, *interval])
    assert forward == {"condition": "default", "test": "welch", "a": "x", "b": "y", "p": p, "p_holm": twice}
    assert 1 - backward["p"] == p
    assert run(TABLE, "--json", "--test", "paired")[0]["p"] == pytest.approx(plain.pvalue)
    for options, ratio in [((), 0.5), (("--test-train-ratio", "1"), 1)]:
        expected = stats.t.cdf(plain.statistic / (1 + 3 * ratio) ** 0.5, 2)
        assert run(TABLE, "--json", "--test", "corrected", *options)[0]["p"] == pytest.approx(expected)


def test_a_spreadsheet_file_gives_the_same_answer(run):
    saved = "Résultats;;\r\n\r\n" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n") + ";;\r\n"
    saved = saved.replace("method;fold;loss", "Method;Fold;Loss ").replace("0,25", "25%")
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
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
    assert ["x", "y", f"{tests[0]['p']:.4f}", f"{tests[0]['p_holm']:.4f}"] in map(str.split, text.splitlines())


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "is empty"),
        (ROWS, [], "line 1: no column 'method'"),
        (TABLE.replace("loss", "accuracy"), [], "no column 'loss'"),
        (TABLE.replace("0.45", "nan"), [], "line 3, column 3.*not a finite number"),
        (TABLE + ",3,0.1\n", [], "line 8.*the method is empty"),
        (TABLE + "x,1.0,0.1\n", [], "line 8: 'x' already has a loss for fold 1"),
        (TABLE + "x,mean,0.18\n", [], "line 8.*row of totals or means"),
        (TABLE + "z,0,0.1\n", [], "'z' has only one fold"),
        (TABLE + "x,3,0.1\n", ["--test", "paired"], "'y' has no loss for fold 3"),
        (TABLE, ["--test-train-ratio", "1"], "only to --test corrected"),
    ],
)
def test_bad_input(run, text, options, message):
    with pytest.raises(InputError, match=message):
        run(text, *options)
