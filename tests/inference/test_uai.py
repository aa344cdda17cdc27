"""The UAI reader, and the command on top of it."""

import bz2
import gzip
import json
import lzma
import math
import re
import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from lspray import InputError
from lspray.cli.infer import infer
from lspray.inference import METHODS, read_uai, uai

MODEL = """BAYES
3
2 2 3
3
1 0
2 0 1
2 1 2

2
0.4 0.6
4
0.1 0.9
1.0 0.0
6
0.2 0.3 0.5
0.8 0.0 0.2
"""


@pytest.fixture
def write(tmp_path):
    def write(content, name="model.uai"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


def run(*arguments):
    app = typer.Typer()
    app.command()(infer)
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "content",
    [
        MODEL,
        gzip.compress(MODEL.encode()),
        lzma.compress(MODEL.encode()),
        bz2.compress(MODEL.encode("utf-16")),
        "\ufeff" + MODEL.replace("\n", "\r\n"),
        "# a note\n" + MODEL.replace("BAYES", "MARKOV # another"),
        "\t".join(MODEL.split()),
    ],
    ids=["plain", "gzip", "xz", "bzip2 of UTF-16", "BOM and CRLF", "comments", "one line"],
)
def test_the_score_is_the_log_of_the_product(write, content):
    graph = read_uai(write(content))
    assert graph.score([0, 1, 2]) == pytest.approx(math.log(0.4 * 0.9 * 0.2))
    assert graph.score([1, 1, 0]) == -math.inf


def test_entries_beyond_the_range_of_a_float_are_not_zero_or_infinite(write):
    graph = read_uai(write("MARKOV 1 2 1 1 0 2 1e-400 1e400"))
    assert [graph.score([0]), graph.score([1])] == pytest.approx([-400 * math.log(10), 400 * math.log(10)])


def test_every_truncation_is_refused(write):
    words, zipped = MODEL.split(), gzip.compress(MODEL.encode())
    for content in [" ".join(words[:n]) for n in range(len(words))] + [zipped[:n] for n in range(2, len(zipped), 7)]:
        with pytest.raises(InputError, match=r"truncated|is empty"):
            read_uai(write(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MODEL.replace("BAYES", "CSP"), "line 1: a UAI model starts with MARKOV or BAYES"),
        (MODEL.replace("2 1 2", "2 1 3"), "line 7: a variable of factor 2 must be a whole number from 0 to 2"),
        (MODEL.replace("2 1 2", "2 1 1"), "line 7: factor 2 has a variable twice"),
        (MODEL.replace("\n6", "\n5"), "line 14: the size of the table of factor 2 must be 6"),
        (MODEL.replace("0.9", "-0.9"), "line 12: the table of factor 1 needs finite numbers, 0 or more; got '-0.9'"),
        (MODEL.replace("0.9", "0,9"), "got '0,9'"),
        (MODEL.replace("0.9", "inf"), "got 'inf'"),
        (MODEL + "7", "line 17: '7' follows the end"),
        ("MARKOV 3 9999 9999 9999 1 3 0 1 2", "too large"),
        ("MARKOV 99999999999999", "the number of variables must be"),
        (b"\x89PNG\r\n\x1a\n" + bytes(99), "is not text"),
    ],
)
def test_a_bad_model_is_refused_at_its_line(write, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_uai(write(content))


def test_the_size_limit_counts_unzipped_bytes(write, monkeypatch):
    monkeypatch.setattr(uai, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="too large"):
        read_uai(write(gzip.compress((MODEL + " " * 1000).encode())))


@pytest.mark.parametrize(
    ("evidence", "labels"), [("0", [1, 0, 2]), ("1 2 0", [0, 1, 0]), ("1\n2 0 1 2 1", [1, 0, 1]), ("1 0", [1, 0, 2])]
)
def test_evidence_in_both_forms(write, evidence, labels):
    assert run_json(write(MODEL), "--evidence", write(evidence, "e"))["labels"] == labels


@pytest.mark.parametrize(
    ("evidence", "message"), [("1 2 3", "state of variable 2"), ("2 0 1 0 0", "two states"), ("2 0 1", "truncated")]
)
def test_bad_evidence(write, evidence, message):
    with pytest.raises(InputError, match=message):
        read_uai(write(MODEL), write(evidence, "e"))


def test_command_prints_the_answer(write):
    best = pytest.approx(math.log(0.3))
    fields = {"labels": [1, 0, 2], "score": best, "bound": best, "exact": True}
    assert run_json(write(MODEL)) == fields | {"method": "dp", "status": "optimal", "converged": True}
    assert "labels: 1 0 2\n" in run(write(MODEL))
    assert run_json(write(MODEL), "--temperature", "1")["log_partition"] == pytest.approx(0, abs=1e-12)
    assert "\n  1: 0.64 0.36\n" in run(write(MODEL), "--temperature", "1")


def test_json_is_valid_without_a_bound_or_a_labelling(write):
    answer = run_json(write(MODEL), "--evidence", write("2 0 1 1 1", "e"), "--temperature", "1")
    assert [answer[name] for name in ("status", "score", "bound", "labels")] == ["infeasible", None, None, None]
    answer = run_json(write("MARKOV 1 2 1 1 0 2 1 2"), "--method", "swap")
    assert (answer["labels"], answer["bound"], answer["exact"]) == ([1], None, False)


def test_help_lists_every_method_and_imports_no_numpy():
    assert all(method in run("--help") for method in METHODS)
    subprocess.run(
        [sys.executable, "-c", "import sys, lspray.cli.infer; assert 'numpy' not in sys.modules"], check=True
    )
