"""Every link that lspray prints, opened in Chromium, for a sweep of over 100 trials. Run by .ci/cluster."""

import re
import shutil
import signal
import subprocess
from types import SimpleNamespace

import pytest

from lspray.pipeline.fitter import Fitter
from tests.cluster.containers import own_network
from tests.sweep import small
from tests.tracking import mirrored

pytestmark = pytest.mark.cluster

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """Sweep A, then B, then A again; then `lspray ui`. Each fit with C = 7 fails."""
    from playwright.sync_api import expect, sync_playwright

    folder, fit = tmp_path_factory.mktemp("browser"), Fitter._run
    methods = {"m3e": {"C": [*range(1, 18), 1000], "alpha": [2, "inf"]}, "lssvm": {"C": [1, 10]}}
    sweep = mirrored.tiny(folder, name="wide", methods=methods, search={"sampler": "grid"})

    def fit_or_fail(self, one, *rest):
        if one.recipe.arguments["C"] == 7:
            raise ArithmeticError("seven is unlucky")
        return fit(self, one, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fitter, "_run", fit_or_fail)
        for each in sweep, mirrored.tiny(folder), sweep:
            results = mirrored.run(each, folder / "store")
    assert sum(results["trials"].values()) > 100
    expect.set_options(timeout=90_000)
    command = [*small.LSPRAY, "ui", "--store", folder / "store"]
    with own_network(), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as ui, sync_playwright() as driver:
        try:
            lines = list(iter(lambda: next(ui.stdout), "Ctrl-C stops the server.\n"))
            links = dict(line.strip().rsplit(": ", 1) for line in lines[1:])
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
            page = browser.new_page(viewport={"width": 2000, "height": 1400})
            page.set_default_timeout(120_000)

            def open_link(link):
                page.goto("about:blank")
                page.goto(link)
                return page

            yield SimpleNamespace(
                folder=folder, sweep=sweep, results=results, links=links, open=open_link, expect=expect
            )
        finally:
            ui.send_signal(signal.SIGINT)


def names(page):
    """Of the runs in the table, from the top."""
    rows = page.locator(".ag-row:has(a[href*='/runs/'])")
    rows.first.wait_for(timeout=90_000)
    found = rows.evaluate_all("rows => rows.map(r => [+r.getAttribute('row-index'), r.querySelector('a').innerText])")
    return [name for _, name in sorted(found)]


def test_these_are_all_the_links(shown):
    views = {"sweep", "runs", "leaderboard", "winners", "failures", "trials of lssvm"}
    views |= {"trials of m3e, part 1 of 2", "trials of m3e, part 2 of 2", "all 108 trials of m3e"}
    assert set(shown.links) == views


def test_the_sweeps_page_is_that_of_the_last_run_with_its_verdict_and_methods(shown):
    page = shown.open(shown.links["sweep"])
    shown.expect(page.get_by_role("heading", name="wide")).to_be_visible()
    shown.expect(page.get_by_text(shown.results["verdicts"][0]["sentence"][:20]).first).to_be_visible()
    page.get_by_role("link", name=re.compile("^m3e,?$")).click()
    shown.expect(page.get_by_text(re.compile(r"load_model\(.*models:/m-"))).to_be_visible()
    shown.expect(page.get_by_role("link", name="wide m3e").first).to_be_visible()


def test_a_run_on_a_server_prints_the_link_to_its_own_page(shown, caplog):
    server = shown.links["sweep"].partition("/#")[0]
    mirrored.run(shown.sweep, shown.folder / "store", tracking_uri=server)
    assert re.findall(r"MLflow: (\S+)", caplog.text) == [shown.links["sweep"]]


def test_the_sweep_is_not_buried_under_its_trials(shown):
    assert names(shown.open(shown.links["runs"])) == ["wide"]


def test_the_leaderboard_is_in_order(shown):
    losses = {result["method"]: result["mean"] for result in shown.results["results"]}
    assert [losses[name] for name in names(shown.open(shown.links["leaderboard"]))] == sorted(losses.values())


def test_the_winners_are_one_for_each_search(shown):
    found = names(shown.open(shown.links["winners"]))
    assert len(found) == 6 and all(name.endswith("(winner)") for name in found)


def test_the_failures_are_the_failed_trials_with_their_error(shown):
    page = shown.open(shown.links["failures"])
    assert len(names(page)) == shown.results["trials"]["failed"] == 6
    shown.expect(page.get_by_text("seven is unlucky")).to_have_count(6)


@pytest.mark.parametrize(("view", "count"), [("m3e, part 1 of 2", 72), ("m3e, part 2 of 2", 36), ("lssvm", 6)])
def test_the_views_hold_every_trial_with_its_setting_and_time(shown, view, count):
    page = shown.open(shown.links[f"trials of {view}"])
    assert {name.split()[0] for name in names(page)} == {view.partition(",")[0]}
    shown.expect(page.get_by_text(f"{count} matching runs")).to_be_visible()
    shown.expect(page.get_by_role("columnheader", name="C", exact=True).first).to_be_visible()
    assert not page.get_by_text("0ms", exact=True).count()


def test_one_page_compares_all_trials(shown):
    page = shown.open(shown.links["all 108 trials of m3e"])
    shown.expect(page.get_by_text("Comparing 108 Runs").first).to_be_visible()


def test_the_plot_has_c_on_a_log_axis_and_the_trials_at_infinity(shown):
    page = shown.open(shown.links["trials of m3e, part 1 of 2"] + "&compareRunsMode=CHART")
    axes = page.locator(".parcoords .dimension")
    # Without a screen, this chart is drawn only once something asks for a frame.
    small.wait_for(lambda: page.screenshot() and axes.count(), seconds=120)
    shown.expect(axes.nth(0)).to_contain_text("setting/log10_C")
    shown.expect(axes.nth(1)).to_contain_text(re.compile(r"1\.0+setting/alpha_over"))


def test_the_report_says_where_its_evidence_is_and_has_no_dead_link(shown):
    page = shown.open(shown.links["sweep"].replace("?", "/artifacts/report.html?"))
    link = page.frame_locator("iframe").locator("a[href^=evidence]").first
    shown.expect(link).to_have_css("pointer-events", "none")
    assert "list of artifacts" in link.evaluate("link => getComputedStyle(link, '::after').content")
