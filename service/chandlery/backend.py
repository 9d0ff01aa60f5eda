"""The handle on one survey's servers that every service function works through."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Concatenate

from sqlalchemy import Connection, Engine
from tenacity import Retrying, retry_if_exception, stop_after_delay, wait_fixed

from chandlery.db.engine import create_database_engine, open_snapshot
from chandlery.db.errors import is_transient_error
from chandlery.db.schema import require_current_schema
from chandlery.servers import broker_queue, lifecycle
from chandlery.servers.home import Home
from chandlery.settings import Settings
from chandlery.work import queue
from chandlery_pipelines.errors import ChandleryError

RETRY_TIMEOUT_SECONDS = 90.0
"""How long a client waits for an unreachable server, or for a worker to claim pending tasks."""
_WAKE_INTERVAL_SECONDS = 2.0


class Backend:
    """Starts embedded servers when they are first needed, or uses those that the settings name."""

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or Settings()

    @cached_property
    def engine(self) -> Engine:
        engine = create_database_engine(lifecycle.ensure_database(self.settings))
        require_current_schema(engine)
        engine.update_execution_options(backend=self)
        return engine

    @staticmethod
    def from_connection(conn: Connection) -> Backend:
        """Return the backend whose engine opened ``conn``."""
        return conn.get_execution_options()["backend"]

    def begin(self) -> AbstractContextManager[Connection]:
        """Begin a transaction that commits at the end of its ``with`` block."""
        return self.engine.begin()

    def open_snapshot(self) -> Connection:
        """Open a read-only connection whose queries all see the survey at one moment."""
        return open_snapshot(self.engine)

    def read[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call ``function`` with a snapshot as its first argument."""
        with self.open_snapshot() as conn:
            return function(conn, *args, **kwargs)

    def write[**P, T](
        self, function: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call ``function`` in a transaction, and wake the workers if tasks are then pending."""
        with self.begin() as conn:
            result = function(conn, *args, **kwargs)
            has_pending_tasks = queue.has_pending_tasks(conn)
        if has_pending_tasks:
            self.wake_workers()
        return result

    def run_with_retry[T](self, transaction: Callable[[Connection], T]) -> T:
        """Run an idempotent ``transaction``, retrying it across a restart of the server."""
        engine = self.engine

        def run_transaction() -> T:
            with engine.begin() as conn:
                return transaction(conn)

        retrying = Retrying(
            retry=retry_if_exception(is_transient_error),
            stop=stop_after_delay(RETRY_TIMEOUT_SECONDS),
            wait=wait_fixed(0.5),
            before_sleep=lambda _: self._check_free_space(),
            reraise=True,
        )
        return retrying(run_transaction)

    def start_workers(self) -> None:
        """Start the embedded workers, without waiting until they are ready."""
        if self.settings.embedded:
            lifecycle.ensure_workers(self.settings)

    def wake_workers(self) -> None:
        """Send a wake-up message, after the commit. Without it, workers poll within seconds."""
        if not self.settings.embedded and self.settings.broker_url is None:
            return  # A collaborator has a database URL only.
        broker_queue.send_wake_message(lifecycle.ensure_workers(self.settings))

    def wait_for_workers(
        self,
        on_progress: Callable[[int], None] = lambda pending_count: None,
        get_backlog: Callable[[Connection], queue.Backlog] = queue.get_backlog,
    ) -> None:
        """Return when derived data are current, passing the pending count to ``on_progress``."""
        last_activity = time.monotonic()
        last_wake = -RETRY_TIMEOUT_SECONDS
        poll_interval = 0.01
        while (backlog := self.run_with_retry(get_backlog)).pending_count:
            on_progress(backlog.pending_count)
            now = time.monotonic()
            if backlog.is_progressing:
                last_activity = now
            elif now - last_activity > RETRY_TIMEOUT_SECONDS:
                raise ChandleryError(
                    f"No worker has made progress for {RETRY_TIMEOUT_SECONDS:g} s. "
                    "Nothing is lost: the tasks stay queued. See `chandlery status`."
                )
            if not backlog.running_count and now - last_wake > _WAKE_INTERVAL_SECONDS:
                self.wake_workers()
                last_wake = time.monotonic()
            # Counting a long queue takes time from the workers, and it cannot be empty soon.
            time.sleep(max(poll_interval, min(backlog.pending_count / 1000, 1.0)))
            poll_interval = min(poll_interval * 1.1, 0.1)

    def close(self) -> None:
        if "engine" in vars(self):
            self.engine.dispose()

    def _check_free_space(self) -> None:
        """A server without space for its log crashes and cannot restart, so a retry is useless."""
        if self.settings.embedded:
            Home(self.settings.home).check_free_space()
