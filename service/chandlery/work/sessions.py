"""Keys that identify a client's database session for as long as that client is connected."""

import secrets

from sqlalchemy import Connection, text


def acquire_session_key(conn: Connection) -> int:
    """Return the key of ``conn``, which ``store.live_session`` lists until ``conn`` closes.

    The key is a session-level advisory lock. A pool such as PgBouncer releases those when its
    client leaves, although it keeps the server process.
    """
    if "session_key" not in conn.info:
        key = secrets.randbits(63)
        conn.execute(text("SELECT pg_advisory_lock(:key)"), {"key": key})
        conn.info["session_key"] = key
    return conn.info["session_key"]
