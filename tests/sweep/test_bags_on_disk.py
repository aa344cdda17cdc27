import functools
import http.server
import pickle
import re
import threading

import numpy as np
import pytest

from lspray import load_model
from lspray.cli.check import check
from lspray.data import DataSpec, DataWarning, limits, load
from lspray.data.bags import rows
from lspray.errors import InputError
from lspray.pipeline.examples import View
from lspray.pipeline.kinds import represent
from lspray.support.cache import VARIABLE
from lspray.sweep.plan import make_plan
from tests.data.slides import make_bags, write_slides
from tests.sweep.small import ShuffledPool, search, sweep_of, write_sweep

METHODS = {
    "uf": {"C": [1, 10]},
    "mapped": {"method": "lssvm", "C": 10, "feature_map": "nystroem", "components": 8},
    "means": {"method": "lssvm", "C": 10, "summary": True},
    "logistic": {"C": 1},
}


@pytest.fixture
def on_disk(monkeypatch):
    monkeypatch.setattr(rows, "IN_MEMORY", 0)
    monkeypatch.setattr("lspray.data.blocks._VALUES", 200)


@pytest.mark.filterwarnings("ignore:the model was trained on")
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_results_equal_those_from_memory(tmp_path, on_disk, dtype):
    bags = make_bags(24, dtype=dtype)
    keys, n = write_slides(tmp_path, bags), np.arange(24)
    arrays = {"X": np.concatenate(bags, dtype=np.float32), "y": np.array(["normal", "tumor"])[n % 2]}
    np.savez(tmp_path / "all.npz", **arrays, lengths=list(map(len, bags)), groups=n // 4 * 2 + n % 2)
    in_memory, same_solver = (
        {"path": str(tmp_path / "all.npz")},
        {"uf": METHODS["uf"] | {"model": {"solver": "streamed"}}},
    )
    stored, held, by_default = (
        search(sweep_of(data, methods=METHODS | changes, metrics=["log_loss"], importance=False), tmp_path / name)
        for name, data, changes in (("stored", keys, {}), ("held", in_memory, same_solver), ("default", in_memory, {}))
    )
    assert stored.findings == held.findings
    # Data in memory has another default solver, which ends at the same models to within its tolerance.
    for ours, theirs in zip(stored.fits, by_default.fits, strict=True):
        assert ours["validation_loss"] == theirs["validation_loss"]
        assert float(ours["objective"] or 0) == pytest.approx(float(theirs["objective"] or 0), rel=0.01)
    assert stored.results["results"][0]["mean"] < 0.2
    for method in "uf", "logistic":
        model = load_model(stored.model(method))
        from_files, from_arrays = model.predict(keys["path"]), model.predict(bags)
        assert [p.example for p in from_files] == [f"S-{i}.A1" for i in n]
        assert [(p.label, p.latent) for p in from_files] == [(p.label, p.latent) for p in from_arrays]
        assert np.allclose(model.predict_proba(keys["path"]), model.predict_proba(bags), atol=1e-5)


def test_a_worker_is_sent_the_names_of_files_and_not_their_rows(tmp_path, on_disk):
    bags = make_bags(4, width=64, rows=(500, 600))
    data = load(DataSpec(**write_slides(tmp_path, bags)))
    sent = pickle.dumps(represent(data, View("latent", "bags")))
    assert (len(sent) < 4000, data.rows.is_cached) == (True, False)
    examples = pickle.loads(sent)
    assert np.array_equal(examples.take(np.array([2, 0])).rows, np.concatenate([bags[2], bags[0]]))
    assert not examples.rows.flags.writeable
    assert len(pickle.dumps(examples)) < 4000


def test_each_node_fetches_from_a_url_once(tmp_path, on_disk, monkeypatch):
    keys, fetched = write_slides(tmp_path, bags := make_bags(4)), []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            fetched.extend([self.path] * self.path.endswith(".h5"))
            super().do_GET()

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        spec = DataSpec(**keys | {"root": f"http://127.0.0.1:{server.server_port}/features"})
        counts = []
        for node in "aab":
            monkeypatch.setenv(VARIABLE, str(tmp_path / "driver"))
            examples = represent(load(spec), View("latent", "bags"))
            monkeypatch.setenv(VARIABLE, str(tmp_path / node))
            assert np.array_equal(examples.rows, np.concatenate(bags))
            counts.append(len(fetched))
        server.shutdown()
    assert counts == [8, 8, 12]


def test_a_fit_that_would_copy_too_many_rows_is_refused(tmp_path, on_disk, monkeypatch):
    keys = write_slides(tmp_path, make_bags(24))
    monkeypatch.setattr(limits, "VALUES", 500)
    assert make_plan(sweep_of(keys, methods={"logistic": {}})).fits
    with pytest.raises(InputError, match=r"mapped.feature_map.*holds its rows in memory.*limit is 500"):
        make_plan(sweep_of(keys, methods={"mapped": METHODS["mapped"]}))


def test_data_is_released_when_its_last_fit_is_done(tmp_path):
    events = []

    class Watched(ShuffledPool):
        def submit(self, fits, data):
            events.append(("submit", data.digest))
            super().submit(fits, data)

        def release(self, digest):
            assert all(data.digest != digest for _, data in self._waiting)
            events.append(("release", digest))

    conditions = {name: {"data": write_slides(tmp_path / name, make_bags(24, seed=ord(name)))} for name in "ab"}
    search(sweep_of(conditions["a"]["data"], conditions=conditions, methods={"uf": METHODS["uf"]}), tmp_path, Watched())
    for digest in {digest for _, digest in events}:
        own = [event for event, of in events if of == digest]
        assert own == ["submit"] * (len(own) - 1) + ["release"]


def test_check_estimates_the_run_and_converts_nothing(tmp_path, on_disk, monkeypatch, capsys):
    monkeypatch.setenv(VARIABLE, str(tmp_path / "cache"))
    keys = write_slides(tmp_path, make_bags(24, width=50, rows=(100, 101)))
    path = write_sweep(tmp_path / "sweep.yaml", sweep_of(keys))
    check(str(path), workers=3)
    lines = capsys.readouterr().out
    assert "Disk: 480 kB of cache on each node" in lines
    assert "480 kB of it still to be written" in lines
    assert re.search(r"Memory: about [\d.]+ GB with 3 workers.*\nTime: roughly \d+ s on 3 workers", lines)
    load(DataSpec(**keys)).rows.mapped()
    check(str(path))
    assert "where it is already" in capsys.readouterr().out


def test_a_new_table_without_its_files_does_not_get_the_training_examples(tmp_path):
    data = write_slides(tmp_path / "old", make_bags(24))
    model = load_model(search(sweep_of(data, methods={"logistic": {"C": 1}}), tmp_path).model("logistic"))
    table = tmp_path / "new/slides.csv"
    table.parent.mkdir()
    table.write_text("slide_id\nS-1.A1\nS-2.A1\n")
    with pytest.warns(DataWarning), pytest.raises(InputError, match=r"2 of its 2 examples .* --set root"):
        model.read(table)
    assert len(model.read(table, root=data["root"])) == 2
