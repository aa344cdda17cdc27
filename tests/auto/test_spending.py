"""How a budget is spent. The fits and the ledger are real, but the clock is simulated, so no test depends on speed."""

import json
import signal
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from lspray import load_model
from lspray.auto import rounds
from lspray.auto.budget import Budget
from lspray.auto.designs import Designs
from lspray.auto.draft import draft_sweep, read_draft
from lspray.auto.place import find_place, name_of
from lspray.auto.rounds import Keeper, RoundWatcher
from lspray.auto.spending import Spender
from lspray.data.saving import save_data
from lspray.sweep.execution.dispatcher import Dispatcher
from lspray.sweep.execution.local_pool import LocalPool
from lspray.sweep.options import RunOptions
from lspray.sweep.store.ledger import Ledger

METHODS = "methods={ridge: {search: {trials: 40}}, svm: {search: {trials: 40}}, dummy: {}}"
PROTOCOL = "protocol={folds: 2, inner_folds: 2, repeats: 1}"


class SimulatedWorkers:
    """Two workers that are up after `start` seconds, on which a fit takes `seconds(fit)` of the simulated clock."""

    slots, depth = 2, 4

    def __init__(self, seconds, start):
        self.now, self._seconds, self._start, self._batches, self._local = 0.0, seconds, start, [], LocalPool()

    def submit(self, fits, data):
        self._batches.append(SimpleNamespace(fits=fits, data=data, left=sum(map(self._seconds, fits))))

    def cancel(self, fits):
        self._batches = [batch for batch in self._batches if batch.fits is not fits]

    def collect(self, timeout):
        running = self._batches[: self.slots] if self.now >= self._start else []
        passed = min([timeout, *(batch.left for batch in running)])
        self.now += passed
        for batch in running:
            batch.left -= passed
        return [self._finish(batch) for batch in running if batch.left <= 0]

    def _finish(self, batch):
        self.cancel(batch.fits)
        self._local.submit(batch.fits, batch.data)
        return [(fit, outcome._replace(seconds=self._seconds(fit))) for fit, outcome in self._local.collect(0)[0]]


class Log(RoundWatcher):
    def __init__(self, clock):
        super().__init__()
        self.clock, self.said, self.rounds = clock, [], []

    def say(self, notice):
        self.said.append(notice)

    def round(self, results):
        self.rounds.append((self.clock(), {result["method"] for result in results["results"]}))


def is_svm(fit):
    return fit.recipe.view.kind == "svm"


def table(seed=0):
    y = np.arange(30) % 2
    return {"X": np.random.default_rng(seed).normal(size=(30, 3)) + y[:, None], "y": y}


def spend(
    store, budget, seconds=lambda fit: 2, start=0, in_process=False, data=None, keys=(METHODS, PROTOCOL), spent=0
):
    options, pool = RunOptions(store), SimulatedWorkers(seconds, start)
    draft = read_draft(draft_sweep("x", save_data(data or table(), store), list(keys), loaded := {}), loaded)
    designs = Designs(draft.content, draft.data)
    draft, earlier = find_place(draft, designs, options)
    log = Log(lambda: pool.now)
    keeper = Keeper(options.folder(draft.name), log)
    with closing(Ledger(options.ledger_url, draft.name)) as ledger:
        workers = Dispatcher(ledger, pool, clock=log.clock)
        local = Dispatcher(ledger, LocalPool()) if in_process else None
        spender = Spender(draft, designs, Budget(budget, spent, log.clock), keeper, workers, local)
        spender.begin(earlier)
        spender.grow()
    results = json.loads((keeper.folder / "results.json").read_text())
    return SimpleNamespace(spender=spender, last=keeper.last, folder=keeper.folder, log=log, results=results)


def test_the_first_result_does_not_wait_for_workers_that_never_come(tmp_path):
    done = spend(tmp_path, 60, start=1e9, in_process=True)
    assert done.log.rounds == [(0, {"ridge", "dummy", "ensemble"})] and done.log.clock() <= 60
    model, new = load_model(done.folder / "models/default/ensemble"), table(1)
    assert np.mean(model.predict_proba(new["X"]).argmax(axis=1) == new["y"]) > 0.6
    assert done.spender.shortfalls() == ["The budget left no time for svm; a larger one goes on from here."]


def test_a_fit_longer_than_the_budget_is_finished_and_that_is_said(tmp_path):
    done = spend(tmp_path, 5, seconds=lambda fit: 8)
    assert len(done.log.rounds) == 1 and done.results["best"] == {"default": "ensemble"}
    assert ["too small for even one round" in sentence for sentence in done.log.said] == [True]


def test_time_spent_on_encoding_is_no_reason_to_open_with_a_slow_method(tmp_path):
    done = spend(tmp_path, 600, seconds=lambda fit: 1 if is_svm(fit) else 35, spent=300)
    assert done.log.rounds[0][1] == {"svm", "dummy", "ensemble"}


def test_the_budget_is_used_and_a_smaller_one_keeps_what_it_bought(tmp_path):
    first = spend(tmp_path, 150)
    assert 0.85 * 150 < first.log.clock() <= 150 and min(first.last.size.trials[m] for m in ("ridge", "svm")) > 2
    again = spend(tmp_path, 5)
    assert again.folder == first.folder and again.results["results"] == first.results["results"]
    assert again.spender.fits_run == 0


def test_a_method_too_slow_to_time_is_stopped_and_named(tmp_path):
    done = spend(tmp_path, 100, seconds=lambda fit: 1e9 if is_svm(fit) else 2)
    assert done.spender.stopped == ["svm"] and done.spender.untried == [] and done.last.size.trials["ridge"] > 2
    assert done.log.clock() <= 100


def test_a_method_that_hangs_in_a_round_is_stopped_and_not_recorded_as_failed(tmp_path):
    done = spend(tmp_path, 150, seconds=lambda fit: 1e9 if is_svm(fit) and not len(fit.split.held_out) else 2)
    assert "svm was stopped" in done.spender.shortfalls()[0] and done.last.size.trials["ridge"] > 3
    assert done.results["failures"] == [] and done.results["fits"]["failed"] == 0 and done.log.clock() <= 150
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as ledger:
        assert ledger.execute("select count(*) from lspray_fits where error is not null").fetchone() == (0,)


def test_the_clock_alone_decides_the_size_and_spare_time_buys_better_splits(tmp_path):
    keys = "methods={ridge: {search: {trials: 1}}, dummy: {}}", "protocol={inner_folds: 2, repeats: 1}"
    noise = table(1) | {"X": np.random.default_rng(2).normal(size=(30, 3))}
    runs = [spend(tmp_path, 500, data=data, keys=keys) for data in (table(), noise)]
    assert runs[0].log.rounds == runs[1].log.rounds and runs[0].results["protocol"]["folds"] == 10


def test_other_data_and_another_search_get_folders_of_their_own(tmp_path):
    first = spend(tmp_path, 1, in_process=True)
    other_data = spend(tmp_path, 1, in_process=True, data=table(1))
    other_metric = spend(tmp_path, 1, in_process=True, keys=(METHODS, PROTOCOL, "metric=auc"))
    again = spend(tmp_path, 1, in_process=True, data=table(1))
    assert [run.folder.name for run in (first, other_data, other_metric, again)] == ["x", "x-2", "x-3", "x-2"]
    assert json.loads((first.folder / "results.json").read_text()) == first.results


def test_ctrl_c_waits_until_a_round_is_whole_on_disk(tmp_path, monkeypatch):
    write_results = rounds.write_results

    def interrupted(*arguments, **options):
        signal.raise_signal(signal.SIGINT)
        write_results(*arguments, **options)

    monkeypatch.setattr(rounds, "write_results", interrupted)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores Ctrl-C
    try:
        with pytest.raises(KeyboardInterrupt):
            spend(tmp_path, 1, in_process=True)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert (tmp_path / "x/results.json").exists() and load_model(tmp_path / "x/models/default/ensemble")


def test_names_keep_all_of_a_file_name_but_its_format(tmp_path):
    (tmp_path / "scans.v1").mkdir()
    files = "cohort.v1.csv", "cohort.v2.csv.gz", "musk2.csv.gz", "scans.v1"
    assert [name_of(tmp_path / file) for file in files] == [
        f"{stem}-auto" for stem in ("cohort.v1", "cohort.v2", "musk2", "scans.v1")
    ]
