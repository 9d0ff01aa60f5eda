"""`chandlery sql`, and the console behind it."""

import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from chandlery.access import console, statements, tokens, users
from chandlery.access.errors import QueryCancelledError, QueryError
from chandlery.api.survey import Survey
from chandlery.backend import Backend
from chandlery.ingest.pipeline import ingest_paths
from chandlery_pipelines.options import ReadOptions

UNBOUNDED_QUERY = "SELECT generate_series(1, 1e12::bigint) AS n"


def test_sql_is_passed_to_the_server_verbatim(cli):
    query = "SELECT '100%' AS a, ':b'::text AS b, 'λ' AS c; -- a comment"
    assert cli("sql", query, "--format=csv")[:2] == (0, "a,b,c\n100%,:b,λ\n")


def test_an_empty_result_keeps_its_columns_and_units(backend):
    table = console.run_query(backend, "SELECT name, ra FROM supernova")
    assert (table.columns, table.rows, table.units) == (["name", "ra"], [], {"ra": "deg"})


def test_explain_returns_a_query_plan(backend):
    table = console.run_query(backend, r"EXPLAIN (VERBOSE, COSTS OFF) SELECT '$$ 100% {a} \';")
    assert table.columns == ["QUERY PLAN"]
    assert table.rows == [("Result",), (r"  Output: '$$ 100% {a} \'::text",)]


def test_an_invalid_statement_is_rejected_with_its_reason(cli):
    for query, reason in [
        ("SELECT nme FROM supernova", 'column "nme" does not exist'),
        ("SELECT 1 / 0", "division by zero"),
        ("SELECT 1; SELECT 2", "one statement"),
        ("SELECT * FROM store.token", "permission denied"),
        ("SELECT set_config('role', 'chandlery', false)", "permission denied"),
        ("ALTER ROLE CURRENT_USER PASSWORD 'mine'", "cannot change anything"),
        ("DELETE FROM schema_revision RETURNING *", "read-only|permission denied"),
        ("", "Only queries"),
    ]:
        code, out, err = cli("sql", query)
        assert (code, out) == (1, "")
        assert any(pattern in err for pattern in reason.split("|")), err


def test_a_query_cannot_disable_its_timeout(backend):
    short_timeout_backend = Backend(backend.settings.model_copy(update={"query_seconds": 0.3}))
    with pytest.raises(QueryError, match=r"limit is 0\.3 s"):
        console.run_query(
            short_timeout_backend,
            "SELECT set_config('statement_timeout', '0', false), pg_sleep(30)",
        )
    short_timeout_backend.close()


def test_an_unbounded_result_is_streamed_or_refused(backend):
    with console.stream_query(backend, UNBOUNDED_QUERY) as result:
        assert list(itertools.islice(result.rows, 3)) == [(1,), (2,), (3,)]
    with (
        console.stream_query(backend, UNBOUNDED_QUERY) as result,
        pytest.raises(QueryError, match="too large"),
    ):
        result.fetch_table(max_bytes=10**6)
    arrays = "SELECT array_fill(0.5::float8, ARRAY[10000]) FROM generate_series(1, 4)"
    with (
        console.stream_query(backend, arrays) as result,
        pytest.raises(QueryError, match="too large"),
    ):
        result.fetch_table(max_bytes=10**6)


@pytest.mark.parametrize("suffix", ["", ";", " -- ;", "; /* ; */ ;"])
def test_an_oversized_row_is_refused_before_it_is_sent(backend, suffix):
    oversized_query = f"SELECT 'λ;', repeat('x', {statements.MAX_ROW_BYTES}){suffix}"
    with (
        pytest.raises(QueryError, match="limit is 20 MB"),
        console.stream_query(backend, oversized_query),
    ):
        pass


def test_the_row_size_guard_preserves_row_order_and_columns(backend):
    query = "SELECT n AS typed, NULL AS typed FROM generate_series(1, 3) AS n ORDER BY n DESC"
    assert console.run_query(backend, query).rows == [(3, None), (2, None), (1, None)]


def test_a_csv_file_appears_only_when_it_is_complete(cli, tmp_path):
    query = "SELECT 1 / (n - {}) FROM generate_series(1, 5000) AS n"
    assert cli("sql", query.format(4000), "--output", tmp_path / "cut.csv").code == 1
    assert cli("sql", query.format(0), "--output", tmp_path / "whole.csv").code == 0
    (file,) = tmp_path.iterdir()
    assert (file.name, len(file.read_text().splitlines())) == ("whole.csv", 5001)


def test_twenty_clients_get_no_errors_during_an_ingest(backend, programme):
    count_query = "SELECT count(*) FROM spectrum"
    with ThreadPoolExecutor(21) as pool:
        ingest = pool.submit(ingest_paths, backend, [programme.spectra], ReadOptions())

        def query_until_ingested(_):
            while not ingest.done():
                console.run_query(backend, count_query)
            return console.run_query(backend, count_query).rows

        assert list(pool.map(query_until_ingested, range(20))) == [[(90,)]] * 20


def test_the_console_repairs_its_login(backend):
    console.run_query(backend, "SELECT 1")
    with backend.begin() as connection:
        connection.execute(text("""ALTER ROLE "chandlery.console" PASSWORD 'another'"""))
    assert console.run_query(backend, "SELECT current_user").rows == [("chandlery.console",)]


def test_a_user_whose_access_was_revoked_after_authentication_cannot_start_a_query(
    backend, credentials, rows
):
    user = tokens.authenticate_token(backend, credentials.token)
    with console.stream_user_query(backend, user, "SELECT current_user") as result:
        assert list(result.rows) == [("chandlery:reader1",)]
    for revoke_access in (users.renew_token, users.remove_user):
        revoke_access(backend, "reader1")
        with (
            pytest.raises(QueryCancelledError),
            console.stream_user_query(backend, user, "SELECT 1"),
        ):
            pass
    assert rows("SELECT rolname FROM pg_roles WHERE rolname LIKE '%reader1'") == []


def test_an_error_message_that_quotes_a_large_value_is_truncated(backend):
    with pytest.raises(QueryError, match="invalid input") as raised:
        console.run_query(backend, "SELECT repeat('x', 100000)::int")
    assert len(str(raised.value)) == 2000


def test_a_collaborators_connection_string_is_enough_for_the_python_api(credentials):
    with Survey(credentials.connection_string) as survey:
        assert survey.sql("SELECT current_user AS login")["login"][0] == "chandlery_reader1"


@pytest.mark.parametrize("command", [["status"], ["sql", "SELECT 1"]])
def test_status_and_sql_import_no_slow_libraries(backend, command):
    script = f"from chandlery.cli.main import main; main({command})"
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", script], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert process.returncode == 0
    assert "psycopg" in imported
    assert not imported & {"alembic", "astropy", "celery", "numpy"}
