"""Evidence through a whole sweep, and from the models that it saves."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from lspray import load_model
from lspray.cli import app
from lspray.data.bags import rows as stored
from lspray.errors import InputError
from lspray.pipeline import payload
from lspray.report import write_report
from lspray.sweep.plan import make_plan
from lspray.sweep.remote.upload import pack_sweep
from tests.data.slides import corners, make_bags, write_h5, write_scan, write_slides
from tests.sweep.small import search, sweep_of, write_sweep

HOSTILE = "<img src=x onerror=alert(1)>"
UF = {"uf": {"C": 30, "alpha": 2, "beta": 0.5}}


def write_planted(folder, classes=("no", "yes"), frames=(6, 1), n=48):
    """In each example but those of the class "no", `frames[1]` of its `frames[0]` rows show its class."""
    rng, lines, spans = np.random.default_rng(0), [], []
    for i in range(n):
        rows, start, k = rng.normal(size=(frames[0], 3)), rng.integers(frames[0] - frames[1] + 1), i % len(classes)
        planted = (np.arange(frames[0]) >= start) & (np.arange(frames[0]) < start + frames[1]) & (classes[k] != "no")
        rows[planted, k] += 6
        name = HOSTILE if i == 1 else f"e{i}"
        spans += [[name, 100 + start / 2, 100 + (start + frames[1] - 1) / 2]] * int(planted.any())
        lines += [[name, classes[k], f"r{i}.{t}", 100 + t / 2, int(planted[t]), *rows[t]] for t in range(frames[0])]
    pd.DataFrame(lines, columns=["bag", "label", "part", "t", "seen", *"abc"]).to_csv(folder / "d.csv", index=False)
    pd.DataFrame(spans, columns=["bag", "start", "stop"]).to_csv(folder / "spans.csv", index=False)
    return {"path": str(folder / "d.csv"), "row_id": "part", "ignore": ["t"], "truth": {"column": "seen"}}


def explain(*arguments):
    done = CliRunner().invoke(app, ["explain", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def metrics(done):
    return {r["method"]: {k: v["mean"] for k, v in r["metrics"].items()} for r in done.results["results"]}


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    data = write_planted(folder := tmp_path_factory.mktemp("planted"))
    methods = UF | {"logistic": {"C": 1}, "ensemble": {}}
    sweep = sweep_of(data, methods=methods, metrics=["pointing", "instance_auc"], model={"background_class": "no"})
    return sweep, search(sweep, folder / "store")


def test_methods_with_no_evidence_lack_the_metrics_and_are_not_run_again(contest):
    sweep, done = contest
    found = metrics(done)
    assert found["uf"]["pointing"] > 0.9 and found["uf"]["instance_auc"] > 0.98 and set(found["logistic"]) == {"error"}
    assert search(sweep, done.folder.parent).counts["run"] == 0
    for key in "metric", "select_by":
        with pytest.raises(InputError, match="logistic cannot be compared or tuned by pointing"):
            make_plan(sweep | {key: "pointing"})
    with pytest.raises(InputError, match="no evidence to show"):
        load_model(done.model("logistic")).explain(sweep["data"]["path"])


def test_truth_changes_no_fit_and_only_test_fits_carry_evidence(contest):
    sweep, done = contest
    blind = sweep | {"data": sweep["data"] | {"truth": None, "ignore": ["t", "seen"]}, "metrics": [], "name": "blind"}
    again = search(blind, done.folder.parent)
    assert again.counts["run"] == 0 and again.results["key"] != done.results["key"]
    with closing(sqlite3.connect(done.folder.parent / "ledger.db")) as ledger:
        payloads = [row[0] for row in ledger.execute("select payload from lspray_fits") if not row[0].startswith(b"PK")]
    assert sum(payload.decode(each).evidence is not None for each in payloads) == 3


def test_the_report_shows_held_out_evidence_and_names_stay_text(contest):
    folder = contest[1].folder
    (path,) = folder.glob("evidence/default/*/evidence.html")
    report = write_report(folder).read_text()
    assert path.relative_to(folder).as_posix() in report and 'class="bars"' in report
    assert "48 held-out examples" in path.read_text() and "pointing: " in path.read_text()
    assert "chance is 0.167" in path.read_text() and "(chance 16.67)" in report and "(chance 50.00)" in report
    table, predicted = pd.read_csv(path.with_name("evidence.csv")), pd.read_csv(folder / "predictions.csv")
    held_out = predicted[(predicted.method == path.parent.name) & (predicted.repeat == 0)]
    assert len(table) == 48 * 6 and path.read_text().count("</template>") == 48
    assert set(zip(table.example, table.fold, strict=True)) == set(zip(held_out.example, held_out.fold, strict=True))


def test_the_command_and_the_method_agree_with_the_estimator(contest, tmp_path):
    sweep, done = contest
    path, model = sweep["data"]["path"], load_model(done.model("uf"))
    said = explain(done.model("uf"), path, "--out", tmp_path, "--most", 48, "--set", "truth.column=seen")
    table, page = pd.read_csv(tmp_path / "evidence.csv"), (tmp_path / "evidence.html").read_text()
    assert "pointing: 1.000, over 24 marked" in said and "trained on 48 of them" in said
    assert HOSTILE not in page and "&lt;img src=x" in page and page.index("confident hits") < page.index("mistakes")
    pd.testing.assert_frame_equal(table, model.explain(path), check_dtype=False, atol=1e-6)
    assert list(table) == ["example", "class", "candidate", "score", "share", "row", "row_id"]
    assert set(table["class"]) == {"yes"} and (pd.read_csv(path).part[table.row] == table.row_id).all()
    estimator, X = model.pipeline.model.estimator, model.pipeline.prepared(model.examples(model.read(path))).X
    score, share = (table[key].to_numpy().reshape(48, 6) for key in ("score", "share"))
    assert (score * share).sum(axis=1) == pytest.approx(estimator.class_scores(X)[:, 1], abs=1e-4)
    assert (score.argmax(axis=1) == estimator.predict_latent(X, [1] * 48)).all()
    assert model.explain(np.zeros((2, 4, 3))).share.tolist() == [0.25] * 8


@pytest.mark.parametrize("filled", [{}, {"label": "unknown"}])
def test_a_file_without_labels(contest, tmp_path, filled):
    sweep, done = contest
    pd.read_csv(sweep["data"]["path"]).drop(columns=["label", "seen", "part"]).assign(**filled).to_csv(
        tmp_path / "n.csv", index=False
    )
    explain(done.model("uf"), tmp_path / "n.csv", "--out", tmp_path)
    assert "Most confident predictions" in (tmp_path / "evidence.html").read_text()
    with pytest.raises(InputError, match=r"n\.csv is a file"):
        explain(done.model("uf"), tmp_path / "n.csv", "--out", tmp_path / "n.csv")


def test_fits_recorded_without_evidence_are_run_again_for_a_metric_but_not_for_a_page(tmp_path, monkeypatch):
    sweep = sweep_of(write_planted(tmp_path), methods=UF)
    with monkeypatch.context() as patch:
        patch.setattr("lspray.sweep.arms._MOST_SHOWN", 0)
        search(sweep, tmp_path)
    again = search(sweep, tmp_path)
    assert again.counts["run"] == 0 and not (again.folder / "evidence").exists()
    assert search(sweep | {"metrics": ["pointing"]}, tmp_path).counts["run"] == 3


def test_a_search_by_pointing_avoids_the_setting_that_hides_the_place(tmp_path):
    methods = {"uf": {"C": 30, "feature_map": "nystroem", "components": 40, "gamma": [1e4, 0.1]}}
    protocol = {"kind": "holdout", "folds": 2}
    done = search(sweep_of(write_planted(tmp_path), methods=methods, metric="pointing", protocol=protocol), tmp_path)
    (result,) = done.results["results"]
    assert result["final_params"]["gamma"] == 0.1 and result["mean"] < 0.25


def test_a_job_carries_its_truth_file(tmp_path):
    sweep = sweep_of(write_planted(tmp_path) | {"truth": "spans.csv", "time": "t", "ignore": ["seen"]}, methods=UF)
    plan, job = make_plan(write_sweep(tmp_path / "s.yaml", sweep)), tmp_path / "job"
    packed = pack_sweep(plan.sweep, job, shared=False)
    (tmp_path / "spans.csv").unlink()
    moved = make_plan(write_sweep(job / "s.yaml", packed))
    assert moved.conditions[0].marks.digest == plan.conditions[0].marks.digest


def test_a_real_valued_target(tmp_path):
    data = write_planted(tmp_path, ("no", "1", "2")) | {"task": "regression"}
    pd.read_csv(data["path"]).replace({"label": {"no": "0"}}).to_csv(data["path"], index=False)
    done = search(sweep_of(data, methods=UF, metrics=["pointing"]), tmp_path)
    explain(done.model("uf"), data["path"], "--out", tmp_path, "--set", "truth.column=seen")
    assert metrics(done)["uf"]["pointing"] > 0.8 and "Largest errors" in (tmp_path / "evidence.html").read_text()


def test_spans_of_a_signal_in_its_own_times(tmp_path):
    data = write_planted(tmp_path, ("x", "y", "z"), (24, 4), 36) | {"time": "t", "ignore": ["seen"]}
    data |= {"window": {"length": 4, "stride": 2}, "truth": str(tmp_path / "spans.csv")}
    methods = {mode: UF["uf"] | {"method": "uf", "multiclass": mode} for mode in ("joint", "ovr", "ovo")}
    methods["path"] = {"method": "hcrf", "kind": "hidden_chain", "C": 10, "hidden_states": 2}
    done = search(sweep_of(data, methods=methods, metrics=["pointing"]), tmp_path)
    assert min(own["pointing"] for own in metrics(done).values()) > 0.85
    table = load_model(done.model("ovo")).explain(data["path"])
    assert len(table) == 36 * 3 * 11 and table[["start", "stop"]][:2].to_numpy().tolist() == [
        [100, 101.5],
        [101, 102.5],
    ]
    assert "<polyline" in next(done.folder.glob("evidence/*/*/evidence.html")).read_text()


@pytest.mark.parametrize("in_memory", [1 << 24, 0])
def test_slides_have_a_heat_map_and_geojson(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(stored, "IN_MEMORY", in_memory)
    bags = make_bags(24)
    data = write_slides(tmp_path, bags, write=lambda path, bag: write_h5(path, bag, patch_size=512))
    (tmp_path / "t.csv").write_text(
        "slide_id,x,y\n" + "".join(f"S-{i}.A1,9,{y}\n" for i in range(1, 24, 2) for y in (9, 600))
    )
    done = search(sweep_of(data | {"truth": str(tmp_path / "t.csv")}, methods=UF, metrics=["pointing"]), tmp_path)
    assert metrics(done)["uf"]["pointing"] == 1
    explain(done.model("uf"), data["path"], "--out", tmp_path / "out", "--set", f"root={data['root']}")
    table = pd.read_csv(tmp_path / "out/evidence.csv").query("example == 'S-1.A1' and `class` == 'tumor'")
    assert (table[["x0", "y0", "x1", "y1"]].to_numpy() == np.hstack([c := corners(len(bags[1])), c + 512])).all()
    tiles = json.loads((tmp_path / "out/geojson/S-1.A1.geojson").read_text())["features"]
    assert tiles[1]["geometry"]["coordinates"] == [[[0, 512], [512, 512], [512, 1024], [0, 1024], [0, 512]]]
    assert [tile["properties"]["measurements"]["score: tumor"] for tile in tiles] == pytest.approx(
        list(table.score), 1e-4
    )
    assert 'class="map' in (tmp_path / "out/evidence.html").read_text()

    write_scan(tmp_path / "scans/S-1.A1.scn")
    explain(done.model("uf"), f"{data['root']}/S-1.A1.h5", "--out", tmp_path / "scanned")
    tiles = json.loads((tmp_path / "scanned/geojson/S-1.A1.geojson").read_text())["features"]
    assert tiles[1]["geometry"]["coordinates"][0][0] == [0 - 512, 512 - 256]
    assert "data:image/jpeg" in (tmp_path / "scanned/evidence.html").read_text()
