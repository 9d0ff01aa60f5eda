"""Execution of users' SQL, through a login that can only read the public views."""

import contextlib
import itertools
import math
import sys
import threading
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import Connection, text

from chandlery.access import statements
from chandlery.access.console_logins import connect_as_user
from chandlery.access.errors import QueryCancelledError, QueryError
from chandlery.access.query_limits import QueryMonitor, reserve_query_slot
from chandlery.access.roles import User
from chandlery.backend import Backend
from chandlery.db.errors import describe_statement_error, is_cancellation_error
from chandlery.db.query import ResultColumn, build_result_table
from chandlery.results.table import ResultTable

MAX_RESULT_BYTES = 400_000_000
"""The memory limit of a result that is fetched whole instead of streamed."""

_CONTAINER_TYPES = {list, tuple, dict}


@dataclass(frozen=True, slots=True)
class QueryStream:
    """A query's rows, which can be iterated only inside the ``with`` block that gave them."""

    description: Sequence[ResultColumn]
    rows: Iterator[tuple[Any, ...]]

    @property
    def columns(self) -> list[str]:
        return [column.name for column in self.description]

    def fetch_table(self, max_bytes: int = MAX_RESULT_BYTES) -> ResultTable:
        """Fetch all rows, raising `QueryError` as soon as they exceed ``max_bytes`` in memory."""
        rows, byte_count = [], 0
        for row in self.rows:
            rows.append(row)
            byte_count += _estimate_bytes(row)
            if byte_count > max_bytes:
                raise QueryError(
                    f"The result is too large: it passed {max_bytes // 10**6} MB at row "
                    f"{len(rows):,}. Ask for less, or for CSV, which is streamed."
                )
        table = build_result_table(self.description, rows)
        # The user chooses the name of a computed column, so the name implies no meaning.
        defaults = dict.fromkeys(table.columns, "Computed by the query")
        return replace(table, descriptions={**defaults, **table.descriptions})

    def fetch_head(self, max_rows: int, max_bytes: int) -> tuple[ResultTable, bool]:
        """Fetch the first ``max_rows`` rows, and return them and whether the result has more."""
        head = replace(self, rows=itertools.islice(self.rows, max_rows))
        return head.fetch_table(max_bytes), next(self.rows, None) is not None


def run_query(backend: Backend, statement: str) -> ResultTable:
    """Run ``statement`` for whoever has the backend's credentials, and return its whole result."""
    with stream_query(backend, statement) as result:
        return result.fetch_table()


def run_query_in_snapshot(
    conn: Connection, statement: str, user: User | None = None
) -> ResultTable:
    """Run ``statement`` under the console login of ``user``, on the data that ``conn`` sees."""
    snapshot_id = conn.scalar(text("SELECT pg_export_snapshot()"))
    with (
        reserve_query_slot(user.name) if user else contextlib.nullcontext(),
        _stream_statement(
            Backend.from_connection(conn), user, statement, None, snapshot_id
        ) as result,
    ):
        return result.fetch_table()


def stream_query(backend: Backend, statement: str) -> AbstractContextManager[QueryStream]:
    """Run ``statement`` for whoever has the backend's credentials: a command or `Survey`."""
    return _stream_statement(backend, None, statement, None)


@contextlib.contextmanager
def stream_user_query(
    backend: Backend,
    user: User,
    statement: str,
    cancel_event: threading.Event | None = None,
    time_zone: str | None = None,
) -> Iterator[QueryStream]:
    """Run ``statement`` under the console login and the limits of an authenticated ``user``.

    The query is cancelled when the ``with`` block ends, when any thread sets ``cancel_event``,
    and when the user signs out, gets a new token or is removed. Entering the block and iterating
    the rows can both raise `QueryError` or a subclass.
    """
    with (
        reserve_query_slot(user.name),
        _stream_statement(backend, user, statement, cancel_event, time_zone=time_zone) as result,
    ):
        yield result


@contextlib.contextmanager
def _stream_statement(
    backend: Backend,
    user: User | None,
    statement: str,
    cancel_event: threading.Event | None,
    snapshot_id: str | None = None,
    time_zone: str | None = None,
) -> Iterator[QueryStream]:
    """Run one statement in a read-only transaction that is never committed."""
    if "\0" in statement:
        raise QueryError("The query contains a NUL character.")
    statement = statement.encode(errors="replace").decode()
    with contextlib.closing(connect_as_user(backend, user)) as connection:
        connection.read_only = True
        if snapshot_id:
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            connection.execute(sql.SQL("SET TRANSACTION SNAPSHOT {}").format(snapshot_id))
        with QueryMonitor(connection, backend.settings, cancel_event) as monitor:

            def iterate_rows() -> Generator[tuple[Any, ...]]:
                with _translate_query_errors(monitor):
                    guarded_statement = statements.add_row_size_guard(connection, statement)
                    for row in connection.cursor().stream(guarded_statement.encode()):
                        if monitor.error:  # The server has sent rows ahead of the cancellation.
                            raise monitor.error
                        yield row

            with _translate_query_errors(monitor):
                _configure_transaction(connection, backend.settings.query_seconds)
                if time_zone:
                    connection.execute("SELECT set_config('TimeZone', %s, true)", [time_zone])
                description = statements.describe_statement(connection, statement)
            # Closing the stream cancels a query whose reader has stopped early.
            with contextlib.closing(iterate_rows()) as rows:
                # Most failures precede the first row, while a caller can still report them cleanly.
                first_rows = list(itertools.islice(rows, 1))
                yield QueryStream(description, itertools.chain(first_rows, rows))


def _configure_transaction(connection: psycopg.Connection[Any], timeout_seconds: float) -> None:
    """Also set the server's own timeout, which applies if this process is suspended."""
    timeout_ms = str(math.ceil(1000 * timeout_seconds))
    connection.execute("SELECT set_config('statement_timeout', %s, true)", [timeout_ms])
    connection.execute("SET LOCAL search_path = survey, public; SET LOCAL jit = off")


@contextlib.contextmanager
def _translate_query_errors(monitor: QueryMonitor) -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if is_cancellation_error(error):
            raise monitor.detect_violation() or QueryCancelledError() from error
        message = describe_statement_error(error)
        if f'"{statements.ROW_TOO_LARGE}"' in message:
            message = f"A row is too large: the limit is {statements.MAX_ROW_BYTES // 10**6} MB."
        raise QueryError(message) from error


def _estimate_bytes(cells: Collection[Any]) -> int:
    """Estimate the memory of a row, or of an array or JSON object within one."""
    byte_count = sys.getsizeof(cells) + sum(map(sys.getsizeof, cells))
    if not _CONTAINER_TYPES.isdisjoint(map(type, cells)):
        containers = (cell for cell in cells if type(cell) in _CONTAINER_TYPES)
        byte_count += sum(
            _estimate_bytes(cell.values() if type(cell) is dict else cell) for cell in containers
        )
    return byte_count
