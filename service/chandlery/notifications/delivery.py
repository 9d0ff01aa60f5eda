"""Sending the outbox's notifications, with retries. No transaction is open during a send."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, text

from chandlery.backend import Backend
from chandlery.notifications.endpoints import Endpoint, load_endpoints
from chandlery.notifications.outbox import Message
from chandlery.notifications.transport import DeliveryError, send_message

log = logging.getLogger(__name__)

RETRY_PERIOD = timedelta(days=7)
MAX_SEPARATE_MESSAGES = 5
"""If more notifications of one event are due, they are combined into one message."""
_MAX_COMBINED_NOTIFICATIONS = 100

# The delay doubles from a minute to an hour. It exceeds the send timeout, so it is also the lease
# that keeps other processes from sending the same notification.
_SELECT_DUE = text("""
    SELECT notification_id, event, title, body, recorded_at
    FROM store.delivery JOIN store.notification USING (notification_id)
    WHERE endpoint_id = :endpoint_id AND state = 'pending' AND (
        attempts = 0
        OR attempted_at + least(2 ^ least(attempts - 1, 6), 60) * interval '1 min'
           <= coalesce(:now, now()))
    ORDER BY notification_id LIMIT :limit FOR UPDATE OF delivery SKIP LOCKED
""")
_START_ATTEMPT = text("""
    UPDATE store.delivery SET attempts = attempts + 1, attempted_at = coalesce(:now, now())
    WHERE endpoint_id = :endpoint_id AND notification_id = ANY(:notification_ids)
""")
_FINISH_ATTEMPT = text("""
    UPDATE store.delivery SET error = :error, state = CASE
        WHEN CAST(:error AS text) IS NULL THEN 'sent'
        WHEN recorded_at + :retry_period < attempted_at THEN 'expired' ELSE 'pending' END
    FROM store.notification
    WHERE endpoint_id = :endpoint_id AND delivery.notification_id = notification.notification_id
      AND delivery.notification_id = ANY(:notification_ids)
""")


def deliver_notifications(backend: Backend, now: datetime | None = None) -> None:
    """Send what is due at ``now``, by default the database's time, to all endpoints at once."""
    if endpoints := backend.read(load_endpoints):
        with ThreadPoolExecutor(len(endpoints), "delivery") as executor:
            list(executor.map(partial(_deliver_to_endpoint, backend, now), endpoints))


def _deliver_to_endpoint(backend: Backend, now: datetime | None, endpoint: Endpoint) -> None:
    """Send in the order of recording, until nothing is due or an attempt fails."""
    error = None
    while error is None:
        with backend.begin() as conn:
            notifications = _claim_notifications(conn, endpoint, now)
        if not notifications:
            return
        try:
            send_message(endpoint.url, _build_message(notifications))
        except DeliveryError as failure:
            error = str(failure)
            log.warning("Cannot notify %s: %s", endpoint.name, error)
        parameters = _identify_deliveries(endpoint, notifications)
        parameters |= {"error": error, "retry_period": RETRY_PERIOD}
        backend.run_with_retry(partial(_finish_attempt, parameters=parameters))


def _claim_notifications(
    conn: Connection, endpoint: Endpoint, now: datetime | None
) -> Sequence[Row[Any]]:
    """Return the notifications of the next message, and count an attempt for them."""
    parameters = {"endpoint_id": endpoint.endpoint_id, "limit": _MAX_COMBINED_NOTIFICATIONS}
    due = conn.execute(_SELECT_DUE, parameters | {"now": now}).all()
    claimed = [notification for notification in due if notification.event == due[0].event]
    if len(claimed) <= MAX_SEPARATE_MESSAGES:
        claimed = claimed[:1]
    if claimed:
        conn.execute(_START_ATTEMPT, _identify_deliveries(endpoint, claimed) | {"now": now})
    return claimed


def _finish_attempt(conn: Connection, parameters: dict[str, Any]) -> None:
    conn.execute(_FINISH_ATTEMPT, parameters)


def _identify_deliveries(endpoint: Endpoint, notifications: Sequence[Row[Any]]) -> dict[str, Any]:
    notification_ids = [notification.notification_id for notification in notifications]
    return {"endpoint_id": endpoint.endpoint_id, "notification_ids": notification_ids}


def _build_message(notifications: Sequence[Row[Any]]) -> Message:
    # A retried message can arrive late and out of order, so each text is dated.
    texts = [
        f"{notification.body}\n({notification.recorded_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC)"
        for notification in notifications
    ]
    suffix = f" (and {len(texts) - 1} more)" if len(texts) > 1 else ""
    return Message(notifications[0].title + suffix, "\n\n".join(texts))
