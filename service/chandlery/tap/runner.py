"""The threads that execute jobs.

They run in the web server, where they share each user's limits with the SQL console. In a worker,
a long query would delay the survey's own tasks.
"""

import io
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from chandlery.access.errors import QueryCancelledError, QueryError, TooManyQueriesError
from chandlery.access.query_limits import has_free_query_slot, list_users_at_limit
from chandlery.backend import Backend
from chandlery.db.errors import DATABASE_ERRORS, is_transient_error, summarize_error
from chandlery.tap import leases
from chandlery.tap.queries import ChunkThrottle, parse_request, write_result
from chandlery_pipelines.errors import ChandleryError

logger = logging.getLogger(__name__)

MAX_EXECUTING_JOBS = 4
_POLL_INTERVAL_SECONDS = 1.0
_RETRY_DELAY_SECONDS = 3.0


class JobRunner:
    """Executes queued jobs while it is entered. On exit, unfinished jobs return to the queue."""

    def __init__(self, backend: Backend, throttle_chunks: ChunkThrottle) -> None:
        self._backend, self._throttle_chunks = backend, throttle_chunks
        self._cancel_events: dict[UUID, threading.Event] = {}
        self._wake_event, self._stop_event = threading.Event(), threading.Event()

    def __enter__(self) -> None:
        self._stop_event.clear()
        self._thread = threading.Thread(target=self._poll_jobs, name="tap-jobs", daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stop_event.set()
        self.wake()
        self._thread.join()

    def wake(self) -> None:
        """Apply a committed change to a job now, instead of at the next poll."""
        self._wake_event.set()

    def _poll_jobs(self) -> None:
        with ThreadPoolExecutor(MAX_EXECUTING_JOBS, "tap-job") as executor:
            while not self._stop_event.is_set():
                try:
                    self._maintain_leases()
                    self._start_jobs(executor)
                except (ChandleryError, *DATABASE_ERRORS) as error:
                    logger.warning("TAP jobs cannot be polled: %s", summarize_error(error))
                    self._stop_event.wait(_RETRY_DELAY_SECONDS)
                self._wake_event.wait(_POLL_INTERVAL_SECONDS)
                self._wake_event.clear()
            for cancel_event in list(self._cancel_events.values()):
                cancel_event.set()

    def _maintain_leases(self) -> None:
        cancel_events = self._cancel_events.copy()
        with self._backend.begin() as conn:
            renewed_ids = leases.renew_leases(conn, cancel_events)
            leases.sweep_jobs(conn)
        for lease_id in cancel_events.keys() - renewed_ids:
            cancel_events[lease_id].set()

    def _start_jobs(self, executor: ThreadPoolExecutor) -> None:
        while len(self._cancel_events) < MAX_EXECUTING_JOBS and has_free_query_slot():
            with self._backend.begin() as conn:
                lease = leases.claim_job(conn, excluded_users=list_users_at_limit())
            if lease is None:
                return
            self._cancel_events[lease.lease_id] = threading.Event()
            executor.submit(self._run_job, lease)

    def _run_job(self, lease: leases.Lease) -> None:
        try:
            self._execute_query(lease)
        except Exception as error:
            logger.exception("A TAP job of %s failed", lease.user.name)
            if not is_transient_error(error):  # or else the job runs again when its lease expires
                with self._backend.begin() as conn:
                    leases.fail_job(conn, lease, "The server failed. Its log has the cause.")
        finally:
            del self._cancel_events[lease.lease_id]
            self.wake()

    def _execute_query(self, lease: leases.Lease) -> None:
        cancel_event, output = self._cancel_events[lease.lease_id], io.BytesIO()
        try:
            request = parse_request(lease.parameters)
            write_result(
                self._backend, lease.user, request, output, cancel_event, self._throttle_chunks
            )
            media_type = request.response_format.media_type
            with self._backend.begin() as conn:
                leases.complete_job(conn, lease, media_type, output.getvalue())
        except TooManyQueriesError:
            # The delay prevents a busy loop while the login is at its connection limit.
            self._stop_event.wait(_RETRY_DELAY_SECONDS)
            with self._backend.begin() as conn:
                leases.requeue_job(conn, lease)
        except QueryError as error:
            is_interrupted = isinstance(error, QueryCancelledError) and self._stop_event.is_set()
            with self._backend.begin() as conn:
                if is_interrupted:
                    leases.requeue_job(conn, lease)
                else:
                    leases.fail_job(conn, lease, str(error))
