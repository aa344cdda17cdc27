"""Each tutorial's commands run as they are written, and lead to the conclusion that it draws."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

from lspray.tracking.target import SETTINGS

ROOT = Path(__file__).parent.parent
TUTORIALS = ROOT / "docs" / "tutorials"
NEEDS_A_CLUSTER = "<!-- needs a cluster -->\n"


def blocks(page, language):
    """Return the page's code blocks in that language, except those marked as needing a cluster."""
    pattern = rf"(?<!{NEEDS_A_CLUSTER})^```{language}\n(.*?)^```"
    return re.findall(pattern, (TUTORIALS / f"{page}.md").read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def follow(page, clone):
    """Run the page's shell blocks in one shell, in a copy of what they need. Return their folder and their output."""
    folder = clone / "docs" / "tutorials"
    folder.mkdir(parents=True)
    for file in [*TUTORIALS.glob("*.py"), *TUTORIALS.glob("*.yaml")]:
        shutil.copy(file, folder)
    (clone / "jobs").mkdir()
    shutil.copy(ROOT / "jobs" / "tumours.csv", clone / "jobs")

    script = "".join(blocks(page, "sh")).replace("5001", str(free_port()))
    environment = os.environ | SETTINGS | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    log = clone / "output.txt"
    with log.open("w") as file:
        command = ["bash", "-euo", "pipefail", "-c", script]
        shell = subprocess.Popen(command, cwd=clone, env=environment, stdout=file, stderr=file, start_new_session=True)
    try:
        status = shell.wait(timeout=1200)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # a server that a failed step left behind
    assert status == 0, log.read_text()
    return folder, log.read_text()


def results_by_method(folder, sweep, condition="default"):
    results = json.loads((folder / "lspray-runs" / sweep / "results.json").read_text())["results"]
    return {result["method"]: result for result in results if result["condition"] == condition}


@pytest.mark.parametrize(
    ("page", "sweep"), [("table", "tumours"), ("bags", "bags"), ("slides", "slides"), ("comparison", "comparison")]
)
def test_a_page_shows_the_sweep_file_that_it_runs(page, sweep):
    assert (TUTORIALS / f"{sweep}.yaml").read_text() in blocks(page, "yaml")


@pytest.mark.slow
def test_the_table_is_classified_at_about_the_sensitivity_asked_for(tmp_path):
    folder, output = follow("table", tmp_path)
    results = results_by_method(folder, "tumours")
    assert results["logistic"]["metrics"]["auc"]["mean"] > 0.99
    assert results["logistic"]["metrics"]["sensitivity"]["mean"] == pytest.approx(0.95, abs=0.02)
    assert "trained on 3 of these 3 examples" in output


@pytest.mark.slow
def test_the_served_model_finds_the_fours(tmp_path):
    folder, output = follow("bags", tmp_path)
    results = results_by_method(folder, "bags")
    assert results["uf"]["mean"] < min(results["logistic"]["mean"], results["forest"]["mean"]) - 0.1
    served = json.loads(output[output.index('{"predictions"') :])["predictions"]
    assert [answer["latent"] for answer in served] == [6, -1, 1, -1]


@pytest.mark.slow
def test_the_evidence_in_new_slides_lies_in_the_focus(tmp_path):
    folder, output = follow("slides", tmp_path)
    results = results_by_method(folder, "slides")
    assert results["uf"]["mean"] < results["covariates_only"]["mean"]
    foci = {slide: json.loads(patches) for slide, patches in re.findall(r"(slide\d+): .* patches (\[.*\])", output)}
    evidence = pd.read_csv(folder / "evidence" / "evidence.csv")
    best = evidence.loc[evidence.groupby("example")["score"].idxmax()]
    assert [row.candidate in foci[row.example] for row in best.itertuples()] == [True] * 3

    model, slide = folder / "lspray-runs/slides/models/default/uf", folder / "new" / "slide150.h5"
    refused = subprocess.run([sys.executable, "-m", "lspray", "explain", model, slide], capture_output=True, text=True)
    assert refused.returncode == 2 and "needs the covariates age, sex" in refused.stderr


@pytest.mark.slow
def test_noise_harms_every_method_and_the_larger_sweep_gets_a_batch_script(tmp_path):
    folder, output = follow("comparison", tmp_path)
    clean, noisy = (results_by_method(folder, "comparison", condition) for condition in ("clean", "noisy"))
    assert set(clean) == {"lssvm", "m3e", "mssvm", "uf"}
    assert all(clean[method]["mean"] < noisy[method]["mean"] for method in clean)
    assert "#SBATCH --nodes=2" in output
