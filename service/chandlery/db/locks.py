"""The one lock that orders changes to the survey's inputs."""

from sqlalchemy import Connection, text


def lock_inputs(conn: Connection) -> None:
    """Exclude other writers of inputs until this transaction ends. Readers are not blocked.

    Which names are one supernova, and which rows are current, depend on all earlier inputs.
    """
    conn.execute(text("LOCK TABLE store.claim IN SHARE ROW EXCLUSIVE MODE"))
