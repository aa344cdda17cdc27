"""Each figure that the report takes from predictions.csv, against scikit-learn's or seqeval's from the same file."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from seqeval.metrics import classification_report
from seqeval.scheme import IOB2
from sklearn import metrics
from sklearn.calibration import calibration_curve

from lspray.errors import InputError
from lspray.report import curves, write_report
from lspray.report.cells import read_csv
from lspray.report.held_out import read_held_out
from tests.report.made_up import HOSTILE, add_predictions, write_sweep
from tests.report.test_page import page

TAGS = ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]
RATIOS = ["precision", "recall", "f1", "support"]


def sweep(folder, *arguments, **options):
    """The rows of predictions.csv as text, and the report's reading of those of the best method, "b"."""
    results = write_sweep(folder, methods=["a", "b"], trials=1)
    for result in results["results"]:
        result["space"] = {}  # spares the charts of the search
    add_predictions(folder, results, *arguments, **options)
    rows = pd.DataFrame(read_csv(folder / "predictions.csv"))
    return rows, read_held_out(folder / "predictions.csv", results)["default"]["b"]


def table(folder, name, **where):
    rows = pd.DataFrame(read_csv(folder / "tables" / f"{name}.csv"))
    return rows[(rows[list(where)] == pd.Series(where)).all(axis=1)]


@pytest.mark.parametrize(("classes", "n"), [(["no", "yes"], 60), (["007", "NA", "=sum"], 300)])
def test_curves(tmp_path, classes, n):
    rows, held = sweep(tmp_path, classes, n=n)
    rows = rows[rows.method == "b"]
    p, true = rows[[f"p_{c}" for c in classes]].to_numpy(float), rows.label.to_numpy()[:, None] == np.array(classes)
    pooled = (true[:, 1], p[:, 1]) if len(classes) == 2 else (true.ravel(), p.ravel())
    found = curves.curves(held)
    alarms, hits, thresholds = metrics.roc_curve(*pooled, drop_intermediate=False)
    drawn = np.isin(thresholds, found.thresholds)
    assert np.allclose([alarms[drawn], hits[drawn]], [found.false_positive_rate, found.recall])
    area = np.trapezoid(np.r_[0, found.recall], np.r_[0, found.false_positive_rate])
    assert area == pytest.approx(metrics.roc_auc_score(*pooled), abs=1e-12 if n == 60 else 1e-3)
    precision, _, thresholds = metrics.precision_recall_curve(*pooled)
    assert np.allclose(precision[:-1][np.isin(thresholds, found.thresholds)][::-1], found.precision)
    claims = pooled if len(classes) == 2 else (rows.label == rows.predicted, p.max(axis=1))
    bins = curves.calibration(held)
    assert np.allclose(calibration_curve(*claims, n_bins=10), [bins.observed, bins.stated])
    for c in curves.probability_charts({"b": held}, {"b": "c3"}):
        assert any("--c3" in path.get("style") for path in ElementTree.fromstring(c.svg).iter("path"))


def test_classes_confusions_and_missed_examples(tmp_path):
    classes = HOSTILE[:4]
    rows, _ = sweep(tmp_path, classes)
    shown, own = page(tmp_path), rows[rows.method == "b"]
    expected = np.transpose(metrics.precision_recall_fscore_support(own.label, own.predicted, labels=classes))
    assert np.allclose(table(tmp_path, "classes", method="b")[RATIOS].to_numpy(float), expected)
    assert {f"{100 * x:.2f}" for x in expected[:, :3].ravel()} <= set(shown.texts)
    counts = table(tmp_path, "confusion", method="b").pivot(index="label", columns="predicted", values="count")
    matrix = metrics.confusion_matrix(own.label, own.predicted, labels=classes)
    assert np.array_equal(counts.loc[classes, classes].fillna("0").to_numpy(int), matrix)
    assert "|".join([classes[0], *map(str, matrix[0])]) in "|".join(shown.texts)

    always = rows.groupby("example").filter(lambda group: (group.label != group.predicted).all())
    belief = always.apply(lambda row: float(row[f"p_{row.label}"]), axis=1).groupby(always.example).mean().sort_values()
    missed = table(tmp_path, "missed", condition="default")
    assert list(missed.example) == list(belief.index) and np.allclose(missed.p_label.astype(float), belief)
    for example, predicted in zip(missed.example, missed.predicted, strict=True):
        votes = always[always.example == example].predicted.value_counts()
        assert votes[predicted] == votes.max()
    assert {belief.index[0], "ROC", "Calibration"} <= set(shown.texts) and "script" not in shown.tags


def test_entities(tmp_path):
    rows, _ = sweep(tmp_path, TAGS, "tagged", length=4)
    write_report(tmp_path, figures=False)
    sentences = rows[rows.method == "b"].groupby(["repeat", "example"])
    tags = [list(sentences[column].agg(list)) for column in ("label", "predicted")]
    for level, options in ("entity", {}), ("entity_strict", {"mode": "strict", "scheme": IOB2}):
        report = classification_report(*tags, output_dict=True, **options)
        expected = [list(report[name].values()) for name in ("LOC", "PER", "micro avg")]
        assert np.allclose(table(tmp_path, "classes", method="b", level=level)[RATIOS].to_numpy(float), expected)


def test_several_labels(tmp_path):
    rows, _ = sweep(tmp_path, [0, 1], "multilabel", length=3)
    write_report(tmp_path, figures=False)
    own = rows[rows.method == "b"]
    sides = (own[column].to_numpy(int).reshape(-1, 3) for column in ("label", "predicted"))
    expected = np.transpose(metrics.precision_recall_fscore_support(*sides))
    assert np.allclose(table(tmp_path, "classes", method="b")[RATIOS].to_numpy(float), expected)


def test_regression(tmp_path):
    rows, _ = sweep(tmp_path, [])
    shown = page(tmp_path)
    closest = (rows.label.astype(float) - rows.predicted.astype(float)).abs().groupby(rows.example).min()
    assert list(table(tmp_path, "missed", condition="default").example) == list(closest.nlargest(15).index)
    assert "b: predicted against true" in shown.texts and "ROC" not in shown.texts


def test_a_method_without_probabilities_and_a_damaged_file(tmp_path):
    rows, _ = sweep(tmp_path)
    rows.loc[rows.method == "b", ["p_no", "p_yes"]] = ""
    rows.to_csv(tmp_path / "predictions.csv", index=False)
    tips = [text for text in page(tmp_path).texts if ": predicted" in text]
    assert tips and all(tip.startswith("a:") for tip in tips)
    for damaged in rows[:-7], rows[rows.method == "a"], rows.drop(columns="label"), rows.replace("yes", "ja"):
        damaged.to_csv(tmp_path / "predictions.csv", index=False)
        with pytest.raises(InputError, match=r"predictions\.csv is not as lspray wrote it"):
            write_report(tmp_path, figures=False)
