"""What a search does depends on the sweep file alone. The fits run on one real Ray, shared by these tests."""

from contextlib import closing

import numpy as np
import pytest

from lspray.cluster.pool import RayPool
from lspray.cluster.workers import Workers
from lspray.pipeline import recipe
from lspray.sweep.plan import make_plan
from tests.sweep.small import CLASSES, ShuffledPool, bag_rows, search, sweep_of, write_bags

REFITS = 4  # of a winner: three outer folds, and the final model
PER_SETTING = 8  # two inner folds in each of those four searches


@pytest.fixture(scope="module")
def ray():
    with closing(RayPool(Workers(limit=2), {"cpus": 1, "memory": None, "time_limit": None}, print)) as pool:
        yield pool


def trial_rows(finished, below):
    return [row for row in finished.fits if int(row["trial"]) < below]


@pytest.mark.parametrize("options", [{"sampler": "tpe"}, {"sampler": "random"}, {"sampler": "qmc"}, {"prune": True}])
def test_any_finishing_order_gives_the_same_results(ray, bags, tmp_path, options):
    sweep = sweep_of(bags, search={"trials": 8, "window": 3, "startup_trials": 2} | options)
    on_ray = search(sweep, tmp_path / "ray", ray)
    assert len({row["C"] for row in on_ray.fits if row["method"] == "uf"}) > 8
    for order in 1, 2:
        assert search(sweep, tmp_path / str(order), ShuffledPool(order)).findings == on_ray.findings


def test_another_seed_gives_another_search(ray, bags, tmp_path):
    first, second = (search(sweep_of(bags, seed=seed), tmp_path, ray) for seed in (0, 1))
    assert [row["C"] for row in first.fits] != [row["C"] for row in second.fits]


def test_a_grid_is_tried_once_and_widening_it_fits_only_what_is_new(ray, bags, tmp_path):
    def grid(*values):
        methods = {"m3e": {"C": list(values), "alpha": [0.5, 2, 5, "inf"]}}
        return search(sweep_of(bags, search={"sampler": "grid"}, methods=methods), tmp_path, ray)

    first = grid(1, 10, 100)
    settings = [(row["C"], row["alpha"]) for row in first.fits if (row["outer"], row["fold"]) == ("0", "0")]
    assert len(settings) == len(set(settings)) == 12
    assert first.counts == {"run": 12 * PER_SETTING + REFITS, "reused": 0, "failed": 0}
    again = grid(1.0, 10, 1e2)
    assert again.counts["run"] == 0
    wider = grid(1, 10, 100, 30)
    old, new = ([*r["params"], r["final_params"]] for f in (first, wider) for r in f.results["results"])
    assert wider.counts["run"] == 4 * PER_SETTING + sum(a != b for a, b in zip(old, new, strict=True))


def test_equivalent_settings_are_one_fit(ray, bags, tmp_path):
    methods = {
        "lssvm": {"C": 10},
        "m3e": {"C": 10, "alpha": "inf"},
        "uf": {"C": 10, "epsilon_h": 0, "alpha": [2, 3], "beta": [0.5, 1]},
        "mssvm": {"C": 10},
        "swapped": {"method": "uf", "C": 10, "epsilon_h": 1, "alpha": 0, "beta": 1},
    }
    finished = search(sweep_of(bags, methods=methods), tmp_path, ray)
    assert finished.counts["run"] == 2 * (PER_SETTING + REFITS)


def test_five_trials_and_five_more_equal_ten(ray, bags, tmp_path):
    five, ten = (sweep_of(bags, search={"trials": n, "window": 2, "startup_trials": 2}) for n in (5, 10))
    first, then = search(five, tmp_path / "a", ray), search(ten, tmp_path / "a", ray)
    assert then.findings == search(ten, tmp_path / "b", ray).findings
    assert trial_rows(then, below=5) == first.fits
    assert then.counts["run"] <= 5 * PER_SETTING + REFITS


@pytest.mark.parametrize("change", ["one cell", "standardize", "solver", "tol", "solver version"])
def test_a_changed_input_reuses_nothing(ray, bags, tmp_path, monkeypatch, change):
    sweep = sweep_of(bags, methods={"mssvm": {"C": 1}})
    search(sweep, tmp_path, ray)
    if change == "one cell":
        rows = bag_rows()
        rows[7][-1] += 0.001
        write_bags(tmp_path / "bags.csv", rows)
    elif change == "solver version":
        monkeypatch.setattr(recipe, "SOLVER_VERSION", recipe.SOLVER_VERSION + 1)
    else:
        sweep["model"] = {change: {"standardize": False, "solver": "paper", "tol": 1e-3}[change]}
    assert search(sweep, tmp_path, ray).counts == {"run": PER_SETTING + REFITS, "reused": 0, "failed": 0}


def test_test_rows_do_not_reach_their_search(ray, tmp_path):
    def run(name, rows):
        data = write_bags(tmp_path / f"{name}.csv", rows) | {"fold": "fold", "ignore": ["person"]}
        return search(sweep_of(data), tmp_path / name, ray)

    spoilt = [
        [bag, CLASSES[CLASSES.index(label) - 1], person, fold, *(100 * np.array(x))] if fold == 0 else row
        for row in bag_rows()
        for bag, label, person, fold, *x in [row]
    ]
    clean, changed = run("clean", bag_rows()), run("changed", spoilt)
    for outer, same in ("0", True), ("1", False):
        before, after = ([row for row in f.fits if row["outer"] == outer] for f in (clean, changed))
        assert (before == after) is same
    for before, after in zip(clean.results["results"], changed.results["results"], strict=True):
        assert before["params"][0] == after["params"][0]
        assert before["test_losses"][0] < after["test_losses"][0]


@pytest.mark.parametrize("protocol", [{"folds": 3, "inner_folds": 2}, {"kind": "holdout", "folds": 3}])
def test_no_group_is_on_both_sides_of_a_split(bags, protocol):
    (task,) = make_plan(sweep_of(bags | {"group": "person", "ignore": ["fold"]}, protocol=protocol)).conditions
    groups = task.data.groups
    for outer in task.outers:
        for split in (*outer.inner, *outer.tests):
            assert len(split.held_out) and not set(groups[split.train]) & set(groups[split.held_out])
        seen = {group for split in outer.inner for group in groups[np.r_[split.train, split.held_out]]}
        assert not any(seen & set(groups[split.held_out]) for split in outer.tests)


def test_folds_are_stratified_or_the_users_own(bags):
    (drawn,) = make_plan(sweep_of(bags, protocol={"folds": 4})).conditions
    counts = [np.bincount(drawn.data.labels[outer.tests[0].held_out]).tolist() for outer in drawn.outers[:-1]]
    assert counts == [[5, 5, 5]] * 4
    (own,) = make_plan(sweep_of(bags | {"fold": "fold", "ignore": ["person"]}, protocol={})).conditions
    tested = [outer.tests[0].held_out.tolist() for outer in own.outers[:-1]]
    assert tested == [[i for i in range(60) if i // 4 % 3 == fold] for fold in range(3)]


def test_pruned_trials_are_labelled_and_never_win(ray, bags, tmp_path):
    methods = {"uf": {"C": {"low": 1e-3, "high": 100, "log": True}, "alpha": [0.1, 2, "inf"]}}
    sweep = sweep_of(bags, methods=methods, protocol={"kind": "holdout"}, search={"trials": 30, "prune": True})
    finished, trials = search(sweep, tmp_path, ray), {}
    for row in finished.fits:
        trials.setdefault(row["trial"], []).append(row)
    pruned = [rows for rows in trials.values() if rows[0]["state"] == "pruned"]
    complete = [rows for rows in trials.values() if rows[0]["state"] == "complete"]
    assert len(pruned) == finished.results["trials"]["pruned"] > 0
    assert all(len(rows) < 5 for rows in pruned) and all(len(rows) == 5 for rows in complete)
    best = min(complete, key=lambda rows: round(sum(float(row["validation_loss"]) for row in rows), 9))
    assert finished.results["results"][0]["params"][0]["C"] == float(best[0]["C"])


def test_a_fit_that_raises_fails_its_whole_trial_and_is_replayed(ray, bags, tmp_path):
    sweep = sweep_of(bags, methods={"mssvm": {"C": [1e308, 1]}}, model={"class_weight": {"NA": 1e6}})
    first = search(sweep, tmp_path, ray)
    failed = [row for row in first.fits if row["state"] == "failed"]
    assert len(failed) == first.counts["failed"] == PER_SETTING
    assert all("overflowed" in row["error"] for row in failed)
    assert first.results["results"][0]["params"] == [{"C": 1}] * 3
    assert search(sweep, tmp_path, ray).counts["run"] == 0
    assert search(sweep, tmp_path, ray, retry_failed=True).counts["run"] == PER_SETTING


def test_no_trial_is_ranked_on_part_of_its_folds(ray, tmp_path):
    # One class is all in fold 0. With that held out it cannot be the background, and any other model errs most.
    rows = [
        [bag, label, person, 0 if label == "NA" else int(bag[1:]) % 4, *x] for bag, label, person, _, *x in bag_rows()
    ]
    data = write_bags(tmp_path / "bags.csv", rows) | {"fold": "fold", "ignore": ["person"]}
    methods = {"mssvm": {"C": 10, "background_class": ["NA", None]}}
    finished = search(sweep_of(data, methods=methods, protocol={"kind": "holdout"}), tmp_path, ray)
    assert [row["state"] for row in finished.fits] == ["failed"] * 3 + ["complete"] * 3
    partial, whole = ([float(r["validation_loss"]) for r in rows] for rows in (finished.fits[1:3], finished.fits[3:]))
    assert np.mean(partial) < np.mean(whole)
    assert finished.results["results"][0]["params"] == [{"C": 10, "background_class": None}]
