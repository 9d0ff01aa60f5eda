"""A small survey behind a real HTTP server on loopback, shared by each module's tests."""

import contextlib
import itertools

import pytest
import pyvo
import requests
from sqlalchemy import text

from chandlery import Survey
from chandlery.access import users
from tests.fixtures.browser import serve_site
from tests.fixtures.survey import build_spectrum_text

# Uniform on the sphere, with no data but a position.
INSERT_SUPERNOVAE = """
    SELECT setseed(0.5);
    INSERT INTO store.supernova (name, ra, dec, z_conflict, conflicts, first_seen)
    SELECT 'sky' || n, 360 * random(), asind(2 * random() - 1), n % 2 = 0, '{}', now()
    FROM generate_series(1, 3000) AS n;
    INSERT INTO store.supernova (name, ra, dec, z_conflict, conflicts, first_seen)
    VALUES ('north', 0, 90, false, '{}', '2024-03-01 01:02:03.456789+02'),
           ('south', 123, -90, false, '{"z: 0.1 ≠ 0.2"}', now()),
           ('unlocated', NULL, NULL, false, '{}', now());
    ANALYZE store.supernova;
"""


@pytest.fixture(scope="module")
def backend(reset_survey):
    backend = reset_survey()
    with backend.begin() as conn:
        conn.execute(text("ALTER DATABASE chandlery SET TimeZone = 'Asia/Kolkata'"))
        conn.exec_driver_sql(INSERT_SUPERNOVAE, execution_options={"no_parameters": True})
    return backend


@pytest.fixture
def spectra(backend, write):
    """Ingests two spectra of one supernova."""
    paths = [
        write(f"{index}.txt", build_spectrum_text(mjd=55814.0 + index, slope=index / 3))
        for index in (1, 2)
    ]
    with Survey() as survey:
        survey.ingest(write("sne.csv", "name,z_helio,mw_ebv", "2011fe,0.02,0.01"), *paths)


@pytest.fixture(scope="module")
def url(backend):
    with serve_site(backend) as site:
        yield f"{site.url}/tap"


@pytest.fixture(scope="module")
def open_session(backend):
    """Returns the HTTP session of a new user."""
    numbers = itertools.count()
    with contextlib.ExitStack() as exit_stack:

        def create_session():
            name = f"user{next(numbers)}"
            session = exit_stack.enter_context(requests.Session())
            session.auth, session.trust_env = (name, users.add_user(backend, name).token), False
            return session

        yield create_session


@pytest.fixture(scope="module")
def session(open_session):
    return open_session()


@pytest.fixture(scope="module")
def service(url, session):
    return pyvo.dal.TAPService(url, session=session)


@pytest.fixture(scope="module")
def query_tap(service):
    """Returns the rows that pyvo reads, with None for masked cells."""

    def fetch_tap_rows(query):
        columns = service.run_sync(query).to_table().itercols()
        return list(zip(*(column.tolist() for column in columns), strict=True))

    return fetch_tap_rows
