"""Limits on console queries: their number, duration and memory."""

import contextlib
import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import psycopg

from chandlery.access.errors import QueryCancelledError, QueryError, TooManyQueriesError
from chandlery.settings import Settings

MAX_USER_QUERIES = 3
MAX_TOTAL_QUERIES = 15
"""For all users in one process. It is below the size of the web server's thread pool."""

_POLL_INTERVAL_SECONDS = 0.05

_query_counts: Counter[str] = Counter()
_query_counts_lock = threading.Lock()


@contextlib.contextmanager
def reserve_query_slot(user_name: str) -> Iterator[None]:
    """Count a running query of ``user_name``, or raise `TooManyQueriesError` without waiting."""
    with _query_counts_lock:
        if _query_counts[user_name] >= MAX_USER_QUERIES:
            raise TooManyQueriesError(
                f"You have {MAX_USER_QUERIES} queries running, which is the limit. "
                "Wait for one to finish, or close its tab to cancel it."
            )
        if _query_counts.total() >= MAX_TOTAL_QUERIES:
            raise TooManyQueriesError(
                f"The server has {MAX_TOTAL_QUERIES} queries running, which is the limit. "
                "Try again shortly."
            )
        _query_counts[user_name] += 1
    try:
        yield
    finally:
        with _query_counts_lock:
            _query_counts[user_name] -= 1


def has_free_query_slot() -> bool:
    """Whether this process could start a query of a user who is not at the limit."""
    with _query_counts_lock:
        return _query_counts.total() < MAX_TOTAL_QUERIES


def list_users_at_limit() -> list[str]:
    with _query_counts_lock:
        return [name for name, count in _query_counts.items() if count >= MAX_USER_QUERIES]


class QueryMonitor:
    """While entered, cancels a connection's statements on request or when they exceed a limit."""

    def __init__(
        self,
        connection: psycopg.Connection[Any],
        settings: Settings,
        cancel_event: threading.Event | None,
    ) -> None:
        self.error: QueryError | None = None
        """The reason for the cancellation, once there is one."""
        self._connection, self._settings, self._cancel_event = connection, settings, cancel_event
        self._deadline = time.monotonic() + settings.query_seconds
        self._login = connection.info.user
        # Behind a connection pooler, `info.backend_pid` is not the server's process.
        ((self._pid,),) = connection.execute("SELECT pg_backend_pid()")
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._poll_limits, name="query-monitor", daemon=True)

    def __enter__(self) -> QueryMonitor:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self._thread.join()

    def detect_violation(self) -> QueryError | None:
        """Return the reason to stop the query, or None. The first reason is kept."""
        from chandlery.access.processes import get_private_megabytes  # psutil is slow to import

        if self.error:
            return self.error
        timeout, max_megabytes = self._settings.query_seconds, self._settings.query_megabytes
        if self._cancel_event and self._cancel_event.is_set():
            self.error = QueryCancelledError()
        elif time.monotonic() > self._deadline:
            self.error = QueryError(f"The query was stopped: the limit is {timeout:g} s.")
        elif get_private_megabytes(self._pid, self._login) > max_megabytes:
            self.error = QueryError(
                f"The query was stopped: the limit is {max_megabytes} MB of memory."
            )
        return self.error

    def _poll_limits(self) -> None:
        # PostgreSQL ignores a cancel request between two statements, so it is repeated.
        while not self._stop_event.wait(_POLL_INTERVAL_SECONDS):
            if self.detect_violation():
                with contextlib.suppress(psycopg.Error):
                    self._connection.cancel_safe(timeout=5)
