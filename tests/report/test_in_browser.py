import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from lspray.report import write_report
from lspray.report.evidence.cards import Cards
from lspray.report.evidence.page import write_page
from tests.report.made_up import HOSTILE, add_predictions, write_sweep
from tests.report.test_evidence_page import explained

SIZES = """() => [...document.querySelectorAll(".chart text")].filter(text => text.textContent.trim())
    .map(text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a).filter(size => size)"""
SCROLLING = """() => [...document.querySelectorAll(".scroll")].filter(box => box.scrollWidth > box.clientWidth + 1)
    .map(box => box.parentElement.className)"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_labels_can_be_read_and_the_page_fits_at_any_width(tmp_path):
    results = write_sweep(tmp_path, methods=["uf", HOSTILE[-1]], trials=2, kind="holdout")
    add_predictions(tmp_path, results, [f"class {i}" for i in range(14)])
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(write_report(tmp_path, figures=False).as_uri())
        for width in 360, 430, 768, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            sizes = page.evaluate(SIZES)
            assert 11 <= min(sizes) <= max(sizes) <= 16, width
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert width > 600 or page.evaluate(SCROLLING) == ["table confusion"], width


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_any_example_can_be_found_by_name_class_and_outcome(tmp_path):
    names = [f"TCGA-a-very-long-name-of-a-slide-{i:03}-with-the-same-long-ending-for-all" for i in range(119)]
    part = explained(np.eye(120)[:, :5], np.linspace(0.01, 0.99, 120), names=(*names, HOSTILE[0]))
    cards = Cards([part], ["no"] * 50 + ["yes"] * 70, None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 360, "height": 800})
        page.goto(write_page(tmp_path, "slides", [], cards, cards.groups(2)).as_uri())
        titles = page.locator("article:visible h4")
        assert titles.count() == 4
        for typed, name in ("SLIDE-077", names[77]), ("<script>", HOSTILE[0]):
            page.get_by_role("searchbox").fill(typed)
            assert titles.all_inner_texts() == [name]
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.get_by_role("searchbox").fill("")
        page.get_by_label("Class").select_option("yes")
        page.get_by_role("button", name="Show more").click()
        assert titles.count() == 70
        page.get_by_label("Examples to show").select_option("mistake")
        assert sorted(titles.all_inner_texts()) == names[50:60]
