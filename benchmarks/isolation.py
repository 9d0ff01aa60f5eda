"""One user's page times while another runs 40 endless queries and has 16 uploads waiting.

Rounds with and without the load alternate, so that both see the same state of the machine.
"""

import itertools
import socket
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from sqlalchemy import text

from benchmarks.harness import report_duration, report_slowdown
from benchmarks.surveys import create_temporary_survey
from chandlery.access import users
from chandlery.access.roles import Role
from chandlery.db.locks import lock_inputs
from chandlery.servers import lifecycle
from chandlery_pipelines.simulation.design import Design
from chandlery_pipelines.simulation.files import write_programme
from tests.fixtures.servers import wait_until
from tests.fixtures.survey import build_spectrum_text

QUERY_COUNT, UPLOAD_COUNT = 40, 16
ROUND_COUNT, REQUESTS_PER_ROUND = 3, 3
MAX_SLOWDOWN = 2
PAGES = ["/", "/supernovae", "/supernova?name=sim0007", "/sample", "/health"]
ENDLESS_ROWS = "SELECT generate_series(1, 1e15::bigint)"
LOADS = {
    "computing": ("/sql", f"SELECT count(*) FROM ({ENDLESS_ROWS}) AS endless"),
    "streaming": ("/sql/csv", ENDLESS_ROWS),
}

_upload_dates = itertools.count(55000)


def count_running_queries(backend):
    query = text("""
        SELECT count(*) FROM pg_stat_activity WHERE usename LIKE '%heavy' AND state = 'active'
    """)
    return backend.read(lambda connection: connection.scalar(query))


def drain_socket(connection):
    with suppress(OSError):
        while connection.recv(2**20):
            pass


@contextmanager
def open_query_tab(url, token, path, query):
    """Submit a query and read its response until the block ends, which closes the connection."""
    with create_client(url, token) as client:
        result_url = client.post(path, data={"query": query}).headers["Location"]
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"GET {result_url} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {token}\r\n\r\n".encode()
        )
        reader = threading.Thread(target=drain_socket, args=[connection])
        reader.start()
        try:
            yield
        finally:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            reader.join()


@contextmanager
def apply_load(backend, url, token, path, query):
    """Keep the queries open and the uploads blocked for the block, then check how both end."""
    with create_client(url, token) as client, ThreadPoolExecutor(UPLOAD_COUNT) as pool:
        with backend.begin() as connection, ExitStack() as tabs:
            lock_inputs(connection)
            uploads = [
                pool.submit(
                    client.post,
                    "/api/uploads",
                    files={"file": (f"{mjd}.txt", build_spectrum_text("2011fe", mjd))},
                )
                for mjd in itertools.islice(_upload_dates, UPLOAD_COUNT)
            ]
            for _ in range(QUERY_COUNT):
                tabs.enter_context(open_query_tab(url, token, path, query))
            wait_until(lambda: count_running_queries(backend))
            yield
            assert count_running_queries(backend)
            assert not any(upload.done() for upload in uploads)
        wait_until(lambda: not count_running_queries(backend), timeout=10)
        assert [upload.result().status_code for upload in uploads] == [201] * UPLOAD_COUNT
    backend.wait_for_workers()


def create_client(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(base_url=url, headers=headers, timeout=100, trust_env=False)


def measure_pages(client, seconds_by_page):
    for _, page in itertools.product(range(REQUESTS_PER_ROUND), PAGES):
        start = time.perf_counter()
        client.get(page).raise_for_status()
        seconds_by_page[page].append(time.perf_counter() - start)


def main():
    with create_temporary_survey(workers=1) as survey, tempfile.TemporaryDirectory() as directory:
        programme = write_programme(Path(directory), Design(20, 5, 200))
        survey.run_cli("ingest", programme.model, programme.data)
        backend, url = survey.backend, lifecycle.start_all_services(survey.settings)
        heavy_token = users.add_user(backend, "heavy", Role.UPLOADER).token
        with create_client(url, users.add_user(backend, "other").token) as client:
            wait_until(lambda: client.get("/health").is_success)
            measure_pages(client, defaultdict(list))
            for name in sys.argv[1:] or LOADS:
                usual, loaded = defaultdict(list), defaultdict(list)
                for _ in range(ROUND_COUNT):
                    measure_pages(client, usual)
                    with apply_load(backend, url, heavy_token, *LOADS[name]):
                        measure_pages(client, loaded)
                for page in PAGES:
                    report_slowdown(
                        f"{page} beside {name} queries, median",
                        statistics.median(loaded[page]),
                        "no load",
                        statistics.median(usual[page]),
                        MAX_SLOWDOWN,
                    )
                report_duration("The slowest of those requests", max(map(max, loaded.values())))


if __name__ == "__main__":
    main()
