"""`up`, `status`, `down`, health and metrics."""

import json
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from chandlery.backend import Backend
from chandlery.operations import health, metrics
from chandlery.servers import lifecycle
from chandlery.servers.home import Home
from chandlery.servers.supervisor import Supervisor
from chandlery.settings import Settings
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text


def fetch_status(cli):
    rows = json.loads(cli("status", "--format=json").out)
    return {row["item"]: row["state"] or row["count"] for row in rows}


def scrape_gauges(backend):
    families = text_string_to_metric_families(metrics.render_metrics(backend).decode())
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.fixture
def parked(backend, cli, write):
    """A survey with one spectrum, one refused file, and a task that was parked an hour ago."""
    cli("ingest", write("good.txt", build_spectrum_text()), write("bad.txt", "4000 1", "4001 x"))
    with backend.begin() as conn:
        conn.execute(
            text("""
                INSERT INTO store.work (kind, target_id, attempts, error, enqueued_at)
                SELECT 'supernova', supernova_id, 5, 'out of memory', now() - interval '1 hour'
                FROM store.supernova
            """)
        )


def test_status_counts_stored_items_and_problems_and_retry_clears_parked_tasks(parked, cli):
    before = fetch_status(cli)
    assert (before["database"], before["supernovae"], before["spectra"]) == ("running", 1, 1)
    assert (before["problems: refused"], before["problems: parked"]) == (1, 1)
    assert "chandlery retry" in cli("status").err

    assert cli("retry").code == 0
    assert "problems: parked" not in fetch_status(cli)


def test_metrics_report_the_age_of_the_oldest_pending_task(parked, backend):
    assert scrape_gauges(backend)["chandlery_problems", "parked"] == 1
    with backend.begin() as conn:
        conn.execute(text("UPDATE store.work SET attempts = 1, not_before = now() + '1 day'"))
    gauges = scrape_gauges(backend)
    assert gauges["chandlery_oldest_owed_seconds",] == pytest.approx(3600, abs=100)
    assert gauges["chandlery_problems", "parked"] == 0
    assert gauges["chandlery_stored", "spectra"] == gauges["chandlery_up", "broker"] == 1


def test_unreachable_servers_are_reported_without_an_exception(tmp_path):
    unreachable = Settings(
        database_url=f"postgresql:///x?host={tmp_path}", broker_url=f"redis+socket://{tmp_path}/x"
    )
    assert health.check_health(Backend(unreachable)) == health.Health(False, False, False, False)
    assert set(scrape_gauges(Backend(unreachable)).values()) == {0}


def test_a_remote_worker_needs_only_the_two_urls(new_home, run_cli, write, monkeypatch):
    servers = new_home()
    monkeypatch.setenv("CHANDLERY_BROKER_URL", lifecycle.ensure_workers(servers))
    monkeypatch.setenv("CHANDLERY_DATABASE_URL", lifecycle.ensure_database(servers))
    for name in ("worker", "scheduler"):
        Supervisor(Home(servers.home)).stop_program(name)
    unused_home = new_home().home
    monkeypatch.setenv("CHANDLERY_HOME", str(unused_home))
    assert run_cli("migrate").code == 0
    assert run_cli("status", "--check").code == 1

    command = [Path(sys.executable).with_name("chandlery"), "serve"]
    with (
        subprocess.Popen([*command, "worker"]) as worker,
        subprocess.Popen([*command, "scheduler"]) as scheduler,
    ):
        try:
            assert run_cli("ingest", write("a.txt", build_spectrum_text())).code == 0
            assert fetch_status(run_cli)["problems: waiting"] == 1
            wait_until(lambda: run_cli("status", "--check").code == 0)
        finally:
            scheduler.terminate()
            worker.terminate()
    assert not any(unused_home.iterdir())


def test_up_runs_everything_unattended_and_down_stops_it(new_home, run_cli, monkeypatch):
    home = new_home().home
    monkeypatch.setenv("CHANDLERY_HOME", str(home))
    monkeypatch.setenv("CHANDLERY_INBOX_SETTLE_SECONDS", "0.1")
    assert run_cli("status", "--check").code == 1
    assert not any(home.iterdir())

    code, link, _ = run_cli("up")
    assert code == 0
    (home / "inbox/tonight.txt").write_text(build_spectrum_text())
    assert link.startswith("http://127.0.0.1:")
    assert httpx2.get(link.strip(), follow_redirects=True, trust_env=False, timeout=60).is_success
    assert run_cli("up").out.partition("?")[0] == link.partition("?")[0]
    wait_until((home / "inbox/accepted/tonight.txt").exists)
    assert fetch_status(run_cli)["spectra"] == 1
    wait_until(lambda: run_cli("status", "--check").code == 0)

    assert run_cli("down").code == 0
    assert set(fetch_status(run_cli).values()) == {"stopped"}
    assert lifecycle.get_database_url(Settings()) is None
