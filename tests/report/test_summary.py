import io
import re
import subprocess
import sys

import pytest
from rich.cells import cell_len
from rich.console import Console

from lspray.report import markdown_summary, print_summary
from lspray.report.advice import edges, warnings
from lspray.report.summary import leaderboard_table, print_table
from lspray.stats.effects import tied_values
from tests.report.made_up import HOSTILE, write_sweep

GRID, RANGE = {"values": [1, 10, 100]}, {"low": 1, "high": 1000, "log": True}


def printed(results, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    print_summary(results, Console(file=file, width=80, color_system=None, **options))
    file.seek(0)
    return file.read()


def test_the_terminal_ends_with_one_table_and_the_verdict(tmp_path):
    results = write_sweep(tmp_path, findings=[{"message": "Column 'id' is left out."}])
    notices, table, end = printed(results).split("\n\n")
    assert "In the data: Column 'id' is left out." in notices and "30 trials failed" in notices
    assert [line.split()[0] for line in table.splitlines()[3:]] == ["uf", "epsilon", "mssvm", "m3e", "lssvm"]
    answer, *details = results["verdicts"][0]["sentences"]
    *verdict, last = end.splitlines()
    assert details and verdict == [f"Verdict: {answer}", *(f"- {detail}" for detail in details)]
    assert last.startswith("The final model of uf: C=")


def test_chance_is_given_only_for_a_metric_that_is_shown(tmp_path):
    results = write_sweep(tmp_path)
    for result in results["results"]:
        result["metrics"] = {name: {"mean": 0.9, "low": 0.8, "high": 1} for name in ("error", "pointing")}
        result["chance"] = {"pointing": 0.1}
    narrow, wide = (leaderboard_table(results, results["verdicts"][0], width) for width in (50, 120))
    assert "pointing, %" in wide.header and "By chance, pointing is 10.0%." in wide.caption
    assert "pointing" not in " ".join([narrow.caption, *narrow.header])


def test_further_metrics_never_push_the_verdict_off_the_line(tmp_path):
    results = write_sweep(tmp_path)
    for result in results["results"]:
        result["metrics"] |= {name: {"mean": 0.9, "low": 0.8, "high": 1} for name in ("sensitivity", "specificity")}
    for width in range(70, 110):
        file = io.StringIO()
        print_table(leaderboard_table(results, results["verdicts"][0], width), Console(file=file, width=width))
        lines = file.getvalue().splitlines()[1:]  # after the caption, which is not wrapped in a file
        assert lines[0].endswith("verdict") and lines[2].endswith("lowest loss")
        assert max(map(cell_len, lines)) <= width
    assert "specificity" in lines[0]


def test_the_description_gives_losses_settings_tests_and_counts(tmp_path):
    results = write_sweep(tmp_path, unconverged=3)
    text, lssvm = markdown_summary(results), results["results"][0]
    assert "\n- ".join(results["verdicts"][0]["sentences"]) in text
    assert f"{100 * lssvm['mean']:.2f} ± {100 * lssvm['sem']:.2f}" in text
    assert f"C={lssvm['final_params']['C']} " in text
    p = {t["test"]: t for t in results["tests"] if (t["a"], t["b"]) == ("uf", "epsilon")}
    gap = "{:.2f} [{:.1f}, {:.1f}]".format(*(-100 * p["corrected"][key] for key in ("difference", "high", "low")))
    figures = [f"{x:.4f}" for x in (p["corrected"]["p"], p["corrected"]["p_holm"], p["welch"]["p"])]
    standing = "worse" if "epsilon" in results["verdicts"][0]["beats"] else "undecided"
    assert ["epsilon", standing, *gap.split(), *figures] in [
        re.sub(r"\| &emsp;|[|\\]", "", line).split() for line in text.splitlines()
    ]
    for phrase in ("only for comparison with papers", "3 unconverged", "30 pruned", "30 trials failed"):
        assert phrase in text


def test_names_are_not_markup_and_lines_fit_the_terminal(tmp_path):
    results = write_sweep(tmp_path, methods=HOSTILE, conditions=["[red]"])
    text = printed(results, force_terminal=True)
    assert "[bold]*a*`b`[/x]" in text and "Condition: [red]" in text and "\x1b" not in text
    assert max(map(cell_len, text.splitlines())) <= 80
    assert "+/-" in printed(results, encoding="ascii")


def test_the_description_fits_in_an_mlflow_tag(tmp_path):
    text = markdown_summary(write_sweep(tmp_path, conditions=[f"noise {i}" for i in range(12)], trials=1))
    assert len(text) <= 8000
    assert text.count("**Verdict") == 12 and text.endswith("The rest is in report.html.\n")


@pytest.mark.parametrize(
    ("space", "splits", "final", "expected"),
    [
        (GRID, [100], 100, ["try C above 100"]),
        (GRID, [1, 1, 10], 10, ["try C below 1 (that end was chosen for 2 of 3 splits)"]),
        (GRID, [1, 10, 10], 100, ["try C above 100 (that end was chosen for the final model)"]),
        (GRID, [1, 1, 1, 100], 100, ["try C below 1 (that end was chosen for 3 of 4 splits)"]),
        (GRID, [1, 1, 100], 100, ["try C above 100 (that end was chosen for 1 of 3 splits and the final model)"]),
        (RANGE, [800], 800, ["try C above 1000"]),
        (RANGE, [2], 2, []),
        ({**RANGE, "log": False}, [2], 2, ["try C below 1"]),
        ({"values": [0, 2, "inf"]}, [0, "inf"], 2, []),
        ({"values": [5]}, [5], 5, []),
        ({"values": [1, 10]}, [10], 10, []),
        ({"values": [True, False, None, "balanced"]}, [True], None, []),
    ],
)
def test_edges(space, splits, final, expected):
    result = {"space": {"C": space}, "params": [{"C": C} for C in splits], "final_params": {"C": final}}
    trend = "below" if expected and "below" in expected[0] else "above"
    assert list(edges(result | {"ties": [], "trends": {"C": trend}})) == expected
    assert list(edges(result | {"ties": [], "trends": {}})) == []


def test_a_tie_with_a_value_inside_the_range_is_no_reason_to_widen_it():
    def advice(*losses):
        ties = tied_values(({"C": C, "alpha": 2}, loss) for C, loss in zip(GRID["values"], losses, strict=True))
        result = {"space": {"C": GRID}, "params": [{"C": 1}], "final_params": {"C": 1}, "trends": {"C": "below"}}
        return list(edges(result | {"ties": [ties] * 2}))

    assert advice(0.3, 0.1 + 0.2, 0.4) == advice(0, 0, 0) == []
    assert advice(0.3, 0.4, 0.4) == ["try C below 1"]


def test_a_failure_and_a_guarded_name_are_each_told_once(tmp_path):
    failure = {"condition": "default", "method": "=m", "error": "no usable trial: it broke"}
    found = warnings(write_sweep(tmp_path, methods=["-ve"], trials=1, failures=[failure]))
    assert found[0] == "=m has no usable trial: it broke"
    assert "as a formula: '=m'." in found[-1]


def test_importing_the_report_is_light():
    code = "import sys, lspray.report; print(*{'jinja2', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []
