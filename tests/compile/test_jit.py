import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
KERNEL = """
from lspray.compile.jit import kernel
from pack.values import SCALE

@kernel
def scaled(x):
    return SCALE * x
"""
CALL = "from pack.kernels import scaled; print(scaled(1), len(scaled.stats.cache_hits))"


def python(*arguments, cwd=ROOT, **variables):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1", "NUMBA_DISABLE_JIT": "0"}
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=environment | variables, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def package(folder):
    (folder / "pack").mkdir()
    for name, text in {"__init__": "", "kernels": KERNEL, "values": "SCALE = 2"}.items():
        (folder / "pack" / f"{name}.py").write_text(text)


def test_the_cache_notices_a_constant_that_changed_in_another_module(tmp_path):
    package(tmp_path)

    def call():
        return python("-c", CALL, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout.split()

    assert [call(), call()] == [["2", "0"], ["2", "1"]]
    (tmp_path / "pack" / "values.py").write_text("SCALE = 3")
    assert call() == ["3", "0"]


def test_a_cache_that_names_a_class_which_has_gone_is_replaced(tmp_path):
    package(tmp_path)

    def call(name):
        (tmp_path / "pack" / "types.py").write_text(f"import typing\nclass {name}(typing.NamedTuple):\n    x: int")
        (tmp_path / "pack" / "kernels.py").write_text(KERNEL.replace("* x", "* x.x"))
        script = f"from pack.types import {name}; " + CALL.replace("scaled(1)", f"scaled({name}(1))")
        return python("-c", script, cwd=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout.split()

    assert [call("Before"), call("After"), call("After")] == [["2", "0"], ["2", "0"], ["2", "1"]]


def test_kernels_run_where_no_cache_folder_is_writable(tmp_path):
    package(tmp_path)
    blocked = tmp_path / "pack" / "__pycache__"
    blocked.touch()  # not even root can make a folder where a file is
    done = python(
        "-c", CALL, cwd=tmp_path, **dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    )
    assert done.stdout.split() == ["2", "0"]
    assert done.stderr.count("NUMBA_CACHE_DIR") == 1


def test_the_kernels_of_every_model_also_run_as_python():
    tests = [
        "candidates/test_candidates.py::test_values_known_to_ten_digits",
        "candidates/test_streamed.py::test_risk_and_gradient_equal_the_twin[entropy1-float16-67-2]",
        "chain/test_chain_model.py::test_plain_risk_equals_enumeration",
        "chain/test_hidden_chain_model.py::test_the_oracle_is_the_bound_at_zero_temperature",
        "graph/test_graph_crf.py::test_smoothed_risk_bounds_the_true_one_and_has_its_gradient",
        "graph/test_graph_crf.py::test_a_graph_without_edges_needs_no_edge_features",
    ]
    python("-m", "pytest", "-q", *(f"tests/models/{test}" for test in tests), NUMBA_DISABLE_JIT="1")
