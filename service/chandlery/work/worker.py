"""Running pending tasks."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection, Engine

from chandlery.db.errors import is_disk_full_error
from chandlery.work import queue
from chandlery.work.heartbeat import ActivityTracker
from chandlery.work.task_types import DOWNLOAD, TaskType
from chandlery_pipelines.errors import ChandleryError

log = logging.getLogger(__name__)

type TaskHandler = Callable[[Connection, Sequence[int]], None]
"""Takes a batch's target ids, in the transaction that completes it. It must be idempotent."""


def process_queue(
    engine: Engine,
    handlers: Mapping[TaskType, TaskHandler],
    seconds: float,
    activity: ActivityTracker,
) -> bool:
    """Run batches for about ``seconds``. Returns whether more tasks may be pending."""
    deadline = time.monotonic() + seconds
    with engine.connect() as conn:
        try:
            while time.monotonic() < deadline:
                with conn.begin():
                    batch = queue.claim_batch(conn)
                activity.record_poll(starts_download=bool(batch and batch.task_type is DOWNLOAD))
                if batch is None:
                    return False
                if _run_batch(conn, batch, handlers[batch.task_type]):
                    activity.record_progress()
        except BaseException:
            # Closing the connection releases the batch that it has claimed.
            conn.invalidate()
            raise
    return True


def _run_batch(conn: Connection, batch: queue.TaskBatch, handler: TaskHandler) -> bool:
    """Return whether ``handler`` succeeded."""
    try:
        with conn.begin():
            handler(conn, batch.target_ids)
            queue.complete_batch(conn, batch)
    except Exception as error:
        if conn.invalidated:
            raise
        log.exception("Task %s failed for target_ids %s", batch.task_type.name, batch.target_ids)
        with conn.begin():
            reason = str(error) if isinstance(error, ChandleryError) else repr(error)
            queue.fail_batch(conn, batch, reason[:500])
            if is_disk_full_error(error):
                queue.refund_attempt(conn, batch)
        return False
    return True
