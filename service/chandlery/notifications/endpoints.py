"""Configuring the endpoints that notifications are sent to."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, text

from chandlery.backend import Backend
from chandlery.db.query import get_driver_connection, query_table
from chandlery.notifications.events import DEFAULT_DIGEST_HOUR, Event
from chandlery.notifications.outbox import Message
from chandlery.notifications.transport import get_service_name, send_message
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError

# No message quotes a name that is not stored: it may be a URL in the wrong position.
_NAME_PATTERN = re.compile(r"[\w.-]{1,40}")
_UNKNOWN_NAME = "No endpoint has that name. `chandlery notify list` shows the names."


@dataclass(frozen=True, slots=True)
class Endpoint:
    endpoint_id: int
    name: str
    events: list[str]
    url: str = field(repr=False)


def load_endpoints(conn: Connection, event: Event | None = None) -> list[Endpoint]:
    """Return all endpoints, or those that subscribe to ``event``."""
    rows = conn.execute(text("SELECT endpoint_id, name, events, url FROM store.endpoint"))
    return [Endpoint(*row) for row in rows if event is None or event in row.events]


def add_endpoint(
    conn: Connection,
    name: str,
    url: str,
    events: Collection[str] = (),
    digest_hour: int = DEFAULT_DIGEST_HOUR,
) -> None:
    """Subscribe ``url`` to ``events``, by default all. An existing ``name`` keeps its queue."""
    if not _NAME_PATTERN.fullmatch(name):
        raise ChandleryError(
            "The name, which precedes the URL, must have 1 to 40 letters, digits, '.', '_' or '-'."
        )
    if not set(events) <= set(Event):
        raise ChandleryError(f"events must be among {', '.join(Event)}.")
    if digest_hour not in range(24):
        raise ChandleryError(f"digest_hour must be an integer from 0 to 23; got {digest_hour}.")
    url = url.strip()
    service = get_service_name(url)
    event_names = [event.value for event in Event if event in events or not events]
    due_at = get_next_digest_time(datetime.now(UTC), digest_hour)
    # Through the driver, since SQLAlchemy's errors quote a statement's parameters.
    get_driver_connection(conn).execute(t"""
        INSERT INTO store.endpoint (name, url, service, events, digest_due_at, digested_reading_id)
        SELECT {name}, {url}, {service}, {event_names}, {due_at}, coalesce(max(reading_id), 0)
        FROM store.reading
        ON CONFLICT (name) DO UPDATE SET (url, service, events, digest_due_at)
            = (excluded.url, excluded.service, excluded.events, excluded.digest_due_at)
    """)


def get_next_digest_time(now: datetime, hour: int) -> datetime:
    """Return the first time after ``now`` at which it is ``hour`` o'clock in UTC."""
    today = now.astimezone(UTC).replace(hour=hour, minute=0, second=0, microsecond=0)
    return today if today > now else today + timedelta(days=1)


def remove_endpoint(conn: Connection, name: str) -> None:
    """Delete the endpoint, with its pending deliveries."""
    statement = text("DELETE FROM store.endpoint WHERE endpoint_id = :endpoint_id")
    conn.execute(statement, {"endpoint_id": _find_endpoint(conn, name).endpoint_id})


def send_test_message(backend: Backend, name: str) -> None:
    """Send a message from this process, bypassing the outbox. Raises if it is not accepted."""
    endpoint = backend.read(_find_endpoint, name)
    body = f"The endpoint {name} works. Its events are: {', '.join(endpoint.events)}."
    send_message(endpoint.url, Message("Test from Chandlery", body))


def list_endpoints(conn: Connection) -> ResultTable:
    table = query_table(
        conn,
        """
        SELECT name, service, array_to_string(events, ' ') AS events,
               CASE WHEN 'digest' = ANY(events) THEN digest_due_at END AS next_digest,
               count(*) FILTER (WHERE state = 'sent') AS sent,
               count(*) FILTER (WHERE state = 'pending') AS pending,
               count(*) FILTER (WHERE state = 'expired') AS expired,
               (SELECT error FROM store.failing_endpoint WHERE endpoint = name) AS error
        FROM store.endpoint LEFT JOIN store.delivery USING (endpoint_id)
        GROUP BY endpoint_id ORDER BY name
        """,
    )
    note = "There is no endpoint, so nothing is sent. Add one with `chandlery notify add`."
    return table if table.rows else replace(table, notes=[note])


def list_notifications(conn: Connection) -> ResultTable:
    return query_table(
        conn,
        """
        SELECT recorded_at, event, title, endpoint, state, attempts, error FROM survey.notification
        ORDER BY notification_id DESC, endpoint LIMIT 100
        """,
    )


def _find_endpoint(conn: Connection, name: str) -> Endpoint:
    for endpoint in load_endpoints(conn):
        if endpoint.name == name:
            return endpoint
    raise ChandleryError(_UNKNOWN_NAME)
