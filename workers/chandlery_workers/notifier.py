"""The threads that monitor the service and send notifications, independently of the task queue.

They run in the scheduler, so that stalled workers are reported. Each worker process has a standby
set, which is active only while no scheduler sends heartbeats.
"""

import pkgutil
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import NoReturn

from chandlery.backend import Backend
from chandlery.db.errors import DATABASE_ERRORS
from chandlery.notifications.delivery import deliver_notifications
from chandlery.notifications.endpoints import load_endpoints
from chandlery.operations.health import check_health
from chandlery.operations.monitoring.stalls import StallMonitor
from chandlery.work.heartbeat import load_heartbeats
from chandlery.work.periodic_jobs import claim_periodic_job
from chandlery_workers.errors import log_errors

DELIVERY_INTERVAL_SECONDS = 5
HEALTH_INTERVAL_SECONDS = 15
SURVEY_INTERVAL_SECONDS = 60

# Imported on first use, since they load the science.
_SURVEY_CHECKS = (
    "chandlery.operations.monitoring.windows:record_opening_windows",
    "chandlery.operations.monitoring.digest:record_due_digests",
)


class Notifier:
    def __init__(self, backend: Backend, is_standby: bool) -> None:
        self._backend = backend
        self._is_standby = is_standby
        self._monitor = StallMonitor(backend)

    def start(self) -> None:
        """Give each job a thread, so that a blocked query or a dead endpoint delays no other."""
        for job, interval_seconds in (
            (self.deliver_notifications, DELIVERY_INTERVAL_SECONDS),
            (self.monitor_health, HEALTH_INTERVAL_SECONDS),
            (self.check_survey, SURVEY_INTERVAL_SECONDS),
        ):
            target = partial(_run_periodically, job, interval_seconds)
            threading.Thread(target=target, name=job.__name__, daemon=True).start()

    def deliver_notifications(self, now: datetime | None = None) -> None:
        if self._is_active():
            deliver_notifications(self._backend, now)

    def monitor_health(self, now: datetime | None = None) -> None:
        if self._is_active():
            self._monitor.report_health(check_health(self._backend), now or datetime.now(UTC))
        else:
            self._monitor = StallMonitor(self._backend)  # its observations are out of date

    def check_survey(self, now: datetime | None = None) -> None:
        """Record opening windows and digests."""
        if not (self._is_active() and self._backend.read(load_endpoints)):
            return
        if self._is_standby:
            with self._backend.begin() as conn:
                if not claim_periodic_job(conn, "notifications", SURVEY_INTERVAL_SECONDS):
                    return
        for check in _SURVEY_CHECKS:
            with log_errors(), self._backend.begin() as conn:
                pkgutil.resolve_name(check)(conn, now or datetime.now(UTC))

    def _is_active(self) -> bool:
        if not self._is_standby:
            return True
        try:
            heartbeats = self._backend.read(load_heartbeats)
        except DATABASE_ERRORS:
            return False  # the scheduler reports that, or else every worker would
        return not any(beat.program == "scheduler" and beat.is_alive for beat in heartbeats)


def _run_periodically(job: Callable[[], None], interval_seconds: float) -> NoReturn:
    while True:
        time.sleep(interval_seconds)
        with log_errors():
            job()
