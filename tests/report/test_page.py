import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from lspray.errors import InputError
from lspray.report import shown, write_report
from lspray.report.cells import read_csv, write_csv
from lspray.report.folder import mismatch
from lspray.report.markup import latex_text
from lspray.report.sections.search import best_so_far
from lspray.report.trials import TrialRow, read_trials
from lspray.report.wording import LossFormat, printable
from lspray.stats import compare_across
from tests.report.made_up import HEADER, HOSTILE, write_sweep

FAILURE = {"condition": "default", "method": "broken", "error": "ValueError: <no>"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.texts.append(text)


def page(folder):
    return Page(write_report(folder, figures=False).read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", ["nested", "holdout"])
def test_the_page_has_every_part_and_needs_no_other_file(tmp_path, kind):
    results = write_sweep(tmp_path, kind=kind)
    shown, uf = page(tmp_path), results["results"][-1]
    titles = {"Test loss by fold", "lssvm: C", "Tuning score over the (a, b) plane", "Search progress"}
    assert titles | {"Passes per fit", "Chosen settings", "Gap to uf"} <= set(shown.texts)
    assert set(results["verdicts"][0]["sentences"]) <= set(shown.texts)
    assert f"{100 * uf['mean']:.2f} ± {100 * uf['sem']:.2f}" in shown.texts
    assert "TimeoutError: the fit passed <60 s>" in shown.texts
    assert [value for name, value in shown.attributes if name in ("src", "href")] == ["data:,"]
    assert all(0 < float(value) < 330 for name, value in shown.attributes if name in ("cx", "cy"))


def test_tables_hold_the_results(tmp_path):
    results = write_sweep(tmp_path, conditions=["clean", "noisy"])
    write_report(tmp_path, figures=False)
    losses, tests, settings = (list(read_csv(tmp_path / f"tables/{n}.csv")) for n in ("losses", "p_values", "settings"))
    assert [float(row["mean"]) for row in losses] == [result["mean"] for result in results["results"]]
    assert tests == [{key: str(value) for key, value in row.items()} for row in results["tests"]]
    last = results["results"][-1]
    assert [float(row["C"]) for row in settings[-6:]] == [p["C"] for p in [*last["params"], last["final_params"]]]

    matrix = (tmp_path / "tables/p_values.md").read_text(encoding="utf-8")
    test = next(t for t in results["tests"] if (t["test"], t["a"], t["b"]) == ("corrected", "lssvm", "m3e"))
    assert matrix.startswith("Nadeau-Bengio corrected t-test")
    assert re.search(r"\| lssvm \|  \| (\S+)", matrix)[1] == f"{test['p']:.4f}"
    latex = (tmp_path / "tables/losses.tex").read_text(encoding="utf-8")
    assert rf"\textbf{{{100 * last['mean']:.2f} $\pm$ {100 * last['sem']:.2f}}}" in latex
    assert latex.count(r"& \dag") == sum(len(verdict["beats"]) for verdict in results["verdicts"]) > 0


def test_many_conditions_become_rows(tmp_path):
    results = write_sweep(tmp_path, methods=["x", "y"], conditions="abcdef", trials=1)
    write_report(tmp_path, figures=False)
    lines = (tmp_path / "tables/losses.md").read_text(encoding="utf-8").splitlines()
    assert lines[2] == "| condition | x | y |"
    assert re.findall(r"([\d.]+) ±", lines[-1]) == [f"{100 * result['mean']:.2f}" for result in results["results"][-2:]]


def test_names_stay_text(tmp_path):
    write_sweep(tmp_path, methods=HOSTILE, conditions=HOSTILE[:2], name=HOSTILE[0], kind="holdout")
    shown = page(tmp_path)
    assert "script" not in shown.tags
    assert {printable(name) for name in HOSTILE} <= set(shown.texts)
    source = (tmp_path / "tables/losses.md").read_text(encoding="utf-8")
    rendered = Page(MarkdownIt().enable("table").render(source))
    assert rendered.tags == {"p", "table", "thead", "tbody", "tr", "th", "td", "strong"}
    assert {printable(name).strip() for name in HOSTILE} <= set(rendered.texts)
    assert ",'=cmd" in (tmp_path / "tables/losses.csv").read_text(encoding="utf-8")
    assert latex_text("[1] %_&$\\x{}--σ") == r"{[}1{]} \%\_\&\$\textbackslash{}x\{\}-{}-$\sigma$"


@pytest.mark.parametrize(
    ("metric", "label", "text"),
    [
        ("error", "error, %", "12.50 ± 1.00"),
        ("entity_f1", "1 - entity F1, %", "12.50 ± 1.00"),
        ("cost", "mean cost", "0.1250 ± 0.0100"),
    ],
)
def test_metrics(metric, label, text):
    assert (LossFormat.named(metric).label, LossFormat.named(metric).with_sem({"mean": 0.125, "sem": 0.01})) == (
        label,
        text,
    )


def test_the_marked_winners_are_those_of_the_results(tmp_path):
    results = write_sweep(tmp_path)
    chosen = [t for t in read_trials(tmp_path / "fits.csv", results)["default"] if t.chosen]
    assert len(chosen) == 5 * 6
    expected = [loss for result in results["results"] for loss in result["validation_losses"]]
    assert [t.loss for t in chosen if t.outer >= 0] == pytest.approx(expected)


def test_progress_counts_only_complete_trials():
    searches = {0: [("failed", 0.0), ("complete", 0.4), ("pruned", 0.0), ("complete", 0.2)], 1: [("complete", 0.6)]}
    trials = [
        TrialRow("m", outer, n, state, {}, losses=[loss])
        for outer, search in searches.items()
        for n, (state, loss) in enumerate(search)
    ]
    assert best_so_far(trials) == [(2, 0.5), (3, 0.5), (4, 0.4)]


def test_one_method_one_trial_and_a_failure(tmp_path):
    write_sweep(tmp_path, methods=["alone"], trials=1, failures=[FAILURE])
    assert "broken has no usable trial: ValueError: <no>" in page(tmp_path).texts
    assert "| broken | failed |" in (tmp_path / "tables/losses.md").read_text(encoding="utf-8")


def test_no_usable_trial_at_all(tmp_path):
    write_sweep(tmp_path, results=[], tests=[], verdicts=[], failures=[FAILURE])
    write_csv(tmp_path / "fits.csv", HEADER, [])
    assert "No method has a result" in "".join(page(tmp_path).texts)


@pytest.mark.parametrize(
    ("keyed", "change", "named"),
    [
        ("old", {}, "settings"),
        ("old", {"seed": 1}, "seed"),
        ("new", {"seed": 1}, None),
        (None, {}, None),
        (None, {"metric": "cost", "methods": {"lssvm": {"C": [1, 10]}}}, "metric and search space"),
        (None, {"methods": {"lssvm": None, "uf": {}}}, "methods"),
    ],
)
def test_the_record_of_another_run_is_noticed(tmp_path, keyed, change, named):
    results = write_sweep(tmp_path, methods=["lssvm"], trials=1, **({"key": keyed} if keyed else {}))
    sweep = {"seed": 0, "metric": "error", "methods": {"lssvm": {"C": [1, 10, 100, 1000]}}} | change
    record = {"key": "new", "sweep": sweep, "protocol": results["protocol"], "data": results["data"]}
    (tmp_path / "record.json").write_text(json.dumps(record))
    notice = mismatch(tmp_path, results)
    assert f"changed the {named}." in notice if named else notice is None
    if named == "seed":
        assert f" {notice}" in page(tmp_path).texts


def test_conditions_with_their_own_metrics_ranks_and_members(tmp_path):
    results = write_sweep(tmp_path, methods=["a", "b"], conditions=["x y", "z"], trials=1)
    own = {"protocol": results["protocol"], "classes": [], "task": "regression", "structure": "bags"}
    results["conditions"] = {"x y": own | {"metric": "auc"}, "z": own | {"metric": "rmse"}}
    results["across"] = compare_across({"x y": {"a": 2, "b": 1}, "z": {"a": 2, "b": 1}})
    for test in results["tests"]:
        test["metric"] = results["conditions"][test["condition"]]["metric"]
    for result in results["results"]:
        metrics = {"auc": {"mean": 0.9, "low": 0.85, "high": 0.95}, "rmse": {"mean": 12.5, "low": 10, "high": 15}}
        result |= {"space": {}, "metrics": metrics, "members": [{"method": "uf", "params": {"C": 7}, "weight": 1}]}
    (tmp_path / "results.json").write_text(json.dumps(results))
    shown = page(tmp_path)
    expected = {"x y (1 - AUC, %)", "z (RMSE)", "90.00 [85.0, 95.0]", "12.50 [10.0, 15.0]", "a mix of uf", "C=7"}
    assert expected | {"Critical-difference diagram", "b  1.00"} <= set(shown.texts)
    assert (tmp_path / "tables/ranks.svg").exists() and len(list(read_csv(tmp_path / "tables/metrics.csv"))) == 8
    write_sweep(tmp_path, methods=["a"], trials=1)
    write_report(tmp_path, figures=False)
    assert {path.stem for path in (tmp_path / "tables").iterdir()} == {"losses", "p_values", "settings"}


def test_a_notebook_shows_results_as_a_table(tmp_path):
    results = write_sweep(tmp_path, methods=HOSTILE, trials=1)
    table = Page(shown(results)._repr_html_())
    assert shown(results) == results == json.loads(json.dumps(shown(results)))
    assert "table" in table.tags and "script" not in table.tags and HOSTILE[0] in table.texts


def test_unreadable_files_are_named(tmp_path):
    with pytest.raises(InputError, match=r"results\.json does not exist"):
        write_report(tmp_path)
    write_sweep(tmp_path, methods=["m"], format=2)
    with pytest.raises(InputError, match="has format 2"):
        write_report(tmp_path)
    write_sweep(tmp_path, methods=["m"])
    (tmp_path / "fits.csv").write_text("condition;method\na;b\n")
    with pytest.raises(InputError, match=r"fits\.csv is not as lspray wrote it"):
        write_report(tmp_path)
