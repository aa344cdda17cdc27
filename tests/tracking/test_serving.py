"""A row gets one answer by every route to a logged model, and a bad request is told its cause."""

import json
import subprocess
import sysconfig
import venv
from contextlib import suppress
from importlib.metadata import distribution
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from packaging.requirements import Requirement

from lspray import InputError, load_model
from lspray.tracking.pyfunc import SavedModel
from lspray.tracking.signature import describe
from lspray.tracking.target import SETTINGS, Target
from tests.cluster.containers import own_network
from tests.sweep.small import mlflow_runs, search, wait_for
from tests.tracking.mirrored import at_level, run, tiny
from tests.tracking.test_servers import started

pytestmark = pytest.mark.slow

# The categories 1.1 and 1.10 decide the label. `age` holds whole numbers and has gaps.
NEW = "patient,code,age,dose\n007,1.10,40,0.5\n8,1.1,?,0.25\n9,02,61,1\n"
RECORDS = [
    {"patient": "007", "code": "1.10", "age": 40, "dose": 0.5},
    {"patient": "8", "code": "1.1", "age": None, "dose": 0.25},
    {"patient": "9", "code": "02", "age": 61, "dose": 1},
]
COLUMNS = {name: [record[name] for record in RECORDS] for name in RECORDS[0]}
SPLIT = {"columns": list(COLUMNS), "data": [list(record.values()) for record in RECORDS]}
REQUESTS = {
    "csv": ("text/csv", NEW),
    "records": ("application/json", json.dumps({"dataframe_records": RECORDS})),
    "split": ("application/json", json.dumps({"dataframe_split": SPLIT})),
    "instances": ("application/json", json.dumps({"instances": RECORDS})),
    "inputs": ("application/json", json.dumps({"inputs": RECORDS})),
    "columns": ("application/json", json.dumps({"inputs": COLUMNS})),
    "texts": ("application/json", json.dumps({"inputs": pd.read_csv(StringIO(NEW), dtype=str).to_dict("list")})),
}


@pytest.fixture(scope="module")
def winner(tmp_path_factory):
    import mlflow

    folder, rng = tmp_path_factory.mktemp("serving"), np.random.default_rng(0)
    codes = [("1.1", "no"), ("1.10", "yes"), ("02", "yes")] * 12
    rows = [
        f"p{i},{code},{i + 30 if i % 7 else ''},{rng.random():.3f},{label}\n" for i, (code, label) in enumerate(codes)
    ]
    (folder / "table.csv").write_text("patient,code,age,dose,label\n" + "".join(rows))
    (folder / "new.csv").write_text(NEW)
    data = {"path": str(folder / "table.csv"), "id": "patient", "categorical": ["code"], "missing": "fill"}
    run(tiny(folder, data=data | {"keep": ["age"]}, methods={"hcrf": {"C": 100}}), folder / "store")
    (method,) = at_level(mlflow_runs(folder / "store"), "method")
    saved = load_model(folder / "store/tiny/models/default/hcrf")
    expected = pd.DataFrame(saved.predict(folder / "new.csv")).assign(
        p_yes=saved.predict_proba(folder / "new.csv")[:, 1]
    )
    assert list(expected.label) == ["yes", "no", "yes"]
    uri = method.data.tags["model_uri"]
    return SimpleNamespace(folder=folder, uri=uri, logged=mlflow.pyfunc.load_model(uri), saved=saved, expected=expected)


def assert_same(answers, expected):
    answers = pd.DataFrame(answers)
    assert list(answers.example) == list(expected.example) and list(answers.label) == list(expected.label)
    assert list(answers.score) == pytest.approx(list(expected.score), abs=1e-5)
    if "p_yes" in answers:
        assert list(answers.p_yes) == pytest.approx(list(expected.p_yes), abs=1e-5)


def post(model, content_type, body):
    """Answer a request as MLflow's server does."""
    from mlflow.pyfunc.scoring_server import invocations

    return json.loads(invocations(body, content_type, model, model.metadata.get_input_schema()).response)["predictions"]


@pytest.mark.parametrize("route", ["saved", "logged"])
def test_rows_get_the_files_answers_as_a_frame_as_dicts_and_alone(winner, route):
    predict = getattr(winner, route).predict
    for rows in pd.DataFrame(RECORDS), pd.read_csv(StringIO(NEW), dtype=str), RECORDS, COLUMNS:
        assert_same(predict(rows), winner.expected)
    for i, record in enumerate(RECORDS):
        assert_same(predict(record), winner.expected[i : i + 1])


@pytest.mark.parametrize("form", REQUESTS)
def test_every_form_of_request_gets_the_files_answers(winner, form):
    assert_same(post(winner.logged, *REQUESTS[form]), winner.expected)


def test_a_word_among_numbers_is_refused_in_a_batch_as_it_is_alone(winner):
    with pytest.raises(InputError, match="'high' is not a finite number"):
        winner.logged.predict(pd.read_csv(StringIO(NEW.replace("0.25", "high")), dtype=str))


def test_the_signature_names_the_columns_and_the_example_is_answered(winner):
    signature = winner.logged.metadata.signature
    assert signature.inputs.required_input_names() == ["code", "age", "dose"]
    assert signature.inputs.optional_input_names() == ["patient"]
    answer = winner.logged.predict(winner.logged.input_example)
    assert list(answer) == signature.outputs.input_names() and len(answer) == 1


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"code": "02", "age": 3}, r"missing inputs \['dose'\]"),
        ({"code": "02", "age": 3, "dose": "high"}, r"dose.*'high'"),
        ({"code": 1.1, "age": 3, "dose": 1}, r"1\.10.*as text"),
    ],
)
def test_a_bad_request_is_told_its_cause(winner, record, cause):
    from mlflow.exceptions import MlflowException

    with pytest.raises(MlflowException) as raised:
        post(winner.logged, "application/json", json.dumps({"dataframe_records": [record]}))
    assert raised.value.get_http_status_code() == 400 and raised.match(cause)
    with pytest.raises(InputError):
        winner.saved.predict(record)


@pytest.mark.parametrize(
    ("data", "method"),
    [
        ({"path": "bags.csv", "covariates": ["age", "sex"], "survival": {"time": "months", "event": "died"}}, "uf"),
        ({"path": "bags.csv", "covariates": ["age", "sex"], "label": "died", "ignore": ["months"]}, "uf"),
        ({"builtin": "digits", "samples": 60}, "lssvm"),
    ],
)
def test_other_models_answer_their_examples_as_their_signatures_say(tmp_path, data, method):
    values = np.random.default_rng(0).random((40, 2, 2))
    rows = [
        f"{i},{i % 9 + 40},{'fm'[i % 3 % 2]},{i % 11 + 1},{i % 2},{x},{y}\n" for i in range(40) for x, y in values[i]
    ]
    (tmp_path / "bags.csv").write_text("bag,age,sex,months,died,x,y\n" + "".join(rows))
    sweep = tiny(tmp_path, data=data, data_dir=str(tmp_path), methods={method: {"C": 1}})
    folder = search(sweep, tmp_path / "store").model(method)
    signature, example = describe(folder)
    saved = SavedModel()
    saved.load_context(SimpleNamespace(artifacts={"model": folder}))
    assert list(saved.predict(None, example)) == signature.outputs.input_names()


def environment_with(requirements, folder):
    """Make a virtual environment that has only these requirements and theirs, linked from the tests' own."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    waiting, linked = list(map(Requirement, requirements)), set()
    while waiting:
        needed = distribution(waiting.pop().name)
        if needed.name in linked:
            continue
        linked.add(needed.name)
        further = map(Requirement, needed.requires or ())
        waiting += [each for each in further if not each.marker or each.marker.evaluate({"extra": ""})]
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            with suppress(FileExistsError):  # a namespace that several share
                (packages / top).symlink_to(needed.locate_file(top))
    for program in "mlflow", "uvicorn":
        (folder / "bin" / program).write_text(f'#!/bin/sh\nexec {folder}/bin/python -m {program} "$@"\n')
        (folder / "bin" / program).chmod(0o755)
    return {"PATH": f"{folder}/bin:/usr/bin:/bin", "HOME": str(folder)} | SETTINGS


@pytest.mark.cluster  # it compiles the kernels anew
def test_a_registered_model_is_served_where_lspray_is_not_installed(winner, tmp_path):
    import mlflow
    import requests

    target = Target(winner.folder / "store")
    client = target.connect()
    client.set_registered_model_alias("codes", "champion", mlflow.register_model(winner.uri, "codes").version)
    listed = Path(mlflow.pyfunc.get_model_dependencies("models:/codes@champion")).read_text().split()
    environment = environment_with(listed, tmp_path / "env") | {"MLFLOW_TRACKING_URI": target.uri}
    for absent in "lspray", "ray":
        assert subprocess.run(["python", "-c", f"import {absent}"], env=environment, cwd=tmp_path).returncode

    def is_up():
        with suppress(requests.ConnectionError):
            return requests.get("http://127.0.0.1:5001/ping").ok

    def ask(content_type, body):
        return requests.post("http://127.0.0.1:5001/invocations", body, headers={"Content-Type": content_type})

    serve = ["mlflow", "models", "serve", "-m", "models:/codes@champion", "--env-manager", "local", "--port", "5001"]
    alone = ["env", "--ignore-environment", f"--chdir={tmp_path}", *map("=".join, environment.items())]
    with own_network(), started([*alone, *serve], tmp_path / "server.log"):
        wait_for(is_up)
        for request in REQUESTS.values():
            assert_same(ask(*request).json()["predictions"], winner.expected)
        refusal = ask("text/csv", NEW.replace("0.25", "high"))
        assert refusal.status_code == 400 and "'high'" in refusal.json()["message"].partition("Error:")[2]
