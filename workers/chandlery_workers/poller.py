"""Polling the database in one worker process: on a timer, and when a message arrives."""

import pkgutil
import threading

from chandlery.backend import Backend
from chandlery.db.engine import create_database_engine
from chandlery.db.schema import require_current_schema
from chandlery.servers import lifecycle
from chandlery.settings import Settings
from chandlery.work.heartbeat import ActivityTracker, start_heartbeat
from chandlery.work.periodic_jobs import claim_periodic_job
from chandlery_workers.errors import log_errors
from chandlery_workers.notifier import Notifier
from chandlery_workers.schedule import PERIODIC_JOBS, POLL_INTERVAL_SECONDS


class Poller:
    """Create it after the fork, so that worker processes share no connection."""

    def __init__(self, settings: Settings) -> None:
        self._backend = Backend(settings)
        self._activity = ActivityTracker()
        self._poll_lock = threading.Lock()
        self._stop_event = threading.Event()

    def start(self) -> None:
        """Start the background threads. None depends on the broker or the parent."""
        engine = create_database_engine(lifecycle.ensure_database(self._backend.settings))
        start_heartbeat(engine, "worker", self._activity)
        Notifier(self._backend, is_standby=True).start()
        threading.Thread(target=self._poll_on_timer, name="poller", daemon=True).start()

    def stop(self) -> None:
        """Wait for the current poll, whose batch would otherwise count as a failed attempt."""
        self._stop_event.set()
        with self._poll_lock:
            self._backend.close()

    def poll_database(self) -> bool:
        """Run due jobs, then tasks for a few seconds. Returns whether more may be pending."""
        from chandlery.registry.tasks import run_pending_tasks

        with self._poll_lock, log_errors():
            if not self._stop_event.is_set():
                # At every poll, since a newer version may have migrated the schema.
                require_current_schema(self._backend.engine)
                self._run_due_jobs()
                return run_pending_tasks(self._backend, activity=self._activity)
        return False

    def _poll_on_timer(self) -> None:
        delay = 0.0
        while not self._stop_event.wait(delay):
            # The short delay lets a waiting message take the lock.
            delay = 0.01 if self.poll_database() else POLL_INTERVAL_SECONDS

    def _run_due_jobs(self) -> None:
        for job in PERIODIC_JOBS:
            with self._backend.begin() as conn:
                is_due = claim_periodic_job(conn, job.name, job.interval_seconds)
            if is_due:
                with log_errors():
                    pkgutil.resolve_name(job.function)(self._backend)
