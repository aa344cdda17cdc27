"""Reading a time and an event from a table, and never guessing which way the event points."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from lspray import InputError
from lspray.data import DataSpec, load
from lspray.data.findings import FindingKind
from lspray.data.guess import guess_keys
from lspray.data.saving import save_data
from lspray.data.task import Task

pytestmark = pytest.mark.filterwarnings("ignore::lspray.data.findings.DataWarning")
RNG = np.random.default_rng(0)
DIED, MONTHS = RNG.random(60) < 0.6, RNG.exponential(20, 60).round(2)
KEY = {"time": "months", "event": "died"}


def written(folder, **columns):
    table = pd.DataFrame(
        {"age": np.linspace(40, 80, 60).round(3), "months": MONTHS, "died": DIED.astype(int)} | columns
    )
    table.to_csv(folder / "study.csv", index=False)
    return str(folder / "study.csv")


def changed(values, **cells):
    values = list(values)
    for name, value in cells.items():
        values[int(name.removeprefix("row"))] = value
    return values


@pytest.mark.parametrize(
    ("cells", "indicator"),
    [
        (DIED.astype(int), {"event": "died"}),
        (DIED.astype(float), {"event": 2}),
        (DIED, {"event": "died"}),
        (np.where(DIED, "Yes", "no"), {"event": "died"}),
        ((~DIED).astype(int), {"censored": "died"}),
        (DIED + 1, {"event": {"column": "died", "value": 2}}),
        (np.where(DIED, "Dead", "alive"), {"event": {"column": "died", "value": "dead"}}),
        (np.where(DIED, "dead", "alive"), {"censored": {"column": "died", "value": "alive"}}),
        (np.where(DIED, ["a", "b"] * 30, "none"), {"event": {"column": "died", "value": ["a", "b"]}}),
    ],
)
def test_every_spelling_gives_the_same_outcomes(tmp_path, cells, indicator):
    data = load(DataSpec(path=written(tmp_path, died=cells), survival={"time": "months"} | indicator))
    assert (data.task, data.feature_names, data.findings) == (Task.SURVIVAL, ("age",), ())
    assert data.labels.tolist() == list(zip(DIED, MONTHS, strict=True))


def test_an_example_without_its_time_or_its_event_is_left_out_and_counted(tmp_path):
    path = written(tmp_path, months=changed(MONTHS, row0="NA", row5=0), died=changed(DIED.astype(int), row1=""))
    data = load(DataSpec(path=path, survival=KEY))
    assert data.labels["time"].tolist() == changed(MONTHS, row5=0)[2:]
    assert [(finding.kind, finding.examples) for finding in data.findings] == [(FindingKind.UNLABELLED, ("0", "1"))]


def test_several_values_that_count_as_censored_are_named(tmp_path):
    path = written(tmp_path, died=changed(np.where(DIED, "dead", "alive"), row3="deda"))
    (finding,) = load(DataSpec(path=path, survival=KEY | {"event": {"column": "died", "value": "dead"}})).findings
    assert finding.kind is FindingKind.EVENT_CODES and "deda" in finding.message


def test_columns_that_give_the_outcome_away_are_no_features(tmp_path):
    leaks = {"cause": np.where(DIED, ["heart", "lung"] * 30, ""), "alive": 1 - DIED, "days": MONTHS * 30.4}
    data = load(DataSpec(path=written(tmp_path, sex=[0, 1] * 30, **leaks), survival=KEY))
    assert data.feature_names == ("age", "sex")
    assert [set(finding.columns) for finding in data.findings] == [set(leaks)]


@pytest.mark.parametrize(
    ("columns", "key", "message"),
    [
        ({"died": DIED + 1}, KEY, "holds 1.*2.*Say which value"),
        ({"died": np.where(DIED, "dead", "alive")}, KEY, "Say which value"),
        ({"died": np.where(DIED, "dead", "alive")}, KEY | {"event": {"column": "died", "value": "ded"}}, "no 'ded'"),
        ({"died": 0}, KEY, "every training example is censored"),
        ({"months": changed(MONTHS, row4=-1)}, KEY, "line 6.*0 or more"),
        ({"months": "2020-01-31"}, KEY, "line 2.*must be a number"),
        ({"bag": np.arange(60) // 2}, KEY, "two labels"),
        ({}, KEY | {"event": "months"}, "the same column"),
    ],
)
def test_unclear_outcomes_are_refused(tmp_path, columns, key, message):
    with pytest.raises(InputError, match=message):
        load(DataSpec(path=written(tmp_path, **columns), survival=key))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"survival": {"time": "months"}}, "either 'event'"),
        ({"survival": KEY | {"censored": "alive"}}, "either 'event'"),
        ({"survival": KEY, "label": "grade"}, "takes the place of 'label'"),
        ({"survival": KEY, "task": "regression"}, "does not apply to survival"),
    ],
)
def test_contradictory_keys_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        DataSpec(path="study.csv", **keys)


def test_auto_asks_which_value_is_the_event(tmp_path):
    path = written(tmp_path)
    with pytest.raises(InputError, match=r"Which value of 'died'.*survival=\{time: months"):
        guess_keys(path)
    assert guess_keys(path, {"survival": KEY}).keys == {"path": path, "survival": KEY}
    assert guess_keys(path, {"label": "died"}).keys == {"path": path, "label": "died"}


@pytest.mark.parametrize("form", ["array", "frame", "bags"])
def test_outcomes_in_memory_are_scikit_survivals_array(tmp_path, form):
    rows = np.random.default_rng(1).normal(size=(60, 2))
    bags = [np.tile(row, (1 + i % 3, 1)) + np.arange(1 + i % 3)[:, None] for i, row in enumerate(rows)]
    X = {"array": rows, "frame": pd.DataFrame(rows, columns=["a", "b"]), "bags": bags}[form]
    section = {"X": X, "y": np.rec.fromarrays([DIED, MONTHS]), "groups": np.arange(60) // 2}
    data = load(DataSpec(**save_data(section, tmp_path)))
    assert data.labels.tolist() == list(zip(DIED, MONTHS, strict=True))
    assert data.rows == pytest.approx(np.concatenate(bags) if form == "bags" else rows, abs=1e-6)
    assert len(set(data.groups)) == 30
    with pytest.raises(InputError, match="a boolean"):
        save_data(section | {"y": np.rec.fromarrays([MONTHS, DIED])}, tmp_path)
