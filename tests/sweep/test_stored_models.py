"""Every release must open `fixtures/store-2`, which lspray 0.1.0 made with every kind of model.

If a test here fails, add a migration; never rewrite the fixture.
"""

import json
import shutil
import tarfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lspray import load_model
from lspray.report import write_report
from lspray.sweep.reproduce import differences
from lspray.tracking.target import Target
from tests.sweep.small import Finished, mlflow_runs, search

pytestmark = pytest.mark.filterwarnings("ignore:the model was trained on")

FIXTURE = Path(__file__).parent.parent / "fixtures" / "store-2"
SWEEPS = sorted(file.stem for file in FIXTURE.glob("*.yaml"))
MODELS = sorted(file.stem for file in FIXTURE.glob("predictions/*.csv"))
NEURAL = ("networks", "tagger")
# The hash of a fit by another library's estimator includes that library's version.
LIBRARIES = {"scikit-learn": "1.9.1", "torch": "2.13.0"}


def cases(names, slow=NEURAL):
    return [pytest.param(name, marks=[pytest.mark.slow] if name.startswith(slow) else []) for name in names]


def need_libraries(sweep):
    if sweep in NEURAL:
        pytest.importorskip("torch", reason="neural models need the torch extra")


def data_file(sweep):
    return FIXTURE / json.loads((FIXTURE / sweep / "record.json").read_text())["sweep"]["data"]["path"]


def assert_as_stored(name, table):
    """`table` has the columns of `lspray predict`; a list stands for the words of a cell."""
    stored = pd.read_csv(FIXTURE / "predictions" / f"{name}.csv", dtype=str)
    assert len(table) == len(stored)
    for column in stored:
        found = [item for cell in table[column] for item in np.ravel(cell).tolist()]
        expected = " ".join(stored[column]).split()
        if isinstance(found[0], float):
            assert found == pytest.approx(list(map(float, expected)), abs=1e-3), column
        else:
            assert list(map(str, found)) == expected, column


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    copy = shutil.copytree(FIXTURE, tmp_path_factory.mktemp("stored") / "store")
    with tarfile.open(copy / "mlflow.tar.xz") as archive:
        archive.extractall(copy, filter="data")
    return copy


@pytest.fixture(scope="module")
def logged(store):
    """The URI of each logged model, by the name of its file of predictions."""
    client, uris = Target(store).connect(), {}
    for run in mlflow_runs(store):
        if run.data.tags["level"] == "method":
            sweep = client.get_experiment(run.info.experiment_id).name
            uris[f"{sweep}-{run.data.tags['method']}"] = run.data.tags["model_uri"]
    return uris


@pytest.mark.parametrize("name", cases(MODELS))
def test_a_model_folder_predicts_what_it_did(name):
    sweep, method = name.split("-")
    need_libraries(sweep)
    model = load_model(FIXTURE / sweep / "models/default" / method)
    table = pd.DataFrame(model.predict(data_file(sweep)))
    if model.has_probabilities:
        probabilities = model.predict_proba(data_file(sweep))
        for column, label in enumerate(model.classes):
            table[f"p_{label}"] = [example[..., column] for example in probabilities]
    assert_as_stored(name, table)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_a_logged_model_predicts_what_it_did(name, logged):
    import mlflow

    sweep = name.split("-")[0]
    need_libraries(sweep)
    file = data_file(sweep)
    given = pd.read_csv(file).drop(columns="label") if file.suffix == ".csv" else str(file)
    assert_as_stored(name, mlflow.pyfunc.load_model(logged[name]).predict(given))


@pytest.mark.parametrize("sweep", cases(SWEEPS, slow=tuple(set(SWEEPS) - {"rivals", "numbers"})))
def test_the_results_make_a_report(store, sweep):
    page = write_report(store / sweep).read_text()
    assert all(result["method"] in page for result in Finished(store / sweep).results["results"])


@pytest.mark.parametrize("sweep", cases(SWEEPS))
def test_a_rerun_fits_nothing(tmp_path, sweep):
    need_libraries(sweep)
    library = "torch" if sweep in NEURAL else "scikit-learn"
    if sweep not in ("bags", "tags") and version(library).partition("+")[0] != LIBRARIES[library]:
        pytest.skip(f"these fits were made with {library} {LIBRARIES[library]}")
    shutil.copy(FIXTURE / "ledger.db", tmp_path)
    as_then = []
    if sweep == "tagger":  # that release had another default, whose fits must not stand in for the present one's
        assert search(FIXTURE / "tagger.yaml", tmp_path).counts["reused"] == 0
        as_then = ["methods.neural_crf.neighbours=1"]
    then, now = Finished(FIXTURE / sweep), search(FIXTURE / f"{sweep}.yaml", tmp_path, overrides=as_then)
    if sweep == "table":  # its gaps and categories were learnt from the whole file, so no fit of it may be reused
        assert now.counts["run"] > 0
        return
    assert now.counts["run"] == 0
    for old, new in zip(then.results["results"], now.results["results"], strict=True):
        if "members" in old:  # that release mixed the same fits by another rule
            continue
        assert new["test_losses"] == pytest.approx(old["test_losses"], abs=1e-4), old["method"]


def test_a_run_of_the_first_release_is_reproduced_and_a_change_is_noticed(tmp_path):
    shutil.copy(FIXTURE / "ledger.db", tmp_path)
    now = search(FIXTURE / "tags.yaml", tmp_path)
    assert list(differences(FIXTURE / "tags", now.folder)) == []
    now.results["tests"][0]["p"] += 0.1
    (now.folder / "results.json").write_text(json.dumps(now.results))
    assert len(list(differences(FIXTURE / "tags", now.folder))) == 1
