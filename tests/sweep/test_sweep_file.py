"""A sweep file is checked before anything starts, and every complaint names its line."""

import math
import subprocess
import sys

import pytest

from lspray import InputError
from lspray.support.resources import resource
from lspray.sweep.config.document import read
from lspray.sweep.config.spec import read_sweep
from lspray.sweep.plan import make_plan
from tests.sweep.small import lspray

HEAD = "name: t\ndata: {builtin: digits, samples: 60}\n"


@pytest.fixture
def plan(tmp_path):
    def planned(text, *overrides):
        (tmp_path / "t.yaml").write_text(HEAD + text)
        return make_plan(tmp_path / "t.yaml", overrides)

    return planned


def test_exponents_and_infinity_are_numbers(plan):
    (method,) = plan("methods: {m3e: {C: [1e-3, 1E2], alpha: [inf, .inf, 2]}}").sweep.methods
    assert method.space["C"].values == (0.001, 100)
    assert method.space["alpha"].values == (math.inf, 2)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("metods: {}", 3, "did you mean 'methods'"),
        ("methods:\n  lssvm: {C: 1}\n  lssvm: {C: 2}", 5, "duplicate key 'lssvm', first given on line 4"),
        ("methods:\n  lssvm:\n    alpha: 2", 5, "lssvm fixes alpha; remove it, or use m3e or uf"),
        ("methods:\n  uf: {alhpa: 2}", 4, "did you mean 'alpha'"),
        ("methods:\n  lsvm: {}", 4, "did you mean 'lssvm'"),
        ("methods:\n  uf: {C: [1, -1]}", 4, "C must be a finite number above 0"),
        ("methods:\n  uf: {C: '1,5'}", 4, "decimals with a point"),
        ("methods:\n  uf: {C: {low: 0, high: 1, log: true}}", 4, "low above 0"),
        ("methods:\n  uf: {epsilon_h: [1, 0], alpha: [2, 0.1], beta: 0.5}", 4, "epsilon_h"),
        ("methods:\n  uf: {hidden_states: 2}", 4, "does not apply to kind 'latent'"),
        ("methods:\n  uf: {gamma: 2}", 4, "needs feature_map: nystroem"),
        ("methods:\n  uf: {trials: 2}", 4, "put it under 'search'"),
        ("methods:\n  uf: {background_class: 11}", 4, "the data has no class '11'"),
        ("search: {sampler: grid}\nmethods:\n  uf: {C: {low: 1, high: 2}}", 5, "a grid cannot cover a range"),
        ("search: {sampler: tep}\nmethods: {uf: {}}", 3, "tpe"),
        ("protocol: {folds: 1}\nmethods: {uf: {}}", 3, "greater than or equal to 2"),
        ("metric: cost\nmethods: {uf: {}}", 3, "needs a cost_matrix"),
        ("model: {kind: chain}\nmethods: {crf: {}}", 3, "use kind: latent"),
        ("conditions:\n  a: {data: {nois: 1}}\nmethods: {uf: {}}", 4, "did you mean 'noise'"),
        ("methods:\n\tuf: {}", 4, "spaces, not tabs"),
        ("methods: !!python/object/apply:os.getpid x", 3, "is not allowed"),
    ],
)
def test_a_fault_names_its_line_and_the_cure(plan, text, line, words):
    with pytest.raises(InputError) as fault:
        plan(text)
    assert f"t.yaml, line {line}: " in str(fault.value)
    assert words in str(fault.value)


def test_overrides_reach_any_key_and_are_named_when_wrong(plan):
    text = "conditions: {noise 0.5: {}}\nmethods: {uf: {C: 1}}"
    planned = plan(text, "methods.uf.C=[1, 2]", "conditions.noise 0.5.data.noise=0.5", "protocol.folds=2")
    assert planned.fits == 3 * (2 * 3 + 1)
    assert planned.conditions[0].written.data.noise == 0.5
    with pytest.raises(InputError, match=r"--set search\.trails: .*did you mean 'trials'"):
        plan(text, "search.trails=3")


def test_warnings_about_blind_searches_and_idle_workers(plan):
    ranged = "methods: {uf: {C: {low: 1, high: 9}}}\n"
    assert plan(ranged).notes == []
    (note,) = plan(ranged + "search: {window: 8, startup_trials: 10}").notes
    assert "only 3 of 20 TPE trials" in note
    assert plan(ranged).idle_workers(8) == []
    assert "256 workers would be idle" in plan(ranged).idle_workers(256)[0]


@pytest.mark.parametrize("job", sorted(path.name for path in resource("jobs").glob("*.yaml")))
def test_every_packaged_job_is_well_formed(job):
    assert read_sweep(read(resource("jobs", job))).heading.name == job.removesuffix(".yaml")


def test_init_writes_a_quickstart_that_check_counts_without_ray(tmp_path):
    assert lspray("init", cwd=tmp_path).returncode == 0
    command = [sys.executable, "-X", "importtime", "-m", "lspray", "check", "quickstart.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "600 examples, each 25 candidates × 64 features, 10 classes" in done.stdout
    assert f"{make_plan(tmp_path / 'quickstart.yaml').fits} fits" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and not imported & {"ray", "mlflow", "optuna"}

    (tmp_path / "quickstart.yaml").write_text("mine: 1")
    assert lspray("init", cwd=tmp_path).returncode == 2
    refused = lspray("run", "quickstart.yaml", cwd=tmp_path)
    assert refused.returncode == 2 and "line 1" in refused.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["quickstart.yaml"]


@pytest.mark.parametrize(
    ("statement", "absent"),
    [("from lspray import LatentClassifier, ChainCRF, GraphCRF", "ray mlflow optuna"), ("import lspray.cli", "numpy")],
)
def test_imports_are_lazy(statement, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{statement}; import sys; print(*sys.modules)"], text=True)
    assert not set(absent.split()) & set(loaded.split())


def test_the_driver_imports_nothing_that_only_workers_need():
    code = (
        "import sys, lspray.sweep.run; from lspray.sweep.plan import make_plan;"
        "make_plan({'data': {'builtin': 'digits', 'samples': 60}, 'methods': {'uf': {'C': [1, 2]}}});"
        "print(*{'numba', 'sklearn', 'pandas', 'scipy.stats', 'ray', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
