import csv
import io
import math
import random

import numpy as np
import pytest

from lspray.report.cells import guard, read_csv, write_csv

FORMULAS = [
    "=1+1",
    "+A1",
    "-1+2",
    "@SUM(A1)",
    "\t=1",
    " =1",
    "\r1",
    "-1\n=2",
    "＝1",
    "=sum",
    "-1 -1",
    "--2",
    "-ve+$B$2",
]


@pytest.mark.parametrize("text", [*FORMULAS, "-cmd|' /C calc'!A0", "+ve(1)", "+CD4", "-true"])
def test_formulas_are_guarded(text):
    assert write_csv(file := io.StringIO(), [text], []) == {text}
    assert guard(text) == "'" + text and "'" + text in file.getvalue()


@pytest.mark.parametrize("text", ["+", "-", "-ve", "+ve", "+/-", "--", "-LRB-", "@", "=", "-80C", "+ - +", "-5%", "-é"])
def test_signs_and_signed_words_are_not(text):
    assert write_csv(file := io.StringIO(), [text], []) == set() and file.getvalue() == text + "\n"


def test_files_that_guarded_every_sign_are_read_back(tmp_path):
    (tmp_path / "t.csv").write_text("label\n'-ve\n'+\n''-ve\n-1\n''-1\n'tis\n")
    assert [row["label"] for row in read_csv(tmp_path / "t.csv")] == ["-ve", "+", "'-ve", "-1", "'-1", "'tis"]


def test_numbers_and_ordinary_text_stay_as_they_are():
    file = io.StringIO()
    write_csv(file, ["=x"], [[-1, np.float64(-2.5e-7), -math.inf, "-1", "+1", "-.5e3", None, True, "B-PER", "'tis"]])
    assert file.getvalue() == "'=x\n-1,-2.5e-07,-inf,-1,+1,-.5e3,,True,B-PER,'tis\n"


def test_any_text_is_read_back(tmp_path):
    rng, path = random.Random(0), tmp_path / "t.csv"
    texts = ["".join(rng.choices("'=+-@ \t\r\n\",1eé", k=rng.randrange(5))) for _ in range(3000)]
    write_csv(path, ["=text"], ([text] for text in texts))
    assert [row["=text"] for row in read_csv(path)] == texts
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.lstrip().startswith("=") and cell != "=" for (cell,) in csv.reader(file))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    write_csv(path, ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["x"], ([1 / n] for n in (1, 0)))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "x\n1\n"
