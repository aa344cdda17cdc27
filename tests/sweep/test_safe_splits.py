"""Splits keep groups and copies on one side, take the user's folds as given, and spare the user's test set."""

import numpy as np
import pytest
from sklearn.datasets import load_iris

from lspray import InputError
from lspray.data.findings import Action, FindingKind
from lspray.sweep import protocols
from lspray.sweep.plan import make_plan
from tests.sweep.small import search

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(60, 12)), np.arange(60) % 2


@pytest.fixture
def sweep(tmp_path):
    def sweep(arrays, protocol=None, **keys):
        np.savez(tmp_path / "data.npz", **arrays)
        data = {"path": str(tmp_path / "data.npz"), **keys}
        return {"name": "safe", "data": data, "protocol": protocol or {}, "methods": {"logistic": {"C": 1}}}

    return sweep


def every_split(plan):
    return [split for outer in plan.conditions[0].outers for split in outer.inner + outer.tests]


def duplicate_findings(plan):
    return [finding for finding in plan.findings if finding.kind is FindingKind.DUPLICATES]


@pytest.mark.parametrize("kind", ["nested", "holdout"])
@pytest.mark.parametrize("grouped", [False, True])
def test_copies_stay_on_one_side(sweep, kind, grouped):
    arrays = {"X": np.tile(X, (2, 1)), "y": np.tile(Y, 2)} | ({"groups": np.arange(120) // 2} if grouped else {})
    plan = make_plan(sweep(arrays, {"kind": kind}))
    assert not any(set(split.train % 60) & set(split.held_out % 60) for split in every_split(plan))
    assert [finding.action for finding in duplicate_findings(plan)] == [Action.GROUPED]
    plan = make_plan(sweep(arrays, {"kind": kind}, group=False))
    assert any(set(split.train % 60) & set(split.held_out % 60) for split in every_split(plan))
    assert [finding.action for finding in duplicate_findings(plan)] == [Action.KEPT]


@pytest.mark.parametrize(
    "rows",
    [
        RANDOM.integers(2, size=(300, 5)),
        np.hstack([np.eye(4)[RANDOM.integers(4, size=300)] for _ in range(3)]),
        RANDOM.integers(2, size=(300, 1)) ^ (RANDOM.random((300, 20)) < 0.1),
        load_iris().data,
    ],
    ids=["binary", "one-hot", "correlated", "iris"],
)
def test_repeats_that_chance_explains_are_left_alone(sweep, rows):
    assert len(np.unique(rows, axis=0)) < len(rows)
    plan = make_plan(sweep({"X": rows.astype(float), "y": np.arange(len(rows)) % 2}))
    assert plan.conditions[0].data.copies is None and not duplicate_findings(plan)


def test_rounded_measurements_given_twice_are_copies(sweep):
    rows, labels = load_iris(return_X_y=True)
    assert duplicate_findings(make_plan(sweep({"X": np.tile(rows, (2, 1)), "y": np.tile(labels, 2)})))


def test_noise_does_not_hide_copies(sweep):
    assert duplicate_findings(make_plan(sweep({"X": np.tile(X, (2, 1)), "y": np.tile(Y, 2)}, noise=0.01)))


def test_a_test_set_with_copies_is_used_as_given(sweep):
    plan = make_plan(sweep({"X_train": X[:45], "y_train": Y[:45], "X_test": X[40:], "y_test": Y[40:]}))
    assert plan.conditions[0].outers[0].tests[0].held_out.tolist() == list(range(45, 65))
    [finding] = duplicate_findings(plan)
    assert (finding.action, finding.examples) == (Action.KEPT, ("0", "1", "2", "3", "4"))


@pytest.mark.parametrize(
    ("protocol", "trained_on"),
    [({}, 40), ({"kind": "nested"}, 40), ({"final": "all"}, 60), ({"kind": "nested", "final": "all"}, 60)],
)
def test_the_saved_model_is_not_trained_on_the_users_test_set_unless_asked(sweep, protocol, trained_on):
    content = sweep({"X_train": X[:40], "y_train": Y[:40], "X_test": X[40:], "y_test": Y[40:]}, protocol)
    plan = make_plan(content)
    again = make_plan(content | {"protocol": plan.protocol.identity()})
    for each in plan, again:
        assert each.conditions[0].outers[-1].final.train.tolist() == list(range(trained_on))


@pytest.mark.parametrize("folds", [np.arange(60) % 3, np.where(np.arange(60) < 41, "train", "test")])
def test_given_folds_that_divide_a_group_are_refused(sweep, folds):
    arrays = {"X": X, "y": Y, "groups": np.arange(60) // 2, "folds": folds}
    with pytest.raises(InputError, match=r"group, .* is on both sides.*group: false"):
        make_plan(sweep(arrays))
    assert make_plan(sweep(arrays, group=False)).conditions[0].data.groups is None


@pytest.mark.parametrize("kind", ["nested", "holdout"])
@pytest.mark.parametrize("labels", [np.r_[Y[:57], 2, 3, 3], np.arange(60) // 58, np.arange(60) // 59])
def test_classes_of_one_and_two_examples_do_not_stop_a_run(sweep, tmp_path, kind, labels):
    content = sweep({"X": X, "y": labels}, {"kind": kind, "folds": 3}) | {"metrics": ["log_loss"]}
    results = search(content, tmp_path).results
    assert not results["failures"] and results["fits"]["failed"] == 0
    assert results["conditions"]["default"]["classes"] == np.unique(labels).tolist()


def test_recorded_splits_are_restored(sweep):
    [condition] = make_plan(sweep({"X": X, "y": Y}, {"repeats": 2})).conditions
    restored = protocols.restore(condition.data, condition.protocol, protocols.describe(condition.outers))
    digests = [[split.digest for o in outers for split in o.inner + o.tests] for outers in (restored, condition.outers)]
    assert digests[0] == digests[1]
