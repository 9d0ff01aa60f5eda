"""docker-compose.yml, as Compose itself reads it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")

ROOT = Path(__file__).parents[2]
PASSWORDS = {"DATABASE_PASSWORD": "first", "BROKER_PASSWORD": "second"}


def run_compose_config(variables):
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    process = run_compose_config(PASSWORDS)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)["services"]


@pytest.mark.parametrize("missing", PASSWORDS)
def test_there_is_no_default_password(missing):
    process = run_compose_config(
        {name: password for name, password in PASSWORDS.items() if name != missing}
    )
    assert process.returncode != 0
    assert missing in process.stderr


def test_nothing_is_published_beyond_localhost(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_workers_can_be_scaled_and_start_after_the_migration(services):
    assert not {"ports", "container_name"} & services["worker"].keys()
    assert services["scheduler"]["deploy"]["replicas"] == 1
    assert services["migrate"]["depends_on"]["database"]["condition"] == "service_healthy"
    for name in ("worker", "scheduler", "web"):
        condition = services[name]["depends_on"]["migrate"]["condition"]
        assert condition == "service_completed_successfully"


def test_the_database_is_in_a_volume_and_the_servers_have_health_checks(services):
    (volume,) = services["database"]["volumes"]
    # From version 18 the image's PGDATA is /var/lib/postgresql/MAJOR/docker.
    assert int(services["database"]["image"].removeprefix("postgres:")) >= 18
    assert (volume["type"], volume["target"]) == ("volume", "/var/lib/postgresql")
    assert all("healthcheck" in services[name] for name in ("database", "broker", "worker", "web"))


def test_each_container_runs_a_command_that_exists(services, run_cli):
    for name in ("migrate", "worker", "scheduler", "web"):
        assert run_cli(*services[name]["command"], "--help").code == 0
