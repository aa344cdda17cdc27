import math
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest

from lspray.report.chart import PAINT, chart, standalone
from lspray.report.sections import search
from lspray.report.trials import TrialRow
from lspray.report.wording import LossFormat
from lspray.support.resources import resource

TEXT = r'$\x^$ <b id="a">&amp; #010203 url(#a) 長'


def drawn(text=TEXT):
    with chart("title", text, "y") as c:
        c.ax.plot([0, 1], [0, 1], color=PAINT["c3"])
        c.dot(1, 1, "chosen c3", text)
    return c.svg


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}")]


@pytest.mark.filterwarnings("error")
def test_text_stays_text_and_colours_follow_the_theme():
    assert TEXT in texts(drawn()) and texts(drawn(), "title") == [TEXT]
    assert "stroke: var(--c3)" in drawn("x") and not re.search(r": #\w{6}", drawn("x"))


def test_a_dot_lies_where_matplotlib_draws_its_point():
    svg = ElementTree.fromstring(drawn())
    line = next(path for path in svg.iter("path") if "--c3" in path.get("style"))
    end = [float(number) for number in line.get("d").split()[-2:]]
    assert [float(svg.find("circle").get(key)) for key in ("cx", "cy")] == pytest.approx(end, abs=0.06)


def test_the_same_chart_is_the_same_bytes_whatever_the_users_settings():
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "lines.linewidth": 9}):
        styled = drawn()
        assert matplotlib.rcParams["font.size"] == 30
    assert styled == drawn()


def test_hidden_dots_do_not_grow_the_page():
    with chart("title") as c:
        for i in range(20_000):
            c.dot(i, i, "faint c0")
    assert 100 < c.svg.count("<circle") < 400


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[0, 1], [2, math.inf], [-0.5, 0], [-40, 1e-14, 0, 1e4, math.inf]])
def test_the_plane_has_a_place_for_every_pair(values):
    trials = [TrialRow("m", 0, i, "complete", {}, (a, min(a, 1)), [i / 10]) for i, a in enumerate(values)]
    svg = standalone(search.plane(trials, LossFormat.named("error"), {"m": "c0"}))
    dots = list(ElementTree.fromstring(svg).iterfind(".//{*}circle"))
    assert len(dots) == len(values)
    assert all(0 < float(dot.get("cx")) < 330 and 0 < float(dot.get("cy")) < 200 for dot in dots)
    assert {"inf", "LSSVM ", "M3E", "MSSVM"} <= set(texts(svg))


def luminance(code):
    channels = [int(code[i : i + 2], 16) / 255 for i in (0, 2, 4)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_marks_have_a_contrast_of_three_to_one_in_both_themes():
    colours = {}
    for theme in re.findall(r":root \{(.*?)\}", (resource("dashboards") / "report.css").read_text(), re.DOTALL):
        colours |= {name: luminance(code) + 0.05 for name, code in re.findall(r"--(\w+): #(\w{6})", theme)}
        ratios = [value / colours["card"] for name, value in colours.items() if re.fullmatch(r"[cs]\d", name)]
        assert len(ratios) == 16 and all(max(ratio, 1 / ratio) >= 3 for ratio in ratios)
    assert colours["card"] < 0.1


def test_preparing_imports_matplotlib_but_not_pyplot():
    code = """
import sys, threading, lspray.report
lspray.report.prepare_report()
for thread in set(threading.enumerate()) - {threading.main_thread()}:
    thread.join()
print(*{"matplotlib.figure", "matplotlib.pyplot"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.split() == [b"matplotlib.figure"]
