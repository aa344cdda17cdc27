"""What a fit reserves from a real Ray, and what becomes of one that Ray kills for memory."""

import re
from contextlib import closing

import pytest

from lspray.cluster.batches import slots
from lspray.cluster.pool import RayPool
from lspray.pipeline.fit import Fit
from lspray.sweep.plan import make_plan
from tests.sweep import small


def outcome(tmp_path, resources):
    plan = make_plan(small.sweep_of(small.write_bags(tmp_path / "bags.csv"), resources=resources))
    arm = plan.arms[0]
    fit = Fit(arm.condition.data.digest, arm.condition.outers[0].inner[0], arm.recipe({"C": 1}))
    with closing(RayPool(None, 1, dict(plan.sweep.resources), print)) as pool:
        pool.submit([fit], arm.condition.data)
        return small.wait_for(lambda: pool.collect(1), seconds=120)[0][0][1]


def test_a_fit_that_is_killed_for_memory_fails_and_names_the_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.0001")
    monkeypatch.setenv("RAY_memory_monitor_refresh_ms", "50")
    failed = outcome(tmp_path, {})
    assert failed.transient
    assert re.search(r"killed it 2 times.*needed more than [\d.]+ GB, on a node of [\d.]+ GB", failed.error)


@pytest.mark.parametrize(("gpus", "fits"), [(0, 16), (0.1, 16), (0.4, 4), (0.25, 8), (1, 2), (3, 0)])
def test_a_share_is_of_one_gpu(gpus, fits):
    assert slots({"CPU": 16, "GPU": 2}, {"cpus": 1, "memory": None, "gpus": gpus}) == fits
