import json

import pytest
from typer.testing import CliRunner

from lspray.cli import app

TABLE = "sample_id,patient,size,outcome,fold\n" + "".join(
    f"s{i},p{i // 4},{i * 37 % 11 + i / 100},{'ab'[i * 7 % 3 % 2]},{i % 2}\n" for i in range(40)
)


def check(*arguments):
    return CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False).stdout


def test_data_is_described_as_auto_would_read_it(write):
    found = json.loads(check(path := write(TABLE), "--json"))
    assert [(finding["kind"], finding["columns"]) for finding in found.pop("findings")] == [
        ("repeated_subject", ["patient"]),
        ("split_divides_group", ["fold"]),
        ("identifier", ["sample_id"]),
        ("split_column", ["fold"]),
    ]
    assert found == {
        "examples": 40,
        "rows": 40,
        "structure": "bags",
        "task": "classification",
        "classes": ["a", "b"],
        "features": ["size"],
        "groups": 10,
        "data": {"path": path, "label": "outcome", "group": "patient", "id": "sample_id", "ignore": ["fold"]},
    }


def test_the_options_of_auto_change_the_reading(write):
    found = json.loads(check(write(TABLE), "--json", "--label", "2", "--set", "data.group=false"))
    assert (found["task"], found["groups"], found["data"]["fold"]) == ("regression", None, "fold")


def test_the_keys_that_it_shows_make_a_sweep(write):
    shown = check(write(TABLE))
    assert "Took 'outcome' for the label" in shown
    sweep = write(f"{shown.splitlines()[-1].strip()}\nmethods: {{dummy: {{}}}}\n", "sweep")
    assert "40 examples" in check(sweep) and "fits at most" in check(sweep)
    with pytest.raises(ValueError, match=r"--set data\.label"):
        check(sweep, "--label", "size")
