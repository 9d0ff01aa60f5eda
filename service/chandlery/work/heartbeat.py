"""Heartbeats, by which workers and the scheduler report that they are alive and making progress."""

import logging
import os
import socket
import threading
import time
from dataclasses import dataclass
from typing import Literal, NoReturn

from sqlalchemy import Connection, Engine, text

from chandlery.db.errors import DATABASE_ERRORS, summarize_error
from chandlery.work.sessions import acquire_session_key

log = logging.getLogger(__name__)

type Program = Literal["worker", "scheduler"]

HEARTBEAT_INTERVAL_SECONDS = 5.0
HEARTBEAT_TIMEOUT_SECONDS = 30.0
STALL_TIMEOUT_SECONDS = 45.0
"""A process, or the queue, counts as stalled after this long without activity."""
MAX_COMPUTATION_SECONDS = 900.0
"""Using the CPU counts as progress for this long after a poll, so that endless loops are stalls."""
_MIN_COMPUTATION_CPU_SECONDS = 0.25
"""Per heartbeat interval. An idle or blocked worker uses under a tenth of this."""


@dataclass(frozen=True, slots=True)
class Heartbeat:
    """A row of ``survey.heartbeat``."""

    program: Program
    process: str
    heartbeat_age_seconds: float
    inactive_seconds: float
    progress_age_seconds: float | None

    @property
    def is_alive(self) -> bool:
        return self.heartbeat_age_seconds < HEARTBEAT_TIMEOUT_SECONDS

    @property
    def is_stalled(self) -> bool:
        return self.inactive_seconds > STALL_TIMEOUT_SECONDS

    @property
    def is_progressing(self) -> bool:
        age = self.progress_age_seconds
        return age is not None and age < STALL_TIMEOUT_SECONDS


class ActivityTracker:
    """When this process was last active, and last made progress, by `time.monotonic`."""

    def __init__(self) -> None:
        self.polled_at = self.active_at = time.monotonic()
        self.progressed_at: float | None = None
        self._cpu_seconds = time.process_time()
        self._is_downloading = False

    def record_poll(self, starts_download: bool = False) -> None:
        self._is_downloading = starts_download
        self.polled_at = self.active_at = time.monotonic()

    def record_progress(self) -> None:
        self.record_poll()
        self.progressed_at = self.active_at

    def record_ongoing_work(self) -> None:
        """Count a long computation or download as progress, unlike a wait for a lock."""
        previous_cpu_seconds, self._cpu_seconds = self._cpu_seconds, time.process_time()
        is_computing = self._cpu_seconds - previous_cpu_seconds > _MIN_COMPUTATION_CPU_SECONDS
        now = time.monotonic()
        if (
            is_computing or self._is_downloading
        ) and now - self.polled_at < MAX_COMPUTATION_SECONDS:
            self.active_at = self.progressed_at = now


def load_heartbeats(conn: Connection) -> list[Heartbeat]:
    rows = conn.execute(text("SELECT * FROM survey.heartbeat ORDER BY program, process"))
    return [Heartbeat(*row) for row in rows]


def start_heartbeat(engine: Engine, program: Program, activity: ActivityTracker | None) -> None:
    """Send heartbeats from a thread. Without ``activity``, being alive counts as being active."""
    arguments = engine, program, activity
    threading.Thread(target=_send_heartbeats, args=arguments, name="heartbeat", daemon=True).start()


def send_heartbeat(conn: Connection, program: Program, activity: ActivityTracker) -> None:
    """Store this process's heartbeat, which is listed for as long as ``conn`` is open."""
    now = time.monotonic()
    conn.execute(
        text("""
            INSERT INTO store.heartbeat
            VALUES (:key, :program, :process, now(), now() - :inactive * interval '1 s',
                    now() - CAST(:since_progress AS float8) * interval '1 s')
            ON CONFLICT (session_key) DO UPDATE SET (sent_at, active_at, progressed_at)
                = (excluded.sent_at, excluded.active_at, excluded.progressed_at)
        """),
        {
            "key": acquire_session_key(conn),
            "program": program,
            "process": f"{socket.gethostname()}:{os.getpid()}",
            "inactive": now - activity.active_at,
            "since_progress": activity.progressed_at and now - activity.progressed_at,
        },
    )


def _send_heartbeats(
    engine: Engine, program: Program, activity: ActivityTracker | None
) -> NoReturn:
    while True:
        try:
            with engine.connect() as conn:
                conn.detach()  # so that closing it releases its session key
                with conn.begin():
                    _delete_disconnected_heartbeats(conn)
                while True:
                    if activity:
                        activity.record_ongoing_work()
                    with conn.begin():
                        send_heartbeat(conn, program, activity or ActivityTracker())
                    time.sleep(HEARTBEAT_INTERVAL_SECONDS)
        except DATABASE_ERRORS as error:
            log.warning("Cannot send a heartbeat: %s", summarize_error(error))
            time.sleep(HEARTBEAT_INTERVAL_SECONDS / 2)


def _delete_disconnected_heartbeats(conn: Connection) -> None:
    conn.execute(
        text("DELETE FROM store.heartbeat WHERE session_key NOT IN (TABLE store.live_session)")
    )
