"""A survey whose disk fills up."""

import contextlib
import subprocess

import psutil
import pytest
from psycopg.errors import DiskFull

from chandlery.backend import Backend
from chandlery.registry.tasks import TASK_HANDLERS, run_pending_tasks
from chandlery.servers import lifecycle
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.settings import Settings
from chandlery.work import queue, task_types
from tests.fixtures.servers import has_exited, wait_until
from tests.fixtures.survey import fetch_rows, fetch_survey_state


@pytest.fixture
def small_disk(scratch_home):
    directory = scratch_home()
    mount = ["mount", "-t", "tmpfs", "-o", "size=160m,mode=711", "tmpfs", directory]
    if subprocess.run(mount, capture_output=True).returncode != 0:
        pytest.skip("needs permission to mount a small file system")
    yield directory
    lifecycle.stop_all_services(Settings(home=directory / "home"))
    subprocess.run(["umount", "--lazy", directory], check=True)


def fill_disk(file):
    with file.open("ab", buffering=0) as stream, contextlib.suppress(OSError):
        while stream.write(bytes(2**20)):
            pass


def test_a_full_disk_gives_a_clear_error_and_leaves_the_survey_intact(
    small_disk, run_cli, programme, monkeypatch
):
    monkeypatch.setenv("CHANDLERY_HOME", str(small_disk / "home"))
    backend = Backend()
    assert run_cli("ingest", programme.catalog, next(programme.spectra.iterdir())).code == 0
    before = fetch_survey_state(backend)

    fill_disk(small_disk / "filler")
    code, _, err = run_cli("ingest", programme.spectra)
    assert code == 1
    assert "disk is full" in err

    # The server also crashes, and has no space for recovery.
    server = psutil.Process(Supervisor(Home(backend.settings.home)).get_pid("database"))
    server.kill()
    wait_until(lambda: has_exited(server))
    fill_disk(small_disk / "filler")
    code, _, err = run_cli("ingest", programme.spectra)
    assert code == 1
    assert "disk is full" in err

    (small_disk / "filler").unlink()
    assert run_cli("problems").code == 0
    assert fetch_survey_state(backend) == before
    assert run_cli("ingest", programme.spectra).code == 0
    assert fetch_rows(backend, "SELECT count(*) FROM store.spectrum") == [(90,)]
    backend.close()


def test_a_full_disk_does_not_count_as_a_failed_attempt(unattended, monkeypatch):
    def raise_disk_full(conn, target_ids):
        raise DiskFull

    monkeypatch.setitem(TASK_HANDLERS, task_types.SUPERNOVA, raise_disk_full)
    unattended.run_with_retry(lambda conn: queue.enqueue_tasks(conn, task_types.SUPERNOVA, [1]))
    run_pending_tasks(unattended)
    tasks = fetch_rows(unattended, "SELECT state, attempts, error FROM survey.work")
    assert tasks == [("queued", 0, "DiskFull()")]
