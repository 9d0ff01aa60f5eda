"""What a collaborator can and cannot do with their SQL login."""

import json

import psycopg
import pytest
from psycopg import errors
from sqlalchemy import text

from chandlery.access import console, logins, tokens, users
from chandlery.access.roles import Role, User
from chandlery.backend import Backend
from chandlery.servers import lifecycle, web
from chandlery.settings import Settings
from chandlery_pipelines.errors import ChandleryError

FORBIDDEN_STATEMENTS = [
    "DELETE FROM survey.schema_revision",
    "INSERT INTO store.config VALUES ('dust', 'none')",
    "CREATE TABLE survey.mine (a int)",
    "CREATE TABLE public.mine (a int)",
    "CREATE TEMPORARY TABLE mine (a int)",
    "CREATE SCHEMA mine",
    "CREATE DATABASE mine",
    "DROP VIEW survey.problem",
    "SELECT lo_create(0)",
    "SELECT lo_creat(-1)",
    "SELECT lo_from_bytea(0, 'x')",
    "SELECT pg_logical_emit_message(false, 'x', 'x')",
    "SELECT * FROM store.token",
    "SELECT * FROM store.person",
    "SELECT * FROM store.console",
    "SELECT * FROM store.file",
    "SELECT * FROM pg_authid",
    "SELECT pg_read_file('PG_VERSION')",
    "SET ROLE chandlery",
    "SELECT set_config('role', 'chandlery', false)",
    "SET SESSION AUTHORIZATION chandlery",
    "ALTER ROLE CURRENT_USER SUPERUSER",
    "SET temp_file_limit = -1",
    "SELECT pg_advisory_lock(hashtext('chandlery migrate'))",
    "SELECT pg_try_advisory_xact_lock_shared(hashtext('chandlery claim'))",
    "SELECT pg_terminate_backend(pg_backend_pid())",
    "DO $$ BEGIN LOCK TABLE survey.work IN EXCLUSIVE MODE; END $$",
]


def test_a_collaborator_can_neither_write_nor_read_private_data_nor_change_role(
    collaborator_connection,
):
    def is_denied(statement):
        try:
            collaborator_connection.execute(statement)
        except errors.InsufficientPrivilege:
            return True
        return False

    assert [statement for statement in FORBIDDEN_STATEMENTS if not is_denied(statement)] == []


def test_a_collaborator_reads_every_public_view_including_one_created_later(
    backend, collaborator_connection
):
    with backend.begin() as connection:
        connection.execute(text("CREATE VIEW survey.newer AS SELECT 1"))
    views = collaborator_connection.execute(
        "SELECT viewname FROM pg_views WHERE schemaname = 'survey'"
    ).fetchall()
    counts = {
        view: collaborator_connection.execute(f"SELECT count(*) FROM {view}").fetchone()
        for (view,) in views
    }
    assert counts["supernova"] == (0,)
    assert counts["newer"] == (1,)


def test_a_collaborator_cannot_connect_to_the_servers_other_databases(credentials):
    with pytest.raises(psycopg.OperationalError, match="pg_hba"):
        psycopg.connect(credentials.connection_string, dbname="postgres")


def test_a_removed_user_is_disconnected_even_during_a_transaction(
    backend, credentials, collaborator_connection
):
    collaborator_connection.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC")
    collaborator_connection.execute("BEGIN; ALTER ROLE CURRENT_USER PASSWORD 'mine'")
    assert tokens.authenticate_token(backend, credentials.token) == User("reader1", Role.READER)

    users.remove_user(backend, "reader1")

    assert tokens.authenticate_token(backend, credentials.token) is None
    with pytest.raises(psycopg.OperationalError):
        collaborator_connection.execute("SELECT 1")
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(credentials.connection_string)


def test_only_hashes_of_credentials_are_stored(backend, credentials):
    password = psycopg.conninfo.conninfo_to_dict(credentials.connection_string)["password"]
    with backend.begin() as connection:
        stored = str(connection.execute(text("SELECT * FROM store.person, store.token")).one())
    assert "SCRAM-SHA-256$" in stored
    assert password not in stored
    assert credentials.token not in stored


def test_each_role_includes_those_before_it():
    allowed = {
        role: [required for required in Role if User("x", role).has_role(required)] for role in Role
    }
    assert allowed == {
        "reader": ["reader"],
        "uploader": ["reader", "uploader"],
        "curator": ["reader", "uploader", "curator"],
    }


def test_the_operators_tokens_expire_and_can_be_revoked(backend):
    expired_token = users.issue_operator_token(backend)
    with backend.begin() as connection:
        connection.execute(
            text("UPDATE store.token SET expires_at = expires_at - interval '31 days'")
        )
    assert tokens.authenticate_token(backend, expired_token) is None
    valid_token = users.issue_operator_token(backend)
    assert tokens.authenticate_token(backend, valid_token) == User("operator", Role.CURATOR)
    users.remove_user(backend, "operator")
    assert tokens.authenticate_token(backend, valid_token) is None


def test_users_are_added_listed_and_removed_from_the_command_line(cli):
    (added,) = json.loads(
        cli("users", "add", "Night.Shift", "--role=uploader", "--format=json").out
    )
    with psycopg.connect(added["connection_string"]) as connection:
        assert connection.execute("SELECT count(*) FROM supernova").fetchone() == (0,)
    assert "night.shift,uploader" in cli("users", "list", "--format=csv").out
    for name in ("night.shift", "operator", "'; drop table x", "x" * 40):
        assert cli("users", "add", name).code == 1
    assert cli("users", "remove", "night.shift").code == 0
    assert "There is no user" in cli("users", "remove", "night.shift").err


def test_a_role_without_the_surveys_comment_is_not_modified(backend):
    with backend.begin() as connection:
        connection.execute(text("CREATE ROLE chandlery_theirs LOGIN"))
    with pytest.raises(ChandleryError, match="not this survey's"):
        users.add_user(backend, "theirs")
    assert users.list_users(backend).rows == []


def test_a_login_with_the_first_releases_role_comment_is_recognized(backend):
    comment = "Chandlery''s read-only login for the database chandlery"
    with backend.begin() as connection:
        connection.execute(text("CREATE ROLE chandlery_released LOGIN"))
        connection.execute(text(f"COMMENT ON ROLE chandlery_released IS '{comment}'"))
    credentials = users.add_user(backend, "released")
    with psycopg.connect(credentials.connection_string) as connection:
        assert connection.execute("SELECT current_user").fetchone() == ("chandlery_released",)


def test_sql_host_accepts_collaborators_over_tcp_but_not_the_owner(new_home):
    # Below the ephemeral port range, so that no other connection is assigned it meanwhile.
    port = next(port for port in range(20_000, 30_000) if web.is_port_free("127.0.0.1", port))
    backend = Backend(new_home(sql_host="127.0.0.1", sql_port=port))
    with psycopg.connect(users.add_user(backend, "remote").connection_string) as connection:
        assert connection.execute("SELECT inet_server_port()").fetchone() == (port,)
    with pytest.raises(psycopg.OperationalError, match="rejects"):
        psycopg.connect(lifecycle.ensure_database(backend.settings), host="127.0.0.1")
    backend.close()


def test_an_owner_who_is_no_superuser_is_told_what_a_superuser_must_run(new_home):
    server = new_home()
    lifecycle.ensure_database(server)
    (server.home / "database/pg_hba.conf").write_text("local all all scram-sha-256\n")
    with psycopg.connect(lifecycle.ensure_database(server), autocommit=True) as admin:
        admin.execute("SELECT pg_reload_conf()")
        admin.execute("CREATE ROLE pi LOGIN CREATEROLE PASSWORD 'pw'")
        admin.execute("CREATE DATABASE shared OWNER pi")
    address = f"host={server.home}/sockets dbname=shared user=pi password=pw"
    backend = Backend(Settings(database_url=address))
    assert console.run_query(backend, "SELECT current_user").rows == [("shared.console",)]
    with pytest.raises(ChandleryError, match="superuser") as raised:
        users.add_user(backend, "reader1")

    with psycopg.connect(lifecycle.ensure_database(server), dbname="shared") as admin:
        admin.execute(str(raised.value).partition("\n")[2])
    collaborator_connection = psycopg.connect(users.add_user(backend, "reader1").connection_string)
    with backend.begin() as connection:
        assert logins.build_revocation_sql(connection) is None
    users.remove_user(backend, "reader1")
    with pytest.raises(psycopg.OperationalError):
        collaborator_connection.execute("SELECT 1")
    backend.close()
