"""Recording a notification in the transaction that causes it. Nothing here uses the network."""

from dataclasses import dataclass

from sqlalchemy import Connection, text

from chandlery.notifications.events import Event

_MAX_TITLE_LENGTH = 200
_MAX_BODY_LENGTH = 10_000

# The row lock makes an endpoint's concurrent removal wait, instead of violating the foreign key.
_INSERT_NOTIFICATION = text("""
    WITH subscriber AS (
        SELECT endpoint_id FROM store.endpoint
        WHERE :event = ANY(events) AND endpoint_id = coalesce(:endpoint_id, endpoint_id)
        FOR KEY SHARE
    ), inserted AS (
        INSERT INTO store.notification (event, key, title, body)
        SELECT :event, :key, :title, :body WHERE EXISTS (TABLE subscriber)
        ON CONFLICT DO NOTHING RETURNING notification_id
    )
    INSERT INTO store.delivery (endpoint_id, notification_id) SELECT * FROM subscriber, inserted
""")


@dataclass(frozen=True, slots=True)
class Message:
    """Plain text."""

    title: str
    body: str


def record_notification(
    conn: Connection, event: Event, key: str, message: Message, endpoint_id: int | None = None
) -> None:
    """Queue ``message`` for the subscribers of ``event``, or only for ``endpoint_id``.

    It does nothing if there is no subscriber, or if ``event`` already has one with ``key``.
    """
    title = _replace_unprintable(message.title)[:_MAX_TITLE_LENGTH]
    body = "\n".join(map(_replace_unprintable, message.body[:_MAX_BODY_LENGTH].splitlines()))
    conn.execute(
        _INSERT_NOTIFICATION,
        {
            "event": event.value,
            "key": key,
            "title": title,
            "body": body,
            "endpoint_id": endpoint_id,
        },
    )


def _replace_unprintable(line: str) -> str:
    """A file's name or content can have characters that PostgreSQL or a mail header rejects."""
    return "".join(character if character.isprintable() else " " for character in line)
