"""Enqueuing the supernovae whose derived data may be out of date."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection, text

from chandlery.work.queue import Backlog, enqueue_tasks, get_backlog
from chandlery.work.task_types import FPCA_BASIS, NEW_MEMBERS, SUPERNOVA, TaskType


def enqueue_supernovae(conn: Connection, supernova_ids: Collection[int]) -> None:
    """Enqueue a check of these supernovae, which recomputes only changed fingerprints.

    Those without observations, derived rows or a pending task are skipped: most of a large catalog.
    """
    if not supernova_ids:
        return
    query = text("""
        SELECT supernova_id FROM store.alias JOIN store.spectrum USING (name_key)
        WHERE supernova_id = ANY(:ids)
        UNION SELECT supernova_id FROM store.alias JOIN store.light_curve USING (name_key)
        WHERE supernova_id = ANY(:ids)
        UNION SELECT supernova_id FROM store.derivation WHERE supernova_id = ANY(:ids)
        UNION SELECT target_id FROM store.work WHERE kind = :kind AND target_id = ANY(:ids)
    """)
    observed_ids = conn.scalars(query, {"ids": list(supernova_ids), "kind": SUPERNOVA.name})
    enqueue_tasks(conn, SUPERNOVA, observed_ids.all())
    enqueue_tasks(conn, FPCA_BASIS)
    enqueue_change(conn, NEW_MEMBERS, supernova_ids)


def enqueue_change(conn: Connection, task_type: TaskType, supernova_ids: Collection[int]) -> None:
    """Enqueue a task for a single changed supernova, or else with the target 0, meaning any."""
    query = text("SELECT target_id FROM store.work WHERE kind = :kind")
    target_ids = {*supernova_ids, *conn.scalars(query, {"kind": task_type.name})}
    enqueue_tasks(conn, task_type, target_ids if len(target_ids) == 1 else [0])


def enqueue_all_supernovae(conn: Connection) -> None:
    enqueue_supernovae(conn, conn.scalars(text("SELECT supernova_id FROM store.supernova")).all())


def invalidate_derivations(conn: Connection, name_keys: Collection[str]) -> None:
    """Clear the fingerprints of the supernovae with these names, so a check recomputes them all."""
    statement = text("""
        UPDATE store.derivation SET fingerprint = ''
        WHERE supernova_id IN (SELECT supernova_id FROM store.alias WHERE name_key = ANY(:keys))
    """)
    conn.execute(statement, {"keys": list(name_keys)})


def get_supernova_backlog(conn: Connection, supernova_id: int) -> Backlog:
    """Count the pending tasks of one supernova, however busy the rest of the survey is."""
    query = text("SELECT count(*) FROM survey.work WHERE supernova_id = :id AND state <> 'parked'")
    return replace(get_backlog(conn), pending_count=conn.scalar(query, {"id": supernova_id}))
