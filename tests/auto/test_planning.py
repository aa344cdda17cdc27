"""What auto plans, and how it grows."""

from datetime import timedelta

import numpy as np
import pytest

from lspray import InputError
from lspray.auto.budget import duration, seconds_of
from lspray.auto.costs import Cost
from lspray.auto.designs import Designs
from lspray.auto.draft import POOLED, draft_sweep, read_draft
from lspray.auto.growth import Growth, Size
from lspray.auto.roster import methods_for
from lspray.data.saving import save_data
from lspray.sweep.plan import make_plan

RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
DATA = {
    "table": {"X": RNG.normal(size=(40, 3)), "y": Y},
    "bags": {"X": [RNG.normal(size=(3 + i % 3, 3)) for i in range(40)], "y": Y},
    "series": {"X": [RNG.normal(size=30 + i) for i in range(40)], "y": Y},
    "tagged": {"X": [RNG.normal(size=(4, 3)) for _ in range(40)], "y": [["O", "B-x", "I-x", "O"]] * 40},
    "labels": {"X": RNG.normal(size=(40, 3)), "y": RNG.integers(2, size=(40, 3))},
    "numbers": {"X": RNG.normal(size=(40, 3)), "y": RNG.normal(size=40), "task": "regression"},
    "long series": {"X": RNG.normal(size=(40, 300, 1)), "y": Y, "structure": "sequences"},
    "bags of three classes": {"X": RNG.normal(size=(40, 3, 3)), "y": np.arange(40) % 3, "structure": "bags"},
    "bags of numbers": {"X": list(RNG.normal(size=(40, 3, 3))), "y": RNG.normal(size=40), "task": "regression"},
    "large table": {"X": RNG.normal(size=(5001, 3)), "y": np.arange(5001) % 2},
}


def drafted(section, folder, *overrides):
    return read_draft(draft_sweep("x", save_data(section, folder), list(overrides), loaded := {}), loaded)


@pytest.mark.parametrize(
    ("written", "seconds"), [("90s", 90), ("5m", 300), ("1h 30min", 5400), (45, 45), (timedelta(minutes=2), 120)]
)
def test_budgets(written, seconds):
    assert seconds_of(written) == seconds == seconds_of(duration(seconds))


@pytest.mark.parametrize("written", ["", "soon", "5 months", "-5m", "0", "5ms"])
def test_what_is_no_budget(written):
    with pytest.raises(InputError, match="a time such as"):
        seconds_of(written)


@pytest.mark.parametrize(
    ("kind", "metric", "inside"),
    [
        ("table", "error", False),
        ("bags", "error", True),
        ("series", "error", True),
        ("tagged", "entity_f1", True),
        ("labels", "hamming", True),
        ("numbers", "rmse", False),
    ],
)
def test_each_kind_of_data_gets_a_sweep_that_plans(tmp_path, kind, metric, inside):
    draft = drafted(DATA[kind], tmp_path)
    protocol = list(Designs(draft.content, draft.data))[-1].protocol
    plan = make_plan(draft.sweep(dict.fromkeys(draft.arms, 3), protocol))
    names = [arm.method.name for arm in plan.arms]
    assert plan.metric == metric and {"dummy", "ensemble"} < set(names) and len(names) > 4
    assert (POOLED in names) == inside


@pytest.mark.parametrize("kind", DATA)
def test_no_method_is_dropped_for_a_fault_in_its_keys(tmp_path, kind):
    draft = drafted(DATA[kind], tmp_path)
    assert set(methods_for(draft.data)) - set(draft.methods) <= {"lightgbm"}  # which needs an extra


def test_the_protocol_keeps_groups_and_yields_to_the_user(tmp_path):
    groups = np.arange(40) // 10
    draft = drafted(DATA["bags"] | {"groups": groups}, tmp_path)
    design = list(Designs(draft.content, draft.data))[-1]
    assert design.protocol["folds"] <= 4
    assert not any(set(groups[s.train]) & set(groups[s.held_out]) for o in design.outers for s in (*o.tests, *o.inner))
    asked = drafted(DATA["bags"], tmp_path, "protocol.folds=4", "search.trials=2")
    assert {design.protocol["folds"] for design in Designs(asked.content, asked.data)} == {4}
    assert max(method["search"]["trials"] for method in asked.methods.values()) == 2


def test_growth_takes_cheap_steps_first_and_keeps_to_the_time(tmp_path):
    draft = drafted(DATA["table"], tmp_path)
    costs = {"quick": Cost(0.01, 30), "slow": Cost(1, 30)}
    growth = Growth(costs, list(Designs(draft.content, draft.data))[-1].outers, Size({"quick": 8, "slow": 8}, 3))
    sizes = [growth.grown(Size({}), seconds) for seconds in (5, 150, 1e6)]
    assert list(sizes[0].trials) == ["quick"] and sizes[1].trials["quick"] > sizes[1].trials["slow"]
    assert growth.seconds(sizes[0]) <= 5 and growth.seconds(sizes[1]) <= 150 and sizes[2] == growth.most


def test_few_events_get_only_the_folds_that_they_can_fill(tmp_path):
    y = np.rec.fromarrays([np.arange(60) % 9 == 0, np.arange(1, 61) + 100 * (np.arange(60) % 9 > 0)])
    draft = drafted({"X": RNG.normal(size=(60, 3)), "y": y}, tmp_path)
    most = list(Designs(draft.content, draft.data))[-1].protocol
    assert most["folds"] == 5
    assert draft.planned({"cox": 1}, most).conditions[0].metric_name == "c_index"


def test_a_rare_class_costs_no_folds_and_gets_a_metric_that_shows_it(tmp_path):
    draft = drafted({"X": RNG.normal(size=(600, 3)), "y": np.r_[np.arange(597) % 2, 2, 2, 2]}, tmp_path)
    assert list(Designs(draft.content, draft.data))[-1].protocol == {"kind": "nested", "folds": 5, "inner_folds": 5}
    assert "balanced_error" in draft.content["metrics"]
