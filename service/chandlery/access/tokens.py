"""Web tokens, and the browser sessions that they start. Only the hashes of both are stored."""

import hashlib
import secrets
from datetime import timedelta

from sqlalchemy import Connection, text

from chandlery.access import console_logins
from chandlery.access.roles import Role, User
from chandlery.backend import Backend

SESSION_LIFETIME = timedelta(days=7)

_SELECT_TOKEN_OWNER = """
    SELECT name, role, access_version FROM store.token JOIN store.person USING (name)
    WHERE coalesce(expires_at > now(), true) AND sha256 = {token_sha256}
"""
_SELECT_SESSION_TOKEN = """(
    SELECT token_sha256 FROM store.web_session WHERE sha256 = :sha256 AND expires_at > now()
)"""


def issue_token(connection: Connection, user_name: str, lifetime: timedelta | None = None) -> str:
    token = secrets.token_hex(24)
    connection.execute(
        text(
            "INSERT INTO store.token VALUES (:sha256, :name, now() + CAST(:lifetime AS interval))"
        ),
        {"sha256": _hash_secret(token), "name": user_name, "lifetime": lifetime},
    )
    return token


def authenticate_token(backend: Backend, token: str) -> User | None:
    """Return the owner of ``token``, or None if it is unknown, revoked or expired."""
    return _find_owner(backend, ":sha256", token)


def start_session(backend: Backend, token: str) -> str | None:
    """Return the key of a new session, or None if ``token`` is unknown, revoked or expired."""
    session_key = secrets.token_hex(24)
    with backend.begin() as connection:
        connection.execute(text("DELETE FROM store.web_session WHERE expires_at < now()"))
        row_count = connection.execute(
            text("""
                INSERT INTO store.web_session
                SELECT :sha256, sha256, now() + :lifetime FROM store.token
                WHERE sha256 = :token_sha256 AND coalesce(expires_at > now(), true)
                FOR KEY SHARE
            """),
            {
                "sha256": _hash_secret(session_key),
                "token_sha256": _hash_secret(token),
                "lifetime": SESSION_LIFETIME,
            },
        ).rowcount
    return session_key if row_count else None


def authenticate_session(backend: Backend, session_key: str) -> User | None:
    """Return the session's user, or None if the session or its token has ended."""
    return _find_owner(backend, _SELECT_SESSION_TOKEN, session_key)


def end_session(backend: Backend, session_key: str) -> None:
    """Delete a session, and cancel the queries that the service is running for its user."""
    with backend.begin() as connection:
        user_name = connection.scalar(
            text("""
                DELETE FROM store.web_session USING store.token
                WHERE web_session.sha256 = :sha256 AND token.sha256 = token_sha256 RETURNING name
            """),
            {"sha256": _hash_secret(session_key)},
        )
    if user_name:
        console_logins.cancel_queries(backend, user_name)


def _find_owner(backend: Backend, token_sha256_sql: str, secret: str) -> User | None:
    query = text(_SELECT_TOKEN_OWNER.format(token_sha256=token_sha256_sql))
    with backend.begin() as connection:
        person = connection.execute(query, {"sha256": _hash_secret(secret)}).one_or_none()
    return User(person.name, Role(person.role), person.access_version) if person else None


def _hash_secret(secret: str) -> str:
    """Hash a token or a session key. Each has 192 random bits, so a fast hash suffices."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
