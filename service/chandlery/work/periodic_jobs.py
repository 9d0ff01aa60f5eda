"""Deciding in the database when a periodic job is due, so that any worker can run it."""

from sqlalchemy import Connection, text


def claim_periodic_job(conn: Connection, name: str, interval_seconds: float) -> bool:
    """Return whether the job ``name`` is due, and if it is, record that it starts now."""
    # A start time in the future means that the server's clock was set back.
    statement = text("""
        INSERT INTO store.periodic_job AS job VALUES (:name, now())
        ON CONFLICT (name) DO UPDATE SET started_at = now()
        WHERE abs(date_part('epoch', now() - job.started_at)) >= :interval_seconds
        RETURNING true
    """)
    return bool(conn.scalar(statement, {"name": name, "interval_seconds": interval_seconds}))
