"""Retrying all that has failed."""

from sqlalchemy import Connection, text

from chandlery.supernovae.invalidation import enqueue_supernovae
from chandlery.work.queue import enqueue_tasks, requeue_parked_tasks
from chandlery.work.task_types import DOWNLOAD, NEW_MEMBERS


def retry_failures(conn: Connection) -> int:
    """Enqueue parked tasks, crashed derivations and failed downloads again; return their count."""
    if parked_count := requeue_parked_tasks(conn):
        enqueue_tasks(conn, NEW_MEMBERS)  # the forward records left out the parked supernovae
    supernova_ids = conn.scalars(
        text("DELETE FROM store.derivation WHERE state = 'crashed' RETURNING supernova_id")
    ).all()
    enqueue_supernovae(conn, supernova_ids)
    download_ids = conn.scalars(
        text("UPDATE store.download SET tried_at = NULL WHERE error > '' RETURNING download_id")
    ).all()
    enqueue_tasks(conn, DOWNLOAD, download_ids)
    return parked_count + len(supernova_ids) + len(download_ids)
