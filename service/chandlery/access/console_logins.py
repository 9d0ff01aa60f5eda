"""The logins under which the service runs SQL on a user's behalf.

PostgreSQL shows a session's query text to all sessions of the same role, so each user has a console
login. It has the privileges of the user's SQL login, whose password the service does not store.
"""

import hmac
import secrets
from typing import Any

import psycopg
from sqlalchemy import Connection, text

from chandlery.access import logins
from chandlery.access.errors import QueryCancelledError, TooManyQueriesError
from chandlery.access.roles import User
from chandlery.backend import Backend
from chandlery.db.connection import connect_database
from chandlery.db.errors import is_connection_limit_error, is_unavailable_error
from chandlery.db.query import get_driver_connection
from chandlery.servers import lifecycle

_LOCAL_CONNECTION_LIMIT = 50


def get_login_name(connection: Connection, user_name: str | None) -> str:
    """Return the console login of ``user_name``; for None, that of commands and `Survey`."""
    database = get_driver_connection(connection).info.dbname
    return f"{database}:{user_name}" if user_name else f"{database}.console"


def connect_as_user(backend: Backend, user: User | None) -> psycopg.Connection[Any]:
    """Connect with the console login of ``user``, creating or repairing it if necessary."""

    def connect_with_login(*, renew: bool) -> psycopg.Connection[Any]:
        with backend.begin() as connection:
            credentials = _ensure_login(connection, user, renew)
        url = lifecycle.ensure_database(backend.settings)
        try:
            return connect_database(url, **credentials)
        except psycopg.Error as error:
            if is_connection_limit_error(error):
                raise TooManyQueriesError(
                    "This login has reached its connection limit. Wait for a query to finish."
                ) from error
            raise

    try:
        user_connection = connect_with_login(renew=False)
    except psycopg.Error as error:
        if not is_unavailable_error(error):
            raise
        # A restored survey has another secret than the server's existing logins.
        user_connection = connect_with_login(renew=True)
    # `cancel_queries` terminates only sessions that exist, so this check must follow the connect.
    try:
        if user:
            backend.read(_check_access, user)
    except BaseException:
        user_connection.close()
        raise
    return user_connection


def cancel_queries(backend: Backend, user_name: str) -> None:
    """Cancel the user's console queries in all processes, including those yet to connect."""
    with backend.begin() as connection:
        connection.execute(
            text("UPDATE store.person SET access_version = DEFAULT WHERE name = :name"),
            {"name": user_name},
        )
    with backend.begin() as connection:
        logins.terminate_sessions(connection, get_login_name(connection, user_name))


def _check_access(connection: Connection, user: User) -> None:
    query = text("SELECT access_version FROM store.person WHERE name = :name")
    access_version = connection.scalar(query, {"name": user.name})
    if access_version is None or user.access_version not in (None, access_version):
        raise QueryCancelledError


def _ensure_login(connection: Connection, user: User | None, renew: bool) -> dict[str, Any]:
    """Return the login's connection parameters; none if the backend is a collaborator's."""
    if not user and not connection.scalar(text("SELECT has_schema_privilege('store', 'USAGE')")):
        return {}
    login = get_login_name(connection, user.name if user else None)
    secret_query = text("SELECT password FROM store.console")
    secret = connection.scalar(secret_query)
    needs_upsert = renew or secret is None or not logins.has_login(connection, login)
    if needs_upsert:
        logins.lock_logins(connection)
        connection.execute(
            text("INSERT INTO store.console (password) VALUES (:secret) ON CONFLICT DO NOTHING"),
            {"secret": secrets.token_hex(24)},
        )
        secret = connection.scalar(secret_query)
    password = hmac.digest(secret.encode(), login.encode(), "sha256").hex()
    if needs_upsert:
        if user:
            _check_access(connection, user)  # or a removed user's login would be recreated
        logins.upsert_login(
            connection,
            login,
            logins.compute_verifier(connection, password),
            logins.USER_CONNECTION_LIMIT if user else _LOCAL_CONNECTION_LIMIT,
        )
    return {"user": login, "password": password}
