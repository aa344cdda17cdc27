import csv
import io
import math
import random

import numpy as np
import pytest

from lspray.report.cells import guard, read_csv, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+2", "@SUM(A1)", "\t=1", " =1", "\r1", "-", "-1\n=2", "＝1"])
def test_formulas_are_guarded(text):
    assert guard(text) == "'" + text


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
        assert not any(cell.lstrip().startswith(("=", "@")) for (cell,) in csv.reader(file))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    write_csv(path, ["x"], [[1]])
    with pytest.raises(ZeroDivisionError):
        write_csv(path, ["x"], ([1 / n] for n in (1, 0)))
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "x\n1\n"
