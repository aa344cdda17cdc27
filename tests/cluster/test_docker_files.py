"""What can be told of docker/ by reading it."""

import ast
import re
import shlex
from fnmatch import fnmatch
from importlib import import_module

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from lspray.cli import app
from lspray.cluster.environment import NO_REPORTS
from lspray.tracking.target import SETTINGS
from tests.cluster.containers import DOCKER, ROOT, image_environment, services

SECRETS = {"RAY_AUTH_TOKEN": "given-token", "POSTGRES_PASSWORD": "given-password"}
DOCKERFILE = (DOCKER / "Dockerfile").read_text()


def test_the_image_is_not_root_and_does_not_call_out():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.M) == ["1000:1000"]
    environment, quiet = image_environment(), NO_REPORTS | SETTINGS
    for name in quiet:
        if re.search("USAGE_STATS|TELEMETRY|TRACK|CATALOG", name):
            assert environment[name] == quiet[name]
    assert environment["RAY_AUTH_MODE"] == "token"
    assert f"COPY docker/ray_bootstrap_config.yaml {environment['HOME']}/\n" in DOCKERFILE


def test_the_script_that_warms_the_kernels_imports_what_exists():
    script = ast.parse((DOCKER / "bin/warm-kernels").read_text())
    imports = [node for node in script.body if isinstance(node, ast.ImportFrom)]
    assert all(hasattr(import_module(node.module), name.name) for node in imports for name in node.names)


def test_what_the_image_copies_exists_and_is_not_ignored():
    let_in = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    sources = [source for line in re.findall(r"^COPY (.*)", DOCKERFILE, re.M) for source in line.split()[:-1]]
    for source in sources:
        assert (ROOT / source).exists()
        assert any(fnmatch(pattern, f"{source}*") for pattern in let_in)
    assert not any(fnmatch("docker/.env", f"{pattern}*") for pattern in let_in)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default_or_is_an_argument(name):
    with pytest.raises(KeyError, match=name):
        services({key: value for key, value in SECRETS.items() if key != name})
    assert SECRETS[name] not in str([(spec["command"], spec["healthcheck"]) for spec in services(SECRETS).values()])


def test_ports_are_published_on_loopback_only():
    ports = [port for spec in services(SECRETS).values() for port in spec.get("ports", ())]
    assert ports == ["127.0.0.1:5000:5000", "127.0.0.1:8265:8265"]


def test_the_rayjob_names_the_pinned_ray_and_a_valid_command():
    spec = YAML(typ="safe", pure=True).load(DOCKER / "rayjob.yaml")["spec"]
    assert f"\nray=={spec['rayClusterSpec']['rayVersion']}\n" in (ROOT / "constraints.txt").read_text()
    _, command, *arguments = shlex.split(spec["entrypoint"])
    assert get_command(app).commands[command].make_context(command, arguments).params["address"] == "auto"


def test_the_rayjob_leaves_restarts_to_the_autoscaler_and_knows_its_store_is_temporary():
    cluster = YAML(typ="safe", pure=True).load(DOCKER / "rayjob.yaml")["spec"]["rayClusterSpec"]
    head, *workers = (group["template"]["spec"] for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]))
    assert cluster["autoscalerOptions"]["version"] == "v2"
    assert [pod["restartPolicy"] for pod in (head, *workers)] == ["Never", "Never"]
    assert {"name": "LSPRAY_TEMPORARY_STORE", "value": "1"} in head["containers"][0]["env"]
