"""Splits and search spaces, as planned before any fit."""

import numpy as np
import pytest

from lspray import InputError
from lspray.data import splits
from lspray.data.dataset import Dataset
from lspray.sweep.plan import make_plan
from tests.sweep.small import sweep_of


def arm_of(bags, method, **changes):
    return make_plan(sweep_of(bags, methods=method, **changes)).arms[0]


@pytest.mark.parametrize("fraction", [0.15, 0.3, 0.35])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_test_set_has_every_classs_share(fraction, grouped):
    labels = np.repeat([0, 1], [190, 10])
    groups = np.arange(200) // 2 if grouped else None
    data = Dataset("bags", np.zeros((200, 1), np.float32), np.arange(201), labels, (0, 1), groups=groups)
    for seed in range(8 if grouped else 60):
        counts = np.bincount(labels[splits.hold_out(data, fraction, seed).held_out], minlength=2)
        assert 0 < counts[1] < 10 and abs(counts[0] / 190 - fraction) < 0.06
        assert grouped or abs(counts[1] - 10 * fraction) < 1


@pytest.mark.parametrize("folds", [None, 2, 4])
def test_holdout_heeds_folds_beside_a_fold_column(bags, folds):
    data = bags | {"fold": "fold", "ignore": ["person"]}
    plan = make_plan(sweep_of(data, protocol={"kind": "holdout", "folds": folds}))
    assert len(plan.conditions[0].outers[0].inner) == plan.protocol.folds == (folds or 2)


def test_a_shared_gamma_without_a_map_is_warned_of(bags):
    for method, warned in ({}, True), ({"feature_map": "nystroem"}, False):
        notes = make_plan(sweep_of(bags, model={"gamma": 1}, methods={"uf": method})).notes
        assert any("gamma has no effect without feature_map" in note for note in notes) == warned


def test_softmax_margin_is_not_mssvm(bags):
    assert [arm_of(bags, {name: {}}).recipe({}).arguments["epsilon_y"] for name in ("softmax_margin", "mssvm")] == [
        1,
        0.01,
    ]


def test_a_default_space_fills_in_what_is_not_given(bags):
    assert not arm_of(bags, {"uf": {}}).method.space
    method = arm_of(bags, {"uf": {"beta": 1}}, model={"alpha": 2}, search={"space": "default"}).method
    assert list(method.space) == ["beta", "C", "epsilon_h"] and method.space["beta"].values == (1,)
    assert arm_of(bags, {"ssvm": {}}, search={"space": "default", "sampler": "grid"}).method.trials == 5


@pytest.mark.parametrize("written", [{"window": {"length": [1, 2]}}, {"window.length": [1, 2]}, {}])
def test_a_windows_length_is_searched(bags, written):
    arm = arm_of(bags if written else bags | {"window": {"length": [1, 2]}}, {"lssvm": written})
    assert arm.method.trials == 2 and arm.recipe({"window.length": 2}).view.window == (2, 1, None)


def test_inference_iter_takes_a_range(tmp_path):
    (tmp_path / "t.conll").write_text("".join(f"a{i} O\nb B-x\n\n" for i in range(12)))
    method = {"ssvm": {"kind": "graph", "inference_iter": {"low": 2, "high": 9}}}
    assert arm_of({"path": str(tmp_path / "t.conll")}, method).method.space["inference_iter"].extremes == (2, 9)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"uf": {"feature_map": ["nystroem", "none"], "gamma": [1, 0]}}, "gamma must be above 0"),
        ({"uf": {"C": [1, 2], "start": [{"C": 3}]}}, "C is outside what the method searches"),
        ({"forest": {"n_estimator": 5}}, "did you mean 'n_estimators'"),
        ({"forest": {"n_estimators": [10, -1]}}, "forest.n_estimators: .*must be an int"),
        ({"forest": {"summary": ["mean", "maximum"]}}, "did you mean 'max'"),
        ({"svm": {"summary": False}}, "bags need a summary"),
        ({"k": {"estimator": "sklearn.nothing.Here"}}, "k.estimator: cannot import"),
        ({"k": {"estimator": "pathlib.Path"}}, "not a class with fit and predict"),
        ({"uf": {}, "ensemble": {"of": ["fu"]}}, "'fu' is not another method"),
        ({"ensemble": {}}, "there are none"),
    ],
)
def test_faults_are_found_before_any_fit(bags, method, message):
    with pytest.raises(InputError, match=message):
        arm_of(bags, method)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (r'data: {path: "C:\Users\me\a.csv"}', "line 1.*single quotes"),
        (r'data: {path: "C:\new\table.csv"}', "line 1.*single quotes"),
        ("name: a\ndata:\xa0{builtin: digits}", "line 2.*no-break space"),
        ("data:\n\xa0\xa0builtin: digits", "line 2.*no-break space"),
        ("methods: {uf: {C: [1,\xa02]}}", "line 1.*no-break space"),
    ],
)
def test_yaml_traps_are_named(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        make_plan(tmp_path / "s.yaml")
