import shutil

import pytest
from playwright.sync_api import sync_playwright

from lspray.report import write_report
from tests.report.made_up import HOSTILE, add_predictions, write_sweep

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
