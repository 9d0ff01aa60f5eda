"""The notifications of a stalled service, and of its recovery."""

import contextlib
from datetime import datetime, timedelta

from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.notifications.endpoints import Endpoint, load_endpoints
from chandlery.notifications.events import Event
from chandlery.notifications.outbox import Message, record_notification
from chandlery.notifications.transport import DeliveryError, send_message
from chandlery.operations.health import Health

GRACE_PERIOD = timedelta(minutes=2)
"""The service must be unhealthy, or healthy again, for this long, so that a restart is ignored."""

_STALLED, _RECOVERED = "stalled", "recovered"
_RECOVERY_MESSAGE = Message("Chandlery has recovered", "The service is healthy again.")


class StallMonitor:
    """Turns a series of health checks into one notification per stall, and one per recovery."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._was_healthy: bool | None = None
        self._changed_at = datetime.min
        self._endpoints: list[Endpoint] = []
        """As last loaded, for use while the database is unavailable."""
        self._directly_notified: set[int] = set()

    def report_health(self, health: Health, now: datetime) -> None:
        if health.ok != self._was_healthy:
            self._was_healthy, self._changed_at = health.ok, now
        is_stable = now - self._changed_at >= GRACE_PERIOD
        if not health.database:
            if is_stable:
                self._send_directly(_build_stall_message(health))
            return
        with self._backend.begin() as conn:
            self._endpoints = load_endpoints(conn, Event.STALL)
            if is_stable:
                _record_state(conn, health, was_reported=bool(self._directly_notified))
        if is_stable:
            self._directly_notified.clear()

    def _send_directly(self, message: Message) -> None:
        """Bypass the outbox, which is in the database. The next check retries a failure."""
        for endpoint in self._endpoints:
            if endpoint.endpoint_id not in self._directly_notified:
                with contextlib.suppress(DeliveryError):
                    send_message(endpoint.url, message)
                    self._directly_notified.add(endpoint.endpoint_id)


def _record_state(conn: Connection, health: Health, was_reported: bool) -> None:
    """Record a change. Its key names its predecessor, so concurrent monitors record it once."""
    query = text("""
        SELECT notification_id, key FROM store.notification WHERE event = :event
        ORDER BY notification_id DESC LIMIT 1
    """)
    last_id, last_key = conn.execute(query, {"event": Event.STALL.value}).first() or (0, _RECOVERED)
    state = _RECOVERED if health.ok else _STALLED
    if was_reported or not last_key.startswith(state):
        message = _RECOVERY_MESSAGE if health.ok else _build_stall_message(health)
        record_notification(conn, Event.STALL, f"{state} after {last_id}", message)


def _build_stall_message(health: Health) -> Message:
    checks = {
        "The broker does not respond.": health.broker,
        "No worker sends heartbeats.": health.workers,
        "The scheduler sends no heartbeats.": health.scheduler,
        "A worker is blocked, or queued tasks are not being completed.": health.progress,
    }
    failures = [failure for failure, has_passed in checks.items() if not has_passed]
    if not health.database:
        failures = ["The database does not respond, or has another version's schema."]
    return Message("Chandlery has stalled", " ".join([*failures, "See `chandlery status`."]))
