"""The notification of a refused file."""

import hashlib

from sqlalchemy import Connection

from chandlery.notifications.events import Event
from chandlery.notifications.outbox import Message, record_notification


def record_refusal(conn: Connection, name: str, version: str, reason: str) -> None:
    """Record it once for each ``name``, ``reason`` and ``version``, such as a content digest."""
    key = hashlib.sha256(ascii((name, version, reason)).encode()).hexdigest()
    record_notification(conn, Event.REFUSAL, key, Message(f"Refused: {name}", f"{name}: {reason}"))
