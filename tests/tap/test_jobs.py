"""Asynchronous jobs are private, bounded and durable, and have the limits of their user's SQL."""

import contextlib
import socket
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode, urlsplit

import pytest
import pyvo
from sqlalchemy import text

from chandlery.access import users
from chandlery.access.console import run_query
from chandlery.access.query_limits import MAX_USER_QUERIES, reserve_query_slot
from chandlery.backend import Backend
from chandlery.operations.backup import create_backup
from chandlery.operations.backup_archive import BackupArchive, TableData
from chandlery.tap import jobs, leases
from tests.fixtures.browser import serve_site
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import fetch_rows

QUERY = "SELECT name, ra, dec FROM supernova WHERE ra > 0 ORDER BY name"
SLOW_QUERY = "SELECT COUNT(*) AS slow_marker FROM supernova a, supernova b, supernova c, bin"


@pytest.fixture
def url(backend):
    """Each test has its own server, so that none executes the jobs of a test that has none."""
    with serve_site(backend) as site:
        yield f"{site.url}/tap"


@pytest.fixture
def session(backend, open_session):
    yield open_session()
    execute_sql(backend, "DELETE FROM store.tap_job")


@pytest.fixture
def service(url, session):
    return pyvo.dal.TAPService(url, session=session)


def execute_sql(backend, statement):
    with backend.begin() as conn:
        conn.execute(text(statement))


def list_slow_query_logins(backend):
    query = """
        SELECT usename FROM pg_stat_activity
        WHERE query LIKE '%slow_marker%' AND state = 'active' AND pid <> pg_backend_pid()
          AND backend_type = 'client backend'
    """
    return [login for (login,) in fetch_rows(backend, query)]


@contextlib.contextmanager
def start_service(backend, session):
    with serve_site(backend) as site:
        yield pyvo.dal.TAPService(f"{site.url}/tap", session=session)


def test_pyvo_runs_a_job_whose_result_equals_that_of_sql(backend, service, monkeypatch):
    monkeypatch.setattr(jobs, "_SLICE_BYTES", 10_000)
    table = service.run_async(QUERY).to_table()
    assert list(table.iterrows()) == run_query(backend, QUERY).rows
    assert service.get_job_list() == []


def test_a_failed_job_has_the_querys_error(service):
    with pytest.raises(pyvo.dal.DALQueryError, match='column "nothing" does not exist'):
        service.run_async("SELECT nothing FROM supernova")


def test_parameters_can_change_only_before_a_job_runs(service, session):
    job = service.submit_job(QUERY)
    job.query = "SELECT TOP 1 7 AS n FROM bin"
    assert list(job.run().wait().fetch_result()["n"]) == [7]
    assert session.post(f"{job.url}/parameters", data={"QUERY": QUERY}).status_code == 400


def test_another_user_can_neither_see_nor_change_a_job(url, service, open_session):
    job, other = service.submit_job(QUERY).run().wait(), open_session()
    assert job.job_id not in other.get(f"{url}/async").text
    responses = [other.get(job.url + path) for path in ("", "/parameters", "/results/result")]
    responses += [other.delete(job.url), other.post(f"{job.url}/phase", {"PHASE": "ABORT"})]
    assert {response.status_code for response in responses} == {404}
    assert job.phase == "COMPLETED"


def test_no_view_and_no_backup_has_jobs(backend, service, tmp_path):
    service.submit_job(QUERY).run().wait()
    assert fetch_rows(backend, "SELECT FROM pg_views WHERE definition LIKE '%tap_job%'") == []
    create_backup(backend.settings, tmp_path / "backup")
    items = BackupArchive(backend.settings, tmp_path / "backup").iter_data()
    table_names = {item.name for item in items if isinstance(item, TableData)}
    assert table_names & {"person", "tap_job"} == {"person"}


@pytest.mark.parametrize("action", ["abort", "delete", "renew"])
def test_a_job_runs_under_its_users_login_until_it_is_cancelled(backend, service, session, action):
    job, name = service.submit_job(SLOW_QUERY).run(), session.auth[0]
    assert wait_until(lambda: list_slow_query_logins(backend)) == [f"chandlery:{name}"]
    if action == "renew":
        session.auth = name, users.renew_token(backend, name)
        assert job.wait().phase == "ERROR"
    else:
        getattr(job, action)()
    wait_until(lambda: not list_slow_query_logins(backend))
    assert action != "abort" or job.phase == "ABORTED"


def test_a_disconnect_cancels_a_synchronous_query(backend, url, session):
    path = "/tap/sync?" + urlencode({"LANG": "ADQL", "QUERY": SLOW_QUERY})
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as connection:
        header = f"Host: localhost\r\nAuthorization: Bearer {session.auth[1]}"
        connection.sendall(f"GET {path} HTTP/1.1\r\n{header}\r\n\r\n".encode())
        wait_until(lambda: list_slow_query_logins(backend))
    wait_until(lambda: not list_slow_query_logins(backend))


def test_the_time_limit_of_sql_applies(backend, session):
    settings = backend.settings.model_copy(update={"query_seconds": 0.3})
    with (
        contextlib.closing(Backend(settings)) as limited_backend,
        start_service(limited_backend, session) as service,
    ):
        for run in (service.run_sync, lambda query: service.run_async(query, timeout=60)):
            with pytest.raises(pyvo.dal.DALQueryError, match=r"the limit is 0\.3 s"):
                run(SLOW_QUERY)


def test_a_job_waits_for_a_query_slot_and_fails_if_access_is_revoked(
    backend, url, service, session, open_session
):
    name = session.auth[0]
    with contextlib.ExitStack() as slots:
        for _ in range(MAX_USER_QUERIES):
            slots.enter_context(reserve_query_slot(name))
        assert (
            session.get(f"{url}/sync", params={"LANG": "ADQL", "QUERY": QUERY}).status_code == 429
        )
        job = service.submit_job(QUERY).run()
        assert len(pyvo.dal.TAPService(url, session=open_session()).run_async(QUERY)) > 0
        assert job.phase == "QUEUED"
        session.auth = name, users.renew_token(backend, name)
    assert job.wait().phase == "ERROR"


def test_jobs_and_results_survive_a_restart(backend, session):
    with start_service(backend, session) as service:
        finished_id = service.submit_job(QUERY).run().wait().job_id
        service.submit_job(SLOW_QUERY).run()
        wait_until(lambda: list_slow_query_logins(backend))
    assert fetch_rows(backend, "SELECT phase FROM store.tap_job ORDER BY created_at") == [
        ("COMPLETED",),
        ("QUEUED",),
    ]
    wait_until(lambda: not list_slow_query_logins(backend))
    with start_service(backend, session) as service:
        job = pyvo.dal.AsyncTAPJob(f"{service.baseurl}/async/{finished_id}", session=session)
        assert len(job.fetch_result()) == 3001
        wait_until(lambda: list_slow_query_logins(backend))


@pytest.mark.parametrize(("attempts", "phase"), [(1, "COMPLETED"), (leases.MAX_ATTEMPTS, "ERROR")])
def test_the_job_of_a_killed_server_is_retried_a_few_times(backend, service, attempts, phase):
    job = service.submit_job(QUERY)
    execute_sql(
        backend,
        f"""
        UPDATE store.tap_job SET phase = 'EXECUTING', attempts = {attempts},
            lease_id = gen_random_uuid(), lease_expires_at = now()
        """,
    )
    assert job.wait().phase == phase


def test_jobs_and_stored_results_have_quotas(url, service, session, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_USER_JOBS", 2)
    first_job = service.submit_job(QUERY).run().wait()
    monkeypatch.setattr(leases, "MAX_USER_RESULT_BYTES", 1.5 * int(first_job.result.size))
    with pytest.raises(pyvo.dal.DALQueryError, match="Delete some jobs"):
        service.submit_job(QUERY).run().wait().raise_if_error()
    assert session.post(f"{url}/async").status_code == 429


def test_a_job_expires_and_its_lifetime_cannot_be_extended(backend, service, session):
    job, now = service.submit_job(QUERY), datetime.now(UTC)
    session.post(f"{job.url}/destruction", {"DESTRUCTION": "2999-01-01T00:00:00Z"})
    expires_at = datetime.fromisoformat(session.get(f"{job.url}/destruction").text)
    assert now + timedelta(days=6) < expires_at <= now + timedelta(days=7)
    assert session.post(job.url, {"DESTRUCTION": "2000-01-01"}).status_code == 404
    wait_until(lambda: not fetch_rows(backend, "SELECT FROM store.tap_job"))
