import psycopg
import pytest

from chandlery.access import users


@pytest.fixture
def credentials(backend):
    return users.add_user(backend, "reader1")


@pytest.fixture
def collaborator_connection(credentials):
    """A collaborator's connection, with read-only mode and the statement timeout disabled."""
    with psycopg.connect(credentials.connection_string, autocommit=True) as connection:
        connection.execute("SET default_transaction_read_only = off; SET statement_timeout = 0")
        yield connection
