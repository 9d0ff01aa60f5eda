"""Sessions end when they should, and no user can see or stall another: on a real HTTP server."""

import contextlib
import itertools
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx2
import pytest
import uvicorn
from sqlalchemy import text

from chandlery.web import concurrency
from chandlery.web.app import create_app
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text

SLOW_QUERY = "SELECT 'private_marker', pg_sleep(20)"
TIMEOUT_SECONDS = 10
"""Below the duration of SLOW_QUERY, so that only a cancellation can end it in time."""


@pytest.fixture
def port(backend):
    listener = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(create_app(backend), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]])
    thread.start()
    yield listener.getsockname()[1]
    server.should_exit = True
    thread.join()


@pytest.fixture
def add_user(cli):
    def add_uploader(name):
        return json.loads(cli("users", "add", name, "--role=uploader", "--format=json").out)[0][
            "token"
        ]

    return add_uploader


@pytest.fixture
def open_browser(port):
    """Returns a client, which is signed in through the form if a token is given."""
    url = f"http://127.0.0.1:{port}"
    with contextlib.ExitStack() as exit_stack:

        def create_browser(token=None, cookies=None):
            browser = exit_stack.enter_context(
                httpx2.Client(
                    base_url=url,
                    headers={"Origin": url},
                    cookies=cookies,
                    timeout=TIMEOUT_SECONDS,
                    trust_env=False,
                )
            )
            if token:
                assert browser.post("/login", data={"token": token}).status_code == 303
            return browser

        yield create_browser


@pytest.fixture
def pool():
    with ThreadPoolExecutor(20) as executor:
        yield executor


@pytest.fixture
def count_running(rows):
    query = """
        SELECT FROM pg_stat_activity
        WHERE query LIKE '%private_marker%' AND state = 'active' AND pid <> pg_backend_pid()
    """
    return lambda: len(rows(query))


def post_query(browser, query, path="/sql"):
    return browser.post(path, data={"query": query}, follow_redirects=True)


def test_the_cookie_and_the_token_are_not_interchangeable(add_user, open_browser):
    token = add_user("ann")
    ((cookie_name, cookie),) = open_browser(token).cookies.items()
    assert open_browser(cookies={cookie_name: cookie}).get("/upload").status_code == 200
    assert open_browser(cookies={cookie_name: token}).get("/upload").status_code == 401
    bearer = {"Authorization": f"Bearer {cookie}"}
    assert open_browser().get("/upload", headers=bearer).status_code == 401


def test_signing_out_invalidates_a_copy_of_the_cookie_but_no_other_session(add_user, open_browser):
    token = add_user("ann")
    browser, other_browser = open_browser(token), open_browser(token)
    copy = open_browser(cookies=dict(browser.cookies))
    browser.post("/logout")
    assert [client.get("/upload").status_code for client in (copy, other_browser)] == [401, 200]


@pytest.mark.parametrize("table", ["web_session", "token"])
def test_a_session_ends_when_it_or_its_token_expires(backend, add_user, open_browser, table):
    browser = open_browser(add_user("ann"))
    with backend.begin() as connection:
        connection.execute(text(f"UPDATE store.{table} SET expires_at = now()"))
    assert browser.get("/upload").status_code == 401


def test_a_new_token_replaces_the_old_one(cli, add_user, open_browser):
    old_token = add_user("ann")
    (renewed,) = json.loads(cli("users", "renew", "Ann", "--format=json").out)
    assert open_browser(renewed["token"]).get("/upload").status_code == 200
    assert open_browser().post("/login", data={"token": old_token}).status_code == 401
    assert "There is no user" in cli("users", "renew", "nobody").err


@pytest.mark.parametrize(
    ("action", "path"), [("logout", "/sql"), ("renew", "/sql"), ("remove", "/sql/csv")]
)
def test_revoking_access_cancels_only_that_users_queries(
    cli, add_user, open_browser, pool, count_running, action, path
):
    ann, bob = open_browser(add_user("ann")), open_browser(add_user("bob"))
    responses = [pool.submit(post_query, browser, SLOW_QUERY, path) for browser in (ann, bob)]
    wait_until(lambda: count_running() == 2)

    if action == "logout":
        open_browser(cookies=dict(ann.cookies)).post("/logout")
    else:
        assert cli("users", action, "ann").code == 0

    response = responses[0].result()
    assert (response.status_code, "was cancelled" in response.text) == (400, True)
    assert ann.get("/upload").status_code == 401
    assert count_running() == 1
    bob.post("/logout")


def test_a_user_cannot_read_anothers_query_text(add_user, open_browser, pool, count_running):
    ann, bob = open_browser(add_user("ann")), open_browser(add_user("bob"))
    pool.submit(post_query, ann, SLOW_QUERY)
    wait_until(count_running)
    activity_query = "SELECT query FROM pg_stat_activity"
    assert "private_marker" not in post_query(bob, activity_query, "/sql/csv").text
    assert "private_marker" in post_query(ann, activity_query, "/sql/csv").text
    ann.post("/logout")


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("/sql", SLOW_QUERY),
        ("/sql/csv", SLOW_QUERY),
        ("/sql/csv", "SELECT 'private_marker', generate_series(1, 1e12::bigint)"),
    ],
)
def test_a_closed_tab_cancels_its_query(port, add_user, open_browser, count_running, path, query):
    token = add_user("ann")
    url = open_browser(token).post(path, data={"query": query}).headers["Location"]
    request = f"GET {url} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port)) as tab:
        tab.sendall(request.encode())
        wait_until(count_running)
    wait_until(lambda: not count_running(), TIMEOUT_SECONDS)


def test_a_fourth_query_is_refused_and_other_requests_are_not(
    add_user, open_browser, pool, count_running
):
    token = add_user("ann")
    ann, bob = open_browser(token), open_browser(add_user("bob"))
    responses = [pool.submit(post_query, ann, SLOW_QUERY) for _ in range(3)]
    wait_until(lambda: count_running() == 3)
    for path in ("/sql", "/sql/csv"):
        refusal = post_query(ann, "SELECT 1", path)
        assert (refusal.status_code, "3 queries running" in refusal.text) == (429, True)
    assert [ann.get("/sql").status_code, post_query(bob, "SELECT 1").status_code] == [200, 200]

    ann.post("/logout")
    assert [response.result().status_code for response in responses] == [400] * 3
    assert post_query(open_browser(token), "SELECT 1").status_code == 200


def test_a_stream_pauses_only_while_a_page_is_being_served(monkeypatch):
    pauses, times = [], itertools.count(step=0.01)
    clock = SimpleNamespace(sleep=pauses.append, monotonic=lambda: next(times))
    monkeypatch.setattr(concurrency, "time", clock)
    throttle = concurrency.StreamThrottle()
    chunks = throttle.throttle_chunks(iter("abc"))
    assert next(chunks) == "a"
    with throttle.track_page():
        assert next(chunks) == "b"
    assert (list(chunks), pauses) == (["c"], [pytest.approx(0.07)])


def submit_uploads(pool, browser, upload_count):
    return [
        pool.submit(
            browser.post,
            "/api/uploads",
            files={"file": (f"{index}.txt", build_spectrum_text(mjd=55814 + index))},
            timeout=60,
        )
        for index in range(upload_count)
    ]


def count_lock_waiters(connection):
    return connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))


def test_waiting_uploads_hold_two_connections_and_are_stored_later(
    backend, add_user, open_browser, pool
):
    ann, bob = open_browser(add_user("ann")), open_browser(add_user("bob"))
    with backend.begin() as connection:
        connection.execute(text("LOCK TABLE store.claim IN SHARE ROW EXCLUSIVE MODE"))
        uploads = submit_uploads(pool, ann, 16)
        wait_until(lambda: count_lock_waiters(connection) >= 2)
        assert [browser.get("/").status_code for browser in (ann, bob)] == [200, 200]
        assert count_lock_waiters(connection) == 2
    assert [upload.result().status_code for upload in uploads] == [201] * 16


def test_a_full_queue_refuses_and_a_queued_request_is_authenticated_again(
    backend, cli, add_user, open_browser, pool, monkeypatch
):
    monkeypatch.setattr("chandlery.web.concurrency.MAX_USER_QUEUE_LENGTH", 1)
    ann = open_browser(add_user("ann"))
    with backend.begin() as connection:
        connection.execute(text("LOCK TABLE store.claim IN SHARE ROW EXCLUSIVE MODE"))
        uploads = submit_uploads(pool, ann, 4)
        wait_until(lambda: any(upload.done() for upload in uploads))
        cli("users", "remove", "ann")
    assert sorted(upload.result().status_code for upload in uploads) == [201, 201, 401, 429]


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN (VERBOSE) SELECT repeat('x', 21000000)",
        "SELECT array_fill(1e131071::numeric, ARRAY[200])",  # 2 kB in binary, 26 MB as text
    ],
)
def test_no_statement_escapes_the_row_size_limit(add_user, open_browser, query):
    assert post_query(open_browser(add_user("ann")), query, "/sql/csv").status_code == 400


def test_a_query_that_exceeds_the_memory_limit_is_stopped(backend, add_user, open_browser):
    backend.settings = backend.settings.model_copy(update={"query_megabytes": 40})
    query = "SELECT pg_sleep(20) FROM repeat('x', 60000000)"
    assert "40 MB of memory" in post_query(open_browser(add_user("ann")), query).text
