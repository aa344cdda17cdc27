"""Sweeps of every kind on the stored data, and all that is hashed of them."""

from pathlib import Path

from lspray.pipeline.fit import Fit
from lspray.sweep.plan import make_plan
from lspray.sweep.store.record import make_record

FIXTURES = Path(__file__).parents[1] / "fixtures"
BAGS = {"path": str(FIXTURES / "store-1/bags.csv"), "ignore": ["person", "fold"], "group": False, "label_type": "text"}
TAGS = {"path": str(FIXTURES / "store-1/tags.conll"), "group": False}  # some of its sentences are duplicates
RANGES = {"C": {"low": 1, "high": 100, "log": True}, "epsilon_h": [0.1, 1], "alpha": [0.5, "inf"], "beta": 0.5}
SWEEPS = {
    "latent": {
        "data": BAGS,
        "model": {"class_weight": "balanced"},
        "methods": {
            "lssvm": {"C": [1, 10]},
            "uf": RANGES,
            "epsilon": {"epsilon": [0.1]},
            "mapped": {"method": "hcrf", "feature_map": "nystroem", "components": 20, "gamma": 0.1},
            "pooled": {"method": "mssvm", "summary": True, "multiclass": "ovr", "standardize": False},
            "windows": {"method": "m3e", "window": {"length": 1}},
        },
    },
    "hidden_chain": {
        "data": BAGS,
        "model": {"kind": "hidden_chain"},
        "protocol": {"kind": "holdout", "folds": 2, "test_fraction": 0.5},
        "methods": {"hcrf": {"hidden_states": [1, 2]}},
    },
    "chain": {"data": TAGS, "metric": "entity_f1", "methods": {"crf": {}, "ssvm": {"C": 10, "learner": "frank_wolfe"}}},
    "graph": {
        "data": TAGS,
        "model": {"kind": "graph"},
        "search": {"sampler": "random", "trials": 2},
        "methods": {"ssvm": {"inference_iter": [5, 10, 20], "max_iter": 5}},
    },
}


def digests(name):
    plan = make_plan(SWEEPS[name] | {"name": name})
    found = {"record": make_record(plan)["key"]}
    for arm in plan.arms:
        recipe = arm.recipe({key: axis.extremes[-1] for key, axis in arm.method.space.items()})
        found[arm.method.name] = Fit(arm.condition.data.digest, arm.condition.outers[0].inner[0], recipe).key
    return found
