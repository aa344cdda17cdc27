"""What a fit reserves from a real Ray, and what becomes of one that Ray kills for memory."""

import os
import re
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from lspray.cluster.mapper import map_batches
from lspray.cluster.pool import RayPool
from lspray.cluster.tasks import Needs
from lspray.cluster.workers import Workers
from lspray.errors import RunError
from lspray.pipeline.fit import Fit
from lspray.sweep.plan import make_plan
from tests.sweep import small


def outcome(tmp_path, resources, method):
    plan = make_plan(
        small.sweep_of(small.write_bags(tmp_path / "bags.csv"), resources=resources, methods={"one": method})
    )
    arm = plan.arms[0]
    fit = Fit(arm.condition.data.digest, arm.condition.outers[0].inner[0], arm.recipe({}))
    with closing(RayPool(Workers(limit=1), dict(plan.sweep.resources), print)) as pool:
        pool.submit([fit], arm.condition.data)
        return small.wait_for(lambda: pool.collect(1), seconds=120)[0][0][1]


def test_a_fit_that_is_killed_for_memory_fails_and_names_the_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.0001")
    monkeypatch.setenv("RAY_memory_monitor_refresh_ms", "50")
    failed = outcome(tmp_path, {}, {"method": "lssvm"})
    assert failed.transient
    assert re.search(r"killed it 2 times.*needed more than [\d.]+ GB, on a node of [\d.]+ GB", failed.error)


@pytest.mark.slow
def test_encoding_that_is_killed_for_memory_stops_and_names_the_memory(monkeypatch):
    monkeypatch.setenv("RAY_memory_usage_threshold", "0.0001")
    monkeypatch.setenv("RAY_memory_monitor_refresh_ms", "50")
    with closing(Workers(limit=1)) as workers, pytest.raises(RunError, match=r"not be encoded.*killed it 2 times"):
        list(map_batches(workers, time.sleep, [100]))


@pytest.mark.slow
def test_one_ray_encodes_and_fits_with_the_users_home_and_lets_its_encoders_go(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with closing(Workers(limit=1)) as workers:
        assert dict(map_batches(workers, os.path.expanduser, ["~/.aws"])) == {0: f"{tmp_path}/.aws"}
        encoder = psutil.Process(int(dict(map_batches(workers, os.readlink, ["/proc/self"]))[0]))
        raylet = encoder.parent()
        workers.submit(os.getppid, Needs())
        assert small.wait_for(lambda: workers.receive(1))[0].result == raylet.pid
        small.wait_for(lambda: not encoder.is_running(), seconds=30)
        endless = workers.submit(partial(time.sleep, 1000), Needs())
        assert not workers.receive(1)
        workers.cancel(endless)
        assert small.wait_for(lambda: workers.receive(1), seconds=60) == [(endless, None, "it was cancelled")]


TELLS = """
import os
from sklearn.dummy import DummyClassifier
from lspray.support.devices import reserved_gpus


class Tells(DummyClassifier):
    def fit(self, X, y):
        raise LookupError(f"{reserved_gpus()} of {os.environ['CUDA_VISIBLE_DEVICES']}")
"""


def test_a_fit_sees_the_gpu_that_it_has_a_share_of(tmp_path, monkeypatch):
    (tmp_path / "tells.py").write_text(TELLS)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    method = {"estimator": "tells.Tells", "estimator_path": str(tmp_path)}
    assert outcome(tmp_path, {"gpus": 0.25}, method).error == "LookupError: 1 of 0"


@pytest.mark.parametrize(("gpus", "fits"), [(0, 16), (0.1, 16), (0.4, 4), (0.25, 8), (1, 2), (3, 0)])
def test_a_share_is_of_one_gpu(gpus, fits):
    assert Needs(gpus=gpus).slots({"CPU": 16, "GPU": 2}) == fits
