"""Steps learn from a fit's training rows, and from no others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lspray import InputError, load_model
from lspray.data.dataset import Dataset
from lspray.data.splits import Split
from lspray.pipeline import payload
from lspray.pipeline.examples import Examples, View
from lspray.pipeline.fit import Fit, predictions
from lspray.pipeline.fitter import Fitter
from lspray.pipeline.kinds import represent, resolve
from lspray.pipeline.steps import Steps
from lspray.pipeline.steps.arrange import Arrange, Layout
from lspray.pipeline.steps.base import Preprocessing
from tests.sweep.small import search, sweep_of

GAP = np.nan
CATEGORIES = (None, None, ("blue", "green", "red"))
UNSCALED = Preprocessing(standardize=False)


def examples_of(rows, offsets=None):
    offsets = np.arange(len(rows) + 1) if offsets is None else np.array(offsets)
    return Examples.as_read(Dataset("bags", np.array(rows, np.float32), offsets, None, (), categories=CATEGORIES))


def test_fills_marks_and_categories_are_those_of_the_training_rows():
    arrange = Arrange(View("latent", "bags"), Layout.CANDIDATES)
    steps, train = Steps.fit(UNSCALED, arrange, examples_of([[9, 1, 0], [GAP, 2, 2], [1, 6, GAP], [2, 7, 0]]))
    # The two numbers; the first one's mark; then a gap, blue and red.
    assert train.rows.tolist() == [[9, 1, 0, 0, 1, 0], [2, 2, 1, 0, 0, 1], [1, 6, 0, 1, 0, 0], [2, 7, 0, 0, 1, 0]]
    later = Steps.from_arrays(arrange, steps.to_arrays()).transform(examples_of([[GAP, GAP, 1], [5, 5, -1]]))
    assert later.rows.tolist() == [[2, 4, 1, 0, 0, 0], [5, 5, 0, 0, 0, 0]]


def test_a_summary_is_of_the_filled_and_coded_rows():
    arrange = Arrange(View("logistic", "bags", summary=("mean",)), Layout.TABLE)
    _, train = Steps.fit(UNSCALED, arrange, examples_of([[4, GAP, 0], [GAP, GAP, 2], [2, GAP, 2]], [0, 2, 3]))
    assert train.X.tolist() == [[3.5, 0, 0.5, 1, 0.5, 0.5], [2, 0, 0, 1, 0, 1]]


def series_with_gaps():
    rng = np.random.default_rng(0)
    labels = np.arange(20) % 2
    rows = np.c_[rng.normal(size=(200, 2)), rng.integers(2, size=200)].astype(np.float32)
    rows[:, 0] += 3 * labels.repeat(10)
    rows[rng.random(200) < 0.2, 0] = GAP
    return Dataset("sequences", rows, np.arange(21) * 10, labels, ("no", "yes"), categories=CATEGORIES)


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "latent", "C": 100, "window": {"length": 4, "stride": 2, "pool": 2}, "standardize": "rank"},
        {"kind": "latent", "C": 100, "solver": "streamed"},
        {"kind": "logistic", "feature_map": "nystroem", "components": 20},
        {"kind": "ridge", "convolutions": 1000},
    ],
    ids=lambda keys: list(keys)[-1],
)
def test_rows_that_a_fit_does_not_train_on_change_nothing_in_its_model(keys):
    data = series_with_gaps()
    changed = replace(data, rows=data.rows.copy())
    changed.rows[140:] = [1000, GAP, 2]

    def outcome(data, held_out):
        fit = Fit(data.digest, Split(np.arange(14), np.array(held_out, np.int64)), resolve(keys, data, 0))
        return Fitter()(fit, represent(data, fit.recipe.view))

    model = outcome(data, [])
    assert model.error is None and model.payload == outcome(changed, []).payload
    assert np.mean(predictions(outcome(data, range(14, 20))).values == data.labels[14:]) > 0.8
    assert np.isnan(data.rows).any()


def test_a_fit_that_sees_one_class_answers_with_it():
    data = series_with_gaps()
    fit = Fit(data.digest, Split(np.array([1, 3]), np.array([0, 5])), resolve({"kind": "latent"}, data, 0))
    assert payload.decode(Fitter()(fit, represent(data, fit.recipe.view)).payload).values.tolist() == [1, 1]


def test_a_saved_model_of_bags_fills_and_codes_a_new_table_and_takes_no_bare_codes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"bag": np.arange(120) // 3, "size": rng.normal(size=120), "grade": rng.choice([10, 20], 120)})
    table["label"] = table.bag % 2
    table.loc[(table.label == 1) & (table.index % 3 == 0), "grade"] = 30
    table.to_csv(tmp_path / "bags.csv", index=False)
    data = {"path": str(tmp_path / "bags.csv"), "categorical": ["grade"], "missing": "fill"}
    finished = search(sweep_of(data, methods={"lssvm": {"C": 100}, "logistic": {"C": 1}}), tmp_path)
    new = pd.DataFrame({"bag": [0, 0, 1, 1], "size": [GAP, 0, 0, GAP], "grade": [10, 20, 30, 20]})
    for method in "lssvm", "logistic":
        model = load_model(finished.model(method))
        assert [found.label for found in model.predict(new)] == [0, 1]
        with pytest.raises(InputError, match="as a file or a DataFrame"):
            model.predict([[[0, 10], [0, 30]]])


def test_a_common_scale_keeps_the_ratio_of_the_columns_spreads():
    rows = np.array([[0, 5, 1], [2, 5, 15]], np.float32)
    examples = Examples.as_read(Dataset("bags", rows, np.arange(3), None, ()))
    _, train = Steps.fit(Preprocessing("common"), Arrange(View("latent", "bags"), Layout.CANDIDATES), examples)
    assert train.rows == pytest.approx(np.array([[-1, 0, -7], [1, 0, 7]]) / np.sqrt(50 / 3))
