"""What users stored with commit 8209137 opens whole, and the examples in its manual still run."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from chandlery import Survey
from chandlery.access.tokens import authenticate_token
from chandlery.servers import lifecycle

FROZEN_COMMANDS = [
    "runs list",
    "runs show 1",
    "runs show 2",
    "runs show 3",
    "runs residuals 1",
    "runs diff 1 3",
    "distances 1 --frozen",
    "fpca models --run 1",
    "curate log",
    "config show",
]
INPUT_COLUMNS = {
    'sql "SELECT * FROM file ORDER BY file_id"': "file_name sha256 state options read_at",
    'sql "SELECT * FROM supernova ORDER BY name"': "name ra dec z_helio mw_ebv sn_type first_seen",
    'sql "SELECT * FROM alias ORDER BY 1, 2"': "supernova_id name",
    'sql "SELECT * FROM spectrum ORDER BY spectrum_id"': "spectrum_id name file_name mjd flags",
    "sql \"SELECT * FROM photometry WHERE name = 'sim0005' ORDER BY mjd, band\"": "flux file_name",
    "sample --sample nearby": "name",
    # These apply frozen coefficients to current data, which an upgrade may recompute.
    "distances 1": "name z_cmb",
    "forward 1": "family model n cv_wrms",
    "forward 1 --each": "model arrival name z_cmb",
    "forward 2": "family model n cv_wrms",
    "schedules list": "sample job after_new models",
    "fpca bases": "basis is_current band n_curves",
    "problems": "subject state",
}


@pytest.fixture(scope="module")
def restored(reset_survey, run_cli, released_backup):
    backend = reset_survey()
    result = run_cli("restore", released_backup)
    assert result.code == 0, result.err
    backend.wait_for_workers()
    return backend


@pytest.fixture(scope="module")
def reader_url(restored, released, settings):
    user = released["users"][0]
    admin_url = lifecycle.ensure_database(settings)
    return make_conninfo(admin_url, user=user["login"], password=user["password"])


def run_json_command(run_cli, command):
    result = run_cli(*shlex.split(command), "--format", "json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def read_released_examples(page, language):
    command = ["git", "-C", Path(__file__).parent, "show", f"8209137:docs/{page}"]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        pytest.skip("the checkout has no commit 8209137")
    return re.findall(rf"```{language}\n(.*?)```", process.stdout, re.DOTALL)


@pytest.mark.parametrize("command", FROZEN_COMMANDS)
def test_runs_and_curation_are_unchanged(restored, released, run_cli, command):
    actual_rows = run_json_command(run_cli, command)
    for actual, expected in zip(actual_rows, released["outputs"][command], strict=True):
        for column, value in expected.items():
            is_float = isinstance(value, float)
            assert actual[column] == (pytest.approx(value, 1e-6) if is_float else value), column


@pytest.mark.parametrize("command", INPUT_COLUMNS)
def test_files_samples_and_schedules_are_unchanged(restored, released, run_cli, command):
    def select_columns(rows):
        return [[row[column] for column in INPUT_COLUMNS[command].split()] for row in rows]

    expected = select_columns(released["outputs"][command])
    if command == "distances 1":
        # The only spectrum of sim0016 at maximum is flagged warped, and so has no Δ(B-V).
        expected = [row for row in expected if row[0] != "sim0016"]
    assert select_columns(run_json_command(run_cli, command)) == expected


@pytest.mark.parametrize("run_id", [1, 2, 3])
def test_released_runs_verify(restored, run_cli, run_id):
    result = run_cli("runs", "verify", run_id)
    assert result.code == 0, result.out + result.err


@pytest.mark.parametrize("run_id", [1, 2, 3])
def test_released_runs_give_bundles_but_no_list_of_their_data(restored, run_cli, tmp_path, run_id):
    exported = run_cli("runs", "export", run_id, "--output", tmp_path / "run.zip")
    assert "did not record the files that it used" in exported.err
    result = run_cli("runs", "verify", tmp_path / "run.zip")
    assert result.code == 0, result.out + result.err


def test_tokens_and_logins_still_work(restored, released, reader_url):
    for user in released["users"]:
        assert authenticate_token(restored, user["token"]).role == user["role"]
    with psycopg.connect(reader_url) as conn:
        assert conn.execute("SELECT count(*) FROM survey.cv_run").fetchone() == (3,)


def test_the_examples_of_the_released_manual_run(reader_url, monkeypatch):
    with psycopg.connect(reader_url) as conn:
        queries = read_released_examples("sql.md", "sql")
        assert all(conn.execute(query).description for query in queries)
    monkeypatch.setenv("SURVEY_URL", reader_url)
    namespace = {}
    exec("\n".join(read_released_examples("python.md", "python")), namespace)
    assert isinstance(namespace["survey"], Survey)
    namespace["survey"].close()
    assert namespace["peaks"]["mb"].unit == "mag"
