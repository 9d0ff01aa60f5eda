"""PostgreSQL logins that can read the schema `survey` and do nothing else.

A user can switch off read-only mode and timeouts, so only grants protect the data. Each login
has its own grants and belongs to no group, which leaves it no target for SET ROLE.
"""

from psycopg import sql
from sqlalchemy import Connection, text

from chandlery.db.query import get_driver_connection
from chandlery_pipelines.errors import ChandleryError

ROLE_COMMENT_PREFIX = "Chandlery's read-only login for the database "
"""A stored format, not a message: never reword it.

Followed by the database's name, it is the role comment that identifies a survey's logins. Roles
belong to the server and are in no backup, so a migration could not be relied on to rewrite it.
"""

USER_CONNECTION_LIMIT = 10

# PUBLIC may execute these by default. They store data, write WAL, or block or end other sessions.
_UNSAFE_FUNCTIONS_SQL = """
    SELECT CAST(CAST(oid AS regprocedure) AS text) FROM pg_proc
    WHERE pronamespace = CAST('pg_catalog' AS regnamespace)
      AND (proname ~ '^(lo_|lowrite|loread|pg_(try_)?advisory|pg_logical_emit)'
           OR proname IN ('pg_cancel_backend', 'pg_terminate_backend'))
      AND has_function_privilege('public', oid, 'EXECUTE')
"""

_REVOKE_PUBLIC_SQL = """
    REVOKE ALL ON DATABASE {database} FROM PUBLIC;
    REVOKE CREATE ON SCHEMA public FROM PUBLIC;
"""

# Granting the login to the owner lets an owner who is no superuser see and end its sessions.
_GRANT_SQL = """
    ALTER ROLE {login} LOGIN PASSWORD {verifier} CONNECTION LIMIT {connection_limit};
    ALTER ROLE {login} RESET ALL;
    ALTER ROLE {login} SET search_path = survey, public;
    ALTER ROLE {login} SET default_transaction_read_only = on;
    GRANT {login} TO CURRENT_USER;
    GRANT CONNECT ON DATABASE {database} TO {login};
    GRANT USAGE ON SCHEMA survey TO {login};
    GRANT SELECT ON ALL TABLES IN SCHEMA survey TO {login};
    ALTER DEFAULT PRIVILEGES IN SCHEMA survey GRANT SELECT ON TABLES TO {login};
"""


def lock_logins(connection: Connection) -> None:
    """Serialize changes to logins: concurrent GRANTs fail in PostgreSQL instead of waiting."""
    connection.execute(text("LOCK TABLE store.console IN SHARE ROW EXCLUSIVE MODE"))


def get_login_name(connection: Connection, user_name: str) -> str:
    """Prefix ``user_name`` with the database's name, because roles are server-wide."""
    return f"{get_driver_connection(connection).info.dbname}_{user_name}"


def compute_verifier(connection: Connection, password: str) -> str:
    """Compute the SCRAM hash on the client, so that ``password`` cannot reach the server's log."""
    pgconn = get_driver_connection(connection).pgconn
    return pgconn.encrypt_password(password.encode(), b"", b"scram-sha-256").decode()


def upsert_login(
    connection: Connection, login: str, verifier: str, connection_limit: int = USER_CONNECTION_LIMIT
) -> None:
    """Create ``login``, or update its password and privileges."""
    if len(login.encode()) > 63:
        raise ChandleryError(f"The login {login} is too long for PostgreSQL.")
    comment = ROLE_COMMENT_PREFIX + get_driver_connection(connection).info.dbname
    existing_comments = connection.execute(
        text("SELECT shobj_description(oid, 'pg_authid') FROM pg_roles WHERE rolname = :login"),
        {"login": login},
    ).all()
    if not existing_comments:
        _execute_role_statements(
            connection,
            "CREATE ROLE {login}; COMMENT ON ROLE {login} IS {comment}",
            login,
            comment=comment,
        )
    elif existing_comments != [(comment,)]:
        raise ChandleryError(f"The server already has a role {login} that is not this survey's.")
    _execute_role_statements(
        connection,
        _REVOKE_PUBLIC_SQL + _GRANT_SQL,
        login,
        verifier=verifier,
        connection_limit=connection_limit,
    )
    if get_driver_connection(connection).info.parameter_status("is_superuser") == "on":
        _execute_role_statements(
            connection, "ALTER ROLE {login} SET temp_file_limit = '2GB'", login
        )
        if revocation := build_revocation_sql(connection):
            get_driver_connection(connection).execute(revocation.encode())


def build_revocation_sql(connection: Connection) -> str | None:
    """Return the SQL that a superuser must run before collaborators are added, or None."""
    functions = ", ".join(connection.scalars(text(_UNSAFE_FUNCTIONS_SQL)))
    if not functions:
        return None
    owner = sql.Identifier(get_driver_connection(connection).info.user).as_string()
    return (
        f"REVOKE EXECUTE ON FUNCTION {functions} FROM PUBLIC; "
        f"GRANT EXECUTE ON FUNCTION {functions} TO {owner};"
    )


def revoke_connect(connection: Connection, login: str) -> None:
    """Refuse new sessions. Unlike ALTER ROLE, this cannot be blocked by the user's session."""
    if has_login(connection, login):
        _execute_role_statements(
            connection, "REVOKE CONNECT ON DATABASE {database} FROM {login}", login
        )


def drop_login(connection: Connection, login: str) -> None:
    """Terminate the sessions of ``login`` and drop it. Commit `revoke_connect` first."""
    if has_login(connection, login):
        terminate_sessions(connection, login)
        _execute_role_statements(connection, "DROP OWNED BY {login}; DROP ROLE {login}", login)


def terminate_sessions(connection: Connection, login: str) -> None:
    """Terminate the sessions of ``login``, and wait up to 5 s for each to exit."""
    connection.execute(
        text("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = :login"),
        {"login": login},
    )


def has_login(connection: Connection, login: str) -> bool:
    query = text("SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = :login)")
    return bool(connection.scalar(query, {"login": login}))


def _execute_role_statements(
    connection: Connection, statements: str, login: str, **literals: object
) -> None:
    """Execute DDL, which takes no bound parameters, with psycopg quoting the values."""
    driver = get_driver_connection(connection)
    names = {"login": sql.Identifier(login), "database": sql.Identifier(driver.info.dbname)}
    driver.execute(sql.SQL(statements).format(**names, **literals))
