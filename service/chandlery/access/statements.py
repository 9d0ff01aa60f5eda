"""Describing a user's statement, and making the server check each row's size before sending it."""

from typing import Any

import psycopg
from psycopg import sql
from psycopg.pq import ExecStatus

from chandlery.access.errors import QueryError
from chandlery.db.errors import get_syntax_error_index
from chandlery.db.query import ResultColumn, describe_columns

MAX_ROW_BYTES = 20_000_000
"""Measured as text, in which it is sent. Even a streamed result buffers one whole row."""
ROW_TOO_LARGE = "a row is too large"
"""The server's error message quotes this."""

# In plain SQL, only a failing cast can raise the error.
_SIZE_CHECK = f"""
    CAST(CASE WHEN octet_length(CAST({{row}} AS text)) > {MAX_ROW_BYTES}
              THEN '{ROW_TOO_LARGE}' ELSE 'true' END AS boolean)
"""
_SUBQUERY_PREFIX = "SELECT * FROM (SELECT * FROM ("
_SUBQUERY_SUFFIX = f"\n) AS typed OFFSET 0) AS typed WHERE {_SIZE_CHECK.format(row='ROW(typed.*)')}"

_CURSOR_BLOCK = sql.SQL(f"""
    DECLARE
        checked_rows refcursor := 'checked_rows';
        typed record;
    BEGIN
        OPEN checked_rows SCROLL FOR EXECUTE {{statement}};
        LOOP
            FETCH checked_rows INTO typed;
            EXIT WHEN NOT FOUND;
            PERFORM {_SIZE_CHECK.format(row="typed")};
        END LOOP;
        MOVE ABSOLUTE 0 FROM checked_rows;
    END
""")


def describe_statement(connection: psycopg.Connection[Any], statement: str) -> list[ResultColumn]:
    """Return the columns of ``statement`` without running it: an empty stream reports none."""
    response = connection.pgconn.prepare(b"", statement.encode())
    if response.status == ExecStatus.COMMAND_OK:
        response = connection.pgconn.describe_prepared(b"")
    if response.status != ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(response)
    if not response.nfields:
        raise QueryError(
            "Only queries that return rows can be run here: this login cannot change anything."
        )
    cursor = connection.cursor()
    cursor.pgresult = response
    return describe_columns(cursor)


def add_row_size_guard(connection: psycopg.Connection[Any], statement: str) -> str:
    """Return SQL that gives the rows of ``statement``, but fails at one above `MAX_ROW_BYTES`.

    A statement that cannot be a subquery, such as EXPLAIN, is run now, into a server-side cursor.
    """
    if guarded_statement := _wrap_as_subquery(connection, statement):
        return guarded_statement
    block = _CURSOR_BLOCK.format(statement=statement).as_string(connection)
    connection.execute(sql.SQL("DO {}").format(block))
    return "FETCH ALL FROM checked_rows"


def _wrap_as_subquery(connection: psycopg.Connection[Any], statement: str) -> str | None:
    guarded_statement = _SUBQUERY_PREFIX + statement + _SUBQUERY_SUFFIX
    try:
        with connection.transaction():
            describe_statement(connection, guarded_statement)
    except psycopg.Error as error:
        if (error_index := get_syntax_error_index(error)) is None:
            raise
        # Only the parser can tell a closing semicolon from one in a string or comment.
        if guarded_statement[error_index] != ";":
            return None
        return _wrap_as_subquery(connection, guarded_statement[len(_SUBQUERY_PREFIX) : error_index])
    return guarded_statement
