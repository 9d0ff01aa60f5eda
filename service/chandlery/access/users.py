"""Users: each has a read-only SQL login and a web token with a role."""

import re
import secrets
import socket
from dataclasses import dataclass, field
from datetime import timedelta
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, text

from chandlery.access import console_logins, logins
from chandlery.access.roles import Role
from chandlery.access.tokens import issue_token
from chandlery.backend import Backend
from chandlery.results.table import ResultTable
from chandlery.servers import lifecycle
from chandlery.settings import Settings
from chandlery_pipelines.errors import ChandleryError

OPERATOR = "operator"
"""The user name of the sign-in links that `chandlery up` prints."""

_OPERATOR_TOKEN_LIFETIME = timedelta(days=30)
_NAME_PATTERN = re.compile(r"[a-z][a-z0-9._-]{0,31}")


@dataclass(frozen=True, slots=True)
class Credentials:
    """Displayed once: only their hashes are stored."""

    token: str = field(repr=False)
    connection_string: str = field(repr=False)


def add_user(backend: Backend, name: str, role: Role = Role.READER) -> Credentials:
    """Create a user with a SQL login and a web token."""
    name = _normalize_name(name)
    if not _NAME_PATTERN.fullmatch(name):
        raise ChandleryError(
            "A name has up to 32 characters: a letter, then letters, digits, '.', '_' or '-'."
        )
    password = secrets.token_hex(20)
    with backend.begin() as connection:
        logins.lock_logins(connection)
        verifier = logins.compute_verifier(connection, password)
        if name == OPERATOR or not _insert_person(connection, name, Role(role), verifier):
            raise ChandleryError(
                f"The name {name} is taken. For a new token, run `chandlery users renew`. For a "
                "new password or role, remove the user and add them again."
            )
        login = logins.get_login_name(connection, name)
        logins.upsert_login(connection, login, verifier)
        if revocation := logins.build_revocation_sql(connection):
            raise ChandleryError(
                "Any login could store large objects and take locks here. Have a superuser run "
                f"this once in the survey's database, then add the user again:\n{revocation}"
            )
        token = issue_token(connection, name)
    return Credentials(token, _build_connection_string(backend.settings, login, password))


def invite_user(backend: Backend, name: str, role: Role) -> ResultTable:
    """Add a user, and return their credentials with instructions for the operator."""
    backend.start_workers()  # The watchdog runs in the scheduler, which starts with them.
    credentials = add_user(backend, name, role)
    notes = ["Pass these on privately. They cannot be shown again."]
    if backend.settings.embedded and not backend.settings.sql_host:
        notes.append(
            "The connection string works only for your account on this machine. For others, put "
            f"CHANDLERY_SQL_HOST=127.0.0.1 (or a public address) in {backend.settings.home}"
            "/settings.env and run `chandlery up`; `chandlery users list` then shows the address."
        )
    row = (_normalize_name(name), role.value, credentials.token, credentials.connection_string)
    return ResultTable(["name", "role", "token", "connection_string"], [row], notes=notes)


def renew_token(backend: Backend, name: str) -> str:
    """Replace a user's token, which ends their web sessions and cancels their console queries."""
    name = _normalize_name(name)
    with backend.begin() as connection:
        _lock_person(connection, name)
        connection.execute(text("DELETE FROM store.token WHERE name = :name"), {"name": name})
        token = issue_token(
            connection, name, _OPERATOR_TOKEN_LIFETIME if name == OPERATOR else None
        )
    console_logins.cancel_queries(backend, name)
    return token


def remove_user(backend: Backend, name: str) -> None:
    """Revoke a user's tokens, terminate their sessions and drop their logins."""
    name = _normalize_name(name)
    with backend.begin() as connection:
        logins.lock_logins(connection)
        _lock_person(connection, name)
        connection.execute(text("DELETE FROM store.person WHERE name = :name"), {"name": name})
        login_names = [console_logins.get_login_name(connection, name)]
        if name != OPERATOR:
            login_names.append(logins.get_login_name(connection, name))
        for login in login_names:
            logins.revoke_connect(connection, login)
    with backend.begin() as connection:
        logins.lock_logins(connection)
        for login in login_names:
            logins.drop_login(connection, login)


def list_users(backend: Backend) -> ResultTable:
    """List the users, with connection strings that omit the password."""
    with backend.begin() as connection:
        persons = connection.execute(text("SELECT * FROM store.person ORDER BY name")).all()
        rows = [
            (
                person.name,
                person.role,
                person.added_at,
                person.verifier
                and _build_connection_string(
                    backend.settings, logins.get_login_name(connection, person.name)
                ),
            )
            for person in persons
        ]
    return ResultTable(["name", "role", "added_at", "connection_string"], rows)


def issue_operator_token(backend: Backend) -> str:
    """Issue a curator token. It expires, because every `chandlery up` issues another."""
    with backend.begin() as connection:
        connection.execute(text("DELETE FROM store.token WHERE expires_at < now()"))
        _insert_person(connection, OPERATOR, Role.CURATOR, verifier=None)
        return issue_token(connection, OPERATOR, _OPERATOR_TOKEN_LIFETIME)


def create_sign_in_link(backend: Backend, base_url: str) -> str:
    """Create a link that signs the operator in to the web site at ``base_url``."""
    return f"{base_url}/login?token={issue_operator_token(backend)}"


def restore_logins(connection: Connection) -> None:
    """Recreate the logins of a restored survey's users, with their previous passwords."""
    logins.lock_logins(connection)
    # A session in the backup may have been signed out since.
    connection.execute(text("DELETE FROM store.web_session"))
    persons = text("SELECT name, verifier FROM store.person WHERE verifier IS NOT NULL")
    for name, verifier in connection.execute(persons).all():
        logins.upsert_login(connection, logins.get_login_name(connection, name), verifier)


def _normalize_name(name: str) -> str:
    return name.strip().lower()


def _lock_person(connection: Connection, name: str) -> None:
    query = text("SELECT name FROM store.person WHERE name = :name FOR UPDATE")
    if not connection.scalar(query, {"name": name}):
        raise ChandleryError(f"There is no user {name}. See `chandlery users list`.")


def _insert_person(connection: Connection, name: str, role: Role, verifier: str | None) -> bool:
    insertion = text("""
        INSERT INTO store.person (name, role, verifier) VALUES (:name, :role, :verifier)
        ON CONFLICT DO NOTHING RETURNING name
    """)
    return bool(
        connection.scalar(insertion, {"name": name, "role": role.value, "verifier": verifier})
    )


def _build_connection_string(settings: Settings, login: str, password: str = "") -> str:
    """Build a URL for psql and `Survey` from the server's address and ``login``."""
    owner_parameters = conninfo_to_dict(lifecycle.ensure_database(settings))
    address: dict[str, object] = {
        key: owner_parameters[key] for key in ("host", "port", "sslmode") if key in owner_parameters
    }
    if host := settings.sql_host:
        public_host = socket.getfqdn() if host in ("0.0.0.0", "::") else host
        address |= {"host": public_host, "port": settings.sql_port}
    database = quote(str(owner_parameters.get("dbname", owner_parameters.get("user", ""))), safe="")
    user = quote(login) + (f":{password}" if password else "")
    return f"postgresql://{user}@/{database}?{urlencode(address, safe='/')}"
