"""A sweep from files on two nodes that share no folder, one of which is killed. Run by .ci/cluster."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from lspray.sweep.store.ledger import Ledger
from tests.cluster.containers import own_network, wait_for
from tests.cluster.test_cluster import SPY, Cluster
from tests.data.slides import make_bags, write_slides

pytestmark = pytest.mark.cluster

SLIDES = 40
SWEEP = {
    "name": "slides",
    "protocol": {"folds": 2, "inner_folds": 2},
    "search": {"trials": 8, "window": 2, "startup_trials": 2},
    "methods": {"mssvm": {"C": {"low": 0.1, "high": 10, "log": True}}},
}


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory() as folder, own_network():
        stack = Cluster(Path(folder))
        try:
            yield stack
        finally:
            stack.down()


def test_each_node_fetches_the_files_once_and_a_killed_one_is_made_up_for(cluster):
    bags = make_bags(SLIDES, width=256, rows=(1700, 1800), dtype=np.float16)  # too many to be loaded
    keys = write_slides(cluster.client / "data", bags)
    (cluster.client / "slides.yaml").write_text(json.dumps(SWEEP | {"data": keys}))
    cluster.lspray("run", "slides.yaml", "--store", "local", "--workers", "1").expect()
    cluster.up()
    Ledger(cluster.url, "tables").close()
    cluster.query(SPY)
    url, (doomed, other) = cluster.serve("data"), cluster.running("worker")

    def fetched():
        return Counter(re.findall(r'^([\d.]+) .*"GET \S+\.h5 ', cluster.server.output, re.M))

    with cluster.gate() as middle:
        middle(job := cluster.submit("slides", "--set", f"data.root={url}/features", sweep="slides"))
        wait_for(lambda: fetched()[doomed.address] == SLIDES, "the doomed node's copy")
        doomed.freeze("ray::IDLE", "ray::run_task")  # so that it dies with the next fits that it is given
        before = len(cluster.query("SELECT key FROM lspray_fits"))
    wait_for(lambda: len(cluster.query("SELECT key FROM lspray_fits")) > before, "the sweep to go on")
    assert job.process.poll() is None
    cluster.kill(doomed)
    job.expect()

    cluster.check("slides", "slides")
    head = cluster.running("head")[0]
    assert fetched() == dict.fromkeys([head.address, doomed.address, other.address], SLIDES)
    assert [len(list(node.home.glob(".cache/lspray/bags/*.rows"))) for node in (head, doomed, other)] == [0, 1, 1]
